"""Print what the installed package finds, exactly, so that two builds or machines can be compared.

    python .ci/print_boxes.py FOLDER

The first run draws the inputs and saves them in FOLDER, so that later runs do not depend on their own Pillow.
"""

import hashlib
import sys
from pathlib import Path

import numpy as np

from fasttext_det import Detector
from fasttext_det.model import SHIPPED_MODELS, model_arrays
from fasttext_det.variants import active_variant, load_variant


def save_inputs(folder: Path) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    import made_up
    from sample_images import sign

    folder.mkdir()
    sign(size=(310, 90)).save(folder / "level.png")
    sign(size=(230, 70), font_size=24).convert("L").save(folder / "small-grey.png")
    sign(size=(310, 90)).convert("RGBA").rotate(8, expand=True).save(folder / "tilted-transparent.png")
    np.save(folder / "noise.npy", made_up.noise(0, 41, 75))
    np.savez(folder / "random.npz", **model_arrays(made_up.random_model(1, with_refiner=True)))


def print_boxes(folder: Path) -> None:
    cases = [(model, path.read_bytes()) for model in SHIPPED_MODELS for path in sorted(folder.glob("*.png"))]
    for model, image in [*cases, (folder / "random.npz", np.load(folder / "noise.npy"))]:
        detector = Detector(model, threads=2)
        found = detector.detect(image)
        assert len(found) > 0, "equal answers prove little if they are empty"
        arrays = [found.scores, found.quads, *(level.responses for level in detector.scan(image))]
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
        print(Path(model).stem, found.boxes.tolist(), digest[:16])


if __name__ == "__main__":
    inputs = Path(sys.argv[1])
    if not inputs.exists():
        save_inputs(inputs)
    print(active_variant(), load_variant(active_variant()).INSTRUCTIONS)
    print_boxes(inputs)
