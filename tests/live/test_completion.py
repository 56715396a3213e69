"""Tab completion, tested in a real bash and a real zsh."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import TIMEOUT

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
START_OF_LINE = "\x01"

SHELLS = {
    "bash": ("bash --norc", f"source {BASH_COMPLETION}; source <(kprof completion bash)"),
    "zsh": (
        "zsh -f",
        "kprof completion zsh > ~/.zfunc/_kprof; fpath=(~/.zfunc $fpath); bindkey -e; "
        "autoload compinit; compinit -uD",
    ),
}


class Terminal:
    def __init__(self, command, **options):
        self.master, slave = pty.openpty()
        self.shell = subprocess.Popen(
            ["setsid", "--ctty", *command], stdin=slave, stdout=slave, stderr=slave, **options
        )
        os.close(slave)
        self.read_until("PROMPT")

    def read_until(self, pattern):
        seen = ""
        while not (match := re.search(pattern, seen, re.S)):
            assert select.select([self.master], [], [], TIMEOUT)[0], seen
            seen += os.read(self.master, 4096).decode(errors="replace")
        return match

    def enter(self, keys):
        """Types a line, and returns what was printed between a pair of tags."""
        os.write(self.master, f"{keys}\n".encode())
        return self.read_until("<2>(.*)<3>.*PROMPT")[1]

    def complete(self, line):
        """Types a line and a tab, and returns the words of the completed line."""
        return self.enter(f"{line}\t{START_OF_LINE}tell ").split("|")[:-1]

    def close(self):
        self.shell.kill()
        self.shell.wait()
        os.close(self.master)


@pytest.fixture(scope="module", params=SHELLS)
def terminal(request, program, tmp_path_factory):
    if not shutil.which(request.param) or not BASH_COMPLETION.exists():
        pytest.skip(f"needs {request.param} and bash-completion")
    home = tmp_path_factory.mktemp("home")
    for directory in (".zfunc", "debug-files"):
        (home / directory).mkdir()
    (home / "monday morning.kprof").touch()
    command, setup = SHELLS[request.param]
    path = f"{Path(program.prefix[-1]).parent}:{os.defpath}"
    environment = {"HOME": home, "PATH": path, "TERM": "vt100", "PS1": "PROMPT"}
    terminal = Terminal(command.split(), cwd=home, env=environment)
    tell = "tell() { printf '<%s>' 2; printf '%s|' \"$@\"; printf '<%s>' 3; }"
    terminal.enter(f"{setup}; {tell}; tell")
    yield terminal
    terminal.close()


@pytest.mark.parametrize(
    "typed, last_word",
    [
        ("sym", "symbols"),
        ("-q -t 5 doc", "doctor"),
        ("--samp", "--sampler"),
        ("--sampler pt", "ptrace"),
        ("--format=fol", "--format=folded"),
        ("-gf fol", "folded"),
        ("doctor -f fol", "fol"),
        ("doctor --samp", "--samp"),
        ("-n doctor --samp", "--sampler"),
        ("stat --clock boo", "boottime"),
        ("report --by process,dri", "process,driver"),
        ("report mon", "monday morning.kprof"),
        ("-o mon", "monday morning.kprof"),
        ("--debug-dir mon", "mon"),
        ("completion z", "zsh"),
        ("-t 1 -- sha256su", "sha256sum"),
        ("-- kprof --by dri", "driver"),
    ],
)
def test_tab(terminal, typed, last_word):
    words = terminal.complete(f"kprof {typed}")
    assert words == ["kprof", *shlex.split(typed)[:-1], last_word]


def test_events_of_this_machine(terminal, kprof):
    assert terminal.complete("kprof -e cpu-clock,minor-f")[-1] == "cpu-clock,minor-faults"
    assert terminal.complete("kprof events minor-f")[-1] == "minor-faults"


def test_tracepoints_of_this_machine(terminal, require):
    require("tracepoints")
    assert terminal.complete("kprof -e sched:sched_swi")[-1] == "sched:sched_switch"


def test_name_of_a_process_stays_text(terminal, build, start):
    start(build("split", name="zq $(echo hi)"), 60)
    assert terminal.complete("kprof -n zq")[-1] == "zq $(echo hi)"


@pytest.mark.parametrize("shell", SHELLS)
def test_every_option_of_every_subcommand_is_there(program, shell):
    script = program("completion", shell).stdout
    for name in ["", *re.findall(r"^ +kprof (\w+) \[OPTIONS", program("--help").stdout, re.M)]:
        rows = script.split(f"\t'{name}')\n")[1].split(";;")[0]
        in_help = re.findall(r"^  (?:-\w,|   ) (--\S+)", program(*name.split(), "-h").stdout, re.M)
        assert in_help and set(re.findall(r"^\t+(--\S+)", rows, re.M)) == set(in_help)


def test_wrong_usage(program):
    assert "The shells are: bash zsh" in program("completion", "fish", status=2).stderr
    assert "one shell" in program("completion", status=2).stderr
