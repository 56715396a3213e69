"""Measures the outputs that need the most memory, on profiles whose bins are nearly full."""

import subprocess
from pathlib import Path

from meter import MEMORY_CAP_MIB, Bench, measure, median
from replays import Shape

# The first two fill the bins without reaching the limit, at which rare stacks would be dropped.
FULL = Shape(120_000, processes=1_000, addresses=200_000, depth=8)
WIDE = Shape(500_000, processes=500_000, addresses=100_000, depth=1)
PAST_LIMIT = Shape(2_000_000, processes=1_100_000, addresses=10**9, depth=8)

# Each word that is the name of a profile is replaced by its path.
CASES = [
    "report paths --inline",
    "report paths --inline --annotate",
    "report paths --inline -f svg",
    "report paths --inline -f folded",
    "report paths --inline -f html",
    "report paths --inline -f tsv --by bucket,line",
    "diff paths paths --inline -f svg",
    "diff paths paths --inline -f folded",
    "report full -f svg --by thread",
    "report wide",
    "report wide -f html",
    "report wide -f svg --by thread",
    "report wide --by thread",
    "report wide -f json --by thread,function",
    "report wide wide past-limit",
    "diff wide wide",
    "diff wide wide -f svg",
    "diff past-limit past-limit",
]


def save_stream(bench: Bench, name: str, shape: Shape) -> Path:
    stream, saved = bench.directory / "stream.data", bench.directory / f"{name}.kprof"
    with stream.open("wb") as out:
        subprocess.run([bench.generator, *map(str, shape)], stdout=out, check=True)
    measure(bench.kprof, "report", "-w", saved, stream)
    stream.unlink()
    return saved


def save_paths(bench: Bench) -> Path:
    """Samples 3,000 functions with inlined calls, whose stacks hardly ever repeat."""
    program, saved = bench.compile("tests/workloads/paths.c", "-g"), bench.directory / "paths.kprof"
    measure(bench.kprof, "-g", "--inline", "-F", 5000, "-w", saved, "--", program, 6, 30)
    return saved


def run(bench: Bench) -> None:
    shapes = {"full": FULL, "wide": WIDE, "past-limit": PAST_LIMIT}
    profiles = {name: save_stream(bench, name, shape) for name, shape in shapes.items()}
    profiles["paths"] = save_paths(bench)
    print(f"\n{'Format':50}{'s':>8}{'MiB':>6}")
    peaks = []
    for case in CASES:
        words = [profiles.get(word, word) for word in case.split()]
        cost = median(measure(bench.kprof, *words) for _ in range(bench.runs))
        peaks.append(cost.memory)
        print(f"  {case:48}{cost.cpu:8.2f}{cost.memory:6.0f}", flush=True)
    for path in profiles.values():
        path.unlink()
    bench.judge(f"every format stays under {MEMORY_CAP_MIB} MiB", max(peaks) < MEMORY_CAP_MIB)
