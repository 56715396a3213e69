"""A stripped Go program has lines and inlined calls, from Go's own table."""

import pytest
from addr2line import differences
from harness import TESTS, needs_program, stripped
from source_lines import BRIEF, line_of

pytestmark = [needs_program("go"), needs_program("llvm-addr2line")]

SOURCE = TESTS / "workloads/gopher/inlined.go"


@pytest.mark.parametrize("sources", [["inlined.go"], ["inlined.go", "cgo.go"]], ids=["pure", "cgo"])
@pytest.mark.parametrize("mode", ["exe", "pie"])
@pytest.mark.parametrize("strip", [False, True], ids=["dwarf", "stripped"])
def test_lines_are_those_of_the_dwarf(kprof, build_go, scratch, sources, mode, strip):
    whole = build_go(*sources, mode=mode)
    job = stripped(whole, scratch) if strip else whole
    profile = kprof.profile(*BRIEF, "--annotate", "-z", ":main.churn", "--", job)
    assert differences(profile.rows, whole, "llvm-addr2line") == {}
    hottest = max(profile.rows, key=lambda row: row["hits"])
    assert (hottest["file"], hottest["line"]) == (str(SOURCE), line_of("hot", SOURCE))
    assert hottest["inlined"] == (
        f"main.mix at {SOURCE}:{line_of('call of mix', SOURCE)}"
        f" < main.step at {SOURCE}:{line_of('call of step', SOURCE)}"
    )


def test_rows_and_frames_of_a_saved_profile(kprof, build_go, scratch):
    job, saved = stripped(build_go("inlined.go", mode="exe"), scratch), scratch / "saved"
    kprof(*BRIEF, "-g", "-w", saved, "--", job)
    job.unlink()
    profile = kprof.profile("report", saved, "--by", "line")
    assert profile.row(function="main.churn", line=line_of("hot", SOURCE))["percent"] > 50
    assert "no source line" not in profile.notes
    stacks = kprof("report", saved, "--inline", "-f", "folded").stdout
    assert ";main.main;main.churn;main.step;main.mix " in stacks
