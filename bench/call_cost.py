"""Time one search from compiled code and from Python, to show what Python adds to it.

python bench/call_cost.py
"""

import time

import click
import numba
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fasttext_det import Detector, jit
from fasttext_det.timing import milliseconds_in_turns

# Width, height, and calls in a row: enough to hide the cost of starting the compiled loop.
CASES = ((8, 8, 200), (64, 36, 50), (320, 240, 2))
ROUNDS = 40


@numba.njit(nogil=True)
def search_from_c(workspace: int, rgb: np.ndarray, boxes: np.ndarray, calls: int) -> int:
    """Numba calls the C table's function directly. Returns the number of lines."""
    count = 0
    for _ in range(calls):
        _status, count = jit.detect(workspace, rgb, jit.PixelFormat.RGB, boxes)
    return count


def search_from_python(detector: Detector, rgb: np.ndarray, calls: int) -> int:
    for _ in range(calls):
        found = detector.detect(rgb)
    return len(found)


def report(detector: Detector, width: int, height: int, calls: int) -> None:
    image = Image.new("RGB", (width, height), "white")
    ImageDraw.Draw(image).text((6, 8), "Market", "black", ImageFont.load_default(16))
    rgb, boxes = np.asarray(image), np.empty(64, jit.BOX)
    workspace = jit.new_workspace(jit.get_detector(detector))
    if search_from_c(workspace, rgb, boxes, 1) != search_from_python(detector, rgb, 1):
        raise click.ClickException("C and Python found different lines")
    rivals = {
        "C": lambda rgb: search_from_c(workspace, rgb, boxes, calls),
        "Python": lambda rgb: search_from_python(detector, rgb, calls),
    }
    times = milliseconds_in_turns(rivals, [rgb], ROUNDS, time.thread_time)
    jit.free_workspace(workspace)
    from_c, from_python = (1000 * times[name] / calls for name in rivals)
    click.echo(f"{width:>4}x{height:<4} {from_c:9.1f} {from_python:9.1f} {from_python - from_c:9.1f}")


@click.command(help=__doc__)
@click.option("--model", default="default", show_default=True)
def main(model: str) -> None:
    click.echo("microseconds      C    Python     added")
    for case in CASES:
        report(Detector(model), *case)


if __name__ == "__main__":
    main()
