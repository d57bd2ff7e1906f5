"""The default recipe: the scanner learns from scenes, the refiner from candidates, the judge from doubts.

Each stage goes in rounds. While one round is learnt, workers make the next from fresh scenes and mine it with
the weights that the round started from.
"""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from fasttext_det import scanner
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
# A trained refiner makes few false alarms, so the judge gets its faintest ones too.
JUDGE_MINING: dict[str, Any] = MINING | {
    "level_stride": 3,
    "least_response": -0.43,
    "crowded_response": 0,
    "least_support": 0.28,
    "least_logit": -3,
    "size_bonus": 1,
    "threshold": 0.12,
}


class Plan(NamedTuple):
    rounds: dict[str, int]  # by network
    rates: dict[str, float]
    real_share: float  # of the scenes, when there are labelled images


FROM_SCRATCH = Plan(
    rounds={"scanner": 90, "refiner": 220, "judge": 320},
    rates={"scanner": 0.004, "refiner": 0.0035, "judge": 0.0025},
    real_share=0.3,
)
ADAPTING = Plan(
    rounds={"scanner": 6, "refiner": 14, "judge": 10},
    rates={"scanner": 0.0006, "refiner": 0.0008, "judge": 0.0006},
    real_share=0.5,
)


def _untrained(rng: np.random.Generator) -> Model:
    """The settings were chosen on the validation fifths, the training images and drawn lines."""
    scanner_weights, refiner_weights = ScannerLearner.first_weights(rng), RefinerLearner.first_weights(rng)
    return Model(
        scanner_weights=scanner_weights,
        refiner_weights=refiner_weights,
        judge_weights=refiner_weights,
        ink_height=INK_HEIGHT,
        level_stride=3,
        least_response=-0.43,
        crowded_response=0,
        least_support=0.28,
        least_logit=-2,
        short_penalty=3,
        size_bonus=1.65,
        sure_score=0.96,
        side_padding=0.18,
        top_padding=0.05,
        min_height=8,
        max_height=math.inf,
        threshold=0.81,
        training={},
    )


def _from_scenes(
    cut: Callable[[Scene], Samples], sources: Sources, rng: np.random.Generator, count: int,
    real_share: float, scenery_share: float, per_close_up: int,
) -> Samples:  # fmt: skip
    """Every sample from each scene, and the first few, which lie on its lines, from a close-up of it."""
    parts = []
    for _ in range(count):
        scene = sources.mixed_scene(rng, real_share, scenery_share)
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
    return _from_scenes(cut, sources, rng, count, real_share, scenery_share=0.22, per_close_up=1)


def _make_strips(
    sources: Sources, rng: np.random.Generator, count: int, model: Model, real_share: float
) -> Samples:
    cut = partial(samples.refiner_samples, Stages(), rng=rng, miner=Engine(model, **MINING))
    return _from_scenes(cut, sources, rng, count, real_share, scenery_share=0.22, per_close_up=4)


def _make_close_strips(
    sources: Sources, rng: np.random.Generator, count: int, model: Model, real_share: float
) -> Samples:
    cut = partial(samples.judge_samples, Stages(), rng=rng, miner=Engine(model, **JUDGE_MINING))
    return _from_scenes(cut, sources, rng, count, real_share, scenery_share=0.38, per_close_up=8)


def _learn_levels(
    learner: ScannerLearner, batch: Samples, rng: np.random.Generator, rate: float, progress: float
) -> float:
    levels, targets = batch
    return learner.step(samples.recoloured(levels, rng), targets, TEXT_WEIGHT, rate, progress)


def _learn_strips(
    learner: RefinerLearner, batch: Samples, rng: np.random.Generator, rate: float, progress: float
) -> np.ndarray:
    return learner.step(*samples.with_background_flipped(batch, rng), rate, progress)


class _Stage(NamedTuple):
    name: str  # the model's weights are in the field `name`_weights
    learner: Callable[..., ScannerLearner | RefinerLearner]  # from the first weights
    make: Callable[..., Samples]
    learn: Callable[..., float | np.ndarray]  # returns the batch's loss, or each sample's
    batch: int
    uses: float  # of a sample, on average: enough that making samples keeps ahead of learning
    memory: int  # rounds over which those uses are spread; the strips of that many take 1.3 GB


_strip_learner = partial(RefinerLearner, columns=samples.STRIP_COLUMNS)
_STAGES = (
    _Stage("scanner", ScannerLearner, _make_levels, _learn_levels, batch=16, uses=3, memory=3),
    _Stage("refiner", _strip_learner, _make_strips, _learn_strips, batch=288, uses=3.2, memory=16),
    _Stage("judge", _strip_learner, _make_close_strips, _learn_strips, batch=288, uses=4, memory=24),
)
_KEPT = ("scanner_weights", "refiner_weights")  # in a checkpoint, for the stages that follow theirs


def _train_stage(run: Run, number: int, model: Model, plan: Plan, saved: dict[str, Any]) -> Model:
    stage = _STAGES[number - 1]
    field, full_rounds, rate = f"{stage.name}_weights", plan.rounds[stage.name], plan.rates[stage.name]
    learner = stage.learner(getattr(model, field))
    optimiser, rounds = learner.optimiser, max(run.scaled(full_rounds), LEAST_ROUNDS)
    scenes = math.ceil(run.scaled(SCENES_PER_JOB * full_rounds) / rounds)
    optimiser.restore(saved)
    done, losses = int(saved.get("rounds", 0)), saved.get("losses", np.empty(0))

    def with_weights(weights: np.ndarray) -> Model:
        return model._replace(**{field: weights.copy()})  # type: ignore[arg-type]

    def order_samples(round_number: int, mining_weights: np.ndarray) -> list[Future]:
        keys = [(number, round_number, job) for job in range(JOBS_PER_ROUND) if round_number < rounds]
        miner = with_weights(mining_weights)
        return [run.submit(stage.make, key, scenes, miner, plan.real_share) for key in keys]

    # A checkpoint holds no samples, only the weights that mined those in memory, so they are made again.
    miners = deque(saved.get("mining_weights", [optimiser.weights.copy()]), stage.memory)
    orders = deque(starmap(order_samples, enumerate(miners, done + 1 - len(miners))), stage.memory)
    for round_number in (bar := run.progress(stage.name, done, rounds)):
        miners.append(optimiser.weights.copy())
        next_order = order_samples(round_number + 1, miners[-1])
        made = run.results([job for order in orders for job in order])
        orders.append(next_order)
        replay = Replay(made[:-JOBS_PER_ROUND], made[-JOBS_PER_ROUND:], losses)
        rng, losses = run.rng(number, round_number), replay.losses
        batches = replay.batches(rng, stage.batch, stage.uses)
        for index, batch in enumerate(batches):
            progress = (round_number + index / len(batches)) / rounds
            losses[batch] = stage.learn(learner, replay.take(batch), rng, rate, progress)
        bar.set_postfix_str(f"loss {losses.sum() / max(len(losses), 1):.4f}, waited {run.waited:.0f} s")
        place = {"stage": number, "rounds": round_number + 1} | {name: getattr(model, name) for name in _KEPT}
        run.save(optimiser.state | place | {"mining_weights": np.stack(miners), "losses": losses})
    return with_weights(optimiser.weights)


def _with_n1_rounded(weights: np.ndarray) -> np.ndarray:
    """Keep N1's masks as training saw them. C1 and C2 are rounded after folding, so theirs cannot be."""
    _c1, _c2, n1, _n2 = scanner.rounded(scanner.fold(weights))
    weights = weights.copy()
    scanner.named_views(weights, scanner.SHAPES)["n1_masks"][:] = n1.masks
    return weights


def train(run: Run, start: Model | None = None) -> Model:
    """Train from scratch, or adapt `start`, which must have a refiner."""
    model, plan = (_untrained(run.rng(0)), FROM_SCRATCH) if start is None else (start, ADAPTING)
    if model.refiner_weights is None:
        raise ValueError("only a model with a refiner can be adapted")
    saved = run.resume()
    resumed_stage = int(saved.get("stage", 1))
    model = model._replace(**{name: saved[name] for name in _KEPT if saved})
    for number, stage in enumerate(_STAGES[resumed_stage - 1 :], resumed_stage):
        if stage.name == "judge" and start is None:  # it starts from all that the refiner has learnt
            model = model._replace(judge_weights=model.refiner_weights)
        model = _train_stage(run, number, model, plan, saved if number == resumed_stage else {})
    return model._replace(
        scanner_weights=_with_n1_rounded(model.scanner_weights), training={"plan": plan._asdict()}
    )
