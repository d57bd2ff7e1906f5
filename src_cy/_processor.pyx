"""Asks the processor what it can run. Built with no special instructions, so it is safe to import first."""

cdef extern from "processor.h":
    bint processor_has_avx2()
    bint processor_has_avx512()


def has_avx2():
    return processor_has_avx2()


def has_avx512():
    return processor_has_avx512()
