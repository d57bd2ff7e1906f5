"""Run a job over many inputs in worker processes, in order and in bounded memory."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from fasttext_det.batch.inputs import Input
from fasttext_det.batch.job import Job
from fasttext_det.records import Record, error_record

# A chunk is large enough to hide the cost of sending it, and small enough for Ctrl-C to wait for.
_CHUNK_FILES = 16
_CHUNK_BYTES = 2**20
# Lets the other workers go on while the oldest chunk holds a slow file.
_CHUNKS_PER_WORKER = 4
# Any other way imports the libraries again, which doubles a small folder's time. Only Linux forks safely.
_START_METHOD = "fork" if sys.platform == "linux" else None

Results = list[list[Record]]

_job_of_this_worker: Job


def run_in_workers(job: Job, inputs: Iterable[Input], workers: int) -> Generator[list[Record]]:
    """Each input's records, in the order of the inputs."""
    chunks = _chunks(inputs, workers)
    while True:
        waiting: deque[list[Input]] = deque()
        try:
            yield from _run_pool(job, chunks, workers, waiting)
            return
        except BrokenProcessPool:
            # A decoder crashed, or the system killed a worker for its memory. Find the file by going singly.
            suspects = [item for chunk in waiting for item in chunk]
        yield from _run_singly(job, deque(suspects))


def _run_pool(
    job: Job, chunks: Iterator[list[Input]], workers: int, waiting: deque[list[Input]]
) -> Iterator[list[Record]]:
    """If the pool breaks, `waiting` holds the chunks that were taken and not answered."""
    futures: deque[Future[Results]] = deque()
    pool = _start_pool(job, workers)
    try:
        while True:
            if (chunk := next(chunks, None)) is not None:
                waiting.append(chunk)
                futures.append(pool.submit(_run_chunk, chunk))
            elif not futures:
                return
            must_wait = chunk is None or len(futures) >= workers * _CHUNKS_PER_WORKER
            while futures and (must_wait or futures[0].done()):
                yield from futures.popleft().result()
                waiting.popleft()
                must_wait = False
    finally:
        pool.shutdown(cancel_futures=True)


def _run_singly(job: Job, suspects: deque[Input]) -> Iterator[list[Record]]:
    while suspects:
        with _start_pool(job, 1) as pool:
            try:
                while suspects:
                    yield from pool.submit(_run_chunk, [suspects[0]]).result()
                    suspects.popleft()
            except BrokenProcessPool:
                yield [
                    error_record(suspects.popleft().path, "the worker died on this file; is memory short?")
                ]


def _chunks(inputs: Iterable[Input], workers: int) -> Iterator[list[Input]]:
    chunk: list[Input] = []
    for number, item in enumerate(inputs):
        chunk.append(item)
        # Chunks start small, so that a few files still reach every worker.
        files = min(_CHUNK_FILES, 1 + number // (workers * _CHUNKS_PER_WORKER))
        if len(chunk) >= files or sum(item.size for item in chunk) >= _CHUNK_BYTES:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def _start_pool(job: Job, workers: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(workers, multiprocessing.get_context(_START_METHOD), _start_worker, (job,))


def _start_worker(job: Job) -> None:
    global _job_of_this_worker
    _job_of_this_worker = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """After `kill -9` of the parent, its workers would otherwise wait for work for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_chunk(chunk: list[Input]) -> Results:
    return [_job_of_this_worker.run(item) for item in chunk]
