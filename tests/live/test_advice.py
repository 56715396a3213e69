"""Each note, remedy and suggested command fits the program that was sampled."""

import io
import re
import shlex
import shutil
import sys
import tarfile

import pytest
import shapes
from harness import TESTS, has_debug_file, needs_program, needs_root, run, unwrapped


def notes_of(result):
    return unwrapped(result.stdout.split("\nNotes\n")[1])


def next_command(report):
    return shlex.split(report.split("Next: ")[1])


def test_python_is_told_of_a_python_profiler(kprof, start):
    pid = start(sys.executable, "-c", "print('ready', flush=True)\nwhile True: pass").pid
    report = kprof("-t", 0.3, "-p", pid).stdout
    assert f"py-spy top --pid {pid}\n" in report
    assert "-dbg" not in report and " -z " not in report


@needs_program("perl")
def test_a_command_that_has_ended_gets_no_pid(kprof):
    report = kprof("--", "perl", "-e", "$x += $_ for 1 .. 1e7").stdout
    assert "in the Perl interpreter" in unwrapped(report)
    assert "-dbg" not in report and "Next: " not in report and "py-spy" not in report


@needs_program("node")
def test_node_is_given_only_its_own_flag(kprof):
    script = "for (let i = 0, x = 3; i < 4e8; i++) x = Math.imul(x, x) + i | 0"
    notes = notes_of(kprof("--", "node", "-e", script))
    assert "node --perf-basic-prof" in notes and "-XX:" not in notes and "jcmd" not in notes


@needs_program("javac")
def test_java_is_given_a_command_with_its_pid(kprof, start, scratch):
    run("javac", shutil.copy(TESTS / "workloads" / "Spin.java", scratch))
    java = start("java", "-cp", scratch, "Spin", "forever")
    notes = notes_of(kprof("-t", 1, "-p", java.pid))
    assert f"jcmd {java.pid} Compiler.perfmap" in notes and "node" not in notes


def test_stacks_cut_in_native_code_get_no_advice_on_java(kprof, build):
    notes = notes_of(kprof("-g", "--", build("stacks", *shapes.FLAGS), 0.3, "opaque_assembly"))
    assert "That code is in stacks." in notes and "Java" not in notes


def test_stacks_cut_by_their_size_are_followed_by_a_larger_size(kprof, build):
    wide = {"env": {"COLUMNS": "300"}}
    report = kprof("-g", "--", build("stacks", *shapes.FLAGS), 0.3, "huge", **wide).stdout
    assert "--stack-size 63K" in report.split("Next: ")[1]
    assert "[cut]" not in run(*next_command(report), **wide).stdout


@needs_root
def test_a_sleeping_target_is_followed_by_its_wakeups(kprof, start):
    pid = start("sleep", 60, ready=False).pid
    report = kprof("-t", 0.6, "-p", pid).stdout
    assert report.startswith("Finding: The target mostly waited")
    assert "longer" not in report and "-F" not in report
    assert f"sleep ({pid})" in run(*next_command(report)).stdout


def test_a_parent_is_followed_by_its_children(kprof, build, start):
    pid = start("sh", "-c", '"$0" 5; true', build("split")).pid
    report = kprof("-t", 0.6, "-p", pid).stdout
    assert "-p leaves out children" in report
    assert "Process split (pid " in run(*next_command(report)).stdout


@needs_root
def test_names_in_the_core_kernel_get_no_note(kprof, build):
    assert "assumed" not in kprof("--", build("syscalls"), 0.3).stdout


@needs_program("dpkg")
@needs_program("openssl")
def test_a_debug_package_comes_with_its_repository(kprof):
    library = re.search(r"=> (\S*libcrypto\S*)", run("ldd", shutil.which("openssl")).stdout)[1]
    if has_debug_file(library):
        pytest.skip("libcrypto's debug symbols are installed")
    script = "head -c 300M /dev/zero | openssl sha512"
    notes = notes_of(kprof("-u", "--", "sh", "-c", script))
    assert re.search(r"install libssl3\w*-dbgsym", notes)
    assert "debian-debug" in notes and "DEBUGINFOD_URLS=https://" in notes


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_an_archive_is_called_an_archive(program, scratch, mode):
    with tarfile.open(scratch / "recording", mode) as archive:
        member = tarfile.TarInfo("perf.data")
        member.size = 8
        archive.addfile(member, io.BytesIO(b"PERFILE2"))
    message = program("report", scratch / "recording", status=1).stderr
    assert "tar archive" in message and "pprof" not in message
