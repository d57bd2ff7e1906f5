"""Options for the pytest-benchmark suite, and its closing table of ratios."""

from collections.abc import Iterator
from typing import Any

import pytest

# The paper model on 768x576 must be this many times as fast as the yardstick.
TARGETS = {"paper scan": 11, "paper whole": 2}
TARGET_SIZE = "768x576"

_BEST_SECONDS = pytest.StashKey[dict[tuple[str, str], float]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--photo", help="A photo with text, to time in place of the drawn signs.")


@pytest.fixture(autouse=True)
def remember_best_time(request: pytest.FixtureRequest, benchmark: Any) -> Iterator[None]:
    yield
    if benchmark.stats:
        times = request.config.stash.setdefault(_BEST_SECONDS, {})
        times[benchmark.group, benchmark.extra_info["label"]] = benchmark.stats.stats.min


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    times = config.stash.get(_BEST_SECONDS, {})
    terminalreporter.section("best times, and how many times as fast as the ONNX Runtime yardstick")
    for (size, label), seconds in times.items():
        line = f"{size:<11}{label:<20}{1000 * seconds:9.3f} ms"
        if (size, "yardstick") in times:
            ratio = times[size, "yardstick"] / seconds
            line += f"{ratio:9.1f}x"
            if size == TARGET_SIZE and label in TARGETS:
                line += f"  >= {TARGETS[label]} {'ok' if ratio >= TARGETS[label] else 'MISSED'}"
        terminalreporter.write_line(line)
