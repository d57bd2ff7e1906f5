# fasttext_det_api.h, as Cython sees it. The header explains each name.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, uint8_t


cdef extern from "fasttext_det_api.h":
    enum: FTD_ABI_VERSION, FTD_FEATURE_VERSION
    enum: FTD_OK, FTD_BAD_ARGUMENT, FTD_OUT_OF_MEMORY, FTD_OUTPUT_TOO_SMALL
    enum: FTD_GREY, FTD_RGB, FTD_BGR, FTD_RGBA, FTD_BGRA
    const char* FTD_CAPSULE_NAME

    ctypedef struct FtdBox:
        int32_t x0, y0, x1, y1
        float score
        float[8] quad

    ctypedef struct FtdDetector
    ctypedef struct FtdWorkspace

    ctypedef struct FtdApi:
        int abi_version
        int feature_version
        const FtdDetector* (*get_detector)(object detector) except NULL
        FtdWorkspace* (*new_workspace)(const FtdDetector* detector) noexcept nogil
        void (*free_workspace)(FtdWorkspace* workspace) noexcept nogil
        int (*detect)(FtdWorkspace* workspace, const uint8_t* pixels, int width, int height, ptrdiff_t stride,
                      int format, FtdBox* boxes, int capacity, int* count) noexcept nogil
        int (*has_text)(FtdWorkspace* workspace, const uint8_t* pixels, int width, int height,
                        ptrdiff_t stride, int format, int* found) noexcept nogil

    const FtdApi* ftd_import() except NULL
