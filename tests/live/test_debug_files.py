"""Separate debug files are found, and are used only if they match the build."""

import http.server
import os
import shutil
import socket
import threading

import pytest
from harness import assert_split, build_id_of, needs_program, run, served_by, stripped

OTHER_BUILD = ("-DHEAVY=impostor", "-DLIGHT=impostor_too")


def keep_debug(whole, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", whole, path)
    return path


def by_build_id(whole):
    identity = build_id_of(whole)
    return f".build-id/{identity[:2]}/{identity[2:]}.debug"


def is_named(program, *arguments, **options):
    profile = program.profile("symbols", *arguments, **options)
    assert not profile.select(function="impostor")
    return bool(profile.select(function="heavy", origin="debug"))


@pytest.mark.parametrize(
    "flags", [(), pytest.param(("-fuse-ld=lld",), marks=needs_program("ld.lld"))]
)
def test_split_build_gives_the_same_rows(kprof, build, scratch, flags):
    whole = build("split", "-g", *flags)
    job, debug = stripped(whole, scratch), keep_debug(whole, scratch / "private" / "job.debug")
    debug.parent.chmod(0o700)
    assert_split(kprof.profile("--debug-file", debug, "--", job, 0.4), origin="debug")

    def rows(*arguments):
        return [list(row.values())[:3] for row in kprof.profile("symbols", *arguments).rows]

    assert rows("--debug-file", debug, job) == rows(whole)


def test_debug_file_that_is_cut_short_is_refused(program, build, scratch):
    whole = build("split")
    debug = keep_debug(whole, scratch / "half.debug")
    os.truncate(debug, debug.stat().st_size // 2)
    result = program("symbols", "--debug-file", debug, stripped(whole, scratch), status=1)
    assert f"cannot use {debug}: " in result.stderr


@pytest.mark.parametrize("place", ["split", "split.debug", "by id"])
def test_debug_dir(program, build, scratch, place):
    whole = build("split")
    keep_debug(whole, scratch / "dir" / (by_build_id(whole) if place == "by id" else place))
    job = stripped(whole, scratch)
    assert is_named(program, "--debug-dir", scratch / "dir", job) and not is_named(program, job)


def test_sysroot(program, build, scratch):
    keep_debug(build("split"), scratch / "root/usr/lib/debug" / by_build_id(build("split")))
    assert is_named(program, "--sysroot", scratch / "root", stripped(build("split"), scratch))


@pytest.mark.parametrize("identity", ["-Wl,--build-id", "-Wl,--build-id=none"])
@pytest.mark.parametrize("place", ["link.debug", ".debug/link.debug"])
def test_debug_link(program, build, scratch, identity, place):
    job = stripped(build("split", identity), scratch)
    debug = keep_debug(build("split", identity), scratch / place)
    run("objcopy", f"--add-gnu-debuglink={debug}", job)
    assert is_named(program, job)

    keep_debug(build("split", identity, *OTHER_BUILD), debug)
    assert not is_named(program, job)
    assert f"{debug} was not used" in program("symbols", job).stderr


def test_unstripped_copy_with_no_build_id(program, build, scratch):
    whole = build("split", "-Wl,--build-id=none")
    job = stripped(whole, scratch)
    assert is_named(program, "--debug-file", whole, job)
    program("symbols", "--debug-file", build("periodic", "-Wl,--build-id=none"), job, status=1)


def test_other_build_is_refused_with_both_ids(kprof, build, scratch):
    job, other = stripped(build("split"), scratch), build("split", *OTHER_BUILD)
    profile = kprof.profile("--debug-file", other, "--", job, 0.2)
    assert not profile.select(function="impostor")
    for message in (profile.notes, kprof("symbols", "--debug-file", other, job, status=1).stderr):
        assert build_id_of(job) in message and build_id_of(other) in message


@pytest.mark.parametrize("option", ["--debug-file", "--debug-dir", "--sysroot"])
def test_missing_place_is_refused_before_sampling(kprof, option):
    assert "/no/such: No such file" in kprof(option, "/no/such", status=1).stderr


@needs_program("xz")
def test_minidebuginfo(program, build, scratch):
    job, debug = stripped(build("split"), scratch), keep_debug(build("split"), scratch / "mini")
    run("xz", debug)
    run("objcopy", "--add-section", f".gnu_debugdata={debug}.xz", job)
    assert is_named(program, job)


@pytest.mark.parametrize("honest", [True, False])
def test_debuginfod(program, build, scratch, honest):
    served = scratch / "served" / "buildid" / build_id_of(build("split")) / "debuginfo"
    served.parent.mkdir(parents=True)
    shutil.copy(build("split") if honest else build("split", *OTHER_BUILD), served)

    def handler(*arguments):
        return http.server.SimpleHTTPRequestHandler(*arguments, directory=scratch / "served")

    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = served_by(server.server_port, scratch)
        assert is_named(program, stripped(build("split"), scratch), env=environment) == honest
        server.shutdown()


def test_debuginfod_that_never_answers(program, build, scratch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = {**served_by(silent.getsockname()[1], scratch), "DEBUGINFOD_TIMEOUT": "1"}
        profile = program.profile("symbols", stripped(build("split"), scratch), env=environment)
    assert profile.select(origin="unwind") and "debuginfod was given up on" in profile.stderr


def test_saved_profile_says_that_debuginfod_failed(kprof, build, scratch):
    job = stripped(build("split"), scratch)
    kprof("-u", "-w", scratch / "p", "--", job, 0.1)
    job.unlink()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = {**served_by(silent.getsockname()[1], scratch), "DEBUGINFOD_TIMEOUT": "1"}
        profile = kprof.profile("report", scratch / "p", env=environment)
    assert "debuginfod was given up on" in profile.notes


def test_file_with_no_symbols_hides_no_better_one(program, build, scratch):
    job = stripped(build("split"), scratch)
    assert is_named(program, "--debug-file", job, "--debug-file", build("split"), job)
    assert "it has no symbols" in program("symbols", "--debug-file", job, job).stderr
