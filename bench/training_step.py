"""One training step of the scanner, in Numba and in PyTorch, on the same batch and one thread."""

import time
from collections.abc import Callable

import numpy as np
import torch
from reporting import require
from threadpoolctl import threadpool_limits
from torch.nn import functional
from yardstick import GROUPS, grouped_masks

from fasttext_det import scanner
from fasttext_det.timing import milliseconds_in_turns
from fasttext_det.training.learners import ScannerLearner

BATCH, HEIGHT, WIDTH = 8, 128, 192
RATE = 0.001


class TorchScanner:
    """The folded network, which is PyTorch's fastest form of it: four grouped convolutions."""

    def __init__(self, weights: np.ndarray, memory_format: torch.memory_format) -> None:
        layers, self._format = scanner.fold(weights), memory_format
        self._masks = [
            torch.tensor(grouped_masks(each.masks, n), requires_grad=True) for n, each in enumerate(layers)
        ]
        self._biases = [torch.tensor(each.biases, dtype=torch.float32, requires_grad=True) for each in layers]
        self._optimiser = torch.optim.AdamW([*self._masks, *self._biases], RATE)

    def step(self, scenes: np.ndarray, targets: np.ndarray) -> float:
        maps = (torch.from_numpy(scenes) / 127.5 - 1).contiguous(memory_format=self._format)
        for n, (masks, biases) in enumerate(zip(self._masks, self._biases, strict=True)):
            maps = functional.hardtanh(maps) if n else maps
            maps = functional.conv2d(maps, masks, biases, scanner.STRIDES[n], groups=GROUPS[n])
        loss = functional.relu(1 - torch.from_numpy(targets) * maps[:, 0]).square().mean()
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        return loss.item()


def compare_steps(photos: list[np.ndarray]) -> dict[str, float]:
    """Milliseconds per step. PyTorch gets the faster of its two memory layouts."""
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    crops = [photos[n % len(photos)][200 : 200 + HEIGHT, 300 : 300 + WIDTH] for n in range(BATCH)]
    scenes = np.ascontiguousarray(np.stack(crops).transpose(0, 3, 1, 2))
    targets = rng.choice(np.array([-1, 1], np.int8), (BATCH, HEIGHT // 4 - 8, WIDTH // 4 - 15))
    weights = ScannerLearner.first_weights(rng)
    ours = ScannerLearner(weights)
    planar, packed = (TorchScanner(weights, each) for each in (torch.contiguous_format, torch.channels_last))
    steps: dict[str, Callable[[int], float]] = {
        "numba": lambda _: ours.step(scenes, targets, text_weight=1, rate=RATE, progress=0.3),
        "planar": lambda _: planar.step(scenes, targets),
        "packed": lambda _: packed.step(scenes, targets),
    }
    losses = [step(0) for step in steps.values()]
    require(bool(np.allclose(losses, losses[0], rtol=1e-3)), f"the first losses differ: {losses}")
    with threadpool_limits(1):
        times = milliseconds_in_turns(steps, range(5), rounds=4, clock=time.process_time)
    return {"numba": times["numba"], "torch": min(times["planar"], times["packed"])}
