"""kprof -I: intervals have no gaps, even with a slow reader, and resource use stays bounded."""

import contextlib
import csv
import fcntl
import json
import os
import re
import select
import shutil
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest
from harness import TIMEOUT, Profile, assert_covers, assert_split
from processes import children_of

HOME = "\x1b[H"


def times_of(rows):
    times = [float(row["time"]) for row in rows]
    assert times == sorted(times)
    return sorted(set(times))


def test_intervals_add_up_to_the_whole(kprof, build):
    profile = kprof.profile("-I", 0.2, "-u", "--", build("split"), 1)
    assert_covers(profile.hits() / 0.997, profile.cpu_ms)
    assert_split(profile)
    assert profile.summary["hits"] == profile.hits() and profile.summary["lost"] == 0
    times = times_of(profile.rows)
    assert 2 <= len(times) <= profile.summary["intervals"]
    assert times[-1] <= profile.summary["duration_ms"] / 1000 + 0.001
    assert all(moment > 0.2 * n - 0.001 for n, moment in enumerate(times[:-1], 1))
    for moment in times:
        assert profile.percent(time=moment) == pytest.approx(100, abs=0.1)


def test_no_event_falls_between_intervals(kprof, build):
    """An exact count reveals a gap between intervals that a percentage would hide."""
    script = 'for i in 1 2 3 4 5 6; do echo | "$0" 1 500; sleep 0.07; done'
    options = ("-e", "faults", "-c", 1, "-u", "--by", "function", "--", "sh", "-c", script)
    once, repeated = (
        kprof.profile(*more, *options, build("touches")) for more in ((), ("-I", 0.1))
    )
    toucher = once.rows[0]["function"]
    assert repeated.hits(function=toucher) == once.hits(function=toucher) >= 3000
    assert len(times_of(repeated.select(function=toucher))) > 1


def test_spike_is_in_its_own_interval(kprof, build):
    script = 'sleep 0.5; date +%s.%N >&2; "$0" 0.1; date +%s.%N >&2; sleep 0.3'
    options = ("-I", 0.2, "--clock", "realtime", "--by", "process")
    profile = kprof.profile(*options, "--", "sh", "-c", script, build("split"))
    began, ended = map(float, re.findall(r"^\d+\.\d{9}$", profile.stderr, re.M))
    *earlier, last = times_of(profile.select(process="split"))
    assert all(began < moment < ended + 0.001 for moment in earlier) and began < last <= time.time()


@pytest.mark.parametrize("form, separator", [("text", None), ("tsv", "\t"), ("csv", ",")])
def test_one_header_and_then_rows(kprof, build, start, form, separator):
    pid = start(build("split"), 60).pid
    text = kprof("-I", 0.2, "-t", 0.6, "-p", pid, "-z", "split:heavy", "-f", form).stdout
    header, *lines = (line.split(separator) for line in text.splitlines())
    assert header[:4] == ["hits", "percent", "module", "function"] and header[-1] == "time"
    rows = [dict(zip(header, line, strict=True)) for line in lines]
    assert {row["function"] for row in rows} == {"heavy"}
    assert 1 < len(rows) == len(times_of(rows)) <= 3


def test_piped_text_keeps_its_columns_aligned(kprof, build):
    script = '"$0" 0.3 > /dev/null; "$1" 0.3 > /dev/null'
    later = build("split", "-DHEAVY=a_longer_name", "-DLIGHT=light", name="later_job")
    text = kprof("-I", 0.2, "-u", "--", "sh", "-c", script, build("split"), later).stdout
    header, *lines = text.splitlines()
    found = [re.search(r"\b(heavy|light|a_longer_name)\b", line) for line in lines]
    assert {match[0] for match in found if match} == {"heavy", "light", "a_longer_name"}
    assert {match.start() for match in found if match} == {header.index("function")}


@pytest.mark.parametrize("options", [["-g"], ["--sampler", "ptrace"]], ids=" ".join)
def test_other_ways_of_sampling(kprof, build, options):
    profile = kprof.profile("-I", 0.2, "-F", 997, *options, "--", build("split"), 0.6)
    assert_split(profile)
    assert len(times_of(profile.select(function="heavy"))) > 1
    assert profile.summary["unsampled_ms"] < profile.cpu_ms / 2


def test_min_hits_leaves_the_names_of_the_rest(kprof, build):
    profile = kprof.profile("-q", "-I", 0.2, "--min-hits", 5, "--", build("split"), 0.4)
    assert min(profile.values("hits")) >= 5 and profile.hits(function="heavy") > 100
    assert "[unknown]" not in profile.values("function")


def test_reader_that_stalls_loses_nothing(kprof, build, start):
    reader, writer = os.pipe()
    size = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    os.write(writer, b" " * size)
    command = ("-I", 0.1, "-u", "-f", "json", "--", build("split"), 1)
    process = start(*kprof.prefix, *command, ready=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    cpu_ms = next(float(line.split()[1]) for line in process.stderr if line.startswith("cpu_ms"))
    with open(reader) as stream:
        document = json.load(stream)
    assert process.wait() == 0 and document["summary"]["intervals"] <= 5
    assert_covers(sum(row["hits"] for row in document["rows"]) / 0.997, cpu_ms)
    times_of(document["rows"])


def test_closed_pipe_ends_the_run(kprof, build, start):
    process = start(
        *kprof.prefix, "-q", "-I", 0.1, "-f", "tsv", "--", build("split"), 60, ready=False
    )
    assert process.stdout.readline().startswith("hits\t")
    process.stdout.close()
    assert process.wait(TIMEOUT) == -signal.SIGPIPE


def test_signal_ends_the_document(kprof, build, start):
    process = start(
        *kprof.prefix, "-q", "-I", 0.1, "-f", "json", "--", build("split"), 60, ready=False
    )
    first = process.stdout.readline()
    process.send_signal(signal.SIGTERM)
    assert json.loads(first + process.stdout.read())["summary"]["intervals"] >= 2
    assert process.wait() == 0


def test_full_disk(kprof):
    result = kprof("-I", 0.1, "-f", "tsv", "-o", "/dev/full", "--", "sleep", 60, status=1)
    assert "No space left" in result.stderr


def test_programs_that_have_ended_are_let_go(kprof, build, start, scratch):
    """kprof keeps each copy open until enough programs have exited for it to reset its state."""
    copies = 60
    for i in range(copies):
        shutil.copy(build("split"), scratch / f"copy{i}")
    script = """
        echo ready; read go
        for copy in "$0"/copy*; do "$copy" 0; done > /dev/null 2>&1; echo ready
        until [ -e "$0/enough" ]; do sleep 0.005; done
        exec "$1" 0"""
    options = ("-q", "-I", 0.2, "-u", "-e", "faults", "-c", 1, "-f", "json", "-o", scratch / "rows")
    command = ("--", "sh", "-c", script, scratch, build("split"))
    process = start(*kprof.prefix, *options, *command, stdin=subprocess.PIPE)

    def await_descriptors(test):
        deadline = time.monotonic() + TIMEOUT
        while not test(count := len(os.listdir(f"/proc/{process.pid}/fd"))):
            assert time.monotonic() < deadline, count
            time.sleep(0.02)
        return count

    before = await_descriptors(bool)
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "ready\n"
    await_descriptors(lambda count: count < before + copies / 3)
    (scratch / "enough").touch()
    assert process.wait() == 0
    profile = Profile((scratch / "rows").read_text())
    assert len({name for name in profile.values("module") if name.startswith("copy")}) == copies
    assert any(row["origin"] == "symtab" for row in profile.select(module="split"))


def test_worker_stays_and_its_death_loses_no_names(kprof, build, start):
    pid = start(build("split"), 60).pid
    process = start(*kprof.prefix, "-q", "-I", 0.2, "-u", "-f", "tsv", "-p", pid, ready=False)
    rows = csv.DictReader(process.stdout, dialect="excel-tab")

    def await_intervals(count):
        times = set()
        while len(times) < count:
            row = next(rows)
            assert row["module"] != "split" or row["origin"] in ("symtab", "plt")
            times |= {row["time"]} if row["function"] == "heavy" else set()

    def has_parsed_the_program(child):
        """kprof gives the worker a copy of a small program."""
        with contextlib.suppress(OSError):
            return "/memfd:kprof" in Path(f"/proc/{child}/maps").read_text()

    await_intervals(2)
    (worker,) = filter(has_parsed_the_program, children_of(process.pid))
    await_intervals(3)
    assert has_parsed_the_program(worker)
    os.kill(worker, signal.SIGKILL)
    await_intervals(4)
    process.terminate()
    assert process.wait() == 0


def test_program_rewritten_in_place_gets_its_new_names(kprof, build, scratch):
    later = build("split", "-DHEAVY=later", "-DLIGHT=light")
    script = 'for each in "$@"; do cat "$each" > "$0"; chmod +x "$0"; "$0" 0.5; sleep 0.5; done'
    command = ("sh", "-c", script, scratch / "job", build("split"), later)
    profile = kprof.profile("-I", 0.2, "-u", "--", *command)
    first, second = (times_of(profile.select(function=name)) for name in ("heavy", "later"))
    assert first[-1] < second[0]


def test_first_screen_does_not_wait_for_the_interval(kprof, build, start, terminal):
    pid = start(build("split"), 600).pid
    ours, theirs = terminal(30)
    options = {"stdin": theirs, "stdout": theirs, "env": os.environ | {"TERM": "xterm"}}
    command = ("setsid", "--ctty", *kprof.prefix, "-q", "-I", 10 * TIMEOUT, "-p", pid)
    start(*command, ready=False, **options)
    text = ""
    while "heavy" not in text:
        assert select.select([ours], [], [], TIMEOUT)[0], text
        text += os.read(ours, 4096).decode()


def test_first_screen_is_not_the_last_of_a_run_shorter_than_the_interval(kprof, build, terminal):
    ours, theirs = terminal(30)
    script = '"$0" 0.3; "$1" 1'
    later = build("split", "-DHEAVY=later", "-DLIGHT=light")
    command = ("sh", "-c", f"({script}) > /dev/null", build("split"), later)
    kprof("-q", "-I", 100, "--", *command, stdout=theirs, env=os.environ | {"TERM": "xterm"})
    text = ""
    while select.select([ours], [], [], 0.2)[0]:
        text += os.read(ours, 4096).decode()
    assert "later" in text.split(HOME)[-1]


@pytest.mark.parametrize("sampler, height", [("perf", 14), ("ptrace", 20)])
def test_screen_fits_and_q_leaves_the_terminal_as_it_was(
    kprof, require, build, start, terminal, sampler, height
):
    if sampler == "ptrace":
        require("ptrace attach")
    pid = start(build("split"), 60).pid
    ours, theirs = terminal(height)
    modes = termios.tcgetattr(theirs)
    options = {"stdin": theirs, "stdout": theirs, "env": os.environ | {"TERM": "xterm"}}
    command = ("setsid", "--ctty", *kprof.prefix, "-q", "-I", 0.2, "--sampler", sampler, "-p", pid)
    process = start(*command, ready=False, **options)
    text = ""
    while text.count(HOME) < 3:
        assert select.select([ours], [], [], TIMEOUT)[0]
        text += os.read(ours, 4096).decode()
    os.write(ours, b"q")
    assert process.wait(TIMEOUT) == 0 and termios.tcgetattr(theirs) == modes

    for screen in text.split(HOME)[1:3]:
        lines = re.sub(r"\x1b\[[\d;]*\w", "", screen).splitlines()
        assert len(lines) < height and max(map(len, lines)) <= 80
        assert ("Sampled with ptrace" in screen) == (sampler == "ptrace")
        assert lines[0].endswith("q quits") and any(line.startswith("Machine") for line in lines)
        assert re.search(rf"^split +{pid} .*split +heavy$", "\n".join(lines), re.M | re.S)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["-I", "1ms"], "the shortest interval of a report is 100ms"),
        (["-I", 1, "-f", "svg"], "-I cannot go with --format svg"),
        (["-I", 1, "--annotate"], "-I cannot go with --annotate"),
        (["-I", 1, "-w", "saved"], "-I cannot go with -w"),
        (["--clock", "realtime"], "--clock needs -I"),
    ],
)
def test_wrong_usage(program, arguments, cause):
    assert cause in program(*arguments, status=2).stderr
