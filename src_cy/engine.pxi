# The whole engine, in the order that the data passes through it. Each variant compiles this one source.
# Everything before wiring.pxi runs without the GIL.

from libc.math cimport ceil, fabs, floor, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.stdlib cimport abs, calloc, free, malloc, qsort, realloc
from libc.string cimport memcpy, memset

include "vector.pxi"
include "buffers.pxi"
include "tasks.pxi"

include "pixels.pxi"
include "octaves.pxi"
include "resample.pxi"
include "flat.pxi"
include "scanner.pxi"
include "lines.pxi"
include "tracks.pxi"
include "verify.pxi"
include "strips.pxi"
include "refiner.pxi"
include "refine.pxi"
include "judge.pxi"
include "sweep.pxi"
include "boxes.pxi"
include "search.pxi"

include "wiring.pxi"
include "bindings.pxi"
include "stage_bindings.pxi"
include "c_api.pxi"
