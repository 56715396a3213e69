"""Importing perf.data: counts match perf's, and names come only from the files that ran."""

import http.server
import os
import platform
import re
import shutil
import socket
import threading
import time
from collections import Counter
from pathlib import Path

import perfdata as p
import pytest
from harness import build_id_of, needs_program, needs_root, run, served_by, stripped, symbols_of
from perfdata import Event, as_file

needs_perf = needs_program("perf")
OTHER_BUILD = ("-DHEAVY=other_heavy", "-DLIGHT=other_light")
LOAD = 0x7F0000000000
KERNEL = 0xFFFFFFFF9D200000


@pytest.fixture(autouse=True)
def own_cache(scratch, monkeypatch):
    monkeypatch.setenv("HOME", str(scratch))
    monkeypatch.delenv("PERF_BUILDID_DIR", raising=False)


@pytest.fixture
def record(kprof, scratch):
    def record_with_perf(options, *command):
        path = scratch / "perf.data"
        # Without --no-bpf-event, perf takes a second longer to exit.
        start = ["perf", "record", "-q", "--no-bpf-event", "-e", "cpu-clock", *options.split()]
        if "-o -" not in options:
            run(*start, "-o", path, "--", *command, cwd=scratch)
            return path
        with open(path, "wb") as out:
            run(*start, "--", *command, stdout=out, cwd=scratch)
        return path

    return record_with_perf


@pytest.fixture
def report(program, scratch):
    def report_on(data, *options, **more):
        (scratch / "perf.data").write_bytes(data)
        return program.profile("report", scratch / "perf.data", *options, **more)

    return report_on


def according_to_perf(path):
    """Returns the hits by event and function, according to perf script."""
    text = run("perf", "script", "-G", "-F", "event,ip,sym", "-i", path).stdout
    return Counter(re.findall(r"^ *(\S+): +\w+ (.*)$", text, re.M))


@needs_perf
@pytest.mark.parametrize(
    "options",
    [
        "",
        "-o -",
        "-z",
        "-g --buildid-mmap",
        "-z -o - --call-graph dwarf",
        "-e page-faults -c 99999",
    ],
)
def test_hits_are_those_of_perf(program, record, build, options):
    path = record(options, build("split"), 0.1)
    profile, theirs = program.profile("report", path), according_to_perf(path)
    assert profile.hits() == theirs.total()
    for function in ("heavy", "light"):
        hits = sum(count for (_, name), count in theirs.items() if name == function)
        assert profile.hits(function=function) == hits > 0
    assert ("inclusive_hits" in profile.rows[0]) == ("-g" in options)


@needs_perf
def test_members_of_a_group_are_those_of_perf(program, record, build):
    path = record("-e {task-clock,page-faults}:S", build("split"), 0.1)
    profile, theirs = program.profile("report", path, "--by", "event"), Counter()
    for (event, _), hits in according_to_perf(path).items():
        theirs[event] += hits
    assert {row["event"]: row["hits"] for row in profile.rows} == theirs and len(theirs) > 1


@needs_perf
@pytest.mark.parametrize(
    "kind, flags", [("dwarf", ()), ("fp", ("-O0", "-fno-omit-frame-pointer"))], ids=["dwarf", "fp"]
)
def test_callers(program, record, build, kind, flags):
    profile = program.profile("report", record(f"--call-graph {kind}", build("split", *flags), 0.1))
    spinning = profile.hits(function="heavy") + profile.hits(function="light")
    assert profile.row(function="main")["inclusive_hits"] >= 0.95 * spinning > 0


@needs_perf
@needs_root
def test_kernel_hits_are_those_of_perf(program, record, build):
    path = record("", build("syscalls"), 0.1)
    hottest = program.profile("report", path).rows[0]
    assert hottest["module"] == "[kernel]"
    assert according_to_perf(path)["cpu-clock", hottest["function"]] == hottest["hits"]


@needs_perf
@pytest.mark.parametrize("options, named", [("", True), ("-N", False), ("-o -", False)])
def test_program_written_over_is_named_only_from_the_cache(
    program, record, build, scratch, options, named
):
    job = shutil.copy(build("split"), scratch / "job")
    path = record(options, job, 0.05)
    time.sleep(0.02)
    if named:
        os.unlink(job)  # perf's build-id cache has a hard link to this file.
    shutil.copy(build("split", *OTHER_BUILD), job)
    profile = program.profile("report", path)
    assert profile.rows[0]["function"] == ("heavy" if named else "[unknown]")
    assert named or f"no name in {job}" in profile.notes


@needs_perf
def test_jitdump_gives_the_name_at_the_time(program, record, build):
    profile = program.profile("report", record("-k mono", build("runtime"), "dump", 0.2))
    assert profile.hits(function="first") > profile.hits(function="second") > 0


def hit_in(program, path, function="heavy", identity=None):
    """Returns an event, and records for one hit in a function of a program mapped from `path`."""
    event = Event()
    listing = run("readelf", "-lW", program).stdout
    code = re.search(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", listing)
    offset, address, size = (int(number, 16) for number in code.groups())
    lead = address % 4096
    length = (lead + size + 4095) // 4096 * 4096
    mapping = event.map(path, LOAD + address - lead, length, offset - lead, identity=identity)
    return [event], [mapping, event.sample(LOAD + symbols_of(program)[function][0] + 1)]


def remote_recording(program, **style):
    ids = [p.build_id("/opt/far/job", build_id_of(program), **style)]
    return as_file(*hit_in(program, "/opt/far/job"), build_ids=ids)


def put(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, path)


@pytest.mark.parametrize("right", [True, False])
@pytest.mark.parametrize(
    "option, place",
    [
        ("--sysroot", "opt/far/job"),
        ("--debug-dir", "job"),
        ("--debug-dir", ".build-id/{}/{}/elf"),
        ("--debug-file", "any"),
    ],
)
def test_places_for_a_program_of_another_machine(report, build, scratch, option, place, right):
    job, wanted = build("split"), build_id_of(build("split"))
    path = scratch / "given" / place.format(wanted[:2], wanted[2:])
    put(job if right else build("split", *OTHER_BUILD), path)
    given = path if option == "--debug-file" else scratch / "given"
    profile = report(remote_recording(job), option, given)
    assert profile.values("function") == {"heavy" if right else "[unknown]"}
    assert right or wanted in profile.notes


@pytest.mark.parametrize("flags", [(), ("-no-pie", "-Wl,-z,noseparate-code"), ("-fuse-ld=lld",)])
def test_debug_file_without_its_program(report, build, scratch, flags):
    job = build("split", "-Wl,--build-id", *flags)
    run("objcopy", "--only-keep-debug", job, scratch / "job.debug")
    profile = report(remote_recording(job, sized=False), "--debug-file", scratch / "job.debug")
    assert profile.values("function") == {"heavy"}


def test_debuginfod_has_the_program_and_its_names(report, build, scratch):
    job = build("split")
    served = scratch / "served" / "buildid" / build_id_of(job)
    put(job, served / "debuginfo")
    put(stripped(job, scratch), served / "executable")

    def handler(*arguments):
        return http.server.SimpleHTTPRequestHandler(*arguments, directory=scratch / "served")

    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        profile = report(remote_recording(job), env=served_by(server.server_port, scratch))
        server.shutdown()
    assert profile.row(function="heavy")["origin"] == "debug"


@pytest.mark.parametrize(
    "host, step, named",
    [(platform.node(), 0, True), (platform.node(), 1, False), ("far", 0, False)],
)
def test_without_a_build_id_it_must_be_the_inode_on_the_host(report, build, host, step, named):
    job = build("split")
    status = job.stat()
    device = p.pair(os.major(status.st_dev), os.minor(status.st_dev))
    events, records = hit_in(job, job, identity=device + p.words(status.st_ino + step, 0))
    profile = report(as_file(events, records, host=host))
    assert profile.values("function") == {"heavy" if named else "[unknown]"}


def test_a_path_alone_names_nothing(report, build):
    profile = report(as_file(*hit_in(build("split"), build("split")), host=platform.node()))
    assert profile.values("function") == {"[unknown]"} and "no build id" in profile.notes


@pytest.mark.parametrize(
    "host, age, options, named",
    [
        (platform.node(), 0, (), True),
        (platform.node(), 999, (), False),
        ("far", 0, (), False),
        ("far", 999, ("--debug-dir", "/tmp"), True),
    ],
)
def test_perf_map(report, host, age, options, named):
    event, pid = Event(), p.PID + os.getpid()
    records = [event.map("//anon", 0x1000, 0x1000, pid=pid), event.sample(0x1010, pid=pid)]
    names = Path(f"/tmp/perf-{pid}.map")
    try:
        names.write_text("1000 100 made\n")
        os.utime(names, (time.time() - age,) * 2)
        profile = report(as_file([event], records, host=host), *options)
    finally:
        names.unlink()
    assert profile.values("function") == {"made" if named else "[unknown]"}
    assert named or str(names) in profile.notes


def in_kernel(offset, kernel_id):
    event = Event()
    records = [event.kernel(KERNEL, 0x3000000), event.sample(KERNEL + offset)]
    return as_file(
        [event], records, build_ids=[p.build_id("[kernel.kallsyms]", kernel_id, p.KERNEL)]
    )


@needs_root
@pytest.mark.parametrize("same", [True, False])
def test_running_kernel_in_another_boot(report, same):
    notes = re.search(
        rb"\x14\0\0\0\x03\0\0\0GNU\0(.{20})", Path("/sys/kernel/notes").read_bytes(), re.S
    )
    text = Path("/proc/kallsyms").read_text()
    start, function = (
        int(re.search(rf"(\w+) . {n}\n", text)[1], 16) for n in ("_text", "vfs_read")
    )
    if not notes or not start:
        pytest.skip("the kernel hides its addresses or its build id")
    profile = report(in_kernel(function - start, notes[1].hex() if same else "ab" * 20))
    assert profile.row(module="[kernel]")["function"] == ("vfs_read" if same else "[unknown]")


def test_kernel_by_the_kallsyms_in_the_cache(report, scratch):
    lines = ["81000000 T _text", "81000000 T _stext", "81000100 T far_away", "81000200 T _etext"]
    cached = scratch / ".debug/.build-id/ab" / ("ab" * 19)
    cached.mkdir(parents=True)
    (cached / "kallsyms").write_text("".join(f"ffffffff{line}\n" for line in lines))
    assert report(in_kernel(0x110, "ab" * 20)).values("function") == {"far_away"}


@needs_program("aarch64-linux-gnu-gcc")
def test_vmlinux_of_another_processor(report, build):
    flags = ("-static", "-Wl,--section-start=.text=0x800000")
    vmlinux = build("split", *flags, name="vmlinux", compiler="aarch64-linux-gnu-gcc")
    data = in_kernel(symbols_of(vmlinux)["light"][0] - 0x800000, build_id_of(vmlinux))
    assert report(data, "--debug-file", vmlinux).row(module="[kernel]")["function"] == "light"


def test_module_by_its_file(report, build):
    module = build("split", "-r", "-nostdlib", "-Wl,--build-id", name="far-disk.ko")
    event, path, start = Event(), "/lib/modules/5.4.0/far-disk.ko.xz", KERNEL + 0x4000000
    records = [
        event.kernel(KERNEL, 2**64 - 1 - KERNEL),
        event.map(path, start, 0x4000, misc=p.KERNEL),
    ]
    records.append(event.sample(start + symbols_of(module)["light"][0]))
    data = as_file([event], records, build_ids=[p.build_id(path, build_id_of(module), p.KERNEL)])
    assert report(data).row(module="[far_disk]")["function"] == "[unknown]"
    assert report(data, "--debug-file", module).row(module="[far_disk]")["function"] == "light"


def test_name_of_a_module_leads_to_no_other_file(report, scratch):
    (scratch / "notes").mkdir()
    os.mkfifo(scratch / "notes/.note.gnu.build-id")
    event, name, start = Event(), "[../../proc/self/cwd]", KERNEL + 0x4000000
    records = [event.kernel(KERNEL, 0x3000000), event.map(name, start, 0x4000, misc=p.KERNEL)]
    profile = report(as_file([event], records + [event.sample(start)]), cwd=scratch)
    assert profile.row(module=name)["function"] == "[unknown]"


def test_each_file_that_debuginfod_failed_to_give_says_so(report, scratch):
    event, names = Event(), ["[kernel.kallsyms]", "/no/one", "/no/two"]
    records = [event.kernel(KERNEL, 0x3000000), event.sample(KERNEL)]
    for name, start in zip(names[1:], (0x1000, 0x2000)):
        records += [event.map(name, start, 0x1000), event.sample(start)]
    ids = [p.build_id(name, "ab" * 20, p.USER if "/" in name else p.KERNEL) for name in names]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = {**served_by(silent.getsockname()[1], scratch), "DEBUGINFOD_TIMEOUT": "1"}
        profile = report(as_file([event], records, build_ids=ids), env=environment)
    assert profile.notes.count("debuginfod was given up on") == len(names)
