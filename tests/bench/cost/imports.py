"""Compares kprof report with perf report, on recordings of a million samples of a compiler."""

import json
import os
import subprocess
from pathlib import Path

from meter import CPUS, PERF_REPORT, SOURCE, Bench, measure, median

SAMPLES = 1_000_000
FREQUENCY = 40_000
TARGET_RATIO = 3


def hits_in(kprof: Path, recording: Path) -> int:
    command = [str(kprof), "report", "-q", "-f", "json", "--by", "event", str(recording)]
    return int(json.loads(subprocess.check_output(command))["summary"]["hits"])


def record(recording: Path, *options: str) -> None:
    """Runs one compile loop per CPU, each until it has used the CPU time for its samples."""
    ticks = SAMPLES * 21 // 20 * os.sysconf("SC_CLK_TCK") // FREQUENCY // CPUS
    work = f"""while [ "$(awk '{{print $16 + $17}}' /proc/$$/stat)" -lt {ticks} ]; do
        gcc -O2 -D_GNU_SOURCE -Ilib -S -o /dev/null lib/space/process/tasks.c || exit; done"""
    partial = recording.with_suffix(".partial")
    command = ["perf", "record", "-qN", "-e", "cpu-clock", "-F", str(FREQUENCY), *options]
    command += ["-o", str(partial), "xargs", f"-P{CPUS}", "-n1", "sh", "-c", work]
    subprocess.run(command, input=b"job " * CPUS, cwd=SOURCE, check=True)
    partial.rename(recording)


def run(bench: Bench) -> None:
    """Reuses earlier recordings. perf report is so slow on callchains that the case runs once."""
    for name, options, runs in (("flat", (), bench.runs), ("chains", ("-g",), 1)):
        recording = bench.directory / f"{name}.data"
        if not recording.exists():
            record(recording, *options)
        perf = (*PERF_REPORT, recording)
        pairs = [(measure(bench.kprof, "report", recording), measure(*perf)) for _ in range(runs)]
        ours, theirs = map(median, zip(*pairs))
        print(f"\nA recording, {name}: {hits_in(bench.kprof, recording):,} samples")
        print(f"  kprof {ours.cpu:8.2f} s{ours.memory:7.0f} MiB")
        print(f"  perf  {theirs.cpu:8.2f} s{theirs.memory:7.0f} MiB")
        ratio = theirs.cpu / ours.cpu
        bench.judge(
            f"{name} read {ratio:.1f}x as fast; want {TARGET_RATIO}x", ratio >= TARGET_RATIO
        )
