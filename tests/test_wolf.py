import math
import os
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from fasttext_det.evaluation import LabelledImage, Score, score_boxes, score_images

WORD = [0, 0, 100, 20]
NEXT_WORD = [110, 0, 210, 20]


@pytest.mark.parametrize(
    ("labels", "detections", "merge_weight", "label_credit", "detection_credit"),
    [
        pytest.param([WORD], [WORD], 1.0, 1, 1, id="exact"),
        pytest.param([WORD], [[0, 0, 80, 20]], 1.0, 1, 1, id="just enough recall"),
        pytest.param([WORD], [[0, 0, 79, 20]], 1.0, 0, 0, id="too little recall"),
        pytest.param([WORD], [[0, 0, 100, 50]], 1.0, 1, 1, id="just enough precision"),
        pytest.param([WORD], [[0, 0, 100, 51]], 1.0, 0, 0, id="too little precision"),
        pytest.param([WORD], [[0, 0, 50, 20], [50, 0, 100, 20]], 1.0, 0.8, 1.6, id="split"),
        pytest.param([WORD, NEXT_WORD], [[0, 0, 210, 20]], 1.0, 2, 1, id="merge"),
        pytest.param([WORD, NEXT_WORD], [[0, 0, 210, 20]], 0.8, 1.6, 0.8, id="merge at 0.8"),
        pytest.param([WORD, NEXT_WORD], [[0, 0, 115, 20]], 0.8, 1, 1, id="single partner"),
        pytest.param([WORD], [WORD, WORD], 1.0, 0.8, 1.6, id="a repeat is a split"),
        pytest.param([WORD], [[5, 5, 5, 5]], 1.0, 0, 0, id="empty box"),
        pytest.param([], [WORD], 1.0, 0, 0, id="no labels"),
        pytest.param([WORD], [], 1.0, 0, 0, id="no detections"),
    ],
)
def test_credit(labels, detections, merge_weight, label_credit, detection_credit):
    score = score_boxes(labels, detections, merge_weight=merge_weight)
    assert score == Score(len(labels), len(detections), label_credit, detection_credit)


def labelled(boxes, texts, degrees=0):
    quads = np.array(boxes, np.float32)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return LabelledImage(Path("a.png"), quads @ np.float32([[cos, sin], [-sin, cos]]), texts)


def test_dont_care_regions_count_neither_way():
    image = labelled([WORD, NEXT_WORD], ("word", "###"))
    assert score_images([(image, [WORD])]) == score_images([(image, [WORD, NEXT_WORD])]) == Score(1, 1, 1, 1)


@pytest.mark.parametrize(("degrees", "labels"), [(14, 1), (-14, 1), (16, 0), (-16, 0), (90, 0)])
def test_tilted_labels_count_neither_way(degrees, labels):
    assert score_images([(labelled([WORD], ("word",), degrees), [])]).labels == labels


def test_totals_are_pooled_not_averaged():
    found = (labelled([WORD], ("a",)), [WORD])
    missed = (labelled([WORD, NEXT_WORD, [0, 50, 90, 70]], ("a", "b", "c")), [[0, 200, 9, 209]])
    score = score_images([found, missed])
    assert (score.recall, score.precision, score.f) == pytest.approx((1 / 4, 1 / 2, 1 / 3))


@pytest.mark.skipif("FASTTEXT_DET_DATA" not in os.environ, reason="set FASTTEXT_DET_DATA to the data folder")
def test_agrees_with_wolfs_own_tool():
    text = (Path(os.environ["FASTTEXT_DET_DATA"]) / "deteval/cases.txt").read_text()
    evaluations = ElementTree.fromstring(f"<evaluationSet>{text}")  # the file lacks its opening tag
    cases = [case for case in evaluations if case.find("taggedRectangle") is not None]
    assert len(cases) == 237
    for case in cases:
        boxes = {"true": [], "false": []}
        for rectangle in case.iter("taggedRectangle"):
            x, y, width, height = (float(rectangle.get(key)) for key in ("x", "y", "width", "height"))
            boxes[rectangle.get("isGT")].append([x, y, x + width, y + height])
        score = score_boxes(boxes["true"], boxes["false"], merge_weight=0.8)
        expected = [float(case.find("score").get(key)) for key in ("r", "p", "hmean")]
        assert [score.recall, score.precision, score.f] == pytest.approx(expected, abs=1e-5), case.attrib
