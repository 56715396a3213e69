"""A perf map that is older or newer than the code that ran gives the right name or none."""

import os
import time

import pytest
from harness import PERF_RECORD, Profile, assert_share, needs_program, run

RECORD = (*PERF_RECORD, "-k", "mono", "-F", 997)
CHANGED = "the code changed between the hits and the writing of the perf map"
UNWATCHED = "did not watch all the code since a perf map was last written"


def profile_steps(kprof, build, perf_map, steps, *options):
    command = (build("jit_steps"), *steps.split())
    profile = kprof.profile(*options, "--by", "function,process", "--", *command)
    perf_map(profile.rows[0]["pid"])
    return profile


def hits_in(profile, name):
    return profile.hits(module="[jit]", function=name)


def assert_half_named(profile, name):
    """The hits around a change get no name, and a busy machine makes that time longer."""
    assert 0.25 < hits_in(profile, name) / profile.hits(module="[jit]") < 0.6


@pytest.mark.parametrize(
    "steps",
    [
        "1 run=0.6 2 add=listed run=0.6",
        "1 run=0.6 2 run=0.6 write=listed",
        "1 add=listed run=0.6 2 run=0.6",
        "hold 1 add=listed run=0.6 2 run=0.6",
        "1 write=before run=0.6 2 write=listed run=0.6",
        "1 write=before run=0.6 2 move=listed run=0.6",
    ],
)
def test_code_that_the_map_does_not_list_gets_no_name(kprof, build, perf_map, steps):
    profile = profile_steps(kprof, build, perf_map, steps)
    assert_half_named(profile, "listed")
    assert CHANGED in profile.notes


def test_map_that_lacks_the_code_is_not_taken_for_a_missing_map(kprof, build, perf_map):
    profile = profile_steps(kprof, build, perf_map, "1 run=0.2 other=elsewhere")
    assert not hits_in(profile, "elsewhere")
    assert "the perf map does not list that code" in profile.notes


def test_with_ptrace(kprof, build, perf_map):
    steps = "1 run=0.6 2 add=listed run=0.6"
    assert_half_named(profile_steps(kprof, build, perf_map, steps, "--sampler", "ptrace"), "listed")


def test_each_version_is_listed_in_turn(kprof, build, perf_map):
    profile = profile_steps(kprof, build, perf_map, "1 add=first run=0.6 2 add=second run=0.6")
    assert_half_named(profile, "first")
    assert_half_named(profile, "second")


@pytest.mark.parametrize(
    "steps",
    [
        "1 run=0.5 write=listed",
        "1 run=0.3 write=listed run=0.3",
        "1 write=listed run=0.3 write=listed run=0.3",
        "1 add=of_an_earlier_process age=100 run=0.5 add=listed",
    ],
)
def test_code_that_stays_takes_a_later_name(kprof, build, perf_map, steps):
    profile = profile_steps(kprof, build, perf_map, steps)
    assert_share(hits_in(profile, "listed"), hits_in(profile, "[unknown]"), 1)
    assert "has no names" not in profile.notes


def test_old_map_is_used_only_if_its_process_keeps_it_open(kprof, build, start, perf_map):
    steps = ("1", "add=listed", "ready", "run=100")
    log, snapshot = (start(build("jit_steps"), *first, *steps) for first in (["hold"], []))
    perf_map(log.pid)
    time.sleep(2.2)
    options = ("-t", 0.5, "--by", "function,process", "-p", f"{log.pid},{snapshot.pid}")
    profile = kprof.profile(*options)
    assert {row["pid"] for row in profile.select(function="listed")} == {log.pid}
    assert f"{perf_map(snapshot.pid)} was written" in profile.notes


def test_old_map_that_was_appended_to_keeps_its_names(kprof, build, start, perf_map):
    steps = "1 other=elsewhere sleep=0.4 add=listed ready run=100"
    workload = start(build("jit_steps"), *steps.split())
    perf_map(workload.pid)
    time.sleep(2.2)
    profile = kprof.profile("-t", 0.4, "-p", workload.pid)
    assert_share(hits_in(profile, "listed"), hits_in(profile, "[unknown]"), 1)
    assert UNWATCHED in profile.notes and "all at once" not in profile.notes


@pytest.mark.parametrize("place", ["", "memfd"])
@pytest.mark.parametrize("wait", ["sleep=1", "aside=1"])
def test_code_that_is_replaced_before_its_first_hit(kprof, build, perf_map, place, wait):
    profile = profile_steps(kprof, build, perf_map, f"{place} 1 write=old {wait} 2 run=0.4")
    assert profile.hits(module="[jit]")
    if place and os.geteuid():  # only root can open another process's memfd by its mapping
        assert not hits_in(profile, "old") or UNWATCHED in profile.notes
    else:
        assert not hits_in(profile, "old")


def test_code_that_waits_for_its_first_hit_keeps_its_name(kprof, build, perf_map):
    profile = profile_steps(kprof, build, perf_map, "1 write=listed sleep=2.2 run=0.3")
    assert_share(hits_in(profile, "listed"), hits_in(profile, "[unknown]"), 1)


def test_code_that_was_not_watched_gets_a_warning(kprof, build, start, perf_map):
    workload = start(build("jit_steps"), *"1 write=old ready sleep=1.5 2 run=0.3".split())
    perf_map(workload.pid)
    profile = kprof.profile("-p", workload.pid)
    assert profile.hits(module="[jit]")
    assert not hits_in(profile, "old") or UNWATCHED in profile.notes


@needs_program("perf")
def test_snapshot_long_before_the_hits_of_a_recording(kprof, build, perf_map, scratch):
    data = scratch / "perf.data"
    run(*RECORD, "-o", data, build("jit_steps"), *"1 write=old aside=0.1 sleep=1 2 run=0.3".split())
    profile = kprof.profile("report", "--by", "function,process", data)
    perf_map(profile.rows[0]["pid"])
    assert UNWATCHED in profile.notes


@needs_program("perf")
def test_recording(kprof, build, perf_map, scratch):
    data = scratch / "perf.data"
    run(*RECORD, "-o", data, build("jit_steps"), *"1 run=0.5 2 add=listed run=0.5".split())
    report = ("report", "-f", "json", "--by", "function,process", data)
    profile = Profile(kprof(*report).stdout)
    perf_map(profile.rows[0]["pid"])
    assert_half_named(profile, "listed")
    assert "the perf map was written after the hits" in profile.notes
    assert not hits_in(Profile(kprof(*report, "--debug-dir", "/tmp").stdout), "[unknown]")
