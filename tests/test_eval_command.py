import json
import shutil

import pytest
from sample_images import ink_box, invoke, sign


@pytest.fixture
def folder(tmp_path):
    """Five labelled signs. The last has a second label, where there is no text."""
    folder = tmp_path / "set"
    folder.mkdir()
    for number in range(5):
        sign("HARBOUR").save(folder / f"{number}.png")
        label = ",".join(map(str, ink_box(sign("HARBOUR")))) + ",HARBOUR\n"
        (folder / f"gt_{number}.txt").write_text(label + "200,140,300,170,ghost\n" * (number == 4))
    return folder


def figures(*arguments):
    result = invoke("eval", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_a_model_is_scored_on_the_split_and_at_the_size_asked(folder):
    assert figures(folder)["recall"] == pytest.approx(5 / 6)
    assert figures(folder, "--split", "train")["f"] == 1
    assert figures(folder, "--split", "validation")["recall"] == 0.5
    assert figures(folder, "--split", "validation", "--min-height", 75)["recall"] == 0
    assert figures(folder, "--split", "validation", "--min-height", 75, "--long-side", 1400)["recall"] == 0.5
    assert "precision 1.000  recall 0.833  f 0.909" in invoke("eval", folder).stdout


def test_saved_results_score_as_the_model_does_even_after_a_move(folder, tmp_path):
    invoke("detect", folder, "-j1", "-o", tmp_path / "saved.jsonl")
    expected = figures(folder)
    assert figures(folder, "--results", tmp_path / "saved.jsonl") == expected
    assert figures(shutil.move(folder, tmp_path / "moved"), "--results", tmp_path / "saved.jsonl") == expected


def test_merge_weight(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "gt_a.txt").write_text("0,0,50,20,two\n60,0,110,20,words\n")
    (tmp_path / "saved.jsonl").write_text('{"path": "a.png", "boxes": [[0, 0, 110, 20]]}\n')
    assert figures(tmp_path, "--results", tmp_path / "saved.jsonl")["f"] == 1
    assert figures(tmp_path, "--results", tmp_path / "saved.jsonl", "--merge-weight", 0.8)[
        "f"
    ] == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("saved", "options", "status", "message"),
    [
        ('{"path": "1.png", "boxes": []}', [], 1, "0 records for"),
        ('{"path": "0.png", "error": "it broke"}', [], 1, "it broke"),
        ('\n{"path": "0.png", "boxes": [[1, 2, 3]]}', [], 1, "line 2"),
        ("", ["--threshold", 0.5], 2, "no effect"),
    ],
)
def test_results_that_cannot_be_scored_are_refused(folder, tmp_path, saved, options, status, message):
    (tmp_path / "saved.jsonl").write_text(saved)
    result = invoke("eval", folder, "--results", tmp_path / "saved.jsonl", *options)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("name", "message"), [("gt_2.txt", "gt_2.txt, line 1"), ("2.png", "2.png: not a JPEG")]
)
def test_a_bad_file_is_named(folder, name, message):
    (folder / name).write_text("nonsense")
    result = invoke("eval", folder)
    assert result.exit_code == 1
    assert message in result.stderr
