"""Hardware events of CPUs that the test machine lacks, simulated by workloads/mock_pmus.c."""

import json
import platform

import pytest
from harness import unwrapped

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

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


def totals(simulated, events, *command):
    result = simulated("stat", "-f", "json", "-e", events, *command)
    return {e["event"]: e["total"] for e in json.loads(result.stdout)["summary"]["events"]}


@pytest.mark.parametrize(
    "events",
    [
        "slots,topdown-retiring,topdown-be-bound",
        "topdown-retiring,cycles,topdown-be-bound,slots",
        "cycles,topdown-retiring,topdown-be-bound",
        "cpu/topdown-retiring/u,cpu/event=0,umask=0x83/",
    ],
)
@pytest.mark.parametrize("options", [[], ["--per-cpu"]])
def test_topdown_metrics_are_led_by_slots(with_pmus, build, events, options):
    counts = totals(with_pmus(XEON), f"task-clock,{events}", *options, "--", build("split"), 0.1)
    time = counts.pop("task-clock")
    for name, count in counts.items():
        rate = 5 if name == "slots" else 2 if "retiring" in name else 1
        assert count / time == pytest.approx(rate, rel=0.1), name


def test_topdown_metric_cannot_be_sampled(with_pmus):
    result = with_pmus(XEON)("-e", "topdown-retiring", "--", "true", status=1)
    assert "kprof stat can count it" in unwrapped(result.stderr)


def test_guests_are_excluded_only_where_the_pmu_needs_it(with_pmus, build, scratch):
    assert totals(with_pmus(XEON), "cycles", "--", "true")["cycles"]
    assert not last_opened(scratch)["exclude_guest"]

    apple = with_pmus({}, "MOCK_NO_GUESTS=1")
    assert totals(apple, "cycles,instructions", "--", "true")["instructions"]
    assert apple.profile("-e", "cycles:P", "--", build("split"), 0.1).hits(function="heavy")
    assert last_opened(scratch)["precise_ip"] == 2
    assert "instructions" in apple("events", "instr").stdout
    result = apple("-e", "cycles:G", "--", "true", status=1)
    assert "cannot sample cycles:G in guests" in unwrapped(result.stderr)


def uncore_pmus(*names):
    files = {}
    for number, name in enumerate(names):
        files |= {f"uncore_{name}/type": 200 + number, f"uncore_{name}/cpumask": 0}
    return files


@needs_x86
def test_third_config_word_of_a_libpfm_event(with_pmus, require, scratch):
    require("whole system")
    xeon = with_pmus(uncore_pmus("cbox_0"), "LIBPFM_ENCODE_INACTIVE=1")
    totals(xeon, "hswep_unc_cbo0::UNC_C_LLC_VICTIMS:NID:STATE_M:nf=5", "--", "true")
    assert last_opened(scratch)["config2"] == 5


@needs_x86
def test_listing_a_xeon_takes_little_work_for_each_name(with_pmus, scratch):
    """Some units are absent, as on most Xeons, so libpfm4 refuses thousands of its own names."""
    units = uncore_pmus(*(f"cha_{number}" for number in range(20)))
    xeon = with_pmus(XEON | units, "LIBPFM_ENCODE_INACTIVE=1", "MOCK_MODEL=skx")
    rows = json.loads(xeon("events", "--all", "-f", "json").stdout)["rows"]
    assert sum(row["event"].startswith("skx_unc_cha27::") for row in rows) > 500
    sysfs_reads, table_reads = map(int, (scratch / "pmus/work").read_text().split())
    assert sysfs_reads < len(rows) and table_reads < len(rows)
