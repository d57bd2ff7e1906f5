"""Model files: a NumPy .npz archive of weights and one JSON description. Nothing in it is pickled."""

import json
import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fasttext_det import refiner, scanner

FORMAT_VERSION = 1
SHIPPED_MODELS = ("default", "paper")
SMALLEST_MIN_HEIGHT = 4  # no letter can be made out below this, and the first level is already 2.5x enlarged
LARGEST_FILE = 16 << 20  # unpacked; the default model takes about 1 MB


class ModelError(ValueError):
    """A model file cannot be used."""


class Model(NamedTuple):
    scanner_weights: np.ndarray
    refiner_weights: np.ndarray | None  # without a refiner, candidates get the paper's verification
    judge_weights: np.ndarray | None  # of the refiner's shape; a model has both or neither
    ink_height: float  # how high a line stands in the scanner's window
    level_stride: int  # 1 scans every level of the 1.2 pyramid, 3 every third one
    least_response: float  # windows that respond less, from -1 to 1, join no candidate
    crowded_response: float  # the same, on a level that is crowded with weaker responses
    least_support: float  # a candidate needs this many windows' worth of response
    least_logit: float  # a line runs on through the refiner's cells that answer more than this
    short_penalty: float  # specks mimic letters: a line loses this over (1 + its length in heights)
    size_bonus: float  # an image has few places for a large false alarm: a large line gains up to this much
    sure_score: float  # a line that scores less, without that bonus, goes before the judge
    side_padding: float  # added to each side of a box, in line heights
    top_padding: float  # the same above and below
    min_height: float  # this and the next two are a Detector's defaults
    max_height: float
    threshold: float
    training: dict[str, Any]  # the recipe, data and results, for the record


SETTING_RANGES = {
    "ink_height": (6, scanner.WINDOW_HEIGHT),
    "level_stride": (1, 3),
    "least_response": (-1, 1),
    "crowded_response": (-1, 1),
    "least_support": (0, 100),
    "least_logit": (-10, 10),
    "short_penalty": (0, 100),
    "size_bonus": (0, 100),
    "sure_score": (0, 1),
    "side_padding": (0, 2),
    "top_padding": (0, 2),
    "min_height": (SMALLEST_MIN_HEIGHT, 1e6),
    "max_height": (SMALLEST_MIN_HEIGHT, math.inf),
    "threshold": (0, 1),
}


def load_model(source: str | os.PathLike[str]) -> Model:
    """Load a shipped model by name, or a model file."""
    path = Path(__file__).parent / "models" / f"{source}.npz" if source in SHIPPED_MODELS else Path(source)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return _read(archive)
    except FileNotFoundError:
        names = " and ".join(map(repr, SHIPPED_MODELS))
        raise ModelError(f"{path}: no such model file (the shipped models are {names})") from None
    except OSError as error:
        raise ModelError(f"{path}: cannot read this model file: {error.strerror or error}") from error
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
    except Exception as error:  # zipfile, zlib, json and NumPy each have their own ways to refuse bad bytes
        raise ModelError(f"{path}: not a model file, or a damaged one ({error})") from error


def _read(archive: Any) -> Model:
    if sum(entry.file_size for entry in archive.zip.infolist()) > LARGEST_FILE:
        raise ValueError("it is far too large")
    description = json.loads(archive["description"].tobytes())
    if description["format"] > FORMAT_VERSION:
        raise ModelError(
            f"this model file has format {description['format']}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade fasttext-det"
        )
    settings = {name: description["settings"][name] for name in SETTING_RANGES}
    if settings["max_height"] is None:
        settings["max_height"] = math.inf
    for name, (lowest, highest) in SETTING_RANGES.items():
        if not lowest <= settings[name] <= highest:
            raise ValueError(f"{name} is {settings[name]}")
    if not isinstance(settings["level_stride"], int):
        raise ValueError("level_stride is not a whole number")

    scanner_weights = _weights(archive, "scanner", scanner.WEIGHT_COUNT)
    scanner.to_integers(scanner.fold(scanner_weights))  # raises if the engine could not run them
    refiner_weights = judge_weights = None
    if description["has_refiner"]:
        refiner_weights = _weights(archive, "refiner", refiner.WEIGHT_COUNT)
        judge_weights = _weights(archive, "judge", refiner.WEIGHT_COUNT)
        refiner.require_small(refiner_weights)
        refiner.require_small(judge_weights)
    return Model(
        scanner_weights, refiner_weights, judge_weights, training=description["training"], **settings
    )


def _weights(archive: Any, name: str, count: int) -> np.ndarray:
    weights: np.ndarray = archive[name]
    if weights.shape != (count,) or weights.dtype != np.float32 or not np.abs(weights).max() < 1e4:
        raise ValueError(f"the {name} should have {count} finite float32 weights")
    return weights


def model_arrays(model: Model) -> dict[str, np.ndarray]:
    """What a model file holds, for `numpy.savez`."""
    settings = {name: getattr(model, name) for name in SETTING_RANGES}
    if model.max_height == math.inf:
        settings["max_height"] = None
    description = {
        "format": FORMAT_VERSION,
        "has_refiner": model.refiner_weights is not None,
        "settings": settings,
        "training": model.training,
    }
    arrays = {
        "description": np.frombuffer(json.dumps(description).encode(), np.uint8),
        "scanner": model.scanner_weights,
    }
    if model.refiner_weights is not None and model.judge_weights is not None:
        arrays |= {"refiner": model.refiner_weights, "judge": model.judge_weights}
    return arrays
