"""Code without a symbol gets its own row, and never the name of the preceding symbol."""

import shutil

import pytest
from harness import (
    TESTS,
    assert_share,
    assert_split,
    bounds_of,
    has_debug_file,
    needs_program,
    needs_x86,
    run,
    stripped,
    symbols_of,
    unwrapped,
)

LIBRARY = ("-shared", "-fPIC", "-fno-toplevel-reorder")
NO_UNWIND = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def unnamed(path, name):
    return f"sub_{symbols_of(path)[name][0]:x}"


@pytest.mark.parametrize("flags, origin", [((), "unwind"), (NO_UNWIND, "disasm")])
def test_static_functions_after_an_export(kprof, build, scratch, flags, origin):
    whole = build("hidden", *LIBRARY, *flags)
    profile = kprof.profile("--", build("loader"), 0.8, stripped(whole, scratch))
    assert_split(profile, unnamed(whole, "heavy"), unnamed(whole, "light"), origin=origin)
    for name in ("heavy", "light"):
        assert bounds_of(profile.row(function=unnamed(whole, name))) == symbols_of(whole)[name]
    assert profile.hits(function="innocent") == 0


@needs_program("ld.lld")
@needs_x86
def test_vast_gap_is_divided_between_its_functions(program, build, scratch):
    vast = TESTS / "workloads/vast.S"
    whole = build("hidden", *LIBRARY, *NO_UNWIND, "-fuse-ld=lld", vast)
    rows = program.profile("symbols", stripped(whole, scratch)).select(origin="disasm")
    bounds = [bounds_of(row) for row in rows]
    assert sum(end - start == 3 and start % 16 == 0 for start, end in bounds) == 4096
    assert symbols_of(whole)["heavy"] in bounds and symbols_of(whole)["light"] in bounds


def test_clues(kprof, build, scratch):
    whole = build("hidden", *LIBRARY)
    report = kprof("--", build("loader"), 0.4, stripped(whole, scratch)).stdout
    assert max(map(len, report.splitlines())) <= 80
    _, heavy = unwrapped(report[report.index("Hottest") :]).split(f" {unnamed(whole, 'heavy')} ")
    heavy, light = heavy.split(f" {unnamed(whole, 'light')} ")
    assert "through a function pointer; calls puts;" in heavy
    assert 'refers to "heavy was given nothing to do"' in heavy
    assert "; its address is between innocent and run" in heavy
    assert "called by run" in light
    assert "add --debug-file" in light


@pytest.mark.parametrize("flags", [(), ("-DONE_RECORD",)])
def test_export_with_no_size(kprof, build, scratch, flags):
    library = stripped(build("unsized.S", "-shared", *flags), scratch)
    profile = kprof.profile("--", build("loader"), 0, library)
    row = profile.row(module="unsized")
    assert (row["function"][:4], row["origin"]) == ("sub_", "disasm") and row["percent"] > 80


@pytest.mark.parametrize("flags", [(), NO_UNWIND])
def test_cold_part(kprof, build, scratch, flags):
    whole = build("cold", "-shared", "-fPIC", "-freorder-blocks-and-partition", *flags)
    assert symbols_of(whole)["innocent"] < symbols_of(whole)["parent.cold"]
    command = ("--", build("loader"), 0.3, stripped(whole, scratch))
    assert bounds_of(kprof.profile(*command).rows[0]) == symbols_of(whole)["parent.cold"]
    assert "a cold part of parent" in unwrapped(kprof(*command).stdout)


@needs_x86
@pytest.mark.parametrize("flags", [(), ("-DTAIL",)])
def test_a_jump_shows_neither_a_call_nor_a_cold_part(kprof, build, scratch, flags):
    library = stripped(build("jumps.S", "-shared", *flags), scratch)
    profile = kprof.profile("--by", "clues", "--", build("loader"), 0, library)
    assert profile.row(module="jumps", origin="unwind")["clue"].startswith("jumped to from run;")


def test_static_program(kprof, build, scratch):
    whole = build("split", "-static", "-Wl,--no-eh-frame-hdr")
    assert "GNU_EH_FRAME" not in run("readelf", "-l", whole).stdout
    profile = kprof.profile("--", stripped(whole, scratch), 0.5)
    assert_split(profile, unnamed(whole, "heavy"), unnamed(whole, "light"), origin="unwind")


def test_report_agrees_with_the_symbols_subcommand(kprof, build, scratch):
    job = stripped(build("split", "-static", *NO_UNWIND), scratch)
    columns = ("start", "end", "function", "origin")
    listed = {tuple(map(row.get, columns)) for row in kprof.profile("symbols", job).rows}
    sampled = kprof.profile("-F", 10000, "--", job, 0.2).select(module="split")
    assert len(sampled) >= 2 and {tuple(map(row.get, columns)) for row in sampled} <= listed


@pytest.mark.parametrize(
    "flags",
    [
        ("-Wl,-z,lazy",),
        ("-Wl,-z,now",),
        ("-DTAKE_ADDRESS",),
        pytest.param(("-fuse-ld=lld",), marks=needs_program("ld.lld")),
        ("-fcf-protection", "-Wl,-z,ibtplt"),
    ],
    ids=" ".join,
)
def test_stubs(kprof, build, flags):
    library = build("stubs", "-shared", "-fPIC", "-DLIBRARY", name="libnothing.so")
    profile = kprof.profile("-F", 5000, "--", build("stubs", *flags, library), 0.5)
    assert profile.hits(module="stubs", function="nothing@plt", origin="plt") > 0
    others = profile.hits(module="stubs") - profile.hits(function="nothing@plt")
    assert others - profile.hits(function="main") <= 5


@needs_program("go")
@pytest.mark.parametrize("sources", [["split.go"], ["split.go", "cgo.go"]], ids=["pure", "cgo"])
@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_go(kprof, build_go, scratch, sources, mode):
    whole = build_go(*sources, mode=mode)
    profile = kprof.profile("--", stripped(whole, scratch))
    heavy, light = (profile.row(function=f"main.{n}", origin="go") for n in ("heavy", "light"))
    assert_share(heavy["hits"], light["hits"], 0.75)
    assert bounds_of(heavy) == symbols_of(whole)["main.heavy"]


def test_damaged_file_does_not_end_a_profile(kprof, build, scratch):
    whole = build("split")
    (scratch / "job").write_bytes(whole.read_bytes()[:-200])
    (scratch / "job").chmod(0o755)
    profile = kprof.profile("--", scratch / "job", 0.4)
    assert_split(profile, unnamed(whole, "heavy"), unnamed(whole, "light"))
    assert profile.notes.count("section headers") == 1


@needs_program("dpkg")
def test_package_with_the_names_is_suggested(kprof, build):
    if has_debug_file(shutil.which("gzip")):
        pytest.skip("gzip's debug symbols are installed")
    profile = kprof.profile("--", "sh", "-c", "head -c 20M /dev/urandom | gzip > /dev/null")
    assert "install gzip-dbgsym" in profile.notes


def test_partly_stripped_file_gets_the_advice_too(kprof, build, scratch):
    library = stripped(build("hidden", *LIBRARY), scratch, "--discard-all")
    assert "lacks some symbols" in kprof.profile("--", build("loader"), 0.2, library).notes
