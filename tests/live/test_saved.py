"""A saved profile gives the same report as the live run, on any machine and at any later time."""

import gzip
import os
import re
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest
from harness import GO_CACHE, TESTS, Profile, assert_split, needs_program, needs_root, run, stripped

FIXTURES = TESTS / "fixtures"


@pytest.fixture(scope="module")
def saved(kprof, build, products):
    path = products / "split.kprof"
    kprof("-g", "-w", path, "--", build("split", "-g"), 0.5)
    return path


@pytest.mark.parametrize(
    "options",
    [
        ["-z", "split:heavy", "--annotate"],
        [
            "--idle",
            "-f",
            "json",
            "--by",
            "bucket,line,thread,cpu,cgroup,context,driver,caller,host",
        ],
        ["--inline", "-f", "folded"],
        ["-f", "html"],
    ],
    ids=["text", "json", "folded", "html"],
)
def test_every_table_is_as_it_was_with_the_program_gone(kprof, build, scratch, options):
    job = shutil.copy(build("split", "-g"), scratch)
    kprof("-g", "-w", scratch / "p", "-o", scratch / "live", *options, "--", job, 0.2)
    live = (scratch / "live").read_text()
    os.remove(job)
    later = kprof("report", scratch / "p", *options).stdout
    assert "heavy" in later

    # Both reports suggest the same next command, but with the options in a different order.
    assert re.sub(r"Next: .*", "", later) == re.sub(r"Next: .*", "", live)


def test_idle_time_is_saved_when_no_driver_had_hits(kprof, scratch):
    options = ("--idle", "--by", "context,driver,cpu")
    live = kprof.profile("-u", "-w", scratch / "p", *options, "--", "sleep", 0.2)
    assert kprof.profile("report", scratch / "p", *options).rows == live.rows


def test_saving_again_changes_nothing(program, saved, scratch):
    program("report", saved, "-w", scratch / "again")
    options = ("-f", "json", "--by", "bucket,line,thread,cpu,caller")
    assert (
        program("report", scratch / "again", *options).stdout
        == program("report", saved, *options).stdout
    )


def test_file_is_private_and_replaced_in_one_step(program, saved, scratch):
    (scratch / "p").write_text("old")
    (scratch / "p").chmod(0o644)
    (scratch / "link").symlink_to("p")
    with open(scratch / "p") as reader:
        program("report", saved, "-w", scratch / "link", umask=0)
        assert reader.read() == "old"
    assert (scratch / "p").stat().st_mode & 0o777 == 0o600 and (scratch / "link").is_symlink()
    assert sorted(os.listdir(scratch)) == ["link", "p"]
    assert_split(program.profile("report", scratch / "p"))


def test_it_holds_code_but_no_source_text(saved):
    content = gzip.decompress(saved.read_bytes())
    assert b"split.c" in content and b"SPINNER" not in content


@pytest.mark.parametrize(
    "path, cause", [("/no/such/p", "No such file"), ("/", "Is a directory"), ("x" * 5000, "xxx")]
)
def test_path_is_checked_before_sampling(kprof, scratch, path, cause):
    result = kprof("-w", path, "--", "touch", scratch / "ran", status=1)
    assert cause in result.stderr and not (scratch / "ran").exists()


def test_failed_save_keeps_the_old_file_and_still_reports(kprof, build, scratch):
    (scratch / "p").write_text("old")
    limited = kprof.under("prlimit", "--fsize=100")
    result = limited("-w", scratch / "p", "--", build("split"), 0.1, status=1)
    assert "heavy" in result.stdout and "kprof report" not in result.stdout
    assert "cannot save the profile" in result.stderr and "File too large" in result.stderr
    assert os.listdir(scratch) == ["p"] and (scratch / "p").read_text() == "old"


def test_nothing_is_written_over_by_mistake(program, saved, scratch):
    copy = shutil.copy(saved, scratch)
    assert "written over" in program("report", copy, "-o", copy, status=1).stderr
    assert "both" in program("report", saved, "-o", copy, "-w", copy, status=1).stderr
    with open(copy) as same:
        assert "written over" in program("report", "-", "-o", copy, stdin=same, status=1).stderr
    for reader in (["symbols"], ["diff", saved], ["report", saved, "--debug-file"]):
        assert "written over" in program(*reader, copy, "-o", copy, status=1).stderr
    assert open(copy, "rb").read() == saved.read_bytes()


def test_report_that_cannot_be_written_stays_out_of_the_profile(program, saved):
    result = program("report", saved, "-w", "-", "-o", "/dev/full", status=1, text=False)
    assert gzip.decompress(result.stdout) and b"Hottest functions" in result.stderr


def test_next_command_has_the_files_that_followed_the_dashes(program, saved):
    command = program("report", "--", saved).stdout.split("Next: ")[1]
    assert "\nZoom " in run("sh", "-c", command).stdout


def test_through_a_pipe(kprof, build):
    result = kprof("-w", "-", "--", build("split"), 0.3, text=False)
    assert b"ready" in result.stderr and b"Hottest functions" in result.stderr
    later = kprof("report", "-", "-f", "json", input=result.stdout, text=False)
    assert_split(Profile(later.stdout))


@pytest.mark.parametrize("found", ["debug file", "whole program", "directory"])
def test_names_come_later(kprof, build, scratch, found):
    whole = build("split", "-g")
    job = stripped(whole, scratch)
    before = kprof.profile("-w", scratch / "p", "--", job, 0.4)
    job.unlink()
    assert not before.select(function="heavy")
    debug = scratch / "symbols/split.debug"
    debug.parent.mkdir()
    run("objcopy", *([] if found == "whole program" else ["--only-keep-debug"]), whole, debug)
    place = ("--debug-dir", debug.parent) if found == "directory" else ("--debug-file", debug)

    after = kprof.profile("report", scratch / "p", *place)
    assert_split(after, origin="debug")
    assert after.row(function="heavy")["hits"] == before.rows[0]["hits"]
    assert "no symbol" not in after.notes
    by_line = kprof.profile("report", scratch / "p", *place, "--by", "line")
    assert re.search(r"split\.c|spin\.h", by_line.rows[0]["file"])
    code = kprof.profile("report", scratch / "p", *place, "-z", "split:heavy", "--annotate")
    assert code.hits() == before.rows[0]["hits"]
    assert all(row["line"] for row in code.rows if row["hits"])


def test_names_of_another_build_are_refused(kprof, build, scratch):
    kprof("-w", scratch / "p", "--", stripped(build("split"), scratch), 0.1)
    other = build("split", "-DHEAVY=impostor", "-DLIGHT=impostor_too")
    profile = kprof.profile("report", scratch / "p", "--debug-file", other)
    assert profile.rows[0]["function"].startswith("sub_") and "build" in profile.notes
    assert str(other) in profile.notes


@pytest.fixture
def pprof(products):
    """Builds pprof, which Debian ships only as source."""
    package, sources = "github.com/google/pprof", Path("/usr/share/gocode")
    if not (sources / "src" / package).is_dir():
        pytest.skip("golang-github-google-pprof-dev is not installed")
    settings = {"GOPATH": str(sources), "GO111MODULE": "off", "GOCACHE": str(GO_CACHE)}
    run("go", "build", "-o", products / "pprof", package, env=os.environ | settings)
    return products / "pprof"


@needs_program("go")
def test_pprof_shows_the_same_totals(program, saved, pprof):
    ours = program.profile("report", saved)
    top = run(pprof, "-top", "-nodefraction=0", "-sample_index=samples", saved)
    assert f" of {ours.summary['hits']} total" in top.stdout
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(\S+)$", top.stdout, re.M)
    theirs = {name: (int(flat), int(inclusive)) for flat, inclusive, name in rows}
    for name in "heavy", "light", "main":
        assert theirs[name][1] == ours.row(function=name)["inclusive_hits"]
    assert sum(flat for flat, _ in theirs.values()) <= ours.summary["hits"]


@needs_root
def test_system_profile_is_small(kprof, scratch):
    kprof("-t", 0.5, "-w", scratch / "p")
    assert (scratch / "p").stat().st_size < 1 << 20


def test_cut_short_anywhere(program, saved, scratch):
    whole = saved.read_bytes()
    total = program.profile("report", saved).summary["hits"]
    outcomes = set()
    for size in [*range(2, len(whole), len(whole) // 25), *range(len(whole) - 60, len(whole), 7)]:
        (scratch / "cut").write_bytes(whole[:size])
        result = program("report", scratch / "cut", "-f", "json", status=None)
        assert "cut short" in result.stderr
        assert result.returncode == 1 or 0 < Profile(result.stdout).summary["hits"] <= total
        outcomes.add(result.returncode)
    assert outcomes == {0, 1}


def with_version(content, version):
    message = gzip.decompress(content)
    assert message[:3] == b"\xc0\x3e\x01"
    return gzip.compress(message[:2] + bytes([version]) + message[3:])


def with_millions_of_fields(content):
    """Returns a valid header, followed by more empty fields than any real profile has."""
    packer = zlib.compressobj(wbits=31)
    return (
        packer.compress(gzip.decompress(content)[:3] + b"\xf8\x7f\0" * (9 << 20)) + packer.flush()
    )


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda content: b"", "is empty"),
        (lambda content: b"hello, world\n", "neither a profile saved by kprof nor a recording"),
        (lambda content: b"Finding: The machine", "is a report"),
        (lambda content: b"kprof: db3, Linux", "is a report"),
        (lambda content: open("/bin/sh", "rb").read(), "is a program"),
        (lambda content: gzip.compress(b"hello, world\n"), "is not a kprof profile"),
        (lambda content: gzip.compress(b"PERFILE2" + bytes(96)), "Decompress it first"),
        (lambda content: gzip.compress(b"\x0a\x04\x08\x01\x10\x02"), "kprof did not write it"),
        (gzip.decompress, "Compress it with gzip"),
        (lambda content: gzip.compress(gzip.decompress(content) * 2), "compressed as one"),
        (lambda content: with_version(content, 2), "has format version 2"),
        (lambda content: content[:-8] + bytes(8), "is damaged"),
        (lambda content: content + b"logout\n", "followed by"),
        (with_millions_of_fields, "beyond the limits"),
    ],
)
def test_other_files_are_named(program, saved, scratch, change, cause):
    (scratch / "p").write_bytes(change(saved.read_bytes()))
    result = program("report", scratch / "p", status=None)
    assert cause in (result.stderr if result.returncode == 1 else " ".join(result.stdout.split()))


def test_fields_of_a_later_release_are_skipped(program, saved, scratch):
    message = gzip.decompress(saved.read_bytes())
    (scratch / "p").write_bytes(gzip.compress(message[:3] + b"\xfa\x7f\x03new" + message[3:]))
    assert program.profile("report", scratch / "p").rows == program.profile("report", saved).rows


def test_not_to_a_terminal(program, saved, terminal):
    _, theirs = terminal()
    result = program("report", saved, "-w", "-", stdout=theirs, stdin=subprocess.DEVNULL, status=1)
    assert "not for a terminal" in result.stderr


@pytest.mark.parametrize("expected", sorted(FIXTURES.glob("*.tsv")), ids=lambda path: path.stem)
def test_profile_of_every_format_version_still_opens(program, expected):
    """Never regenerate these profiles or their tables. A new release may only append columns."""
    version, table = expected.stem.split("-")
    options = ("--annotate", "-z", "split:heavy") if table == "code" else ("--by", table)
    lines = program("report", FIXTURES / f"{version}.kprof", "-f", "tsv", *options).stdout
    wanted = [line.split("\t") for line in expected.read_text().splitlines()]
    found = [line.split("\t")[: len(wanted[0])] for line in lines.splitlines()]
    if table == "code":
        # Each version of capstone spells instructions in its own way.
        spelling = wanted[0].index("instruction")
        for row in wanted + found:
            del row[spelling]
    assert found == wanted
