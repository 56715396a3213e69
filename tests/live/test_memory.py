"""Every output stays under the cap of kprof-limits(7), on profiles whose bins are nearly full."""

import bisect
import csv
import random
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import build_id_of, run
from perfdata import CALLCHAIN, IN_USER, PID, ROUND, USUAL, Event, as_file, build_id, pair, words

CAP_KIB = 256 << 10
LOAD_ADDRESS = 0x400000
SITES = 100_000
EXIT = 4

# Each shape stays just under the bins' limits, so that no stack is dropped.
DEEP = {"samples": 33_000, "depth": 30, "processes": 1}
WIDE = {"samples": 500_000, "depth": 2, "processes": 200}


@pytest.fixture(scope="module")
def capped(program, products):
    """Runs kprof and checks its peak memory. Returns the file with its output, and its notes."""
    # A sanitizer's own memory would hide kprof's, but the results are still checked.
    is_sanitized = b"__asan_init" in Path(program.prefix[0]).read_bytes()

    def run_capped(*arguments):
        output, peak = products / "capped.out", products / "capped.peak"
        # A child's peak starts at the size of its parent, so a small process has to measure it.
        measure = (
            "import resource, subprocess, sys; status = subprocess.call(sys.argv[2:]);"
            "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss;"
            "print(peak, file=open(sys.argv[1], 'w')); sys.exit(status)"
        )
        with output.open("w") as out:
            result = program.under(sys.executable, "-c", measure, peak)(*arguments, stdout=out)
        assert is_sanitized or int(peak.read_text()) < CAP_KIB
        return output, result.stderr

    return run_capped


def stacks_of(addresses, seed, samples, depth, processes):
    chooser = random.Random(seed)
    for index in range(samples):
        yield index % processes, chooser.choices(addresses, k=depth + 1)


@pytest.fixture(scope="module")
def binary(build):
    return build("paths", "-O0", "-g", "-no-pie")


@pytest.fixture(scope="module")
def starts(binary):
    lines = run("nm", "-n", binary).stdout.splitlines()
    return [int(line.split()[0], 16) for line in lines if " step_" in line]


@pytest.fixture(scope="module")
def addresses(starts):
    return random.Random(0).sample(range(starts[0] + 1, starts[-1]), SITES)


@pytest.fixture(scope="module")
def save(capped, binary, addresses, products):
    def save_random_stacks(name, seed, shape):
        event, records = Event(fields=USUAL | CALLCHAIN), []
        for pid in range(PID, PID + shape["processes"]):
            records += [event.name(f"worker{pid - PID}", pid=pid)]
            records += [event.map(binary, LOAD_ADDRESS, 1 << 22, pid=pid)]
        for time, (process, stack) in enumerate(stacks_of(addresses, seed, **shape), 1):
            records.append(event.sample(stack[0], time, PID + process, (IN_USER, *stack)))
            records += [ROUND] * (time % 1000 == 0)
        recording, saved = products / "paths.data", products / name
        identity = build_id(binary, build_id_of(binary))
        recording.write_bytes(as_file([event], records, build_ids=[identity]))
        _, notes = capped("report", recording, "--inline", "-w", saved, "-f", "tsv")
        assert "--bin-memory" not in notes
        return saved

    return save_random_stacks


@pytest.fixture(scope="module")
def deep(save):
    return save("deep.kprof", 1, DEEP)


@pytest.fixture(scope="module")
def wide(save):
    return save("wide.kprof", 2, WIDE)


def rows_of(path):
    with path.open() as lines:
        yield from csv.DictReader(lines, delimiter="\t")


@pytest.mark.parametrize("form", ["svg", "html"])
def test_a_flame_graph_counts_millions_of_frames(capped, deep, form):
    text = capped("report", deep, "--inline", "-f", form)[0].read_text()
    assert "<title>all\n100.00%, 33,000 hits<" in text
    assert int(re.search(r"Merged \S+ of (\S+) frames", text)[1].replace(",", "")) > 3_000_000


def test_folded_stacks_are_whole(capped, deep):
    hits = 0
    for line in capped("report", deep, "--inline", "-f", "folded")[0].read_text().splitlines():
        assert line.count(";step_") == DEEP["depth"] + 1
        hits += int(line.split()[-1])
    assert hits == DEEP["samples"]


def test_a_flame_graph_compares_two_full_profiles(capped, deep, wide):
    text = capped("diff", deep, wide, "--inline", "-f", "svg")[0].read_text()
    assert "33,000 hits before, 500,000 hits after" in text


def test_a_comparison_has_half_a_million_rows(capped, wide):
    output, _ = capped("diff", wide, wide, "--by", "thread,bucket", "-f", "tsv")
    deltas = Counter(float(row["delta"]) for row in rows_of(output))
    assert set(deltas) == {0} and deltas[0] > 450_000


def test_a_large_text_table_is_aligned(capped, wide):
    lines = capped("report", wide, "--by", "thread,function")[0].read_text().splitlines()
    assert len(lines) > 500_000
    assert {line.index(" step_") for line in lines[1:]} == {lines[0].index(" function")}
    assert sum(int(line.split()[0]) for line in lines[1:]) == WIDE["samples"]


def test_only_the_smallest_inclusive_rows_are_left_out(capped, wide, addresses, starts):
    output, notes = capped("report", wide, "--by", "process,bucket", "-f", "tsv")
    minimum = int(re.search(r"no hits of their own and fewer than (\d+) inclusive", notes)[1])

    def bucket_of(address):
        return max(address & ~15, starts[bisect.bisect_right(starts, address) - 1])

    own, inclusive = Counter(), Counter()
    for process, (sampled, *callers) in stacks_of(addresses, 2, **WIDE):
        if process == 0:
            own[bucket_of(sampled)] += 1
            inclusive.update({bucket_of(sampled), *(bucket_of(each - 1) for each in callers)})
    expected = {
        bucket: (own[bucket], hits)
        for bucket, hits in inclusive.items()
        if own[bucket] or hits >= minimum
    }
    assert len(expected) < len(inclusive)
    shown = {
        int(row["bucket"], 16): (int(row["hits"]), int(row["inclusive_hits"]))
        for row in rows_of(output)
        if row["pid"] == str(PID)
    }
    assert shown == expected


def test_a_merge_of_very_many_processes(capped, products):
    event, count = Event(), 400_000
    records = []
    for index in range(count):
        time = (index + 1) * 1_000_000
        records.append(event.sample(LOAD_ADDRESS, time, PID + index))
        records.append(event.other(EXIT, pair(PID + index, 1) * 2 + words(time), time + 1))
        records += [ROUND] * (index % 1000 == 0)
    recording, saved = products / "tasks.data", products / "tasks.kprof"
    recording.write_bytes(as_file([event], records))
    capped("report", recording, "-w", saved, "-f", "tsv")
    output, _ = capped("report", saved, saved, "--by", "cpu", "-f", "tsv")
    assert sum(int(row["hits"]) for row in rows_of(output)) == 2 * count
