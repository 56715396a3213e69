"""Demangled names in reports, in -z, and in the profiles of earlier releases."""

import gzip

import pytest
from harness import bounds_of, symbols_of

NAMES = [
    ("_ZN5shape4Mesh6refineEm", "shape::Mesh::refine(unsigned long)"),
    ("_ZN5shape6refine17h0123456789abcdefE", "shape::refine"),
    ("_RNvCs1234_5shape6refine", "shape::refine"),
    ("_D5shape6refineFmZv", "shape.refine(ulong)"),
    ("camlShape__refine_271", "Shape.refine_271"),
]
CELLS = [f"Cell{i:046}" for i in range(600)]
LONG = (f"_ZN3RowI{''.join('50' + c for c in CELLS)}E3sumEv", f"Row<{', '.join(CELLS)}>::sum()")


def with_heavy_as(build, symbol):
    return build("split", f"-DHEAVY={symbol}", "-DLIGHT=light")


@pytest.mark.parametrize("symbol, name", [*NAMES, pytest.param(*LONG, id="long")])
def test_names_are_demangled_and_zoom_takes_either_form(kprof, build, scratch, symbol, name):
    workload, saved = with_heavy_as(build, symbol), scratch / "saved"
    row = kprof.profile("-g", "-w", saved, "--", workload, 0.1).row(function=name)
    assert bounds_of(row) == symbols_of(workload)[symbol]
    for form in symbol, name:
        assert kprof.profile("report", saved, "-z", f":{form}").hits() == row["hits"]
    for form in "tsv", "csv", "folded":
        assert name in kprof("report", saved, "-f", form).stdout


@pytest.mark.parametrize(
    "old, name",
    [*NAMES[3:], pytest.param(*LONG, id="long"), ("shape::f$uf6$rm", "shape::förm")],
)
def test_names_that_an_earlier_release_saved(kprof, build, scratch, old, name):
    stand_in, saved = "x" * len(old), scratch / "saved"
    kprof("-w", saved, "--", with_heavy_as(build, stand_in), 0.1)
    content = gzip.decompress(saved.read_bytes())
    saved.write_bytes(gzip.compress(content.replace(stand_in.encode(), old.encode())))
    assert kprof.profile("report", saved).row(function=name)["hits"]
