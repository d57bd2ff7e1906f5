"""One step of learning for each network: first weights, loss and optimiser."""

import math

import numpy as np

from fasttext_det import refiner, scanner
from fasttext_det.scanner import named_views
from fasttext_det.training import scanner_kernels
from fasttext_det.training.refiner_kernels import RefinerPasses


def rate_at(progress: float) -> float:
    """The share of the peak learning rate: a short warm-up, a plateau, and a long straight fall."""
    return max(min(progress / 0.02, 1, (1 - progress) / 0.7), 0.005)


class Learner:
    """Weights under Adam. `state` holds all that a checkpoint needs."""

    def __init__(self, weights: np.ndarray) -> None:
        self.state = {
            "weights": weights.copy(),
            "means": np.zeros_like(weights),
            "squares": np.zeros_like(weights),
            "steps": np.zeros((), np.int64),
        }

    @property
    def weights(self) -> np.ndarray:
        return self.state["weights"]

    def _adam_direction(self, gradient: np.ndarray) -> np.ndarray:
        means, squares = self.state["means"], self.state["squares"]
        self.state["steps"] += 1
        steps = int(self.state["steps"])
        means += 0.1 * (gradient - means)
        squares += 0.01 * (gradient * gradient + 1e-20 - squares)  # the floor keeps slow denormals out
        means[np.abs(means) < 1e-20] = 0
        direction: np.ndarray = means / (1 - 0.9**steps) / (np.sqrt(squares / (1 - 0.99**steps)) + 1e-8)
        return direction


class ScannerLearner(Learner):
    ROUNDED_FROM = 0.6  # the share of training after which it sees its weights as the engine will round them

    @staticmethod
    def first_weights(rng: np.random.Generator) -> np.ndarray:
        weights = np.zeros(scanner.WEIGHT_COUNT, np.float32)
        parts = named_views(weights, scanner.SHAPES)
        for name, spread in {"c1_masks": 0.3, "c2_masks": 0.12, "n1_masks": 0.04, "n2_masks": 0.2}.items():
            parts[name][:] = rng.normal(0, spread, parts[name].shape)
        # Edge detectors that sit near a bend of the sigmoid rectify from the first step.
        parts["c1_masks"] -= parts["c1_masks"].mean((1, 2), keepdims=True)
        parts["s1_biases"][:] = [0.8, -0.8] * 6
        parts["c2_masks"] -= parts["c2_masks"].mean((1, 2), keepdims=True) / 2
        parts["s1_gains"][:], parts["s2_gains"][:] = 2, 1
        return weights

    def step(
        self, scenes: np.ndarray, targets: np.ndarray, text_weight: float, rate: float, progress: float
    ) -> float:
        """Returns the mean loss per window."""
        layers = scanner.fold(self.weights)
        if progress >= self.ROUNDED_FROM:
            layers = scanner.rounded(layers)
        loss, gradients = scanner_kernels.backward(layers, scenes, targets, text_weight)
        gradient = scanner_kernels.fold_backward(self.weights, gradients) / targets.size
        self.weights[:] -= rate * rate_at(progress) * (self._adam_direction(gradient) + 0.005 * self.weights)
        return loss / targets.size


class RefinerLearner(Learner):
    GROUP = 6  # strips per pass, whose maps then fit in the cache; a batch is a multiple of it
    EDGE_WEIGHT = 2.0
    WEIGHT_DECAY = 0.03

    def __init__(self, weights: np.ndarray, columns: int) -> None:
        super().__init__(weights)
        self._passes = RefinerPasses(self.GROUP, columns)

    @staticmethod
    def first_weights(rng: np.random.Generator) -> np.ndarray:
        weights = np.zeros(refiner.WEIGHT_COUNT, np.float32)
        parts = named_views(weights, refiner.SHAPES)
        for n, layer in enumerate(refiner.LAYERS):
            masks = parts[f"masks{n}"]
            if layer.rectified:
                masks[:] = rng.normal(0, math.sqrt(2 / masks[..., 0].size), masks.shape)
        return weights

    def step(self, strips: np.ndarray, targets: np.ndarray, rate: float, progress: float) -> np.ndarray:
        """`targets` is (N, columns, 6), like the answers, with NaN for either. Returns each strip's loss."""
        gradient, losses = self._passes.start(self.weights), np.empty(len(strips), np.float32)
        for start in range(0, len(strips), self.GROUP):
            group = slice(start, start + self.GROUP)
            losses[group], of_answers = self.loss(self._passes.forward(strips[group]), targets[group])
            self._passes.backward(of_answers / len(strips))

        direction = self._adam_direction(gradient)
        directions, means = (
            named_views(direction, refiner.SHAPES),
            named_views(self.state["means"], refiner.SHAPES),
        )
        gradients = named_views(gradient, refiner.SHAPES)
        for name in (f"masks{n}" for n in range(1, len(refiner.LAYERS) - 1)):
            directions[name][:] = _evened(0.9 * means[name] + 0.1 * gradients[name])
        self.weights[:] -= rate * rate_at(progress) * (direction + self.WEIGHT_DECAY * self.weights)
        np.clip(self.weights, -refiner.LARGEST_WEIGHT, refiner.LARGEST_WEIGHT, out=self.weights)
        return losses

    @classmethod
    def loss(cls, answers: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cross-entropy on the cells and a smoothed absolute error on the edges, with their gradient."""
        cells, edges = slice(0, refiner.CELLS), slice(refiner.CELLS, refiner.CELLS + 2)
        known, wanted = ~np.isnan(targets) / np.float32(targets.shape[1]), np.nan_to_num(targets)
        logits, errors = np.clip(answers[..., cells], -20, 20), answers[..., edges] - wanted[..., edges]
        distances = np.sqrt(errors * errors + 0.02)
        odds = np.exp(logits)
        losses = np.concatenate(
            [np.log1p(odds) - wanted[..., cells] * logits, cls.EDGE_WEIGHT * distances], axis=2
        )
        gradients = np.zeros_like(answers)
        gradients[..., cells] = known[..., cells] * (odds / (1 + odds) - wanted[..., cells])
        gradients[..., edges] = known[..., edges] * cls.EDGE_WEIGHT * errors / distances
        return (known * losses).sum((1, 2)), gradients


def _evened(update: np.ndarray) -> np.ndarray:
    """The Muon optimiser's step: the update with all its singular values brought near 1, at Adam's size."""
    matrix = update.reshape(-1, update.shape[-1])
    matrix = matrix / (np.linalg.norm(matrix) + 1e-12)
    for _ in range(5):  # a Newton-Schulz iteration
        gram = matrix.T @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * gram @ gram - 4.775 * gram)
    return (0.2 * math.sqrt(len(matrix)) * matrix).reshape(update.shape)
