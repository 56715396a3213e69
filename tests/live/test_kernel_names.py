"""BPF and kallsyms name the core kernel alike. The guest tests cover loadable modules."""

from pathlib import Path

import pytest
from harness import needs_root, running_build_id
from perfdata import CALLCHAIN, IN_KERNEL, KERNEL, USUAL, Event, as_file, build_id

pytestmark = needs_root


@pytest.fixture(scope="module")
def with_bpf(program, require):
    require("BPF names")
    return program.with_bind_mount("/dev/null", "/proc/kallsyms")


@pytest.fixture(scope="module")
def with_kallsyms(program, build):
    return program.under(build("sandbox", "-DCALL=SYS_bpf"), "kill")


@pytest.fixture(scope="module")
def recording(with_bpf, products):
    """A synthetic recording of this kernel, with hits in every part of its code."""
    lines = map(str.split, Path("/proc/kallsyms").read_text().splitlines())
    addresses = {fields[2]: int(fields[0], 16) for fields in lines if len(fields) == 3}
    start, end = addresses["_stext"], addresses["_etext"]
    event = Event(fields=USUAL | CALLCHAIN)
    records = [event.kernel(start, end - start, "_stext"), event.name("job")]
    caller = addresses["vfs_read"] + 16
    for address in range(start + 4096, end, 251):
        records.append(event.sample(address, chain=(IN_KERNEL, address, caller)))
    identity = build_id("[kernel.kallsyms]", running_build_id(), KERNEL)
    path = products / "kernel.data"
    path.write_bytes(as_file([event], records, build_ids=[identity]))
    return path


@pytest.mark.parametrize(
    "options",
    [("-f", "tsv", "--by", keys) for keys in ("function,driver,context", "syscall")] + [()],
    ids=" ".join,
)
def test_same_report_of_one_recording(with_bpf, with_kallsyms, recording, options):
    ours, theirs = (each("report", recording, *options) for each in (with_bpf, with_kallsyms))
    assert ours.stdout.splitlines() == theirs.stdout.splitlines()
    assert ours.stderr == theirs.stderr


def test_the_recording_has_many_named_functions(with_bpf, recording):
    profile = with_bpf.profile("report", recording)
    assert len(profile.select(origin="kallsyms") + profile.select(origin="assumed")) > 10_000


def test_diff_matches_a_function_under_any_of_its_names(with_kallsyms, recording, scratch):
    """With its lines reversed, kallsyms gives another first name wherever there are several."""
    lines = Path("/proc/kallsyms").read_text().splitlines(keepends=True)
    (scratch / "reversed").write_text("".join(reversed(lines)))
    other = with_kallsyms.with_bind_mount(scratch / "reversed", "/proc/kallsyms")
    renamed = other.profile("report", recording, "-w", scratch / "saved")
    usual = with_kallsyms.profile("report", recording)
    assert renamed.values("function") != usual.values("function")
    rows = with_kallsyms.profile("diff", scratch / "saved", recording).rows
    assert [row for row in rows if row["old"] != row["new"]] == []


def test_live_run_needs_only_one_way(with_bpf, with_kallsyms, kprof, build):
    for way in (with_bpf, with_kallsyms):
        profile = way.profile("--by", "function,driver", "--", build("syscalls"), 0.3)
        assert profile.rows[0]["driver"] == "random" and "chacha" in profile.rows[0]["function"]
