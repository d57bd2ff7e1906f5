"""How long runs of `fasttext-det detect` share work, stop and resume."""

import contextlib
import os
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pytest
from sample_images import COMMAND, blank, encode, encode_pages, invoke, records_in, run, sign, three_pages

from fasttext_det.batch import cores
from fasttext_det.batch.inputs import Input, InputFinder
from fasttext_det.batch.workers import run_in_workers

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and devices")


@pytest.fixture(autouse=True)
def names(tmp_path, monkeypatch):
    """Sixty files: some with text, some with pages, one broken."""
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    special = {1: encode(sign()), 2: encode_pages(three_pages()), 3: b"", 40: encode(sign(at=(60, 90)))}
    names, nothing = [f"in/{number:02}.png" for number in range(60)], encode(blank((20, 20)))
    for number, name in enumerate(names):
        Path(name).write_bytes(special.get(number, nothing))
    return names


def expected_output(*options):
    return invoke("detect", "in", "-j1", *options).stdout_bytes


def test_workers_give_the_output_of_one_process():
    result = run("detect", "in", "--jobs", 3)
    assert (result.returncode, result.stdout) == (1, expected_output())


@contextlib.contextmanager
def half_way(names):
    """A run with two workers that has written some records, and waits for more of its list."""
    command = [*COMMAND, "detect", "-", "-j2", "-o", "out"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, start_new_session=True) as process:
        try:
            process.stdin.write("".join(f"{name}\n" for name in names[:40]).encode())
            process.stdin.flush()
            deadline = time.monotonic() + 120
            while not Path("out").exists() or Path("out").read_bytes().count(b"\n") < 4:
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.02)
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def test_resume_after_kill_9(names):
    with half_way(names) as process:
        assert "another run" in invoke("detect", "in", "-o", "out", "--resume").stderr
        process.kill()
        process.communicate(timeout=60)  # returns only when the workers, which share its pipes, have gone too
    assert invoke("detect", "in", "-j1", "-o", "out", "--resume").exit_code == 1
    assert Path("out").read_bytes() == expected_output()


def test_ctrl_c_ends_cleanly(names):
    with half_way(names) as process:
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(timeout=60) == 130
        assert b"Traceback" not in process.stderr.read()
    assert expected_output().startswith(Path("out").read_bytes())


@pytest.mark.parametrize("options", [[], ["--format", "csv"], ["--format", "coco"], ["--list", "with-text"]])
def test_resume_from_any_point(names, options):
    call = ["detect", *names[:5], names[1], "-j1", *options, "-o", "out"]
    invoke(*call)
    journal = Path("out.progress" if options else "out")
    complete, records = Path("out").read_bytes(), journal.read_bytes()
    line_ends = [index + 1 for index, byte in enumerate(records) if byte == ord("\n")]
    for length in [0, 3, line_ends[2] - 1, line_ends[3] + 20, *line_ends[2:]]:
        Path("out").write_bytes(complete[:17])
        journal.write_bytes(records[:length])
        assert invoke(*call, "--resume").exit_code == 1
        assert Path("out").read_bytes() == complete


def test_resume_keeps_every_record_and_searches_only_new_files(names):
    invoke("detect", names[1], names[4], "-j1", "-o", "out")
    Path(names[1]).write_bytes(b"would now fail")
    assert invoke("detect", names[0], names[1], "-j1", "-o", "out", "--resume").exit_code == 0
    assert sorted(record["path"] for record in records_in(Path("out").read_text())) == [*names[:2], names[4]]


def test_a_closed_pipe_ends_quietly(names):
    reading, writing = os.pipe()
    os.close(reading)
    result = run("detect", *names[4:], "-j2", stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("options", [[], ["-o", "/dev/full"]])
def test_a_full_disk_ends_with_one_line(names, options):
    with Path("/dev/full").open("wb") as full:
        result = run("detect", *names[4:], "-j2", *options, stdout=full)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert b"No space left" in line


def test_progress_goes_to_a_terminal_only(names):
    import termios

    controller, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    result = run("detect", *names[4:9], "-j1", stderr=terminal)
    os.close(terminal)
    assert b" files/s" in os.read(controller, 10_000)
    os.close(controller)
    assert len(records_in(result.stdout)) == 5


class CrashingJob:
    def run(self, item):
        if item.path in ("7", "30"):
            os._exit(1)
        return [{"path": item.path}]


def test_a_file_that_kills_its_worker_fails_alone():
    results = run_in_workers(CrashingJob(), (Input(str(number)) for number in range(80)), workers=2)
    outcomes = [(record["path"], "error" in record) for [record] in results]
    assert outcomes == [(str(number), number in (7, 30)) for number in range(80)]


def test_workers_read_only_a_little_ahead():
    inputs = iter([Input("a")] * 5000)
    with contextlib.closing(run_in_workers(CrashingJob(), inputs, workers=2)) as results:
        for _ in range(500):
            next(results)
    assert len(list(inputs)) > 4300


def test_a_large_folder_is_not_held_in_memory():
    Path("large").mkdir()
    for number in range(3000):
        os.link("in/00.png", f"large/{number:0200}.png")
    next(InputFinder().find(["in"]))  # imports what it needs
    tracemalloc.start()
    count = sum(1 for _ in InputFinder().find(["large"]))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 3000
    assert peak < 3000 * 200 / 4


@pytest.mark.parametrize(
    ("quota", "expected"), [("max 100000", 8), ("250000 100000", 3), ("9900000 100000", 8)]
)
def test_jobs_follow_the_affinity_and_a_containers_quota(monkeypatch, quota, expected):
    Path("cpu.max").write_text(quota)
    monkeypatch.setattr(cores, "CPU_QUOTA_FILE", Path("cpu.max"))
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    assert cores.usable_cores() == expected
