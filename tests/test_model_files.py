"""Model files: what is saved loads whole, and nothing damaged reaches a kernel."""

import json
import math

import made_up
import numpy as np
import pytest

from fasttext_det.model import FORMAT_VERSION, SHIPPED_MODELS, ModelError, load_model, model_arrays

MODEL = made_up.random_model(with_refiner=True, training={"recipe": "made up"})


def saved(tmp_path, model=MODEL, description=None, **arrays):
    arrays = model_arrays(model) | arrays
    changed = json.loads(arrays["description"].tobytes()) | (description or {})
    arrays["description"] = np.frombuffer(json.dumps(changed).encode(), np.uint8)
    np.savez_compressed(tmp_path / "model.npz", **{name: a for name, a in arrays.items() if a is not None})
    return tmp_path / "model.npz"


def test_a_model_survives_saving(tmp_path):
    np.testing.assert_equal(tuple(load_model(saved(tmp_path))), tuple(MODEL))


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_shipped_models_record_how_they_were_made(name):
    model = load_model(name)
    assert model.scanner_weights.size == 2319
    assert (model.training["recipe"], model.training["effort"]) == (name, 1)
    assert not any("test" in folder for folder in model.training["data"]["labelled_images"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"description": {"format": FORMAT_VERSION + 1}}, "upgrade fasttext-det"),
        ({"description": {"settings": {}}}, "damaged"),
        ({"model": MODEL._replace(ink_height=0)}, "ink_height"),
        ({"model": MODEL._replace(min_height=math.nan)}, "min_height"),
        ({"model": MODEL._replace(level_stride=1.5)}, "level_stride"),
        ({"scanner": MODEL.scanner_weights[:-1]}, "2319 finite"),
        ({"scanner": MODEL.scanner_weights * np.float32("nan")}, "2319 finite"),
        ({"scanner": MODEL.scanner_weights * 1000}, "too large"),
        ({"scanner": np.array([print], object)}, "damaged"),
        ({"refiner": MODEL.refiner_weights * 100}, "too large"),
        ({"refiner": None}, "damaged"),
        ({"judge": MODEL.judge_weights * 100}, "too large"),
        ({"judge": MODEL.judge_weights[:-1]}, "the judge should have"),
        ({"judge": None}, "damaged"),
        ({"extra": np.zeros(20 << 20, np.uint8)}, "far too large"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(tmp_path, change, message):
    with pytest.raises(ModelError, match=message):
        load_model(saved(tmp_path, **change))


@pytest.mark.parametrize("kept", [0, 3, 1000, -40])
def test_a_truncated_model_is_refused(tmp_path, kept):
    path = saved(tmp_path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ModelError, match="damaged"):
        load_model(path)


def test_a_missing_model_names_the_shipped_ones(tmp_path):
    with pytest.raises(ModelError, match="'default' and 'paper'"):
        load_model(tmp_path / "defualt")
