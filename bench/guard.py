"""Guard the hot path: count the instructions of fixed detection calls, and compare them with a budget.

python bench/guard.py [--update]
"""

import json
import math
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np

BUDGET_FILE = Path(__file__).with_name("instruction_budget.json")
# Counts may stray this far either way, which leaves room for another compiler. A 1.5x slowdown then fails
# from any count that passes.
TOLERANCE = math.sqrt(1.5)
# Callgrind starts a new count whenever this function of the C library is entered. Nothing else calls it.
MARKER = "getppid"
CASES = (("default", "signs"), ("default", "page"), ("paper", "signs"))


def run_marked_calls(folder: Path) -> None:
    """What runs under Valgrind: each case for each variant, between two markers."""
    from fasttext_det.engine import Engine, PixelFormat
    from fasttext_det.model import load_model
    from fasttext_det.variants import available_variants

    boxes = {}
    for variant in available_variants():
        for model, image in CASES:
            engine, rgb = Engine(load_model(model), variant=variant), np.load(folder / f"{image}.npy")
            os.getppid()
            found = engine.detect(rgb, PixelFormat.RGB)
            os.getppid()
            boxes[f"{platform.machine()} {variant} {model} {image}"] = found[0].tolist()
    print(json.dumps(boxes))


def count_instructions() -> dict[str, int]:
    from fasttext_det.drawn import page, signs

    drawings = {"signs": signs(768, 576), "page": page(20)}
    with tempfile.TemporaryDirectory() as folder:
        for name, drawing in drawings.items():
            np.save(Path(folder, name), drawing.rgb)
        valgrind = [
            "valgrind",
            "--tool=callgrind",
            f"--dump-before={MARKER}",
            f"--callgrind-out-file={folder}/n",
        ]
        run = subprocess.run(
            [*valgrind, sys.executable, __file__, "--marked-calls", folder],
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
        if run.returncode:
            raise click.ClickException(f"the run under Valgrind failed:\n{run.stderr}")
        counts = {}
        for number, (case, boxes) in enumerate(json.loads(run.stdout).items(), 1):
            if drawings[case.split()[-1]].share_found(np.reshape(boxes, (-1, 4))) < 0.6:
                raise click.ClickException(f"{case}: the drawn lines were not found")
            dump = Path(folder, f"n.{2 * number}").read_text()
            counts[case] = int(re.findall(r"^(?:summary|totals): (\d+)", dump, re.MULTILINE)[0])
    return counts


@click.command(help=__doc__)
@click.option("--update", is_flag=True, help="Make these counts the budget: after new weights or a speed-up.")
@click.option("--marked-calls", type=Path, hidden=True)
def main(update: bool, marked_calls: Path | None) -> None:
    if marked_calls:
        run_marked_calls(marked_calls)
        return
    if shutil.which("valgrind") is None:
        raise click.ClickException("this needs Valgrind; on Debian, install valgrind")
    counts = count_instructions()
    budget = json.loads(BUDGET_FILE.read_text()) if BUDGET_FILE.exists() else {}
    if update:
        budget |= counts
        BUDGET_FILE.write_text(json.dumps(budget, indent=2, sort_keys=True) + "\n")
    if missing := counts.keys() - budget.keys():
        raise click.ClickException(f"there is no budget for {', '.join(sorted(missing))}; run with --update")
    ratios = {case: count / budget[case] for case, count in counts.items()}
    for case, ratio in ratios.items():
        click.echo(f"{case:<32}{counts[case]:>14,} instructions  {ratio:.2f} of the budget")
    if max(ratios.values()) >= TOLERANCE:
        raise click.ClickException(f"detection takes over {TOLERANCE:.2f} times its budget")
    if min(ratios.values()) <= 1 / TOLERANCE:
        raise click.ClickException("detection is far under its budget; keep the gain with --update")


if __name__ == "__main__":
    main()
