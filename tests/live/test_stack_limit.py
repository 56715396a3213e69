"""kprof works under any ulimit -s that lets it load, and the command inherits the limit."""

import os

import pytest
from harness import PERF_RECORD, assert_split, needs_program, run


@pytest.fixture(params=[256, 64], scope="module")
def limit(request):
    """A launcher that sets both the soft and the hard limit, in KiB."""
    return ("prlimit", f"--stack={request.param << 10}")


@pytest.fixture(scope="module")
def saved(kprof, build, products, limit):
    path = products / "small-stack.kprof"
    kprof.under(*limit)("-g", "-w", path, "--", build("split", "-g"), 0.5)
    return path


@pytest.mark.parametrize("arguments", ["--help", "events", "completion bash"])
def test_subcommands_without_a_run(program, limit, arguments):
    assert program.under(*limit)(*arguments.split()).stdout


def test_doctor(kprof, limit):
    assert kprof.under(*limit).profile("doctor").rows


@pytest.mark.parametrize("mode", ["-g", "-g -I 0.1", "--sampler ptrace"])
def test_sampling_and_its_workers(kprof, require, build, limit, mode):
    if "ptrace" in mode:
        require("ptrace")
    profile = kprof.under(*limit).profile(*mode.split(), "--", build("split", "-g"), 0.3)
    assert profile.select(function="heavy")


def test_stat(kprof, limit):
    assert "<svg" in kprof.under(*limit)("stat", "-I", "10ms", "-t", 0.05, "-f", "svg").stdout


def test_wakeups(kprof, require, limit):
    require("tracepoints")
    assert kprof.under(*limit)("wakeups", "--", "sleep", 0.05).stdout


@pytest.mark.parametrize(
    "options", ["-z split:heavy --annotate", "--inline -f folded", "-f svg", "-f html", "--by line"]
)
def test_report_is_the_same(program, saved, limit, options):
    arguments = ("report", saved, *options.split())
    assert program.under(*limit)(*arguments).stdout == program(*arguments).stdout


def test_saved_profile(program, saved, limit):
    assert_split(program.under(*limit).profile("report", saved))
    assert program.under(*limit).profile("diff", saved, saved).rows


@needs_program("perf")
def test_recording(kprof, build, scratch, limit):
    record = (*PERF_RECORD, "-o", "data")
    run(*record, "--call-graph", "dwarf", build("split", "-g"), 0.1, cwd=scratch)
    arguments = ("report", scratch / "data", "--inline", "-f", "folded")
    folded = kprof.under(*limit)(*arguments).stdout
    assert "heavy" in folded and folded == kprof(*arguments).stdout


def test_demangler_recurses_deeply(program, scratch, limit):
    (scratch / "deep.c").write_text(f"void _Z1f{'P' * 1000}i(void) {{}}")
    run("gcc", "-shared", "deep.c", "-o", "deep.so", cwd=scratch)
    profile = program.under(*limit).profile("symbols", scratch / "deep.so")
    assert any(name.startswith("f(int***") for name in profile.values("function"))


@pytest.mark.parametrize("limits", ["65536:65536", "65536:1048576"])
def test_command_inherits_the_limit(kprof, limits):
    limited = kprof.under("prlimit", f"--stack={limits}")
    shown = limited("-q", "-o", os.devnull, "--", "sh", "-c", "ulimit -Ss; ulimit -Hs").stdout
    assert shown.split() == [str(int(size) >> 10) for size in limits.split(":")]
