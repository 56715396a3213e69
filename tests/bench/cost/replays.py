"""Times kprof report on synthetic streams, each at a tenth of its size and at full size."""

import subprocess
from typing import NamedTuple

from meter import MEMORY_CAP_MIB, Bench, Cost, measure, median

TARGET_RATE = 3_000_000

# The allowed growth in time for ten times the input. It is above 10 because less of a large input
# fits in the CPU's caches.
MAX_GROWTH = 15


class Shape(NamedTuple):
    """The arguments of stream.c."""

    samples: int = 1_000_000
    cpus: int = 8
    processes: int = 16
    mappings: int = 8
    addresses: int = 2_000
    depth: int = 0


PAIRS = {
    "samples": (Shape(), Shape(10_000_000)),
    "CPUs": (Shape(cpus=26, processes=26), Shape(10_000_000, cpus=256, processes=256)),
    "processes": (Shape(processes=10_000), Shape(10_000_000, processes=100_000)),
    "mappings": (Shape(mappings=6_500), Shape(10_000_000, mappings=65_000)),
    "no repeats": (
        Shape(200_000, processes=110_000, addresses=10**9, depth=8),
        Shape(2_000_000, processes=1_100_000, addresses=10**9, depth=8),
    ),
}


def replay(bench: Bench, shape: Shape, runs: int) -> Cost:
    stream, report = bench.directory / "stream.data", bench.directory / "stream.txt"
    with stream.open("wb") as out:
        subprocess.run([bench.generator, *map(str, shape)], stdout=out, check=True)
    cost = median(measure(bench.kprof, "report", "-o", report, stream) for _ in range(runs))
    stream.unlink()
    if f" {shape.samples:,} busy hits" not in " ".join(report.read_text().split()):
        bench.judge(f"all {shape.samples:,} samples are counted", False)
    return cost


def run(bench: Bench) -> None:
    print(
        f"\n{'Replay':12}{'1x s':>8}{'MiB':>6}{'10x s':>8}{'MiB':>6}{'growth':>8}{'samples/s':>12}"
    )
    rates, growths, peaks = {}, [], []
    for name, (small, large) in PAIRS.items():
        tenth, whole = replay(bench, small, bench.runs), replay(bench, large, 1)
        rates[name] = large.samples / whole.cpu
        growths.append(whole.cpu / tenth.cpu)
        peaks.append(whole.memory)
        print(
            f"  {name:10}{tenth.cpu:8.2f}{tenth.memory:6.0f}{whole.cpu:8.2f}{whole.memory:6.0f}"
            f"{growths[-1]:8.1f}{rates[name]:12,.0f}",
            flush=True,
        )
    bench.judge(f"over {TARGET_RATE:,} flat samples a second", rates["samples"] > TARGET_RATE)
    bench.judge(f"10x takes at most {MAX_GROWTH}x the time", max(growths) <= MAX_GROWTH)
    bench.judge(f"replays stay under {MEMORY_CAP_MIB} MiB", max(peaks) < MEMORY_CAP_MIB)
