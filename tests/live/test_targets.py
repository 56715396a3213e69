"""Each option that selects a target samples that target, and nothing else."""

import os
import shutil
import signal

import pytest
from harness import (
    assert_covers,
    assert_split,
    needs_restricted_user,
    needs_root,
    needs_two_cpus,
    own_cgroup,
)
from processes import children_of

BY_PROCESS = ("--by", "process,function")


@pytest.fixture(params=["as it is", pytest.param("ordinary", marks=needs_restricted_user)])
def launcher(request, as_user):
    """Runs a test with CPU-wide events, if they are allowed, and with per-task events."""
    return as_user if request.param == "ordinary" else []


@pytest.fixture
def unique(build, scratch):
    """The workload, under a name that no other process has."""
    return shutil.copy(build("split"), scratch / f"job{scratch.name[-8:]}")


def test_whole_system_covers_running_processes(kprof, launcher, build, start):
    workload = start(*launcher, build("split"), 60)
    profile = kprof.under(*launcher).profile("-t", 1, *BY_PROCESS)
    assert_split(profile, pid=workload.pid, process="split")
    assert profile.summary["duration_ms"] >= 1000


@needs_root
@needs_restricted_user
def test_ordinary_user_is_told_of_the_rest_of_the_system(user_kprof, build, start):
    others = start(build("split"), 60)
    profile = user_kprof.profile("-t", 1, "--by", "process")
    assert others.pid not in profile.values("pid")
    assert profile.summary["unsampled_ms"] > 200
    assert "only their own processes" in profile.notes


def test_pid(kprof, launcher, build, start):
    chosen = start(*launcher, build("split"), 60)
    start(*launcher, build("split"), 60)
    profile = kprof.under(*launcher).profile("-t", 1, "-p", chosen.pid, *BY_PROCESS)
    assert profile.values("pid") == {chosen.pid}
    assert_split(profile)


def test_pid_covers_threads_that_were_running(kprof, launcher, build, start):
    workload = start(*launcher, build("threads"), 4, 60)
    profile = kprof.under(*launcher).profile("-t", 0.7, "-p", workload.pid, "--by", "thread")
    assert profile.values("thread") == {f"worker-{i}" for i in range(4)}


def test_pid_covers_new_children_and_ends_with_the_process(kprof, launcher, build, start):
    shell = start(*launcher, "sh", "-c", f"echo ready; sleep 1.5; {build('split')} 0.5; true")
    profile = kprof.under(*launcher).profile("-p", shell.pid, *BY_PROCESS)
    assert_split(profile, process="split")


@pytest.fixture
def family(launcher, build, start):
    """A shell whose child and grandchild are already busy. Returns the pids of all three."""
    script = '"$0" 60 & sh -c \'"$0" 60; true\' "$0"; true'
    shell = start(*launcher, "sh", "-c", script, build("split"), start_new_session=True)
    assert shell.stdout.readline() == "ready\n"
    children = children_of(shell.pid)
    yield [shell.pid, *(pid for child in children for pid in children_of(child) or [child])]
    os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.parametrize("options", [(), ("-g",), ("--sampler", "ptrace")], ids=" ".join)
def test_children_that_were_running(kprof, launcher, build, start, family, options):
    parent, *busy = family
    start(*launcher, build("split"), 60)
    arguments = ("-t", 0.5, "-p", parent, "--by", "process", *options)
    assert kprof.under(*launcher).profile(*arguments, "--children").values("pid") == set(busy)
    assert kprof.under(*launcher).profile(*arguments).rows == []


def test_children_are_counted(kprof, launcher, family):
    arguments = ("stat", "-t", 0.3, "-e", "task-clock", "-p", family[0], "--children")
    assert kprof.under(*launcher).profile(*arguments).rows[0]["task-clock"] > 0


def test_name_covers_processes_that_start_later(kprof, launcher, build, start, unique):
    early = start(*launcher, unique, 60)
    start(*launcher, build("split"), 60)
    late = start(*launcher, "sh", "-c", f"sleep 1; exec {unique} 60", ready=False)
    profile = kprof.under(*launcher).profile("-t", 2.5, "-n", unique.name, *BY_PROCESS)
    assert profile.values("pid") == {early.pid, late.pid}
    assert profile.values("process") == {unique.name}
    assert_split(profile, pid=late.pid)


@pytest.mark.parametrize("pattern", ["a-name-longer-than-the-kernel-keeps", "a-name-l*"])
def test_long_names_and_globs(kprof, build, start, pattern):
    workload = start(build("split", name="a-name-longer-than-the-kernel-keeps"), 60)
    assert kprof.profile("-t", 0.3, "-n", pattern, *BY_PROCESS).hits(pid=workload.pid) > 0


def test_name_that_nothing_has(kprof):
    profile = kprof.profile("-t", 0.1, "-n", "no-such-name")
    assert profile.rows == []
    assert "No process had a name" in profile.notes


def test_command_covers_descendants_only(kprof, launcher, build, start):
    bystander = start(*launcher, build("split"), 60)
    script = f"(sh -c '{build('split')} 0.5; true' & wait); true"
    profile = kprof.under(*launcher).profile(*BY_PROCESS, "--", "sh", "-c", script)
    assert bystander.pid not in profile.values("pid")
    assert profile.values("process") <= {"sh", "split"}
    assert_split(profile, process="split")


def test_exec_starts_a_new_row(kprof, build):
    script = f"i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; exec {build('split')} 0.4"
    profile = kprof.profile("--by", "process,module", "--", "sh", "-c", script)
    assert len(profile.values("pid")) == 1
    assert profile.values("process") == {"sh", "split"}
    assert profile.hits(process="sh", module="split") == 0


def test_command_only_sets_the_duration_of_another_target(kprof, build, start):
    workload = start(build("split"), 60)
    profile = kprof.profile("-p", workload.pid, "--by", "process", "--", build("syscalls"), 0.3)
    assert profile.values("pid") == {workload.pid}
    assert workload.pid in kprof.profile("-a", *BY_PROCESS, "--", "sleep", 0.3).values("pid")


def test_delay(kprof, launcher, build):
    first = build("split", "-DHEAVY=first", "-DLIGHT=first_too")
    script = f"{first} 0.1; sleep 2; {build('split')} 0.5"
    profile = kprof.under(*launcher).profile("--delay", 1.5, "--", "sh", "-c", script)
    assert profile.hits(function="first") == 0
    assert_split(profile)


@needs_two_cpus
def test_cpus(kprof, launcher, build):
    one, other = sorted(os.sched_getaffinity(0))[:2]
    second = build("split", "-DHEAVY=elsewhere", "-DLIGHT=elsewhere_too")
    script = f"taskset -c {other} {second} 0.5 & taskset -c {one} {build('split')} 0.5; wait"
    arguments = ("-C", one, "--by", "cpu,function", "--", "sh", "-c", script)
    profile = kprof.under(*launcher).profile(*arguments)
    assert profile.values("cpu") == {one}
    assert [cpu["cpu"] for cpu in profile.summary["cpus"]] == [one]
    assert profile.hits(function="elsewhere") == 0
    assert_split(profile)


@needs_root
def test_modes(kprof, build):
    script = f"{build('syscalls')} 0.4; {build('split')} 0.4"
    kernel = kprof.profile("-k", "--by", "module", "--", "sh", "-c", script)
    assert kernel.percent(module="[kernel]") > 95
    assert_covers(kernel.summary["hits"], kernel.cpu_ms)
    user = kprof.profile("-u", "--", "sh", "-c", script)
    assert "[kernel]" not in user.values("module")
    assert_split(user)


def test_own_cgroup(kprof, build, start):
    own = own_cgroup()
    workload = start(build("split"), 60)
    profile = kprof.profile("-t", 0.3, "--cgroup", own, "--by", "cgroup,process")
    assert profile.row(pid=workload.pid)["cgroup"] == own


@needs_root
def test_tasks_outside_the_pid_namespace_are_not_idle(kprof, build, start):
    start(build("syscalls"), 60)
    contained = kprof.under("unshare", "--pid", "--fork", "--mount-proc")
    profile = contained.profile("-t", 0.5, "--by", "process,context")
    assert profile.hits(process="[other namespaces]", context="kernel") > 100


def test_program_that_runs_itself_again_is_one_row(kprof):
    loop = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
    profile = kprof.profile("--by", "thread", "--", "sh", "-c", f"{loop}; exec sh -c '{loop}'")
    assert len(profile.rows) == 1


@needs_restricted_user
def test_more_threads_than_descriptors(user_kprof, as_user, build, start):
    start(*as_user, build("threads", name="crowded"), 200, 60)
    limited = user_kprof.under("prlimit", f"--nofile={100 + 10 * os.cpu_count()}")
    profile = limited.profile("-t", 1, "-n", "crowded")
    assert "too few descriptors" in profile.notes and profile.hits(function="burst") > 0
