"""Split DWARF gives the same inlined calls as whole DWARF, wherever its files are."""

import shutil

import pytest
from harness import IS_ROOT, needs_program, needs_root, run, stripped, unwrapped
from source_lines import BRIEF, SOURCE, assert_agrees, instructions, line_of

pytestmark = [needs_program(name) for name in ("clang", "llvm-dwp", "llvm-addr2line")]

# The hot unit comes second, so that its tables do not start at offset 0.
UNITS = (SOURCE.with_name("chores.c"), SOURCE)


@pytest.fixture(scope="module")
def tree(products):
    """Builds obj/*.o and bin/inlined in a directory, and then moves the directory."""
    built = {}

    def build_once(compiler, *flags):
        if (compiler, flags) not in built:
            top = products / f"tree-{len(built)}"
            (top / "obj").mkdir(parents=True)
            (top / "bin").mkdir()
            common = (compiler, "-O2", "-D_GNU_SOURCE", *flags)
            objects = [f"obj/{unit.stem}.o" for unit in UNITS]
            run(*common, "-Dmain=unused", "-c", UNITS[0], "-o", objects[0], cwd=top)
            run(*common, "-c", UNITS[1], "-o", objects[1], cwd=top)
            run(*common, *objects, "-lm", "-o", "bin/inlined", cwd=top)
            built[compiler, flags] = top.rename(top.with_suffix(".moved"))
        return built[compiler, flags]

    return build_once


@pytest.fixture
def split(tree, scratch):
    """A copy of a build with split DWARF. Returns the program, and the directory of .dwo files."""

    def copy(compiler="gcc", *flags, name="copy"):
        top = shutil.copytree(
            tree(compiler, "-gsplit-dwarf", *flags or ["-gdwarf-4"]), scratch / name
        )
        return top / "bin/inlined", top / "obj"

    return copy


def pack(objects, package, tool="dwp"):
    package.parent.mkdir(parents=True, exist_ok=True)
    run(tool, "-o", package, *sorted(objects.glob("*.dwo")))
    shutil.rmtree(objects)
    return package


def inlining(kprof, job, *options):
    return kprof.profile(*BRIEF, "--inline", *options, "--", job, 0.05)


def assert_found(profile):
    assert profile.percent(function="mix", origin="inlined") > 80
    assert "Inlined calls" not in profile.notes


def assert_missing(profile, cause):
    assert profile.percent(function="churn") > 80
    assert "Inlined calls in inlined are unknown" in profile.notes
    assert cause in unwrapped(profile.notes)


@pytest.mark.parametrize(
    "compiler, flags, packer",
    [
        ("gcc", "-gdwarf-4", "dwp"),
        ("gcc", "-gdwarf-4", "llvm-dwp"),
        ("gcc", "-gdwarf-5", None),
        ("gcc", "-gdwarf-5 -gdwarf64", None),
        ("gcc", "-gdwarf-5 -gz -fdebug-types-section", None),
        ("clang", "-gdwarf-4", "dwp"),
        ("clang", "-gdwarf-5 -ffunction-sections", "llvm-dwp"),
    ],
)
def test_same_lines_as_without_splitting(kprof, tree, split, compiler, flags, packer):
    whole = tree(compiler, *flags.split()) / "bin/inlined"
    job, objects = split(compiler, *flags.split())
    assert "DW_TAG_inlined_subroutine" not in run("llvm-dwarfdump", job).stdout
    assert_agrees(instructions(kprof, job), whole, "llvm-addr2line")
    if packer:
        pack(objects, job.with_suffix(".dwp"), packer)
        assert_agrees(instructions(kprof, job), whole, "llvm-addr2line")


@pytest.mark.parametrize("flag", ["-gsplit-dwarf", "-gsplit-dwarf=single"])
def test_file_where_the_compiler_left_it(kprof, scratch, flag):
    run("clang", "-O2", "-D_GNU_SOURCE", "-g", flag, "-c", SOURCE, cwd=scratch)
    (scratch / "elsewhere").mkdir()
    run("clang", "inlined.o", "-o", "elsewhere/inlined", cwd=scratch)
    assert_found(inlining(kprof, scratch / "elsewhere/inlined"))


def test_relative_directory_does_not_depend_on_that_of_kprof(kprof, split):
    job, _ = split("clang", "-g", "-fdebug-compilation-dir=.")
    assert_found(inlining(kprof.under("env", "-C", "/"), job))


def test_files_beside_the_program(kprof, split):
    job, objects = split()
    assert_found(inlining(kprof, job.rename(objects / job.name)))


@pytest.mark.parametrize("packed", [False, True])
def test_debug_dir(kprof, split, scratch, packed):
    job, objects = split()
    place = scratch / "elsewhere"
    pack(objects, place / "inlined.dwp") if packed else objects.rename(place)
    assert_missing(inlining(kprof, job), "obj/inlined.dwo was not found")
    assert_found(inlining(kprof, job, "--debug-dir", place))


def test_package_as_debug_file(kprof, split, scratch):
    job, objects = split()
    profile = inlining(kprof, job, "--debug-file", pack(objects, scratch / "any name"))
    assert_found(profile)
    assert "any name" not in profile.notes


def test_package_beside_the_debug_file(kprof, split, scratch):
    job, objects = split()
    debug = pack(objects, scratch / "symbols/inlined.dwp").with_suffix(".debug")
    run("objcopy", "--only-keep-debug", job, debug)
    assert_found(inlining(kprof, stripped(job, scratch), "--debug-file", debug))


@pytest.mark.parametrize("packed", [False, True])
def test_file_that_only_its_owner_can_read(kprof, split, packed):
    """The worker has another user than root, and so cannot open the file itself."""
    job, objects = split()
    (pack(objects, job.with_suffix(".dwp")) if packed else objects).chmod(0o700)
    assert_found(inlining(kprof, job))


def test_file_that_the_user_cannot_read(user_kprof, split):
    job, objects = split()
    assert_found(inlining(user_kprof, job))
    (objects / "inlined.dwo").chmod(0o600 if IS_ROOT else 0)
    assert_missing(inlining(user_kprof, job), "inlined.dwo: Permission denied")


@needs_root
def test_files_in_the_root_of_the_process(kprof, split):
    job, _ = split("gcc", "-gdwarf-4", "-static")
    assert_found(
        kprof.profile(*BRIEF, "--inline", "--", "chroot", job.parents[1], "/bin/inlined", 0.3)
    )


@pytest.mark.parametrize("packed", [False, True])
def test_file_of_another_build_is_refused(kprof, split, packed):
    job, objects = split()
    _, others = split("gcc", "-gdwarf-4", "-Dmix=impostor", name="other")
    shutil.copy(others / "inlined.dwo", objects)
    path = pack(objects, job.with_suffix(".dwp")) if packed else objects / "inlined.dwo"
    assert_missing(inlining(kprof, job), f"{path} is of another build")


def test_old_file_hides_no_good_package(kprof, split):
    job, objects = split()
    pack(objects, job.with_suffix(".dwp"))
    split("gcc", "-gdwarf-4", "-Dmix=impostor", name="other")[1].rename(objects)
    assert_found(inlining(kprof, job))


def test_damaged_file_leaves_the_lines(kprof, split):
    job, objects = split()
    dwo = objects / "inlined.dwo"
    dwo.write_bytes(dwo.read_bytes()[:500])
    profile = inlining(kprof, job, "--by", "line")
    assert_missing(profile, f"{dwo} is damaged")
    assert profile.percent(line=line_of("hot")) > 80


def test_skeleton_that_has_the_inlined_calls(kprof, split):
    job, objects = split("clang", "-gdwarf-4", "-fsplit-dwarf-inlining")
    shutil.rmtree(objects)
    assert_found(inlining(kprof, job))


def test_saved_profile_keeps_the_cause_and_takes_the_files_later(kprof, split, scratch):
    job, objects = split()
    place, saved = objects.rename(scratch / "elsewhere"), scratch / "saved"
    assert "Inlined calls" not in kprof.profile(*BRIEF, "-w", saved, "--", job, 0.05).notes
    assert_missing(kprof.profile("report", saved, "--inline"), "inlined.dwo was not found")
    assert_found(kprof.profile("report", saved, "--inline", "--debug-dir", place))
