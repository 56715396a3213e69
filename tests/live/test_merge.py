"""Merging several saved profiles, and filtering the result."""

import gzip
import os
import re
import shutil

import pytest
from harness import (
    TESTS,
    assert_split,
    build_id_of,
    needs_program,
    needs_root,
    needs_two_cpus,
    own_cgroup,
    stripped,
    unwrapped,
)


@pytest.fixture(scope="module")
def pair(kprof, build, products):
    """A saved profile of two events and two programs, on separate CPUs if there are two."""
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    other = build("split", "-DHEAVY=big", "-DLIGHT=small", name="other")
    script = f"taskset -c {first} {build('split')} 0.3 & taskset -c {last} {other} 0.3; wait"
    path = products / "pair.kprof"
    kprof("-e", "cpu-clock,page-faults/period=1/", "-w", path, "--", "sh", "-c", script)
    return path


def test_one_build_is_one_module_and_its_names_are_shared(kprof, build, scratch):
    whole = build("split")
    named = kprof.profile("-g", "-w", scratch / "a", "--", whole, 0.3)
    bare = kprof.profile("-g", "-w", scratch / "b", "--", stripped(whole, scratch), 0.3)
    start = named.row(function="heavy")["start"]
    for order in ("ab", "ba"):
        merged = kprof.profile("report", *(scratch / name for name in order))
        assert merged.summary["hits"] == named.summary["hits"] + bare.summary["hits"]
        heavy = merged.row(start=start, module="split")
        assert heavy["function"] == "heavy"
        assert heavy["hits"] == named.hits(start=start) + bare.hits(start=start)
        assert sorted(run["hits"] for run in merged.summary["runs"]) == sorted(
            profile.summary["hits"] for profile in (named, bare)
        )
    code = kprof.profile("report", scratch / "b", scratch / "a", "-z", ":heavy", "--annotate")
    assert code.hits() == heavy["hits"]


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
def test_other_builds_at_one_path_keep_their_own_names(kprof, build, scratch, flags):
    for name, macros in ("a", ()), ("b", ("-DHEAVY=big", "-DLIGHT=small")):
        job = shutil.copy(build("split", *macros, *flags), scratch)
        kprof("-w", scratch / name, "--", job, 0.3)
        os.remove(job)
    merged = kprof.profile("report", scratch / "a", scratch / "b")
    assert_split(merged)
    assert_split(merged, "big", "small")
    assert merged.hits(function="big") == kprof.profile("report", scratch / "b").hits(
        function="big"
    )


def test_text_tells_apart_two_builds_at_one_path(kprof, build, scratch):
    builds = {"a": build("split"), "b": build("split", "-DHEAVY=big", "-DLIGHT=small")}
    for name, job in builds.items():
        kprof("-w", scratch / name, "--", shutil.copy(job, scratch), 0.1)
    text = kprof("report", scratch / "a", scratch / "b").stdout
    for name, function in ("a", "heavy"), ("b", "big"):
        assert re.search(rf" split \(build {build_id_of(builds[name])[:8]}\) +{function}\n", text)


def test_runs_are_listed_by_the_first_event(program, pair):
    hits = program.profile("report", pair, "-e", "cpu-clock").hits()
    text = program("report", pair, pair).stdout
    assert (
        len(re.findall(rf" {hits:,} +50\.0% ", text.split("These hits are of cpu-clock.")[0])) == 2
    )


@needs_root
@needs_program("unshare")
def test_fleet(kprof, build, scratch):
    stream = b""
    for host, seconds in ("db1", 0.1), ("db2", 0.3):
        on_host = kprof.under("unshare", "--uts", "sh", "-c", f'hostname {host}; exec "$@"', "-")
        result = on_host("-q", "-w", "-", "--", build("split"), seconds, text=False)
        assert b"Hottest" not in result.stderr
        stream += result.stdout
    (scratch / "fleet").write_bytes(stream)
    kprof("report", scratch / "fleet", "-w", scratch / "merged")
    for name in "fleet", "merged":
        profile = kprof.profile("report", scratch / name, "--by", "host")
        assert [row["host"] for row in profile.rows] == ["db2", "db1"]
        assert profile.rows[0]["percent"] == pytest.approx(75, abs=10)
    text = kprof("report", scratch / "merged", scratch / "fleet").stdout
    assert "4 runs, merged" in text and text.count("\ndb2 ") == 2


def test_rates_are_weighted(kprof, build, scratch):
    kprof("-F", 4000, "-w", scratch / "a", "--", build("split"), 0.3)
    kprof("-F", 500, "-w", scratch / "b", "--", build("split", name="slow"), 0.3)
    merged = kprof.profile("report", scratch / "a", scratch / "b", "--by", "process")
    assert merged.percent(process="slow") == pytest.approx(50, abs=12)
    assert "different rates" in merged.notes


def test_process_filters(program, pair):
    whole = program.profile("report", pair, "-e", "cpu-clock", "--by", "process")
    other = whole.row(process="other")
    for choice in ("-n", "oth*"), ("-p", other["pid"]):
        profile = program.profile("report", pair, *choice, "-e", "cpu-clock", "--by", "process")
        assert profile.hits(process="other") == other["hits"]
        assert profile.values("pid") == {other["pid"]}
        assert profile.percent() == pytest.approx(100, abs=0.01)
    text = unwrapped(program("report", pair, "-n", "nobody").stdout)
    assert "narrowed to processes named nobody" in text and "filters let no busy hits" in text


def test_what_is_filtered_out_is_not_saved(program, pair, scratch):
    program("report", pair, "-n", "other", "-w", scratch / "p")
    assert b"heavy" in gzip.decompress(pair.read_bytes())
    assert b"heavy" not in gzip.decompress((scratch / "p").read_bytes())
    code = ("-z", "other:big", "--annotate", "-e", "cpu-clock")
    before, after = (
        [(row["hits"], row["instruction"]) for row in program.profile("report", path, *code).rows]
        for path in (pair, scratch / "p")
    )
    assert before and after == before


def test_modes_add_up(program, pair):
    user, kernel, both = (
        program.profile("report", pair, "--by", "context", *mode) for mode in (["-u"], ["-k"], [])
    )
    assert user.values("context") == {"user"} and "user" not in kernel.values("context")
    assert user.hits() + kernel.hits() == both.hits()


@needs_two_cpus
def test_cpu_filter(program, pair):
    last = max(os.sched_getaffinity(0))
    profile = program.profile("report", pair, "-C", last, "-e", "cpu-clock")
    assert_split(profile, "big", "small")
    assert not profile.select(function="heavy")
    assert [cpu["cpu"] for cpu in profile.summary["cpus"]] == [last]


def test_event_filter(program, pair):
    whole = program.profile("report", pair, "--by", "event")
    profile = program.profile("report", pair, "-e", "page-*", "--by", "event")
    assert profile.rows == whole.select(event="page-faults/period=1/")
    result = program("report", pair, "-e", "cpu-clock,cycles", status=1)
    assert "no event 'cycles'" in result.stderr and "page-faults" in result.stderr


def test_cgroup_filter(program, pair):
    own = own_cgroup()
    profile = program.profile("report", pair, "--by", "cgroup", "-e", "cpu-clock")
    top = profile.rows[0]
    assert top["cgroup"] == own
    for spelling in top["cgroup"], "/sys/fs/cgroup" + top["cgroup"] + "/":
        narrowed = program.profile("report", pair, "--cgroup", spelling, "-e", "cpu-clock")
        assert narrowed.hits() >= top["hits"]
    assert not program.profile("report", pair, "--cgroup", top["cgroup"] + "x").rows


def test_no_hit_is_lost_at_the_cap(program, pair):
    total = program.profile("report", pair).summary["hits"]
    merged = program.profile("report", *[pair] * 40, "--bin-memory", "32K")
    assert merged.hits() == 40 * total and "reached their cap" in merged.notes


def test_hits_that_a_filter_cannot_judge_are_counted(program):
    """At the memory cap some hits lose their process, so a process filter cannot match them."""
    copies = [TESTS / "fixtures/v1.kprof"] * 200
    whole = program.profile("report", *copies, "--bin-memory", "32K", "--by", "process")
    unknown = whole.hits(process="[other]")
    narrowed = program.profile("report", *copies, "--bin-memory", "32K", "-n", "*")
    assert unknown and narrowed.hits() == whole.hits() - unknown
    assert f"left out {unknown} hits whose process" in narrowed.notes
