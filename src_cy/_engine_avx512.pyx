"""The engine for x86-64 processors with AVX-512 and its byte permutes (VBMI)."""
include "engine.pxi"
