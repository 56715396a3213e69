"""Measures how much the ptrace sampler slows a program, and its error on a known split.

usage: slowdown.py KPROF [RUNS]

The program does a fixed amount of work and times itself. Runs with and without kprof alternate, so
that a drift in the machine's speed affects both. Exits 1 if the slowdown at the default rate is 5%
or more, or if a share is wrong by more than 5 percentage points. The machine must be quiet.

The benchmark then prints the shares of a server and a client that alternate about every 0.1 ms.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"
SERVER_SHARES = {"first": 25, "second": 25, "client": 50}
SECONDS_A_RUN = 5
TRUE_SHARE = 75
MOST_SLOWDOWN = 5
MOST_ERROR = 5


def seconds_for(command: list[str]) -> float:
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def heavy_share(report: Path) -> float:
    hits = {row["function"]: int(row["hits"]) for row in json.loads(report.read_text())["rows"]}
    return 100 * hits["heavy"] / (hits["heavy"] + hits["light"])


def measure(kprof: list[str], program: list[str], report: Path, runs: int) -> tuple[float, float]:
    """The median slowdown in percent, and the worst error in points."""
    slowdowns, errors = [], []
    for _ in range(runs):
        alone = seconds_for(program)
        traced = seconds_for([*kprof, "-f", "json", "-o", str(report), "--", *program])
        slowdowns.append(100 * (traced / alone - 1))
        errors.append(abs(heavy_share(report) - TRUE_SHARE))
    return statistics.median(slowdowns), max(errors)


def build(name: str, work: str) -> str:
    source, program = WORKLOADS / f"{name}.c", f"{work}/{name}"
    subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", source, "-o", program], check=True)
    return program


def show_server(kprof: str, server: str, runs: int) -> None:
    command = [kprof, "--sampler", "ptrace", "-f", "json", "--", server, str(SECONDS_A_RUN / 2)]
    for title, launcher in ("Server", list[str]()), ("Server, on one CPU", ["taskset", "-c", "0"]):
        shares = dict.fromkeys(SERVER_SHARES, 0.0)
        for _ in range(runs):
            report = subprocess.run([*launcher, *command], capture_output=True, check=True).stdout
            for row in json.loads(report)["rows"]:
                if row["function"] in shares:
                    shares[row["function"]] += row["percent"] / runs
        parts = (f"{name} {shares[name]:.0f}% for {true}%" for name, true in SERVER_SHARES.items())
        print(f"{title:20} {', '.join(parts)}")


def main() -> int:
    if len(sys.argv) not in (2, 3) or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    runs = int(sys.argv[2]) if len(sys.argv) == 3 else 5
    passed = True
    with tempfile.TemporaryDirectory() as work:
        program = build("fixed", work)
        rounds = str(round(1000 * SECONDS_A_RUN / seconds_for([program, "1000"])))
        for options in (list[str](), ["-g"]):
            kprof = [sys.argv[1], "--sampler", "ptrace", *options]
            slowdown, error = measure(kprof, [program, rounds], Path(work) / "report", runs)
            print(
                f"{' '.join(kprof[1:]):20} {slowdown:5.1f}% slower, {error:.1f} points out at worst"
            )
            passed &= slowdown < MOST_SLOWDOWN and error <= MOST_ERROR
        show_server(sys.argv[1], build("server", work), runs)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
