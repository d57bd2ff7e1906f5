/* Call fasttext_det from C or C++. Compile with fasttext_det.get_include() on the include path; there is
 * nothing to link. Only ftd_import and get_detector need the GIL. */
#ifndef FASTTEXT_DET_API_H
#define FASTTEXT_DET_API_H

#include <Python.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FTD_ABI_VERSION 1     /* rises when anything here changes */
#define FTD_FEATURE_VERSION 1 /* rises when a function is added at the end of the table */
#define FTD_CAPSULE_NAME "fasttext_det.api"

/* Statuses. */
enum { FTD_OK = 0, FTD_BAD_ARGUMENT = 1, FTD_OUT_OF_MEMORY = 2, FTD_OUTPUT_TOO_SMALL = 3 };

/* Pixel formats: a byte per channel, packed within each row. Alpha is not premultiplied. */
enum { FTD_GREY = 0, FTD_RGB = 1, FTD_BGR = 2, FTD_RGBA = 3, FTD_BGRA = 4 };

typedef struct {
    int32_t x0, y0, x1, y1; /* half-open, inside the image */
    float score;            /* 0 to 1 */
    float quad[8];          /* x and y of four corners, clockwise from the top left */
} FtdBox;

typedef struct FtdDetector FtdDetector;   /* read-only, so threads may share it */
typedef struct FtdWorkspace FtdWorkspace; /* serves one call at a time */

typedef struct {
    int abi_version;
    int feature_version;

    /* The model and options of a Python Detector, valid while that object lives. NULL sets an exception. */
    const FtdDetector *(*get_detector)(PyObject *detector);

    /* NULL if memory ran out or `detector` is NULL. Freeing NULL does nothing. */
    FtdWorkspace *(*new_workspace)(const FtdDetector *detector);
    void (*free_workspace)(FtdWorkspace *workspace);

    /* Writes the lines to `boxes` in reading order, sets `*count` and returns a status. `pixels` is the top
     * row, and `stride` the bytes from one row to the next; it may be negative. FTD_OUTPUT_TOO_SMALL fills
     * `boxes` with the first lines and sets `*count` to the capacity needed. */
    int (*detect)(FtdWorkspace *workspace, const uint8_t *pixels, int width, int height, ptrdiff_t stride,
                  int format, FtdBox *boxes, int capacity, int *count);

    /* Sets `*found` to 1 if `detect` would find anything, or else to 0. It stops at the first sure line. */
    int (*has_text)(FtdWorkspace *workspace, const uint8_t *pixels, int width, int height, ptrdiff_t stride,
                    int format, int *found);
} FtdApi;

/* Returns the table, which lasts as long as the process. NULL sets an exception. */
static inline const FtdApi *ftd_import(void) {
    const FtdApi *api;
    PyObject *capsule, *module = PyImport_ImportModule("fasttext_det.embedding");
    if (module == NULL) return NULL;
    capsule = PyObject_CallMethod(module, "get_capsule", NULL);
    Py_DECREF(module);
    if (capsule == NULL) return NULL;
    api = (const FtdApi *)PyCapsule_GetPointer(capsule, FTD_CAPSULE_NAME);
    Py_DECREF(capsule);
    if (api != NULL && (api->abi_version != FTD_ABI_VERSION || api->feature_version < FTD_FEATURE_VERSION)) {
        PyErr_Format(PyExc_ImportError,
                     "this module was built for version %d.%d of fasttext_det's C interface, but the installed "
                     "fasttext_det has version %d.%d: rebuild the module against it",
                     FTD_ABI_VERSION, FTD_FEATURE_VERSION, api->abi_version, api->feature_version);
        return NULL;
    }
    return api;
}

#ifdef __cplusplus
}
#endif

#endif
