"""Builds the engine once per instruction set. Everything else is in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PLATFORM = sysconfig.get_platform()
IS_WINDOWS = PLATFORM.startswith("win")
IS_X86_64 = PLATFORM.endswith(("x86_64", "amd64"))
INCLUDE_FOLDERS = ["src_cy", "fasttext_det/include"]

# One wheel serves Python 3.14 and later. Free-threaded Python cannot load that kind.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

# A build for finding faults. The kernels use raw pointers, so only the sanitizers can check their bounds.
CHECKED = os.environ.get("FASTTEXT_DET_CHECKED") == "1"
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
BUILD_FOLDER = "build/checked" if CHECKED else "build"

# Fused multiply-adds round differently, and every variant must give the same boxes.
if IS_WINDOWS:
    COMMON_FLAGS = ["/O2", "/fp:precise"]
else:
    OPTIMISATION = ["-O1", "-g1", "-fno-wrapv", *SANITIZERS] if CHECKED else ["-O3", "-g0"]
    COMMON_FLAGS = [*OPTIMISATION, "-ffp-contract=off", "-fno-math-errno"]

X86_FLAGS = {
    "baseline": ["-msse4.2"],
    "avx2": ["-mavx2"],
    "avx512": ["-mavx512bw", "-mavx512vl", "-mavx512vbmi", "-mavx512vnni"],
}
VARIANT_FLAGS = {"baseline": []}
if IS_X86_64 and IS_WINDOWS:
    VARIANT_FLAGS |= {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
elif IS_X86_64:
    VARIANT_FLAGS = X86_FLAGS
elif PLATFORM.endswith("universal2"):  # macOS builds both architectures into each module
    VARIANT_FLAGS = {
        variant: [word for flag in flags for word in ("-Xarch_x86_64", flag)]
        for variant, flags in X86_FLAGS.items()
    }


def extension(name: str, flags: list[str]) -> Extension:
    return Extension(
        f"fasttext_det.{name}",
        [f"src_cy/{name}.pyx"],
        include_dirs=INCLUDE_FOLDERS,
        depends=sorted(path.as_posix() for folder in INCLUDE_FOLDERS for path in Path(folder).glob("*.h")),
        define_macros=[("Py_LIMITED_API", "0x030E0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
        extra_compile_args=COMMON_FLAGS + flags,
        extra_link_args=SANITIZERS if CHECKED else [],
    )


setup(
    ext_modules=cythonize(
        [extension("_processor", [])]
        + [extension(f"_engine_{variant}", flags) for variant, flags in VARIANT_FLAGS.items()],
        build_dir=f"{BUILD_FOLDER}/cython",
        include_path=INCLUDE_FOLDERS,
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": CHECKED,
            "auto_pickle": False,
        },
    ),
    options={
        "build": {"build_base": BUILD_FOLDER},
        "bdist_wheel": {"py_limited_api": "cp314"} if STABLE_ABI else {},
    },
)
