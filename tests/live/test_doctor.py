"""kprof doctor predicts whether a real run works, and gives the same diagnosis as the run."""

import pytest
from harness import needs_restricted_user, needs_root, unwrapped

CAPABILITIES = [
    "sampling",
    "kernel mode",
    "whole system",
    "kernel names",
    "tracepoints",
    "probes",
    "ptrace",
    "ptrace attach",
]
RUNS = {
    "kernel mode": ["-k"],
    "pmu": ["-e", "cycles"],
    "tracepoints": ["-k", "-e", "sched:sched_switch"],
}


@pytest.fixture(params=["as is", "user", "sandbox"])
def launched_kprof(request, program, build, as_user):
    launchers = {"as is": [], "user": as_user, "sandbox": [build("sandbox"), "deny"]}
    return program.under(*launchers[request.param])


def test_it_agrees_with_real_runs(launched_kprof):
    checkup = launched_kprof.profile("doctor")
    for check, options in RUNS.items():
        result = launched_kprof(*options, "--", "true", status=None)
        assert (checkup.row(check=check)["works"] == "yes") == (result.returncode == 0), check


@pytest.mark.parametrize("ordinary", [False, True])
def test_it_agrees_with_the_kernel(program, why_not, as_user, ordinary):
    """A doctor and a run that both wrongly refuse would agree with each other."""
    launcher = as_user if ordinary else []
    checkup = program.under(*launcher).profile("doctor")
    for check in CAPABILITIES:
        reason = why_not(check, *launcher)
        assert (checkup.row(check=check)["works"] == "no") == bool(reason), (check, reason)


def test_each_failure_has_a_cause_and_a_remedy(launched_kprof):
    checkup = launched_kprof.profile("doctor")
    failures = checkup.select(works="no")
    assert checkup.summary == {"working": 11 - len(failures), "failing": len(failures)}
    assert all(row["cause"] and row["remedy"] for row in failures)
    assert not any(row["cause"] or row["remedy"] for row in checkup.select(works="yes"))


@needs_restricted_user
def test_a_run_gives_the_same_diagnosis(user_kprof):
    row = user_kprof.profile("doctor").row(check="kernel mode")
    stderr = user_kprof("-k", "-t", 1, status=1).stderr
    assert unwrapped(stderr) == unwrapped(f"kprof: {row['cause']} {row['remedy']}")
    assert row["remedy"].index("perf_event_paranoid=1") < row["remedy"].index("with sudo")


@pytest.mark.parametrize("action", ["deny", "kill"])
def test_seccomp_is_explained_once(program, build, action):
    text = unwrapped(program.under(build("sandbox"), action)("doctor").stdout)
    assert text.count("a seccomp filter denies perf_event_open") == 1
    assert "sampling, kernel mode, whole system" in text
    assert text.index("through ptrace") < text.index("--cap-add") < text.index("outside the")


def test_seccomp_against_ptrace(program, build):
    sandbox = build("sandbox", "-DCALL=SYS_ptrace")
    confined = program.under(sandbox, "kill", build("sandbox"), "deny")
    # LeakSanitizer uses ptrace itself, and would hang under this filter.
    checkup = confined.under("env", "ASAN_OPTIONS=detect_leaks=0").profile("doctor")
    assert "a seccomp filter denies ptrace" in checkup.row(check="ptrace")["cause"]
    assert "ptrace" not in checkup.row(check="sampling")["remedy"]


@needs_root
def test_hidden_kernel_addresses(program, scratch):
    (scratch / "zeros").write_text("0000000000000000 T _stext\n")
    checkup = program.with_bind_mount(scratch / "zeros", "/proc/kallsyms").profile("doctor")
    assert "hides its addresses" in checkup.row(check="kernel names")["cause"]


def test_wrong_usage(program):
    assert "takes no operand" in program("doctor", "who", status=2).stderr
