"""JIT code gets the name that its runtime had given it at the time of each sample."""

import os
import shutil

import pytest
from harness import TESTS, assert_split, needs_program, needs_root, run

SCRIPT = """
function churn(value) {
  for (let i = 0; i < 1e5; i++) value = Math.imul(value, value) + i | 0;
  return value;
}
for (let round = 0, value = 3; round < 6000; round++) value = churn(value);
"""


def profile_runtime(kprof, perf_map, *command, **options):
    profile = kprof.profile("--by", "function,process", "--", *command, **options)
    perf_map(profile.rows[0]["pid"])
    return profile


def percent_in(profile, name):
    return sum(row["percent"] for row in profile.select(origin="jit") if name in row["function"])


@pytest.mark.parametrize("mode", [(), ("fork",)])
def test_jitdump_gives_the_name_at_the_time(kprof, build, scratch, mode):
    profile = kprof.profile("--", build("runtime"), "dump", 1, *mode, cwd=scratch)
    assert_split(profile, "first", "second", module="[jit]", origin="jit")
    assert not profile.select(module="[jit]", origin="gap")


def test_perf_map_gives_it_too_but_for_a_moment(kprof, build, perf_map):
    profile = profile_runtime(kprof, perf_map, build("runtime"), "map", 2)
    assert_split(profile, "first", "second", module="[jit]", origin="jit")


@needs_root
def test_perf_map_in_a_container_that_has_ended(kprof, build):
    script = (
        "exec 3< $0; mount -t tmpfs t /tmp; cat <&3 > /tmp/job; chmod +x /tmp/job; /tmp/job map 2"
    )
    container = ("unshare", "--mount", "--pid", "--fork", "sh", "-c", script, build("runtime"))
    assert_split(kprof.profile("--", *container), "first", "second")


def of_another_user(path):
    os.chown(path, 12345, -1)


def older_than_the_process(path):
    os.utime(path, (1, 1))


def a_fifo(path):
    path.unlink()
    os.mkfifo(path)


def a_link(path):
    """Any user could have created the symbolic link, whoever owns its target."""
    path.unlink()
    path.symlink_to(__file__)


def huge(path):
    os.truncate(path, 5 << 30)


@pytest.mark.parametrize(
    "tamper, cause",
    [
        pytest.param(of_another_user, "belongs to user 12345", marks=needs_root),
        (older_than_the_process, "older than the process"),
        (a_fifo, "not a regular file"),
        (a_link, "not a regular file"),
        (huge, "larger than 4 GiB"),
    ],
)
def test_perf_map_that_cannot_be_trusted(kprof, build, start, perf_map, tamper, cause):
    runtime = start(build("runtime"), "map", 100)
    tamper(perf_map(runtime.pid))
    profile = kprof.profile("-t", 0.3, "-p", runtime.pid)
    assert profile.row(module="[jit]")["function"] == "[unknown]"
    assert cause in profile.notes


@needs_program("node")
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(kprof, perf_map, scratch, flag):
    profile = profile_runtime(kprof, perf_map, "node", flag, "-e", SCRIPT, cwd=scratch)
    # The function may have been inlined into the script's own loop.
    assert percent_in(profile, "[eval]") + percent_in(profile, "JS:*") > 40
    assert profile.percent(module="[jit]", origin="gap") < 10


@needs_program("javac")
def test_java(kprof, perf_map, scratch):
    run("javac", shutil.copy(TESTS / "workloads" / "Spin.java", scratch))
    flags = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")
    assert (
        percent_in(
            profile_runtime(kprof, perf_map, "java", *flags, "-cp", scratch, "Spin"), "Spin."
        )
        > 40
    )
