"""Code that is not mapped straight from an ELF file: in an archive, generated, or moved."""

import io
import os
import shutil
import struct
import tarfile
import time
import zipfile

import pytest
from harness import (
    PERF_RECORD,
    assert_share,
    assert_split,
    needs_program,
    needs_restricted_user,
    run,
    stripped,
    symbols_of,
)

LIBRARY = ("-shared", "-fPIC")
NAMES = ("one", "two")
RECORD = (*PERF_RECORD, "-k", "mono")


@pytest.fixture(params=["as it is", pytest.param("ordinary", marks=needs_restricted_user)])
def launcher(request, as_user):
    return as_user if request.param == "ordinary" else []


def as_zip(libraries):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for library in libraries:
            entry = zipfile.ZipInfo(f"lib/{library.name}")
            padding = -(file.tell() + 34 + len(entry.filename)) % 4096
            entry.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            archive.writestr(entry, library.read_bytes())
    return file.getvalue()


def as_tar(libraries):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for library in libraries:
            archive.add(library, f"lib/{library.name}")
    return file.getvalue()


def joined(libraries, lead=b""):
    return (
        lead
        + bytes(-len(lead) % 64)
        + b"".join((data := library.read_bytes()) + bytes(-len(data) % 64) for library in libraries)
    )


@pytest.fixture
def packed(build, scratch):
    """Stores two libraries in one file, and returns a command that runs a function of each."""

    def pack(how, seconds, *flags, prepare=lambda library: library):
        whole = [build("plugin", *LIBRARY, *flags, f"-DWORK={n}", name=f"lib{n}.so") for n in NAMES]
        libraries = [prepare(library) for library in whole]
        data = how(libraries)
        (scratch / "app").write_bytes(data)
        offsets = [
            data.index(library.read_bytes()) + symbols_of(original)[name][0]
            for name, library, original in zip(NAMES, libraries, whole)
        ]
        return build("mapper"), seconds, scratch / "app", *offsets

    return pack


def assert_both(profile, **where):
    assert_share(*(profile.hits(function=name, **where) for name in NAMES), 0.5)


@pytest.mark.parametrize("how", [as_zip, as_tar])
@pytest.mark.parametrize("identity", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_libraries_in_an_archive(kprof, packed, scratch, how, identity):
    profile = kprof.profile("--", *packed(how, 0.15, identity))
    assert_both(profile)
    for name in NAMES:
        row = profile.row(function=name)
        assert (row["module"], row["path"]) == (f"lib{name}.so", f"{scratch}/app!/lib/lib{name}.so")


@pytest.mark.parametrize("lead", ["junk", "program"])
def test_libraries_appended_to_any_file(kprof, launcher, build, packed, lead):
    data = build("split").read_bytes() if lead == "program" else b"\x7fEL\x7fELF\2\1" * 3
    command = packed(lambda libraries: joined(libraries, data), 0.15)
    profile = kprof.under(*launcher).profile("--", *command)
    assert_both(profile)
    assert profile.row(function="one")["module"] == f"app@{len(joined([], data)):#x}"


def test_member_has_lines_callers_and_a_debug_file(kprof, packed, scratch):
    originals = scratch / "originals"
    originals.mkdir()
    command = packed(
        as_zip,
        0.15,
        "-g",
        prepare=lambda path: stripped(shutil.copy(path, originals / path.name), scratch),
    )
    kprof("-g", "-w", scratch / "saved", "--", *command)
    stacks = kprof("report", scratch / "saved", "-f", "folded").stdout
    assert ";main;one " in stacks and ";main;two " in stacks
    options = ("--debug-dir", originals, "--by", "line,module")
    top = kprof.profile("report", scratch / "saved", *options).select(module="libtwo.so")[0]
    assert top["file"].endswith("plugin.c")


def test_archive_of_a_running_process(kprof, start, packed):
    workload = start(*packed(as_zip, 60))
    assert kprof.profile("-t", 0.3, "-p", workload.pid).rows[0]["function"] == "one"


@needs_program("perf")
def test_archive_in_a_recording(kprof, packed, scratch):
    run(*RECORD, "-o", scratch / "perf.data", *packed(as_zip, 0.05))
    assert_both(kprof.profile("report", scratch / "perf.data"))


@needs_program("perf")
def test_archive_that_was_rewritten_after_a_recording(kprof, packed, scratch):
    run(*RECORD, "-o", scratch / "perf.data", *packed(as_tar, 0.1)[:-1])
    time.sleep(0.1)
    packed(lambda libraries: as_tar(libraries[::-1]), 0)
    profile = kprof.profile("report", scratch / "perf.data")
    assert profile.rows[0]["module"] == "app"
    assert "no longer at its path" in profile.notes and "during the run" not in profile.notes


@pytest.mark.parametrize(
    "offset, signature, module",
    [(64, b"PE\0\0", "app"), (64, b"PE\0\1", "[jit]"), (2**32 - 1, b"PE\0\0", "[jit]")],
)
def test_pe_file_needs_its_signature(kprof, build, scratch, offset, signature, module):
    library = build("plugin", *LIBRARY, "-DWORK=one", name="libone.so")
    header = b"MZ".ljust(60, b"\0") + struct.pack("<I", offset) + signature
    (scratch / "app").write_bytes(header + library.read_bytes()[len(header) :])
    command = (build("mapper"), 0.1, scratch / "app", symbols_of(library)["one"][0])
    assert kprof.profile("--", *command).rows[0]["module"] == module


def code_in(place, scratch):
    return {"cwd": scratch, "env": {**os.environ, "CODE_IN": place}}


@pytest.mark.parametrize("place", ["memfd", "shared", "private", "deleted"])
def test_generated_code_in_a_file(kprof, launcher, build, scratch, place):
    command = (build("runtime"), "dump", 0.3)
    profile = kprof.under(*launcher).profile("--", *command, **code_in(place, scratch))
    assert_split(profile, "first", "second", module="[jit]")


def test_generated_code_after_an_elf_file(kprof, build, scratch, perf_map):
    shutil.copy(build("split"), scratch / "code")
    command = ("--by", "function,process", "--", build("runtime"), "map", 0.6)
    top = kprof.profile(*command, **code_in("shared", scratch)).rows[0]
    perf_map(top["pid"])
    assert (top["module"], top["function"]) == ("[jit]", "first")


@needs_program("perf")
@pytest.mark.parametrize("place", ["memfd", "private", "deleted"])
def test_generated_code_in_a_recording(kprof, build, scratch, place):
    run(*RECORD, "-o", "perf.data", build("runtime"), "dump", 0.1, **code_in(place, scratch))
    assert_split(kprof.profile("report", scratch / "perf.data"), "first", "second", module="[jit]")


@pytest.fixture(params=["program", "static", "library"])
def moves_text(request, build):
    """Gives the command for a number of seconds."""
    flags = (
        "-fno-toplevel-reorder",
        *{"static": ["-static"], "library": LIBRARY}.get(request.param, []),
    )
    file = build("moves_text", *flags)
    if request.param == "library":
        return lambda seconds: (build("loader"), seconds, file)
    return lambda seconds: (file, seconds)


def assert_only_equal_text_is_named(profile):
    kept = profile.hits(module="moves_text", function="kept")
    assert_share(kept, profile.hits(module="[jit]"), 0.75)
    assert "changed" not in profile.values("function")


@pytest.mark.parametrize("place", ["anonymous", "memfd"])
@pytest.mark.parametrize("when", ["from the start", "later"])
def test_moved_text(kprof, launcher, start, moves_text, place, when):
    environment = {**os.environ, "COPY_IN": place}
    kprof = kprof.under(*launcher)
    if when == "later":
        workload = start(*launcher, *moves_text(60), env=environment)
        assert workload.stdout.readline() == "moved\n"
        profile = kprof.profile("-F", 4000, "-t", 0.4, "-p", workload.pid)
    else:
        profile = kprof.profile("--", *moves_text(0.3), env=environment)
    assert_only_equal_text_is_named(profile)


@needs_program("perf")
def test_moved_text_in_a_recording_cannot_be_checked(kprof, build, scratch):
    command = (build("moves_text", "-fno-toplevel-reorder"), 0.05)
    run(*RECORD, "-o", scratch / "perf.data", *command, env={**os.environ, "COPY_IN": "anonymous"})
    profile = kprof.profile("report", scratch / "perf.data")
    assert profile.rows[0]["module"] == "[jit]" and "kept" not in profile.values("function")
