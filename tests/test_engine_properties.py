"""What holds for any size, layout and options. .ci/check-sanitized runs these on the checked build."""

import functools
import math

import made_up
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sample_images import sign

from fasttext_det import Detector
from fasttext_det.engine import Engine, PixelFormat
from fasttext_det.model import SHIPPED_MODELS, SMALLEST_MIN_HEIGHT, load_model
from fasttext_det.variants import available_variants

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
DEPTHS = {
    PixelFormat.GREY: 1,
    PixelFormat.RGB: 3,
    PixelFormat.BGR: 3,
    PixelFormat.RGBA: 4,
    PixelFormat.BGRA: 4,
}
SIGN = np.asarray(sign("Harbour Market 24", at=(-3, -2), size=(150, 27), font_size=17))[..., :1]

seeds = st.integers(0, 2**16)
formats = st.sampled_from(PixelFormat)
variants = st.sampled_from(available_variants())
shipped_models = st.sampled_from(SHIPPED_MODELS).map(functools.cache(load_model))
# Random weights see text everywhere, at any slope and height, so they reach what trained ones seldom do.
random_models = st.builds(
    made_up.random_model,
    seeds,
    st.booleans(),
    ink_height=st.floats(6, 36),
    level_stride=st.integers(1, 2),
    least_response=st.floats(-1, 0.5),
    least_support=st.floats(0, 2),
    side_padding=st.floats(0, 2),
    top_padding=st.floats(0, 2),
)
models = shipped_models | random_models
# The long sides cross the scanner's tiles, the resampler's widest view and the refiner's longest strip.
sizes = st.one_of(
    st.tuples(st.integers(1, 12), st.integers(1, 70)),
    st.tuples(st.integers(12, 140), st.integers(12, 140)),
    st.tuples(st.integers(1, 24), st.integers(700, 2600)),
    st.tuples(st.integers(300, 1500), st.integers(1, 24)),
)


@st.composite
def pictures(draw, depth, sizes=sizes):
    (height, width), seed = draw(sizes), draw(seeds)
    noise = made_up.noise(seed, height, width, depth)
    match draw(st.sampled_from(["text", "noise", "extremes", "flat"])):
        case "text":
            text = np.tile(SIGN, (height // SIGN.shape[0] + 1, width // SIGN.shape[1] + 1, depth))
            return text[:height, :width] ^ (noise >> 4)
        case "extremes":
            return noise % 2 * 255
        case "flat":
            return np.full_like(noise, seed % 256)
    return noise


@st.composite
def laid_out(draw, picture):
    """The same pixels with padded or upward rows, ending where their memory ends so that overruns show."""
    height, width, depth = picture.shape
    start, stride = draw(st.integers(0, 7)), width * depth + draw(st.integers(0, 67))
    memory = np.full(start + (height - 1) * stride + width * depth, 77, np.uint8)
    view = np.ndarray(picture.shape, np.uint8, memory, start, (stride, depth, 1))
    view = view[::-1] if draw(st.booleans()) else view
    view[...] = picture
    view.flags.writeable = False
    return view


@st.composite
def options_for(draw, model):
    # A small line and a large window enlarge the image; a limit on that keeps the examples quick.
    least = max(SMALLEST_MIN_HEIGHT, model.ink_height / 2)
    min_height = draw(st.floats(least, 20) | st.floats(least, 60) | st.floats(least, 2**20))
    max_height = min_height * draw(st.just(math.inf) | st.floats(1, 8))
    threshold = draw(st.just(model.threshold) | st.floats(0, 1))
    return {"min_height": min_height, "max_height": max_height, "threshold": threshold}


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one, other)


@seeded
@given(models, formats, st.integers(1, 256), st.data())
def test_lines_are_well_formed(model, pixel_format, threads, data):
    image = data.draw(pictures(DEPTHS[pixel_format]).flatmap(laid_out))
    detector = Detector(model, threads=threads, **data.draw(options_for(model)))
    channels = "bgr" if "BGR" in pixel_format.name else "rgb"
    found, size = detector.detect(image, channels=channels), image.shape[1::-1]
    assert (found.boxes[:, :2] >= 0).all() and (found.boxes[:, 2:] <= size).all()
    assert (found.boxes[:, :2] < found.boxes[:, 2:]).all()
    assert (found.quads >= 0).all() and (found.quads <= size).all()
    assert (found.scores >= np.float32(detector.threshold) - 1e-6).all() and (found.scores <= 1).all()
    assert detector.has_text(image, channels=channels) == (len(found) > 0)


@seeded
@given(models, formats, variants, st.integers(1, 5), st.data())
def test_layout_variant_and_threads_change_nothing(model, pixel_format, variant, threads, data):
    picture, options = data.draw(pictures(DEPTHS[pixel_format])), data.draw(options_for(model))
    plain, varied = Engine(model, **options), Engine(model, variant=variant, threads=threads, **options)
    image = data.draw(laid_out(picture))
    assert_same(varied.detect(image, pixel_format), plain.detect(picture, pixel_format))
    for one, other in zip(varied.scan(image, pixel_format), plain.scan(picture, pixel_format), strict=True):
        assert_same(one, other)


@seeded
@given(models, formats, variants, st.data())
def test_every_format_gives_the_lines_of_its_rgb_twin(model, pixel_format, variant, data):
    picture = data.draw(pictures(min(DEPTHS[pixel_format], 3)))
    rgb = np.broadcast_to(picture, (*picture.shape[:2], 3)).copy()
    picture = picture[..., ::-1] if "BGR" in pixel_format.name else picture
    if DEPTHS[pixel_format] == 4:
        picture = np.dstack([picture, np.full(picture.shape[:2], 255, np.uint8)])
    engine = Engine(model, variant=variant, **data.draw(options_for(model)))
    assert_same(engine.detect(picture.copy(), pixel_format), engine.detect(rgb, PixelFormat.RGB))


@settings(seeded, max_examples=15)
@given(models, variants, st.lists(formats, min_size=2, max_size=3), st.data())
def test_a_used_workspace_leaves_no_trace(model, variant, pixel_formats, data):
    make_engine = functools.partial(Engine, model, variant=variant, **data.draw(options_for(model)))
    used = make_engine()
    for pixel_format in pixel_formats:
        picture = data.draw(pictures(DEPTHS[pixel_format]))
        assert_same(used.detect(picture, pixel_format), make_engine().detect(picture, pixel_format))


@pytest.mark.parametrize("name", SHIPPED_MODELS)
@settings(seeded, max_examples=4)
@given(formats, variants, st.integers(2, 9), st.data())
def test_threads_share_a_large_image(name, pixel_format, variant, threads, data):
    # Only above half a megapixel do threads share the octaves.
    picture = data.draw(
        pictures(DEPTHS[pixel_format], st.tuples(st.integers(730, 800), st.integers(730, 800)))
    )
    model = load_model(name)
    alone, shared = (
        Engine(model, min_height=14),
        Engine(model, variant=variant, threads=threads, min_height=14),
    )
    assert_same(shared.detect(picture, pixel_format), alone.detect(picture, pixel_format))


@pytest.mark.parametrize("shape", [(1, 2**20), (2**20, 1), (9, 2**14), (2**14, 9)])
def test_the_longest_sides(shape):
    picture = made_up.noise(0, *shape, 1)
    found = [
        Engine(load_model("default"), variant=variant).detect(picture, PixelFormat.GREY)
        for variant in available_variants()
    ]
    assert_same(found[0], found[-1])
    assert (found[0][0][:, 2:] <= shape[::-1]).all()
