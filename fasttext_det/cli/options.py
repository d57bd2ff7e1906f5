"""The options that choose a detector, for every command that runs one."""

from collections.abc import Callable
from typing import Any

import click

from fasttext_det.detector import Detector
from fasttext_det.variants import VariantError


def detector_options[Function: Callable[..., Any]](function: Function) -> Function:
    """Add `model`, `min_height`, `max_height`, `threshold` and `threads`, to pass to `build_detector`."""
    options = [
        click.option(
            "--model", default="default", metavar="NAME", help="'default', 'paper' or a model file."
        ),
        click.option(
            "--min-height", type=float, metavar="PX", help="Smallest line to find. Higher is faster."
        ),
        click.option("--max-height", type=float, metavar="PX", help="Largest line to find."),
        click.option("--threshold", type=float, help="Lowest score to report, from 0 to 1."),
        click.option("--threads", type=int, default=1, show_default=True, help="Threads for one image."),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def build_detector(**options: Any) -> Detector:
    """A detector, or a usage error that says what is wrong with the options."""
    try:
        return Detector(**options)
    except (ValueError, OSError, VariantError) as error:
        raise click.UsageError(str(error)) from error
