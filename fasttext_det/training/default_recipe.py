"""The default recipe: a scanner trained densely on whole scenes, then a refiner on what it proposes.

Each stage goes in rounds. While one round is learnt, workers make the next from fresh scenes and mine it with
the weights that the round started from.
"""

import math
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from fasttext_det.engine import Engine
from fasttext_det.model import Model
from fasttext_det.stages import Stages
from fasttext_det.training import samples
from fasttext_det.training.learners import RefinerLearner, ScannerLearner
from fasttext_det.training.run import Run
from fasttext_det.training.samples import Samples
from fasttext_det.training.sources import Sources
from fasttext_det.training.targets import Tolerance

INK_HEIGHT = 12
# Every third level is scanned, so a line is within a factor of 1.32 of some level's height.
FIT = Tolerance(lowest=0.74, highest=1.34, offset=0.2, inset=0.2)
NEAR = Tolerance(lowest=0.54, highest=1.9, offset=0.38, inset=-0.7)
TEXT_WEIGHT = 6  # a missed line is lost for good, while a false alarm only costs the refiner time

JOBS_PER_ROUND, SCENES_PER_JOB = 3, 160
LEAST_ROUNDS = 3  # the first two are mined with the first weights
SCENERY_SHARE = 0.22
SCANNER_BATCH, SCANNER_PASSES = 16, 3
REFINER_BATCH, REFINER_PASSES = 96, 3
# Mining looks harder than detection does, to find near misses too.
MINING: dict[str, Any] = {
    "level_stride": 2,
    "least_response": -0.2,
    "least_support": 0.8,
    "short_penalty": 0.5,
    "size_bonus": 0,
    "threshold": 0.35,
    "skip_flat": False,
}


class Plan(NamedTuple):
    scanner_rounds: int
    refiner_rounds: int
    scanner_rate: float
    refiner_rate: float
    real_share: float  # of the scenes, when there are labelled images


FROM_SCRATCH = Plan(
    scanner_rounds=90, refiner_rounds=280, scanner_rate=0.004, refiner_rate=0.007, real_share=0.26
)
ADAPTING = Plan(scanner_rounds=6, refiner_rounds=16, scanner_rate=0.0006, refiner_rate=0.0015, real_share=0.5)


def _untrained(rng: np.random.Generator) -> Model:
    """The settings were chosen on the validation fifths, the training images and drawn lines."""
    return Model(
        scanner_weights=ScannerLearner.first_weights(rng),
        refiner_weights=RefinerLearner.first_weights(rng),
        ink_height=INK_HEIGHT,
        level_stride=3,
        least_response=-0.43,
        least_support=0.28,
        short_penalty=0.9,
        size_bonus=1.3,
        side_padding=0.2,
        top_padding=0.1,
        min_height=8,
        max_height=math.inf,
        threshold=0.89,
        training={},
    )


def _make_levels(
    sources: Sources, rng: np.random.Generator, count: int, model: Model, real_share: float
) -> Samples:
    stages, miner = Stages(), Engine(model, **MINING)
    scenes = (sources.mixed_scene(rng, real_share, SCENERY_SHARE) for _ in range(count))
    return samples.concatenate(
        [samples.level_samples(stages, scene, rng, miner, model.ink_height, FIT, NEAR) for scene in scenes]
    )


def _make_strips(
    sources: Sources, rng: np.random.Generator, count: int, model: Model, real_share: float
) -> Samples:
    stages, miner = (
        Stages(),
        Engine(model, **MINING),
    )
    scenes = (sources.mixed_scene(rng, real_share, SCENERY_SHARE) for _ in range(count))
    return samples.concatenate([samples.strip_samples(stages, scene, rng, miner) for scene in scenes])


def _learn_levels(
    learner: ScannerLearner, made: Samples, rng: np.random.Generator, rate: float, span: tuple[float, float]
) -> float:
    levels, targets = made
    order = np.concatenate([rng.permutation(len(levels)) for _ in range(SCANNER_PASSES)])
    batches = np.array_split(order, max(1, len(order) // SCANNER_BATCH))
    losses = [
        learner.step(samples.recoloured(levels[batch], rng), targets[batch], TEXT_WEIGHT, rate, progress)
        for batch, progress in zip(batches, np.linspace(*span, len(batches), endpoint=False), strict=True)
    ]
    return float(np.mean(losses))


def _learn_strips(
    learner: RefinerLearner, made: Samples, rng: np.random.Generator, rate: float, span: tuple[float, float]
) -> float:
    """The first pass sees every strip once. Later passes draw more of those that went badly."""
    strips, targets = made
    losses, shape = np.zeros(len(strips)), (-(-len(strips) // REFINER_BATCH), REFINER_BATCH)
    if not len(strips):
        return 0.0
    progress = iter(np.linspace(*span, REFINER_PASSES * shape[0], endpoint=False))
    batches, first_loss = np.resize(rng.permutation(len(strips)), shape), 0.0
    for _ in range(REFINER_PASSES):
        for batch in batches:
            losses[batch] = learner.step(
                samples.recoloured(strips[batch], rng), targets[batch], rate, next(progress)
            )
        first_loss = first_loss or float(losses.mean())
        odds = np.sqrt(losses + 0.02)
        batches = rng.choice(len(strips), shape, p=odds / odds.sum())
    return first_loss


class _Stage(NamedTuple):
    name: str  # the model's weights are in the field `name`_weights
    learner: ScannerLearner | RefinerLearner
    rounds: int
    rate: float
    make: Callable[..., Samples]
    learn: Callable[..., float]


def _train_stage(
    run: Run, number: int, stage: _Stage, model: Model, real_share: float, saved: dict[str, Any]
) -> Model:
    learner, optimiser = stage.learner, stage.learner.optimiser
    rounds = max(run.scaled(stage.rounds), LEAST_ROUNDS)
    scenes = math.ceil(run.scaled(SCENES_PER_JOB * stage.rounds) / rounds)

    def with_weights(weights: np.ndarray) -> Model:
        return model._replace(**{f"{stage.name}_weights": weights.copy()})  # type: ignore[arg-type]

    def order_samples(round_number: int, mining_weights: np.ndarray) -> list[Future]:
        keys = [(number, round_number, job) for job in range(JOBS_PER_ROUND) if round_number < rounds]
        return [run.submit(stage.make, key, scenes, with_weights(mining_weights), real_share) for key in keys]

    optimiser.restore(saved)
    done = int(saved.get("rounds", 0))
    jobs = order_samples(done, saved.get("mining_weights", optimiser.weights))
    for round_number in (bar := run.progress(stage.name, done, rounds)):
        mining_weights = optimiser.weights.copy()
        ready, jobs = jobs, order_samples(round_number + 1, mining_weights)
        made = samples.concatenate([job.result() for job in ready])
        span = (round_number / rounds, (round_number + 1) / rounds)
        bar.set_postfix_str(
            f"loss {stage.learn(learner, made, run.rng(number, round_number), stage.rate, span):.4f}"
        )
        place = {"stage": number, "rounds": round_number + 1}
        run.save(
            optimiser.state | place | {"mining_weights": mining_weights, "scanner": model.scanner_weights}
        )
    return with_weights(optimiser.weights)


def train(run: Run, start: Model | None = None) -> Model:
    """Train from scratch, or adapt `start`, which must have a refiner."""
    model, plan = (_untrained(run.rng(0)), FROM_SCRATCH) if start is None else (start, ADAPTING)
    if model.refiner_weights is None:
        raise ValueError("only a model with a refiner can be adapted")
    scanner_learner = ScannerLearner(model.scanner_weights)
    refiner_learner = RefinerLearner(model.refiner_weights, samples.STRIP_COLUMNS)
    stages = {
        1: _Stage(
            "scanner", scanner_learner, plan.scanner_rounds, plan.scanner_rate, _make_levels, _learn_levels
        ),
        2: _Stage(
            "refiner", refiner_learner, plan.refiner_rounds, plan.refiner_rate, _make_strips, _learn_strips
        ),
    }
    saved = run.resume()
    resumed_stage = int(saved.get("stage", 0))
    model = model._replace(scanner_weights=saved.get("scanner", model.scanner_weights))
    for number, stage in stages.items():
        if number >= resumed_stage:
            model = _train_stage(
                run, number, stage, model, plan.real_share, saved if number == resumed_stage else {}
            )
    return model._replace(training={"plan": plan._asdict()})
