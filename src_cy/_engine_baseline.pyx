"""The engine for every processor: x86-64-v2, NEON or plain C."""
include "engine.pxi"
