"""When the kernel denies a request, kprof gives the real cause and does what it still can."""

import os

import pytest
from harness import assert_split, needs_restricted_user, needs_root


@needs_root
def test_hidden_kernel_addresses(kprof, build, scratch):
    zeros = scratch / "kallsyms"
    zeros.write_text("0000000000000000 T _stext\n0000000000000000 T innocent\n")
    no_bpf = (build("sandbox", "-DCALL=SYS_bpf"), "deny")
    blind = kprof.under(*no_bpf).with_bind_mount(zeros, "/proc/kallsyms")
    profile = blind.profile("--", build("syscalls"), 0.3)
    row = profile.row(module="[kernel]")
    assert (row["function"], row["start"]) == ("[unknown]", None)
    assert row["percent"] > 80
    assert "hides its addresses" in profile.notes and "kptr_restrict" in profile.stderr


@needs_restricted_user
def test_no_memory_may_be_locked(user_kprof, build):
    # At this rate, kprof first asks for larger ring buffers than an ordinary user may lock.
    locked_out = user_kprof.under("prlimit", "--memlock=0")
    assert_split(locked_out.profile("-F", 10000, "--", build("split"), 0.3))


@pytest.mark.parametrize("action", ["deny", "kill"])
def test_seccomp(program, build, action):
    result = program.under(build("sandbox"), action)("-t", 1, status=1)
    assert "seccomp" in result.stderr and "paranoid" not in result.stderr
    assert result.stdout == ""


def test_command_is_not_run_if_it_cannot_be_sampled(program, build, scratch):
    program.under(build("sandbox"), "deny")(
        "--sampler", "perf", "--", "touch", scratch / "ran", status=1
    )
    assert not (scratch / "ran").exists()


@needs_restricted_user
def test_kernel_mode_for_an_ordinary_user(user_kprof):
    stderr = user_kprof("-k", "-t", 1, status=1).stderr
    assert "may not sample kernel mode" in stderr and "perf_event_paranoid=1" in stderr


@needs_root
@needs_restricted_user
def test_process_of_another_user(user_kprof):
    stderr = user_kprof("-p", os.getpid(), "-t", 1, status=1).stderr
    assert f"process {os.getpid()}" in stderr and "another user" in stderr and "sudo" in stderr


@needs_root
def test_proc_of_another_namespace(program):
    stderr = program.under("unshare", "--pid", "--fork")("-t", 1, status=1).stderr
    assert "another pid namespace" in stderr
