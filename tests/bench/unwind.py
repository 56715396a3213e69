"""Measures how well stacks are unwound without unwind tables.

usage: unwind.py KPROF [WORKLOAD...]

perf records each workload once, with copies of its stacks. kprof reads the recording twice: with
the files as they are, and with copies of all of them, the C library included, in which the unwind
tables are erased. The stacks are compared address by address. Of those that are whole with tables,
the benchmark counts how many are the same without. A stack is wrong if it has a frame that no stack
had there with tables, or if it ends early without being marked as cut.

Exits 1 if a workload misses a target. With -v, prints the commonest stacks that differ.
"""

import gzip
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

WORKLOADS_FOLDER = Path(__file__).resolve().parents[1] / "workloads"
MIN_WHOLE_PERCENT, MAX_WRONG_PERCENT = 95, 0.1
TABLES = r"\.eh_frame|\.eh_frame_hdr|\.z?debug_frame"
CUT = "[cut]"
RECORD = "perf record -qNo perf.data -e cpu-clock:u -F 2000 -m 8M --buildid-all"
RECORD += " --call-graph dwarf,65528 --"
# perf's copy of a stack ends at a page that was never touched, and x264 has many.
BUILD_LOCKER = """echo '#include <sys/mman.h>
__attribute__((constructor)) void lock(void) { mlockall(MCL_CURRENT | MCL_FUTURE); }' |
gcc -shared -xc -o lock.so -"""

PYTHON = """
import ast, json, pathlib, re, zlib
for path in sorted(pathlib.Path(ast.__file__).parent.glob("*.py")):
    text = path.read_text()
    zlib.compress(json.dumps(sorted(re.findall(r"\\w+", ast.dump(ast.parse(text))))).encode())
"""
PERL = "use Pod::Text; Pod::Text->new->parse_from_file($_, '/dev/null') for (values %INC) x 12"
CXX = '#include <regex>\nbool f(std::string s) { return std::regex_match(s, std::regex("a")); }'
CHORES = f"-O2 -D_GNU_SOURCE {WORKLOADS_FOLDER}/chores.c -o program"

# For each workload: a shell command that prepares it, and the command that is recorded.
WORKLOADS: dict[str, tuple[str, list[str]]] = {
    "python3": ("", ["/usr/bin/python3", "-c", PYTHON]),
    "perl": ("", ["perl", "-e", PERL]),
    "g++": (f"echo '{CXX}' > a.cc", ["g++", "-O2", "-S", "a.cc"]),
    "clang": (f"echo '{CXX}' > a.cc", ["clang++", "-O2", "-S", "a.cc"]),
    "xz": ("head -c 8M /usr/bin/python3 > a", ["xz", "-T2", "a"]),
    "x264": (
        "cat /usr/bin/python3 /usr/bin/perl > a.yuv",
        [
            "x264",
            "--quiet",
            "--preset=slow",
            "--threads=2",
            "--input-res=352x288",
            "-o",
            "a.264",
            "a.yuv",
        ],
    ),
    "gofmt": (
        "go build -ldflags=-B=0x0123456789abcdef cmd/gofmt && "
        "cp -rL $(go env GOROOT)/src/cmd/compile/internal/ssa .",
        ["./gofmt", "-l", "ssa"],
    ),
    "musl": (f"musl-gcc -static -Wl,--build-id {CHORES}", ["./program", "2"]),
    "i386": (f"gcc -m32 {CHORES}", ["./program", "2"]),
}

Frame = tuple[str, int]  # a module and an address in it
Stack = tuple[Frame, ...]  # innermost first


def varints(data: bytes, at: int = 0) -> Iterator[tuple[int, int]]:
    """Yields each number of a protobuf message, and the offset after it."""
    value = shift = 0
    for offset in range(at, len(data)):
        value |= (data[offset] & 0x7F) << shift
        shift += 7
        if data[offset] < 0x80:
            yield value, offset + 1
            value = shift = 0


class Message:
    def __init__(self, data: bytes) -> None:
        self.numbers: dict[int, int] = defaultdict(int)
        self.parts: dict[int, list[bytes]] = defaultdict(list)
        at = 0
        while at < len(data):
            key, at = next(varints(data, at))
            if key & 7 in (1, 5):
                at += 8 if key & 7 == 1 else 4
                continue
            value, at = next(varints(data, at))
            self.numbers[key >> 3] = value
            if key & 7 == 2:
                self.parts[key >> 3].append(data[at : at + value])
                at += value

    def each(self, field: int) -> list["Message"]:
        return [Message(part) for part in self.parts[field]]

    def packed(self, field: int) -> list[int]:
        return [value for part in self.parts[field] for value, _ in varints(part)]


def read_stacks(kprof: str, work: Path, *options: str) -> Counter[Stack]:
    """Has kprof save the recording in pprof's format, whose field numbers are used here."""
    command = [kprof, "report", "-q", *options, "-w", "saved", "-o", "report", "perf.data"]
    subprocess.run(command, cwd=work, check=True)
    profile = Message(gzip.decompress((work / "saved").read_bytes()))
    paths = {m.numbers[1]: profile.parts[6][m.numbers[5]].decode() for m in profile.each(3)}
    frames = {
        location.numbers[1]: (paths.get(location.numbers[2], ""), location.numbers[3])
        for location in profile.each(4)
    }
    stacks: Counter[Stack] = Counter()
    for sample in profile.each(2):
        stacks[tuple(frames[number] for number in sample.packed(1))] += sample.packed(2)[0]
    return stacks


def erase_tables(path: Path) -> None:
    sections = subprocess.check_output(["readelf", "-SW", path], text=True)
    with path.open("r+b") as file:
        for offset, size in re.findall(rf" (?:{TABLES}) +\w+ +\w+ (\w+) (\w+)", sections):
            file.seek(int(offset, 16))
            file.write(bytes(int(size, 16)))


def move_files(kprof: str, work: Path) -> list[Path]:
    """Copies the recorded files to a sysroot, under paths at which the originals are not found."""
    recording = (work / "perf.data").read_bytes()
    copies = []
    for path in {path for stack in read_stacks(kprof, work) for path, _ in stack}:
        if path.startswith("/"):
            moved = path[:2].upper() + path[2:]
            recording = recording.replace(path.encode(), moved.encode())
            copies.append(work / f"root{moved}")
            copies[-1].parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copies[-1])
    (work / "perf.data").write_bytes(recording)
    return copies


def is_cut(stack: Stack) -> bool:
    return stack[-1][0] == CUT


def measure(kprof: str, name: str, work: Path, verbose: bool) -> bool:
    prepare, command = WORKLOADS[name]
    subprocess.run(prepare, shell=True, cwd=work, check=True)
    subprocess.run(BUILD_LOCKER, shell=True, cwd=work, check=True)
    preload = ["env", f"LD_PRELOAD={work}/lock.so"] if name == "x264" else []
    subprocess.run([*RECORD.split(), *preload, *command], cwd=work, check=True, capture_output=True)
    copies = move_files(kprof, work)
    kept = read_stacks(kprof, work, "--sysroot", "root")
    for copy in copies:
        erase_tables(copy)
    erased = read_stacks(kprof, work, "--sysroot", "root")

    whole = Counter({stack: hits for stack, hits in kept.items() if not is_cut(stack)})
    starts = {stack[:length] for stack in kept for length in range(len(stack))}
    unknown = {stack[:-1] for stack in kept if is_cut(stack)}
    cut: Counter[Stack] = Counter()
    wrong: Counter[Stack] = Counter()
    for stack, hits in (erased - kept).items():
        if is_cut(stack) and (stack[:-1] in starts or stack[:-1] in kept):
            cut[stack] = hits
        elif not any(stack[:length] in unknown for length in range(len(stack) + 1)):
            wrong[stack] = hits

    same_percent = 100 * (whole & erased).total() / whole.total()
    wrong_percent = 100 * wrong.total() / kept.total()
    print(
        f"{name:10}{kept.total():8}{100 * whole.total() / kept.total():18.2f}%"
        f"{same_percent:13.2f}%{wrong_percent:8.3f}%",
        flush=True,
    )
    for label, stacks in ("cut", cut), ("wrong", wrong), ("cut with tables", kept - whole):
        for stack, hits in stacks.most_common(5 if verbose else 0):
            print(f"  {label}: {hits}", *(f"{Path(path).name}+{at:x}" for path, at in stack[-8:]))
    return same_percent >= MIN_WHOLE_PERCENT and wrong_percent < MAX_WRONG_PERCENT


def main(kprof: str, *arguments: str) -> int:
    print("Workload    Stacks  Whole with tables  Same without    Wrong")
    met = True
    for name in [word for word in arguments if word != "-v"] or WORKLOADS:
        with tempfile.TemporaryDirectory() as work:
            met &= measure(kprof, name, Path(work), "-v" in arguments)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
