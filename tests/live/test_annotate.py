"""--annotate: the instructions match objdump's, the hits add up, and the hot loop is found."""

import os
import re
import shutil
import time

import perfdata
import pytest
from addr2line import differences
from harness import (
    TESTS,
    build_id_of,
    needs_program,
    needs_root,
    needs_x86,
    run,
    stripped,
    symbols_of,
    unwrapped,
)

BRIEF = ("-u", "-F", 5000)
SOURCE = TESTS / "workloads/inlined.c"


def objdump(path, start, end):
    """Maps each address to the text of its instruction."""
    bounds = (f"--start-address={start}", f"--stop-address={end}")
    text = run("objdump", "-d", "--no-show-raw-insn", *bounds, path).stdout
    return {f"0x{at}": words for at, words in re.findall(r"^ *([0-9a-f]+):\t(.*)", text, re.M)}


def annotation(kprof, job, *options, width=120):
    environment = {**os.environ, "COLUMNS": str(width)}
    text = kprof(*BRIEF, "--annotate", *options, "--", job, 0.1, env=environment).stdout
    return re.search(rf"^\S+ in {job.name}: .*?^Hits skid.*?$", text, re.M | re.S)[0]


def test_instructions_are_objdumps_and_have_the_hits(kprof, build):
    job = build("inlined")
    profile = kprof.profile(*BRIEF, "--annotate", "-z", ":churn", "--", job, 0.1)
    expected = objdump(job, *symbols_of(job)["churn"])
    assert [row["address"] for row in profile.rows] == list(expected)

    call = profile.select(target="random@plt")[0]
    assert "<random@plt>" in expected[call["address"]]
    assert call["instruction"].split()[1:] == ["random@plt"]
    assert profile.hits(loops=1) > 0.9 * profile.summary["hits"]
    assert 4 <= len(profile.select(loops=1)) <= 8 and not profile.select(loops=2)


def test_unnamed_function(kprof, build, scratch):
    whole = build("inlined")
    start, end = symbols_of(whole)["churn"]
    zoom = f"inlined:sub_{start:x}"
    profile = kprof.profile(*BRIEF, "--annotate", "-z", zoom, "--", stripped(whole, scratch), 0.1)
    assert [row["address"] for row in profile.rows] == list(objdump(whole, start, end))
    assert profile.percent(loops=1) > 90 and profile.select(target="random@plt")


def test_text_has_loops_folds_source_and_inlined_calls(kprof, build):
    job = build("inlined", "-gdwarf-5")
    text = annotation(kprof, job, "-z", "inlined:churn")
    first, last = re.search(r"Hottest loop: (\S+) to (\S+), with [678]\d\.\d%", text).groups()
    assert re.search(rf"{first}  ,-> .*\n(.*  \|  .*\n)+.*{last}  `-- .*{first}\n", text)
    assert re.search(r"in mix < step, inlined at inlined\.c:\d+\n", text)
    assert re.search(r"inlined\.c:\d+ +while \(turns--\)", text)

    hits = [int(each.replace(",", "")) for each in re.findall(r"^ *([\d,]+) +\S+%", text, re.M)]
    assert f": {sum(hits):,} hits" in text.splitlines()[0]
    folded = [int(count) for count in re.findall(r"\((\d+) cold instructions?\)", text)]
    shown = re.findall(r"^[ \d,.%<]* 0x[0-9a-f]+  ", text, re.M)
    assert folded and sum(folded) + len(shown) == len(objdump(job, *symbols_of(job)["churn"]))


@pytest.mark.parametrize("width", [60, 80])
def test_text_fits(kprof, build, width):
    text = annotation(kprof, build("inlined", "-gdwarf-5"), width=width)
    assert max(len(line) for line in text.splitlines()) <= width


@pytest.fixture
def own_build(scratch):
    """A program built from a copy of its source, which the test may change."""
    source, job = scratch / "inlined.c", scratch / "inlined"
    shutil.copy(SOURCE, source)
    run("gcc", "-O2", "-g", f"-I{SOURCE.parent}", source, "-o", job)
    return source, job


def test_source_stays_text_and_may_be_missing(kprof, own_build):
    source, job = own_build
    source.write_text(SOURCE.read_text().replace("while (turns--)", "\x1b[2Jwhile"))
    text = annotation(kprof, job)
    assert r"\x1b[2Jwhile" in text and "\x1b" not in text
    source.unlink()
    assert re.search(r"0x[0-9a-f]+ .* inlined\.c:\d+\n", annotation(kprof, job))


@needs_root
def test_program_cannot_have_a_private_file_shown(kprof, own_build):
    source, job = own_build
    source.chmod(0o600)
    assert "while (turns--)" in annotation(kprof, job)
    os.chown(job, 65534, 65534)
    text = annotation(kprof, job)
    assert "while (turns--)" not in text and "is private" in unwrapped(text)


def test_generated_code_from_a_jitdump(kprof, build, scratch):
    command = (build("runtime"), "dump", 0.1)
    profile = kprof.profile(*BRIEF, "--annotate", "-z", "jit:first", "--", *command, cwd=scratch)
    assert profile.hits(loops=1) > 0.9 * profile.hits() > 0
    assert any("mul" in text for text in profile.values("instruction"))


def test_vdso(kprof, build):
    profile = kprof.profile(*BRIEF, "--annotate", "-z", "vdso", "--", build("clocks"), 0.1)
    assert profile.hits() > 0 and None not in profile.values("instruction")


@needs_root
@pytest.mark.skipif(os.path.exists("/proc/kcore"), reason="the kernel's code can be read here")
def test_kernel_without_its_code_still_has_hits_by_address(kprof, build):
    text = kprof("-k", "--annotate", "--", build("reader"), "/dev/zero", 0.1).stdout
    assert "could not be read from /proc/kcore or from a vmlinux" in unwrapped(text)
    assert re.search(r"%  0xffff[0-9a-f]+ +\?$", text, re.M)


@needs_x86
def test_loops_are_told_from_other_jumps_backwards(kprof, build):
    job = build("loops.S")
    labels = re.findall(r"(\w+) [tT] (\w+)", run("nm", job).stdout)
    at = {name: hex(int(address, 16)) for address, name in labels}
    assert f"Hottest loop: {at['head']} to {at['short_way']}," in annotation(kprof, job)
    profile = kprof.profile(*BRIEF, "--annotate", "-z", "loops", "--", job)
    depths = {"main": 0, "head": 2, "short_way": 2, "long_way": 1, "rare": 0}
    assert {name: profile.row(address=at[name])["loops"] for name in depths} == depths


@needs_x86
def test_hot_loop_is_found_among_more_jumps_than_can_be_followed(kprof, build):
    job = build("loops.S", "-DTANGLE=200000")
    assert "Hottest loop: " in annotation(kprof, job, "-z", "loops:main")


@pytest.mark.parametrize("options", [("-f", "svg"), ("--by", "line")])
def test_annotate_refuses_what_it_cannot_go_with(program, options):
    assert "--annotate cannot go with" in program("--annotate", *options, status=2).stderr


def test_saved_profile_needs_none_of_the_files(kprof, own_build, scratch):
    source, job = own_build
    views = [("--annotate",), ("--by", "line"), ("--inline",), ("--inline", "--by", "line")]
    live = kprof.profile(*BRIEF, "-g", "-w", scratch / "p", *views[0], "--", job, 0.1)
    before = [kprof.profile("report", scratch / "p", *view).rows for view in views]
    assert before[0] == live.rows
    assert (before[2][0]["function"], before[1][0]["file"]) == ("mix", str(source))

    job.unlink()
    os.utime(source, (time.time() + 5,) * 2)
    text = unwrapped(kprof("report", scratch / "p", "--annotate").stdout)
    assert "while (turns--)" in text and "has changed since the run" in text
    source.unlink()
    assert [kprof.profile("report", scratch / "p", *view).rows for view in views] == before


def test_lines_can_be_added_to_a_saved_profile(kprof, build, scratch):
    whole = build("inlined", "-gdwarf-5")
    kprof(*BRIEF, "-w", scratch / "p", "--", stripped(whole, scratch), 0.1)
    options = ("--annotate", "-z", ":churn", "--debug-file", whole)
    rows = kprof.profile("report", scratch / "p", *options).rows
    assert len(rows) == len(objdump(whole, *symbols_of(whole)["churn"]))
    assert differences(rows, whole, "addr2line") == {}


def test_method_is_zoomed_by_its_last_name(kprof, build, scratch):
    job, mangled = scratch / "inlined", "_ZN4tree3MapIiE5churnEmm"
    run("objcopy", f"--redefine-sym=churn={mangled}", build("inlined"), job)
    kprof(*BRIEF, "-w", "p", "--", job, 0.05, cwd=scratch)
    text = kprof("report", "p", "-z", "inlined", cwd=scratch).stdout
    assert text.endswith(" report p -z inlined:churn --annotate\n")
    profile = kprof.profile("report", scratch / "p", "-z", "inlined:churn")
    assert profile.values("function") == {"tree::Map<int>::churn(unsigned long, unsigned long)"}


@needs_program("aarch64-linux-gnu-gcc")
@needs_program("llvm-addr2line")
def test_arm64_kernel_from_its_vmlinux(program, build, scratch):
    """Both the recording and the vmlinux are synthetic."""
    text, event = 0xFFFF800008000000, perfdata.Event()
    flags = ("-g", "-static", "-Wl,--section-start=.text=0x800000")
    vmlinux = build("inlined", *flags, name="vmlinux", compiler="aarch64-linux-gnu-gcc")
    start, end = symbols_of(vmlinux)["churn"]
    records = [event.kernel(text, 0x3000000), event.sample(text + start - 0x800000)]
    identity = perfdata.build_id("[kernel.kallsyms]", build_id_of(vmlinux), perfdata.KERNEL)
    (scratch / "data").write_bytes(perfdata.as_file([event], records, build_ids=[identity]))

    profile = program.profile("report", scratch / "data", "--annotate", "--debug-file", vmlinux)
    assert [int(row["address"], 16) for row in profile.rows] == list(range(start, end, 4))
    assert profile.select(instruction="bl random", target="random")
    assert sum(row["instruction"].startswith("mul") for row in profile.select(loops=1)) == 2
    assert differences(profile.rows, vmlinux, "llvm-addr2line") == {}
