"""Training: scenes, the samples cut from them, Numba kernels, and the recipes. Needs the `train` extra."""
