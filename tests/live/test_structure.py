""".ci/check-layers refuses each kind of fault, and kprof-internals(7) describes the real tree."""

import re

import pytest
from harness import SOURCE, run

SOUND_TREE = {
    "lib/base/vec.h": "struct kp_vec {",
    "lib/code/elf/elf.c": '#include "code/elf/elf.h"\n#include "base/vec.h"',
    "lib/code/elf/elf.h": "",
    "lib/code/isa/x86.c": '#include "code/elf/elf.h"',
    "cmd/main.c": '#include "common/help.h"\n#include "code/elf/elf.h"',
}

FAULTS = {
    "later layer": ({"lib/base/text.c": '#include "code/elf/elf.h"'}, "may not include"),
    "session": ({"lib/report/a.c": '#include "session/b.h"'}, "may not include"),
    "command": ({"lib/report/a.c": '#include "common/help.h"'}, "may not include"),
    "pair": (
        {"lib/base/vec.c": '#include "base/a.h"', "lib/base/a.h": '#include "base/vec.h"'},
        "modules above include each other",
    ),
    "loop in cmd": (
        {
            f"cmd/common/{first}.c": f'#include "common/{second}.h"'
            for first, second in ("ab", "bc", "ca")
        },
        "modules above include each other",
    ),
    "folders": (
        {"lib/code/elf/other.c": '#include "code/isa/arm64.h"'},
        "folders above include each other",
    ),
    "bare name": ({"lib/code/elf/other.c": '#include "elf.h"'}, "by its path"),
    "large folder": ({f"lib/space/m{i}.c": "" for i in range(16)}, "has 16 modules"),
    "new layer": ({"lib/misc/a.c": ""}, "is not a layer"),
    "top folder": ({"misc/a.c": ""}, "does not belong"),
    "type": ({"lib/code/other.h": "struct kp_vec {"}, "two types are named kp_vec"),
}


def check_layers(root, files):
    for name, text in (SOUND_TREE | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return run(SOURCE / ".ci/check-layers", root, status=None)


def test_sound_tree_passes(scratch):
    result = check_layers(scratch, {})
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_is_refused(scratch, fault):
    files, message = FAULTS[fault]
    result = check_layers(scratch, files)
    assert result.returncode == 1 and message in result.stdout


def test_internals_names_only_what_exists():
    page = (SOURCE / "man/kprof-internals.7").read_text()
    paths = re.findall(r"\bPa ([\w./-]+)", page)
    assert len(paths) > 50
    assert [path for path in paths if not (SOURCE / path).exists()] == []

    sources = [path for top in ("cmd", "lib") for path in (SOURCE / top).rglob("*.[ch]")]
    defined = set(re.findall(r"\w+", " ".join(path.read_text() for path in sources)))
    assert set(re.findall(r"\b(?:kp|KP)_\w+", page)) - defined == set()


def test_internals_has_every_folder():
    page = (SOURCE / "man/kprof-internals.7").read_text()
    folders = {path.parent.relative_to(SOURCE) for path in (SOURCE / "lib").rglob("*.c")}
    assert [folder for folder in folders if f"Pa {folder} " not in page] == []
