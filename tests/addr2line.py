"""Compares the source lines of --annotate with those of addr2line, at the same addresses.

The answer for an address is a list of (function, file, line) entries, innermost first. Each entry
names its inlined function. The last entry is in the function that holds the code, and has no name.
"""

import os
import re
import subprocess

# The C runtime has no DWARF. For a hit there, addr2line gives the file name from the symbol table.
NO_FILE = ("??", ".", "crtstuff.c")


def place(function, file, line):
    # With DWARF 5, addr2line gives a relative compilation directory twice: ./malloc/./malloc/a.c.
    file = re.sub(r"^(\./.+?/)\1", r"\1", file)
    # glibc gives its internal aliases a __GI_ prefix. kprof gives the name that is in the source.
    return (
        function and function.removeprefix("__GI_"),
        os.path.normpath(file),
        int(line) if str(line).isdigit() else 0,
    )


def answer_of(row):
    """Returns kprof's answer, from a row of --annotate --format json."""
    if not row["file"]:
        return []
    calls = re.findall(r"(.+?) at (.*?):(\d+)(?: < |$)", row["inlined"] or "")
    names = [name for name, _, _ in calls] + [None]
    lines = [(row["file"], row["line"])] + [(file, line) for _, file, line in calls]
    return [place(name, *line) for name, line in zip(names, lines)]


def ask(tool, path, addresses):
    command = [*tool, "--addresses", "--functions", "--inlines", "--demangle", f"--exe={path}"]
    text = subprocess.check_output(command, input="\n".join(addresses), text=True)
    for part in re.split(r"^0x[0-9a-f]+\n", text, flags=re.MULTILINE)[1:]:
        lines = re.sub(r" \(discriminator \d+\)", "", part).splitlines()
        names = lines[:-2:2] + [None]
        places = [place(name, *line.rsplit(":", 1)) for name, line in zip(names, lines[1::2])]
        yield [] if places[0][1] in NO_FILE else places


def differences(rows, path, *tool):
    """Maps each address where kprof and the tool disagree to their two answers."""
    theirs = ask(tool, path, [row["address"] for row in rows])
    pairs = ((row["address"], answer_of(row), each) for row, each in zip(rows, theirs, strict=True))
    return {address: (ours, other) for address, ours, other in pairs if ours != other}
