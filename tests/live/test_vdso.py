"""The vDSO has no file, so its names come from a copy of the image that the kernel mapped."""


from harness import needs_x86


def assert_vdso_is_named(profile):
    names = {row["function"] for row in profile.select(module="[vdso]")}
    assert names and "[unknown]" not in names, profile.notes


@needs_x86
def test_32_bit_process(user_kprof, build):
    assert_vdso_is_named(user_kprof.profile("--", build("clocks", "-m32"), 0.3))
