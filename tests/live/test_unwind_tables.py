"""Unwind tables are found wherever they are, and stacks are unwound without them."""

import re
import shutil
import struct

import perfdata
import pytest
import shapes
from harness import PERF_RECORD, build_id_of, needs_program, run, symbols_of, unwrapped

NO_TABLES = "-fno-asynchronous-unwind-tables"
THROUGH_OPAQUE = shapes.START + "opaque_assembly;bare_opaque;leaf"


def leaves(kprof, *arguments):
    result = kprof("-uf", "folded", *arguments)
    stacks = shapes.through(shapes.parse_folded(result.stdout), "leaf")
    assert stacks, result.stderr
    return stacks


def assert_passes_opaque(kprof, program, *options):
    (stack,) = leaves(kprof, *options, "--", program, 0.1, "opaque_assembly")
    assert re.fullmatch(THROUGH_OPAQUE, stack)


@pytest.fixture
def described(build, scratch):
    """Builds stacks.c with an FDE, in the given section, for the function that needs one."""

    def build_with(section):
        program = build("stacks", *shapes.FLAGS, "-g", f"-DOPAQUE_SECTION={section}")
        return shutil.copy(program, scratch / "program")

    return build_with


def test_fdes_after_a_terminator(kprof, described):
    """BOLT ends the FDEs of the functions that it moved with a zero, and then adds the others."""
    program = described(".eh_frame")
    start = re.search(r" \.eh_frame +\w+ +\w+ (\w+)", run("readelf", "-SW", program).stdout)[1]
    offset, size = re.search(r"(\w+) (\w+) \w+ FDE", run("readelf", "-wf", program).stdout).groups()
    with open(program, "r+b") as file:
        file.seek(int(start, 16) + int(offset, 16))
        file.write(bytes(4 + int(size, 16)))
    assert_passes_opaque(kprof, program)


@pytest.mark.parametrize("compression", ["none", "zlib", "zlib-gnu", "zstd"])
def test_debug_frame(kprof, described, compression):
    program = described(".debug_frame")
    run("objcopy", f"--compress-debug-sections={compression}", program)
    assert_passes_opaque(kprof, program)


@pytest.mark.parametrize("how", ["--debug-file", "link"])
def test_debug_frame_in_a_debug_file(kprof, described, scratch, how):
    program, debug = described(".debug_frame"), scratch / "other.name"
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
    link = [f"--add-gnu-debuglink={debug}"] if how == "link" else []
    run("objcopy", "--strip-all", *link, program)
    assert_passes_opaque(kprof, program, *([] if link else [how, debug]))


@pytest.mark.parametrize("flag", ["-fno-omit-frame-pointer", "-fomit-frame-pointer", "-O0"])
def test_a_program_without_tables(kprof, build, flag):
    wanted = ("plain", "recursive", "large", "realigned", "signalled")
    stacks = leaves(kprof, "--", build("stacks", *shapes.FLAGS, NO_TABLES, flag), 0.1, *wanted)
    for shape in wanted:
        shapes.check_shape(stacks, shape)


@pytest.mark.parametrize("flag", ["-m64", "-m32", NO_TABLES])
def test_a_call_of_the_next_instruction(kprof, build, flag):
    (stack,) = leaves(kprof, "--", build("endless", "-O0", flag), 0.1)
    assert re.fullmatch("_start;.*;main;serve;event_loop;spin_for;leaf", stack)


def test_what_cannot_be_unwound_is_cut_and_told_what_to_do(kprof, build):
    result = kprof("-uf", "folded", "--", build("stacks", *shapes.FLAGS), 0.1, "opaque_assembly")
    stacks = shapes.through(shapes.parse_folded(result.stdout), "leaf")
    assert set(stacks) == {"[cut];bare_opaque;leaf"}
    assert "CFI directives" in unwrapped(result.stderr)


def whole_share(kprof, program):
    result = kprof("-uf", "folded", "-F", 4000, "--", program, 0.4)
    stacks = shapes.parse_folded(result.stdout)
    whole = {s: n for s, n in stacks.items() if re.match(r"_start;([^;]+;){1,3}main(;|$)", s)}
    return sum(whole.values()) / stacks.total()


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", ["-static"]),
        ("gcc", ["-static", "-m32"]),
        pytest.param("musl-gcc", ["-static"], marks=needs_program("musl-gcc")),
    ],
)
def test_a_c_library_without_tables(kprof, build, scratch, compiler, flags):
    program = scratch / "chores"
    original = build("chores", *flags, compiler=compiler)
    sections = run("readelf", "-SW", original).stdout
    offset, size = re.search(r" \.eh_frame +\w+ +\w+ (\w+) (\w+)", sections).groups()
    with open(shutil.copy(original, program), "r+b") as file:
        file.seek(int(offset, 16))
        file.write(bytes(int(size, 16)))
    assert whole_share(kprof, program) > 0.95


def test_a_32_bit_process(kprof, build):
    assert whole_share(kprof, build("chores", "-m32")) > 0.95
    stacks = leaves(
        kprof, "--", build("switches", "-m32", "-fno-omit-frame-pointer"), 0.2, "signal"
    )
    assert all(
        re.search(";main;wait_for_signal;interrupted;[^;]+;handler;elsewhere;leaf$", s)
        for s in stacks
    )


@needs_program("aarch64-linux-gnu-gcc")
@pytest.mark.parametrize("bits", [39, 42, 47, 48])
def test_a_signed_return_address_on_arm64(kprof, build, scratch, bits):
    """The signature takes every bit that the kernel does not use for addresses, but bit 55."""
    program = build("stacks", *shapes.FLAGS, compiler="aarch64-linux-gnu-gcc")
    code = run("aarch64-linux-gnu-objdump", "-d", program).stdout
    call = int(re.search(r"(\w+):.*\sbl\s.*<bare_leaf>", code)[1], 16)
    base = 2**bits - 2**30
    pc, signature = base + symbols_of(program)["bare_leaf"][0], 2**55 - 2**bits
    registers = [0] * 30 + [signature | base + call + 4, base - 4096, pc]

    fields = perfdata.USUAL | perfdata.REGS_USER | perfdata.STACK_USER
    event = perfdata.Event(fields=fields, register_mask=2**33 - 1)
    records = [event.map(str(program), base, 2**16), event.sample(pc, registers=registers)]
    ids = [perfdata.build_id(str(program), build_id_of(program))]
    (scratch / "perf.data").write_bytes(perfdata.as_file([event], records, build_ids=ids))
    (stack,) = shapes.parse_folded(kprof("report", "-f", "folded", scratch / "perf.data").stdout)
    assert stack == "[cut];leaf_assembly;bare_leaf"


@needs_program("perf")
class TestPreciseRecordings:
    """The address of a precise sample may be of an earlier moment than its stack."""

    @pytest.fixture
    def report(self, kprof, build, scratch):
        program, path = build("stacks", *shapes.FLAGS, "-no-pie"), scratch / "perf.data"
        run(*PERF_RECORD, "--call-graph", "dwarf", "-o", path, "--", program, 0.2, "plain")

        def report_as_precise(function):
            data = bytearray(path.read_bytes())
            attr, _, at, size = struct.unpack_from("=4Q", data, 24)
            data[attr + 42] |= 1  # the high bit of precise_ip
            end = at + size
            while function and at < end:
                kind, _, length = struct.unpack_from("=IHH", data, at)
                if kind == 9:
                    struct.pack_into("=Q", data, at + 8, symbols_of(program)[function][0])
                at += length
            path.write_bytes(data)
            return kprof("report", "-f", "folded", path)

        return report_as_precise

    def test_a_stack_that_fits_its_address_is_whole(self, report):
        shapes.check_shape(
            shapes.through(shapes.parse_folded(report(None).stdout), "leaf"), "plain"
        )

    def test_one_that_does_not_is_cut(self, report):
        result = report("bare_leaf")
        assert set(shapes.parse_folded(result.stdout)) == {"[cut];bare_leaf"}
        assert "the event is precise" in unwrapped(result.stderr)
