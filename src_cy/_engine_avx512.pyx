"""The engine for x86-64 processors with AVX-512, its byte permutes (VBMI) and its dot products (VNNI)."""
include "engine.pxi"
