"""Compares kprof with perf and samply, run in turn on the same workload at the same rate.

The workload is never a child of the profiler, so the measured cost is the profiler's alone. The
profiler's command is a cat that reads a FIFO. Opening the FIFO starts the interval, and closing the
FIFO ends it.
"""

import errno
import os
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

from meter import CPUS, MEMORY_CAP_MIB, PERF_RECORD, PERF_REPORT, RATE, Bench, Command, Cost
from meter import Failure, Metered, background, measure, median

HERE = Path(__file__).parent
LONG_RUN = 10  # as a multiple of the interval
SAMPLY_START_SECONDS = 0.5

Work = Callable[[], None]


@contextmanager
def busy_machine() -> Iterator[int]:
    """Runs Python on one CPU and shell pipelines on the other CPUs. Yields the pid of Python."""
    pipeline = "while :; do tar c -C /usr include | gzip -1 | sha256sum; done &"
    with background("sh", "-c", pipeline * max(CPUS - 1, 1) + "wait"):
        with background(sys.executable, HERE / "busy.py") as pid:
            time.sleep(0.5)
            yield pid


def around(bench: Bench, command: Command, work: Work) -> Cost:
    fifo = bench.directory / "interval"
    fifo.unlink(missing_ok=True)
    os.mkfifo(fifo)
    profiler = Metered([*command, "--", "cat", fifo])
    while not profiler.has_ended():
        try:
            writer = os.open(fifo, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            time.sleep(0.005)
            continue
        try:
            work()
        finally:
            os.close(writer)
        break
    return profiler.finish()


# Each profiler is given a pid to sample with stacks, or None for the whole system without stacks.


def kprof_command(bench: Bench, pid: int | None) -> Command:
    target: Command = ["-g", "-p", pid] if pid else ["-a"]
    return [bench.kprof, "-F", RATE, *target]


def with_kprof(bench: Bench, pid: int | None, work: Work) -> Cost:
    return around(bench, kprof_command(bench, pid), work)


def with_perf(bench: Bench, pid: int | None, work: Work, cheapest: bool = True) -> Cost:
    data = bench.directory / "perf.data"
    target: Command = ["--call-graph", "dwarf", "-p", pid] if pid else ["-a"]
    record = PERF_RECORD if cheapest else ["perf", "record", "-e", "cpu-clock", "-F", RATE]
    report = PERF_REPORT if cheapest else ["perf", "report", "--stdio", "-i"]
    cost = around(bench, [*record, "-o", data, *target], work).then(measure(*report, data))
    data.unlink()
    return cost


def with_samply(bench: Bench, pid: int | None, work: Work) -> Cost:
    """samply writes a symbolized file for its viewer. The viewer's cost is not counted."""
    assert bench.samply and pid
    options: Command = ["-s", "--unstable-presymbolicate", "-o", bench.directory / "samply.json"]
    profiler = Metered([bench.samply, "record", "-r", RATE, "-p", pid, *options])
    time.sleep(SAMPLY_START_SECONDS)
    if not profiler.has_ended():
        work()
        profiler.interrupt()
    return profiler.finish()


def show(name: str, cost: Cost) -> None:
    print(f"  {name:16}{cost.cpu:8.3f}{cost.delay:9.3f}{cost.memory:8.1f}", flush=True)


def compare(bench: Bench, title: str, pid: int | None, work: Work, wanted: Cost) -> Cost:
    """`wanted` says how many times less kprof should cost than perf. Returns kprof's cost."""
    turns = [(with_kprof(bench, pid, work), with_perf(bench, pid, work)) for _ in range(bench.runs)]
    ours, theirs = map(median, zip(*turns))
    print(f"\n{title:18}{'CPU s':>8}{'delay s':>9}{'MiB':>8}")
    show("kprof", ours)
    show("perf", theirs)
    if not pid:
        show("perf, default", with_perf(bench, pid, work, cheapest=False))
    if pid and bench.samply:
        try:
            show("samply", with_samply(bench, pid, work))
        except Failure as failure:
            print(textwrap.indent(str(failure), "  "))
    for what, mine, perfs, ratio in zip(("CPU time", "delay", "memory"), ours, theirs, wanted):
        gain = perfs / mine
        bench.judge(f"{title}: {gain:.1f}x less {what}; want {ratio:g}x", gain >= ratio)
    return ours


def steady(bench: Bench) -> None:
    """The long runs come last, so that no other profiler runs during a comparison."""
    seconds = bench.seconds * LONG_RUN
    with busy_machine() as pid, ThreadPoolExecutor() as pool:
        kinds = (("Flat", None, Cost(8, 10, 2)), ("Stacks", pid, Cost(6, 10, 2)))
        usual = [
            compare(bench, title, target, lambda: time.sleep(bench.seconds), wanted).memory
            for title, target, wanted in kinds
        ]

        long_runs = [Metered([*kprof_command(bench, each), "-t", seconds]) for _, each, _ in kinds]
        ends = pool.map(partial(Metered.finish, after=seconds), long_runs)
        print(f"\nOver {seconds:g} s")
        for (title, _, _), short, long in zip(kinds, usual, ends):
            bench.judge(
                f"{title}: {long.memory:.1f} MiB; want under twice {short:.1f}, and the cap",
                long.memory < min(2 * short, MEMORY_CAP_MIB),
            )


def in_parallel(copies: int, *command: str | Path) -> None:
    for job in [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(copies)]:
        if job.wait():
            sys.exit(f"{command[0]} failed")


def builds(bench: Bench) -> None:
    """Most of Debian's clang is in libLLVM, which is stripped and has over 100 MB."""
    job = ("-O2", "-c", "-o", "/dev/null", HERE / "job.cc")
    compare(bench, "C++ build", None, lambda: in_parallel(CPUS, "g++", *job), Cost(1, 1, 1))
    compare(bench, "Large library", None, lambda: in_parallel(1, "clang++", *job), Cost(1, 1, 1))
