"""Helpers that read the state of processes that a test has started."""

import time
from pathlib import Path

from harness import TIMEOUT


def wait_for(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


def state_of(pid):
    """The letter that ps shows, or X for a process that is gone."""
    try:
        return status_of(pid)["State"][0]
    except (FileNotFoundError, ProcessLookupError):
        return "X"


def children_of(pid):
    def is_child(other):
        try:
            return status_of(other)["PPid"] == str(pid)
        except (FileNotFoundError, ProcessLookupError):
            return False

    return [int(path.name) for path in Path("/proc").glob("[0-9]*") if is_child(path.name)]


def wait_until_sampling(pid):
    """Waits until kprof blocks in poll() on several descriptors, which it does while sampling.

    Before sampling starts, kprof polls only one descriptor: the pipe from a worker.
    """

    def is_sampling():
        assert state_of(pid) != "Z", "kprof has ended"
        before, place, after = (
            Path(f"/proc/{pid}/{name}").read_text() for name in ("syscall", "wchan", "syscall")
        )
        return "poll" in place and before == after != "running\n" and before.split()[2] != "0x1"

    wait_for(is_sampling)
