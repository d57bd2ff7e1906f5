"""The default recipe: a scanner trained densely on whole scenes, then a refiner on what it proposes.

Each stage goes in rounds. While one round is learnt, workers make the next from fresh scenes and mine it with
the weights that the round started from.
"""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fasttext_det.engine import Engine
from fasttext_det.model import Model
from fasttext_det.stages import Stages
from fasttext_det.training import samples
from fasttext_det.training.close_ups import close_up
from fasttext_det.training.learners import RefinerLearner, ScannerLearner
from fasttext_det.training.replay import Replay
from fasttext_det.training.run import Run
from fasttext_det.training.samples import Samples
from fasttext_det.training.scenes import Scene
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
# Mining looks harder than detection does, to find near misses too.
MINING: dict[str, Any] = {
    "level_stride": 2,
    "least_response": -0.2,
    "crowded_response": -0.2,
    "least_support": 0.8,
    "least_logit": -0.5,
    "short_penalty": 0.5,
    "size_bonus": 0,
    "sure_score": 0,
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
    scanner_rounds=90, refiner_rounds=470, scanner_rate=0.004, refiner_rate=0.0035, real_share=0.3
)
ADAPTING = Plan(scanner_rounds=6, refiner_rounds=16, scanner_rate=0.0006, refiner_rate=0.0008, real_share=0.5)


def _untrained(rng: np.random.Generator) -> Model:
    """The settings were chosen on the validation fifths, the training images and drawn lines."""
    return Model(
        scanner_weights=ScannerLearner.first_weights(rng),
        refiner_weights=RefinerLearner.first_weights(rng),
        ink_height=INK_HEIGHT,
        level_stride=3,
        least_response=-0.43,
        crowded_response=0,
        least_support=0.28,
        least_logit=-2,
        short_penalty=3,
        size_bonus=1.8,
        sure_score=0.95,
        side_padding=0.22,
        top_padding=0.09,
        min_height=8,
        max_height=math.inf,
        threshold=0.84,
        training={},
    )


def _from_scenes(
    cut: Callable[[Scene], Samples], sources: Sources, rng: np.random.Generator, count: int,
    real_share: float, per_close_up: int,
) -> Samples:  # fmt: skip
    """Every sample from each scene, and the first few, which lie on its lines, from a close-up of it."""
    parts = []
    for _ in range(count):
        scene = sources.mixed_scene(rng, real_share, SCENERY_SHARE)
        parts.append(cut(scene))
        if (closer := close_up(scene, rng)) is not None:
            inputs, targets = cut(closer)
            parts.append((inputs[:per_close_up], targets[:per_close_up]))
    return samples.concatenate(parts)


def _make_levels(
    sources: Sources, rng: np.random.Generator, count: int, model: Model, real_share: float
) -> Samples:
    stages, miner = Stages(), Engine(model, **MINING)
    cut = partial(
        samples.level_samples, stages, rng=rng, miner=miner, ink_height=model.ink_height, fit=FIT, near=NEAR
    )
    return _from_scenes(cut, sources, rng, count, real_share, per_close_up=1)


def _make_strips(
    sources: Sources, rng: np.random.Generator, count: int, model: Model, real_share: float
) -> Samples:
    cut = partial(samples.strip_samples, Stages(), rng=rng, miner=Engine(model, **MINING))
    return _from_scenes(cut, sources, rng, count, real_share, per_close_up=4)


def _learn_levels(
    learner: ScannerLearner, batch: Samples, rng: np.random.Generator, rate: float, progress: float
) -> float:
    levels, targets = batch
    return learner.step(samples.recoloured(levels, rng), targets, TEXT_WEIGHT, rate, progress)


def _learn_strips(
    learner: RefinerLearner, batch: Samples, rng: np.random.Generator, rate: float, progress: float
) -> np.ndarray:
    return learner.step(*samples.with_background_flipped(batch, rng), rate, progress)


class _Diet(NamedTuple):
    make: Callable[..., Samples]
    learn: Callable[..., float | np.ndarray]  # returns the batch's loss, or each sample's
    batch: int
    uses: float  # of a sample, on average: enough that making samples keeps ahead of learning
    memory: int  # rounds over which those uses are spread


_LEVELS = _Diet(_make_levels, _learn_levels, batch=16, uses=3, memory=3)
_STRIPS = _Diet(_make_strips, _learn_strips, batch=288, uses=3.2, memory=16)  # which hold 1.2 GB


class _Stage(NamedTuple):
    name: str  # the model's weights are in the field `name`_weights
    learner: ScannerLearner | RefinerLearner
    rounds: int
    rate: float
    diet: _Diet


def _train_stage(
    run: Run, number: int, stage: _Stage, model: Model, real_share: float, saved: dict[str, Any]
) -> Model:
    optimiser, diet = stage.learner.optimiser, stage.diet
    rounds = max(run.scaled(stage.rounds), LEAST_ROUNDS)
    scenes = math.ceil(run.scaled(SCENES_PER_JOB * stage.rounds) / rounds)
    optimiser.restore(saved)
    done, losses = int(saved.get("rounds", 0)), saved.get("losses", np.empty(0))

    def with_weights(weights: np.ndarray) -> Model:
        return model._replace(**{f"{stage.name}_weights": weights.copy()})  # type: ignore[arg-type]

    def order_samples(round_number: int, mining_weights: np.ndarray) -> list[Future]:
        keys = [(number, round_number, job) for job in range(JOBS_PER_ROUND) if round_number < rounds]
        return [run.submit(diet.make, key, scenes, with_weights(mining_weights), real_share) for key in keys]

    # A checkpoint holds no samples, only the weights that mined those in memory, so they are made again.
    miners = deque(saved.get("mining_weights", [optimiser.weights.copy()]), diet.memory)
    orders = deque(map(order_samples, range(done + 1 - len(miners), done + 1), miners), diet.memory)
    for round_number in (bar := run.progress(stage.name, done, rounds)):
        miners.append(optimiser.weights.copy())
        next_order = order_samples(round_number + 1, miners[-1])
        made = run.results([job for order in orders for job in order])
        orders.append(next_order)
        replay = Replay(made[:-JOBS_PER_ROUND], made[-JOBS_PER_ROUND:], losses)
        rng, losses = run.rng(number, round_number), replay.losses
        batches = replay.batches(rng, diet.batch, diet.uses)
        for index, batch in enumerate(batches):
            progress = (round_number + index / len(batches)) / rounds
            losses[batch] = diet.learn(stage.learner, replay.take(batch), rng, stage.rate, progress)
        bar.set_postfix_str(f"loss {losses.sum() / max(len(losses), 1):.4f}, waited {run.waited:.0f} s")
        place = {"stage": number, "rounds": round_number + 1, "scanner": model.scanner_weights}
        run.save(optimiser.state | place | {"mining_weights": np.stack(miners), "losses": losses})
    return with_weights(optimiser.weights)


def train(run: Run, start: Model | None = None) -> Model:
    """Train from scratch, or adapt `start`, which must have a refiner."""
    model, plan = (_untrained(run.rng(0)), FROM_SCRATCH) if start is None else (start, ADAPTING)
    if model.refiner_weights is None:
        raise ValueError("only a model with a refiner can be adapted")
    scanner_learner = ScannerLearner(model.scanner_weights)
    refiner_learner = RefinerLearner(model.refiner_weights, samples.STRIP_COLUMNS)
    stages = {
        1: _Stage("scanner", scanner_learner, plan.scanner_rounds, plan.scanner_rate, _LEVELS),
        2: _Stage("refiner", refiner_learner, plan.refiner_rounds, plan.refiner_rate, _STRIPS),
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
