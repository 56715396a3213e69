"""kprof rejects bad input before sampling starts, and gives the cause."""

import re

import pytest
from harness import SOURCE


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["--frobnicate"], "no option --frobnicate"),
        (["--per-cpu"], "It is an option of: stat"),
        (["-Z"], "no option -Z"),
        (["--tim", "1"], "Did you mean --time?"),
        (["-t"], "-t needs a value"),
        (["-t", "--", "true"], "-t needs a value"),
        (["--idle=yes"], "--idle takes no value"),
        (["-t", "soon"], "'soon' is not a duration"),
        (["-t", "-1"], "'-1' is not a duration"),
        (["-t", "1,5"], "'1,5' is not a duration"),
        (["-t", "0"], "above zero"),
        (["--delay", "1x"], "--delay: '1x'"),
        (["-p", "nginx"], "'nginx' is not a pid"),
        (["-p", "0"], "'0' is not a pid"),
        (["-p", ""], "-p needs a value"),
        (["-C", "3-1"], "not a list of CPUs"),
        (["-F", "0"], "-F: '0'"),
        (["-F", "1000000"], "cannot fire more often"),
        (["-c", "100"], "cannot fire more often"),
        (["-F", "99", "-c", "100000"], "-F cannot go with -c"),
        (["-k", "-u"], "-k cannot go with -u"),
        (["-a", "-n", "x"], "-a cannot go with"),
        (["-b", "24"], "not a power of two"),
        (["--by", "module,colour"], "'colour' is not a key"),
        (["-f", "xml"], "'xml' is not a format"),
        (["events", "-f", "svg"], "kprof events cannot write svg"),
        (["-f", "folded", "symbols", "/bin/sh"], "kprof symbols cannot write folded"),
        (["-e", "wibble"], "no event named 'wibble'"),
        (["--children"], "--children needs -p"),
        (["--container", "web"], "'web' is not a container's id"),
        (["--top", "few"], "--top: 'few'"),
        (["ls"], "put -- before it"),
        (["--"], "no command after --"),
        (["-t", "\x1b[2J"], r"'\x1b[2J' is not"),
    ],
)
def test_wrong_usage(program, arguments, cause):
    result = program(*arguments, status=2)
    assert cause in result.stderr and result.stdout == ""


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["-p", "4194303"], "no process with pid 4194303"),
        (["-C", "8191"], "CPU 8191 does not exist"),
        (["--cgroup", "/no/such"], "cgroup /no/such"),
        (["-o", "/no/such/file"], "cannot write /no/such/file: No such file"),
        (["-o", "/"], "Is a directory"),
    ],
)
def test_missing_object(kprof, scratch, arguments, cause):
    assert cause in kprof(*arguments, "--", "touch", scratch / "ran", status=1).stderr
    assert not (scratch / "ran").exists()


def test_thread_given_as_a_process(kprof, build, start):
    workload = start(build("threads"), 1, 60)
    tid = kprof.profile("-t", 0.2, "-p", workload.pid, "--by", "thread").rows[0]["tid"]
    assert f"thread of process {workload.pid}" in kprof("-p", tid, status=1).stderr


def test_pids_as_pgrep_prints_them(kprof, build, start):
    pids = {start(build("split"), 60).pid for _ in range(2)}
    profile = kprof.profile("-t", 0.3, "-p", "\n".join(map(str, pids)), "--by", "process")
    assert profile.values("pid") == pids


@pytest.mark.parametrize("page", sorted((SOURCE / "man").glob("*.1")), ids=lambda page: page.name)
def test_help_and_manual_have_the_same_options(program, page):
    text = program(*page.stem.split("-")[1:], "--help").stdout
    in_help = set(re.findall(r"^  (?:-(\w),|   ) --([\w-]+)", text, re.M))
    in_manual = set(re.findall(r"^\.It (?:Fl (\w) , )?Fl -([\w-]+)", page.read_text(), re.M))
    assert in_help and in_help == in_manual
    assert max(map(len, text.splitlines())) <= 80


def test_version(program):
    assert re.fullmatch(r"kprof \d+\.\d+\.\d+\n", program("--version").stdout)


def test_table_of_habits_has_real_command_lines(program):
    lines = re.findall(r" Ta kprof\b(.*)", (SOURCE / "man/kprof-habits.7").read_text())
    assert len(lines) > 30
    for line in lines:
        program("--help", *line.split())
