"""The package as its users get it: built from its sdist, installed elsewhere, and embedded in their code."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import made_up
import numpy as np
import pytest
from sample_images import encode, ink_box, overlap, sign

from fasttext_det import Detector
from fasttext_det.model import model_arrays

ROOT = Path(__file__).parents[1]
BUILD_INPUTS = ["pyproject.toml", "setup.py", "MANIFEST.in", "README.md", "LICENSE", "src_cy", "fasttext_det"]
BUILD_OUTPUTS = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__", "build")


def python(*arguments, folder, site=None, check=True):
    environment = os.environ | ({"PYTHONPATH": str(site)} if site else {})
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in BUILD_INPUTS:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, source / name, ignore=BUILD_OUTPUTS)
        else:
            shutil.copy(ROOT / name, source)
    python("-m", "build", "--no-isolation", folder=source)  # the sdist, then the wheel from that alone
    (wheel,) = source.glob("dist/*.whl")
    return wheel


@pytest.fixture(scope="module")
def site(wheel, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel, folder=site.parent)
    return site


@pytest.fixture(scope="module")
def examples(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    shutil.copytree(ROOT / "examples/embedding", folder, ignore=BUILD_OUTPUTS, dirs_exist_ok=True)
    python("setup.py", "build_ext", "--inplace", folder=folder, site=site)
    return folder


def test_the_wheel_is_small_and_typed(wheel, site):
    package = site / "fasttext_det"
    compiled = {path.name.split(".")[0] for path in package.iterdir() if path.suffix in (".so", ".pyd")}
    assert wheel.stat().st_size < 2_000_000
    assert {"_processor", "_engine_baseline"} <= compiled <= {path.stem for path in package.glob("*.pyi")}
    assert (package / "py.typed").exists()
    assert list(site.glob("*.dist-info/licenses/LICENSE"))


def test_the_wheel_detects_text_without_the_training_libraries(site, tmp_path):
    (tmp_path / "sign.png").write_bytes(encode(sign()))
    script = """
import json, sys, fasttext_det
found = fasttext_det.Detector().detect("sign.png")
print(json.dumps([fasttext_det.__file__, found.union_box, list(sys.modules)]))
"""
    file, box, modules = json.loads(python("-c", script, folder=tmp_path, site=site).stdout)
    assert Path(file).is_relative_to(site)
    assert overlap(box, ink_box(sign())) > 0.5
    assert not {"numba", "cv2"} & set(modules)


@pytest.mark.parametrize(
    ("module", "call"),
    [
        ("c_extension", "[find_boxes(detector, frame) for frame in frames]"),
        ("cython_frames", "find_boxes(detector, frames, threads=3)"),
        ("numba_frames", "find_boxes(detector, frames)"),
    ],
)
@pytest.mark.parametrize("crowded", [False, True])
def test_an_example_gives_pythons_boxes(site, examples, tmp_path, module, call, crowded):
    if crowded:  # more lines than the C example first makes room for
        model, frames = str(tmp_path / "model.npz"), [made_up.noise(seed, 400, 300) for seed in range(2)]
        np.savez(model, **model_arrays(made_up.crowding_model()))
    else:
        model, frames = "default", [np.asarray(sign(at=(10 + 9 * n, 20 * n))) for n in range(5)]
    np.save(tmp_path / "frames.npy", frames)
    expected = [Detector(model).detect(frame).boxes.tolist() for frame in frames]
    script = f"""
import sys, numpy, fasttext_det
from {module} import find_boxes
detector, frames = fasttext_det.Detector(sys.argv[1]), numpy.load(sys.argv[2])
print([numpy.asarray(boxes).tolist() for boxes in {call}])
"""
    # Warnings fail the run: Numba gives one if it cannot cache the loop. The second case loads that cache.
    done = python("-W", "error", "-c", script, model, tmp_path / "frames.npy", folder=examples, site=site)
    assert min(map(len, expected)) > (16 if crowded else 0)
    assert json.loads(done.stdout) == expected


@pytest.mark.parametrize(
    ("version", "loads"),
    [("ABI_VERSION 0", False), ("FEATURE_VERSION 99", False), ("FEATURE_VERSION 0", True)],
)
def test_a_module_built_for_another_version(site, tmp_path, version, loads):
    header = (site / "fasttext_det/include/fasttext_det_api.h").read_text()
    (tmp_path / "fasttext_det_api.h").write_text(re.sub(rf"{version.split()[0]} \d+", version, header))
    shutil.copy(ROOT / "examples/embedding/c_extension.c", tmp_path)
    build = (
        "from setuptools import *; setup(ext_modules=[Extension('c_extension', ['c_extension.c'], ['.'])])"
    )
    python("-c", build, "build_ext", "--inplace", folder=tmp_path)
    done = python("-c", "import c_extension", folder=tmp_path, site=site, check=loads)
    assert loads or re.search("ImportError: this module was built for version .* rebuild", done.stderr)
