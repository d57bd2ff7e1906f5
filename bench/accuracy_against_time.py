"""Accuracy against time, for us and four rivals: the tables as Markdown, and the plot.

python bench/accuracy_against_time.py DATA PP-OCRv6_det_tiny.onnx
"""

import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click
from entrants import TINY, Entrant, load_entrants
from labelled_sets import (
    SETS,
    Finder,
    Sample,
    finder_of,
    load_for_choosing,
    load_reported,
    load_split,
    score,
    spread,
)
from matplotlib.figure import Figure
from reporting import FILE, FOLDER, describe_machine, model_option, print_table

from fasttext_det import Detector
from fasttext_det.timing import milliseconds_in_turns

ROOT = Path(__file__).parent.parent
US = "fasttext-det"
MIN_HEIGHTS = (6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64)
# The input sizes at which the peer, PP-OCRv6 tiny, is to be matched.
MATCHED_SIZES = {"icdar03": (256, 384, 768), "web": (None,), "signs": (384,), "receipts": (768,)}
F_TOLERANCE = 0.005
SPEEDUPS = (3, 5)
# A choice that only just makes the speed-up on one set of images would often miss it on another.
SPEEDUP_MARGIN = 1.05
PLOTTED_F = 0.1  # below this a point only stretches the time axis


class Point(NamedTuple):
    family: str
    setting: float | None  # our min_height, or a rival's long side
    f: float
    milliseconds: float


Key = tuple[str, float | None]


def time_finders(finders: dict[Key, Finder], samples: Sequence[Sample], rounds: int) -> dict[Key, float]:
    return milliseconds_in_turns(finders, samples, rounds, time.process_time)


def measure(
    ours: dict[Key, Finder], entrants: list[Entrant], samples: Sequence[Sample], timed_count: int
) -> dict[Key, Point]:
    timed = spread(samples, timed_count)
    fs = {key: score(find, samples).f for key, find in ours.items()}
    close, distant = dict(ours), dict[Key, Finder]()
    for entrant in entrants:
        entrant.check(spread(timed, 2))
        fs[entrant.family, entrant.size] = entrant.f
        (close if entrant.family == TINY else distant)[entrant.family, entrant.size] = entrant.find
    times = time_finders(close, timed, rounds=2)
    if distant:
        # Slow rivals run once on a third of the images. The peer runs beside them to correct for the choice.
        peer = max((key for key in close if key[0] == TINY), key=times.__getitem__)
        few = time_finders({peer: close[peer], **distant}, timed[::3], rounds=1)
        times |= {key: few[key] * times[peer] / few[peer] for key in distant}
    return {key: Point(key[0], key[1], fs[key], times[key]) for key in fs}


def choose(validated: dict[Key, Point], peer_milliseconds: float, speedup: float) -> Key:
    """The most accurate of our settings that are fast enough; failing that, the fastest."""
    ours = {key: point for key, point in validated.items() if point.family == US}
    fast = [key for key in ours if ours[key].milliseconds * speedup * SPEEDUP_MARGIN <= peer_milliseconds]
    if not fast:
        return min(ours, key=lambda key: ours[key].milliseconds)
    return max(fast, key=lambda key: (ours[key].f, -ours[key].milliseconds))


def matched_rows(
    name: str, reported: dict[Key, Point], validated: dict[Key, Point], speedup: float
) -> Iterator[list[object]]:
    for size in MATCHED_SIZES[name]:
        peer = reported[TINY, size]
        us = reported[choose(validated, validated[TINY, size].milliseconds, speedup)]
        ratio = peer.milliseconds / us.milliseconds
        verdict = "yes" if us.f >= peer.f - F_TOLERANCE and ratio >= speedup else "no"
        yield [name, size or "native", *cells(peer), us.setting, *cells(us), f"{ratio:.1f}x", verdict]


def cells(point: Point) -> list[str]:
    return [f"{point.f:.3f}", f"{point.milliseconds:.1f}"]


def draw(results: dict[str, dict[Key, Point]], path: Path) -> None:
    figure = Figure(figsize=(10, 7), layout="constrained")
    for axes, (name, points) in zip(figure.subplots(2, 2).flat, results.items(), strict=False):
        for number, family in enumerate(dict.fromkeys(family for family, _ in points)):
            own = [point for point in points.values() if point.family == family]
            own = [point for point in own if family != US or point.f >= PLOTTED_F]
            own.sort(key=lambda point: (point.setting or 0) if family == US else point.milliseconds)
            style = {"marker": "osD^v"[number], "markersize": 4, "linewidth": 2 if family == US else 1}
            axes.plot(
                [point.milliseconds for point in own], [point.f for point in own], label=family, **style
            )
        axes.set(title=name, xscale="log", ylim=(0, 1), xlabel="ms per image, one core", ylabel="f")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.savefig(path, dpi=100)


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.argument("peer", type=FILE)
@model_option
@click.option("--set", "names", type=click.Choice(SETS), multiple=True, default=SETS, show_default=True)
@click.option("--timed", type=click.IntRange(1), default=24, show_default=True, help="Images timed per set.")
@click.option("--peer-only", is_flag=True, help="Leave out the other rivals and the plot.")
@click.option("--plot", type=Path, default=ROOT / "docs" / "accuracy-against-time.png")
@click.option("--cache", type=Path, default=ROOT / ".benchmarks" / "rivals.json", help="Rivals' scores.")
def main(
    data: Path,
    peer: Path,
    model: str,
    names: tuple[str, ...],
    timed: int,
    peer_only: bool,
    plot: Path,
    cache: Path,
) -> None:
    ours: dict[Key, Finder] = {(US, px): finder_of(Detector(model, min_height=px)) for px in MIN_HEIGHTS}
    reported, validated = {}, {}
    for name in names:
        samples = load_reported(data, name)
        entrants = load_entrants(data, name, samples, peer, cache, peer_only)
        reported[name] = validated[name] = measure(ours, entrants, samples, timed)
        if name == "icdar03":  # its test half chooses nothing
            # Time depends on how much text there is, which the few validation photos understate.
            samples = load_split(data, name, "train", 3 * timed)
            peers = {(TINY, each.size): each.find for each in entrants if each.family == TINY}
            finders = ours | {(TINY, size): peers[TINY, size] for size in MATCHED_SIZES[name]}
            times = time_finders(finders, samples, rounds=2)
            samples = load_for_choosing(data, name)
            fs = {key: score(find, samples).f for key, find in ours.items()}
            validated[name] = {
                key: Point(key[0], key[1], fs.get(key, math.nan), times[key]) for key in finders
            }

    click.echo(f"{describe_machine()}; CPU time per image.\n")
    print_table(
        ["Set", "Detector", "`min_height` or long side", "f", "ms"],
        (
            [name, point.family, point.setting or "native", *cells(point)]
            for name in names
            for point in reported[name].values()
        ),
    )
    for speedup in SPEEDUPS:
        heads = [
            "Set",
            "Peer's input",
            "Peer's f",
            "Peer's ms",
            "Our `min_height`",
            "Our f",
            "Our ms",
            "Ratio",
        ]
        print_table(
            [*heads, f"Within {F_TOLERANCE} at {speedup}x"],
            (row for name in names for row in matched_rows(name, reported[name], validated[name], speedup)),
        )
    if not peer_only:
        draw(reported, plot)


if __name__ == "__main__":
    main()
