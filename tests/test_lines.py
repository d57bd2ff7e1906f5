"""From responses to lines, on made-up responses and made-up lines."""

import numpy as np
import pytest

from fasttext_det.stages import Stages


def tracks(responses):
    """Rows of left, right, y and slope, for windows 4 px apart."""
    return Stages().tracks(responses, pitch=4, line_height=12, least=127)[:, :4]


def test_a_ridge_is_one_candidate_centred_between_its_rows():
    responses = np.zeros((10, 40), np.uint8)
    responses[4:6, 10:30] = 200
    np.testing.assert_allclose(tracks(responses), [[40, 120, 20, 0]], atol=1e-9)


def test_close_lines_stay_apart_though_their_responses_touch():
    responses = np.zeros((10, 40), np.uint8)
    responses[2:7, 5:35] = np.array([140, 250, 140, 250, 140])[:, None]
    found = tracks(responses)
    assert len(found) == 2
    np.testing.assert_allclose(found[:, 2], [14, 22], atol=1.5)


@pytest.mark.parametrize(("gap", "count"), [(3, 1), (4, 2)])
def test_a_track_crosses_a_space_but_not_a_column_gap(gap, count):
    responses = np.zeros((1, 40), np.uint8)
    responses[0, :15] = responses[0, 15 + gap :] = 254
    assert len(tracks(responses)) == count


@pytest.mark.parametrize("slope", [-0.25, 0.1])
def test_a_track_follows_a_tilt(slope):
    responses, columns = np.zeros((40, 60), np.uint8), np.arange(60)
    responses[np.rint(20 + slope * columns).astype(int), columns] = 254
    ((left, right, _, found_slope),) = tracks(responses)
    assert (left, right, found_slope) == (0, 240, pytest.approx(slope, abs=0.01))


def test_weak_responses_make_no_candidates():
    assert tracks(np.full((5, 20), 126, np.uint8)).shape == (0, 4)


def line(left, right, y, height=20, score=0.9):
    return left, right, y, 0, height, score


def tidied(*lines, lifted=()):
    return [tuple(row) for row in Stages().tidied(lines, lifted)[:, [0, 1, 2, 4]].round().tolist()]


def test_pieces_and_repeats_of_a_line_become_one():
    assert tidied(line(200, 300, 50), line(0, 100, 50), line(90, 198, 50), line(0, 100, 50)) == [
        (0, 300, 50, 20)
    ]


def test_a_block_gives_way_to_the_lines_in_it():
    found = tidied(line(0, 200, 61, height=44), line(0, 200, 50), line(0, 200, 72))
    assert found == [(0, 200, 50, 20), (0, 200, 72, 20)]


def test_a_speck_cannot_displace_the_line_that_it_lies_in():
    assert tidied(line(0, 400, 50, 60, score=0.8), line(30, 50, 40, 10, score=0.99)) == [(0, 400, 50, 60)]


def test_a_paragraph_taken_for_one_line_gives_way_however_sure_it_is():
    rows = [line(0, 200, y, score=0.96) for y in range(20, 300, 25)]
    assert len(tidied(line(0, 900, 150, 300, score=0.99), *rows)) == len(rows)


def test_a_sure_small_line_may_lie_in_a_headings_box():
    assert len(tidied(line(0, 900, 100, 150), line(500, 700, 165, 15, score=0.97))) == 2


def test_a_box_that_passed_only_for_its_size_gives_way_to_a_solid_line_but_not_to_a_speck():
    cover, title, speck = line(0, 400, 200, 300), line(50, 250, 99, score=0.97), line(50, 70, 99, score=0.97)
    assert len(tidied(cover, title)) == 2
    assert tidied(cover, title, lifted=(0,)) == [(50, 250, 99, 20)]
    assert tidied(cover, speck, lifted=(0,)) == [(0, 400, 200, 300)]


def test_a_line_that_loses_takes_no_other_with_it():
    block, sure, doubtful = line(0, 200, 61, 44, 0.9), line(0, 200, 50, 20, 0.99), line(0, 200, 72, 20, 0.7)
    assert tidied(block, sure, doubtful) == [(0, 200, 50, 20), (0, 200, 72, 20)]


@pytest.mark.parametrize("scale", [1, 10])
def test_reading_order_allows_for_the_lines_height(scale):
    lines = np.array([line(0, 50, 80), line(200, 250, 46), line(0, 50, 52), line(100, 150, 49)], float)
    lines[:, :5] *= scale
    assert [(left / scale, y / scale) for left, _, y, _ in tidied(*lines)] == [
        (0, 52),
        (100, 49),
        (200, 46),
        (0, 80),
    ]
