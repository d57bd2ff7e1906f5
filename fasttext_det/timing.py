"""Timing rival calls fairly, and the calls that run the engine up to each of its stages."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fasttext_det.engine import Engine, PixelFormat
from fasttext_det.stages import Stages

Clock = Callable[[], float]

STAGES = ("load", "scan", "candidates", "whole")


def stage_calls(engine: Engine, variant: str | None = None) -> dict[str, Callable[[np.ndarray], object]]:
    """For each stage, a call that takes an RGB array from the start to the end of that stage."""
    stages, no_places = Stages(variant), np.empty((0, 3))
    return {
        "load": lambda rgb: stages.views(rgb, no_places, 1, 1),
        "scan": lambda rgb: engine.scan(rgb, PixelFormat.RGB),
        "candidates": lambda rgb: engine.lines(rgb, checked=False),
        "whole": lambda rgb: engine.detect(rgb, PixelFormat.RGB),
    }


def milliseconds_in_turns[Name, Item](
    calls: Mapping[Name, Callable[[Item], object]],
    items: Sequence[Item],
    rounds: int = 3,
    clock: Clock = time.perf_counter,
) -> dict[Name, float]:
    """Each call's mean time for an item, taking its best round on each item.

    The calls take turns, a pass over the items each, so that a busy spell of the machine favours none.
    """
    best = {name: [math.inf] * len(items) for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            for number, item in enumerate(items):
                start = clock()
                call(item)
                best[name][number] = min(best[name][number], clock() - start)
    return {name: 1000 * sum(seconds) / len(items) for name, seconds in best.items()}


def items_per_second[Item](
    call: Callable[[Item], object], items: Sequence[Item], callers: int, seconds: float
) -> float:
    """The rate of `callers` threads that each go through the items, over and over for about `seconds`."""

    def keep_calling(_caller: int) -> float:
        start, count = time.perf_counter(), 0
        while count == 0 or time.perf_counter() - start < seconds:
            for item in items:
                call(item)
            count += len(items)
        return count / (time.perf_counter() - start)

    with ThreadPoolExecutor(callers) as pool:
        return sum(pool.map(keep_calling, range(callers)))
