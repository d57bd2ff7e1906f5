import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fasttext_det import Detections

IMAGE = np.random.default_rng(0).integers(0, 256, (50, 100, 3), np.uint8)


def lines(*boxes):
    return Detections.from_dict({"width": 100, "height": 50, "boxes": boxes, "scores": [0.5] * len(boxes)})


def test_lines_can_be_counted_and_walked():
    found = lines([10, 5, 30, 15], [20, 10, 60, 20])
    assert len(found) == 2
    assert [(line.box, line.score) for line in found] == [((10, 5, 30, 15), 0.5), ((20, 10, 60, 20), 0.5)]
    assert found[0].quad.tolist() == [[10, 5], [30, 5], [30, 15], [10, 15]]
    assert found.union_box == (10, 5, 60, 20)
    assert found.coverage == (200 + 400 - 50) / 5000


def test_no_text_gives_empty_results():
    found = lines()
    assert not found
    assert (found.boxes.shape, found.scores.shape, found.quads.shape) == ((0, 4), (0,), (0, 4, 2))
    assert (found.union_box, found.coverage, found.crops(IMAGE)) == ((0, 0, 0, 0), 0, [])
    assert not found.mask().any()
    assert np.array_equal(found.draw(IMAGE), IMAGE)


def span(size):
    return st.lists(st.integers(0, size), min_size=2, max_size=2, unique=True).map(sorted)


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.tuples(span(100), span(50)), max_size=6))
def test_mask_and_coverage_are_the_union_of_the_boxes(spans):
    found = lines(*([x0, y0, x1, y1] for (x0, x1), (y0, y1) in spans))
    y, x = np.indices((50, 100))
    inside = sum(((x0 <= x) & (x < x1) & (y0 <= y) & (y < y1) for (x0, x1), (y0, y1) in spans), 0 * x) > 0
    assert np.array_equal(found.mask(), inside)
    assert found.coverage == inside.mean()


def test_crops_are_copies_in_the_arrays_own_order():
    for image in (IMAGE, IMAGE[..., ::-1], IMAGE[..., 0].copy()):
        [crop] = lines([10, 5, 30, 15]).crops(image)
        assert np.array_equal(crop, image[5:15, 10:30])
        assert not np.shares_memory(crop, image)


@pytest.mark.parametrize("ink", [0, 255])
def test_crops_of_transparent_images_stay_legible(ink):
    image = np.full((50, 100, 4), ink, np.uint8)
    image[..., 3] = 0
    image[8:12, :, 3] = 255
    [crop] = lines([10, 5, 30, 15]).crops(image)
    assert (crop[0, 0].tolist(), crop[5, 0].tolist()) == ([255 - ink] * 3, [ink] * 3)


def test_draw_outlines_the_boxes_and_nothing_else():
    changed = (np.asarray(lines([10, 5, 30, 15]).draw(IMAGE[..., ::-1].copy(), channels="bgr")) != IMAGE).any(
        2
    )
    assert np.array_equal(changed, lines([10, 5, 30, 15]).mask() & ~lines([11, 6, 29, 14]).mask())


def test_an_image_of_another_size_is_refused():
    with pytest.raises(ValueError, match=r"100x50.*100x40"):
        lines().crops(IMAGE[:40])


def test_export_survives_json():
    plain = json.loads(json.dumps(lines([10, 5, 30, 15]).to_dict()))
    assert plain == {"width": 100, "height": 50, "boxes": [[10, 5, 30, 15]], "scores": [0.5]}


def test_resizing_rounds_outwards_and_stays_inside():
    found = lines([11, 5, 100, 15]).resized(150, 25)
    assert found.boxes.tolist() == [[16, 2, 150, 8]]
    assert found.quads[0, 0].tolist() == [16.5, 2.5]
