"""What the shipped models must find, and must not, with their default settings."""

import multiprocessing
import sys
from pathlib import Path

import made_up
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from fasttext_det import Detector, drawn, refiner, scanner
from fasttext_det.engine import Engine, PixelFormat
from fasttext_det.model import SHIPPED_MODELS, load_model
from fasttext_det.stages import Stages
from fasttext_det.training import scanner_kernels
from fasttext_det.variants import available_variants

EXAMPLE = Path(__file__).parents[1] / "examples/sign.jpg"


def written(size, *lines, background="white", mode="RGB"):
    """An image with lines of (place, text, font size, colour), and the box round each one's ink."""
    image, boxes = Image.new(mode, size, background), []
    for place, text, font_size, colour in lines:
        ink = Image.new("L", size)
        ImageDraw.Draw(ink).text(place, text, 255, ImageFont.load_default(font_size))
        ImageDraw.Draw(image).text(place, text, colour, ImageFont.load_default(font_size))
        boxes.append(ink.getbbox())
    return image, np.array(boxes)


def assert_one_box_each(found, expected):
    """In order, holding all the ink but a pixel, and with no more than about a line height to spare."""
    assert len(found) == len(expected)
    spare = (found.boxes - expected) * [-1, -1, 1, 1]
    heights = expected[:, 3:] - expected[:, 1:2]
    assert (spare >= -1).all()
    assert (spare <= heights * [1, 0.5, 1, 0.5] + 1).all()


@pytest.mark.parametrize(
    ("size", "line"),
    [
        ((3840, 2160), ((3700, 2142), "Saved at 10:42 today", 12, "black")),
        ((600, 15000), ((20, 14978), "This is the last line", 16, "black")),
        ((200, 200), ((90, 80), "7", 42, "black")),
        ((200, 200), ((90, 80), "4", 30, "black")),
        ((1500, 400), ((30, 0), "Harbour", 360, "black")),
        ((3000, 60), ((5, 20), "The ferry leaves from platform nine at noon. " * 8, 16, "black")),
    ],
    ids=["corner of a screen", "end of a long page", "lone 7", "lone 4", "fills the image", "long line"],
)
def test_it_finds_a_line_as_one_box(size, line):
    image, boxes = written(size, line)
    assert_one_box_each(Detector().detect(image), boxes)


@pytest.mark.parametrize("digit", "0123456789")
def test_it_finds_a_lone_30_px_digit(digit):
    image, boxes = written((640, 480), ((300, 120), digit, 42, "black"))
    assert_one_box_each(Detector().detect(image), boxes)


# The noise must leave one level, unbroken line on which the blends differ. That depends on the weights.
@pytest.mark.parametrize(("noise", "seed", "settled"), [(0.38, 0, True), (0.45, 5, False)])
def test_a_doubtful_lines_logit_is_blended_with_the_judges(noise, seed, settled):
    image = written((400, 100), ((60, 30), "Harbour lights", 32, "black"))[0]
    rgb = np.asarray(Image.blend(image, Image.fromarray(made_up.noise(seed, 100, 400)), noise))
    model = load_model("default")._replace(short_penalty=0, size_bonus=0, threshold=0.5, max_height=40)
    alone, judged = (
        max(Engine(model, min_height=20, sure_score=sure).lines(rgb), key=lambda line: line[1] - line[0])
        for sure in (0, 1)
    )
    np.testing.assert_array_equal(alone[:5], judged[:5])
    left, right, y, _, height, score = alone
    judge, step = Engine(model._replace(refiner_weights=model.judge_weights)), height / refiner.JUDGE_INK

    def logit_of(score):
        return (2 * score - 1) / np.sqrt(score * (1 - score))

    def verdict(stretch):
        length = (right - left) / step * stretch
        columns = round((length + 2.2 * refiner.STRIP_INK * stretch) / refiner.COLUMN_WIDTH)
        spare = (refiner.COLUMN_WIDTH * columns - length) / 2
        place = [left - spare * step / stretch, y - 16 * step, step, 0]
        cells = Stages().answers(judge, rgb, place, columns, stretch)[:, :4].ravel()
        outside = round(spare / 2) + 2
        return np.minimum(cells[outside:-outside] / 256, 6).mean()

    one_look, two_looks = (
        0.25 * logit_of(score) + 0.75 * judges
        for judges in (verdict(0.75), (verdict(0.75) + verdict(1.8) + 1.8) / 2)
    )
    assert (one_look >= logit_of(0.9)) == settled
    assert np.diff(sorted([logit_of(score), one_look, two_looks])).min() > 0.1
    assert logit_of(judged[5]) == pytest.approx(one_look if settled else two_looks, abs=0.01)


@pytest.mark.parametrize("text", ["Opening hours", "TOTAL 48.50", "summer", "EXIT", "42"])
@pytest.mark.parametrize("font_size", [16, 40, 120])
def test_it_finds_a_line_cropped_with_no_margin(text, font_size):
    image, (box,) = written((1200, 200), ((10, 10), text, font_size, "black"))
    crop = image.crop(box.tolist())
    assert_one_box_each(Detector().detect(crop), np.array([[0, 0, *crop.size]]))


@pytest.mark.parametrize("text", ["5", "A", "W", "42", "IT"])
@pytest.mark.parametrize("margin", [0, 20, 80])
def test_it_finds_a_close_up_of_a_character_or_two(text, margin):
    image, (box,) = written((900, 700), ((100, 50), text, 400, "white"), background="navy")
    crop = image.crop((box + np.array([-1, -1, 1, 1]) * margin).tolist())
    assert_one_box_each(
        Detector().detect(crop), np.array([[0, 0, *crop.size]]) + np.array([1, 1, -1, -1]) * margin
    )


@pytest.mark.parametrize("text", "E37&")
@pytest.mark.parametrize(("size", "corner"), [((640, 480), (220, 30)), ((400, 600), (60, 120))])
def test_a_sweep_finds_a_close_up_that_is_too_faint_for_the_scanner(size, corner, text):
    image, boxes = written(size, (corner, text, 360, (160, 70, 60)), background=(150, 60, 50))
    assert not len(Engine(load_model("default")).lines(np.asarray(image), checked=False))
    assert_one_box_each(Detector().detect(image), boxes)
    assert Detector().has_text(image)
    assert not Detector(max_height=100).has_text(image)


def test_it_finds_colour_contrast_without_brightness_contrast():
    image, boxes = written((400, 100), ((30, 30), "Market Street", 36, (255, 0, 0)), background=(0, 130, 0))
    assert np.ptp(np.asarray(image.convert("L"))) <= 2
    assert_one_box_each(Detector().detect(image), boxes)


@pytest.mark.parametrize("count", [90, 300, 420])
def test_it_keeps_the_lines_of_a_dense_page_apart(count):
    page = drawn.page(count)
    found = Detector().detect(page.rgb)
    assert len(found) == count
    assert page.share_found(found.boxes) == 1


@pytest.mark.parametrize("colours", [["black"], ["white"], ["black", "white"], ["grey"]])
def test_it_finds_any_ink_on_a_transparent_image(colours):
    lines = [((30, 30 + 70 * n), "Northern Line", 36, colour) for n, colour in enumerate(colours)]
    image, boxes = written((400, 200), *lines, background=(0, 0, 0, 0), mode="RGBA")
    assert_one_box_each(Detector().detect(image), boxes)


@pytest.mark.parametrize("degrees", [-14, 7])
def test_a_tilted_lines_quad_follows_it(degrees):
    image = written((600, 300), ((60, 130), "Passengers only beyond this gate", 32, "black"))[0]
    (quad,) = Detector().detect(image.rotate(degrees, Image.Resampling.BICUBIC, fillcolor="white")).quads
    assert -np.degrees(np.arctan2(*(quad[1] - quad[0])[::-1])) == pytest.approx(degrees, abs=1.5)
    assert quad[3, 1] - quad[0, 1] < 48


@pytest.mark.parametrize("name", SHIPPED_MODELS)
@pytest.mark.parametrize("corner", [(0, -8), (325, 262)])
def test_text_at_the_edge_is_found(name, corner):
    image, boxes = written((500, 300), (corner, "Lighthouse", 34, "black"))
    assert drawn.Drawing(np.asarray(image), boxes).share_found(Detector(name).detect(image).boxes) == 1


def without_text():
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:600, :800]
    yield rng.integers(0, 256, (600, 800, 3), np.uint8)
    for pattern in (0 * x, x // 3 % 2, y // 4 % 2, (x + y) // 5 % 2, (x // 12 + y // 12) % 2, x / 800):
        yield (255 * pattern).astype(np.uint8)


@pytest.mark.parametrize("image", list(without_text()))
def test_noise_and_patterns_hold_no_text(image):
    assert not Detector().has_text(image)
    assert Detector().detect(image).boxes.shape == (0, 4)


def test_noise_makes_few_candidates_and_hides_no_text():
    specks = np.random.default_rng(0).integers(0, 2, (300, 400, 1), np.uint8)  # fine noise crowds no level
    model, image = load_model("default"), np.kron(specks, np.full((2, 2, 3), 255, np.uint8))
    strict, lenient = (
        len(Engine(model, crowded_response=each).lines(image, checked=False)) for each in (0, -1)
    )
    assert strict < lenient / 1.5
    label, boxes = written((240, 40), ((10, 10), "Platform nine", 16, "black"))
    image[:40, :240] = label
    assert_one_box_each(Detector().detect(image), boxes)


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_every_variant_gives_the_same_lines_on_the_example(name):
    rgb = np.asarray(Image.open(EXAMPLE))
    results = [
        Engine(load_model(name), variant=variant).detect(rgb, PixelFormat.RGB)
        for variant in available_variants()
    ]
    assert len(results[0][0]) >= 3
    np.testing.assert_equal(results, [results[0]] * len(results))


@pytest.mark.parametrize("name", SHIPPED_MODELS)
@pytest.mark.parametrize("rounded", [True, False])
def test_integer_responses_follow_the_numba_forward_pass(name, rounded):
    """Within the errors that docs/architecture.md states."""
    model, rgb, errors = load_model(name), drawn.signs(320, 240).rgb, []
    layers = scanner.fold(model.scanner_weights)
    for level in Engine(model).scan(rgb, PixelFormat.RGB):
        (rows, columns), step = level.responses.shape, 1 / level.scale
        pixels = Stages().views(rgb, [-30 * step, -16 * step, step], 4 * columns + 60, 4 * rows + 32)
        expected = scanner_kernels.forward(scanner.rounded(layers) if rounded else layers, pixels)[0]
        errors += abs(level.responses - expected).ravel().tolist()
    if rounded:
        assert np.max(errors) < 0.15
    assert np.mean(errors) < (0.005 if rounded else 0.03)


def _count_lines(detector, image, results):
    results.put(len(detector.detect(image)))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_threads_still_work_after_a_fork():
    detector, page, context = Detector(threads=2), drawn.page(120).rgb, multiprocessing.get_context("fork")
    expected, results = len(detector.detect(page)), context.Queue()
    child = context.Process(target=_count_lines, args=(detector, page, results))
    child.start()
    assert results.get(timeout=60) == expected > 100
    child.join()


@pytest.mark.parametrize("variant", available_variants())
def test_passing_over_flat_parts_changes_no_line(variant):
    rng, model = np.random.default_rng(0), load_model("default")
    places = [(int(rng.integers(0, 2300)), 55 * row + int(rng.integers(0, 16))) for row in range(30)]
    lines = [
        (place, "Ferry", 12 + row, (215, 215, 215) if row % 2 else "black")
        for row, place in enumerate(places)
    ]
    rgb = np.asarray(written((2400, 1700), *lines, background=(240, 240, 240))[0])
    quick, thorough = (Engine(model, variant=variant, skip_flat=skip).lines(rgb) for skip in (True, False))
    assert len(quick) == len(lines)
    np.testing.assert_array_equal(quick, thorough)


@pytest.mark.parametrize("seed", range(6))
def test_a_whole_picture_is_not_taken_for_one_character(seed):
    blotches = np.random.default_rng(seed).integers(0, 256, (5, 4, 3), np.uint8)
    assert not Detector().has_text(Image.fromarray(blotches).resize((320, 420), Image.Resampling.BICUBIC))
