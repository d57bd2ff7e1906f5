"""Where C and Cython callers find the header, the function table and a detector's compiled half."""

from pathlib import Path

from fasttext_det.detector import Detector
from fasttext_det.variants import active_variant, load_variant


def get_include() -> str:
    """The folder that holds fasttext_det_api.h and fasttext_det_api.pxd."""
    return str(Path(__file__).parent / "include")


def get_capsule() -> object:
    """The function table, for the header's `ftd_import`."""
    return load_variant(active_variant()).CAPSULE


def searcher_of(detector: Detector) -> object:
    """What the table's `get_detector` points into. The detector keeps it alive."""
    if not isinstance(detector, Detector):
        raise TypeError(f"expected a fasttext_det.Detector, not {type(detector).__name__}")
    return detector._engine(1).searcher
