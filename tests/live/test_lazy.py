"""kprof reads only the modules and the code that a report needs, and the report stays the same."""

import re
import shutil
from pathlib import Path

import pytest
from harness import bounds_of, build_id_of, needs_program, needs_x86, stripped, symbols_of
from perfdata import Event, as_file, build_id

pytestmark = needs_x86

LIBRARY = ("-shared", "-nostdlib")
INT3, NOP = "-DFILL=0xcc", "-DFILL=0x90"
SPACING = 1 << 28


def record(path, hits):
    """Writes a recording. `hits` maps each position-independent file to its sampled addresses."""
    event, records = Event(), []
    for number, (file, addresses) in enumerate(hits.items(), 1):
        records.append(event.map(file, number * SPACING, file.stat().st_size))
        records += [event.sample(number * SPACING + address) for address in addresses]
    identities = [build_id(file, build_id_of(file)) for file in hits]
    path.write_bytes(as_file([event], [event.name("job"), *records], build_ids=identities))
    return path


def files_opened(program, scratch, *arguments):
    """Returns the output, and the paths that kprof tried to open."""
    tracer = ("strace", "-f", "-o", scratch / "calls", "-e", "trace=%file")
    output = program.under("env", "ASAN_OPTIONS=detect_leaks=0", *tracer)(*arguments).stdout
    return output, (scratch / "calls").read_text()


def debug_file_name(path):
    return build_id_of(path)[2:] + ".debug"


@pytest.fixture(scope="module")
def many(build):
    return build("many.S", *LIBRARY, INT3)


@needs_program("strace")
@pytest.mark.parametrize("keys, names", [("module", False), ("thread", False), ("function", True)])
def test_table_without_functions_needs_no_symbols(program, many, scratch, keys, names):
    job = stripped(many, scratch)
    recording = record(scratch / "perf.data", {job: [symbols_of(many)["step_7"][0]] * 50})
    output, calls = files_opened(program, scratch, "report", recording, "--by", keys, "-f", "tsv")
    assert output.splitlines()[1].startswith("50\t")
    assert (debug_file_name(job) in calls) == names


def test_table_without_functions_still_notes_an_interpreter(program, many, scratch):
    python = Path(shutil.copy(many, scratch / "python3.11"))
    recording = record(scratch / "perf.data", {python: [symbols_of(many)["step_7"][0]] * 500})
    assert "Python interpreter" in program.profile("report", recording, "--by", "module").notes


@needs_program("strace")
def test_cold_module_is_read_only_if_it_could_be_shown(program, build, many, scratch):
    steps = sorted(start for name, (start, _) in symbols_of(many).items() if "step_" in name)
    hot = [start for rank, start in enumerate(steps[:30]) for _ in range(10 + 10 * (rank < 19))]
    hits = {many: hot + steps[30:2000]}
    for name, count in (("lukewarm", 15), ("chilly", 9)):
        whole = build("split", f"-DHEAVY={name}", "-DLIGHT=light", name=name)
        hits[stripped(whole, scratch)] = [symbols_of(whole)[name][0]] * count
    recording = record(scratch / "perf.data", hits)

    brief, calls = files_opened(program, scratch, "report", recording)
    assert debug_file_name(scratch / "lukewarm") in calls
    assert debug_file_name(scratch / "chilly") not in calls

    whole = build("split", "-DHEAVY=chilly", "-DLIGHT=light", name="chilly")
    with_file = program("report", recording, "--debug-file", whole).stdout
    assert "not used" not in with_file and "at least" not in with_file

    # Saving needs every module.
    program("report", recording, "-w", scratch / "saved")
    whole = program("report", scratch / "saved").stdout
    table, whole_table = (re.search(r"^Hottest.*\n(?:.+\n)+", t, re.M)[0] for t in (brief, whole))
    assert "lukewarm" in table and table.splitlines()[:-1] == whole_table.splitlines()[:-1]
    least = int(re.search(r"\(at least (\d+) more\)", table)[1])
    assert least <= int(re.search(r"\((\d+) more\)", whole_table)[1]) <= least + 1


@pytest.mark.parametrize("fill", [INT3, NOP])
def test_few_hits_in_a_large_gap_get_the_functions_of_a_full_listing(program, build, scratch, fill):
    whole = build("many.S", *LIBRARY, fill)
    job = stripped(whole, scratch)
    steps = sorted(bounds for name, bounds in symbols_of(whole).items() if "step_" in name)
    assert steps[-1][1] - steps[0][0] > 128 << 10
    listed = {bounds_of(row) for row in program.profile("symbols", job).rows}
    assert set(steps) <= listed
    for sampled in (steps[::431], steps[-1:], steps[1500:1510]):
        recording = record(scratch / "perf.data", {job: [end - 1 for _, end in sampled]})
        assert sorted(map(bounds_of, program.profile("report", recording).rows)) == sampled


def test_bytes_like_padding_or_a_call_do_not_divide_a_function(program, build, scratch):
    whole = build("false_padding.S", *LIBRARY)
    rows = program.profile("symbols", stripped(whole, scratch)).rows
    assert symbols_of(whole)["divide"] in map(bounds_of, rows)
