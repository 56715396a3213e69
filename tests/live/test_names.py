"""A name is printed only where the evidence supports it."""

from harness import assert_split, bounds_of, needs_root, run


def test_stripped_code_is_not_given_the_name_before_it(kprof, build, scratch):
    whole = build("split", "-Wl,--export-dynamic-symbol=main")
    run("strip", "-o", scratch / "job", whole)
    profile = kprof.profile("-u", "--", scratch / "job", 0.5)
    unnamed = [row for row in profile.select(module="job") if row["origin"] != "dynsym"]
    assert sum(row["percent"] for row in unnamed) > 90
    assert profile.percent(function="main") < 2
    assert "job is stripped" in profile.notes


def test_exported_names_survive_stripping(kprof, build):
    profile = kprof.profile("--", build("split", "-rdynamic", "-s"), 0.4)
    assert_split(profile, origin="dynsym")


def test_generated_code_is_jit_with_the_remedy(kprof, build):
    profile = kprof.profile("-u", "--", build("generated"), 0.8)
    assert profile.row(module="[jit]")["percent"] > 90
    assert "write a perf map" in profile.stderr
    assert "node" not in profile.stderr and "Java" not in profile.stderr


def test_vdso(kprof, build):
    profile = kprof.profile("--", build("clocks"), 0.4)
    assert profile.percent(module="[vdso]") > 20
    assert all(row["start"] for row in profile.select(module="[vdso]"))


@needs_root
def test_kernel_names_are_those_of_kallsyms(kprof, build):
    addresses = {}
    with open("/proc/kallsyms") as lines:
        for address, _, name, *_ in map(str.split, lines):
            addresses.setdefault(name, set()).add(int(address, 16))
    rows = kprof.profile("-k", "--", build("syscalls"), 0.4).select(module="[kernel]")
    assert len(rows) >= 3
    slides = [{a - bounds_of(row)[0] for a in addresses[row["function"]]} for row in rows]
    assert set.intersection(*slides)
    assert not [row for row in rows if row["function"].startswith(("__pfx_", "__cfi_"))]
