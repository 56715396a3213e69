"""If a file is hostile or replaced, kprof ends promptly and loses only that file's names."""

import fcntl
import os
import shutil
import signal
import stat
import struct
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    IS_ROOT,
    TIMEOUT,
    Profile,
    build_id_of,
    needs_restricted_user,
    needs_root,
    run,
    stripped,
)

GIB = 1 << 30


def a_device(path):
    try:
        os.mknod(path, stat.S_IFCHR | 0o666, os.stat("/dev/zero").st_rdev)
    except PermissionError:
        pytest.skip("devices cannot be made here")


def a_loop(path):
    path.symlink_to(path.name)


def a_link_to_a_fifo(path):
    os.mkfifo(path.with_name("fifo"))
    path.symlink_to("fifo")


def a_huge_file(path):
    path.write_bytes(Path("/bin/sh").read_bytes()[:64])
    os.truncate(path, 500 * GIB)


REPLACEMENTS = [os.mkfifo, os.mkdir, a_device, a_loop, a_link_to_a_fifo, a_huge_file]


def split_in_two(whole, directory):
    """Returns a stripped copy, and the adjacent debug file that its .gnu_debuglink names."""
    job, debug = stripped(whole, directory), directory / "link.debug"
    run("objcopy", "--only-keep-debug", whole, debug)
    run("objcopy", f"--add-gnu-debuglink={debug}", job)
    return job, debug


def assert_only_bounds(profile):
    assert profile.select(origin="unwind") and not profile.select(origin="debug")


@pytest.mark.parametrize("replace_with", REPLACEMENTS)
def test_debug_link_to_something_else(program, build, scratch, replace_with):
    job, debug = split_in_two(build("split", "-Wl,--build-id=none"), scratch)
    debug.unlink()
    replace_with(debug)
    assert_only_bounds(program.profile("symbols", job))


def test_debug_file_whose_owner_holds_a_lease(program, build, scratch):
    job, debug = split_in_two(build("split"), scratch)
    with open(debug, "r+b") as held:
        fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        assert_only_bounds(program.profile("symbols", job))


@needs_restricted_user
@pytest.mark.parametrize("replace_with", REPLACEMENTS)
def test_mapped_path_becomes_something_else(
    user_kprof, as_user, build, start, scratch, replace_with
):
    """An ordinary user can reach a deleted library only through its path."""
    library = shutil.copy(build("plugin", "-shared", "-fPIC"), scratch / "libjob.so")
    workload = start(*as_user, build("loader"), 60, library)
    library.unlink()
    replace_with(library)
    profile = user_kprof.profile("-t", 0.15, "-p", workload.pid)
    assert profile.row(module="libjob.so")["function"] == "[unknown]"
    assert "libjob.so" in profile.notes


@needs_root
@pytest.mark.parametrize(
    "place, has_openat2",
    [(place, True) for place in ("beside", "system", "outside", "linked", "linked directory")]
    + [("beside", False), ("linked directory", False)],
)
def test_debug_link_stays_in_the_root(kprof, build, scratch, place, has_openat2):
    whole = build("split", "-static")
    job, debug = split_in_two(whole, scratch)
    root = scratch / "root"
    inside = root / scratch.relative_to("/")
    inside.mkdir(parents=True)
    shutil.move(job, inside)
    if place == "beside":
        shutil.move(debug, inside)
    elif place == "system":
        identity = build_id_of(whole)
        os.renames(debug, root / f"usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    elif place == "linked":
        (inside / debug.name).symlink_to("../" * 20 + str(debug))
    elif place == "linked directory":
        (inside / ".debug").symlink_to(scratch)
    if not has_openat2:
        kprof = kprof.under(build("sandbox", "-DCALL=SYS_openat2"), "deny")
    profile = kprof.profile("--", "chroot", root, job, 0.1)
    assert profile.select(module="split")
    assert bool(profile.select(function="heavy")) == (place in ("beside", "system"))


@needs_root
def test_debug_link_in_a_chroot_that_was_running(kprof, build, start, scratch):
    """/proc gives the program's path as seen from outside the chroot."""
    split_in_two(build("split", "-static"), scratch)
    workload = start("chroot", scratch, "/split", 60)
    assert kprof.profile("-t", 0.2, "-p", workload.pid).select(function="heavy", origin="debug")


@needs_root
@pytest.mark.parametrize("is_inside", [True, False])
def test_link_to_a_dwz_file_stays_in_the_root(kprof, build, scratch, is_inside):
    shared, root = build("periodic", "-g"), scratch / "root"
    (root / shared.parent.relative_to("/")).mkdir(parents=True)
    if is_inside:
        shutil.copy(shared, root / shared.relative_to("/"))
    (scratch / "link").write_bytes(bytes(shared) + b"\0" + bytes.fromhex(build_id_of(shared)))
    section = f"--add-section=.gnu_debugaltlink={scratch}/link"
    run("objcopy", section, build("split", "-static", "-g"), root / "job")
    profile = kprof.profile("--by", "line", "--", "chroot", root, "/job", 0.1)
    assert (f"{shared}, which was not found" in profile.notes) != is_inside


def section_at(image, index):
    return struct.unpack_from("Q", image, 40)[0] + 64 * index


def section_of_type(image, kind):
    places = (section_at(image, index) for index in range(struct.unpack_from("H", image, 60)[0]))
    return next(at for at in places if struct.unpack_from("I", image, at + 4)[0] == kind)


def symbols_in_little_memory(program, path):
    with subprocess.Popen(
        [*program.prefix, "symbols", path],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, "ASAN_OPTIONS": "allocator_may_return_null=1"},
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert os.WIFEXITED(status), output
    assert usage.ru_maxrss < 256 << 10  # in KiB, of kprof or of its worker
    return output


def a_billion_sections(image):
    struct.pack_into("H", image, 60, 0)
    struct.pack_into("Q", image, section_at(image, 0) + 32, 10**9)


def huge_section_names(image):
    names = section_at(image, struct.unpack_from("H", image, 62)[0])
    struct.pack_into("Q", image, names + 32, 100 * GIB)


def a_huge_symbol_table(image):
    struct.pack_into("Q", image, section_of_type(image, 2) + 32, 240 * GIB)


def endless_notes(image):
    struct.pack_into("Q", image, 32, len(image))
    struct.pack_into("H", image, 56, 65000)
    image += b"".join(struct.pack("2I6Q", 4, 4, GIB + n, 0, 0, 65536, 0, 4) for n in range(65000))


@pytest.mark.parametrize(
    "claim, outcome",
    [
        (a_billion_sections, "more than 65,536 sections"),
        (huge_section_names, "out of memory|symbol tables are damaged"),
        (a_huge_symbol_table, "out of memory|symbol tables are damaged"),
        (endless_notes, "more than 4,096 program headers"),
    ],
)
def test_sparse_file_that_claims_to_be_huge(program, build, scratch, claim, outcome):
    image = bytearray(build("split").read_bytes())
    claim(image)
    path = scratch / "huge"
    path.write_bytes(image)
    os.truncate(path, 500 * GIB)
    output = symbols_in_little_memory(program, path)
    assert any(words in output for words in outcome.split("|")), output


def test_small_file_that_claims_gigabytes_of_code(program, build, scratch):
    image = bytearray(build("split").read_bytes())
    struct.pack_into("Q", image, 40, 0)
    segments = range(64, 64 + 56 * struct.unpack_from("H", image, 56)[0], 56)
    code = next(at for at in segments if struct.unpack_from("2I", image, at) == (1, 5))
    struct.pack_into("Q", image, code + 32, 4 * GIB)
    (scratch / "small").write_bytes(image)
    assert "unwind" in symbols_in_little_memory(program, scratch / "small")


def stop_worker_that_maps(process, path):
    """Waits for a child of kprof to map a file, and returns its directory in /proc."""
    deadline = time.monotonic() + TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        try:
            for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
                if str(path) in Path(f"/proc/{pid}/maps").read_text():
                    os.kill(int(pid), signal.SIGSTOP)
                    return Path("/proc") / pid
        except (FileNotFoundError, ProcessLookupError):
            pass
        time.sleep(0.002)
    pytest.fail("no worker mapped the file")


@pytest.mark.skipif(
    not os.path.exists("/proc/thread-self/children"), reason="needs CONFIG_PROC_CHILDREN"
)
@pytest.mark.parametrize("fate, cause", [("truncated", "was cut short"), ("crash", "crashed")])
def test_worker_has_no_privileges_and_fails_alone(kprof, build, start, perf_map, fate, cause):
    runtime, other = start(build("runtime"), "map", 100), start(build("split"), 60)
    names = perf_map(runtime.pid)
    os.truncate(names, 3 * GIB)  # the worker needs seconds to read this much
    process = start(
        *(*kprof.prefix, "-f", "json", "-t", 0.4, "-p", f"{runtime.pid},{other.pid}"),
        ready=False,
        env={**os.environ, "ASAN_OPTIONS": "handle_sigbus=0:handle_segv=0"},
    )
    worker = stop_worker_that_maps(process, names)

    status = dict(line.split(":\t", 1) for line in (worker / "status").read_text().splitlines())
    assert int(status["CapPrm"], 16) == 0 and status["NoNewPrivs"] == "1"
    if IS_ROOT:
        assert set((status["Uid"] + "\t" + status["Gid"] + status["Groups"]).split()) == {"65534"}
    # A build with sanitizers keeps stderr.
    assert os.readlink(worker / "fd/0") == os.readlink(worker / "fd/1") == "/dev/null"
    held = [fd for fd in (worker / "fd").iterdir() if int(fd.name) > 2]
    assert all(fd.is_file() or fd.is_fifo() for fd in held)
    assert sum(fd.is_fifo() for fd in held) == 1
    assert (worker / "oom_score_adj").read_text() == "1000\n"

    if fate == "truncated":
        os.truncate(names, 0)
    else:
        os.kill(int(worker.name), signal.SIGSEGV)
    os.kill(int(worker.name), signal.SIGCONT)
    profile = Profile(process.communicate(timeout=TIMEOUT)[0])
    assert process.returncode == 0 and cause in profile.notes
    assert profile.row(module="[jit]")["function"] == "[unknown]"
    assert profile.hits(module="split") and not profile.select(module="split", origin="gap")
    assert profile.select(function="heavy")
