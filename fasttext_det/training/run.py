"""What every recipe needs: worker processes to make samples, seeds, progress and checkpoints."""

import json
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from fasttext_det.batch.cores import usable_cores
from fasttext_det.training.sources import Sources

# Making samples takes about as long as learning from them, so more workers than this would only wait.
MAX_WORKERS = 3

_worker_sources: list[Sources] = []


class CheckpointError(ValueError):
    """A checkpoint cannot be resumed."""


def save_atomically(path: Path, arrays: dict[str, Any]) -> None:
    """After a crash, `path` holds the old arrays or the new ones, whole."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        np.savez(file, **arrays)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _start_worker(training: Sources, validation: Sources) -> None:
    _worker_sources[:] = training, validation
    cv2.setNumThreads(1)
    threadpool_limits(1)
    if sys.platform != "win32":
        os.nice(10)  # where cores are few, the learner keeps one to itself
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent is not None:
        parent.join()
        os._exit(1)


def _run_job(job: Callable[..., Any], held_out: bool, seed: tuple[int, ...], *arguments: Any) -> Any:
    return job(_worker_sources[held_out], np.random.default_rng(seed), *arguments)


@dataclass
class Run:
    """One run of training. Its result depends on the seed, not on the workers or on being resumed."""

    seed: int
    effort: float
    checkpoint: Path
    identity: str  # a checkpoint is resumed only by the same run
    workers: ProcessPoolExecutor
    waited: float = 0  # seconds for which learning has stood still for want of samples

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.effort))

    def rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng((self.seed, 0, *key))

    def submit(
        self, job: Callable[..., Any], key: tuple[int, ...], *arguments: Any, held_out: bool = False
    ) -> Future:
        """Have a worker call `job(sources, rng, *arguments)`, with a generator that depends on `key`."""
        return self.workers.submit(_run_job, job, held_out, (self.seed, 1 + held_out, *key), *arguments)

    def results(self, jobs: list[Future]) -> list[Any]:
        start = time.perf_counter()
        results = [job.result() for job in jobs]
        self.waited += time.perf_counter() - start
        return results

    def save(self, state: dict[str, Any]) -> None:
        save_atomically(
            self.checkpoint, state | {"identity": np.frombuffer(self.identity.encode(), np.uint8)}
        )

    def resume(self) -> dict[str, Any]:
        """What was last saved; empty at the start."""
        if not self.checkpoint.exists():
            return {}
        advice = "delete it to start again, or choose another output"
        try:
            with np.load(self.checkpoint, allow_pickle=False) as archive:
                state = dict(archive)
            identity = state.pop("identity").tobytes().decode()
        except Exception as error:  # zipfile and NumPy each have their own ways to refuse bad bytes
            raise CheckpointError(f"{self.checkpoint} is damaged ({error}); {advice}") from error
        if identity != self.identity:
            raise CheckpointError(f"{self.checkpoint} is from a run with other options or data; {advice}")
        return state

    def progress(self, name: str, done: int, total: int) -> tqdm:
        return tqdm(range(done, total), desc=name, initial=done, total=total, unit="round")


@contextmanager
def start_run(
    training: Sources, validation: Sources, checkpoint: Path, record: dict[str, Any]
) -> Iterator[Run]:
    """`record` holds the seed, the effort, and whatever else tells this run from another."""
    count = min(usable_cores(), MAX_WORKERS)
    workers = ProcessPoolExecutor(
        count, multiprocessing.get_context("spawn"), _start_worker, (training, validation)
    )
    try:
        with threadpool_limits(1):
            yield Run(record["seed"], record["effort"], checkpoint, json.dumps(record), workers)
    finally:
        workers.shutdown(cancel_futures=True)
