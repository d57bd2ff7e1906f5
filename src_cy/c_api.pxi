# What compiled callers see of the engine: the table in fasttext_det/include/fasttext_det_api.h.
# That header's boxes, formats and statuses have the engine's own layout and values.

cimport fasttext_det_api as public_api
from cpython.pycapsule cimport PyCapsule_New
from fasttext_det_api cimport FtdApi, FtdBox, FtdDetector, FtdWorkspace


cdef struct BoundWorkspace:
    # A workspace serves one finder. Holding it here leaves a caller no way to mix them up.
    const Finder* finder
    Workspace workspace


cdef const FtdDetector* api_get_detector(object detector) except NULL:
    from fasttext_det.embedding import searcher_of
    searcher = searcher_of(detector)
    if not isinstance(searcher, Searcher):
        raise ValueError("this detector uses another variant: set FASTTEXT_DET_VARIANT before Python starts")
    return <const FtdDetector*>&(<Searcher>searcher).finder


cdef FtdWorkspace* api_new_workspace(const FtdDetector* detector) noexcept nogil:
    if detector == NULL:
        return NULL
    cdef BoundWorkspace* bound = <BoundWorkspace*>calloc(1, sizeof(BoundWorkspace))
    if bound != NULL:
        bound.finder = <const Finder*>detector
    return <FtdWorkspace*>bound


cdef void api_free_workspace(FtdWorkspace* workspace) noexcept nogil:
    if workspace != NULL:
        release_workspace(&(<BoundWorkspace*>workspace).workspace)
        free(workspace)


cdef int count_lines(BoundWorkspace* bound, Image image, Goal goal, int* count) noexcept nogil:
    if count == NULL:
        return BAD_ARGUMENT
    cdef int status = find_lines(bound.finder, &bound.workspace, &image, goal) if bound else BAD_ARGUMENT
    count[0] = bound.workspace.lines.count if status == OK else 0
    return status


cdef int api_detect(FtdWorkspace* workspace, const uint8_t* pixels, int width, int height, ptrdiff_t stride,
                    int format, FtdBox* boxes, int capacity, int* count) noexcept nogil:
    cdef bint output_is_valid = capacity == 0 or (capacity > 0 and boxes != NULL)
    cdef BoundWorkspace* bound = <BoundWorkspace*>workspace if output_is_valid else NULL
    cdef int status = count_lines(bound, Image(pixels, width, height, stride, format), ALL_LINES, count)
    if status != OK or count[0] == 0:
        return status
    if capacity > 0:
        memcpy(boxes, bound.workspace.boxes.data, min(count[0], capacity) * sizeof(FtdBox))
    if count[0] > capacity:
        return public_api.FTD_OUTPUT_TOO_SMALL
    return OK


cdef int api_has_text(FtdWorkspace* workspace, const uint8_t* pixels, int width, int height, ptrdiff_t stride,
                      int format, int* found) noexcept nogil:
    cdef Image image = Image(pixels, width, height, stride, format)
    cdef int status = count_lines(<BoundWorkspace*>workspace, image, FIRST_LINE, found)
    if status == OK:
        found[0] = found[0] > 0
    return status


cdef FtdApi API = FtdApi(public_api.FTD_ABI_VERSION, public_api.FTD_FEATURE_VERSION, api_get_detector,
                         api_new_workspace, api_free_workspace, api_detect, api_has_text)

CAPSULE = PyCapsule_New(&API, public_api.FTD_CAPSULE_NAME, NULL)

# For Numba, which links by address and cannot read the header.
ADDRESSES = {
    "new_workspace": <size_t>API.new_workspace,
    "free_workspace": <size_t>API.free_workspace,
    "detect": <size_t>API.detect,
    "has_text": <size_t>API.has_text,
}


def detector_address(detector):
    return <Py_ssize_t>api_get_detector(detector)
