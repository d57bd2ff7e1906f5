"""The engine for x86-64 processors with AVX2."""
include "engine.pxi"
