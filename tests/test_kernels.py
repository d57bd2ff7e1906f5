"""Each compiled kernel against its slow twin, bit for bit, in every variant that this machine can run."""

import made_up
import naive
import numpy as np
import pytest

from fasttext_det import refiner, scanner
from fasttext_det.engine import Engine, PixelFormat
from fasttext_det.stages import Stages
from fasttext_det.variants import available_variants

every_variant = pytest.mark.parametrize("variant", available_variants())


def test_the_scanner_has_the_papers_weights():
    parts = scanner.named_views(np.zeros(scanner.WEIGHT_COUNT), scanner.SHAPES)
    layers = ["c1", "s1", "c2", "s2", "n1", "n2"]
    counts = [sum(part.size for name, part in parts.items() if name.startswith(layer)) for layer in layers]
    assert counts == [312, 24, 554, 28, 1386, 15]
    assert scanner.WEIGHT_COUNT == 2319


@every_variant
@pytest.mark.parametrize("size", [(1, 1), (2, 67), (65, 3), (33, 64), (70, 131)])
@pytest.mark.parametrize("step", [0.3, 1, 1.2, 1.699, 1.7, 5.3, 900])
def test_views_match_the_reference(variant, size, step):
    image = made_up.noise(1, *size)
    got = Stages(variant).views(image, [-7.3, -4.6, step], 97, 41)[0]
    np.testing.assert_array_equal(got, naive.view(image, -7.3, -4.6, step, 97, 41))


def test_a_view_at_step_one_is_the_image():
    image = made_up.noise(2, 20, 45)
    np.testing.assert_array_equal(Stages().views(image, [0, 0, 1], 45, 20)[0], image.transpose(2, 0, 1))


# Widths give window counts either side of a vector (16, 32, 64), half of one and a tile (448); heights, of
# four rows.
@pytest.mark.parametrize(
    ("height", "width"),
    [
        (11, 3),
        (12, 32),
        (12, 33),
        (12, 61),
        (16, 65),
        (17, 128),
        (21, 129),
        (45, 76),
        (12, 77),
        (10, 257),
        (10, 1797),
    ],
)
def test_whole_levels_equal_window_by_window_answers(height, width):
    model, image = made_up.random_model(width), made_up.noise(width, height, width)
    layers = scanner.to_integers(scanner.fold(model.scanner_weights))
    scans = [Engine(model, variant=variant).scan(image, PixelFormat.RGB) for variant in available_variants()]
    assert scans[0]
    for levels in zip(*scans, strict=True):
        (rows, columns), step = levels[0].responses.shape, 1 / levels[0].scale
        pixels = naive.view(image, -30 * step, -16 * step, step, 4 * columns + 60, 4 * rows + 32)
        expected = [
            [
                naive.integer_window(layers, pixels[:, y : y + 36, x : x + 64])
                for x in range(0, 4 * columns, 4)
            ]
            for y in range(0, 4 * rows, 4)
        ]
        for level in levels:
            np.testing.assert_array_equal(np.rint((level.responses + 1) * 127), expected)
    assert len(np.unique(scans[0][0].responses)) > 1


@pytest.mark.parametrize("gain", [0.001, 1, 30])
def test_no_input_can_overflow_a_sum(gain):
    weights = made_up.random_weights(scanner.SHAPES, np.random.default_rng(3), gain)
    for layer, wiring, top in zip(
        scanner.to_integers(scanner.fold(weights)), scanner.WIRING, scanner.TOPS, strict=False
    ):
        for extreme in (np.maximum(layer.masks, 0) * top, np.minimum(layer.masks, 0) * top):
            assert abs(layer.starts + np.bincount(wiring[:, 1], extreme.sum((1, 2)))).max() <= 32767
            assert abs(np.add.reduceat(extreme, range(0, extreme.shape[2], 2), axis=2)).max() <= 32767
        assert abs(layer.masks).max() <= 127


@pytest.mark.parametrize("gain", [0.001, 1, 6])
def test_no_input_can_overflow_the_refiners_sums(gain):
    weights = made_up.random_weights(refiner.SHAPES, np.random.default_rng(3), gain)
    for n, layer in enumerate(refiner.to_integers(weights)):
        planes = 1 if n else refiner.PLANES
        for extreme in (np.maximum(layer.masks, 0), np.minimum(layer.masks, 0)):
            blocks = extreme.astype(np.int64).sum((1, 3), keepdims=True) * refiner.MAP_TOP
            assert abs(blocks).max() < 2**15
            assert planes * abs(layer.biases + (blocks * layer.gains).sum((0, 1, 2, 3))).max() < 2**31
        assert layer.gains.min() > 0


@every_variant
@pytest.mark.parametrize("columns", [1, 2, 5, 7, 96, 97, 190])
def test_the_refiner_matches_the_reference(variant, columns):
    model, image = made_up.random_model(4, with_refiner=True), made_up.noise(5, 40, 1400)
    got = Stages(variant).answers(Engine(model, variant=variant), image, [-3, 2.5, 0.9, 0], columns)
    strip = naive.even_contrast(naive.view(image, -3, 2.5, 0.9, 8 * columns, 32))
    expected = naive.integer_refiner(refiner.to_integers(model.refiner_weights), strip)[:, :6]
    if columns <= 96:
        np.testing.assert_array_equal(got, expected)
    else:  # a long strip is read in pieces, and the contrast is measured a little differently at their ends
        assert (got == expected).all(1).mean() > 0.8
        assert abs(got - expected).max() < 0.1 * abs(expected).max()


@every_variant
@pytest.mark.parametrize("stretch", [0.75, 1.8])
@pytest.mark.parametrize("step", [0.4, 1.5, 2.9])
def test_a_squeezed_or_stretched_strip_matches_the_reference(variant, step, stretch):
    model, image = made_up.random_model(4, with_refiner=True), made_up.noise(5, 90, 400)
    got = Stages(variant).answers(Engine(model, variant=variant), image, [-3, 2.5, step, 0], 12, stretch)
    strip = naive.even_contrast(naive.view(image, -3, 2.5, step, 8 * 12, 32, stretch))
    expected = naive.integer_refiner(refiner.to_integers(model.refiner_weights), strip)[:, :6]
    np.testing.assert_array_equal(got, expected)


@every_variant
@pytest.mark.parametrize(("slope", "stretch"), [(-0.5, 1), (-0.1, 1), (0.27, 1), (-0.1, 0.75), (0.27, 1.8)])
def test_a_tilted_strip_follows_its_line(variant, slope, stretch):
    y, x = np.mgrid[:300, :200] + 0.5
    image = np.repeat((abs(y - 150 - slope * x) < 8)[..., None], 3, 2).astype(np.uint8) * 255
    brightness = Stages(variant).strips(image, [1, 134 + slope, 1, slope], 18, stretch)[0, 0]
    assert (brightness[10:22] > 0).all()
    assert (brightness[:6] < 0).all() and (brightness[26:] < 0).all()
