"""Builds the engine once per instruction set. Everything else is in pyproject.toml."""

import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PLATFORM = sysconfig.get_platform()
IS_WINDOWS = PLATFORM.startswith("win")
IS_X86_64 = PLATFORM.endswith(("x86_64", "amd64"))

# Fused multiply-adds round differently, and every variant must give the same boxes.
COMMON_FLAGS = ["/O2", "/fp:precise"] if IS_WINDOWS else ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]
VARIANT_FLAGS = {"baseline": []}
if IS_X86_64:
    VARIANT_FLAGS["baseline"] = [] if IS_WINDOWS else ["-msse4.2"]
    VARIANT_FLAGS["avx2"] = ["/arch:AVX2"] if IS_WINDOWS else ["-mavx2"]


def extension(name: str, flags: list[str]) -> Extension:
    return Extension(
        f"fasttext_det.{name}",
        [f"src_cy/{name}.pyx"],
        include_dirs=["src_cy"],
        depends=sorted(str(path) for path in Path("src_cy").glob("*.h")),
        extra_compile_args=COMMON_FLAGS + flags,
    )


setup(
    ext_modules=cythonize(
        [extension("_processor", [])]
        + [extension(f"_engine_{variant}", flags) for variant, flags in VARIANT_FLAGS.items()],
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
        },
    )
)
