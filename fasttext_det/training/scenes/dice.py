"""The random draws behind a scene."""

import random
from collections.abc import Mapping

import numpy as np


class Dice(random.Random):
    """A scene takes thousands of single draws, which cost a tenth as much here as in NumPy."""

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def between(self, low: float, high: float) -> int:
        """A whole number from `low` to `high` inclusive; `low` if the range is empty."""
        return int(low) + int(self.random() * max(int(high) - int(low) + 1, 0))

    def log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.random())

    def spread(self, reach: float) -> float:
        return self.uniform(-reach, reach)

    def weighted[T](self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def grid(self, *shape: int) -> np.ndarray:
        """Uniformly random bytes in the given shape."""
        return np.frombuffer(bytearray(self.randbytes(int(np.prod(shape)))), np.uint8).reshape(shape)
