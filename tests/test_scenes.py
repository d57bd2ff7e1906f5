import pickle
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFont

from fasttext_det import ImageError
from fasttext_det.training.scenes import (
    KINDS,
    SCRIPTS,
    Font,
    SceneRenderer,
    find_fonts,
    split_fonts,
    typesetting,
)
from fasttext_det.training.scenes.canvas import Canvas, solid
from fasttext_det.training.scenes.dice import Dice
from fasttext_det.training.scenes.fonts import FontPicker
from fasttext_det.training.scenes.ink import Ink, write
from fasttext_det.training.scenes.labels import label, line_heights
from fasttext_det.training.scenes.typesetting import Pen, Typesetter

WHITE, BLACK = (255, 255, 255), (0, 0, 0)


@pytest.fixture(scope="module")
def font_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fonts")
    (folder / "built-in.ttf").write_bytes(ImageFont.load_default(20).font_bytes)
    return folder


@pytest.fixture(scope="module")
def fonts(font_folder):
    return find_fonts([font_folder])


@pytest.fixture(scope="module")
def renderer(fonts):
    return SceneRenderer(fonts, [])


@pytest.fixture(scope="module")
def word(fonts):
    return Typesetter().set("Hamburg", Pen(fonts[0], "latin", 24), 300)


def written(word, *places, ink=None):
    canvas = Canvas(solid(320, 120, WHITE))
    for x, y in places:
        write(Dice(0), canvas, word.mask, x, y, ink or Ink(BLACK))
    return canvas


def counts(canvas, blur=0):
    scene = label(canvas, canvas.image, blur)
    return len(scene.lines), len(scene.ignored)


def dark_extent(image):
    x, y, width, height = cv2.boundingRect((image[..., 0] < 192).astype(np.uint8))
    return [x, y, x + width, y + height]


def test_damaged_files_are_passed_over(font_folder, tmp_path):
    shutil.copy(font_folder / "built-in.ttf", tmp_path)
    (tmp_path / "damaged.ttf").write_bytes(b"not a font")
    (font,) = find_fonts([tmp_path])
    assert (font.family, font.scripts) == ("aileron", ("latin",))
    assert pickle.loads(pickle.dumps(font)) == font


def test_no_fonts_is_an_error_that_names_the_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match=tmp_path.name):
        find_fonts([tmp_path])


def test_a_dingbat_font_is_rejected(tmp_path):
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    def triangle(peak):
        pen = TTGlyphPen(None)
        pen.moveTo((0, 0))
        pen.lineTo((peak, 700))
        pen.lineTo((600, 0))
        pen.closePath()
        return pen.glyph()

    builder = FontBuilder(1000)
    names = {code: f"picture{code}" for code in range(33, 127)}
    glyphs = {".notdef": triangle(0)} | {name: triangle(4 * code) for code, name in names.items()}
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(names)
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (700, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Innocent", "styleName": "Regular"})
    builder.save(tmp_path / "innocent.ttf")
    with pytest.raises(FileNotFoundError):
        find_fonts([tmp_path])


def test_a_script_filled_with_one_placeholder_is_not_covered(font_folder, tmp_path):
    from fontTools.ttLib import TTFont

    font = TTFont(font_folder / "built-in.ttf")
    for table in font["cmap"].tables:
        if table.isUnicode():
            table.cmap |= dict.fromkeys(range(0x370, 0x400), table.cmap[ord("#")])
    font.save(tmp_path / "padded.ttf")
    assert find_fonts([tmp_path])[0].scripts == ("latin",)


def test_split_keeps_families_whole_and_scripts_on_both_sides():
    scripts = [("latin",)] * 17 + [("latin", "chinese")] * 2 + [("latin", "arabic")]
    fonts = [Font(Path(f"{i}-{j}"), f"family {i}", each) for i, each in enumerate(scripts) for j in range(3)]
    training, held = split_fonts(fonts)
    assert sorted(training + held) == sorted(fonts)
    assert not {font.family for font in training} & {font.family for font in held}
    assert len(held) == 12
    assert {script for font in training for script in font.scripts} == {"latin", "chinese", "arabic"}
    assert {script for font in held for script in font.scripts} == {"latin", "chinese"}


def test_a_single_family_serves_both_sides(fonts):
    assert split_fonts(fonts) == (fonts, fonts)


def test_a_family_of_many_files_does_not_dominate():
    fonts = [Font(Path(str(index)), "large" if index else "small", ("latin",)) for index in range(40)]
    picker, dice = FontPicker(fonts), Dice(0)
    assert 400 < sum(picker.pick(dice, "latin", "display").family == "small" for _ in range(1000)) < 600


def test_missing_characters_are_left_out_not_drawn_as_boxes(fonts):
    pen, typesetter = Pen(fonts[0], "latin", 24), Typesetter()
    assert typesetter.set("中文", pen, 300) is None
    assert np.array_equal(typesetter.set("a中b", pen, 300).mask, typesetter.set("ab", pen, 300).mask)


def test_a_line_stops_at_the_last_word_that_fits(fonts, word):
    line = Typesetter().set("Hamburg Hamburg", Pen(fonts[0], "latin", 24), 1.7 * word.width)
    assert np.array_equal(line.mask, word.mask)


@pytest.mark.parametrize("ink", [Ink(BLACK), Ink(WHITE, outline=BLACK, depth=0.1)])
def test_a_label_is_tight_round_ink_and_outline(word, ink):
    canvas = written(word, (30, 40), ink=ink)
    (quad,) = label(canvas, canvas.image, 0).lines
    assert [*quad[0], *quad[2]] == dark_extent(canvas.image)


def test_labels_follow_the_ink_through_a_warp(word):
    view = Canvas(solid(700, 300, WHITE))
    view.paste(written(word, (30, 40)), np.array([(9, 7), (649, 7), (649, 247), (9, 247)], np.float32))
    (quad,) = label(view, view.image, 0).lines
    np.testing.assert_allclose([*quad[0], *quad[2]], dark_extent(view.image), atol=1.01)


def test_unreadable_lines_are_ignored(word):
    assert counts(written(word, (30, 40))) == (1, 0)
    assert counts(written(word, (30, 40), ink=Ink((248, 248, 248)))) == (0, 1)
    assert counts(written(word, (30, 40)), blur=5) == (0, 1)


def test_thin_ink_lets_the_background_through(word):
    assert written(word, (30, 40), ink=Ink(BLACK, opacity=0.2)).image.min() == 204


@pytest.mark.parametrize(("bevel", "expected"), [(90, (1, 0)), (6, (0, 1))])
@pytest.mark.parametrize("seed", range(3))
def test_unpainted_letters_count_if_their_relief_shows(word, bevel, expected, seed):
    canvas = Canvas(solid(200, 60, (128, 128, 128)))
    write(Dice(seed), canvas, word.mask, -5, 10, Ink(BLACK, bevel=bevel, opacity=0))
    assert canvas.image.min() < 128 < canvas.image.max()
    assert counts(canvas) == expected


def test_colour_alone_is_contrast_enough(word):
    canvas = Canvas(solid(200, 60, (0, 130, 0)))
    write(Dice(0), canvas, word.mask, 10, 10, Ink((255, 0, 0)))
    assert counts(canvas) == (1, 0)


def test_the_edge_cuts_labels(word):
    assert counts(written(word, (-word.width // 2, 40))) == (1, 0)
    assert counts(written(word, (30, -word.height // 2))) == (0, 1)
    assert counts(written(word, (30, 500))) == (0, 0)


def test_pieces_too_close_to_be_separate_lines_are_ignored(word):
    assert counts(written(word, (5, 40), (5 + word.width + 2 * word.height, 40))) == (2, 0)
    assert counts(written(word, (5, 40), (5 + word.width + word.height, 40))) == (0, 2)


@pytest.mark.parametrize(("degrees", "expected"), [(14, (1, 0)), (22, (0, 1))])
def test_steep_lines_are_ignored(word, degrees, expected):
    flat, view = written(word, (110, 50)), Canvas(solid(320, 120, WHITE))
    view.paste(
        flat, cv2.transform(flat.bounds.corners()[None], cv2.getRotationMatrix2D((160, 60), degrees, 1))[0]
    )
    assert counts(view) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_well_formed_scenes(renderer, kind):
    rng = np.random.default_rng(1)
    for scene in (renderer.render(rng, kind) for _ in range(20)):
        height, width, channels = scene.image.shape
        assert (scene.image.dtype, channels, scene.image.flags.c_contiguous) == (np.uint8, 3, True)
        assert bool(len(scene.lines)) == (kind != "clutter")
        for quads in (scene.lines, scene.ignored):
            assert (quads.dtype, quads.shape[1:]) == (np.float32, (4, 2))
        assert ((scene.lines >= 0) & (scene.lines <= (width, height))).all()
        assert (scene.lines[:, 1, 0] > scene.lines[:, 0, 0]).all()
        assert (scene.lines[:, 3, 1] > scene.lines[:, 0, 1]).all()


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "clutter"])
def test_no_ink_lies_outside_the_labels(renderer, kind, monkeypatch):
    def checked(canvas, image, blur):
        scene = label(canvas, image, blur)
        covered = np.zeros_like(canvas.ink)
        for quad in (*scene.lines, *scene.ignored):
            cv2.fillConvexPoly(covered, quad.round().astype(np.int32), 1)
        stray = (canvas.ink > 128) & (cv2.dilate(covered, np.ones((5, 5), np.uint8)) == 0)
        assert stray.sum() <= 0.002 * (canvas.ink > 128).sum()
        return scene

    monkeypatch.setattr("fasttext_det.training.scenes.renderer.label", checked)
    for seed in range(15):
        renderer.render(np.random.default_rng(seed), kind)


def test_overlays_keep_to_the_papers_recipe(renderer):
    rng = np.random.default_rng(2)
    lines = np.concatenate([renderer.render(rng, "overlay").lines for _ in range(40)])
    along = lines[:, 1] - lines[:, 0]
    assert 16 <= line_heights(lines).min() < line_heights(lines).max() <= 48
    assert (abs(along[:, 1]) < 0.06 * along[:, 0]).all()


def test_a_scene_depends_on_the_generator_alone(renderer, fonts, monkeypatch):
    expected = [renderer.render(np.random.default_rng(seed)) for seed in range(10)]
    monkeypatch.setattr(typesetting, "_CACHE_BYTES", 20_000)
    forgetful = SceneRenderer(fonts, [])
    for seed in reversed(range(10)):
        scene = forgetful.render(np.random.default_rng(seed))
        assert np.array_equal(scene.image, expected[seed].image)
        assert np.array_equal(scene.lines, expected[seed].lines)
    assert not np.array_equal(expected[0].image, expected[1].image)


def test_photos_become_backgrounds(fonts, tmp_path):
    Image.new("RGB", (40, 30), (250, 0, 250)).save(tmp_path / "photo.png")
    renderer, rng = SceneRenderer(fonts, [tmp_path / "photo.png"]), np.random.default_rng(3)
    medians = [np.median(renderer.render(rng, "caption").image, axis=(0, 1)) for _ in range(7)]
    np.testing.assert_allclose(np.median(medians, axis=0), (250, 0, 250), atol=10)


def test_an_unreadable_photo_is_named(fonts, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"")
    with pytest.raises(ImageError, match=r"broken\.jpg: the file is empty"):
        SceneRenderer(fonts, [tmp_path / "broken.jpg"]).render(np.random.default_rng(0), "caption")


def test_wrong_requests_are_explained(renderer):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="choose from overlay"):
        renderer.render(rng, "poster")
    with pytest.raises(ValueError, match="these fonts cover latin"):
        renderer.render(rng, script="korean")
    with pytest.raises(ValueError, match="at least one font"):
        SceneRenderer([], [])


@pytest.fixture(scope="module")
def installed_renderer():
    try:
        return SceneRenderer(find_fonts(), [])
    except FileNotFoundError:
        pytest.skip("no fonts are installed")


@pytest.mark.parametrize("script", SCRIPTS)
def test_every_script_with_an_installed_font_is_written(installed_renderer, script):
    if script not in installed_renderer.scripts:
        pytest.skip(f"no font for {script} is installed")
    rng = np.random.default_rng(4)
    assert sum(len(installed_renderer.render(rng, "page", script).lines) for _ in range(4)) >= 12
