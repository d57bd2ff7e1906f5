"""Picks the build of the engine that suits this processor."""

import functools
import importlib
import os
from types import ModuleType

from fasttext_det._processor import has_avx2, has_avx512

VARIANT_VARIABLE = "FASTTEXT_DET_VARIANT"


class VariantError(RuntimeError):
    """The variant that was asked for cannot run here."""


def available_variants() -> list[str]:
    """The variants that this processor can run, fastest first."""
    runs = {"avx512": has_avx512(), "avx2": has_avx2(), "baseline": True}
    return [name for name in runs if runs[name]]


def active_variant() -> str:
    """The variant that new detectors use: the fastest, unless FASTTEXT_DET_VARIANT names another."""
    return _checked(os.environ.get(VARIANT_VARIABLE) or available_variants()[0])


@functools.cache
def load_variant(name: str) -> ModuleType:
    return importlib.import_module(f"fasttext_det._engine_{_checked(name)}")


def _checked(name: str) -> str:
    if name not in available_variants():
        choices = " or ".join(available_variants())
        raise VariantError(
            f"this processor cannot run the variant {name!r}: set {VARIANT_VARIABLE} to {choices}"
        )
    return name
