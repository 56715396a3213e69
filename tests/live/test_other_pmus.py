"""Hardware events of CPUs that the test machine lacks, simulated by workloads/mock_pmus.c."""

import json

import pytest
from harness import unwrapped

XEON = {
    "cpu/type": 4,
    "cpu/format/event": "config:0-7",
    "cpu/format/umask": "config:8-15",
    "cpu/events/mem-loads": "event=0xcd,umask=0x1",
    "cpu/events/slots": "event=0x00,umask=0x4",
    "cpu/events/topdown-retiring": "event=0x00,umask=0x80",
    "cpu/events/topdown-be-bound": "event=0x00,umask=0x83",
}


@pytest.fixture
def with_pmus(kprof, build, scratch):
    """Returns a kprof that sees the given files as its PMUs."""

    def simulate(files, *settings):
        for name, text in files.items():
            path = scratch / "pmus" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
        library = build("mock_pmus", "-shared", "-fPIC")
        return kprof.under("env", f"LD_PRELOAD={library}", f"MOCK_PMUS={scratch}/pmus", *settings)

    return simulate


def last_opened(scratch):
    return json.loads((scratch / "pmus/opened").read_text().splitlines()[-1])


@pytest.mark.parametrize("event", ["cycles:pp", "cycles:P"])
def test_precision_is_given_up_only_for_copied_stacks(with_pmus, build, scratch, event):
    xeon = with_pmus(XEON)
    profile = xeon.profile("-e", event, "--", build("split"), 0.1)
    assert last_opened(scratch)["precise_ip"] == 2
    assert "precision" not in profile.notes

    profile = xeon.profile("-g", "-e", f"cycles,{event}", "--", build("split"), 0.1)
    assert last_opened(scratch)["user_stack"] and not last_opened(scratch)["precise_ip"]
    assert f"{event} was sampled without precision" in profile.notes
    assert profile.notes.count("without precision") == 1


def test_event_that_must_be_precise_is_refused_with_stacks(with_pmus, build):
    xeon = with_pmus(XEON)
    assert xeon.profile("-e", "mem-loads:p", "--", build("split"), 0.1).hits()
    result = xeon("-g", "-e", "mem-loads:p", "--", "true", status=1)
    assert "works only as a precise event" in unwrapped(result.stderr)
