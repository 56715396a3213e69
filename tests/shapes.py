"""The expected call stacks of workloads/stacks.c, which are the same on every architecture."""

import re
from collections import Counter

from harness import TESTS

FLAGS = (TESTS / "workloads/bare.S", "-fno-builtin", "-Wl,-z,now", "-fno-ipa-cp", "-fno-ipa-sra")

# The names of the C library's functions depend on whether its debug file is installed.
ANY = r"[^;]+"
START = rf"_start;({ANY};){{1,2}}main;repeat;"
THREAD = rf"({ANY};){{2}}repeat;"
# On arm64 the return address is at the low end of a frame, so the copied stack holds one more
# caller.
CUT = r"\[cut\];(repeat;)?"
# Frame pointers lead on beyond the copy, until the C library has none.
BEYOND = rf"\[cut\];({ANY};)?main;repeat;"
JIT = r"[^;]+_\[j\]"
KERNEL = r"(;[^;]+_\[k\])*"
# In these functions the kernel rewrites a task's registers, one by one: see the caveat in
# kprof-stacks(7).
SWITCHING = r"(sigreturn|do_signal|do_notify_resume)[^;]*_\[k\](?!;schedule_\[k\])"

# For each shape: a pattern that all its stacks must match, and a pattern that at least one must
# match.
STACKS = {
    # It is first because kprof reads the code from the process, which must still be running.
    "generated_frameless": (START + rf"generated_frameless(;{JIT}(;leaf)?)?", rf"{JIT};leaf"),
    "plain": (START + "plain(;leaf)?", "leaf"),
    "recursive": (START + "(recursive;){0,4}recursive(;leaf)?", "(recursive;){5}leaf"),
    "signalled": (START + rf"signalled(;{ANY}){{0,3}}(;handler(;leaf)?)?", "handler;leaf"),
    "vdso": (START + rf"vdso(;{ANY}){{0,4}}", rf"vdso;_*clock_gettime;{ANY}"),
    "system_call": (START + rf"system_call(;{ANY}){{0,8}}", r"read;.*_read(_iter)?_\[k\]"),
    "large": (START + rf"large(;{ANY})?", "leaf"),
    "untouched": (
        rf"({CUT}|{THREAD}|\[cut\];{ANY};repeat;)untouched(;leaf)?",
        "repeat;untouched;leaf",
    ),
    "huge": (rf"({CUT}|{START}|{BEYOND})huge(;{ANY})?", "huge;leaf"),
    "realigned": (START + "realigned(;leaf)?", "leaf"),
    "framed_assembly": (START + "framed_assembly(;bare_framed(;leaf)?)?", "bare_framed;leaf"),
    "leaf_assembly": (START + "leaf_assembly(;bare_leaf)?", "bare_leaf"),
    "frameless_assembly": (START + "frameless_assembly(;bare_frameless(;leaf)?)?", ";leaf"),
    "shuffling_assembly": (START + "shuffling_assembly(;bare_shuffling(;leaf)?)?", ";leaf"),
    "jumping_assembly": (START + "jumping_assembly(;bare_jumping)?", "bare_jumping"),
    "generated": (START + rf"generated(;{JIT}(;leaf)?)?", rf"{JIT};leaf"),
    "generated_by_jump": (
        START + rf"generated_by_jump(;jump_to_generated|;{JIT}(;leaf)?)?",
        rf"{JIT};leaf",
    ),
}
SHAPES = [*STACKS, "opaque_assembly"]


def parse_folded(text):
    """Counts the samples of each folded stack, without the leading process name."""
    stacks = Counter()
    for line in text.splitlines():
        stack, count = line.rsplit(" ", 1)
        stacks[stack.split(";", 1)[1]] += int(count)
    return stacks


def through(stacks, function):
    return {stack: count for stack, count in stacks.items() if function in stack.split(";")}


def outside_signal_switch(stacks):
    return {stack: count for stack, count in stacks.items() if not re.search(SWITCHING, stack)}


def check_shape(stacks, shape):
    every, typical = STACKS[shape]
    found = through(outside_signal_switch(stacks), shape)
    assert [stack for stack in found if not re.fullmatch(every + KERNEL, stack)] == []
    assert any(re.search(typical, stack) for stack in found), found


def check_nothing_is_invented(stacks):
    """Every stack with `leaf` passes through a known shape, or is cut above bare_opaque."""
    outside = [
        s
        for s in through(outside_signal_switch(stacks), "leaf")
        if not set(s.split(";")) & set(STACKS)
    ]
    assert outside
    assert [s for s in outside if not s.startswith("[cut];bare_opaque;leaf")] == []
