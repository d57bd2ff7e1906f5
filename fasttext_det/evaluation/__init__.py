"""Read labelled images, and score detected boxes against them."""

from fasttext_det.evaluation.labels import LabelError, LabelledImage, read_labelled_folder, split
from fasttext_det.evaluation.wolf import Score, score_boxes, score_images

__all__ = [
    "LabelError",
    "LabelledImage",
    "Score",
    "read_labelled_folder",
    "score_boxes",
    "score_images",
    "split",
]
