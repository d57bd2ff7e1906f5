"""A Numba loop over video frames. It holds no GIL, so several threads can run it at once."""

import numba
import numpy as np

from fasttext_det import Detector, jit


def find_boxes(detector: Detector, frames: np.ndarray, most_lines: int = 256) -> list[np.ndarray]:
    """The first `most_lines` boxes of each frame in a uint8 array of shape (frames, height, width, 3)."""
    boxes = np.empty((len(frames), most_lines), jit.BOX)
    counts = search(jit.get_detector(detector), frames, boxes)
    return [lines["box"][:count] for lines, count in zip(boxes, counts, strict=True)]


@numba.njit(nogil=True, cache=True)
def search(detector: int, frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(frames), np.intp)
    workspace = jit.new_workspace(detector)
    for n in range(len(frames)):
        status, counts[n] = jit.detect(workspace, frames[n], jit.PixelFormat.RGB, boxes[n])
        if status != jit.Status.OK and status != jit.Status.OUTPUT_TOO_SMALL:
            jit.free_workspace(workspace)
            raise RuntimeError("the search failed", status.value)
    jit.free_workspace(workspace)
    return counts
