"""Checks the driver that kprof guesses for built-in kernel code against a vmlinux with DWARF.

usage: guess.py BUILD-DIRECTORY VMLINUX

VMLINUX comes from one of Debian's linux-image-*-amd64-dbg packages. The same kernel is booted under
QEMU, so the guess uses only what every machine has: kallsyms and /sys. A guess is right if source
paths give exactly the same driver name. It is scored by the bytes of the kernel's code, and by the
hits of some loads. Exits 1 below either target.
"""

import bisect
import importlib
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Iterator, NamedTuple

TESTS = Path(__file__).resolve().parents[1]
BYTES_TARGET = 90
HITS_TARGET = 97
MISTAKES_LISTED = 20

LOADS = "stat mmap faults eventfd pipe unix tcp udp epoll futex fork proc random signals yield"
SCRIPT = f"""
owners > guess
ip link set lo up
mkdir /tmp/tmpfs /tmp/ext4
mount -t tmpfs tmpfs /tmp/tmpfs
insmod /opt/brd.ko rd_nr=1 rd_size=65536; mke2fs /dev/ram0; mount -t ext4 /dev/ram0 /tmp/ext4
kprof -w loads.kprof -- kernel_loads 2 {LOADS} tmpfs=/tmp/tmpfs/file ext4=/tmp/ext4/file
"""

# The frames beyond these belong to the code that was interrupted.
SOFTIRQ_ENTRIES = ("handle_softirqs", "__do_softirq")


class Run(NamedTuple):
    start: int
    end: int
    name: str
    role: str
    path: str


def parse(listing: str) -> list[Run]:
    rows = (line.split("\t") for line in listing.splitlines())
    return sorted(Run(int(start), int(end), *texts) for start, end, *texts in rows)


def run_guest(build: Path, release: str, work: Path) -> Path:
    """Returns a directory with the guessed ranges and a profile of the loads."""
    sys.path[:0] = [str(TESTS), str(TESTS / "guests")]
    machine, modules = map(importlib.import_module, ("machine", "modules"))
    kernel = machine.unpack(f"linux-image-{release}")
    loads = work / "kernel_loads"
    source = TESTS / "workloads/kernel_loads.c"
    subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", source, "-o", loads], check=True)
    programs = [build / "tests/owners", build / "kprof", loads]
    programs += modules.stock_modules(kernel, ["brd"], work)
    return Path(machine.boot(kernel, SCRIPT, programs, work, cpus=1).directory)


def overlaps(guesses: list[Run], sources: list[Run]) -> Iterator[tuple[Run, Run, int]]:
    starts = [source.start for source in sources]
    for guess in guesses:
        first = max(bisect.bisect_right(starts, guess.start) - 1, 0)
        for source in sources[first : bisect.bisect_left(starts, guess.end)]:
            yield guess, source, max(min(guess.end, source.end) - max(guess.start, source.start), 0)


def score_bytes(guesses: list[Run], sources: list[Run]) -> float:
    guessed = 0
    mistakes: Counter[tuple[str, str]] = Counter()
    for guess, source, size in overlaps(guesses, sources):
        guessed += size
        if guess.name != source.name:
            mistakes[guess.name, source.path] += size

    for (name, path), size in mistakes.most_common(MISTAKES_LISTED):
        print(f"{size:9,} bytes of {path} taken for {name}")
    text = sum(source.end - source.start for source in sources)
    right = 100 - 100 * mistakes.total() / guessed
    print(f"bytes: {100 * guessed / text:.1f}% have a guess, and {right:.1f}% of those are right\n")
    return right


def true_driver(frames: list[str], sources: list[Run]) -> tuple[str, str]:
    """The innermost driver, or else the innermost service; and the frame that decided."""
    service = None
    for frame in frames:
        if frame.startswith("["):
            return frame[1:-1], frame
        offset, function = frame.split()
        source = sources[bisect.bisect_right(sources, int(offset), key=lambda run: run.start) - 1]
        role = source.role if int(offset) < source.end else "helper"
        if role == "driver":
            return source.name, function
        if role == "service":
            service = service or (source.name, function)
        if function in SOFTIRQ_ENTRIES:
            break
    return service or ("[kernel]", frames[0].split()[-1])


def score_hits(listing: str, sources: list[Run]) -> float:
    hits: Counter[str] = Counter()
    guessed: Counter[str] = Counter()
    wrong: Counter[str] = Counter()
    mistakes: Counter[tuple[str, str, str]] = Counter()
    for line in listing.splitlines():
        count, load, guess, *frames = line.split("\t")
        truth, function = true_driver(frames, sources)
        hits[load] += int(count)
        guessed[load] += int(count) if guess else 0
        if guess and guess != truth:
            wrong[load] += int(count)
            mistakes[truth, function, guess] += int(count)

    for (truth, function, guess), total in mistakes.most_common(MISTAKES_LISTED):
        print(f"{total:9,} hits of {truth}, in {function}, taken for {guess}")
    for load in sorted(load for load in guessed if guessed[load] >= 100):
        share = 100 - 100 * wrong[load] / guessed[load]
        print(f"{load:10} {guessed[load]:6,} of {hits[load]:6,} hits guessed, {share:5.1f}% right")
    right = 100 - 100 * wrong.total() / guessed.total()
    share = 100 * guessed.total() / hits.total()
    print(
        f"hits: {share:.1f}% of {hits.total():,} have a guess, and {right:.1f}% of those are right"
    )
    return right


def main(build: Path, vmlinux: Path) -> int:
    targets = ["--target", "owners", "kprof"]
    subprocess.run(["cmake", "--build", build, *targets], check=True, stdout=sys.stderr)
    tool = build / "tests/owners"
    sources = parse(subprocess.check_output([tool, vmlinux], text=True))
    with tempfile.TemporaryDirectory() as work:
        results = run_guest(build, vmlinux.name.removeprefix("vmlinux-"), Path(work))
        by_bytes = score_bytes(parse((results / "guess").read_text()), sources)
        listing = subprocess.check_output([tool, "--hits", results / "loads.kprof"], text=True)
    return int(score_hits(listing, sources) < HITS_TARGET or by_bytes < BYTES_TARGET)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
