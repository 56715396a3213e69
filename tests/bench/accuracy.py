#!/usr/bin/env python3
"""Scores kprof's function map on stripped binaries whose symbols are known.

Only the functions that stripping hides are scored: functions in the full symbol table, with or
without a size, that start where no dynamic symbol starts. A start is found if an `unwind` or
`disasm` row begins there. The extent is right if the row ends where the symbol ends or, for a
symbol without a size, no later than the next symbol. A hidden byte is misnamed if a row with a real
name covers it, unless the byte is within the size of that exported symbol.
"""

import argparse
import bisect
import subprocess
import time
from dataclasses import dataclass, field, fields
from pathlib import Path

from corpus import CORPUS, Recipe

UNWIND_SECTIONS = [".eh_frame", ".eh_frame_hdr", ".debug_frame"]


@dataclass(frozen=True)
class Function:
    start: int
    end: int
    name: str
    kind: str  # a row's origin; for a symbol, "sized" or "unsized"


@dataclass
class Score:
    hidden: int = 0
    claimed: int = 0
    found: int = 0
    right_extent: int = 0
    hidden_bytes: int = 0
    misnamed_bytes: int = 0
    code_bytes: int = 0
    seconds: float = 0
    faults: list[str] = field(default_factory=list)

    def add(self, other: "Score") -> None:
        for each in fields(self):
            setattr(self, each.name, getattr(self, each.name) + getattr(other, each.name))

    @property
    def f1(self) -> float:
        return 200 * self.found / (self.hidden + self.claimed)

    def __str__(self) -> str:
        misnamed = 100 * self.misnamed_bytes / self.hidden_bytes
        return f"{self.f1:7.2f} {100 * self.right_extent / self.found:7.2f} {misnamed:8.4f}"


def lines_of(*command: str | Path) -> list[str]:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def code_sections(path: Path) -> dict[str, range]:
    """Returns the code sections by number, without the linker's stubs, which are not scored."""
    sections = {}
    for line in lines_of("readelf", "-WS", path):
        number, _, rest = line.strip(" [").partition("]")
        words = rest.split()
        if number.isdigit() and len(words) > 6 and "X" in words[6] and "plt" not in words[0]:
            start = int(words[2], 16)
            sections[number] = range(start, start + int(words[4], 16))
    return sections


def symbols(path: Path, option: str) -> list[Function]:
    """Returns functions sorted by start. An untyped label counts unless it is inside a function."""
    sections = code_sections(path)
    found = []
    for words in map(str.split, lines_of("readelf", "-W", option, path)):
        words = [word for word in words if not word.startswith(("[", "("))]
        if len(words) >= 8 and words[6] in sections and words[3] in ("FUNC", "IFUNC", "NOTYPE"):
            start, size, name = int(words[1], 16), int(words[2], 0), words[7]
            is_label = words[3] == "NOTYPE" and not size
            if start in sections[words[6]] and not (is_label and ("$" in name or "." in name)):
                found.append((start, -size, is_label, name, sections[words[6]].stop))

    functions: list[Function] = []
    starts = sorted({start for start, *_ in found})
    for start, negative_size, _, name, section_end in sorted(found):
        last = functions[-1] if functions else None
        if last and (start == last.start or (not negative_size and start < last.end)):
            continue
        following = starts[bisect.bisect_right(starts, start) :][:1] if not negative_size else []
        end = start - negative_size if negative_size else min([*following, section_end])
        functions.append(Function(start, end, name, "sized" if negative_size else "unsized"))
    return functions


def strip(recipe: Recipe, path: Path, unwind: bool) -> Path:
    stripped = path.with_name(f"{path.name}.{'stripped' if unwind else 'bare'}")
    removed = [] if unwind else [f"--remove-section={name}" for name in UNWIND_SECTIONS]
    # Remove the build id, so that kprof cannot find a debug file that happens to be installed.
    removed += ["--remove-section=.note.gnu.build-id", "--remove-section=.gnu_debuglink"]
    if not stripped.exists():
        lines_of(f"{recipe.tool_prefix}strip", *removed, "-o", stripped, path)
    return stripped


def overlap(a: Function, b: Function) -> int:
    return max(0, min(a.end, b.end) - max(a.start, b.start))


def score(kprof: Path, whole: Path, stripped: Path) -> Score:
    began = time.monotonic()
    table = [line.split("\t") for line in lines_of(kprof, "symbols", "-f", "tsv", stripped)[1:]]
    result = Score(seconds=time.monotonic() - began)
    rows = [Function(int(start, 16), int(end, 16), *rest) for start, end, *rest in table]
    sections = code_sections(whole).values()
    exported = {function.start: function for function in symbols(whole, "--dyn-syms")}
    hidden = {f.start: f for f in symbols(whole, "--syms") if f.start not in exported}
    claimed = {
        row.start: row
        for row in rows
        if row.kind in ("unwind", "disasm") and any(row.start in each for each in sections)
    }
    result.hidden, result.claimed = len(hidden), len(claimed)
    result.code_bytes = sum(map(len, sections))

    named = [row for row in rows if row.kind not in ("unwind", "disasm", "gap")]
    named_ends = [row.end for row in named]
    for function in hidden.values():
        row = claimed.get(function.start)
        if row:
            fits = row.end == function.end or (
                function.kind == "unsized" and row.end < function.end
            )
            result.found += 1
            result.right_extent += fits
            if not fits:
                result.faults.append(
                    f"extent {row.start:x} {row.end - function.end:+} {function.name}"
                )
        else:
            result.faults.append(f"missed {function.start:x} {function.name}")
        result.hidden_bytes += function.end - function.start
        first = bisect.bisect_right(named_ends, function.start)
        for row in named[first : bisect.bisect_right(named_ends, function.end) + 1]:
            export = exported.get(row.start)
            if overlap(row, function) and not (export and export.kind == "sized"):
                result.misnamed_bytes += overlap(row, function)
                result.faults.append(f"misnamed {function.start:x} {function.name} as {row.name}")

    starts = sorted(hidden)
    for start in claimed.keys() - hidden.keys():
        around = hidden[starts[bisect.bisect_right(starts, start) - 1]]
        result.faults.append(f"spurious {start:x} {around.name}{start - around.start:+#x}")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kprof", type=Path)
    parser.add_argument("directory", type=Path, help="where the corpus is built and kept")
    parser.add_argument("--tuning", action="store_true", help="score the tuning half instead")
    parser.add_argument("--faults", action="store_true", help="list each fault, in DIRECTORY")
    options = parser.parse_args()
    options.directory.mkdir(parents=True, exist_ok=True)

    print(f"{'':30}{'with unwind tables':26}without")
    print(f"{'binary':22} hidden" + "      F1  extent misnamed" * 2)
    totals = {True: Score(), False: Score()}
    for recipe in (each for each in CORPUS if each.tuning == options.tuning):
        whole = recipe.build(options.directory)
        scores = {}
        for unwind, total in totals.items():
            stripped = strip(recipe, whole, unwind)
            scores[unwind] = score(options.kprof, whole, stripped)
            total.add(scores[unwind])
            if options.faults:
                Path(f"{stripped}.faults").write_text("\n".join([*scores[unwind].faults, ""]))
        print(f"{recipe.name:22}{scores[True].hidden:7} {scores[True]} {scores[False]}", flush=True)
    print(f"{'all':22}{totals[True].hidden:7} {totals[True]} {totals[False]}")
    speed = totals[False].code_bytes / totals[False].seconds / 1e6
    print(f"Without unwind tables: {speed:.1f} MB of code a second.")


if __name__ == "__main__":
    main()
