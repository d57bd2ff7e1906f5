"""Targets, real scenes, and the train command from start to finish on a tiny budget."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw, ImageFont

from fasttext_det import Detector, refiner
from fasttext_det.cli import main
from fasttext_det.engine import Engine
from fasttext_det.evaluation import read_labelled_folder
from fasttext_det.model import load_model
from fasttext_det.stages import Stages
from fasttext_det.training import paper_recipe
from fasttext_det.training.close_ups import close_up
from fasttext_det.training.default_recipe import MINING
from fasttext_det.training.learners import ScannerLearner
from fasttext_det.training.real_scenes import UNLABELLED_BELOW, cut_scene, join_words
from fasttext_det.training.replay import Replay
from fasttext_det.training.samples import concatenate, judge_samples, refiner_samples, with_background_flipped
from fasttext_det.training.scenes import Scene
from fasttext_det.training.targets import is_unknown, strip_targets, window_targets


def quads(*boxes):
    return np.array([[(l, t), (r, t), (r, b), (l, b)] for l, t, r, b in boxes], np.float32).reshape(-1, 4, 2)  # noqa: E741


TWO_LINES = Scene(
    np.zeros((200, 400, 3), np.uint8),
    quads((100, 40, 300, 56), (100, 60, 300, 76)),
    quads((20, 150, 90, 166)),
)


@pytest.mark.parametrize(
    ("place", "target"),
    [
        ((200, 48, 16), 1),
        ((200, 69, 17), 1),
        ((200, 52, 16), 0),  # a little low
        ((200, 58, 16), -1),  # between the lines
        ((200, 58, 36), -1),  # both lines at once
        ((200, 48, 8), -1),  # half a line
        ((80, 48, 16), -1),  # past its end
        ((50, 158, 16), 0),  # an ignored region
    ],
)
def test_window_targets(place, target):
    x, y, height = np.array(place, float)[:, None]
    assert window_targets(TWO_LINES, x, y, height, paper_recipe.FIT, paper_recipe.NEAR) == [target]


def test_strip_targets_give_the_lines_ends_and_edges():
    targets = strip_targets(TWO_LINES, np.array([[84, 30, 1, 0]]), 6, 16)[0]  # centred 2 px too high
    np.testing.assert_array_equal(targets[:, :4].ravel(), [0] * 8 + [1] * 16)
    np.testing.assert_allclose(targets[2:, 4:], 0.5)
    assert np.isnan(targets[0, 4:]).all()


def test_the_judges_strips_show_a_line_at_its_height_with_targets_on_the_ink():
    image = np.zeros((200, 400, 3), np.uint8)
    image[80:120, 180:220] = 255
    scene, rng = Scene(image, quads((180, 80, 220, 120)), quads()), np.random.default_rng(0)
    blind = Engine(load_model("default"), threshold=1)
    strips, targets = concatenate([judge_samples(Stages(), scene, rng, blind) for _ in range(5)])
    ink = strips[:, 0] > 0
    assert np.median(ink.any(2).sum(1)) == pytest.approx(refiner.JUDGE_INK, abs=2)
    on_text = targets[..., :4].reshape(len(strips), -1) > 0.5
    assert (ink[:, 16, ::2] != on_text).sum(1).max() <= 2
    assert np.isnan(targets[..., 4:]).all()


def test_mirrored_background_keeps_its_targets_in_place_and_text_is_never_mirrored():
    strips, targets = np.zeros((40, 3, 32, 16), np.int8), np.zeros((40, 2, 6), np.float32)
    strips[:, :, :8, :2], targets[:, 0, 0] = 1, np.nan  # a mark at the top left, in a cell of unknown kind
    targets[:8, 1, 3] = 1
    strips, targets = with_background_flipped((strips, targets), np.random.default_rng(0))
    marked_cells = strips.any((1, 2))[:, ::2]
    np.testing.assert_array_equal(marked_cells, np.isnan(targets[..., :4]).reshape(40, 8))
    corners = strips[:, 0, ::31, ::15].reshape(40, 4)
    assert corners[:8, 0].all()
    assert corners[8:].any(0).all()


def test_a_replay_uses_each_fresh_sample_and_repeats_the_hard_ones_most():
    earlier, fresh = ((numbers[:, None], -numbers) for numbers in (np.arange(100), np.arange(100, 400)))
    losses = np.concatenate([np.ones(7), np.tile([0.02, 1.28], 50)])  # the first seven's samples are gone
    replay = Replay([earlier], [fresh], losses)
    batches = replay.batches(np.random.default_rng(0), 16, uses=3)
    assert batches.shape == (57, 16)
    uses = np.bincount(batches.ravel(), minlength=400)
    assert uses[100:].min() == 1
    assert uses[1:100:2].sum() > 4 * uses[:100:2].sum() > 0
    inputs, targets = replay.take(batches[0])
    np.testing.assert_array_equal([inputs[:, 0], -targets], [batches[0]] * 2)


def test_words_join_into_lines_but_not_across_columns_or_rows():
    words = quads((60, 12, 100, 30), (10, 10, 50, 30), (200, 10, 240, 30), (10, 34, 50, 54))
    lines = join_words(words)
    bounds = sorted(np.concatenate([lines.min(1), lines.max(1)], 1).round().tolist())
    assert bounds == [[10, 10, 100, 30], [10, 34, 50, 54], [200, 10, 240, 30]]
    assert join_words(quads()).shape == (0, 4, 2)


def write_labelled(folder, count=5):
    folder.mkdir()
    for n in range(count):
        image, font = Image.new("RGB", (500, 300), "white"), ImageFont.load_default(30 + 8 * n)
        draw = ImageDraw.Draw(image)
        draw.text((60, 100), "Harbour", "black", font)
        image.save(folder / f"{n}.png")
        (folder / f"gt_{n}.txt").write_text(
            ",".join(map(str, draw.textbbox((60, 100), "Harbour", font))) + ",Harbour"
        )
    return folder


def test_labels_follow_the_ink_through_a_real_scenes_warp(tmp_path, monkeypatch):
    # A bar fills its label, as letters do not, and without the camera no shadow can pass for ink.
    monkeypatch.setattr("fasttext_det.training.real_scenes.photograph", lambda dice, image, *_: (image, 0))
    image = Image.new("RGB", (500, 300), "white")
    image.paste("black", (120, 110, 300, 160))
    image.save(tmp_path / "bar.png")
    (tmp_path / "gt_bar.txt").write_text("120,110,300,160,bar")
    (labelled,) = read_labelled_folder(tmp_path)
    for seed in range(20):
        scene = cut_scene(labelled, np.random.default_rng(seed))
        (line,), ink = scene.lines, np.argwhere(scene.image[..., 0] < 128)[:, ::-1]
        np.testing.assert_allclose([ink.min(0), ink.max(0) + 1], [line.min(0), line.max(0)], atol=1)


def test_a_close_up_frames_the_shortest_line_and_keeps_its_label_on_the_ink():
    image = np.zeros((200, 400, 3), np.uint8)
    image[40:80, 100:130] = 255
    scene = Scene(image, quads((20, 150, 380, 170), (100, 40, 130, 80)), quads())
    for seed in range(20):
        closer = close_up(scene, np.random.default_rng(seed))
        ink = np.argwhere(closer.image[..., 0])[:, ::-1]
        np.testing.assert_array_equal(closer.lines, quads((*ink.min(0), *ink.max(0) + 1)))
        assert len(ink) == 30 * 40
        assert closer.image.shape[1] < 200


def test_a_close_up_of_a_long_line_shows_a_few_characters_and_is_rarer():
    closers = [close_up(TWO_LINES, np.random.default_rng(seed)) for seed in range(200)]
    closers = [closer for closer in closers if closer is not None]
    assert 5 < len(closers) < 50
    for closer in closers:
        assert closer.image.shape[1] < 7 * 16
        assert len(closer.lines)
        assert ((closer.lines >= 0) & (closer.lines <= closer.image.shape[1::-1])).all()


@pytest.mark.parametrize("cut", [refiner_samples, judge_samples])
@pytest.mark.parametrize(("font_size", "spared"), [(12, True), (30, False)])
def test_a_small_line_in_a_photo_that_passes_for_text_free_is_not_learnt_as_background(
    cut, font_size, spared
):
    image = Image.new("RGB", (400, 200), "white")
    ImageDraw.Draw(image).text((40, 80), "Harbour pictures", "black", ImageFont.load_default(font_size))
    scene = Scene(np.asarray(image), quads(), quads(), overlooked_below=UNLABELLED_BELOW)
    cut(Stages(), scene, np.random.default_rng(0), Engine(load_model("default"), **MINING))
    assert is_unknown(scene, *np.array([[80], [80 + 0.6 * font_size], [font_size]])) == spared


def test_a_scanner_learns_to_tell_stripes_from_noise():
    rng = np.random.default_rng(0)
    targets = np.resize(np.array([1, -1], np.int8), (32, 1, 1))
    windows = rng.integers(80, 160, (32, 3, 36, 64), np.uint8)
    windows[::2, :, 10:26, ::4] = 0
    learner = ScannerLearner(ScannerLearner.first_weights(rng))
    losses = [learner.step(windows, targets, 1, 0.004, step / 60) for step in range(60)]
    assert losses[-1] < 0.05 < losses[0]


@pytest.fixture(scope="module")
def fonts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fonts")
    (folder / "built-in.ttf").write_bytes(ImageFont.load_default(20).font_bytes)
    return folder


def train(*arguments, **options):
    return subprocess.Popen([sys.executable, "-m", "fasttext_det", "train", *map(str, arguments)], **options)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize(
    "recipe", [("--recipe", "paper", "--effort", 0.002), ("--effort", 0.0001)], ids=["paper", "default"]
)
def test_a_killed_run_resumes_to_the_same_weights(tmp_path, fonts, recipe):
    arguments = (*recipe, "--fonts", fonts, "--seed", 3, "-o")
    whole, killed = train(*arguments, tmp_path / "whole.npz"), train(*arguments, tmp_path / "killed.npz")
    checkpoint = tmp_path / "killed.checkpoint.npz"
    while not checkpoint.exists() and killed.poll() is None:
        time.sleep(0.002)
    os.kill(killed.pid, signal.SIGKILL)
    killed.wait()
    assert not (tmp_path / "killed.npz").exists()

    other = CliRunner().invoke(
        main, ["train", *map(str, arguments[:-2]), "4", "-o", str(tmp_path / "killed.npz")]
    )
    assert other.exit_code == 1
    assert "other options or data" in other.output

    assert train(*arguments, tmp_path / "killed.npz").wait() == whole.wait() == 0
    assert not checkpoint.exists()
    expected, resumed = load_model(tmp_path / "whole.npz"), load_model(tmp_path / "killed.npz")
    np.testing.assert_array_equal(resumed.scanner_weights, expected.scanner_weights)
    np.testing.assert_array_equal(resumed.refiner_weights, expected.refiner_weights)
    np.testing.assert_array_equal(resumed.judge_weights, expected.judge_weights)
    assert resumed.training["seed"] == 3
    assert len(resumed.training["data"]["font_families"]) == 1


def test_adapting_changes_the_weights_and_records_where_they_came_from(tmp_path, fonts):
    data, output = write_labelled(tmp_path / "data"), tmp_path / "mine.npz"
    run = train(
        "--from",
        "default",
        "--data",
        data,
        "--fonts",
        fonts,
        "--effort",
        0.003,
        "-o",
        output,
        stdout=subprocess.PIPE,
    )
    assert json.loads(run.communicate()[0])["model"] == str(output)
    adapted, default = load_model(output), load_model("default")
    assert not np.array_equal(adapted.refiner_weights, default.refiner_weights)
    # The judge carries on from its own weights, not from the refiner's.
    moved = np.linalg.norm(adapted.judge_weights - default.judge_weights)
    assert 0 < moved < np.linalg.norm(adapted.judge_weights - adapted.refiner_weights) / 10
    assert adapted.training["adapted_from"]["training"] == default.training
    assert list(adapted.training["data"]["labelled_images"].values()) == [4]
    assert len(Detector(output).detect(data / "4.png")) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from", "default"], "needs --data"),
        (["--from", "paper", "--data", "."], "no refiner"),
        (["--recipe", "paper", "--data", "."], "synthetic text alone"),
        (["--fonts", "."], "font"),
        (["-o", "precious.npz"], "--overwrite"),
    ],
)
def test_a_wrong_call_says_what_to_change(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "precious.npz").write_text("kept")
    result = CliRunner().invoke(main, ["train", *arguments])
    assert result.exit_code == 2
    assert message in result.output
    assert (tmp_path / "precious.npz").read_text() == "kept"
