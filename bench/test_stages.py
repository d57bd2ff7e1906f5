"""Each stage and the whole call, on small and large images, beside the yardstick: `pytest bench`."""

from typing import Any

import numpy as np
import pytest
from PIL import Image, ImageOps
from yardstick import Yardstick, pyramid

from fasttext_det import Detector
from fasttext_det.drawn import signs
from fasttext_det.engine import Engine
from fasttext_det.model import SHIPPED_MODELS, load_model
from fasttext_det.timing import STAGES, stage_calls

pytestmark = pytest.mark.benchmark(max_time=0.25, min_rounds=5)


@pytest.fixture(scope="module", params=["320x240", "768x576", "1920x1080"])
def rgb(request: pytest.FixtureRequest) -> np.ndarray:
    width, height = map(int, request.param.split("x"))
    if photo := request.config.getoption("--photo"):
        with Image.open(photo) as image:
            return np.asarray(ImageOps.fit(image.convert("RGB"), (width, height)))
    return signs(width, height).rgb


def name_run(benchmark: Any, rgb: np.ndarray, label: str) -> None:
    benchmark.group = f"{rgb.shape[1]}x{rgb.shape[0]}"
    benchmark.extra_info["label"] = label


def test_yardstick(benchmark: Any, rgb: np.ndarray) -> None:
    yardstick, levels = Yardstick(load_model("paper").scanner_weights), pyramid(rgb)
    assert yardstick.follows_the_wiring(levels[-3])
    name_run(benchmark, rgb, "yardstick")
    benchmark(yardstick.scan, levels)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("model", SHIPPED_MODELS[::-1])
def test_stage(benchmark: Any, rgb: np.ndarray, model: str, stage: str) -> None:
    detector = Detector(model)
    assert len(detector.detect(rgb)) > 0
    # Where there is a public call, it is timed with its checks.
    calls = stage_calls(Engine(load_model(model))) | {"scan": detector.scan, "whole": detector.detect}
    name_run(benchmark, rgb, f"{model} {stage}")
    benchmark(calls[stage], rgb)
