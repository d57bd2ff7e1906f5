"""Find lines of text in images in a few milliseconds on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fasttext_det.detections import Detections, Line
    from fasttext_det.detector import Detector
    from fasttext_det.embedding import get_include
    from fasttext_det.model import ModelError
    from fasttext_det.pixels import ImageError
    from fasttext_det.records import detect_records

__all__ = ["Detections", "Detector", "ImageError", "Line", "ModelError", "detect_records", "get_include"]

# Imported on first use, so that `fasttext-det --help` does not wait for NumPy.
_MODULE_OF = {
    "Detections": "detections",
    "Detector": "detector",
    "ImageError": "pixels",
    "Line": "detections",
    "ModelError": "model",
    "detect_records": "records",
    "get_include": "embedding",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
