"""The text report, in a pipe and on a terminal."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios

import pytest
from harness import TESTS, needs_root, run, unwrapped

LONG_NAME = "_ZN7library6detail9TransformISt6vectorISt4pairIidESaIS4_EEE5applyERKS6_m"


def number(text):
    return int(text.replace(",", ""))


def on_terminal(kprof, *arguments, columns=80, **environment):
    """Returns all that kprof writes to a terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    inherited = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS")}
    with subprocess.Popen(
        [*kprof.prefix, *map(str, arguments)],
        stdout=theirs,
        stderr=theirs,
        env={**inherited, "TERM": "xterm", **environment},
    ):
        os.close(theirs)
        output = b""
        try:
            while chunk := os.read(ours, 65536):
                output += chunk
        except OSError:  # a pty fails with EIO after its last writer has closed it
            os.close(ours)
    return output.decode()


@needs_root
def test_sections_come_in_order_and_fit(kprof, build):
    workload = build("split", f"-DHEAVY={LONG_NAME}", "-DLIGHT=light")
    script = f"{build('syscalls')} 0.1 >/dev/null; {workload} 0.15 >/dev/null"
    text = kprof("-z", "split", "--", "sh", "-c", script).stdout
    marks = [
        "Finding: The target used ",
        f"kprof: {os.uname().nodename}, Linux {os.uname().release}",
        "\nCommand line: ",
        "cpu-clock at 997 Hz",
        "\nMachine: ",
        "\nEach second: ",
        "\nProcess ",
        "\nKernel mode: ",
        "\nUser mode: ",
        "\nHottest functions",
        "\nZoom split: ",
        "  light+0x",
        "\nNotes",
        "too few to trust",
    ]
    positions = [text.index(mark) for mark in marks]
    assert positions == sorted(positions)
    assert max(map(len, text.splitlines())) <= 80
    assert "library::detail::Transform<...>::apply(...)" in text


def test_cpu_states_add_up(kprof, build):
    summary = kprof.profile("-a", "--", build("split"), 0.5).summary
    for cpu in [*summary["cpus"], summary["cpu_total"]]:
        states = ("user", "kernel", "softirq", "irq", "steal", "idle")
        assert sum(cpu[state] for state in states) == pytest.approx(100, abs=0.1)
    user_ms = summary["cpu_total"]["user"] / 100 * summary["duration_ms"] * summary["cpu_count"]
    assert user_ms > 350


def test_machine_counters(kprof, build):
    summary = kprof.profile("--", build("faults")).summary
    assert summary["page_faults"] >= 200000
    assert summary["context_switches"] > 0 and summary["cpu_total"]["interrupts"] > 0


@pytest.mark.parametrize("size", [1, 4, 4096])
def test_buckets_add_up_to_their_function(kprof, build, size):
    zoom = kprof("-z", "split", "-b", size, "--", build("split"), 0.3).stdout.split("\nZoom ")[1]
    for name in ("heavy", "light"):
        total = re.search(rf"^ *([\d,]+) .* {name}$", zoom, re.M)[1]
        histogram = next(table for table in zoom.split("\n\n") if f"\n  {name}+0x" in table)
        # A last row sums the buckets that are too small to trust.
        buckets = re.findall(
            rf"^  (?:{name}\+0x\w+ +0x\w+|\(\d+ more\)) +([\d,]+)", histogram, re.M
        )
        assert sum(map(number, buckets)) == number(total)


def test_zoom_that_matches_nothing_lists_the_modules(kprof, build):
    text = " ".join(kprof("-z", "libnone", "--", build("split"), 0.1).stdout.split())
    assert "-z libnone matches nothing that had hits. Modules with hits: split" in text


def test_zoom_whose_function_matches_nothing_lists_the_functions(program):
    saved = TESTS / "fixtures" / "v1.kprof"
    notes = program("report", saved, "-z", "split:haevy", "-f", "tsv").stderr
    assert "matches nothing that had hits. The hottest functions there: heavy, light\n" in notes


def test_unnamed_generated_code_is_not_followed_by_a_zoom_elsewhere(kprof, build):
    text = kprof("--", build("generated"), 0.3).stdout
    assert "write a perf map" in unwrapped(text) and "Next: " not in text


def test_zoom_with_nothing_to_annotate_suggests_the_page(program):
    text = program("report", TESTS / "fixtures" / "v1.kprof", "-z", "libnone").stdout
    assert text.endswith(" -f html -o kprof.html\n")


@pytest.mark.parametrize("reads_every_module", [False, True])
def test_cut_rows_are_summed(kprof, build, scratch, reads_every_module):
    save = ("-w", scratch / "saved") if reads_every_module else ()
    text = kprof("--top", 1, *save, "--", build("split"), 0.3).stdout
    total = number(re.search(r"([\d,]+)\s+busy\s+hits", text)[1])
    rows = text.split("Hottest functions\n")[1].split("\n\n")[0].splitlines()[1:]
    assert len(rows) == 2 and re.search(r"\((at least )?\d+ more\)", rows[1])
    if reads_every_module:
        assert f"({len(kprof.profile('report', scratch / 'saved').rows) - 1} more)" in rows[1]
    assert sum(number(row.split()[0]) for row in rows) == total


@needs_root
def test_many_short_processes_are_summed(kprof):
    text = kprof("--", "sh", "-c", "for i in $(seq 300); do /bin/true; done").stdout
    assert re.search(r"all \d+ true processes took", text)


def test_suggested_command_works(kprof, build):
    text = kprof("--", build("split"), 0.1, env={**os.environ, "COLUMNS": "200"}).stdout
    assert "\nZoom split: " in run("sh", "-c", text.split("Next: ")[1]).stdout


def test_pipe_has_no_colour_and_no_progress(kprof, build):
    result = kprof("-t", 0.4, "--", build("split"), 60)
    assert "\x1b" not in result.stdout and result.stderr == ""


def test_terminal_has_both(kprof, build):
    arguments = ("-t", 0.4, "--", build("split"), 60)
    output = on_terminal(kprof, *arguments)
    assert "\x1b[1m" in output and "\rSampling [" in output
    assert "\x1b" not in on_terminal(kprof, *arguments, NO_COLOR="1")
    assert "Sampling [" not in on_terminal(kprof, "-q", *arguments)


def test_wide_terminal_shows_whole_names(kprof, build):
    workload = build("split", f"-DHEAVY={LONG_NAME}", "-DLIGHT=light")
    output = on_terminal(kprof, "--", workload, 0.1, columns=300)
    assert "std::allocator<std::pair<int, double> > > const&, unsigned long)" in output
