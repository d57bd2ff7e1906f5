/* A C extension that finds text in RGB pixels, and releases the GIL while it does.
 *
 *     c_extension.find_boxes(Detector(), rgb)  ->  [(x0, y0, x1, y1), ...]
 */
#include <fasttext_det_api.h>
#include <stdlib.h>

static const FtdApi *ftd;

/* Needs no GIL. The caller frees *boxes. */
static int search(const FtdDetector *detector, const Py_buffer *rgb, FtdBox **boxes, int *count) {
    /* A loop over many images would keep the workspace and the boxes, and then allocate nothing. */
    FtdWorkspace *workspace = ftd->new_workspace(detector);
    int status = workspace ? FTD_OUTPUT_TOO_SMALL : FTD_OUT_OF_MEMORY;
    for (*count = 16; status == FTD_OUTPUT_TOO_SMALL;) { /* a second search has the room that it asked for */
        free(*boxes);
        *boxes = malloc(*count * sizeof(FtdBox));
        status = !*boxes ? FTD_OUT_OF_MEMORY
                         : ftd->detect(workspace, rgb->buf, (int)rgb->shape[1], (int)rgb->shape[0],
                                       rgb->strides[0], FTD_RGB, *boxes, *count, count);
    }
    ftd->free_workspace(workspace);
    return status;
}

static PyObject *to_list(const FtdBox *boxes, int count) {
    PyObject *list = PyList_New(count);
    for (int n = 0; list && n < count; n++) {
        PyObject *box = Py_BuildValue("iiii", boxes[n].x0, boxes[n].y0, boxes[n].x1, boxes[n].y1);
        if (!box || PyList_SetItem(list, n, box) < 0) Py_CLEAR(list);
    }
    return list;
}

static PyObject *find_boxes(PyObject *module, PyObject *arguments) {
    PyObject *python_detector, *image, *list = NULL;
    const FtdDetector *detector;
    Py_buffer rgb;
    FtdBox *boxes = NULL;
    int count = 0, status = FTD_BAD_ARGUMENT;
    if (!PyArg_ParseTuple(arguments, "OO", &python_detector, &image)) return NULL;
    if (!(detector = ftd->get_detector(python_detector))) return NULL;
    if (PyObject_GetBuffer(image, &rgb, PyBUF_STRIDES) < 0) return NULL;

    if (rgb.ndim == 3 && rgb.itemsize == 1 && rgb.shape[2] == 3 && rgb.strides[1] == 3 && rgb.strides[2] == 1) {
        Py_BEGIN_ALLOW_THREADS
        status = search(detector, &rgb, &boxes, &count);
        Py_END_ALLOW_THREADS
    }
    if (status == FTD_OK) list = to_list(boxes, count);
    else if (status == FTD_OUT_OF_MEMORY) PyErr_NoMemory();
    else PyErr_SetString(PyExc_ValueError, "pass uint8 RGB pixels of shape (height, width, 3)");
    free(boxes);
    PyBuffer_Release(&rgb);
    return list;
}

static PyMethodDef methods[] = {{"find_boxes", find_boxes, METH_VARARGS, NULL}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "c_extension", NULL, -1, methods};

PyMODINIT_FUNC PyInit_c_extension(void) {
    ftd = ftd_import();
    return ftd ? PyModule_Create(&definition) : NULL;
}
