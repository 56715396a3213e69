"""Measures what a process costs, and prints figures beside their targets."""

import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple, Sequence

MIB = 1 << 20
POLL_SECONDS = 0.002
SOURCE = Path(__file__).resolve().parents[3]
CPUS = len(os.sched_getaffinity(0))

# The limit that kprof-limits(7) states.
MEMORY_CAP_MIB = 256

Command = Sequence[str | Path | float]

RATE = 997

# perf's cheapest options.
PERF_RECORD: Command = ["perf", "record", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F", RATE]
PERF_REPORT: Command = ["perf", "report", "--stdio", "--no-inline", "-i"]


class Cost(NamedTuple):
    cpu: float  # seconds, user and system
    delay: float  # seconds from the end of the interval until the report is written
    memory: float  # MiB

    def then(self, later: "Cost") -> "Cost":
        return Cost(self.cpu + later.cpu, self.delay + later.delay, max(self.memory, later.memory))


def median(costs: Iterable[Cost]) -> Cost:
    return Cost(*(statistics.median(column) for column in zip(*costs)))


def children_of(pid: int) -> list[int]:
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def descendants_of(pid: int) -> list[int]:
    try:
        return [each for child in children_of(pid) for each in (child, *descendants_of(child))]
    except OSError:
        return []


def pss_of(pids: list[int]) -> int:
    """Returns the total PSS of several processes; or 0 for one, since its RSS is larger."""
    try:
        texts = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids[1:] and pids]
    except OSError:
        return 0
    return 1024 * sum(int(size) for text in texts for size in re.findall(r"\nPss: +(\d+)", text))


class Failure(Exception):
    """A program failed. The message includes its standard error."""


class Metered:
    """A running process whose cost is being measured.

    It is a child of time(1), because Linux counts the RSS of a parent in the peak of its child.
    """

    def __init__(self, command: Command):
        self.errors = tempfile.TemporaryFile()
        self.peak = tempfile.NamedTemporaryFile()
        self.words = [str(word) for word in command]
        self.process = subprocess.Popen(
            ["/usr/bin/time", "--quiet", "--format=%M", "--output", self.peak.name, *self.words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=self.errors,
        )

    def interrupt(self) -> None:
        os.kill(children_of(self.process.pid)[0], signal.SIGINT)

    def has_ended(self) -> bool:
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return os.waitid(os.P_PID, self.process.pid, flags) is not None

    def finish(self, after: float = 0) -> Cost:
        """Waits for the process to exit. The measured interval ends in `after` seconds."""
        time.sleep(after)
        start, peak = time.monotonic(), 0
        while not self.has_ended():
            peak = max(peak, pss_of(descendants_of(self.process.pid)))
            time.sleep(POLL_SECONDS)
        delay = time.monotonic() - start
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        with self.errors:
            self.errors.seek(0)
            if self.process.returncode:
                raise Failure(f"{self.words[0]} failed:\n{self.errors.read().decode().strip()}")
        with self.peak:
            memory = max(peak, int(self.peak.read()) * 1024) / MIB
        return Cost(usage.ru_utime + usage.ru_stime, delay, memory)


@contextmanager
def background(*command: str | Path) -> Iterator[int]:
    """Runs a command, and ends its whole process group afterwards."""
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    )
    try:
        yield process.pid
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def measure(*command: str | Path | float) -> Cost:
    return Metered(command).finish()


@dataclass
class Bench:
    """The settings and results that the benchmark cases share."""

    kprof: Path
    generator: Path
    samply: Path | None
    directory: Path
    seconds: float
    runs: int
    missed: list[str] = field(default_factory=list)

    def compile(self, source: str, *flags: str) -> Path:
        """`source` is relative to the top of the tree."""
        program = self.directory / Path(source).stem
        options = ["-O2", "-D_GNU_SOURCE", *flags]
        subprocess.run(["gcc", *options, SOURCE / source, "-o", program], check=True)
        return program

    def judge(self, target: str, met: bool) -> None:
        print(f"  {'met' if met else 'MISSED'}: {target}", flush=True)
        if not met:
            self.missed.append(target)
