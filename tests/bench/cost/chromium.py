"""Measures the cost of naming Debian's chromium: 236 MB of code with few symbols or FDEs."""

import os
import re
import runpy
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from meter import PERF_RECORD, PERF_REPORT, SOURCE, Bench, Command, Cost, Metered, background
from meter import descendants_of, measure, median

START_SECONDS = 4
RECORDED_SECONDS = 10
WARM_UP_SECONDS = 10

MAX_RATIO = 5
MAX_MIB = 100
MAX_PERCENT_OF_CPU = 2


@contextmanager
def busy_browser() -> Iterator[None]:
    flags = runpy.run_path(str(SOURCE / "tests/browser.py"))["flags"]()
    page = Path(__file__).with_name("busy.html").as_uri()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # Without a debugging port, a headless browser exits once the page has loaded.
        options = [f"--user-data-dir={profile}", "--remote-debugging-port=0"]
        with background("chromium", *flags, *options, page):
            time.sleep(START_SECONDS)
            yield


def cpu_seconds(pids: list[int]) -> float:
    """Includes the children that these processes have waited for."""
    ticks = 0
    for pid in pids:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def share_of_cpu(bench: Bench) -> float:
    """Returns the percentage of a CPU that kprof -I 1 uses, once it is warm."""
    profiler = Metered([bench.kprof, "-I", 1])
    time.sleep(WARM_UP_SECONDS)
    # A worker that serves one interval is counted through its parent, once it has ended.
    pids = descendants_of(profiler.process.pid)
    time.sleep(0.5)
    pids = [pid for pid in descendants_of(profiler.process.pid) if pid in pids]
    before = cpu_seconds(pids)
    time.sleep(round(bench.seconds))
    used = cpu_seconds(pids) - before
    profiler.interrupt()
    profiler.finish()
    return 100 * used / round(bench.seconds)


def compare(bench: Bench, recording: Path, ours: list[str], theirs: list[str]) -> tuple[Cost, Cost]:
    commands: list[Command] = [
        [bench.kprof, "report", recording, *ours],
        [*PERF_REPORT, recording, *theirs],
    ]
    turns = [[measure(*command) for command in commands] for _ in range(3 * bench.runs)]
    kprof, perf = map(median, zip(*turns))
    print(f"  {' '.join(ours) or 'full report':14}", end="")
    print(f"{kprof.cpu:8.3f}{perf.cpu:8.3f}{kprof.memory:8.0f}{perf.memory:8.0f}")
    return kprof, perf


def count_functions(bench: Bench, recording: Path) -> int:
    table = bench.directory / "chromium.tsv"
    measure(bench.kprof, "report", recording, "-f", "tsv", "-o", table)
    return len(re.findall(r"\tchromium\tsub_", table.read_text()))


def run(bench: Bench) -> None:
    recording = bench.directory / "chromium.data"
    with busy_browser():
        Metered([*PERF_RECORD, "-a", "-o", recording, "sleep", RECORDED_SECONDS]).finish()
        percent = share_of_cpu(bench)
    functions = count_functions(bench, recording)
    if not functions:
        sys.exit("chromium has no hits in unnamed functions")

    print(f"\nChromium, with hits in {functions:,} functions that have no symbol")
    print(f"  {'':14}{'kprof s':>8}{'perf s':>8}{'MiB':>8}{'MiB':>8}")
    ours, theirs = compare(bench, recording, ["--by", "module"], ["--sort", "dso"])
    full, perf = compare(bench, recording, [], [])
    bench.judge(f"by module: {ours.cpu / theirs.cpu:.2f}x perf's time", ours.cpu <= theirs.cpu)
    ratio = full.cpu / perf.cpu
    bench.judge(f"full: {ratio:.1f}x perf's time; want at most {MAX_RATIO}x", ratio <= MAX_RATIO)
    bench.judge(f"full: at most {MAX_MIB} MiB", full.memory <= MAX_MIB)
    bench.judge(
        f"-I 1 takes {percent:.1f}% of a CPU; want under {MAX_PERCENT_OF_CPU}%",
        percent < MAX_PERCENT_OF_CPU,
    )
    recording.unlink()
