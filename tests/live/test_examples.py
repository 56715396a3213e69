"""Each example in examples/ runs, and its output shows what its text claims."""

import os
import re

import pytest
from harness import SOURCE, run

# The capabilities that each example needs. An example's own check asks kprof doctor, so that check
# must not decide a skip.
NEEDS = {
    "guilty-driver": ["kernel mode", "kernel names"],
    "who-calls-malloc": ["probes"],
    "who-wakes-my-thread": ["tracepoints"],
}

# Patterns for whole lines of each example's output.
EXPECTED_LINES = {
    "before-and-after": [
        r"In all, CPU time went from .* \(-\d+\.\d%\)\.",
        r" *\d+\.\d% +\d+\.\d% +-\d+\.\d +SHRANK .*",
        r"status 3",
    ],
    "guilty-driver": [r" *[\d,]+ +\d\d+\.\d% +random +(yes|no) +\d+ +dd"],
    "shell-pipelines": [
        r"[\d.]+\tgzip\tgzip",
        r"[\d.]+% unnamed",
        r"0x\w+ +0x\w+ +\w+ +\w+",
        r'\{"hits":\d+,"percent":[\d.]+,"pid":\d+,"process":.*\}',
        r"sort;.* \d+",
        r"hits,percent,pid,process",
        r"status 3",
    ],
    "stripped-library": [
        r" *[\d,]+ +\d\d+\.\d% +libcodec\.so +sub_\w+",
        r" +no symbol; called by codec_seal;.*",
        r"Hottest loop: .*",
        r" *[\d,]+ +\d\d+\.\d% +libcodec\.so +checksum +0x\w+ +0x\w+ +debug",
    ],
    "who-calls-malloc": [
        r"[\d.]+\tlibc\.so\.6\troute\(.*",
        r"24,000 +[\d.]+% +route\(.* router +912,000",
        r"1,000 +49\.\d% +frame\(char\) +router +1,500,000",
        r"1,000 +100\.0% +call:router:parse +main +router",
    ],
    "who-wakes-my-thread": [
        r" *[\d,]+ +server +\d+ +janitor +\d+ .*",
        r" +shop +look_up_price",
        r" +shop +reload_prices",
    ],
}


@pytest.mark.parametrize(
    "example", sorted(path.parent.name for path in SOURCE.glob("examples/*/run"))
)
def test_example(program, require, scratch, example):
    for capability in NEEDS.get(example, []):
        require(capability)
    environment = os.environ | {"KPROF": program.prefix[-1], "TMPDIR": str(scratch)}
    result = run(SOURCE / "examples" / example / "run", env=environment, cwd=scratch, status=None)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "kprof: " not in result.stderr
    for pattern in EXPECTED_LINES[example]:
        assert re.search(f"^{pattern}$", result.stdout, re.M), result.stdout
    assert not list(scratch.iterdir())
