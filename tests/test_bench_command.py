import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from fasttext_det import Detector
from fasttext_det.cli import main
from fasttext_det.drawn import built_in_images, page, signs
from fasttext_det.timing import STAGES, milliseconds_in_turns
from fasttext_det.variants import available_variants


def bench(*arguments):
    return CliRunner().invoke(main, ["bench", "--rounds", "1", "--seconds", "0", *map(str, arguments)])


def test_built_in_images_are_timed_for_each_variant_and_stage():
    result = bench("--json", "--jobs", 2, "--min-height", 14)
    assert result.exit_code == 0, result.output
    figures, images = json.loads(result.stdout), built_in_images()
    assert [(row["image"], row["variant"]) for row in figures["latency"]] == [
        (name, variant) for name in images for variant in available_variants()
    ]
    for row in figures["latency"]:
        assert tuple(row["milliseconds"]) == STAGES
        assert row["lines"] == len(Detector(min_height=14).detect(images[row["image"]].rgb)) > 0
    assert [(row["variant"], row["callers"]) for row in figures["throughput"]] == [
        (variant, callers) for variant in available_variants() for callers in (1, 2)
    ]


def test_own_images_up_to_the_limit(tmp_path):
    for name, mode in (("a.png", "L"), ("b.png", "RGBA"), ("c.png", "RGB")):
        Image.fromarray(signs(160, 120).rgb).convert(mode).save(tmp_path / name)
    result = bench(tmp_path, "--limit", 2)
    assert result.exit_code == 0, result.output
    latency, throughput = result.stdout.split("Throughput")
    assert "a.png" in latency and "b.png" in latency and "c.png" not in latency
    assert "images/s" in throughput and "images/s" not in latency


@pytest.mark.parametrize(
    ("name", "cause"), [("bad.png", "bad.png"), ("gone.png", "gone.png"), ("empty", "no images")]
)
def test_inputs_that_cannot_be_timed(tmp_path, name, cause):
    (tmp_path / "bad.png").write_bytes(b"\x89PNG and no more")
    (tmp_path / "empty").mkdir()
    result = bench(tmp_path / name)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_calls_take_turns_and_keep_their_best_round_on_each_item():
    now, order = [0.0], []
    seconds = {"a": iter([5, 1, 3, 9]), "b": iter([2, 2, 4, 1])}

    def call(name):
        order.append(name)
        now[0] += next(seconds[name])

    calls = {"a": lambda _: call("a"), "b": lambda _: call("b")}
    assert milliseconds_in_turns(calls, "xy", rounds=2, clock=lambda: now[0]) == {"a": 2000, "b": 1500}
    assert "".join(order) == "aabbaabb"


def test_a_box_over_many_lines_finds_none():
    drawing = page(8)
    assert drawing.share_found(drawing.boxes[:6]) == 0.75
    assert drawing.share_found(np.array([[0, 0, 1000, 1000]])) == 0
