"""The `fasttext-det` command. Each sub-command is the `command` of a module here, imported when called."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

_COMMANDS = {
    "detect": "Find the lines of text in images, folders and tar shards.",
    "video": "Find when and where text appears in a video.",
    "eval": "Score a model, or saved results, against labelled images.",
    "train": "Train a model, or adapt one to your own images.",
    "bench": "Time the detector on this machine.",
}
_EXTRA_OF_MODULE = {
    "numba": "train",
    "cv2": "train",
    "threadpoolctl": "train",
    "av": "video",
}

# What a shell reports for a program that SIGINT or SIGPIPE ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        # Modules live until exit. Searching them for garbage, now and at exit, only slows a short call.
        gc.disable()
        try:
            return import_module(f"{__name__}.{cmd_name}").command
        finally:
            gc.freeze()
            gc.enable()

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        with _ending_cleanly():
            return super().invoke(ctx)


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    """Turn failures that are no fault of the program into one line and an exit status."""
    try:
        yield
    except ModuleNotFoundError as error:
        extra = _EXTRA_OF_MODULE.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        advice = f"pip install 'fasttext-det[{extra}]'"
        raise click.ClickException(f"this command needs {error.name}; install it with: {advice}") from error
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        _drop_unwritable_output()
        sys.exit(_PIPE_CLOSED)
    except OSError as error:
        _drop_unwritable_output()
        raise click.ClickException(str(error)) from error


def _drop_unwritable_output() -> None:
    """Python flushes standard output as it exits, and would report the same failure again."""
    with suppress(OSError):
        sys.stdout.flush()
        return
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_version(ctx: click.Context, _parameter: click.Parameter, wanted: bool) -> None:
    if not wanted or ctx.resilient_parsing:
        return
    from importlib.metadata import version

    from fasttext_det.variants import VariantError, active_variant

    try:
        click.echo(f"fasttext-det {version('fasttext-det')} ({active_variant()})")
    except VariantError as error:
        raise click.UsageError(str(error)) from error
    ctx.exit()


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version and the variant of the engine in use.",
)
def main() -> None:
    """Find lines of text in images, quickly, on a CPU."""
