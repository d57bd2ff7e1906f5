import json
import shutil
import wave
from pathlib import Path

import av
import pytest
from click.testing import CliRunner
from clips import Cue, burn_in, write_clip
from PIL import Image
from test_video import FIRST, FONT, SECOND, shots, steady

from fasttext_det.cli import main
from fasttext_det.video.subtitles import crop_name

CUES = [Cue(2, 14, FIRST, FONT), Cue(14, 28, SECOND, FONT), Cue(60, 72, FIRST, FONT)]
TIMES = [(0.08, 0.56), (0.56, 1.12), (2.4, 2.88)]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("clips"), list(burn_in(shots(75), CUES))
    for name in ("a.mp4", "a.mkv"):
        write_clip(folder / name, frames, steady(75), {"preset": "veryfast", "g": "10"})
    return folder


def video(*arguments, stdin=None):
    result = CliRunner().invoke(main, ["video", "--min-height", "12", *map(str, arguments)], input=stdin)
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
    return result.exit_code, [json.loads(line) for line in result.stdout.splitlines()]


def times_of(records):
    return [(record["start"], record["end"]) for record in records if "error" not in record]


def test_records_crops_and_timings(clips, tmp_path):
    crops, srt = tmp_path / "crops", tmp_path / "a.srt"
    status, records = video(clips / "a.mp4", "--region", "bottom-third", "--crops", crops, "--srt", srt)
    assert (status, times_of(records)) == (0, TIMES)
    assert all(box[1] >= 180 for record in records for box in record["boxes"])
    assert [Path(record["crop"]) for record in records] == sorted(crops.iterdir())
    assert Path(records[1]["crop"]).name == "0_00_00_560__0_00_01_120_2.jpeg"
    with Image.open(records[1]["crop"]) as crop:
        assert crop.width > FONT.getlength(SECOND)
    assert srt.read_text().split("\n\n")[1] == "2\n00:00:00,560 --> 00:00:01,120\n[text]"
    with av.open(srt) as subtitles:
        assert [packet.pts for packet in subtitles.demux() if packet.size] == [80, 560, 2400]


def test_times_in_names_round_down():
    assert crop_name(3725.0 + 2 / 30, 36000.29, 7) == "1_02_05_066__10_00_00_290_7.jpeg"


def test_earlier_output_is_replaced_only_on_request_and_for_a_readable_clip(clips, tmp_path):
    srt, stale, notes = tmp_path / "a.srt", tmp_path / crop_name(5, 6, 1), tmp_path / "notes.jpeg"
    for path in (srt, stale, notes):
        path.write_text("mine")
    assert video(clips / "a.mp4", "--srt", srt)[0] == video(clips / "a.mp4", "--crops", tmp_path)[0] == 2
    assert video(tmp_path / "gone.mp4", "--srt", srt, "--crops", tmp_path, "--overwrite")[0] == 1
    assert srt.read_text() == stale.read_text() == "mine"
    assert video(clips / "a.mp4", "--srt", srt, "--crops", tmp_path, "--overwrite")[0] == 0
    assert "-->" in srt.read_text() and not stale.exists() and notes.exists()
    assert video(clips / "a.mp4", "--srt", clips / "a.mp4", "--overwrite")[0] == 2


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_file_that_is_cut_short_keeps_what_came_before(clips, tmp_path, name):
    data, path = (clips / name).read_bytes(), tmp_path / name
    path.write_bytes(data[: len(data) * 6 // 10])
    status, records = video(path, "--srt", tmp_path / "a.srt")
    assert (status, times_of(records)) == (1, TIMES[:2])
    assert "damaged near 1." in records[-1]["error"]
    assert (tmp_path / "a.srt").read_text().count("-->") == 2
    assert "damaged" in video(path, "--summary")[1][0]["error"]


def test_the_search_goes_on_past_damage(clips, tmp_path):
    data = bytearray((clips / "a.mp4").read_bytes())
    with av.open(clips / "a.mp4") as container:
        packet = list(container.demux())[43]
        data[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    (tmp_path / "a.mp4").write_bytes(data)
    status, records = video(tmp_path / "a.mp4")
    assert (status, times_of(records)) == (1, TIMES)
    assert "damaged" in records[-1]["error"]


@pytest.mark.parametrize("mode", [[], ["--summary"]])
def test_unreadable_files_are_named_and_the_run_goes_on(clips, tmp_path, mode):
    with wave.open(str(tmp_path / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "junk.mp4").write_bytes(bytes(range(256)) * 20)
    (tmp_path / "notes.txt").write_text("These are some notes.\n" * 200)
    causes = {
        "sound.wav": "only audio",
        "empty.mp4": "empty",
        "junk.mp4": "not a video",
        "notes.txt": "not a video",
        "gone.mp4": "No such file",
    }
    status, records = video(*mode, *(tmp_path / name for name in causes), clips / "a.mp4")
    assert status == 1
    for (name, cause), record in zip(causes.items(), records, strict=False):
        assert record["path"] == str(tmp_path / name) and cause in record["error"]
    assert records[-1]["path"] == str(clips / "a.mp4") and "error" not in records[-1]


def test_a_region_outside_the_frame_is_an_error(clips):
    status, (record,) = video(clips / "a.mp4", "--region", "0,900,1920,1080")
    assert status == 1 and "480x270" in record["error"]


def test_a_colon_in_a_name_is_not_a_protocol(clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(clips / "a.mp4", "take:2.mp4")
    assert video("take:2.mp4", "--summary", "--frames", 1)[0] == 0


def test_summaries_of_a_folder_and_a_list_keep_their_order(clips):
    status, records = video("--summary", "--frames", 5, "-j", 2, clips, "-", stdin=f"{clips / 'a.mkv'}\n")
    assert status == 0
    assert [Path(record["path"]).name for record in records] == ["a.mkv", "a.mp4", "a.mkv"]
    assert {(each["duration"], each["frames"], each["frames_with_text"]) for each in records} == {(3, 5, 3)}


@pytest.mark.parametrize(
    "arguments",
    [
        ["--region", "left"],
        ["--summary", "--srt", "a.srt"],
        ["--frames", "3"],
        ["b.mp4", "--crops", "crops"],
        ["--interval", "nan"],
        ["--threshold", "2"],
    ],
)
def test_wrong_calls(arguments):
    assert video("a.mp4", *arguments) == (2, [])
