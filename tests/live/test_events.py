"""Software events, tracepoints, several events at once, and kprof events."""

import csv
import json
import re
from pathlib import Path

import pytest
from harness import IS_ROOT, needs_restricted_user, needs_root, run

GETPPID = "syscalls:sys_enter_getppid"
HAS_COUNTERS = any(
    (pmu / "cpus").exists() or pmu.name == "cpu"
    for pmu in Path("/sys/bus/event_source/devices").iterdir()
)


@pytest.fixture(scope="module")
def tracing_kprof(kprof, require):
    if not IS_ROOT:
        pytest.skip("needs root")
    require("syscall tracepoints")
    return kprof


def events_of(profile):
    return {event["event"]: event for event in profile.summary["events"]}


def test_list_aliases_and_modifiers(kprof, build):
    profile = kprof.profile("-e", "faults:u,minor-faults", "-c", 1000, "--", build("faults"))
    for event in ("faults:u", "minor-faults"):
        assert profile.hits(event=event, function="flood") == pytest.approx(180, abs=5)


def test_event_of_a_pmu_with_its_own_period(kprof, build):
    events = "software/config=2,period=500,name=mine/,page-faults/period=2000/u"
    profile = kprof.profile("-e", events, "-F", 99, "--", build("faults"))
    assert profile.hits(event="mine", function="flood") == pytest.approx(360, abs=5)
    assert events_of(profile)["page-faults/period=2000/u"]["period"] == 2000


@needs_root
def test_modes_are_chosen_for_each_event(kprof, build):
    events = ("-e", "cpu-clock:u,cpu-clock:k,task-clock:uk")
    profile = kprof.profile(*events, "--by", "context", "--", build("faults"))
    assert profile.percent(event="cpu-clock:u", context="user") == pytest.approx(100)
    assert profile.hits(event="cpu-clock:k", context="user") == 0
    assert profile.hits(event="cpu-clock:k", context="kernel") > 0
    assert {"user", "kernel"} <= {row["context"] for row in profile.select(event="task-clock:uk")}


def test_software_events_are_never_scaled(user_kprof, build):
    profile = user_kprof.profile("-e", "cpu-clock,faults", "--", build("threads"), 4, 0.1)
    assert [event["running_percent"] for event in profile.summary["events"]] == [100, 100]


def test_every_hit_of_a_tracepoint_is_a_sample(tracing_kprof, build):
    profile = tracing_kprof.profile("-e", GETPPID, "--", build("calls"), 500)
    assert (profile.hits(function="often"), profile.hits(function="seldom")) == (1500, 500)
    assert events_of(profile)[GETPPID]["period"] == 1


def test_tracepoint_at_a_rate(tracing_kprof, build):
    profile = tracing_kprof.profile("-e", GETPPID, "-c", 100, "--", build("calls"), 10000)
    assert profile.hits(function="often") == pytest.approx(300, abs=10)
    assert profile.hits(function="seldom") == pytest.approx(100, abs=10)


def test_tracepoints_by_glob_beside_a_clock(tracing_kprof, build):
    profile = tracing_kprof.profile("-e", "cpu-clock,syscalls:*_getppid", "--", build("calls"), 5)
    events = events_of(profile)
    assert list(events) == ["cpu-clock", GETPPID, "syscalls:sys_exit_getppid"]
    assert events["cpu-clock"]["frequency"] == 997 and events[GETPPID]["hits"] == 20


def test_tracefs_is_not_needed_and_not_left_mounted(tracing_kprof, build):
    if run("unshare", "--mount", "true", status=None).returncode:
        pytest.skip("cannot make a mount namespace")
    script = 'umount -lq /sys/kernel/tracing /sys/kernel/debug; m=$(cat /proc/mounts); "$@" && '
    script += 'test "$m" = "$(cat /proc/mounts)"'
    alone = tracing_kprof.under("unshare", "--mount", "sh", "-c", script, "sh")
    assert alone.profile("-e", GETPPID, "--", build("calls"), 5).summary["hits"] == 20


@needs_restricted_user
def test_tracepoint_refused_to_an_ordinary_user(user_kprof, as_user):
    if run(*as_user, "ls", "/sys/kernel/tracing/events", status=None).returncode == 0:
        pytest.skip("tracefs is open to this user")
    # The last two tracepoints look like the names of CPU vendors' events.
    for name in (GETPPID, "dev:devres_log", "tlb:tlb_flush"):
        message = user_kprof("-e", name, "--", "true", status=1).stderr
        assert "tracefs" in message and "sudo" in message


def test_side_by_side(kprof, build):
    text = kprof("-e", "cpu-clock,faults", "--", build("faults")).stdout
    section = text.split("Events side by side\n")[1].split("\n\n")[0]
    assert section.split()[:5] == ["cpu-clock", "faults", "/ms", "Module", "Function"]
    assert float(re.search(r"% +([\d.]+)% .* flood$", section, re.M)[1]) == pytest.approx(90, abs=5)
    assert re.search(r"% +- +faults +dawdle$", section, re.M)
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    "typed, meant",
    [
        ("cylces", "cycles"),
        ("instrutions:u", "instructions"),
        ("page_faults", "page-faults"),
        ("cs,L1-dcache-load-miss", "L1-dcache-load-misses"),
    ],
)
def test_misspelt_event(program, typed, meant):
    assert f"Did you mean {meant}?" in program("-e", typed, status=2).stderr


def test_misspelt_tracepoint(tracing_kprof):
    for typed in ("syscall:sys_enter_getppid", "sys_enter_getppid"):
        assert f"Did you mean {GETPPID}?" in tracing_kprof("-e", typed, status=2).stderr


@pytest.mark.skipif(HAS_COUNTERS, reason="this machine has hardware counters")
@pytest.mark.parametrize("event", ["cycles", "cycles:P", "r00c0", "cpu-clock,LLC-loads"])
def test_nothing_stands_in_for_a_missing_counter(kprof, scratch, event):
    result = kprof("-e", event, "--", "touch", scratch / "ran", status=1)
    assert "no hardware counters" in result.stderr
    assert result.stdout == "" and not (scratch / "ran").exists()


@pytest.mark.skipif(
    not IS_ROOT or not Path("/sys/bus/event_source/devices/msr/events/tsc").exists(),
    reason="needs root and the msr PMU",
)
def test_counter_that_cannot_be_sampled(kprof):
    assert "counts, but raises no interrupt" in kprof("-e", "msr/tsc/", status=1).stderr


def test_listing_is_the_truth(user_kprof):
    rows = user_kprof.profile("events", "--all", "c*s").rows
    assert {"cycles", "context-switches", "cache-misses"} <= {row["event"] for row in rows}
    for row in rows[:12]:
        result = user_kprof("-e", row["event"], "--", "true", status=None)
        assert (result.returncode == 0) == (row["available"] == "yes"), result.stderr


def test_listing_leaves_out_what_does_not_work(kprof):
    usable, everything = kprof.profile("events"), kprof.profile("events", "--all")
    assert usable.rows == everything.select(available="yes")
    assert usable.summary == everything.summary
    assert usable.summary["available"] == len(usable.rows)
    assert len(everything.values("event")) == len(everything.rows)
    assert all(everything.values("description"))


def test_listing_in_every_format(kprof):
    def listing(form):
        return kprof("events", "*OR-FAULTS", "-f", form).stdout.splitlines()

    rows = [json.loads(line) for line in listing("jsonl")]
    assert [row["event"] for row in rows] == ["minor-faults", "major-faults"]
    assert list(rows[0]) == ["event", "available", "description"]
    assert list(csv.DictReader(listing("csv"))) == rows
    assert list(csv.DictReader(listing("tsv"), delimiter="\t")) == rows
    assert [line.split(maxsplit=2) for line in listing("text")[1:]] == [
        list(row.values()) for row in rows
    ]


def test_listing_that_matches_nothing(kprof):
    result = kprof("events", "page-fualts")
    assert result.stdout == "" and "Did you mean page-faults?" in result.stderr


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["events", "a", "b"], "one pattern at most"),
        (["events", "-t", "1"], "does not take -t"),
        (["--all"], "does not take --all"),
    ],
)
def test_wrong_usage(program, arguments, cause):
    assert cause in program(*arguments, status=2).stderr
