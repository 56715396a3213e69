"""kprof reads symbols from the file that was mapped, even if its path has changed since."""

import os
import shutil

import pytest
from harness import (
    assert_share,
    assert_split,
    bounds_of,
    needs_program,
    needs_restricted_user,
    needs_root,
    run,
    symbols_of,
)

IMPOSTOR = ("-DHEAVY=impostor", "-DLIGHT=impostor_too")
LIBRARY = ("-shared", "-fPIC")


@pytest.fixture(params=["-Wl,--build-id", "-Wl,--build-id=none"])
def identity(request):
    """Runs a test on files identified by build id, and on files identified by inode."""
    return request.param


@pytest.fixture(params=["as it is", pytest.param("ordinary", marks=needs_restricted_user)])
def launcher(request, as_user):
    return as_user if request.param == "ordinary" else []


def assert_no_impostor(profile):
    assert not [name for name in profile.values("function") if "impostor" in name]


@pytest.mark.parametrize("fate", ["rm job", "cp $1 new; mv new job"])
def test_deleted_or_replaced_during_the_run(kprof, launcher, build, scratch, identity, fate):
    script = f"cp $0 job; ./job 1 & sleep 0.3; {fate}; wait"
    files = (build("split", identity), build("split", identity, *IMPOSTOR))
    profile = kprof.under(*launcher).profile("--", "sh", "-c", script, *files, cwd=scratch)
    assert_split(profile, module="job", path=str(scratch / "job"))
    assert_no_impostor(profile)


@pytest.mark.parametrize("replaced", [False, True])
def test_deleted_before_attaching(kprof, launcher, build, start, scratch, identity, replaced):
    job = shutil.copy(build("split", identity), scratch / "job")
    workload = start(*launcher, job, 60)
    job.unlink()
    if replaced:
        shutil.copy(build("split", identity, *IMPOSTOR), job)
    profile = kprof.under(*launcher).profile("-t", 0.6, "-p", workload.pid)
    assert_split(profile, module="job")


@needs_restricted_user
def test_library_out_of_reach_is_unnamed(user_kprof, as_user, build, start, scratch):
    library = shutil.copy(build("plugin", *LIBRARY), scratch / "libjob.so")
    workload = start(*as_user, build("loader"), 60, library)
    library.unlink()
    shutil.copy(build("plugin", *LIBRARY, "-DWORK=impostor"), library)
    profile = user_kprof.profile("-t", 0.4, "-p", workload.pid)
    row = profile.row(module="libjob.so")
    assert (row["function"], row["start"]) == ("[unknown]", None)
    assert "is not the one that ran" in profile.notes


def test_written_over_between_two_runs(kprof, build, scratch, identity):
    second = build("split", identity, "-DHEAVY=second", "-DLIGHT=second_too")
    script = "cp $0 job; ./job 0.5; cp $1 job; ./job 0.5"
    profile = kprof.profile("--", "sh", "-c", script, build("split", identity), second, cwd=scratch)
    assert_split(profile)
    assert_split(profile, "second", "second_too")
    assert_share(profile.hits(function="heavy"), profile.hits(function="second"), 0.5)


def test_large_file_written_over_is_unnamed(kprof, build, scratch, identity):
    script = "cp $0 job; truncate -s 20M job; ./job 0.4; cp $1 job"
    files = (build("split", identity), build("split", identity, *IMPOSTOR))
    profile = kprof.profile("--", "sh", "-c", script, *files, cwd=scratch)
    assert profile.row(module="job")["function"] == "[unknown]"
    assert "written over during the run" in profile.notes


def isolated(way, inside, outside, seconds):
    """A command that runs the file `inside` at the path of the file `outside`."""
    if way == "mount namespace":
        script = f"mount --bind {inside} {outside} && exec {outside} {seconds}"
        return ["unshare", "--mount", "sh", "-c", script]
    root = outside.parent / "root"
    (root / outside.parent.relative_to("/")).mkdir(parents=True)
    shutil.copy(inside, root / outside.relative_to("/"))
    return ["chroot", root, outside, seconds]


@needs_root
@pytest.mark.parametrize("way", ["mount namespace", "chroot"])
@pytest.mark.parametrize("target", [(), ("-a",)])
def test_another_file_has_the_path_outside(kprof, build, scratch, identity, way, target):
    outside = shutil.copy(build("split", "-static", identity, *IMPOSTOR), scratch / "job")
    command = isolated(way, build("split", "-static", identity), outside, 0.6)
    profile = kprof.profile(*target, "--", "sh", "-c", '"$@"; sleep 0.2', "sh", *command)
    assert_split(profile, module="job")
    assert_no_impostor(profile)


@needs_root
def test_too_brief_to_catch_is_never_misnamed(kprof, build, scratch, identity):
    outside = shutil.copy(build("split", "-static", identity, *IMPOSTOR), scratch / "job")
    command = isolated("chroot", build("split", "-static", identity), outside, 0.004)
    profile = kprof.profile("-F", 10000, "--", *command)
    assert profile.hits(module="job") > 0
    assert_no_impostor(profile)


@needs_root
def test_overlay_file_system(kprof, build, start, scratch):
    """On overlayfs, stat() and a mapping may give different devices for the same file."""
    shutil.copy(build("split", "-Wl,--build-id=none"), scratch)
    script = (
        "mkdir low top both && mount -t tmpfs t top && mkdir top/up top/work && mv split low && "
        "mount -t overlay o -o lowerdir=low,upperdir=top/up,workdir=top/work both && "
        "exec both/split 60"
    )
    workload = start("unshare", "--mount", "sh", "-c", script, cwd=scratch)
    assert_split(kprof.profile("-t", 0.5, "-p", workload.pid))


@pytest.mark.parametrize(
    "flags",
    [
        ("-no-pie",),
        ("-static",),
        ("-static-pie",),
        ("-Wl,-z,noseparate-code",),
        ("-Wl,--section-start=.text=0x345670",),
        ("-Wl,-z,max-page-size=0x200000",),
        pytest.param(("-fuse-ld=gold",), marks=needs_program("ld.gold")),
        pytest.param(("-fuse-ld=lld",), marks=needs_program("ld.lld")),
        pytest.param(("-fuse-ld=lld", "-no-pie"), marks=needs_program("ld.lld")),
    ],
    ids=" ".join,
)
def test_any_layout(kprof, build, flags):
    workload = build("split", *flags)
    profile = kprof.profile("--", workload, 0.4)
    assert_split(profile)
    for name in ("heavy", "light"):
        assert bounds_of(profile.row(function=name)) == symbols_of(workload)[name]


def test_library_loaded_where_another_was(kprof, build):
    libraries = [build("plugin", *LIBRARY, f"-DWORK={n}", name=f"lib{n}.so") for n in "ab"]
    profile = kprof.profile("--", build("loader"), 0.4, *libraries)
    assert len({line for line in profile.stderr.splitlines() if "loaded at" in line}) == 1
    first, second = (profile.hits(module=f"lib{name}.so", function=name) for name in "ab")
    assert_share(first, second, 0.5)


def test_two_files_with_one_name(kprof, build):
    libraries = [build("plugin", *LIBRARY, f"-DWORK={n}", name="libtwin.so") for n in "ab"]
    profile = kprof.profile("--by", "module", "--", build("loader"), 0.2, *libraries)
    assert {row["path"] for row in profile.select(module="libtwin.so")} == set(map(str, libraries))


@needs_root
def test_one_file_seen_in_two_ways_is_one_module(kprof, build, start):
    """/proc identifies the file by inode in the old process; an MMAP2 record gives its build id."""
    start(build("split"), 60)
    profile = kprof.profile("-a", "--by", "module", "--", build("split"), 0.3)
    assert len(profile.select(path=str(build("split")))) == 1


def test_few_descriptors(kprof, build):
    libraries = [build("plugin", *LIBRARY, f"-DWORK={n}", name=f"lib{n}.so") for n in "ab"]
    limit = 40 + 5 * os.cpu_count()
    result = run(
        *("prlimit", f"--nofile={limit}", *kprof.prefix),
        *("--", build("loader"), 0.1, *libraries),
    )
    assert "liba.so" in result.stdout and "libb.so" in result.stdout
