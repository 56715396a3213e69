"""Checks the source lines that kprof gives for workloads/inlined.c."""

from addr2line import differences
from harness import TESTS

SOURCE = TESTS / "workloads/inlined.c"
BRIEF = ("-u", "-F", 5000)


def line_of(comment, source=SOURCE):
    lines = source.read_text().splitlines()
    endings = (f"/* {comment} */", f"// {comment}")
    return 1 + next(i for i, line in enumerate(lines) if line.endswith(endings))


def instructions(kprof, job, *options):
    return kprof.profile(*BRIEF, "--annotate", "-z", job.name, *options, "--", job, 0.05)


def assert_agrees(profile, whole, tool="addr2line"):
    """Compares with addr2line, and checks the hottest line against the source in case both err."""
    assert differences(profile.rows, whole, tool) == {}
    hottest = max(profile.rows, key=lambda row: row["hits"])
    assert (hottest["file"], hottest["line"]) == (str(SOURCE), line_of("hot"))
    assert hottest["inlined"].startswith(f"mix at {SOURCE}:{line_of('call of mix')} < step at ")
