"""Call stacks are correct, are complete or marked as cut, and appear in the reports."""

import json
import os

import pytest
import shapes
from harness import TESTS, assert_share, needs_program, needs_root, run, stripped, unwrapped

BUILDS = {
    "no frame pointers": "-fomit-frame-pointer",
    "frame pointers": "-fno-omit-frame-pointer",
}


@pytest.fixture(scope="module", params=BUILDS)
def stacks(request, kprof, build):
    program = build("stacks", *shapes.FLAGS, BUILDS[request.param])
    result = kprof("-f", "folded", "--", program, 0.12, *shapes.SHAPES)
    return shapes.parse_folded(result.stdout)


@needs_root
@pytest.mark.parametrize("shape", shapes.STACKS)
def test_each_stack_is_the_true_one(stacks, shape):
    shapes.check_shape(stacks, shape)


def test_no_caller_is_invented(stacks):
    shapes.check_nothing_is_invented(stacks)


# lld writes no FDEs for its PLT stubs.
@pytest.mark.parametrize("linker", ["bfd", pytest.param("lld", marks=needs_program("ld.lld"))])
def test_through_a_stub(kprof, build, linker):
    library = build("stubs", "-shared", "-fPIC", "-DLIBRARY", name="libnothing.so")
    program = build("stubs", f"-fuse-ld={linker}", library)
    result = kprof("-f", "folded", "-u", "-F", 5000, "--", program, 0.3)
    stacks = shapes.through(shapes.parse_folded(result.stdout), "nothing@plt")
    assert stacks and all(s.startswith("_start;") and ";main;nothing@plt" in s for s in stacks)


def test_cut_stacks_are_counted_and_a_larger_copy_mends_them(kprof, build):
    command = ("-u", "--", build("stacks", *shapes.FLAGS), 0.2, "huge")
    cut = kprof.profile("-g", *command)
    assert cut.summary["cut_stacks"] == cut.row(function="[cut]")["inclusive_hits"]
    assert cut.summary["cut_stacks"] >= cut.hits(function="leaf") > 0
    assert "were cut" in cut.notes
    whole = kprof.profile("--stack-size", "63K", *command)
    assert whole.row(function="main")["inclusive_hits"] >= whole.hits(function="leaf") > 0


@needs_root
def test_the_return_from_a_signal_handler_is_not_cut(kprof, build):
    program = build("resignal")
    stacks = shapes.parse_folded(kprof("-f", "folded", "-F", 4000, "--", program, 0.4).stdout)
    returning = {stack: n for stack, n in stacks.items() if "rt_sigreturn" in stack}
    whole = sum(n for stack, n in returning.items() if ";main;" in stack)
    assert whole > 0.7 * sum(returning.values())


def test_a_recursive_function_counts_once(kprof, build):
    profile = kprof.profile("-g", "-u", "--", build("stacks", *shapes.FLAGS), 0.2, "recursive")
    row = profile.row(function="recursive")
    assert list(row)[-2:] == ["inclusive_hits", "inclusive_percent"]
    assert row["inclusive_hits"] == row["hits"] + profile.hits(function="leaf")
    assert profile.row(function="main")["inclusive_hits"] >= row["inclusive_hits"]
    assert profile.select(hits=0), "a function that only calls has no row"
    assert profile.hits() == profile.summary["hits"]


@pytest.fixture(scope="module")
def router(build):
    return build("router", "-fomit-frame-pointer", "-fno-builtin")


def test_library_time_is_charged_to_its_callers(kprof, router):
    profile = kprof.profile("--by", "module,caller", "-F", "7993", "--", router, 1)
    assert list(profile.rows[0])[2:6] == ["module", "path", "caller", "caller_module"]
    hits = {
        name: profile.row(module="libc.so.6", caller=name, caller_module="router")["hits"]
        for name in ("forward", "filter", "account")
    }
    shares = [100 * count / sum(hits.values()) for count in hits.values()]
    assert shares == pytest.approx([60, 20, 20], abs=3)


def test_the_callers_in_a_stripped_program_are_told_apart(user_kprof, router, scratch):
    profile = user_kprof.profile("--by", "caller", "--", stripped(router, scratch), 0.5)
    first, second, third = profile.rows[:3]
    assert all(row["caller"].startswith("sub_") for row in (first, second, third))
    assert_share(first["hits"], second["hits"] + third["hits"], 0.6)


def test_the_report_shows_callers_and_paths(kprof, router):
    text = kprof("-g", "-u", "--", router, 0.3).stdout
    callers, paths = text.split("of the hottest functions\n")[1].split("Hottest paths")
    assert "< forward" in callers.splitlines()[2]
    assert "< forward < main" in unwrapped(paths)
    assert "Inclusive" in text.split("Hottest functions\n")[1].splitlines()[0]


BACKTRACE = """
import json
frame, names = gdb.newest_frame(), []
while frame:
    names.append(frame.name())
    frame = frame.older()
print("frames", json.dumps(names[::-1]))
"""


@needs_root
@needs_program("gdb")
@pytest.mark.parametrize("shape", ["recursive", "signalled", "realigned", "large"])
def test_stacks_agree_with_gdb(kprof, build, start, scratch, shape):
    pid = start(build("stacks", *shapes.FLAGS), 0, shape).pid
    folded = kprof("-f", "folded", "-u", "-t", "0.1", "-p", pid).stdout
    ours = shapes.parse_folded(folded).most_common(1)[0][0].split(";")

    (scratch / "backtrace.py").write_text(BACKTRACE)
    # With debug information gdb would add frames for inlined functions and tail calls.
    settings = ("debug-file-directory /none", "backtrace past-main", "debuginfod enabled off")
    options = [word for setting in settings for word in ("-iex", f"set {setting}")]
    output = run("gdb", "-batch", "-nx", *options, "-p", pid, "-x", scratch / "backtrace.py").stdout
    theirs = json.loads(output.split("frames ")[1].splitlines()[0])
    assert len(ours) == len(theirs)
    assert [name and ours[i].lstrip("_") for i, name in enumerate(theirs)] == [
        name and name.lstrip("_") for name in theirs
    ]


@needs_program("g++")
def test_a_compilers_stacks_reach_its_entry_point(kprof, scratch):
    source = scratch / "source.cc"
    source.write_text("#include <map>\n#include <regex>\nstd::map<int, std::string> names;\n")
    result = kprof("-f", "folded", "-u", "--", "g++", "-O2", "-S", "-o", os.devnull, source)
    lines = [line for line in result.stdout.splitlines() if line.startswith("cc1plus;")]
    stacks = shapes.parse_folded("\n".join(lines))
    whole = sum(n for stack, n in stacks.items() if stack.startswith("_start;"))
    assert whole >= 0.9 * sum(stacks.values()) > 100


def test_go_stacks_reach_the_start_of_the_goroutine(kprof, build_go):
    result = kprof("-f", "folded", "-u", "--", build_go("split.go", mode="exe"), 0.3)
    stack = shapes.parse_folded(result.stdout).most_common(1)[0][0]
    assert stack.replace(".abi0", "") == "runtime.goexit;runtime.main;main.main;main.heavy"


@needs_program("node")
def test_javascript_frames_join_those_of_the_runtime(kprof, scratch):
    script = (TESTS / "workloads/nested.js").read_text()
    command = ("node", "--perf-prof", "--no-turbo-inlining", "-e", script)
    result = kprof("-f", "folded", "-u", "--", *command, cwd=scratch)
    stacks = shapes.parse_folded(result.stdout)
    frames = max((s for s in stacks if "inner" in s), key=stacks.get).split(";")
    assert frames[0] == "_start"
    assert "outer" in frames[-2] and "inner" in frames[-1]
