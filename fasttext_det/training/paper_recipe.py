"""The paper's recipe: 64x36 windows of synthetic Latin text, and false alarms bootstrapped from scenery."""

import numpy as np

from fasttext_det import scanner
from fasttext_det.engine import Engine, PixelFormat
from fasttext_det.model import Model
from fasttext_det.stages import Stages
from fasttext_det.training import scanner_kernels
from fasttext_det.training.learners import ScannerLearner
from fasttext_det.training.run import Run
from fasttext_det.training.samples import cut_views, labelled_lines, places_on, random_places, recoloured
from fasttext_det.training.scenes import Scene
from fasttext_det.training.sources import Sources
from fasttext_det.training.targets import Tolerance, window_targets

# The paper's counts.
POSITIVES, NEGATIVES, FALSE_ALARMS, VALIDATION = 100_800, 64_760, 49_647, 10_640

# What the paper leaves open was chosen on icdar03/train.
INK_HEIGHT = 16
EPOCHS = 16
BOOTSTRAPS = 6  # one after each of the first epochs
TEXT_WEIGHT = 1.3  # offsets the false alarms, which are all hard cases
BATCH, RATE = 128, 0.004
FIT = Tolerance(lowest=0.88, highest=1.14, offset=0.14, inset=0.6)
NEAR = Tolerance(lowest=0.66, highest=1.55, offset=0.33, inset=-0.2)
WINDOWS_PER_JOB = 4000


def _model(weights: np.ndarray) -> Model:
    return Model(
        scanner_weights=weights.copy(),
        refiner_weights=None,
        judge_weights=None,
        ink_height=INK_HEIGHT,
        level_stride=1,
        least_response=0,
        crowded_response=0,
        least_support=2,
        least_logit=0,
        short_penalty=0,
        size_bonus=0,
        sure_score=0,
        side_padding=0.4,
        top_padding=0.14,
        min_height=INK_HEIGHT,  # from scale 1
        max_height=INK_HEIGHT * 480 / 36,  # down to 36/480
        threshold=0.17,  # the paper chose 0.12
        training={},
    )


def _windows(stages: Stages, scene: Scene, places: np.ndarray) -> np.ndarray:
    return cut_views(stages, scene, places, INK_HEIGHT, scanner.WINDOW_WIDTH, scanner.WINDOW_HEIGHT)


def _text_places(sources: Sources, rng: np.random.Generator, target: int) -> tuple[Scene, np.ndarray]:
    """Places that fit a line (target 1), or that cut it badly or take in several (target -1)."""
    scene = sources.synthetic_scene(rng, "overlay", "latin")
    places = places_on(labelled_lines(scene).repeat(12, axis=0), rng, overhang=0 if target > 0 else 1.2)
    spread, count = (0.14 if target > 0 else 0.9), places.shape[1]
    places[1] += rng.uniform(-spread, spread, count) * places[2]
    places[2] *= np.exp(rng.uniform(-spread, spread, count))
    places = places[:, window_targets(scene, places[0], places[1], places[2], FIT, NEAR) == target]
    return scene, rng.permutation(places, axis=1)[:, :12]


def _false_alarm_places(scene: Scene, rng: np.random.Generator, miner: Engine) -> np.ndarray:
    """A few of the windows that respond most, whether or not they are still above zero."""
    found = [np.empty((4, 0))]
    for level in miner.scan(scene.image, PixelFormat.RGB):
        rows, columns = np.nonzero(level.responses > -0.5)
        height = np.full(len(rows), INK_HEIGHT / level.scale)
        found.append(
            np.stack(
                [
                    (columns + 0.5) * level.pitch,
                    (rows + 0.5) * level.pitch,
                    height,
                    level.responses[rows, columns],
                ]
            )
        )
    places = np.concatenate(found, axis=1)
    return places[:3, np.argsort(-places[3] + rng.gumbel(0, 0.3, places.shape[1]))[:12]]


def _make_windows(
    sources: Sources, rng: np.random.Generator, kind: str, count: int, weights: np.ndarray
) -> np.ndarray:
    stages, miner, parts, made = Stages(), Engine(_model(weights)), [], 0
    while made < count:
        if kind in ("text", "badly cut"):
            scene, places = _text_places(sources, rng, 1 if kind == "text" else -1)
        else:
            scene = sources.scenery(rng)
            places = _false_alarm_places(scene, rng, miner) if kind == "false alarm" else np.empty((3, 0))
            if not places.size:
                places = random_places(scene, rng, 12 if kind == "scenery" else 1, INK_HEIGHT)
        parts.append(_windows(stages, scene, places))
        made += len(parts[-1])
    return np.concatenate(parts)[:count]


class _WindowSet:
    """Windows with their targets, in room that was set aside for all of them."""

    def __init__(self, run: Run, room: int, held_out: bool = False) -> None:
        self._run, self._held_out, self.count = run, held_out, 0
        self.windows = np.empty((room, 3, scanner.WINDOW_HEIGHT, scanner.WINDOW_WIDTH), np.uint8)
        self.targets = np.empty((room, 1, 1), np.int8)

    def add(self, kind: str, count: int, weights: np.ndarray) -> None:
        stop = self.count + count
        jobs = {
            start: self._run.submit(
                _make_windows,
                (start,),
                kind,
                min(WINDOWS_PER_JOB, stop - start),
                weights,
                held_out=self._held_out,
            )
            for start in range(self.count, stop, WINDOWS_PER_JOB)
        }
        for start in list(jobs):
            windows = jobs.pop(start).result()
            self.windows[start : start + len(windows)] = windows
        self.targets[self.count : stop], self.count = 1 if kind == "text" else -1, stop

    def add_rendered(self, positives: int, negatives: int, weights: np.ndarray) -> None:
        self.add("text", positives, weights)
        self.add("badly cut", negatives // 2, weights)
        self.add("scenery", negatives - negatives // 2, weights)

    def accuracy(self, weights: np.ndarray) -> dict[str, float]:
        responses = scanner_kernels.forward(
            scanner.rounded(scanner.fold(weights)), self.windows[: self.count]
        )
        right, is_text = responses * self.targets[: self.count] > 0, self.targets[: self.count] > 0
        return {
            "positives": int(is_text.sum()),
            "negatives": int((~is_text).sum()),
            "positives_right": round(float(right[is_text].mean()), 4),
            "negatives_right": round(float(right[~is_text].mean()), 4),
        }


def train(run: Run) -> Model:
    learner = ScannerLearner(ScannerLearner.first_weights(run.rng(0)))
    optimiser, saved = learner.optimiser, run.resume()
    optimiser.restore(saved)
    # The windows are made again on resuming, so a checkpoint keeps only the weights that mined them.
    miners = list(saved.get("miners", []))
    epochs = run.progress("scanner", int(saved.get("epochs", 0)), EPOCHS)
    epochs.set_postfix_str("rendering windows")

    false_alarms = run.scaled(FALSE_ALARMS // BOOTSTRAPS)
    training = _WindowSet(run, run.scaled(POSITIVES) + run.scaled(NEGATIVES) + BOOTSTRAPS * false_alarms)
    training.add_rendered(run.scaled(POSITIVES), run.scaled(NEGATIVES), optimiser.weights)
    for weights in miners:
        training.add("false alarm", false_alarms, weights)

    for epoch in epochs:
        if 1 <= epoch <= BOOTSTRAPS:
            miners.append(optimiser.weights.copy())
            training.add("false alarm", false_alarms, miners[-1])
        rng = run.rng(1, epoch)
        order, losses = rng.permutation(training.count), []
        for start in range(0, len(order), BATCH):
            batch, progress = order[start : start + BATCH], (epoch + start / len(order)) / EPOCHS
            windows = recoloured(training.windows[batch], rng)
            losses.append(learner.step(windows, training.targets[batch], TEXT_WEIGHT, RATE, progress))
        epochs.set_postfix_str(f"loss {np.mean(losses):.4f}")
        run.save(optimiser.state | {"miners": np.array(miners), "epochs": epoch + 1})

    validation = _WindowSet(run, 2 * run.scaled(VALIDATION), held_out=True)
    validation.add_rendered(run.scaled(VALIDATION), run.scaled(VALIDATION), optimiser.weights)
    results = {
        "training": training.accuracy(optimiser.weights),
        "validation": validation.accuracy(optimiser.weights),
    }
    return _model(optimiser.weights)._replace(training={"windows": results})
