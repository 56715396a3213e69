"""kprof diff finds the change that was made, and no other."""

import re

import perfdata
import pytest
from harness import stripped, unwrapped

SWAPPED = ("-DHEAVY=light", "-DLIGHT=heavy")


@pytest.fixture(scope="module")
def take(kprof, products):
    def take_profile(name, job, *options):
        kprof("-g", "-u", *options, "-w", products / name, "--", job, 0.4)
        return products / name

    return take_profile


@pytest.fixture(scope="module")
def old(take, build):
    return take("old", build("split", "-g"))


@pytest.fixture(scope="module")
def new(take, build):
    return take("new", build("split", "-g", *SWAPPED))


def test_functions_match_by_name_across_builds(program, old, new):
    changes = program.profile("diff", old, new)
    assert {row["function"] for row in changes.rows[:2]} == {"heavy", "light"}
    for name, delta in ("heavy", -50), ("light", 50):
        row = changes.row(function=name)
        assert row["old"] == program.profile("report", old).row(function=name)["percent"]
        assert row["delta"] == pytest.approx(row["new"] - row["old"], abs=0.002)
        assert row["delta"] == pytest.approx(delta, abs=18) and row["significant"] == "yes"
    assert changes.summary["compared"] == len(changes.rows)
    assert changes.summary["old"]["hits"] and changes.summary["new"]["hits"]


def test_text(program, old, new):
    text = program("diff", old, new).stdout
    assert re.search(r"\+\d+\.\d +GREW .* light\n", text) and "CPU time went from" in text
    assert max(map(len, text.splitlines())) <= 80


def test_rise_too_small_to_show_is_still_a_rise(program, scratch):
    """The recordings are synthetic."""
    event = perfdata.Event()
    maps = [event.map("/far/steady", 0x1000, 0x1000), event.map("/far/rising", 0x2000, 0x1000)]
    for name, rare in ("old", 0), ("new", 40):
        samples = [event.sample(0x1000)] * 100_000 + [event.sample(0x2000)] * rare
        (scratch / name).write_bytes(perfdata.as_file([event], maps + samples))
    text = program("diff", scratch / "old", scratch / "new").stdout
    assert re.search(r" 0\.0 +GREW .* rising ", text), text


def test_every_key_adds_up_on_both_sides(program, old, new):
    keys = re.search(r"Keys:(.*)Formats", program("diff", "--help").stdout, re.S)[1].split()
    assert len(keys) >= 13
    for key in keys:
        rows = program.profile("diff", old, new, "--by", key).rows
        assert list(rows[0])[:4] == ["old", "new", "delta", "significant"]
        for side in "old", "new":
            assert sum(row[side] for row in rows) == pytest.approx(100, abs=0.1), key
        itself = program.profile("diff", old, old, "--by", key)
        assert itself.values("delta") == {0} and itself.values("significant") == {"no"}
    assert program.profile("diff", old, new, "--by", "thread").row(thread="split")["old"] > 99


def test_gate(program, old, new):
    result = program("diff", old, new, "--fail-above", "10%", "--top", 1, "-f", "tsv", status=3)
    assert "function light" in result.stderr and len(result.stdout.splitlines()) == 2
    program("diff", old, new, "--fail-above", 90)
    program("diff", old, new, "--fail-above", 10, "-z", ":heavy")
    program("diff", old, old, "--fail-above", 0)
    result = program("diff", old, new, "--fail-above", 10, "-n", "nobody", status=1)
    assert "no busy hits" in result.stderr


def test_unnamed_code(program, take, build, scratch, old):
    bare = take("bare", stripped(build("split", "-g"), scratch))
    same_build = program.profile("diff", bare, bare)
    assert same_build.rows[0]["function"].startswith("sub_")

    named_on_one_side = program.profile("diff", bare, old).row(function="heavy")
    assert min(named_on_one_side["old"], named_on_one_side["new"]) > 55

    rebuilt = take("rebuilt", stripped(build("split", "-g", *SWAPPED), scratch))
    changes = program.profile("diff", bare, rebuilt, "-z", "split")
    lump = changes.row(function="[unnamed]")
    assert min(lump["old"], lump["new"]) > 80 and lump["start"] is None
    assert not any(row["function"].startswith("sub_") for row in changes.rows)
    assert "built anew" in changes.notes


@pytest.mark.parametrize("names", [("before", "after"), ("libwork.so.1.2", "libwork.so.1.3")])
def test_renamed_module(program, take, build, names):
    before = take(names[0], build("split", "-g", name=names[0]))
    after = take(names[1], build("split", "-g", *SWAPPED, name=names[1]))
    changes = program.profile("diff", before, after)
    row = changes.row(function="heavy")
    assert row["module"] == names[1] and row["old"] > 55 and row["new"] > 10
    assert f"compared with the old profile's {names[0]}" in changes.notes


def test_drawings(program, old, new):
    lines = program("diff", old, new, "-f", "folded").stdout.splitlines()
    before, after = map(int, next(s for s in lines if ";main;light " in s).split()[-2:])
    assert after > 1.5 * before > 0
    picture = program("diff", old, new, "-f", "svg").stdout
    assert picture.count("<svg") >= 1 and re.search(r"light.*\+\d\d\.\d", picture, re.S)


def test_events_must_match(program, take, build, old):
    other = take("task-clock", build("split"), "-e", "task-clock")
    assert "the old has cpu-clock" in unwrapped(program("diff", old, other, status=1).stderr)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["a"], "takes two files"),
        (["-", "-"], "only once"),
        (["a", "b", "--fail-above", "lots"], "not a percentage"),
        (["a", "b", "--fail-above", "-1"], "not a percentage"),
        (["a", "b", "--annotate"], "does not take --annotate"),
        (["a", "b", "-f", "html"], "cannot write html"),
    ],
)
def test_wrong_usage(program, arguments, cause):
    assert cause in program("diff", *arguments, status=2).stderr
