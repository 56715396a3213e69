"""Hits match where the CPU time was spent, and kprof reports the time that it did not sample."""

import os
import signal
import subprocess
import time

import pytest
from harness import (
    TESTS,
    Profile,
    assert_covers,
    assert_share,
    assert_split,
    needs_program,
    needs_restricted_user,
    needs_root,
    run,
)

TRUE_1000_TIMES = "for i in $(seq 1000); do /bin/true; done; times >&2"


def shell_cpu_ms(stderr):
    """Adds up what the shell's `times` printed."""
    words = stderr.split()[:4]
    return sum(float(w.split("m")[0]) * 60 + float(w.split("m")[1][:-1]) for w in words) * 1000


def test_known_split(kprof, build):
    profile = kprof.profile("--", build("split"), 1.5)
    assert_split(profile)
    assert_covers(profile.summary["hits"] / 0.997, profile.cpu_ms)
    assert profile.summary["lost"] == 0


def test_workload_keeps_its_split_through_a_stall(kprof, build, scratch):
    """The stall comes in the last quarter of the run, and is longer than that quarter."""
    runtime = build("runtime", TESTS / "workloads/stall.c")
    profile = kprof.profile("--", runtime, "dump", 0.3, cwd=scratch)
    assert_split(profile, "first", "second")
    assert profile.summary["hits"] > 350


@needs_root
def test_periodic_split_does_not_alias(kprof, build):
    profile = kprof.profile("--", build("periodic"), 3)
    assert_share(profile.hits(function="early"), profile.hits(function="late"), 0.3)


@needs_root
@needs_program("perf")
def test_shares_agree_with_perf(kprof, build, scratch):
    data = scratch / "perf.data"
    record = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "1009", "-o", data]
    profile = kprof.profile("--", *record, build("split"), 2)
    report = run("perf", "report", "-i", data, "--stdio", "-q", "-F", "sample,sym").stdout
    theirs = {line.split()[-1]: int(line.split()[0]) for line in report.splitlines() if line}
    ours = [profile.hits(function=name) for name in ("heavy", "light")]
    share = theirs["heavy"] / (theirs["heavy"] + theirs["light"])
    assert ours[0] / sum(ours) == pytest.approx(share, abs=0.07)


@pytest.mark.parametrize("rate, period_ms", [(("-F", 199), 1000 / 199), (("-c", 250000), 0.25)])
def test_rate_options(kprof, build, rate, period_ms):
    profile = kprof.profile(*rate, "--", build("split"), 0.6)
    assert_covers(profile.summary["hits"] * period_ms, profile.cpu_ms)


@needs_root
def test_short_processes_are_all_sampled(kprof):
    profile = kprof.profile("--by", "process", "--", "bash", "-c", TRUE_1000_TIMES)
    assert_covers(profile.summary["hits"], shell_cpu_ms(profile.stderr))
    assert len(profile.select(process="true")) > 100
    assert profile.values("process") <= {"bash", "seq", "true"}


@needs_restricted_user
def test_short_processes_are_a_stated_shortfall(user_kprof):
    profile = user_kprof.profile("--", "bash", "-c", TRUE_1000_TIMES)
    accounted = profile.summary["hits"] + profile.summary["unsampled_ms"]
    assert_covers(accounted, shell_cpu_ms(profile.stderr))
    assert "run for less than one sampling period" in profile.notes


@needs_restricted_user
def test_unsampled_kernel_time_comes_first(user_kprof, build):
    profile = user_kprof.profile("--", build("syscalls"), 0.6)
    assert_covers(profile.summary["unsampled_ms"], profile.cpu_ms)

    text = user_kprof("--", build("syscalls"), 0.2).stdout
    head = text[: text.index("\nMachine: ")]
    assert "Unsampled:" in head and "kernel mode" in " ".join(head.split())
    assert "sudo sysctl kernel.perf_event_paranoid=1" in head


@needs_root
def test_idle_share_at_a_high_rate_is_the_true_one(kprof):
    def idle_seconds():
        with open("/proc/stat") as stat:
            fields = stat.readline().split()
        return (int(fields[4]) + int(fields[5])) / os.sysconf("SC_CLK_TCK")

    before, started = idle_seconds(), time.monotonic()
    profile = kprof.profile("-t", 2, "-F", 10000, "--idle", "--by", "module")
    cpu_seconds = (time.monotonic() - started) * profile.summary["cpu_count"]
    # The figure from /proc/stat includes kprof's start-up and the cost of 10,000 interrupts a
    # second.
    assert profile.percent(module="[idle]") == pytest.approx(
        100 * (idle_seconds() - before) / cpu_seconds, abs=20
    )
    wall_hits = profile.summary["duration_ms"] * 10 * profile.summary["cpu_count"]
    stolen = profile.summary["cpu_total"]["steal"] + profile.summary["cpu_total"]["irq"]
    assert profile.summary["hits"] == pytest.approx(wall_hits * (1 - stolen / 100), rel=0.05)


@needs_root
def test_idle_is_never_a_function(kprof):
    profile = kprof.profile("-t", 0.5, "--by", "context,process,function")
    assert "idle" not in profile.values("context")
    assert {row["context"] for row in profile.select(pid=0)} <= {"softirq", "irq"}
    text = kprof("-t", 0.5, "--idle").stdout
    assert "[idle]" not in text.partition("Hottest functions")[2]


@needs_root
def test_page_faults_are_not_interrupts(kprof, build):
    profile = kprof.profile("-k", "--by", "context", "--", build("faults"))
    assert profile.percent(context="kernel") > 90


def test_percentages_are_weighted_by_period(kprof, build):
    profile = kprof.profile("-e", "page-faults", "-F", 2000, "--", build("faults"))
    flood = profile.row(function="flood")
    assert flood["percent"] == pytest.approx(90, abs=4)
    assert flood["hits"] < 0.8 * profile.summary["hits"]


def test_fixed_period_of_a_software_event(kprof, build):
    profile = kprof.profile("-e", "page-faults", "-c", 1000, "--", build("faults"))
    assert profile.hits(function="flood") == pytest.approx(180, abs=5)


def test_shares_are_per_event(kprof, build):
    events = ("-e", "cpu-clock", "-e", "page-faults")
    profile = kprof.profile(*events, "--by", "module", "--", build("faults"))
    assert list(profile.rows[0]) == ["hits", "percent", "module", "path", "event"]
    for event in ("cpu-clock", "page-faults"):
        assert profile.percent(event=event) == pytest.approx(100, abs=0.1)


def test_many_threads_are_all_seen(kprof, build):
    profile = kprof.profile("--by", "thread", "--", build("threads"), 200, 0.01)
    assert {f"worker-{i}" for i in range(200)} <= profile.values("thread")


@pytest.mark.parametrize("ordinary", [False, pytest.param(True, marks=needs_restricted_user)])
def test_loss_is_counted_and_printed(kprof, as_user, build, start, scratch, ordinary):
    """kprof stays stopped until the workload ends, so the threads overflow its ring buffers."""
    launcher = [*as_user, "prlimit", "--memlock=0"] if ordinary else []
    report = scratch / "report"
    options = ["-F", 20000, "-f", "json", "-o", report]
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    workload = [*one_cpu, build("threads"), 200, 0.006 if ordinary else 0.026]
    profiler = start(*launcher, *kprof.prefix, *options, "--", *workload, stderr=subprocess.PIPE)
    profiler.send_signal(signal.SIGSTOP)
    cpu_ms = float(profiler.stdout.readline().split()[1])
    profiler.send_signal(signal.SIGCONT)
    assert profiler.wait() == 0

    summary = Profile(report.read_text()).summary
    assert summary["lost"] > 1000
    assert_covers((summary["hits"] + summary["lost"]) / 20 + summary["unsampled_ms"], cpu_ms)
    assert f"{summary['lost']:,} samples of cpu-clock were lost" in profiler.stderr.read()


def test_capped_bins_drop_no_hit(kprof, build):
    """The smallest cap is 512 bins, and each thread needs at least one. The number of addresses
    that a thread is sampled at depends on the processor, so the threads alone exceed the cap."""
    arguments = ("--by", "thread", "--bin-memory", "32K", "-F", 5000)
    profile = kprof.profile(*arguments, "--", build("threads"), 700, 0.004)
    assert "reached their cap" in profile.notes
    assert profile.hits(thread="[other]") > 0
    assert profile.hits() == profile.summary["hits"]
    assert_covers(profile.hits() / 5 + profile.summary["unsampled_ms"], profile.cpu_ms)


@needs_restricted_user
def test_time_in_a_mode_not_asked_for_is_no_shortfall(user_kprof, build):
    profile = user_kprof.profile("-u", "--", build("syscalls"), 0.6)
    assert profile.summary["unsampled_ms"] < profile.cpu_ms / 3


@needs_root
@needs_restricted_user
def test_another_users_process_of_the_name_is_a_shortfall(user_kprof, build, start):
    start(build("split", name="not-theirs"), 60)
    assert user_kprof.profile("-t", 1, "-n", "not-theirs").summary["unsampled_ms"] > 200


@needs_restricted_user
@pytest.mark.parametrize("child", ["$1 0.5 &", "($1 0.5 &);"], ids=["child", "orphan"])
def test_process_born_during_a_loss_is_accounted_for(user_kprof, build, child):
    script = f"kill -STOP $PPID; $0 1.5; {child} sleep 0.1; kill -CONT $PPID; sleep 1.5"
    late = build("split", name="late")
    confined = user_kprof.under("taskset", "-c", min(os.sched_getaffinity(0)))
    arguments = ("-F", 10000, "--by", "process", "--", "sh", "-c", f"sleep 0.2; {script}")
    profile = confined.under("prlimit", "--memlock=0").profile(*arguments, build("split"), late)
    assert_covers((profile.summary["hits"] + profile.summary["lost"]) / 10, 2200)
    assert profile.hits(process="late") > 0 or "(" in child
