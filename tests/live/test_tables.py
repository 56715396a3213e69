"""The machine-readable formats: their columns, their row order, and their escaping."""

import csv
import io
import json
import os
import shutil

import pytest
from harness import bounds_of

FUNCTION = "module function start end origin path"
HOSTILE = b'=\x1b[2J\t\n\\",\xff\xc2\x9b\x7f'


@pytest.mark.parametrize(
    "keys, columns",
    [
        (None, FUNCTION),
        ("module", "module path"),
        ("bucket", f"{FUNCTION} bucket"),
        ("process", "pid process"),
        ("thread", "pid tid thread"),
        ("cpu,event,cgroup,context", "cpu event cgroup context"),
        ("process,thread,process", "pid process tid thread"),
        ("module,function", "module path function start end origin"),
    ],
)
def test_columns(kprof, build, keys, columns):
    by = ("--by", keys) if keys else ()
    lines = kprof("-f", "tsv", *by, "--", build("split"), 0.1).stdout.splitlines()
    header, *rows = (line.split("\t") for line in lines)
    assert header == ["hits", "percent", *columns.split()]
    assert {len(row) for row in rows} == {len(header)}
    percents = [float(row[1]) for row in rows]
    assert percents == sorted(percents, reverse=True)
    assert sum(percents) == pytest.approx(100, abs=0.1)
    assert len({tuple(row[2:]) for row in rows}) == len(rows)


def test_json(kprof, build):
    document = json.loads(kprof("-f", "json", "--", build("split"), 0.2).stdout)
    assert list(document) == ["schema", "summary", "rows"] and document["schema"] == 1
    assert document["summary"]["hits"] == sum(row["hits"] for row in document["rows"])
    top = document["rows"][0]
    assert list(top) == ["hits", "percent", *FUNCTION.split()]
    assert (top["function"], top["origin"], top["start"][:2]) == ("heavy", "symtab", "0x")


def test_jsonl_and_csv(kprof, build):
    lines = kprof("-u", "-f", "jsonl", "--", build("split"), 0.2).stdout.splitlines()
    assert [json.loads(line)["function"] for line in lines][:2] == ["heavy", "light"]
    rows = csv.DictReader(io.StringIO(kprof("-f", "csv", "--", build("split"), 0.2).stdout))
    assert next(rows)["path"] == str(build("split"))


@pytest.mark.parametrize("size", [1, 16, 256, 65536])
def test_buckets_stay_inside_their_function(kprof, build, size):
    profile = kprof.profile("--by", "bucket", "-b", size, "--", build("split"), 0.2)
    assert profile.hits() == profile.summary["hits"]
    assert profile.select(function="heavy") and profile.select(function="light")
    for row in profile.select(module="split"):
        (start, end), bucket = bounds_of(row), int(row["bucket"], 16)
        assert start <= bucket < end
        assert bucket == start or bucket % size == 0


def test_rows_are_cut_only_when_asked(kprof, build):
    workload = ("--by", "thread", "--", build("threads"), 40, 0.01)
    assert len(kprof.profile(*workload).rows) >= 40
    assert len(kprof.profile("--top", 3, *workload).rows) == 3
    assert kprof.profile("--min-hits", 10000, *workload).rows == []


@pytest.mark.parametrize("zoom", ["split:light", "sp*:l?ght", ":light", "*/split:light"])
def test_zoom_selects_rows_and_keeps_their_share(kprof, build, zoom):
    profile = kprof.profile("-z", zoom, "--", build("split"), 0.3)
    assert profile.values("function") == {"light"}
    assert profile.percent() < 50


def test_commands_output_stays_out_of_the_pipeline(kprof):
    result = kprof("-q", "-f", "tsv", "--", "echo", "hello")
    assert result.stdout.startswith("hits\t") and result.stderr == "hello\n"
    assert kprof("--", "echo", "hello").stdout.startswith("hello\n")


@pytest.mark.parametrize(
    "form, shown",
    [
        ("text", r"=\x1b[2J\t\n\",\xff\xc2\x9b\x7f"),
        ("tsv", r'=\x1b[2J\t\n\\",\xff\xc2\x9b\x7f'),
        ("csv", r'''"'=\x1b[2J\t\n\"",\xff\xc2\x9b\x7f"'''),
        ("json", r'"=\u001b[2J\t\n\\\",\\xff\u009b\u007f"'),
        ("jsonl", r'"=\u001b[2J\t\n\\\",\\xff\u009b\u007f"'),
    ],
)
@pytest.mark.parametrize("keys", [(), ("--by", "process,module")])
def test_hostile_names_stay_text(kprof, build, scratch, form, shown, keys):
    workload = shutil.copy(build("split", "-s"), scratch / os.fsdecode(HOSTILE))
    environment = {**os.environ, "COLUMNS": "300"}
    result = kprof("-f", form, *keys, "--", workload, 0.1, text=False, env=environment)
    assert shown in result.stdout.decode()
    for output in (result.stdout.decode(), result.stderr.decode()):
        assert output.replace("\n", "").replace("\t", "").isprintable()
