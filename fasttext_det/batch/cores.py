"""How many cores this process may use."""

import math
import os
from contextlib import suppress
from pathlib import Path

# A container's CPU limit: "QUOTA PERIOD", or "max PERIOD" for none.
CPU_QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    cores = os.process_cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, CPU_QUOTA_FILE.read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores
