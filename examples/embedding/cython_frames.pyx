# cython: language_level=3, boundscheck=False, wraparound=False
"""A Cython loop over video frames on several threads, which share a detector and have a workspace each."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fasttext_det_api cimport (FTD_OK, FTD_OUTPUT_TOO_SMALL, FTD_RGB, FtdApi, FtdBox, FtdDetector,
                               FtdWorkspace, ftd_import)
from libc.stdint cimport uint8_t

from fasttext_det.engine import BOX

cdef const FtdApi* ftd = ftd_import()


def find_boxes(detector, frames, threads=2, most_lines=256):
    """The first `most_lines` boxes of each frame in a uint8 array of shape (frames, height, width, 3)."""
    if frames.ndim != 4 or frames.shape[3] != 3:
        raise ValueError("pass RGB frames of shape (frames, height, width, 3)")
    boxes, counts = np.empty((len(frames), most_lines), BOX), np.zeros(len(frames), np.intc)
    shares = [np.array_split(array, threads) for array in (frames, boxes.view(np.uint8), counts)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(search, [detector] * threads, *shares))
    return [lines["box"][:count] for lines, count in zip(boxes, counts)]


def search(python_detector, const uint8_t[:, :, :, ::1] frames, uint8_t[:, ::1] boxes, int[::1] counts):
    cdef const FtdDetector* detector = ftd.get_detector(python_detector)
    cdef FtdWorkspace* workspace = ftd.new_workspace(detector)
    cdef int status = FTD_OK, n
    if workspace == NULL:
        raise MemoryError
    with nogil:
        for n in range(frames.shape[0]):
            status = ftd.detect(workspace, &frames[n, 0, 0, 0], frames.shape[2], frames.shape[1],
                                frames.strides[1], FTD_RGB, <FtdBox*>&boxes[n, 0],
                                boxes.shape[1] // sizeof(FtdBox), &counts[n])
            if status not in (FTD_OK, FTD_OUTPUT_TOO_SMALL):
                break
        ftd.free_workspace(workspace)
    if status not in (FTD_OK, FTD_OUTPUT_TOO_SMALL):
        raise RuntimeError(f"the search failed with status {status}")
