"""SOAP (Vyas et al., 2024): Adam, run along the principal axes of each weight matrix's gradients.

Neighbouring pixels move together, which leaves plain Adam slow to learn masks. Turning the gradient onto its
own axes undoes that; for these small networks it costs little.
"""

import numpy as np

from fasttext_det.scanner import named_views

MOMENTUM, MEMORY = 0.9, 0.99
STEPS_PER_AXES = 40  # the axes change slowly, and finding them is the costly part
TINY = 1e-15  # keeps slow denormal numbers out


def rate_at(progress: float) -> float:
    """The share of the peak learning rate: a short warm-up, a plateau, and a long straight fall."""
    return max(min(progress / 0.02, 1, (1 - progress) / 0.8), 0.005)


class Optimiser:
    """Owns a flat buffer of weights. The parts in `matrices` are reshaped so; the rest get plain Adam."""

    def __init__(
        self,
        weights: np.ndarray,
        shapes: dict[str, tuple[int, ...]],
        matrices: dict[str, tuple[int, int]],
        decay: float,
    ) -> None:
        self.weights, self._shapes, self._matrices, self._decay = weights.copy(), shapes, matrices, decay
        # All that a checkpoint needs.
        self.state: dict[str, np.ndarray] = {
            "weights": self.weights,
            "means": np.zeros_like(weights),
            "squares": np.zeros_like(weights),
            "steps": np.zeros((), np.int64),
        }
        for name, matrix in self._as_matrices(weights).items():
            for side, size in zip(("left", "right"), matrix.shape, strict=True):
                self.state[f"{name}_{side}_spread"] = np.zeros((size, size), np.float32)
                self.state[f"{name}_{side}_axes"] = np.eye(size, dtype=np.float32)

    def restore(self, saved: dict[str, np.ndarray]) -> None:
        """Carry on from a saved `state`, unless it is empty."""
        for name in self.state if saved else ():
            self.state[name][...] = saved[name]

    def step(self, gradient: np.ndarray, rate: float, progress: float) -> None:
        state, steps = self.state, int(self.state["steps"])
        means, squares = state["means"], state["squares"]
        means += (1 - MOMENTUM) * (gradient + TINY - means)
        if steps % 2 == 0:
            self._follow_axes(gradient, refresh=steps % STEPS_PER_AXES == 0)
        squares += (1 - MEMORY) * (self._turned(gradient) ** 2 + TINY**2 - squares)
        state["steps"] += 1
        spread = np.sqrt(squares / (1 - MEMORY ** (steps + 1))) + 1e-9
        direction = np.clip(self._turned(means) / (1 - MOMENTUM ** (steps + 1)) / spread, -2, 2)
        self.weights -= (
            rate * rate_at(progress) * (self._turned(direction, back=True) + self._decay * self.weights)
        )

    def _as_matrices(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        parts = named_views(flat, self._shapes)
        return {name: parts[name].reshape(shape) for name, shape in self._matrices.items()}

    def _follow_axes(self, gradient: np.ndarray, refresh: bool) -> None:
        for name, matrix in self._as_matrices(gradient).items():
            for side, rows in (("left", matrix), ("right", matrix.T)):
                spread = self.state[f"{name}_{side}_spread"]
                spread += (1 - MEMORY**2) * (rows @ rows.T + TINY**2 - spread)
                if refresh:  # in order of size, so that `squares` still belongs with them
                    self.state[f"{name}_{side}_axes"][:] = np.linalg.eigh(spread)[1]

    def _turned(self, flat: np.ndarray, back: bool = False) -> np.ndarray:
        turned = flat.copy()
        for name, matrix in self._as_matrices(turned).items():
            left, right = self.state[f"{name}_left_axes"], self.state[f"{name}_right_axes"]
            matrix[:] = left @ matrix @ right.T if back else left.T @ matrix @ right
        return turned
