"""Measures the time that sampling takes from the target, which no profiler's own CPU time shows.

A thread that has a CPU to itself adds up the gaps in its clock: see gaps.c. The profilers run on
other CPUs. Each turn measures the thread alone and under each profiler, so that a drift in the
machine's speed cancels out.
"""

import math
import os
import statistics
import subprocess
import sys
from typing import NamedTuple

from live import around
from meter import PERF_RECORD, RATE, Bench, Command

TURNS = 8  # for each run
RESOLUTION = 0.2  # percent


class Case(NamedTuple):
    title: str
    mode: str  # of gaps.c
    stack_size: int  # 0 for a flat profile of the whole system


CASES = [
    Case("Flat, user mode", "user", 0),
    Case("Flat, system calls", "kernel", 0),
    Case("Stacks of 8 KiB", "user", 8 << 10),
    Case("Stacks of 32 KiB", "user", 32 << 10),
]


class Estimate(NamedTuple):
    mean: float
    error: float  # two standard errors

    def __str__(self) -> str:
        return f"{self.mean:7.2f} +- {self.error:.2f}"


def difference(first: list[float], second: list[float]) -> Estimate:
    """Leaves out the highest and the lowest eighth, which the host of a VM may have disturbed."""
    changes = sorted(a - b for a, b in zip(first, second))
    cut = len(changes) // 8
    kept = changes[cut : len(changes) - cut]
    clamped = [min(max(change, kept[0]), kept[-1]) for change in changes]
    error = statistics.stdev(clamped) * math.sqrt(len(changes)) / len(kept)
    return Estimate(statistics.mean(kept), 2 * error)


def measure_case(bench: Bench, case: Case, cpu: int) -> dict[str, list[float]]:
    command = ["taskset", "-c", str(cpu), str(bench.generator.with_name("gaps")), case.mode]
    lost: dict[str, list[float]] = {"alone": [], "kprof": [], "perf": []}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as spinner:

        def spin(name: str) -> None:
            assert spinner.stdin and spinner.stdout
            print(file=spinner.stdin, flush=True)
            lost[name].append(float(spinner.stdout.readline()))

        size, pid = case.stack_size, spinner.pid
        ours: Command = ["--stack-size", size, "-p", pid] if size else ["-a"]
        theirs: Command = ["--call-graph", f"dwarf,{size}", "-p", pid] if size else ["-a"]
        data = bench.directory / "perf.data"
        for _ in range(TURNS * bench.runs):
            around(bench, [bench.kprof, "-F", RATE, *ours], lambda: spin("kprof"))
            spin("alone")
            around(bench, [*PERF_RECORD, "-o", data, *theirs], lambda: spin("perf"))
            data.unlink()
    return lost


def run(bench: Bench) -> None:
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2:
        sys.exit("the slowdown needs two CPUs")
    os.sched_setaffinity(0, cpus - {max(cpus)})
    print(f"\n{'Slowdown, %':22}{'kprof':>15}{'perf':>15}{'kprof - perf':>15}")
    excesses = []
    for case in CASES:
        lost = measure_case(bench, case, max(cpus))
        pairs = ("kprof", "alone"), ("perf", "alone"), ("kprof", "perf")
        ours, theirs, excess = (difference(lost[a], lost[b]) for a, b in pairs)
        print(f"  {case.title:20}{ours}{theirs}{excess}", flush=True)
        excesses.append(excess)
    os.sched_setaffinity(0, cpus)
    bench.judge(f"resolves {RESOLUTION}%", all(each.error <= RESOLUTION for each in excesses))
    bench.judge(
        f"no worse than perf, to within {RESOLUTION}%",
        all(each.mean <= RESOLUTION for each in excesses),
    )
