"""Measures the cost of source lines, and their agreement with two implementations of addr2line.

usage: lines.py KPROF

The benchmark profiles a program that spends its time all over the C library, whose debug file must
be installed. It measures the time from the program's exit to kprof's exit. The cost is that time
with --by line minus that time with --by function, each the median of nine alternating runs. Exits 1
if the cost is over the target.
"""

import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
TARGET_SECONDS = 0.3
ROUNDS = 9


def seconds_to_report(kprof: str, program: Path, key: str) -> float:
    command = ["sh", "-c", '"$0" 1; date +%s.%N', str(program)]
    options = ["-q", "-u", "-F", "10000", "--by", key, "-o", str(program.with_name("report"))]
    ended = float(subprocess.check_output([kprof, *options, "--", *command]))
    return time.time() - ended


def compare(kprof: str, program: Path) -> None:
    options = ["-q", "-u", "-F", "10000", "-f", "json", "--annotate", "-z", "libc"]
    rows = json.loads(subprocess.check_output([kprof, *options, "--", program, "1"]))["rows"]
    if not any(row["file"] for row in rows):
        sys.exit("The C library has no source lines: install its debug file.")
    libc = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    for tool in "addr2line", "llvm-addr2line":
        count = len(importlib.import_module("addr2line").differences(rows, libc, tool))
        print(f"{tool} differs at {count:,} of {len(rows):,} addresses")


def main(kprof: str) -> int:
    sys.path.insert(0, str(TESTS))
    with tempfile.TemporaryDirectory() as work:
        source, program = TESTS / "workloads/chores.c", Path(work) / "chores"
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-o", program, source], check=True)
        compare(kprof, program)
        rounds = [
            [seconds_to_report(kprof, program, key) for key in ("function", "line")]
            for _ in range(ROUNDS)
        ]
    without, with_lines = (statistics.median(each) for each in zip(*rounds))
    print(f"the report takes {without:.3f} s, and lines add {with_lines - without:.3f} s")
    return int(with_lines - without > TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
