"""The report, the exit status and the command follow the manual, however a run ends."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import TIMEOUT, Profile, assert_split
from processes import wait_until_sampling


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_gives_the_whole_report(kprof, build, start, number):
    workload = start(build("split"), 60)
    command = [*kprof.prefix, "-t", 100, "-p", workload.pid, "-f", "json"]
    profiler = start(*command, ready=False)
    wait_until_sampling(profiler.pid)
    time.sleep(0.6)
    profiler.send_signal(number)
    profiler.send_signal(number)
    profile = Profile(profiler.communicate(timeout=TIMEOUT)[0])
    assert profiler.returncode == 0
    assert 500 < profile.summary["duration_ms"] < 100000
    assert_split(profile)


def test_ctrl_c_in_a_pipeline(kprof, build, start):
    """SIGINT also kills the command, but kprof still exits 0."""
    command = [*kprof.prefix, "--", build("split"), 60]
    profiler = start(*command, start_new_session=True)
    time.sleep(0.4)
    os.killpg(profiler.pid, signal.SIGINT)
    assert "heavy" in profiler.communicate(timeout=TIMEOUT)[0]
    assert profiler.returncode == 0


def test_ignored_signal_stays_ignored(kprof, start):
    profiler = start("nohup", *kprof.prefix, "-t", 1, "-f", "json", ready=False)
    wait_until_sampling(profiler.pid)
    profiler.send_signal(signal.SIGHUP)
    assert Profile(profiler.communicate(timeout=TIMEOUT)[0]).summary["duration_ms"] >= 1000


@pytest.mark.parametrize("script, status", [("true", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_status_is_the_commands(kprof, script, status):
    assert "Sampled:" in kprof("--", "sh", "-c", script, status=status).stdout


@pytest.mark.parametrize("command, status", [("no-such-command", 127), ("/dev/null", 126)])
def test_command_that_cannot_start(kprof, command, status):
    result = kprof("--", command, status=status)
    assert f"cannot run {command}" in result.stderr and result.stdout == ""


def test_time_limit_terminates_the_command(kprof, scratch):
    script = "trap 'echo > terminated; exit 9' TERM; while :; do :; done"
    kprof("-t", 0.3, "--", "sh", "-c", script, cwd=scratch)
    assert (scratch / "terminated").exists()


def test_run_ends_with_the_command_whatever_it_leaves(kprof):
    script = "sleep 1000 >/dev/null 2>&1 & echo $!"
    orphan = int(kprof("--", "sh", "-c", script).stdout.split()[0])
    assert Path(f"/proc/{orphan}").exists()
    os.kill(orphan, signal.SIGKILL)


def test_command_has_its_own_signals_limits_and_descriptors(kprof):
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/self/fd"
    launcher = ("prlimit", "--nofile=256:")
    alone = subprocess.check_output([*launcher, "sh", "-c", script], text=True)
    assert kprof.under(*launcher)("-q", "-f", "tsv", "--", "sh", "-c", script).stderr == alone


@pytest.mark.parametrize("duration", [("-t", "1ms"), ()])
def test_closed_pipe_is_quiet(kprof, duration):
    reader, writer = os.pipe()
    os.close(reader)
    assert kprof(*duration, stdout=writer, status=-signal.SIGPIPE).stderr == ""
    os.close(writer)


@pytest.mark.parametrize(
    "closing, arguments, cause",
    [
        (">&-", ("-t", "1ms"), "cannot write to standard output"),
        (">&-", ("-t", "1ms", "-o", "/dev/stdout"), "cannot write to standard output"),
        ("<&-", ("report", "-"), "standard input is empty"),
    ],
)
def test_closed_standard_descriptor_is_an_error(kprof, closing, arguments, cause):
    closed = kprof.under("sh", "-c", f'exec "$@" {closing}', "sh")
    assert cause in closed(*arguments, status=1).stderr


def test_full_disk_is_an_error(kprof):
    with open("/dev/full", "w") as full:
        assert "No space left" in kprof("-t", "1ms", stdout=full, status=1).stderr


def test_report_survives_a_full_disk(kprof):
    result = kprof("-t", "1ms", "-o", "/dev/full", status=1)
    assert "cannot write /dev/full: No space left" in result.stderr
    assert "Sampled:" in result.stdout


def test_failure_leaves_the_output_file_as_it_was(kprof, scratch):
    (scratch / "old").write_text("precious")
    for name in ("old", "new"):
        kprof("-o", scratch / name, "--", "no-such-command", status=127)
    assert [path.read_text() for path in scratch.iterdir()] == ["precious"]


def test_output_file_is_replaced_whole(kprof, scratch):
    (scratch / "old").write_text("x" * 100000)
    assert kprof("-t", "1ms", "-f", "json", "-o", scratch / "old").stdout == ""
    assert Profile((scratch / "old").read_text()).summary["lost"] == 0


def test_report_goes_to_stderr_if_ctrl_c_ends_its_reader(kprof, build, start):
    command = [*kprof.prefix, "--", build("split"), 60]
    profiler = start(*command, stderr=subprocess.PIPE)
    time.sleep(0.3)
    profiler.send_signal(signal.SIGSTOP)
    profiler.send_signal(signal.SIGINT)
    profiler.stdout.close()
    profiler.send_signal(signal.SIGCONT)
    assert "heavy" in profiler.stderr.read() and profiler.wait() == 0


def test_dev_stdout_is_stdout(kprof, scratch):
    (scratch / "log").write_text("kept\n")
    with open(scratch / "log", "a") as log:
        kprof("-f", "tsv", "-o", "/dev/stdout", "--", "echo", "noise", stdout=log)
    assert (scratch / "log").read_text().startswith("kept\nhits\t")


def test_dev_stderr_keeps_what_is_there(kprof, scratch):
    (scratch / "log").write_text("kept\n")
    with open(scratch / "log", "a") as log:
        kprof("-qf", "tsv", "-o", "/dev/stderr", "--", "sh", "-c", "echo said >&2", stderr=log)
    assert (scratch / "log").read_text().startswith("kept\nsaid\nhits\t")


def test_output_file_that_the_command_deletes_is_made_again(kprof, scratch):
    kprof("-f", "tsv", "-o", scratch / "report", "--", "rm", scratch / "report")
    assert (scratch / "report").read_text().startswith("hits\t")


def test_report_survives_the_loss_of_its_directory(kprof, scratch):
    (scratch / "out").mkdir()
    result = kprof("-o", scratch / "out/report", "--", "rm", "-r", scratch / "out", status=1)
    assert "No such file" in result.stderr and "Sampled:" in result.stdout


def test_run_that_ends_during_the_delay(kprof):
    profile = kprof.profile("--delay", 100, "--", "true")
    assert profile.summary["duration_ms"] == 0 and "before sampling began" in profile.notes
