"""Measures how many 1 ms intervals kprof stat and perf stat deliver, and at what cost.

usage: ticks.py KPROF [SECONDS]

The tools run in turn, count the same events on the whole system, and write CSV to a file, first on
an idle machine and then with every CPU busy. The cost is the tool's own user and kernel time,
including start-up. Exits 1 unless, in the median run, kprof delivers 98% of its intervals at a
lower cost than perf. On the busy machine perf misses most intervals, so that case compares the cost
per reading.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

EVENTS = "cpu-clock,context-switches,page-faults"
ROUNDS = 3
TARGET_PERCENT = 98


class Result(NamedTuple):
    delivered: float  # percent of the intervals
    cost: float  # percent of a CPU

    @property
    def microseconds_each(self) -> float:
        return 1000 * self.cost / self.delivered


def measure(command: list[str], output: Path, seconds: float) -> Result:
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    if status:
        sys.exit(f"{command[0]} failed")
    fields = (line.split(",")[0].strip() for line in output.read_text().splitlines())
    times = {float(field) for field in fields if field[:1].isdigit()}
    delivered = min(len(times) / (max(times) * 1000), 1)
    return Result(100 * delivered, 100 * (usage.ru_utime + usage.ru_stime) / seconds)


def compare(kprof: str, seconds: float, output: Path) -> dict[str, Result]:
    shared = ["-a", "-e", EVENTS, "-o", str(output), "--", "sleep", str(seconds)]
    commands = {
        "kprof": [kprof, "stat", "-q", "-I", "1ms", "-f", "csv", *shared],
        "perf": ["perf", "stat", "-I", "1", "-x", ",", *shared],
    }
    results: dict[str, list[Result]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            results[name].append(measure(command, output, seconds))
    return {
        name: Result(*(statistics.median(each) for each in zip(*runs)))
        for name, runs in results.items()
    }


def main() -> int:
    if len(sys.argv) not in (2, 3) or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    seconds = float(sys.argv[2]) if len(sys.argv) == 3 else 5
    met = True
    print("machine  tool   delivered     CPU  us a reading")
    for machine, loops in (("idle", 0), ("busy", os.cpu_count() or 1)):
        spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(loops)]
        try:
            with tempfile.TemporaryDirectory() as work:
                results = compare(sys.argv[1], seconds, Path(work) / "rows")
        finally:
            for spinner in spinners:
                spinner.kill()
                spinner.wait()
        for name, result in results.items():
            shares = f"{result.delivered:8.1f}% {result.cost:6.2f}%"
            print(f"{machine:8} {name:6} {shares} {result.microseconds_each:13.1f}")
        ours, theirs = results["kprof"], results["perf"]
        met &= ours.delivered >= TARGET_PERCENT
        met &= (
            ours.microseconds_each < theirs.microseconds_each if loops else ours.cost < theirs.cost
        )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
