"""A hit belongs to the name that its thread or process had at the time."""

import csv
import io
import re
from collections import Counter

import pytest
from harness import PERF_RECORD, Profile, assert_share, needs_program, needs_root, run


def assert_names(profile, column):
    heavy, light = (profile.row(**{column: name}) for name in ("heavy", "light"))
    assert_share(heavy["hits"], light["hits"], 0.75)
    assert (heavy["pid"], heavy.get("tid")) == (light["pid"], light.get("tid"))
    assert profile.percent(**{column: "finished"}) < 5


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
@pytest.mark.parametrize("task", ["thread", "process"])
def test_live_and_saved(kprof, build, scratch, sampler, task):
    saved = scratch / "saved.kprof"
    options = ("--sampler", sampler, "-F", 997, "--by", task, "-w", saved)
    assert_names(kprof.profile(*options, "--", build("renamed"), task, 0.8), task)
    assert_names(Profile(kprof("report", "-f", "json", "--by", task, saved).stdout), task)


def test_renamed_process_is_still_one_process(kprof, build, scratch):
    saved = scratch / "saved.kprof"
    options = ("--by", "command", "-w", saved)
    (row,) = kprof.profile(*options, "--", build("renamed"), "process", 0.4).rows
    assert f"Process heavy (pid {row['pid']}) took 100%" in kprof("report", saved).stdout
    assert re.search("heavy .*took 100%", kprof("report", saved, saved).stdout)


@pytest.mark.parametrize("sampler", ["perf", "per-task", "ptrace"])
def test_a_renamed_process_stays_in_the_target(kprof, as_user, build, start, sampler):
    launcher = as_user if sampler == "per-task" else []
    worker = start(*launcher, build("renamed"), "process", 2, ready=False)
    options = ("--sampler", "ptrace" if sampler == "ptrace" else "perf", "--by", "process")
    profile = kprof.under(*launcher).profile(*options, "-t", 2.5, "-n", "heavy")
    assert profile.hits(pid=worker.pid, process="heavy") > 0
    assert profile.hits(pid=worker.pid, process="light") > 0


def test_busy_process_is_not_said_to_wait_under_one_of_its_names(kprof, build, scratch):
    saved = scratch / "saved.kprof"
    # The nap makes the share of the name small, however loaded the machine is.
    kprof("-w", saved, "--", "sh", "-c", f"{build('renamed')} process 0.12; sleep 0.6")
    assert kprof.profile("report", saved, "-n", "light", "--by", "process").values("process") == {
        "light"
    }
    report = kprof("report", saved, "-n", "light").stdout
    assert "too few to trust" in report and not re.search("wait|hardly ran", report)


@needs_program("perf")
def test_recording(kprof, build, scratch):
    data = scratch / "perf.data"
    run(*PERF_RECORD, "-F", 997, "-o", data, build("renamed"), "thread", 0.5)
    assert_names(Profile(kprof("report", "-f", "json", "--by", "thread", data).stdout), "thread")


def totals_by_thread(result, column):
    totals = Counter()
    for row in csv.DictReader(io.StringIO(result.stdout)):
        totals[row["thread"]] += int(row[column])
    return totals


def test_intervals(kprof, build):
    options = ("-I", 0.2, "-f", "csv", "--by", "thread")
    hits = totals_by_thread(kprof(*options, "--", build("renamed"), "thread", 0.8), "hits")
    assert_share(hits["heavy"], hits["light"], 0.75)


@needs_root
def test_wakeups(kprof, build):
    result = kprof("wakeups", "-f", "csv", "--", build("renamed"), "thread", 0.1)
    wakeups = totals_by_thread(result, "wakeups")
    assert wakeups["heavy"] > wakeups["light"] > wakeups["finished"]
