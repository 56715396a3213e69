"""Measures how long an html report of 50,000 functions takes to open and to respond.

usage: page.py KPROF

The benchmark profiles, with stacks, a program that runs each of its functions briefly. Each figure
is the median of five measurements by the page's own clock, up to the next painted frame. The CPU
time of the page's thread is also shown, because it varies less on a busy machine. Exits 1 if
opening takes longer than the target.
"""

import importlib
import platform
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parents[1]
TARGET_FUNCTIONS = 50_000
TARGET_MS = 1000
GROUPS, GROUP_SIZE = 220, 250
ROUNDS = 5

FUNCTIONS = "[data-part=functions] > :last-child"
STEPS = {
    "open": "start = 0",
    "list functions": "location.hash = 'functions'; dispatchEvent(new Event('hashchange'))",
    "sort by name": f"find('{FUNCTIONS} th.function-column button').click()",
    "search": f"const box = find('{FUNCTIONS} input'); box.value = 'step_1.*7';"
    "box.dispatchEvent(new Event('input'))",
    "open a function": f"find('{FUNCTIONS} .link').click()",
    "show flame graph": "location.hash = 'flame'; dispatchEvent(new Event('hashchange'))",
}
TIMED = """
const done = arguments[0], find = (selector) => document.querySelector(selector);
let start = performance.now();
%s;
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""


def write_program(path: Path) -> None:
    """Writes assembly, which builds in a second. The names demangle to about 60 characters."""
    spin, call, enter, leave = {
        "x86_64": (
            "mov $300000, %ecx\n1: dec %ecx\njnz 1b",
            "call",
            "push %rbp\n.cfi_def_cfa_offset 16",
            "pop %rbp\n.cfi_def_cfa_offset 8\nxor %eax, %eax",
        ),
        "aarch64": (
            "mov w1, #0x50000\n1: subs w1, w1, #1\nb.ne 1b",
            "bl",
            "str x30, [sp, #-16]!\n.cfi_def_cfa_offset 16\n.cfi_offset 30, -16",
            "ldr x30, [sp], #16\n.cfi_restore 30\n.cfi_def_cfa_offset 0\nmov w0, #0",
        ),
    }[platform.machine()]
    parts = ['.section .note.GNU-stack, "", %progbits\n.text\n.globl main\n']

    def define(name: str, body: str) -> str:
        parts.append(f".type {name}, %function\n{name}:\n.cfi_startproc\n{body}\nret\n")
        parts.append(f".cfi_endproc\n.size {name}, . - {name}\n")
        return name

    def caller(name: str, callees: list[str]) -> str:
        return define(name, "\n".join([enter, *(f"{call} {each}" for each in callees), leave]))

    def group(number: int) -> str:
        scope = f"_ZN7service8pipeline9Stage_{number:03}"
        steps = [f"{scope}8step_{i:03}ERKNS_7RequestEPcm" for i in range(GROUP_SIZE)]
        return caller(f"{scope}3runEv", [define(step, spin) for step in steps])

    caller("main", [group(number) for number in range(GROUPS)])
    path.write_text("".join(parts))


def make_page(kprof: str, work: Path) -> Path:
    source, program, page = work / "wide.s", work / "wide", work / "wide.html"
    write_program(source)
    subprocess.run(["gcc", "-o", program, source], check=True)
    options = ["-q", "-g", "-F", "15000", "-f", "html", "-o", str(page)]
    subprocess.run([kprof, *options, "--", program], check=True)
    return page


def thread_ms(driver: Any) -> float:
    metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return next(1000 * float(each["value"]) for each in metrics if each["name"] == "ThreadTime")


def measure(driver: Any, page: Path) -> dict[str, tuple[float, float]]:
    driver.switch_to.new_window("tab")
    driver.execute_cdp_cmd("Performance.enable", {})
    driver.get(page.as_uri())
    times, before = {}, 0.0
    for step, script in STEPS.items():
        elapsed, used = driver.execute_async_script(TIMED % script), thread_ms(driver)
        times[step], before = (elapsed, used - before), used
    return times


def main(kprof: str) -> int:
    sys.path.insert(0, str(TESTS))
    with tempfile.TemporaryDirectory() as work:
        page = make_page(kprof, Path(work))
        with importlib.import_module("browser").chromium() as driver:
            rounds = [measure(driver, page) for _ in range(ROUNDS)]
            functions = driver.execute_script(
                "return JSON.parse(select('#data').textContent).events[0].functions.rows.length"
            )
        print(f"{functions:,} functions, {page.stat().st_size / 1e6:.1f} MB")
    medians = {
        step: [statistics.median(each[step][i] for each in rounds) for i in (0, 1)]
        for step in STEPS
    }
    for step, (elapsed, used) in medians.items():
        print(f"{elapsed:6.0f} ms  {used:6.0f} ms of CPU  {step}")
    return functions < TARGET_FUNCTIONS or medians["open"][0] > TARGET_MS


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
