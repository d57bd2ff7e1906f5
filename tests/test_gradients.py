"""The Numba passes against the paper's own drawing of the network, finite differences and the engine."""

import made_up
import naive
import numpy as np
import pytest

from fasttext_det import refiner, scanner
from fasttext_det.engine import Engine
from fasttext_det.stages import Stages
from fasttext_det.training import refiner_kernels, scanner_kernels
from fasttext_det.training.refiner_kernels import RefinerPasses


def paper_sums(weights, scene):
    parts = scanner.named_views(weights, scanner.SHAPES)
    tops, lefts = range(0, scene.shape[1] - 35, 4), range(0, scene.shape[2] - 63, 4)
    return np.array(
        [[naive.paper_window(parts, scene[:, y : y + 36, x : x + 64]) for x in lefts] for y in tops]
    )


def assert_gradient(loss, weights, gradient, shapes, step, tolerance):
    """Checks each named part along a random direction."""
    rng = np.random.default_rng(0)
    for name in shapes:
        direction = np.zeros(len(weights))
        part = scanner.named_views(direction, shapes)[name]
        part[:] = rng.normal(size=part.shape)
        measured = (loss(weights + step * direction) - loss(weights - step * direction)) / (2 * step)
        size = float(np.linalg.norm(scanner.named_views(gradient, shapes)[name]))
        assert size > 0, name
        assert gradient @ direction == pytest.approx(measured, abs=tolerance * size), name


@pytest.mark.parametrize("size", [(36, 64), (44, 72)])
def test_scanner_passes_match_the_unfolded_network(size):
    weights, scene = made_up.random_model(1).scanner_weights, made_up.noise(1, *size).transpose(2, 0, 1)
    sums = paper_sums(weights, scene)
    np.testing.assert_allclose(
        scanner_kernels.forward(scanner.fold(weights), scene[None])[0], sums.clip(-1, 1), atol=1e-5
    )

    targets = np.resize(np.array([1, -1, 0, -1], np.int8), sums.shape)

    def loss(trial):
        errors = np.maximum(0, 1 - targets * paper_sums(trial, scene)) * abs(targets)
        return (np.where(targets > 0, 3, 1) * errors**2).sum()

    got, gradients = scanner_kernels.backward(
        scanner.fold(weights), scene[None], targets[None], text_weight=3
    )
    assert got == pytest.approx(loss(weights), rel=1e-4)
    assert_gradient(
        loss, weights, scanner_kernels.fold_backward(weights, gradients), scanner.SHAPES, 1e-7, 1e-3
    )


def test_refiner_gradients_match_finite_differences():
    rng = np.random.default_rng(2)
    weights = made_up.random_model(2, with_refiner=True).refiner_weights
    strips = rng.integers(-8, 8, (2, 3, 32, 40), np.int8)  # too faint to saturate a map
    targets = rng.choice([0, 1, np.nan], (2, 5, 6)).astype(np.float32)

    def loss(trial):
        parts = scanner.named_views(trial, refiner.SHAPES)
        answers = np.array([naive.float_refiner(refiner.LAYERS, parts, strip / 16) for strip in strips])
        return refiner_kernels.loss(answers, targets)[0].sum()

    passes = RefinerPasses(2, 5)
    gradient = passes.start(weights)
    losses, of_answers = refiner_kernels.loss(passes.forward(strips), targets)
    passes.backward(of_answers)
    assert losses.sum() == pytest.approx(loss(weights), rel=1e-4)
    assert_gradient(loss, weights, gradient, refiner.SHAPES, 1e-8, 1e-3)


def test_a_saturated_map_can_be_taught_to_fall_but_not_to_rise():
    weights = np.zeros(refiner.WEIGHT_COUNT, np.float32)
    parts = scanner.named_views(weights, refiner.SHAPES)
    parts["biases5"][:2], parts["masks6"][0, 0, :2, 0] = 20, (1, -1)
    passes = RefinerPasses(1, 1)
    gradient = passes.start(weights)
    passes.backward(np.ones_like(passes.forward(np.zeros((1, 3, 32, 8), np.int8))))
    assert scanner.named_views(gradient, refiner.SHAPES)["biases5"][:2].tolist() == [1, 0]


def test_the_refiner_answers_the_same_to_a_negative():
    strips = np.random.default_rng(0).integers(-60, 60, (1, 3, 32, 40), np.int8)
    passes = RefinerPasses(2, 5)
    passes.start(made_up.random_model(2, with_refiner=True).refiner_weights)
    positive, negative = passes.forward(np.concatenate([strips, -strips]))
    assert positive.std() > 0.1
    np.testing.assert_array_equal(positive, negative)


def test_the_integer_refiner_follows_the_numba_one():
    model, image, place = (
        made_up.random_model(3, with_refiner=True),
        made_up.noise(3, 40, 200),
        [0, 3, 1.1, 0.05],
    )
    passes = RefinerPasses(1, 20)
    passes.start(model.refiner_weights)
    expected = passes.forward(Stages().strips(image, place, 20))[0, :, :6]
    got = Stages().answers(Engine(model), image, place, 20) / 2**refiner.ANSWER_BITS
    errors = abs(got - expected) / expected.std()  # weights and maps are bytes, through seven layers
    assert errors.mean() < 0.06
    assert errors.max() < 0.25
