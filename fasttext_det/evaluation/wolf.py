"""Wolf and Jolion's metric (2006), which gives credit when one box covers several words or the reverse."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttext_det.evaluation.labels import LabelledImage

AREA_RECALL = 0.8
AREA_PRECISION = 0.4
SPLIT_WEIGHT = 0.8
# Past this tilt an upright rectangle says little about where the text is.
MAX_TILT_DEGREES = 15.0

Boxes = NDArray[np.float64]  # (N, 4): x0, y0, x1, y1


@dataclass(frozen=True)
class Score:
    """Counts and the credit that they earned. Adding scores pools them."""

    labels: int = 0
    detections: int = 0
    label_credit: float = 0.0
    detection_credit: float = 0.0

    def __add__(self, other: Score) -> Score:
        return Score(
            self.labels + other.labels,
            self.detections + other.detections,
            self.label_credit + other.label_credit,
            self.detection_credit + other.detection_credit,
        )

    @property
    def recall(self) -> float:
        return self.label_credit / self.labels if self.labels else 0.0

    @property
    def precision(self) -> float:
        return self.detection_credit / self.detections if self.detections else 0.0

    @property
    def f(self) -> float:
        total = self.precision + self.recall
        return 2 * self.precision * self.recall / total if total else 0.0


def score_images(results: Iterable[tuple[LabelledImage, ArrayLike]], merge_weight: float = 1.0) -> Score:
    """Score each image's boxes (x0, y0, x1, y1) against its labels, and pool the totals."""
    total = Score()
    for image, boxes in results:
        bounds = np.concatenate([image.quads.min(axis=1), image.quads.max(axis=1)], axis=1)
        ignored = image.dont_care | (_tilt_degrees(image.quads) > MAX_TILT_DEGREES)
        total += score_boxes(bounds[~ignored], boxes, bounds[ignored], merge_weight)
    return total


def score_boxes(
    labels: ArrayLike, detections: ArrayLike, dont_care: ArrayLike = (), merge_weight: float = 1.0
) -> Score:
    """Score one image. `merge_weight` is 1.0 as ICDAR 2013 scores it, or 0.8 as Wolf's own tool does."""
    labels, detections, dont_care = (_as_boxes(boxes) for boxes in (labels, detections, dont_care))
    # As in ICDAR 2013, a detection that lies on a don't-care region is left out before matching.
    on_dont_care = _overlaps(dont_care, detections) > AREA_PRECISION * _areas(detections)
    detections = detections[~on_dont_care.any(axis=0)]

    overlaps = _overlaps(labels, detections)
    recall, precision = overlaps / _areas(labels)[:, None], overlaps / _areas(detections)
    label_credit, detection_credit = np.zeros(len(labels)), np.zeros(len(detections))

    touches = overlaps > 0
    label_partners = touches.sum(axis=1, keepdims=True)
    alone = (label_partners == 1) & (touches.sum(axis=0) == 1)
    one_to_one = alone & (recall >= AREA_RECALL) & (precision >= AREA_PRECISION)
    label_credit[one_to_one.any(axis=1)] = detection_credit[one_to_one.any(axis=0)] = 1

    # A label that touches one detection cannot be split: it stays free to be part of a merge.
    splits = np.where((label_partners > 1) & (precision >= AREA_PRECISION), recall, 0)
    _credit_groups(splits, AREA_RECALL, SPLIT_WEIGHT, label_credit, detection_credit)
    merges = np.where(recall >= AREA_RECALL, precision, 0).T
    _credit_groups(merges, AREA_PRECISION, merge_weight, detection_credit, label_credit)
    return Score(len(labels), len(detections), float(label_credit.sum()), float(detection_credit.sum()))


def _credit_groups(
    shares: NDArray[np.float64],
    needed: float,
    weight: float,
    whole_credit: NDArray[np.float64],
    part_credit: NDArray[np.float64],
) -> None:
    """Match each unmatched whole to the unmatched parts that together cover enough of it.

    `shares[whole, part]` is the fraction of the whole that the part covers, or 0 if they may not match.
    """
    for whole in np.flatnonzero((whole_credit == 0) & (shares.sum(axis=1) >= needed)):
        parts = np.flatnonzero((shares[whole] > 0) & (part_credit == 0))
        if shares[whole, parts].sum() >= needed:
            whole_credit[whole] = part_credit[parts] = 1.0 if len(parts) == 1 else weight


def _as_boxes(boxes: ArrayLike) -> Boxes:
    array = np.asarray(boxes, dtype=np.float64)
    if array.size and array.shape[1:] != (4,):
        raise ValueError(f"boxes must have the shape (N, 4), not {array.shape}")
    return array.reshape(-1, 4)


def _areas(boxes: Boxes) -> NDArray[np.float64]:
    # The floor lets an empty box divide, and match nothing.
    return np.maximum((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]), 1e-9)


def _overlaps(first: Boxes, second: Boxes) -> NDArray[np.float64]:
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    return np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)


def _tilt_degrees(quads: NDArray[np.float32]) -> NDArray[np.float32]:
    along = quads[:, 1] - quads[:, 0] + quads[:, 2] - quads[:, 3]
    return np.degrees(np.arctan2(np.abs(along[:, 1]), np.abs(along[:, 0])))
