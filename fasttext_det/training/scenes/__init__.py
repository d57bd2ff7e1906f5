"""Synthetic scenes with labelled lines of text, for training and for per-script figures."""

from .fonts import Font, find_fonts, split_fonts
from .labels import Scene
from .renderer import KINDS, SceneRenderer
from .wording import SCRIPTS

__all__ = ["KINDS", "SCRIPTS", "Font", "Scene", "SceneRenderer", "find_fonts", "split_fonts"]
