"""Builds the C and Cython examples: python setup.py build_ext --inplace"""

from Cython.Build import cythonize
from setuptools import Extension, setup

import fasttext_det

include = [fasttext_det.get_include()]
extensions = [
    Extension("c_extension", ["c_extension.c"], include_dirs=include),
    Extension("cython_frames", ["cython_frames.pyx"], include_dirs=include),
]
setup(py_modules=[], ext_modules=cythonize(extensions, include_path=include, build_dir="build"))
