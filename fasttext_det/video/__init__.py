"""When and where burned-in text appears in a video. Needs the `video` extra."""

from fasttext_det.video.appearances import Appearance
from fasttext_det.video.clip import VideoError
from fasttext_det.video.search import ClipSummary, find_appearances, summarise_clip

__all__ = ["Appearance", "ClipSummary", "VideoError", "find_appearances", "summarise_clip"]
