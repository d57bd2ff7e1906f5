"""What `fasttext-det detect` reads and writes."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sample_images import blank, encode, encode_pages, invoke, records_in, run, sign, three_pages

from fasttext_det import Detector, detect_records
from fasttext_det.variants import active_variant

SIGN, BLANK = encode(sign()), encode(blank())


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def found():
    found = Detector().detect(SIGN)
    assert len(found) > 0
    return found


def create(files):
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)


def detect(*arguments, status=0, input=None):
    result = invoke("detect", "--jobs", 1, *arguments, input=input)
    assert result.exit_code == status, result.output
    return result


def paths_in(result):
    return [record["path"] for record in records_in(result.stdout)]


def test_one_record_for_each_page(found):
    pages = encode_pages(three_pages())
    create({"a.png": SIGN, "b.tif": pages})
    result = detect("a.png", "b.tif")
    first, *rest = records_in(result.stdout)
    assert first == {"path": "a.png", "page": 0, **found.to_dict()}
    assert [(record["page"], bool(record["boxes"])) for record in rest] == [(0, True), (1, False), (2, True)]
    assert rest == detect_records(Detector(), pages, "b.tif")
    assert result.stderr == ""


def test_folders_are_searched_in_a_stable_order():
    images = ["in/B.PNG", "in/a/deep/x.JpEg", "in/no suffix", "in/z.png", "in/文字 тест.png"]
    create({**dict.fromkeys(reversed(images), BLANK), "in/notes.txt": b"BMW", "in/._z.png": b"\0\5\26\7"})
    Path("in/a/loop").symlink_to("..")
    os.mkfifo("in/pipe.png")
    result = detect("in")
    assert paths_in(result) == images
    assert "Skipped as not images: 3" in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_survives():
    name = os.fsdecode(b"in/caf\xe9.png")
    create({name: SIGN})
    assert paths_in(detect("in", "--overlay", "out")) == [name]
    assert detect("in", "--list", "with-text").stdout_bytes == b"in/caf\xe9.png\n"


@pytest.mark.parametrize(
    ("listing", "options", "second"),
    [(b"\xef\xbb\xbfb c.png\r\n\na.png", [], "a.png"), (b"b c.png\0a\n.png\0", ["-0"], "a\n.png")],
)
def test_a_list_on_standard_input(listing, options, second):
    create({"b c.png": BLANK, second: BLANK})
    assert paths_in(detect("-", *options, input=listing)) == ["b c.png", second]


def test_a_list_with_the_wrong_separator_is_an_error():
    assert "-0" in detect("-", input=b"a.png\0b.png\0", status=1).stderr


def shard(members, compression=""):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=f"w:{compression}") as archive:
        for name, data in members:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


@pytest.mark.parametrize(("name", "compression"), [("in/s.tar", ""), ("in/s.TAR.GZ", "gz")])
def test_tar_shards(found, name, compression):
    create({name: shard([("z/1.png", SIGN), ("z/1.json", b"{}"), ("0.image", BLANK)], compression)})
    records = [(record["path"], record["boxes"]) for record in records_in(detect("in").stdout)]
    assert records == [(f"{name}/z/1.png", found.boxes.tolist()), (f"{name}/0.image", [])]


@pytest.mark.parametrize("length", [1024, 1100, 2000], ids=["between members", "in a header", "in a member"])
def test_a_truncated_shard_is_an_error(length):
    create({"s.tar": shard([("0.png", BLANK), ("1.png", SIGN)])[:length]})
    first, second = records_in(detect("s.tar", status=1).stdout)
    assert (first["path"], second["path"]) == ("s.tar/0.png", "s.tar")
    assert "truncated" in second["error"]


def test_bad_files_get_error_records_and_the_run_goes_on():
    create({"in/cut.png": SIGN[:900], "in/empty.png": b"", "in/html.jpg": b"<html>", "in/ok.png": SIGN})
    Path("in/link.png").symlink_to("gone")
    result = detect("missing.png", "in", status=1)
    *failures, last = records_in(result.stdout)
    causes = ["No such file", "truncated", "empty", "not a JPEG", "No such file"]
    for record, cause in zip(failures, causes, strict=True):
        assert record.keys() == {"path", "error"}
        assert cause in record["error"]
    assert last["boxes"]
    assert "1 with text, 0 without, 5 failed" in result.stderr


def test_csv(found):
    create({"=1+1.png": SIGN, 'a,"b".png': BLANK, "@bad.png": b""})
    detect("=1+1.png", 'a,"b".png', "@bad.png", "-o", "out.csv", status=1)
    with Path("out.csv").open(newline="") as file:
        text, nothing, bad = csv.DictReader(file)
    assert (text["path"], text["width"], int(text["lines"])) == ("./=1+1.png", "400", len(found))
    assert float(text["coverage"]) == pytest.approx(found.coverage, rel=1e-3)
    assert (nothing["path"], nothing["lines"], nothing["error"]) == ('a,"b".png', "0", "")
    assert (bad["path"], bad["lines"], bad["error"]) == ("./@bad.png", "", "the file is empty")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pycocotools_reads_the_coco_output(found):
    coco_tools = pytest.importorskip("pycocotools.coco")
    create({"in/a.png": BLANK, "in/b.png": SIGN, "in/c.png": b""})
    detect("in", "--format", "coco", "-o", "out.json", status=1)
    coco = coco_tools.COCO("out.json")
    assert [image["file_name"] for image in coco.imgs.values()] == ["in/a.png", "in/b.png"]
    annotations = coco.loadAnns(coco.getAnnIds(imgIds=2))
    assert [[x, y, x + w, y + h] for x, y, w, h in (a["bbox"] for a in annotations)] == found.boxes.tolist()
    assert np.array_equal(np.any([coco.annToMask(a) for a in annotations], axis=0), found.mask())


def test_icdar_text(found):
    create({"in/1/a.png": SIGN, "in/2/A.png": BLANK})
    detect("in", "--format", "icdar", "-o", "out")
    corners = np.loadtxt("out/res_a.txt", delimiter=",", ndmin=2)
    assert corners.tolist() == [[x0, y0, x1, y0, x1, y1, x0, y1] for x0, y0, x1, y1 in found.boxes.tolist()]
    assert [path.read_text() for path in Path("out").glob("res_A-*.txt")] == [""]


def test_quads_on_request(found):
    create({"a.png": SIGN})
    assert np.allclose(json.loads(detect("a.png", "--quads").stdout)["quads"], found.quads, atol=0.06)


def test_lists_leave_out_failures_and_are_safe_in_a_pipe():
    create(
        {
            "-rf.png": SIGN,
            "two\nlines.png": BLANK,
            "bad.png": b"",
            "late.tif": encode_pages([blank(), sign()]),
        }
    )
    names = ["--", "-rf.png", "two\nlines.png", "bad.png", "late.tif"]
    assert detect("--list", "with-text", *names, status=1).stdout == "./-rf.png\nlate.tif\n"
    assert detect("--list", "without-text", "-0", *names, status=1).stdout == "two\nlines.png\0"
    refused = detect("--list", "without-text", *names, status=1)
    assert refused.stdout == ""
    assert "pass -0" in refused.stderr


def test_pictures(found):
    create({"a.png": SIGN})
    name = json.loads(detect("a.png", "--crops", "c", "--masks", "m", "--overlay", "o").stdout)["pictures"]
    assert np.array_equal(Image.open(f"c/{name}-line0000.png"), sign().crop(found[0].box))
    assert np.array_equal(Image.open(f"m/{name}-mask.png"), found.mask() * 255)
    assert np.array_equal(Image.open(f"o/{name}-overlay.png"), found.draw(SIGN))


def test_inputs_with_one_name_never_share_an_output():
    members = [("a.png", BLANK), ("a.png", BLANK), ("../../a.png", BLANK)]
    create({"in/1/a.png": BLANK, "in/2/a.png": BLANK, "in/2/a.jpg": BLANK, "in/s.tar": shard(members)})
    create({"in/a.tif": encode_pages([blank(), blank()]), f"in/{'文' * 83}.png": BLANK})
    # The outputs lie among the inputs, and must not be searched in their turn.
    assert len(paths_in(detect("in", "--masks", "in/z"))) == len(list(Path("in/z").iterdir())) == 9


@pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")
def test_tesseract_reads_the_crops():
    create({"a.png": SIGN})
    detect("a.png", "--crops", "out")
    command = ["tesseract", "stdin", "stdout", "--psm", "7"]
    crops = sorted(Path("out").iterdir())
    texts = [subprocess.run(command, input=crop.read_bytes(), capture_output=True).stdout for crop in crops]
    assert b" ".join(texts).split() == [b"Harbour", b"Market"]


@pytest.mark.parametrize(
    "options",
    [
        ["-o", "old/x"],
        ["-o", "old/x", "--format", "csv"],
        ["--overlay", "old"],
        ["-o", "old", "--format", "icdar"],
    ],
)
def test_existing_output_is_not_overwritten_unasked(options):
    create({"a.png": BLANK, "old/x": b"precious"})
    assert "--overwrite" in detect("a.png", *options, status=2).stderr
    detect("a.png", *options, "--resume", status=2)
    assert [path.read_bytes() for path in Path("old").iterdir()] == [b"precious"]
    detect("a.png", *options, "--overwrite")
    assert [path.read_bytes() for path in Path("old").iterdir()] != [b"precious"]


@pytest.mark.parametrize(
    "options",
    [["--min-height", 0], ["--threshold", "nan"], ["--model", "none.npz"], ["--format", "icdar"],
     ["--resume"], ["--format", "csv", "--list", "with-text"], ["-o", "no/such/folder"]],
)  # fmt: skip
def test_a_wrong_call_exits_2(options):
    assert detect("a.png", *options, status=2).stdout == ""


def test_version_names_the_variant():
    assert f"({active_variant()})" in invoke("--version").stdout
    result = run("--version", env={**os.environ, "FASTTEXT_DET_VARIANT": "quantum"})
    assert result.returncode == 2
    assert b"quantum" in result.stderr


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    monkeypatch.setattr("fasttext_det.cli.import_module", lambda name: __import__("numba"))
    result = invoke("train")
    assert result.exit_code == 1
    assert "pip install 'fasttext-det[train]'" in result.stderr


def test_one_file_imports_only_what_it_needs():
    create({"a.jpg": encode(sign(), "JPEG")})
    log = run("detect", "a.jpg", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr.decode()
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numpy" in imported
    assert not imported & {"numba", "cv2", "tqdm", "multiprocessing", "sqlite3", "tarfile", "PIL.ImageDraw"}
