"""kprof wakeups: each wait is counted once, and attributed to its real waker."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import SOURCE, needs_program, needs_root, run, unwrapped

COLUMNS = "wakeups tid thread waker waker_tid blocked_ms blocked_max_ms delay_ms delay_max_ms"
TIMEOUT_MS = 30


@pytest.fixture(scope="module")
def watcher(kprof, require):
    require("tracepoints")
    return kprof


@pytest.fixture(scope="module")
def woken(build):
    return build("woken", "-fomit-frame-pointer")


@pytest.fixture
def fifo(scratch):
    os.mkfifo(scratch / "fifo")
    return scratch / "fifo"


@pytest.fixture
def waiter(build, start, fifo):
    """Starts a process, and returns once it is blocked."""

    def start_waiter(writes, timeouts, name="waiter"):
        process = start(build("woken", name=name), "wait", fifo, writes, timeouts)
        while "poll" not in Path(f"/proc/{process.pid}/wchan").read_text():
            time.sleep(0.005)
        return process

    return start_waiter


def wakeups(waits, **wanted):
    return sum(row["wakeups"] for row in waits.select(**wanted))


def longest(waits, **wanted):
    found = [wait for wait in waits.summary["longest"] if wanted.items() <= wait.items()]
    assert len(found) == 1, waits.summary["longest"]
    return found[0]


def functions(stack):
    return [frame["function"] for frame in stack]


def blocks_reported(stderr):
    """Returns how often each thread of the workload blocked, according to getrusage()."""
    return {name: int(count) for name, count in re.findall(r"^blocked (\w+) (\d+)", stderr, re.M)}


@pytest.mark.parametrize("option", ["-p", "--tid", "-n"])
def test_another_process_and_time_outs(watcher, waiter, woken, fifo, option):
    name = f"waiter{os.getpid()}"
    pid = waiter(20, 10, name).pid
    target = (option, name if option == "-n" else pid)
    waits = watcher.profile("wakeups", *target, "--", woken, "wake", fifo, pid, 20)

    assert waits.values("tid") == {pid} and waits.summary["lost"] == 0
    assert waits.row(thread=name, waker="woken")["wakeups"] == 20
    timer = waits.row(waker="[timer]", waker_tid=None)
    assert timer["wakeups"] == 10 and timer["blocked_max_ms"] <= timer["blocked_ms"]
    assert 0 < timer["delay_max_ms"] <= timer["delay_ms"]
    assert TIMEOUT_MS / 2 < timer["blocked_ms"] / 10 < waits.summary["duration_ms"] / 10

    request = longest(waits, waker="woken")
    assert "wait_for_request" in functions(request["stack"])
    callers = functions(request["waker_stack"])
    assert callers.index("vfs_write") < callers.index("send_request") < callers.index("main")
    assert callers[-1] == "_start"
    timeout = longest(waits, waker="[timer]")
    assert "await_timeout" in functions(timeout["stack"])
    assert "hrtimer_wakeup" in functions(timeout["waker_stack"]) or "did not record" in waits.notes
    assert {frame["module"] for frame in timeout["waker_stack"]} <= {"[kernel]"}
    for part in ("blocked", "delay"):
        assert sum(bar[part] for bar in waits.summary["histogram"]) == wakeups(waits)


@pytest.mark.parametrize("namespace", [False, True], ids=["host", "container"])
def test_threads_born_during_the_run(watcher, woken, fifo, namespace):
    launcher = ("unshare", "--pid", "--fork", "--mount-proc") if namespace else ()
    if namespace and run(*launcher, "true", status=None).returncode:
        pytest.skip("cannot make a pid namespace")
    text = watcher.under(*launcher)(
        "wakeups", "-f", "tsv", "--", woken, "both", fifo, 20, 10
    ).stdout
    header, *rows = (line.split("\t") for line in text.splitlines())
    assert header == COLUMNS.split()
    counts = {row[3]: int(row[0]) for row in rows if row[2] == "waiter"}
    assert (counts["waker"], counts["[timer]"]) == (20, 10)


def test_waker_of_a_thread_that_is_newly_born_has_its_stack(watcher, woken, fifo):
    """kprof is stopped, so it reads the thread's fork record only after the wakeup."""
    script = 'kill -STOP $PPID; "$0" both "$1" 1 0; kill -CONT $PPID'
    waits = watcher.profile("wakeups", "--top", 20, "--", "sh", "-c", script, woken, fifo)
    assert "send_request" in functions(
        longest(waits, thread="waiter", waker="waker")["waker_stack"]
    )


def test_time_out_is_not_blamed_on_the_task_that_it_interrupts(watcher, build, start, woken, fifo):
    on_one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    start(*on_one_cpu, build("split"), 60)
    waits = watcher.profile("wakeups", "--", *on_one_cpu, woken, "wait", fifo, 0, 5)
    assert wakeups(waits, waker="[timer]") == 5 and "split" not in waits.values("waker")


def test_softirq(watcher, woken):
    waits = watcher.profile("wakeups", "--", woken, "socket", 20)
    assert 10 <= wakeups(waits, thread="pong", waker="[softirq NET_RX]") <= 20
    listed = [wait for wait in waits.summary["longest"] if wait["thread"] == "pong"]
    assert any("net_rx_action" in functions(wait["waker_stack"]) for wait in listed)


def test_disk(watcher, woken, build, start):
    """The waker depends on the driver: a request completes in the interrupt handler or later."""
    command = (woken, "disk", SOURCE / "COPYING", 50)
    if run(*command, status=None).returncode:
        pytest.skip("the source tree is not on a disk that blocks O_DIRECT reads")

    # Some kernels occasionally write no record for a tracepoint in an interrupt, mostly on an idle
    # CPU. So the test keeps every CPU busy, and repeats a run whose wakers were not recorded.
    for cpu in os.sched_getaffinity(0):
        start("taskset", "-c", cpu, "chrt", "--idle", 0, build("split"), 60)
    for _ in range(10):
        waits = watcher.profile("wakeups", "--", *command)
        assert wakeups(waits) >= 25
        if waits.rows[0]["waker"] != "[unknown]":
            break
        assert "was not seen" in waits.notes
    assert re.match(r"\[(irq|softirq) (?!unknown)\S+\]|kworker/|irq/", waits.rows[0]["waker"])


def test_thread_that_stays_blocked(watcher, waiter):
    pid = waiter(1, 0).pid
    waits = watcher.profile("wakeups", "-t", 0.2, "-p", pid)
    row = waits.row(tid=pid, waker="[still blocked]", wakeups=0, delay_ms=None)
    assert 0 < row["blocked_ms"] <= waits.summary["duration_ms"]
    (wait,) = waits.summary["unfinished"]
    assert wait["partial"] and "began before" in waits.notes
    assert {"do_sys_poll", "wait_for_request", "main"} <= set(functions(wait["stack"]))


def test_running_thread_is_not_taken_for_blocked(watcher, build, start):
    waits = watcher.profile("wakeups", "-t", 0.2, "-p", start(build("split"), 60).pid)
    assert not waits.rows and "No thread of the target blocked" in waits.notes


def test_min_wait(watcher, waiter, woken, fifo):
    pid = waiter(5, 3).pid
    command = (woken, "wake", fifo, pid, 5)
    waits = watcher.profile("wakeups", "--min-wait", "25ms", "-p", pid, "--", *command)
    assert wakeups(waits, waker="[timer]") == 3
    assert wakeups(waits) + waits.summary["too_short"] >= 8
    for row in waits.rows:
        assert row["blocked_ms"] + (row["delay_ms"] or 0) >= 24.99 * row["wakeups"]


def test_one_thread_of_several(watcher, woken, start):
    process = start(woken, "socket", 10**6, ready=False)
    while len(tids := os.listdir(f"/proc/{process.pid}/task")) < 2:
        time.sleep(0.005)
    (tid,) = set(map(int, tids)) - {process.pid}
    assert watcher.profile("wakeups", "-t", 0.3, "--tid", tid).values("tid") == {tid}
    refusal = watcher("wakeups", "--tid", tid, "-p", os.getpid(), status=1).stderr
    assert f"is in process {process.pid}, which is not in the target" in refusal


def test_too_few_descriptors_for_every_thread(watcher, build, start):
    workload = start(build("touches"), 300, 1, stdin=subprocess.PIPE)
    limit = 256 + 32 * os.cpu_count()
    limited = watcher.under("prlimit", f"--nofile={limit}")
    waits = limited.profile("wakeups", "-t", 0.1, "-p", workload.pid)
    assert "too few descriptors" in waits.notes and 1 < waits.summary["still_blocked"] <= 300


def test_flood_is_counted_or_its_loss_is(watcher, woken):
    waits = watcher.profile("wakeups", "--", woken, "rally", 10000)
    blocks = sum(blocks_reported(waits.stderr).values())
    assert blocks <= wakeups(waits) + waits.summary["lost"] <= blocks + 50


def test_loss_is_counted_and_makes_no_long_wait(watcher, woken):
    """The command stops kprof for long enough to fill a ring buffer several times."""
    script = 'kill -STOP $PPID; "$0" rally 30000; kill -CONT $PPID'
    waits = watcher.profile("wakeups", "--", "sh", "-c", script, woken)
    blocks = sum(blocks_reported(waits.stderr).values())
    assert waits.summary["lost"] > 0 and "lost, because kprof could not keep up" in waits.notes
    assert blocks <= wakeups(waits) + waits.summary["lost"] <= blocks + 50
    assert "[still blocked]" not in {row["waker"] for row in waits.rows if row["thread"] != "sh"}


def test_text(watcher, waiter, woken, fifo):
    pid = waiter(4, 2).pid
    text = watcher("wakeups", "-p", pid, "--", woken, "wake", fifo, pid, 4).stdout
    assert re.search(rf"^ +4  waiter +{pid}  woken +\d+ ", text, re.M)
    assert re.search(rf"^ +2  waiter +{pid}  \[timer\] ", text, re.M)
    assert re.search(r"^Time blocked\n +From +To +Waits\n.* #", text, re.M)
    assert re.search(r"Slept in .* wait_for_request .* Woken from .* send_request", unwrapped(text))
    assert max(len(line) for line in text.splitlines()[3:]) <= 80


def test_flame_graphs_are_of_time_blocked(watcher, woken, fifo):
    command = ("--", woken, "wait", fifo, 0, 3)
    stacks = [
        line.rsplit(" ", 1)
        for line in watcher("wakeups", "-f", "folded", *command).stdout.splitlines()
    ]
    waited = [(stack, int(count)) for stack, count in stacks if "await_timeout" in stack]
    assert all(re.match(r"woken;_start;.*main;.*poll;.*schedule_\[k\]", s) for s, _ in waited)
    assert sum(count for _, count in waited) > 3 * TIMEOUT_MS / 2 * 10**6

    picture = " ".join(
        ElementTree.fromstring(watcher("wakeups", "-f", "svg", *command).stdout).itertext()
    )
    assert "Watched: command woken" in picture
    assert re.search(r"await_timeout\nin woken\n.* ms in 3 waits", picture)


def test_command_gives_the_status_and_a_signal_a_report(watcher, start):
    watcher("wakeups", "-f", "csv", "--", "sh", "-c", "exit 7", status=7)
    command = ("sh", "-c", "echo ready; exec sleep 60")
    process = start(*watcher.prefix, "wakeups", "--", *command)
    process.send_signal(signal.SIGTERM)
    assert "Watched: command sh" in process.stdout.read() and process.wait() == 0


@needs_root
@needs_program("unshare")
def test_needs_no_tracefs_and_leaves_none(watcher):
    script = 'umount -a -t tracefs,debugfs; "$0" wakeups -f tsv -- sleep 0.01; cat /proc/mounts'
    if run("unshare", "--mount", "true", status=None).returncode:
        pytest.skip("cannot make a mount namespace")
    text = run("unshare", "--mount", "sh", "-c", script, *watcher.prefix).stdout
    assert "sleep\t[timer]" in text and "tracefs" not in text


def test_ordinary_user_is_told_what_it_takes(watcher, user_kprof, why_not, as_user, scratch):
    if not why_not("tracepoints", *as_user):
        pytest.skip("an ordinary user may watch the scheduler here")
    result = user_kprof("wakeups", "--", "touch", scratch / "ran", status=None)
    assert result.returncode == 1 and "sudo" in result.stderr and not (scratch / "ran").exists()


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ([], 2, "whose waits"),
        (["--tid", "main"], 2, "'main' is not a tid"),
        (["--min-wait", "long", "-p", 1], 2, "'long' is not a duration"),
        (["-f", "html", "-p", 1], 2, "cannot write html"),
        (["-e", "cs", "-p", 1], 2, "does not take -e"),
        (["--tid", 4194303], 1, "no thread with tid 4194303"),
    ],
)
def test_bad_input(program, arguments, status, cause):
    result = program("wakeups", *arguments, status=status)
    assert cause in result.stderr and result.stdout == ""
