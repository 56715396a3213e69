"""kprof stat: readings come at multiples of the interval, add up, and count only the target."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import (
    IS_ROOT,
    assert_covers,
    needs_restricted_user,
    needs_root,
    needs_two_cpus,
    own_cgroup,
)

PAGES = 2000
THREADS = 3


def totals_of(series):
    return {event["event"]: event["total"] for event in series.summary["events"]}


def assert_touches(faults, touchers):
    """The upper bound allows for the page faults of the program's own start-up."""
    assert touchers * PAGES <= faults < touchers * PAGES + 500


@pytest.fixture
def toucher(build, start):
    def start_toucher(*launcher, name=None):
        program = build("touches", name=name)
        return start(*launcher, program, THREADS, PAGES, stdin=subprocess.PIPE)

    return start_toucher


def trigger_faults(process):
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "ready\n"


@pytest.fixture
def watch(kprof, start):
    """Counts page faults while `action` runs, and returns the rows."""

    def rows_during(action, *arguments):
        options = ("stat", "-I", "10ms", "-e", "faults", "-f", "jsonl", *arguments)
        process = start(*kprof.prefix, *options, ready=False)
        first = process.stdout.readline()
        action()
        process.send_signal(signal.SIGINT)
        rows = [json.loads(line) for line in (first, *process.stdout)]
        assert process.wait() == 0
        return rows

    return rows_during


def faults_in(rows):
    return sum(row["faults"] for row in rows)


def test_rows_lie_on_the_grid_and_add_up(kprof, build):
    series = kprof.profile(
        "stat", "-I", "1ms", "-e", "task-clock,faults", "--", build("split"), 0.3
    )
    ticks = elapsed = 0
    for row in series.rows[:-1]:
        ticks += 1 + row["missed"]
        elapsed += round(row["interval"] * 1e9)
        assert round(row["time"] * 1e9) == elapsed and elapsed // 10**6 == ticks
    assert ticks >= 290
    for name, total in totals_of(series).items():
        assert sum(row[name] for row in series.rows) == total > 0
    assert_covers(totals_of(series)["task-clock"] / 1e6, series.cpu_ms)


def test_missed_ticks_are_flagged(kprof, start):
    options = ("stat", "-I", "10ms", "-f", "jsonl", "-q", "-p", os.getpid())
    process = start(*kprof.prefix, *options, ready=False)
    process.stdout.readline()
    process.send_signal(signal.SIGSTOP)
    time.sleep(0.25)
    process.send_signal(signal.SIGCONT)
    process.terminate()
    late = max(map(json.loads, process.stdout), key=lambda row: row["missed"])
    assert late["missed"] >= 10 and late["interval"] * 100 == pytest.approx(late["missed"], abs=2)


def test_command_is_counted_with_all_that_it_starts(kprof, build):
    command = (build("touches"), THREADS, PAGES)
    (row,) = kprof.profile("stat", "-e", "faults", "--", *command, input="\n").rows
    assert_touches(row["faults"], THREADS + 2)
    assert list(row) == ["time", "interval", "missed", "faults"]


def test_running_process_is_counted_once(watch, toucher):
    target, other = toucher(), toucher()
    rows = watch(lambda: (trigger_faults(target), trigger_faults(other)), "-p", target.pid)
    assert_touches(faults_in(rows), THREADS + 2)


def test_sleeping_task_reads_zero(kprof, start):
    sleeper = start("sleep", 60, ready=False)
    while "nanosleep" not in Path(f"/proc/{sleeper.pid}/wchan").read_text():
        time.sleep(0.01)
    series = kprof.profile("stat", "-I", "5ms", "-t", "50ms", "-p", sleeper.pid)
    assert series.values("cpu-clock") == {0}


def test_name_finds_a_process_that_starts_later(kprof, start, toucher):
    name = f"late{os.getpid()}"
    options = ("stat", "-I", "50ms", "-t", 60, "-e", "faults", "-f", "jsonl", "-n", name)
    process = start(*kprof.prefix, *options, ready=False, stderr=subprocess.PIPE)
    assert json.loads(process.stdout.readline())["faults"] == 0
    target = toucher(name=name)
    while json.loads(process.stdout.readline())["faults"] == 0:
        trigger_faults(target)
    process.terminate()
    assert "began during the run" in process.stderr.read()


@needs_two_cpus
def test_cpus_are_told_apart(watch, toucher):
    first, second = sorted(os.sched_getaffinity(0))[:2]
    target = toucher("taskset", "-c", second)
    rows = watch(lambda: trigger_faults(target), "-p", target.pid, "--per-cpu")
    assert list(rows[0])[-1] == "cpu"
    assert_touches(faults_in(row for row in rows if row["cpu"] == second), THREADS + 2)
    assert faults_in(row for row in rows if row["cpu"] != second) == 0
    assert faults_in(watch(lambda: trigger_faults(target), "-p", target.pid, "-C", first)) == 0


@needs_root
def test_own_cgroup(watch, toucher):
    own = own_cgroup()
    target = toucher()
    # On a kernel that cannot count by cgroup, kprof misses the short-lived child and says so in a
    # note. The guest tests cover a kernel that can.
    assert (
        faults_in(watch(lambda: trigger_faults(target), "--cgroup", own)) >= (THREADS + 1) * PAGES
    )


@needs_root
def test_clock_of_the_whole_system_is_elapsed_time(kprof):
    (row,) = kprof.profile("stat", "-t", 0.2).rows
    assert row["cpu-clock"] / 1e9 == pytest.approx(row["interval"] * os.cpu_count(), rel=0.25)


def test_delay_leaves_out_the_start(kprof, build):
    script = f"echo | {build('touches')} 0 {PAGES}; kill -USR1 $$"
    series = kprof.profile(
        "stat", "--delay", 60, "-e", "faults", "--", "sh", "-c", script, status=138
    )
    assert series.rows == [] and totals_of(series) == {"faults": None}


@pytest.mark.parametrize("name", ["realtime", "monotonic", "boottime"])
def test_absolute_times(kprof, name):
    clock = getattr(time, f"CLOCK_{name.upper()}")
    before = time.clock_gettime(clock)
    lines = kprof("stat", "-I", "5ms", "-t", "20ms", "--clock", name, "-f", "tsv").stdout
    header, *rows = (line.split("\t") for line in lines.splitlines())
    assert header == ["time", "interval", "missed", "cpu-clock"]
    assert before < float(rows[0][0]) <= float(rows[-1][0]) < time.clock_gettime(clock)


@pytest.mark.skipif(
    not IS_ROOT or not Path("/sys/bus/event_source/devices/msr/events/tsc").exists(),
    reason="needs root and the msr PMU",
)
def test_event_that_cannot_be_sampled(kprof, build):
    series = kprof.profile("stat", "-e", "msr/tsc/,task-clock", "--", build("split"), 0.1)
    gigahertz = totals_of(series)["msr/tsc/"] / totals_of(series)["task-clock"]
    assert 0.5 < gigahertz < 7 and "scaled" not in series.rows[0]


@needs_restricted_user
def test_ordinary_user_is_told_what_is_missing(user_kprof, build):
    command = (build("touches"), 0, PAGES)
    series = user_kprof.profile("stat", "-e", "faults", "--", *command, input="\n")
    assert_touches(totals_of(series)["faults"], 2)
    assert "may not count kernel mode" in series.notes
    assert "cannot count process 1" in user_kprof("stat", "-p", 1, status=1).stderr


def test_text_ends_with_totals_and_the_command_gives_the_status(kprof):
    text = kprof("stat", "-I", "10ms", "--", "sh", "-c", "sleep 0.1; exit 7", status=7).stdout
    rows, totals = text.split("Totals: command sh")
    parts = [float(line.split()[3]) for line in rows.split("(ms)\n")[1].strip().splitlines()]
    total = float(totals.split("cpu-clock")[1].split()[0])
    assert total > 0 and sum(parts) == pytest.approx(total, abs=0.001 * len(parts))
    kprof("stat", "--", "/no/such/program", status=127)


def test_closed_pipe_ends_the_run_and_the_command(kprof, start):
    options = ("stat", "-I", "1ms", "-f", "tsv", "--", "sleep", 60)
    process = start(*kprof.prefix, *options, ready=False, stderr=subprocess.PIPE)
    process.stdout.readline()
    process.stdout.close()
    assert process.wait(timeout=30) == -signal.SIGPIPE
    began = time.monotonic()
    assert process.stderr.read() == "" and time.monotonic() - began < 30


def test_full_disk(kprof):
    assert "No space left" in kprof("stat", "-I", "1ms", "-o", "/dev/full", status=1).stderr


def test_plot(kprof):
    svg = kprof("stat", "-I", "5ms", "-t", "50ms", "-e", "cpu-clock,cs/name=<&>/", "-f", "svg")
    root = ElementTree.fromstring(svg.stdout)
    assert {"cpu-clock (CPUs)", "<&> (/s)"} <= {element.text for element in root.iter()}
    lines = [element.get("d") for element in root.iter() if element.get("class") == "line"]
    assert len(lines) == 2 and all(line.startswith("M") for line in lines)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["-I", "0"], "above zero"),
        (["-I", "10us"], "shortest interval"),
        (["--clock", "tai"], "realtime monotonic boottime"),
        (["-f", "svg"], "give -I"),
        (["-f", "folded"], "cannot write folded"),
        (["-F", "99"], "does not take -F"),
        (["-e", "cs/name=time/"], "cannot be named 'time'"),
        (["ls"], "put -- before it"),
    ],
)
def test_wrong_usage(program, arguments, cause):
    assert cause in program("stat", *arguments, status=2).stderr
