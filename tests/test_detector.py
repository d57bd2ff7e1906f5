import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sample_images import blank, sign

from fasttext_det import Detector, ModelError
from fasttext_det.model import load_model


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"min_height": 0}, ValueError),
        ({"min_height": math.nan}, ValueError),
        ({"min_height": math.inf}, ValueError),
        ({"min_height": "24"}, TypeError),
        ({"min_height": 50, "max_height": 40}, ValueError),
        ({"max_height": math.nan}, ValueError),
        ({"threshold": 1.5}, ValueError),
        ({"threshold": True}, TypeError),
        ({"threads": 0}, ValueError),
        ({"threads": 1.5}, TypeError),
        ({"max_pixels": -1}, ValueError),
        ({"model": 7}, TypeError),
        ({"model": "no such model.npz"}, ModelError),
    ],
)
def test_a_bad_option_is_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        Detector(**options)


def test_a_bad_channel_order_is_named():
    with pytest.raises(ValueError, match="channels"):
        Detector().detect(np.asarray(sign()), channels="gbr")


def test_results_have_the_documented_types():
    found = Detector(min_height=np.int64(16)).detect(sign())
    assert len(found) > 0
    assert (found.boxes.dtype, found.scores.dtype, found.quads.dtype) == (np.int32, np.float32, np.float32)
    assert (found.width, found.height) == (400, 180)


def test_heights_limit_the_search():
    assert Detector().has_text(sign())
    assert not Detector(min_height=150).has_text(sign())
    assert not Detector().has_text(blank())


def test_a_pickle_is_small_and_keeps_the_options():
    detector = Detector(min_height=20, threshold=0.3, max_pixels=10**6)
    expected = detector.detect(sign()).to_dict()
    data = pickle.dumps(detector)
    copy = pickle.loads(data)
    model = load_model("default")
    assert len(data) < model.refiner_weights.nbytes + model.judge_weights.nbytes + 50_000
    assert (copy.min_height, copy.threshold, copy.max_pixels) == (20, 0.3, 10**6)
    assert copy.detect(sign()).to_dict() == expected


def test_threads_share_a_detector():
    detector, images = Detector(), [sign(at=(10 + 5 * step, 10 * step)) for step in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = [found.to_dict() for found in pool.map(detector.detect, images)]
    assert together == [detector.detect(image).to_dict() for image in images]
