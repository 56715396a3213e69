"""Attributing kernel time to built-in drivers. The guest tests cover loadable modules."""

import re
from pathlib import Path

import pytest
from harness import needs_root, run, running_build_id

pytestmark = needs_root


@pytest.fixture(autouse=True)
def needs_kernel_symbols(require):
    require("kernel names")


def test_helpers_go_to_the_subsystem_that_called_them(kprof, build):
    profile = kprof.profile("--by", "driver,context", "--", build("syscalls"), 0.5)
    assert profile.rows[0]["driver"] == "random"
    assert all(row["driver"] is None for row in profile.select(context="user"))


def test_text_report_has_the_table_only_when_kernel_time_matters(kprof, build):
    report = kprof("--", build("syscalls"), 0.3).stdout
    assert re.search(r"^Driver .* Processes\nrandom\b.* kernel +syscalls$", report, re.MULTILINE)
    assert "\nDriver " not in kprof("-u", "--", build("split"), 0.1).stdout


@pytest.mark.parametrize(
    "matches, packing",
    [(True, "none"), (True, "zstd"), (False, "none")],
    ids=["same build", "compressed", "another build"],
)
def test_source_paths_come_only_from_the_running_kernels_vmlinux(
    kprof, build, scratch, matches, packing
):
    """The DWARF of the fake vmlinux attributes all kernel code to one source file."""
    if not Path("/usr/lib/debug").is_dir() or run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("needs a mount namespace, and /usr/lib/debug to mount on")
    build_id = running_build_id()
    source = scratch / "drivers/misc/acme.c"
    source.parent.mkdir(parents=True)
    # objcopy compresses a section only if that makes it smaller, so the DWARF needs some bulk.
    filler = "".join(f"int variable_{i};\n" for i in range(50))
    source.write_text(filler + 'void all(void) { __asm__(".skip 64 << 20"); }\n')
    flags = ["-g", "-nostdlib", "-shared", f"-Wl,--build-id=0x{build_id if matches else '12' * 20}"]
    run("gcc", *flags, source.relative_to(scratch), "-o", "vmlinux", cwd=scratch)
    debug_file = scratch / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug_file.parent.mkdir(parents=True)
    options = ("--only-keep-debug", f"--compress-debug-sections={packing}")
    run("objcopy", *options, scratch / "vmlinux", debug_file)

    confined = kprof.with_bind_mount(scratch, "/usr/lib/debug")
    row = confined.profile("--by", "driver", "--", build("syscalls"), 0.3).rows[0]
    assert (row["driver"], row["guessed"]) == (("acme", "no") if matches else ("random", "yes"))
