"""Measures what a process costs, and prints figures beside their targets."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterable, NamedTuple, Sequence

MIB = 1 << 20
POLL_SECONDS = 0.002
SOURCE = Path(__file__).resolve().parents[3]
CPUS = len(os.sched_getaffinity(0))

# The limit that kprof-limits(7) states.
MEMORY_CAP_MIB = 256

Command = Sequence[str | Path | float]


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


def pss_with_children(pid: int) -> int:
    """Returns the total PSS of a process and its children, or 0 if it has no children."""
    try:
        children = children_of(pid)
        texts = [Path(f"/proc/{p}/smaps_rollup").read_text() for p in children and [pid, *children]]
    except OSError:
        return 0
    return 1024 * sum(int(size) for text in texts for size in re.findall(r"\nPss: +(\d+)", text))


class Failure(Exception):
    """A program failed. The message includes its standard error."""


class Metered:
    """A running process whose cost is being measured."""

    def __init__(self, command: Command):
        self.errors = tempfile.TemporaryFile()
        self.words = [str(word) for word in command]
        self.process = subprocess.Popen(
            self.words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=self.errors
        )

    def has_ended(self) -> bool:
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return os.waitid(os.P_PID, self.process.pid, flags) is not None

    def finish(self, after: float = 0) -> Cost:
        """Waits for the process to exit. The measured interval ends in `after` seconds."""
        time.sleep(after)
        start, peak = time.monotonic(), 0
        while not self.has_ended():
            peak = max(peak, pss_with_children(self.process.pid))
            time.sleep(POLL_SECONDS)
        delay = time.monotonic() - start
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        with self.errors:
            self.errors.seek(0)
            if self.process.returncode:
                raise Failure(f"{self.words[0]} failed:\n{self.errors.read().decode().strip()}")
        memory = max(peak, usage.ru_maxrss * 1024) / MIB
        return Cost(usage.ru_utime + usage.ru_stime, delay, memory)


def measure(*command: str | Path | int) -> Cost:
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

    def judge(self, target: str, met: bool) -> None:
        print(f"  {'met' if met else 'MISSED'}: {target}", flush=True)
        if not met:
            self.missed.append(target)
