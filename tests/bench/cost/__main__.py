"""Measures the cost of kprof, perf and samply. Exits 1 if kprof misses a target.

It needs the right to sample the whole system, and a machine that is otherwise quiet.
"""

import argparse
import os
import signal
import sys
from pathlib import Path

import chromium
import events
import formats
import imports
import live
import replays
import target
from meter import Bench

CASES = {
    "steady": live.steady,
    "builds": live.builds,
    "chromium": chromium.run,
    "slowdown": target.run,
    "events": events.run,
    "formats": formats.run,
    "replays": replays.run,
    "imports": imports.run,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/run cost", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--only", action="append", choices=CASES, help="repeatable; default all")
    parser.add_argument("--seconds", type=float, default=30, help="of a steady run; default 30")
    parser.add_argument("--runs", type=int, default=3, help="to take the median of; default 3")
    parser.add_argument("--samply", type=Path, help="where it is; without this it is left out")
    options = parser.parse_args()

    build = options.build.resolve()
    kprof, generator, directory = build / "kprof", build / "tests/stream", build / "cost"
    directory.mkdir(exist_ok=True)
    os.environ["PERF_BUILDID_DIR"] = str(directory / "cache")
    os.environ.pop("DEBUGINFOD_URLS", None)
    # A background job ignores SIGINT, and the profilers would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    bench = Bench(kprof, generator, options.samply, directory, options.seconds, options.runs)
    for name in options.only or CASES:
        CASES[name](bench)
    print(f"\n{len(bench.missed)} missed" if bench.missed else "\nAll targets were met")
    return 1 if bench.missed else 0


sys.exit(main())
