"""Samples cost more to make than to learn from, so each is used a few times, some rounds apart.

On equal samples and steps, spaced repeats left the refiner about 7% less loss than immediate ones.
"""

import numpy as np

from fasttext_det.training.samples import Samples

# A sample's odds of being repeated are the root of its last loss, kept within these bounds. The worst losses
# are often wrong labels.
LEAST_LOSS, MOST_LOSS = 0.02, 1.5


class Replay:
    """The samples of the last few rounds, oldest first, each with the loss that it last had."""

    def __init__(self, earlier: list[Samples], fresh: list[Samples], losses: np.ndarray) -> None:
        """`losses` ends with those of the `earlier` samples."""
        self._inputs = [sample for inputs, _ in earlier + fresh for sample in inputs]
        self._targets = np.concatenate([targets for _, targets in earlier + fresh])
        self._known = sum(len(targets) for _, targets in earlier)
        self.losses = np.zeros(len(self._targets), np.float32)
        self.losses[: self._known] = losses[len(losses) - self._known :]

    def batches(self, rng: np.random.Generator, size: int, uses: float) -> np.ndarray:
        """Rows of indices: every fresh sample once, among enough repeats for `uses` times as many in all."""
        fresh = np.arange(self._known, len(self.losses))
        if not len(fresh):
            return np.empty((0, size), int)
        count = int(np.ceil(uses * len(fresh) / size)) * size
        odds = np.sqrt(np.clip(self.losses, LEAST_LOSS, MOST_LOSS), dtype=np.float64)
        repeats = rng.choice(len(odds), count - len(fresh), p=odds / odds.sum())
        return rng.permutation(np.concatenate([fresh, repeats])).reshape(-1, size)

    def take(self, batch: np.ndarray) -> Samples:
        return np.stack([self._inputs[index] for index in batch]), self._targets[batch]
