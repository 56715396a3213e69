"""Compares kprof with perf and samply, run in turn on the same workload at the same rate.

The workload is never a child of the profiler, so the measured cost is the profiler's alone. The
profiler's command is a cat that reads a FIFO. Opening the FIFO starts the interval, and closing the
FIFO ends it.
"""

import errno
import os
import signal
import statistics
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

from meter import CPUS, MEMORY_CAP_MIB, Bench, Command, Cost, Failure, Metered, measure, median

RATE = 997
HERE = Path(__file__).parent
LONG_RUN = 10  # as a multiple of the interval
SAMPLY_START_SECONDS = 0.5
SLOWDOWN_TURNS = 3  # for each run

Work = Callable[[], None]


@contextmanager
def background(*command: str | Path) -> Iterator[int]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True)
    try:
        yield process.pid
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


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


def with_perf(bench: Bench, pid: int | None, work: Work) -> Cost:
    data = bench.directory / "perf.data"
    target: Command = ["--call-graph", "dwarf", "-p", pid] if pid else ["-a"]
    record: Command = ["perf", "record", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F", RATE]
    cost = around(bench, [*record, "-o", data, *target], work)
    cost = cost.then(measure("perf", "report", "--stdio", "--no-inline", "-i", data))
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
        os.kill(profiler.process.pid, signal.SIGINT)
    return profiler.finish()


def show(name: str, cost: Cost) -> None:
    print(f"  {name:12}{cost.cpu:8.3f}{cost.delay:9.3f}{cost.memory:8.1f}", flush=True)


def compare(bench: Bench, title: str, pid: int | None, work: Work, ratio: int) -> tuple[Cost, Cost]:
    turns = [(with_kprof(bench, pid, work), with_perf(bench, pid, work)) for _ in range(bench.runs)]
    ours, theirs = map(median, zip(*turns))
    print(f"\n{title:14}{'CPU s':>8}{'delay s':>9}{'MiB':>8}")
    show("kprof", ours)
    show("perf", theirs)
    if pid and bench.samply:
        try:
            show("samply", with_samply(bench, pid, work))
        except Failure as failure:
            print(textwrap.indent(str(failure), "  "))
    gains = Cost(*(b / a for a, b in zip(ours, theirs)))
    bench.judge(f"{title}: {gains.cpu:.1f}x less CPU time; want {ratio}x", gains.cpu >= ratio)
    bench.judge(f"{title}: {gains.delay:.1f}x less delay; want {ratio}x", gains.delay >= ratio)
    return ours, theirs


def steady(bench: Bench) -> None:
    """To save time, the long runs overlap the short runs. They load each profiler equally."""
    seconds = bench.seconds * LONG_RUN
    with busy_machine() as pid, ThreadPoolExecutor() as pool:
        kinds = (("Flat", None, 5), ("Stacks", pid, 3))
        long_runs = [Metered([*kprof_command(bench, each), "-t", seconds]) for _, each, _ in kinds]
        ends = pool.map(partial(Metered.finish, after=seconds), long_runs)
        usual = []
        for title, target, ratio in kinds:
            ours, theirs = compare(bench, title, target, lambda: time.sleep(bench.seconds), ratio)
            bench.judge(f"{title}: no more memory than perf", ours.memory <= theirs.memory)
            usual.append(ours.memory)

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
    compare(bench, "C++ build", None, lambda: in_parallel(CPUS, "g++", *job), 1)
    compare(bench, "Large library", None, lambda: in_parallel(1, "clang++", *job), 1)


def slowdown(bench: Bench) -> None:
    """Measures how much each profiler slows a job that uses every CPU.

    The slowdown therefore includes the profiler's own CPU time. Much of the job runs in the kernel,
    where kprof records callchains and perf does not.
    """
    times: dict[str, list[float]] = {"nothing": [], "kprof": [], "perf": []}

    def timed(name: str) -> None:
        start = time.monotonic()
        in_parallel(CPUS, "dd", "if=/dev/zero", "of=/dev/null", "bs=4k", "count=2M")
        times[name].append(time.monotonic() - start)

    for _ in range(bench.runs * SLOWDOWN_TURNS):
        timed("nothing")
        with_kprof(bench, None, lambda: timed("kprof"))
        with_perf(bench, None, lambda: timed("perf"))
    middle = {name: statistics.median(each) for name, each in times.items()}
    quartiles = [statistics.quantiles(each) for each in times.values()]
    noise = max(upper - lower for lower, _, upper in quartiles) / middle["nothing"]
    ours, theirs = (middle[name] / middle["nothing"] - 1 for name in ("kprof", "perf"))
    print(f"\nSlowdown: kprof {ours:.1%}, perf {theirs:.1%}; interquartile range {noise:.1%}")
    bench.judge("no more slowdown than perf's, within the noise", ours <= theirs + noise)
