"""Measures how fast kprof wakeups counts, and what it costs for each wakeup.

usage: wakeups.py KPROF [ROUNDS]

On each CPU, two threads wake each other as fast as they can: without kprof, under kprof without
stacks, and under kprof with stacks. The rate is per second of elapsed time, so the machine must be
quiet. Exits 1 unless kprof counts, or reports as lost, every wait that the kernel counted.
"""

import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "workloads/woken.c"


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(name: str, watcher: list[str], workload: list[str]) -> bool:
    before = cpu_seconds_of_children()
    cpus = " ".join(map(str, os.sched_getaffinity(0)))
    on_each_cpu = f'for cpu in {cpus}; do taskset -c $cpu "$@" & done; wait'
    timed = ["bash", "-c", f'TIMEFORMAT="took %R %U %S"; time ({on_each_cpu})', "-", *workload]
    environment = os.environ | {"LC_ALL": "C"}
    result = subprocess.run(
        [*watcher, *timed], capture_output=True, text=True, check=True, env=environment
    )
    in_all = cpu_seconds_of_children() - before
    blocks = sum(map(int, re.findall(r"^blocked \w+ (\d+)", result.stderr, re.M)))
    elapsed, *modes = map(float, re.findall(r"^took (.*)", result.stderr, re.M)[0].split())
    own = sum(modes)
    rows = re.findall(r'^(?:\{"wakeups":)?(\d+)\b.*\bp[io]ng\b', result.stdout, re.M)
    counted = sum(map(int, rows))
    losses = re.findall(r"([\d,]+) waits? w\w+ lost", result.stderr)
    lost = sum(int(count.replace(",", "")) for count in losses)
    costs = f"{1e6 * own / blocks:9.1f} {1e6 * (in_all - own) / blocks:9.1f}"
    print(f"{name:7} {blocks:9,} {counted:9,} {lost:9,} {blocks / elapsed:10,.0f} {costs}")
    return not watcher or counted + lost >= blocks


def main() -> int:
    if len(sys.argv) not in (2, 3) or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    watchers: dict[str, list[str]] = {
        "alone": [],
        "rows": [sys.argv[1], "wakeups", "-f", "tsv", "--"],
        "stacks": [sys.argv[1], "wakeups", "-f", "json", "--"],
    }
    with tempfile.TemporaryDirectory() as work:
        program = f"{work}/woken"
        subprocess.run(
            ["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", SOURCE, "-o", program], check=True
        )
        workload = [program, "rally", sys.argv[2] if len(sys.argv) == 3 else "200000"]
        print("            waits   counted      lost   a second us target  us kprof")
        met = [measure(name, watcher, workload) for name, watcher in watchers.items()]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
