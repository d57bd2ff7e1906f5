"""One step of learning for each network: its first weights and its loss."""

import math

import numpy as np

from fasttext_det import refiner, scanner
from fasttext_det.scanner import named_views
from fasttext_det.training import refiner_kernels, scanner_kernels
from fasttext_det.training.optimiser import Optimiser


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
    DECAY = 0.2  # with much less, the maps grow until they are clipped, and stop learning

    def __init__(self, weights: np.ndarray, columns: int) -> None:
        matrices = {name: (-1, shape[-1]) for name, shape in refiner.SHAPES.items() if len(shape) > 1}
        self.optimiser = Optimiser(weights, refiner.SHAPES, matrices, decay=self.DECAY)
        self._passes = refiner_kernels.RefinerPasses(self.GROUP, columns)

    @staticmethod
    def first_weights(rng: np.random.Generator) -> np.ndarray:
        weights = np.zeros(refiner.WEIGHT_COUNT, np.float32)
        parts = named_views(weights, refiner.SHAPES)
        for n, layer in enumerate(refiner.LAYERS):
            masks = parts[f"masks{n}"]
            if layer.rectified:
                masks[:] = rng.normal(0, math.sqrt(2 / masks[..., 0].size), masks.shape)
        parts["masks0"] /= 2  # it adds up three planes, and cuts off nothing
        return weights

    def step(self, strips: np.ndarray, targets: np.ndarray, rate: float, progress: float) -> np.ndarray:
        """Returns each strip's loss."""
        weights = self.optimiser.weights
        gradient, losses = self._passes.start(weights), np.empty(len(strips), np.float32)
        for start in range(0, len(strips), self.GROUP):
            group = slice(start, start + self.GROUP)
            losses[group], of_answers = refiner_kernels.loss(
                self._passes.forward(strips[group]), targets[group]
            )
            self._passes.backward(of_answers / len(strips))
        self.optimiser.step(gradient, rate, progress)
        return losses
