"""Under stress, hits and reported losses match the CPU time used, and the target is unharmed."""

import fcntl
import os
import resource
import signal
import subprocess
import termios
from dataclasses import dataclass

import pytest
from harness import TIMEOUT, Kprof, Profile, assert_covers, assert_split, needs_root
from processes import children_of, state_of, status_of, wait_for, wait_until_sampling

THREADS = 5000


@dataclass
class Sampling:
    """A sampling configuration: the user, the options, and whether events are CPU-wide."""

    kprof: Kprof
    launcher: list
    options: list
    is_cpu_wide: bool


@pytest.fixture(
    params=[
        pytest.param("CPU-wide", marks=needs_root),
        pytest.param("with stacks", marks=needs_root),
        "as a user",
    ]
)
def sampling(request, kprof, as_user):
    launcher = as_user if request.param == "as a user" else []
    options = ["--sampler", "perf", *(["-g"] if request.param == "with stacks" else [])]
    return Sampling(kprof.under(*launcher), launcher, options, request.param == "CPU-wide")


@pytest.fixture(scope="module")
def stress(build):
    return build("stress")


def milliseconds(profile, name):
    return profile.summary[name] * 1000 / profile.summary["events"][0]["frequency"]


def assert_accounted(profile, cpu_ms):
    assert profile.hits() == profile.summary["hits"]
    sampled = milliseconds(profile, "hits") + milliseconds(profile, "lost")
    assert_covers(sampled + profile.summary["unsampled_ms"], cpu_ms)


def profile_command(sampling, *arguments):
    """Profiles a command. If a call fails in the workload, kprof's exit status fails the test."""
    profile = sampling.kprof.profile(*sampling.options, *arguments, stdin=subprocess.DEVNULL)
    assert_accounted(profile, profile.cpu_ms)
    return profile


class Attachment:
    """A workload that waits for a line of input, and a kprof that is already sampling it."""

    def __init__(self, start, sampling, command, *options, **streams):
        self.target = start(*sampling.launcher, *command, stdin=subprocess.PIPE)
        options = [*sampling.options, *options, "-f", "json", "-p", self.target.pid]
        self.profiler = start(*sampling.kprof.prefix, *options, ready=False, **streams)
        wait_until_sampling(self.profiler.pid)

    def begin(self):
        print(file=self.target.stdin, flush=True)

    def work(self):
        """Runs the workload to completion, and returns its CPU time in milliseconds."""
        self.begin()
        return float(self.target.stdout.readline().split("cpu_ms ")[1])

    def report(self):
        output = self.profiler.communicate(timeout=TIMEOUT)[0]
        assert self.profiler.returncode == 0
        return Profile(output)

    def finish(self):
        """Reaps the workload after kprof exits, so that kprof can still read its CPU time."""
        profile = self.report()
        assert self.target.wait(TIMEOUT) == 0
        return profile


def test_storm_of_short_processes(sampling, stress):
    profile = profile_command(
        sampling, "--by", "process,module", "--", stress, "storm", 250, 0.0003
    )
    # With an event for each task, there may be no hit at all.
    assert profile.values("process") <= {"stress"}
    assert profile.hits(module="[unknown]") <= 2
    if sampling.is_cpu_wide:
        assert profile.summary["unsampled_ms"] == 0 and len(profile.values("pid")) > 80
    else:
        assert "run for less than one sampling period" in profile.notes


def may_start_many_threads():
    limit = resource.getrlimit(resource.RLIMIT_NPROC)[0]
    return limit == resource.RLIM_INFINITY or limit > 2 * THREADS


needs_many_threads = pytest.mark.skipif(not may_start_many_threads(), reason="ulimit -u is too low")


@needs_many_threads
def test_thousands_of_threads(sampling, stress, start):
    run = Attachment(start, sampling, (stress, "crowd", THREADS, 0.0001), "--by", "thread")
    cpu_ms = run.work()
    profile = run.finish()
    assert_accounted(profile, cpu_ms)
    assert not sampling.is_cpu_wide or len(profile.rows) > 300


def test_libraries_that_come_and_go(sampling, stress, build):
    libraries = [
        build("plugin", "-shared", "-fPIC", f"-DWORK={name}", name=f"lib{name}.so")
        for name in ("heavy", "light")
    ]
    profile = profile_command(sampling, "--", stress, "reload", 400, 0.0001, *libraries)
    assert_split(profile)
    for name in ("heavy", "light"):
        assert {row["module"] for row in profile.select(function=name)} == {f"lib{name}.so"}
    assert profile.hits(module="[unknown]") == 0


def skip_unless_rate_is_allowed(rate):
    with open("/proc/sys/kernel/perf_event_max_sample_rate") as setting:
        if int(setting.read()) < rate:
            pytest.skip(f"kernel.perf_event_max_sample_rate is under {rate}")


def test_twenty_kilohertz(sampling, stress):
    skip_unless_rate_is_allowed(20000)
    profile = profile_command(sampling, "-F", 20000, "--", stress, "steady", 1, 0.3)
    assert profile.rows[0]["function"] == "toil" and profile.summary["hits"] > 1000


def test_kprof_stopped_for_seconds(sampling, stress, start):
    """With CPU-wide events, another process's samples fill the buffer but do not count as lost."""
    skip_unless_rate_is_allowed(20000)
    neighbour = start(stress, "steady", 1, TIMEOUT, stdin=subprocess.PIPE)
    # With RLIMIT_MEMLOCK at 0, an ordinary user gets small ring buffers.
    sampling.kprof = sampling.kprof.under("prlimit", "--memlock=0")
    run = Attachment(start, sampling, (stress, "steady", 1, 0.7), "-F", 20000)
    for process in (neighbour, run.target):
        os.sched_setaffinity(process.pid, [min(os.sched_getaffinity(0))])
    run.profiler.send_signal(signal.SIGSTOP)
    wait_for(lambda: state_of(run.profiler.pid) == "T")
    if sampling.is_cpu_wide:
        print(file=neighbour.stdin, flush=True)
        wait_for(lambda: cpu_ms_of(neighbour.pid) >= 2200)
    cpu_ms = run.work()
    neighbour.kill()
    run.profiler.send_signal(signal.SIGCONT)
    profile = run.finish()
    assert_accounted(profile, cpu_ms)
    assert profile.summary["lost"] > 0 and "kprof could not keep up" in profile.notes


def test_storm_while_kprof_is_stopped(kprof, stress, start):
    """The fork records are lost as well as the samples."""
    options = ("--sampler", "perf", "-g", "-F", 5000, "-f", "json", "--by", "process")
    command = (*kprof.prefix, *options, "--", stress, "storm", 500, 0.0003)
    profiler = start(*command, ready=False, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    assert profiler.stderr.readline() == "ready\n"
    wait_until_sampling(profiler.pid)
    profiler.send_signal(signal.SIGSTOP)
    print(file=profiler.stdin, flush=True)
    own = profiler.stderr.readline()
    profiler.send_signal(signal.SIGCONT)
    profile = Profile(profiler.communicate(timeout=TIMEOUT)[0], own)
    assert profiler.returncode == 0 and profile.values("process") == {"stress"}
    assert profile.summary["lost"] > 0
    assert_accounted(profile, profile.cpu_ms)


def test_low_descriptor_limit(sampling, stress, start):
    sampling.kprof = sampling.kprof.under("prlimit", f"--nofile={40 + 10 * os.cpu_count()}")
    run = Attachment(start, sampling, (stress, "crowd", 100, 0.003))
    cpu_ms = run.work()
    profile = run.finish()
    assert_accounted(profile, cpu_ms)
    assert profile.hits(function="toil") > 0
    assert sampling.is_cpu_wide or "too few descriptors" in profile.notes


def test_busiest_threads_get_the_descriptors(user_kprof, as_user, stress, start):
    target = start(*as_user, stress, "loner", 100, TIMEOUT, stdin=subprocess.DEVNULL)
    limited = user_kprof.under("prlimit", f"--nofile={40 + 10 * os.cpu_count()}")
    wait_for(lambda: cpu_ms_of(target.pid) >= 50)
    profile = limited.profile("-t", 0.3, "-p", target.pid)
    assert "too few descriptors" in profile.notes and profile.hits(function="toil") > 0


@pytest.mark.parametrize("limit", [8, 12, 20])
def test_too_low_a_limit_is_refused_before_the_command_runs(kprof, scratch, limit):
    limited = kprof.under("prlimit", f"--nofile={limit}")
    result = limited("--sampler", "perf", "--", "touch", scratch / "ran", status=1)
    assert "Too many open files" in result.stderr and not list(scratch.iterdir())


def cpu_ms_of(pid):
    with open(f"/proc/{pid}/stat") as stat:
        ticks = stat.read().rsplit(")", 1)[1].split()[11:13]
    return sum(map(int, ticks)) * 1000 / os.sysconf("SC_CLK_TCK")


def test_target_killed_mid_run(sampling, stress, start):
    run = Attachment(start, sampling, (stress, "crowd", 4, TIMEOUT), "-t", 10 * TIMEOUT)
    run.begin()
    wait_for(lambda: cpu_ms_of(run.target.pid) >= 300)
    run.target.kill()
    profile = run.report()
    assert_accounted(profile, cpu_ms_of(run.target.pid))
    assert profile.rows[0]["function"] == "toil"


def full_pipe():
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    return reader, writer


@pytest.mark.parametrize("sampling", ["as a user"], indirect=True)
def test_reader_that_stalls(sampling, stress, start):
    """A stalled reader blocks only the report. The workload runs to completion."""
    reader, writer = full_pipe()
    run = Attachment(start, sampling, (stress, "steady", 1, 0.3), stdout=writer)
    os.close(writer)
    cpu_ms = run.work()
    assert run.target.wait(TIMEOUT) == 0 and run.profiler.poll() is None
    with open(reader) as stalled:
        assert_accounted(Profile(stalled.read()), cpu_ms)
    assert run.profiler.wait(TIMEOUT) == 0


def test_terminal_that_stalls(kprof, stress, start, scratch, terminal):
    """Ctrl-S must not hold up a run that shows its progress."""
    target = start(stress, "steady", 1, TIMEOUT, stdin=subprocess.DEVNULL)
    _, theirs = terminal()
    termios.tcflow(theirs, termios.TCOOFF)
    command = (*kprof.prefix, "-t", 0.3, "-p", target.pid, "-o", scratch / "report")
    assert start(*command, ready=False, stderr=theirs).wait(TIMEOUT) == 0
    assert "toil" in (scratch / "report").read_text()


@pytest.mark.parametrize(
    "options",
    [("-g",), ("--sampler", "ptrace"), pytest.param(("-e", "alloc"), marks=needs_root)],
    ids=" ".join,
)
def test_killing_kprof_leaves_nothing_behind(kprof, stress, start, scratch, options):
    command = (*kprof.prefix, *options, "-w", "saved", "--", stress, "storm", 50, 0.0003)
    environment = os.environ | {"TMPDIR": str(scratch), "HOME": str(scratch)}
    profiler = start(*command, stdin=subprocess.PIPE, cwd=scratch, env=environment)
    children = {status_of(pid)["Name"]: pid for pid in children_of(profiler.pid)}
    target = children.pop("stress", None) or children_of(children["kp-tracer"])[0]
    profiler.kill()
    wait_for(lambda: all(state_of(pid) in "ZX" for pid in (profiler.pid, *children.values())))
    assert status_of(target)["TracerPid"] == "0"
    print(file=profiler.stdin, flush=True)
    assert profiler.stdout.read().startswith("cpu_ms ")
    assert not list(scratch.iterdir())
