"""One step of learning for each network: its first weights and its loss."""

import math

import numpy as np

from fasttext_det import refiner, scanner
from fasttext_det.scanner import named_views
from fasttext_det.training import scanner_kernels
from fasttext_det.training.optimiser import Optimiser
from fasttext_det.training.refiner_kernels import RefinerPasses


class ScannerLearner:
    ROUNDED_FROM = 0.6  # the share of training after which it sees its weights as the engine will round them

    def __init__(self, weights: np.ndarray) -> None:
        matrices = {
            name: (count, -1)
            for name, (count, *_) in scanner.SHAPES.items()
            if name in ("c1_masks", "c2_masks", "n1_masks")
        }
        self.optimiser = Optimiser(weights, scanner.SHAPES, matrices, decay=0.005)

    @staticmethod
    def first_weights(rng: np.random.Generator) -> np.ndarray:
        weights = np.zeros(scanner.WEIGHT_COUNT, np.float32)
        parts = named_views(weights, scanner.SHAPES)
        for name, spread in {"c1_masks": 0.3, "c2_masks": 0.12, "n1_masks": 0.04}.items():
            parts[name][:] = rng.normal(0, spread, parts[name].shape)
            parts[name] -= parts[name].mean((1, 2), keepdims=True)
        # Neurons that sit near a bend of the sigmoid rectify from the first step.
        parts["s1_biases"][:] = [0.8, -0.8] * 6
        parts["n1_biases"][:] = -0.6
        parts["s1_gains"][:], parts["s2_gains"][:] = 3, 2
        parts["n2_masks"][:, 0, 0] = [0.3, -0.3] * 7  # a neuron that starts unheard tends to stay so
        return weights

    def step(
        self, scenes: np.ndarray, targets: np.ndarray, text_weight: float, rate: float, progress: float
    ) -> float:
        """Returns the mean loss per window."""
        weights = self.optimiser.weights
        layers = scanner.fold(weights)
        if progress >= self.ROUNDED_FROM:
            layers = scanner.rounded(layers)
        loss, gradients = scanner_kernels.backward(layers, scenes, targets, text_weight)
        self.optimiser.step(scanner_kernels.fold_backward(weights, gradients) / targets.size, rate, progress)
        return loss / targets.size


class RefinerLearner:
    GROUP = 6  # strips per pass, whose maps then fit in the cache; a batch is a multiple of it
    EDGE_WEIGHT = 2.0
    FEW_CELLS = 16
    DECAY = 0.2  # with much less, the maps grow until they are clipped, and stop learning

    def __init__(self, weights: np.ndarray, columns: int) -> None:
        matrices = {name: (-1, shape[-1]) for name, shape in refiner.SHAPES.items() if len(shape) > 1}
        self.optimiser = Optimiser(weights, refiner.SHAPES, matrices, decay=self.DECAY)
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
        weights = self.optimiser.weights
        gradient, losses = self._passes.start(weights), np.empty(len(strips), np.float32)
        for start in range(0, len(strips), self.GROUP):
            group = slice(start, start + self.GROUP)
            losses[group], of_answers = self.loss(self._passes.forward(strips[group]), targets[group])
            self._passes.backward(of_answers / len(strips))
        self.optimiser.step(gradient, rate, progress)
        return losses

    @classmethod
    def loss(cls, answers: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cross-entropy on the cells and a smoothed absolute error on the edges, with their gradient."""
        cells, edges = slice(0, refiner.CELLS), slice(refiner.CELLS, refiner.CELLS + 2)
        known, wanted = ~np.isnan(targets) / np.float32(targets.shape[1]), np.nan_to_num(targets)
        # A lone character has few cells, which would otherwise count for little against its background.
        boost = np.clip(cls.FEW_CELLS / (wanted[..., cells].sum((1, 2), keepdims=True) + 1), 1, 2.5)
        known[..., cells] *= np.where(wanted[..., cells] > 0.5, boost, 1)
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
