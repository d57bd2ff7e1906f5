"""Accuracy beside its targets. Name checks to run only those.

python bench/quality.py DATA [CHECK]... --peer PP-OCRv6_det_tiny.onnx --large-photos FOLDER
"""

import json
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
from labelled_sets import (
    SETS,
    Sample,
    finder_of,
    load_for_choosing,
    load_reported,
    load_split,
    score,
    text_free_photos,
)
from reporting import FILE, FOLDER, model_option, report, require

from fasttext_det import Detector
from fasttext_det.evaluation import LabelledImage, Score, score_images
from fasttext_det.evaluation.labels import DONT_CARE_TEXT
from fasttext_det.files import has_image_suffix
from fasttext_det.images import ImageSource

TARGET_F = {"icdar03": 0.83, "web": 0.90, "receipts": 0.93, "signs": 0.70}
TARGET_F_AT_CHOSEN_HEIGHT = {"icdar03": 0.86, "signs": 0.74}
MIN_HEIGHTS = (8, 10, 12, 14, 16, 20, 24, 28, 32, 40)
CHECKS = ("sets", "gate", "reading", "scenes")
READINGS_CACHE = Path(__file__).parent.parent / ".benchmarks" / "readings.json"


def describe(result: Score) -> str:
    return f"precision {result.precision:.3f}, recall {result.recall:.3f}, {result.labels} labels"


def check_sets(data: Path, model: str, images: dict[str, list[Sample]]) -> None:
    for name, samples in images.items():
        result = score(finder_of(Detector(model)), samples)
        report(f"f on {name}", result.f, ">=", TARGET_F[name], describe(result))
        if name in TARGET_F_AT_CHOSEN_HEIGHT:
            validation = load_for_choosing(data, name)
            finders = {px: finder_of(Detector(model, min_height=px)) for px in MIN_HEIGHTS}
            chosen = max(finders, key=lambda px: score(finders[px], validation).f)
            result, target = score(finders[chosen], samples), TARGET_F_AT_CHOSEN_HEIGHT[name]
            report(f"f on {name} at min_height {chosen}", result.f, ">=", target, describe(result))


def check_gate(data: Path, detector: Detector, images: dict[str, list[Sample]], large: Path | None) -> None:
    def report_share(name: str, sources: Sequence[ImageSource], comparison: str, target: float) -> None:
        require(len(sources) > 0, f"there are no {name}")
        count = sum(map(detector.has_text, sources))
        report(f"has_text on {name}", count / len(sources), comparison, target, f"{count} of {len(sources)}")

    for name in ("icdar03", "web"):
        with_text = [each.array for each in images[name] if not each.labels.dont_care.all()]
        report_share(f"{name} images with text", with_text, ">=", 0.96)
    report_share("text-free photos", text_free_photos(data, "validation"), "<=", 0.05)
    if large:
        photos = [path for path in sorted(large.iterdir()) if has_image_suffix(path.name)]
        report_share("large text-free photos", photos, "<=", 0.10)


def words_of(texts: Sequence[str]) -> Counter[str]:
    return Counter(re.findall(r"\w+", " ".join(texts).lower()))


def check_reading(detector: Detector, samples: list[Sample], peer_model: Path) -> None:
    from rapidocr.ch_ppocr_det.utils import DBPostProcess
    from rapidocr.utils.process_img import get_rotate_crop_image
    from rivals import PaddleDetector, default_rapidocr

    engine, peer = default_rapidocr(), PaddleDetector(peer_model, None)
    usual_boxes = DBPostProcess(thresh=peer.MAP_CUT, box_thresh=0.6, unclip_ratio=1.5)
    # Recognition takes most of the time, and the peer's crops never change.
    readings = json.loads(READINGS_CACHE.read_text()) if READINGS_CACHE.exists() else {}

    def read(crop: np.ndarray) -> str:
        key = f"{crop.shape} {zlib.crc32(crop.tobytes())}"
        if key not in readings:
            readings[key] = " ".join(engine(crop, use_det=False, use_cls=False, use_rec=True).txts or ())
        return str(readings[key])

    counts = Counter[str]()
    for sample in samples:
        quads, _ = usual_boxes(peer.text_map(sample.bgr)[None, None], sample.bgr.shape[:2])
        crops = {
            "ours": detector.detect(sample.array).crops(sample.bgr),
            "peer": [get_rotate_crop_image(sample.bgr, quad.astype(np.float32)) for quad in quads],
        }
        wanted = words_of(sample.labels.texts)
        counts["labelled"] += wanted.total()
        for name, own in crops.items():
            counts[name] += (wanted & words_of([read(crop) for crop in own])).total()
    READINGS_CACHE.parent.mkdir(exist_ok=True)
    READINGS_CACHE.write_text(json.dumps(readings))
    detail = f"{counts['ours']} against {counts['peer']} of {counts['labelled']}"
    report(
        "web words read from our crops, over the peer's", counts["ours"] / counts["peer"], ">=", 0.97, detail
    )


def check_scenes(data: Path, detector: Detector, count: int) -> None:
    from fasttext_det.training.scenes import KINDS, SceneRenderer, find_fonts, split_fonts

    renderer = SceneRenderer(split_fonts(find_fonts())[1], text_free_photos(data, "validation"))
    groups = [(None, script) for script in renderer.scripts] + [(kind, None) for kind in KINDS]
    for kind, script in groups:
        rng, result = np.random.default_rng(0), Score()
        for _ in range(count):
            scene = renderer.render(rng, kind, script)
            texts = ("",) * len(scene.lines) + (DONT_CARE_TEXT,) * len(scene.ignored)
            labels = LabelledImage(Path(), np.concatenate([scene.lines, scene.ignored]), texts)
            result += score_images([(labels, detector.detect(scene.image).boxes)])
        if result.labels:
            report(f"f on held-out scenes: {kind or script}", result.f, detail=describe(result))
        else:
            report(f"false alarms per held-out scene: {kind or script}", result.detections / count)


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.argument("names", nargs=-1, type=click.Choice(CHECKS))
@model_option
@click.option("--peer", type=FILE, help="PP-OCRv6 tiny, for the reading check.")
@click.option("--large-photos", type=FOLDER, help="Text-free photos of 4 megapixels and up.")
@click.option("--scenes", type=click.IntRange(1), default=80, show_default=True, help="Per script and kind.")
@click.option(
    "--no-test", is_flag=True, help="Use ICDAR 2003's validation fifth, not its test half: for tuning."
)
def main(
    data: Path,
    names: tuple[str, ...],
    model: str,
    peer: Path | None,
    large_photos: Path | None,
    scenes: int,
    no_test: bool,
) -> None:
    names, detector = names or CHECKS, Detector(model)
    if "reading" in names and peer is None:
        raise click.UsageError("the reading check needs --peer")
    images = {
        name: load_split(data, name, "validation") if no_test else load_reported(data, name) for name in SETS
    }
    if "sets" in names:
        check_sets(data, model, images)
    if "gate" in names:
        check_gate(data, detector, images, large_photos)
    if "reading" in names and peer:
        check_reading(detector, images["web"], peer)
    if "scenes" in names:
        check_scenes(data, detector, scenes)


if __name__ == "__main__":
    main()
