"""Clips with known cues. The fonts and scenery are drawn here; bench/video.py uses held-out ones."""

import itertools
import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest
from clips import Cue, burn_in, compare, panning, truths_of, write_clip
from PIL import Image, ImageFont

from fasttext_det import Detector
from fasttext_det.drawn import scenery
from fasttext_det.video import find_appearances, summarise_clip
from fasttext_det.video.pictures import Picture
from fasttext_det.video.regions import parse_region, region_box
from fasttext_det.video.tracker import Tracker

SIZE = (480, 270)
FONT = ImageFont.load_default(24)
CHINESE_FONT = Path("/usr/share/fonts/truetype/wqy/wqy-microhei.ttc")
FIRST, SECOND = "We leave at first light", "Nobody told the captain"


def shots(*lengths, speed=2):
    """Moving scenery with a cut between shots."""
    return itertools.chain.from_iterable(
        panning(scenery(320, 200, seed), SIZE, length, speed) for seed, length in enumerate(lengths)
    )


def steady(count):
    return [24 * number for number in range(count + 1)]


def assert_exact(path, cues, ticks, **options):
    found = list(find_appearances(path, min_height=12, **options))
    inexact, false = compare(truths_of(cues, ticks, SIZE), found)
    assert (inexact, [each.to_dict() for each in false]) == ([], [])
    return found


def check(tmp_path, cues, frames, ticks=None, name="clip.mp4", **options):
    frames = list(burn_in(frames, cues))
    ticks = ticks or steady(len(frames))
    return assert_exact(write_clip(tmp_path / name, frames, ticks), cues, ticks, **options)


def test_cues_with_gaps_back_to_back_and_across_a_cut(tmp_path):
    cues = [
        Cue(0, 11, FIRST, FONT),
        Cue(11, 33, SECOND, FONT),
        Cue(34, 45, SECOND, FONT),
        Cue(49, 62, f"{FIRST}\n{SECOND}", FONT, "yellow"),
        Cue(62, 70, FIRST[::-1].title(), FONT),
    ]
    found = check(tmp_path, cues, shots(20, 35, 15))
    assert [len(each.boxes) for each in found] == [1, 1, 1, 2, 1]
    for truth, each in zip(truths_of(cues, steady(70), SIZE), found, strict=True):
        spanned = [*each.boxes[:, :2].min(axis=0), *each.boxes[:, 2:].max(axis=0)]
        assert np.abs(np.subtract(spanned, truth.box)).max() < 16


@pytest.mark.parametrize("speed", [0, 2])
@pytest.mark.parametrize("outline", [0, 2])
def test_one_changed_letter_is_a_new_cue(tmp_path, speed, outline):
    texts = ["Chapter number 1", "Chapter number 2", "Chapter number 4"]
    cues = [Cue(2 + 9 * n, 11 + 9 * n, text, FONT, outline=outline) for n, text in enumerate(texts)]
    check(tmp_path, cues, (frame.point(lambda level: level // 2) for frame in shots(31, speed=speed)))


def test_a_cue_survives_cuts_between_white_and_black(tmp_path):
    frames = [
        Image.new("RGB", SIZE, colour) for colour in ("white", "black", "grey", "white") for _ in range(9)
    ]
    check(tmp_path, [Cue(2, 34, FIRST, FONT)], frames)


@pytest.mark.parametrize("change", [10, 20])
def test_a_change_shows_on_a_background_as_dark_as_the_outline(tmp_path, change):
    frames = [Image.new("RGB", SIZE, "white" if number < 10 else "black") for number in range(30)]
    check(tmp_path, [Cue(0, change, "At first light", FONT), Cue(change, 30, SECOND, FONT)], frames)


def test_two_line_cues_that_share_a_line(tmp_path):
    texts = [f"{FIRST}\n{SECOND}", f"{FIRST}\nAnd never come back", "And never come back"]
    found = check(
        tmp_path, [Cue(1 + 12 * n, 13 + 12 * n, text, FONT) for n, text in enumerate(texts)], shots(40)
    )
    assert [len(each.boxes) for each in found] == [2, 2, 1]


def test_a_logo_is_its_own_appearance(tmp_path):
    logo = Cue(0, 40, "CHANNEL NEWS", FONT, place=(0.75, 0.2))
    found = check(tmp_path, [Cue(0, 14, FIRST, FONT), Cue(14, 30, SECOND, FONT), logo], shots(22, 18))
    assert [each.end for each in found] == [0.56, 1.2, 1.6]


def test_chinese(tmp_path):
    if not CHINESE_FONT.exists():
        pytest.skip("needs fonts-wqy-microhei")
    font = ImageFont.truetype(CHINESE_FONT, 24)
    check(tmp_path, [Cue(3, 15, "我们明天早上出发", font), Cue(15, 27, "他们今天晚上回来", font)], shots(30))


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts"])
def test_variable_frame_rate(tmp_path, name):
    # The second cue is one frame, which stays for a second.
    lengths = [24, 12, 60, 36] * 4 + [600] + [12, 30] * 4
    cues = [Cue(3, 13, FIRST, FONT), Cue(16, 17, SECOND, FONT)]
    check(tmp_path, cues, shots(len(lengths)), [0, *itertools.accumulate(lengths)], name)


@pytest.mark.parametrize("name", ["clip.avi", "clip.h264"])
def test_files_without_presentation_times(tmp_path, name):
    cues = [Cue(2, 11, FIRST, FONT)]
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream("libx264", 25, width=SIZE[0], height=SIZE[1])
        for frame in burn_in(shots(16), cues):
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    assert_exact(tmp_path / name, cues, steady(16))


def test_a_huge_false_box_hides_no_caption():
    plane = np.asarray(next(burn_in(shots(1), [Cue(0, 1, FIRST, FONT)])).convert("L"))
    caption, halved = Cue(0, 1, FIRST, FONT).layer(SIZE)[1], plane[::2, ::2].copy()
    tracker = Tracker(lambda picture: [(0, 0, *SIZE), caption][: 1 + picture.time], interval=0.25)
    for time in range(2):
        assert tracker.advance(Picture(time, time + 1, (plane, halved, halved))) == []
    assert [caption] in [showing.boxes for showing in tracker.finish()]


def test_a_fading_cue_is_one_appearance(tmp_path):
    cue = Cue(4, 40, f"{FIRST}\n{SECOND}", FONT, fade=8)
    (found,) = find_appearances(
        write_clip(tmp_path / "a.mp4", burn_in(shots(44), [cue]), steady(44)), min_height=12
    )
    assert 4 <= round(found.start * 25) <= 10 and 34 <= round(found.end * 25) <= 40
    assert len(found.boxes) == 2
    assert np.percentile(found.crop, 97) > 230


@pytest.mark.parametrize("speed", [0.15, 0.25, 0.5])
def test_text_in_slowly_moving_scenery_is_not_burned_in(tmp_path, speed):
    (sign,) = burn_in([Image.new("RGB", SIZE, "grey")], [Cue(0, 1, FIRST, FONT)])
    frames = [
        sign.rotate(0, Image.Resampling.BILINEAR, translate=(n * speed, 0), fillcolor="grey")
        for n in range(40)
    ]
    check(tmp_path, [], frames)
    assert summarise_clip(tmp_path / "clip.mp4", frames=2).frames_with_text == 2


def test_text_that_stands_out_by_colour_alone(tmp_path):
    frames = [Image.new("RGB", SIZE, (0, 130, 0)) for _ in range(16)]
    check(tmp_path, [Cue(3, 13, FIRST, ImageFont.load_default(36), "red", outline=0)], frames)


def test_an_interval_of_zero_finds_a_single_frame(tmp_path):
    check(tmp_path, [Cue(2, 3, FIRST, FONT)], shots(6), interval=0)


def test_a_clip_of_one_frame(tmp_path):
    check(tmp_path, [Cue(0, 1, FIRST, FONT)], shots(1))


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_rotation_and_region(tmp_path, degrees):
    cues = [Cue(2, 11, FIRST, FONT), Cue(0, 13, SECOND, FONT, place=(0.5, 0.2))]
    stored = (frame.rotate(-degrees, expand=True) for frame in burn_in(shots(13), cues))
    path = write_clip(
        tmp_path / "a.mp4", stored, steady(13), prepare=lambda s: s.set_display_rotation(degrees)
    )
    (found,) = assert_exact(path, cues[:1], steady(13), region=(11, 181, 471, 269))
    assert Detector().has_text(found.crop)
    assert summarise_clip(path, frames=1)[1:3] == SIZE


@pytest.mark.parametrize("pixel_format", ["yuv420p10le", "yuv444p", "gray"])
def test_other_pixel_formats(tmp_path, pixel_format):
    cues = [Cue(2, 11, FIRST, FONT)]
    frames, prepare = (
        burn_in(shots(13), cues),
        lambda stream: setattr(stream.codec_context, "pix_fmt", pixel_format),
    )
    assert_exact(write_clip(tmp_path / "a.mkv", frames, steady(13), prepare=prepare), cues, steady(13))


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    cues = [Cue(2, 11, FIRST, FONT)]
    frames, prepare = (
        burn_in(shots(13), cues),
        lambda stream: stream.metadata.update(handler_name="Cafe noir"),
    )
    path = write_clip(tmp_path / "a.mp4", frames, steady(13), prepare=prepare)
    assert b"Cafe noir" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Cafe noir", "Café noir".encode("latin-1")))
    assert_exact(path, cues, steady(13))


def test_detection_runs_on_few_frames_and_memory_stays_flat(tmp_path, monkeypatch):
    cues = [Cue(first, first + 25, (FIRST, SECOND)[first % 2], FONT) for first in range(0, 300, 25)]
    frames = burn_in((Image.new("RGB", (320, 64), "grey") for _ in range(300)), cues)
    path, calls, detect = (
        write_clip(tmp_path / "a.mp4", frames, steady(300)),
        itertools.count(),
        Detector.detect,
    )
    monkeypatch.setattr(Detector, "detect", lambda *arguments: (next(calls), detect(*arguments))[1])
    tracemalloc.start()
    try:
        sizes = [tracemalloc.get_traced_memory()[0] for _ in find_appearances(path)]
    finally:
        tracemalloc.stop()
    assert len(sizes) == len(cues)
    assert sizes[-2] < 1.1 * sizes[3]
    assert next(calls) < 300 / 4


@pytest.mark.parametrize("name", ["clip.mp4", "clip.ts"])
def test_summary_samples_evenly(tmp_path, name):
    # A second to a frame, so that the samples are far enough apart to seek.
    ticks, cue = [600 * number for number in range(41)], Cue(20, 30, FIRST, FONT)
    frames = burn_in((Image.new("RGB", SIZE, "grey") for _ in range(40)), [cue])
    path = write_clip(tmp_path / name, frames, ticks, {"preset": "veryfast", "g": "8"})
    summary = summarise_clip(path, frames=4)
    x0, y0, x1, y1 = cue.layer(SIZE)[1]
    assert summary[:5] == (40, *SIZE, 4, 1)
    assert summary.max_coverage == pytest.approx((x1 - x0) * (y1 - y0) / (SIZE[0] * SIZE[1]), rel=0.5)
    assert summary.mean_coverage == pytest.approx(summary.max_coverage / 4)
    assert summarise_clip(path, frames=4, region="top-half").max_coverage == 0


@pytest.mark.parametrize(
    ("region", "box"),
    [
        (None, (0, 0, 1920, 1080)),
        ("bottom-third", (0, 720, 1920, 1080)),
        ("0.25,0,0.75,0.5", (480, 0, 1440, 540)),
        ((101, 901, 5000, 1001), (100, 900, 1920, 1001)),
    ],
)
def test_regions(region, box):
    assert region_box(parse_region(region), 1920, 1080) == box


@pytest.mark.parametrize("region", ["bottom", "1,2,3", "0,0.5,1920,1080", (0, 5, 9, 5), "0,0,nan,1", 3])
def test_bad_regions_are_refused_before_the_file_is_opened(region):
    with pytest.raises(ValueError, match="region"):
        find_appearances("unopened.mp4", region=region)
