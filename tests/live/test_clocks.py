"""In a time namespace, as in a restored container, clocks differ from perf record timestamps."""

import re
import time

import pytest
from harness import assert_split, needs_root, run

pytestmark = needs_root


@pytest.fixture(params=[1000, -10])
def shift(request):
    return request.param


@pytest.fixture
def shifted(shift):
    launcher = ("unshare", "--fork", "--time", "--monotonic", shift, "--boottime", 2 * shift)
    if run(*launcher, "true", status=None).returncode:
        pytest.skip("cannot make a time namespace")
    return launcher


def test_hits_are_in_their_own_intervals(kprof, build, shifted):
    profile = kprof.under(*shifted).profile("-I", 0.1, "--", build("split"), 0.5)
    assert len(profile.values("time")) > 1
    assert_split(profile)


def test_waits_are_counted(kprof, require, shifted):
    require("tracepoints")
    waits = kprof.under(*shifted).profile("wakeups", "--", "sleep", 0.05)
    assert waits.row(waker="[timer]")["wakeups"] == 1 and waits.summary["lost"] == 0


def test_absolute_times_are_the_namespaces(kprof, shift, shifted):
    before = time.monotonic()
    text = kprof.under(*shifted)("stat", "-t", "10ms", "--clock", "monotonic", "-f", "tsv").stdout
    assert before < float(re.search(r"\n([\d.]+)\t", text)[1]) - shift < time.monotonic()


def test_jitdump_of_a_runtime_in_one(kprof, build, scratch, shifted):
    profile = kprof.profile("--", *shifted, build("runtime"), "dump", 1, cwd=scratch)
    assert_split(profile, "first", "second", module="[jit]", origin="jit")
