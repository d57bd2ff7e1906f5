"""Options that the scripts share, and figures printed beside their targets."""

import operator
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from fasttext_det.variants import active_variant

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

model_option = click.option("--model", default="default", show_default=True, help="A name or a model file.")

_COMPARISONS = {">=": operator.ge, "<=": operator.le}


def report(name: str, value: float, comparison: str = "", target: float = 0, detail: str = "") -> None:
    verdict = ""
    if comparison:
        verdict = f"{comparison} {target:<6g} {'ok' if _COMPARISONS[comparison](value, target) else 'MISSED'}"
    click.echo(f"{name:<52}{value:9.3f}  {verdict:<17}{detail}".rstrip())


def require(holds: bool, complaint: str) -> None:
    """A wrong answer is not worth timing."""
    if not holds:
        raise click.ClickException(complaint)


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (heads, ["---"] * len(heads), *rows):
        click.echo(f"| {' | '.join(map(str, row))} |")
    click.echo()


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{named[1] if named else platform.machine()}, {active_variant()} variant"
