"""Checks the driver that kprof guesses for built-in kernel code against a vmlinux with DWARF.

usage: guess.py BUILD-DIRECTORY VMLINUX

VMLINUX comes from one of Debian's linux-image-*-amd64-dbg packages. The same kernel is booted under
QEMU, so the guess uses only what every machine has: kallsyms and /sys. The guess for a byte is
right if the byte's source file gives exactly the same driver name. Exits 1 below the target.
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
TARGET_PERCENT = 90
MISTAKES_LISTED = 25


class Run(NamedTuple):
    start: int
    end: int
    name: str
    path: str


def parse(listing: str) -> list[Run]:
    rows = (line.split("\t") for line in listing.splitlines())
    return sorted(Run(int(start), int(end), name, path) for start, end, name, path in rows)


def guess_in_guest(tool: Path, release: str) -> str:
    sys.path[:0] = [str(TESTS), str(TESTS / "guests")]
    machine = importlib.import_module("machine")
    kernel = machine.unpack(f"linux-image-{release}")
    with tempfile.TemporaryDirectory() as work:
        return str(machine.boot(kernel, "owners > guess", [tool], Path(work)).text("guess"))


def overlaps(guesses: list[Run], sources: list[Run]) -> Iterator[tuple[Run, Run, int]]:
    starts = [source.start for source in sources]
    for guess in guesses:
        first = max(bisect.bisect_right(starts, guess.start) - 1, 0)
        for source in sources[first : bisect.bisect_left(starts, guess.end)]:
            yield guess, source, max(min(guess.end, source.end) - max(guess.start, source.start), 0)


def main(build: Path, vmlinux: Path) -> int:
    subprocess.run(["cmake", "--build", build, "--target", "owners"], check=True, stdout=sys.stderr)
    tool = build / "tests/owners"
    sources = parse(subprocess.check_output([tool, vmlinux], text=True))
    guesses = parse(guess_in_guest(tool, vmlinux.name.removeprefix("vmlinux-")))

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
    print(f"guessed: {guessed:,} of {text:,} bytes ({100 * guessed / text:.1f}%)")
    print(f"right: {right:.1f}% of those")
    return int(right < TARGET_PERCENT)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
