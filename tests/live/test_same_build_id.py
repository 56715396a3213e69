"""Different files that have one build id keep their own names. Copies of a file stay one module."""

import os
import re
import shutil

import pytest
from harness import assert_share, needs_program, needs_restricted_user, run, stripped, unwrapped

BUILD_ID = "ab" * 20
NAMES = ("one", "two")
FLAGS = ("-shared", "-fPIC", "-fvisibility=hidden", f"-Wl,--build-id=0x{BUILD_ID}")
RECORD = ("perf", "record", "-q", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "perf.data")


@pytest.fixture(scope="module")
def twins(build):
    """Two libraries whose only difference is the name of a local function."""
    return [build("plugin", *FLAGS, f"-DWORK={name}", name=f"lib{name}.so") for name in NAMES]


def named(profile):
    return {(row["module"], row["function"]) for row in profile.rows if row["function"] in NAMES}


BOTH = {(f"lib{name}.so", name) for name in NAMES}


def by_build_id(directory, suffix=".debug"):
    path = directory / ".build-id" / BUILD_ID[:2] / (BUILD_ID[2:] + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def test_libraries_that_take_turns_at_one_address(kprof, build, twins, scratch):
    live = kprof.profile("-w", scratch / "saved", "--", build("loader"), 0.003, *twins * 50)
    assert named(live) == BOTH
    merged = kprof.profile("report", scratch / "saved", scratch / "saved")
    assert named(merged) == BOTH
    assert merged.hits(function="two") == 2 * live.hits(function="two")


@pytest.mark.parametrize("user", ["as it is", pytest.param("other", marks=needs_restricted_user)])
@pytest.mark.parametrize("replace", ["cp $2 lib.so", "cp -p $2 new; mv new lib.so"])
def test_replaced_between_two_runs(kprof, as_user, build, twins, scratch, user, replace):
    script = f"cp $1 lib.so; $0 0.3 ./lib.so; {replace}; $0 0.3 ./lib.so"
    kprof = kprof.under(*as_user) if user == "other" else kprof
    profile = kprof.profile("--", "sh", "-c", script, build("loader"), *twins, cwd=scratch)
    assert_share(profile.hits(function="one"), profile.hits(function="two"), 0.5)


@pytest.mark.parametrize("new, names", [(0, {("lib.so", "one")}), (1, set())])
def test_large_file_written_over(kprof, build, twins, scratch, new, names):
    grow = "truncate -s 20M lib.so"
    script = f"cp $1 lib.so; {grow}; $0 0.4 ./lib.so; cp $2 lib.so; {grow}"
    command = ("sh", "-c", script, build("loader"), twins[0], twins[new])
    assert named(kprof.profile("--", *command, cwd=scratch)) == names


def save_each(kprof, build, scratch, files):
    for name, file in zip("ab", files):
        library = shutil.copy(file, scratch / "lib.so")
        kprof("-w", scratch / name, "--", build("loader"), 0.1, library)
    return scratch / "a", scratch / "b"


def test_merge_and_diff_of_one_path(kprof, build, twins, scratch):
    saved = save_each(kprof, build, scratch, twins)
    text = kprof("report", *saved).stdout
    for number, name in enumerate(NAMES, 1):
        assert re.search(rf" lib.so \(build {BUILD_ID[:8]}, file {number}\) +{name}\n", text)
    assert set(NAMES) <= kprof.profile("diff", *saved).values("function")


def test_other_code_gets_no_names_from_a_merge(kprof, build, twins, scratch):
    other = build("plugin", *FLAGS, "-O0")
    saved = save_each(kprof, build, scratch, [twins[0], stripped(other, scratch)])
    assert len(kprof.profile("report", *saved, "--by", "module").select(module="lib.so")) == 2
    profile = kprof.profile("report", saved[1], "--debug-file", twins[0])
    assert not named(profile)
    assert "other code or symbols" in profile.notes


@pytest.mark.parametrize("options", [None, ("-g",), ("-x",), ("-s",)])
def test_copies_are_one_module(kprof, build, twins, scratch, options):
    copy = scratch / "libcopy.so"
    run(*(("strip", *options, twins[0], "-o") if options else ("cp", twins[0])), copy)
    for name, library in ("a", twins[0]), ("b", copy):
        kprof("-w", scratch / name, "--", build("loader"), 0.1, library)
    merged = kprof.profile("report", scratch / "a", scratch / "b")
    assert named(merged) == {("libone.so", "one")}
    assert "libcopy.so" not in merged.values("module")


def split_off(library, directory):
    """Returns a stripped copy, which has a link to its debug file in `directory`/debug."""
    debug = directory / "debug" / f"{library.name}.debug"
    debug.parent.mkdir(exist_ok=True)
    run("objcopy", "--only-keep-debug", library, debug)
    run("objcopy", "-S", f"--add-gnu-debuglink={debug}", library, directory / library.name)
    return directory / library.name


@pytest.mark.parametrize("when", ["live", "saved"])
def test_debug_file_by_build_id_serves_only_its_own(kprof, build, twins, scratch, when):
    command = ("--", build("loader"), 0.1, *(split_off(twin, scratch) for twin in twins))
    if when == "saved":
        kprof("-w", scratch / "saved", *command)
    before, after = (("report", scratch / "saved"), ()) if when == "saved" else ((), command)
    shutil.copy(scratch / "debug/libone.so.debug", by_build_id(scratch / "tree"))
    options = (*before, "--debug-dir", scratch / "tree")
    profile = kprof.profile(*options, *after)
    assert named(profile) == {("libone.so", "one")}
    assert "may belong to libone.so" in profile.notes
    assert named(kprof.profile(*options, "--debug-dir", scratch / "debug", *after)) == BOTH


def test_other_debug_link_is_no_other_build(kprof, build, twins, scratch):
    for name in "ab":
        (scratch / name).mkdir()
    first = split_off(twins[0], scratch / "a")
    debug, second = scratch / "b/other.debug", scratch / "b" / first.name
    run("objcopy", "--only-keep-debug", "--remove-section=.comment", twins[0], debug)
    run("objcopy", "-S", f"--add-gnu-debuglink={debug}", twins[0], second)
    debug.unlink()
    whole = shutil.copy(twins[0], scratch / "whole")
    profile = kprof.profile("--debug-file", whole, "--", build("loader"), 0.1, first, second)
    assert {row["path"] for row in profile.select(function="one")} == {str(first), str(second)}
    assert "whole" not in profile.notes


@pytest.mark.parametrize("is_changed", [False, True])
def test_debug_file_with_another_checksum_gets_a_note(kprof, build, twins, scratch, is_changed):
    library = split_off(twins[0], scratch)
    debug = shutil.move(scratch / "debug/libone.so.debug", by_build_id(scratch / "tree"))
    if is_changed:
        run("objcopy", "--remove-section=.comment", debug)
    profile = kprof.profile("--debug-dir", scratch / "tree", "--", build("loader"), 0.1, library)
    assert named(profile) == {("libone.so", "one")}
    assert ("has another checksum" in profile.notes) == is_changed


@pytest.fixture
def bare_twins(twins, scratch):
    """Stripped copies with no debug link, which differ in nothing but their file names."""
    (scratch / "bare").mkdir()
    for twin in twins:
        run("strip", twin, "-o", scratch / "bare" / twin.name)
    return [scratch / "bare" / twin.name for twin in twins]


def given(*files):
    return [word for file in files for word in ("--debug-file", file)]


@pytest.mark.parametrize(
    "when", ["live", "saved", pytest.param("recorded", marks=needs_program("perf"))]
)
@pytest.mark.parametrize("count", [1, 2])
def test_equal_stripped_files(kprof, build, twins, bare_twins, scratch, in_scratch, when, count):
    libraries = bare_twins[-count:]
    command = (build("loader"), 0.05, *libraries)
    if when == "saved":
        kprof("-w", scratch / "perf.data", "--", *command)
    elif when == "recorded":
        run(*RECORD, "-N", *command, **in_scratch)
    for library in libraries if when != "live" else ():
        library.unlink()

    def profile(*options):
        if when == "live":
            return kprof.profile(*options, "--", *command)
        return kprof.profile("report", "perf.data", *options, **in_scratch)

    assert named(profile(*given(*twins))) == set(sorted(BOTH)[-count:])
    renamed = [shutil.copy(twin, scratch / name) for twin, name in zip(twins, "ab")]
    assert not named(profile(*given(*renamed)))
    if count == 2:
        shutil.copy(twins[0], by_build_id(scratch / "tree"))
        by_id = profile("--debug-dir", scratch / "tree")
        assert not named(by_id) and "may belong to libone.so" in by_id.notes


def test_one_given_file_serves_a_renamed_copy_with_a_note(kprof, build, twins, bare_twins):
    profile = kprof.profile(*given(twins[0]), "--", build("loader"), 0.05, *bare_twins)
    assert named(profile) == {("libone.so", "one"), ("libtwo.so", "one")}
    assert "but it may belong to libone.so" in profile.notes


def test_merge_keeps_each_saved_name(kprof, build, twins, bare_twins, scratch):
    """The fingerprints of the two profiles are equal, so only the saved names differ."""
    for name, twin in zip("ab", twins):
        kprof("-w", scratch / name, *given(twin), "--", build("loader"), 0.1, bare_twins[0])
    kprof("-w", scratch / "unnamed", "--", build("loader"), 0.1, bare_twins[0])
    merged = kprof.profile("report", scratch / "a", scratch / "b", scratch / "unnamed")
    for file, name in zip("ab", NAMES):
        alone = kprof.profile("report", scratch / file)
        assert merged.hits(function=name) == alone.hits(function=name) > 0


def test_linked_debug_file_is_preferred(program, twins, scratch):
    library = split_off(twins[1], scratch)
    shutil.copy(twins[0], by_build_id(scratch / "debug"))
    listing = program("symbols", library, "--debug-dir", scratch / "debug").stdout.split()
    assert "two" in listing and "one" not in listing


def test_symbols_refuses_a_debug_file_with_other_names(program, twins):
    result = program("symbols", twins[1], "--debug-file", twins[0], status=1)
    assert "other code or symbols" in unwrapped(result.stderr)


@pytest.fixture
def in_scratch(scratch):
    """Options for a command that keeps perf's cache in the test's own directory."""
    environment = {**os.environ, "HOME": str(scratch)}
    environment.pop("PERF_BUILDID_DIR", None)
    return {"cwd": scratch, "env": environment}


@needs_program("perf")
@pytest.mark.parametrize("options", [(), ("--buildid-mmap",)])
def test_import(kprof, build, twins, scratch, in_scratch, options):
    libraries = [shutil.copy(twin, scratch) for twin in twins]
    run(*RECORD, "-N", *options, build("loader"), 0.05, *libraries, **in_scratch)
    assert named(kprof.profile("report", "perf.data", **in_scratch)) == BOTH

    run("perf", "buildid-cache", "-a", libraries[0], **in_scratch)
    for library in libraries:
        os.remove(library)
    profile = kprof.profile("report", "perf.data", **in_scratch)
    assert named(profile) == {("libone.so", "one")}
    assert "may belong to libone.so" in profile.notes


@needs_program("perf")
def test_import_after_a_rebuild(kprof, build, twins, scratch, in_scratch):
    library = shutil.copy(twins[0], scratch / "lib.so")
    run(*RECORD, build("loader"), 0.05, library, **in_scratch)
    library.unlink()
    shutil.copy(twins[1], library)
    later = (scratch / "perf.data").stat().st_mtime + 1
    os.utime(library, (later, later))
    assert named(kprof.profile("report", "perf.data", **in_scratch)) == {("lib.so", "one")}
