"""The binaries on which the function map is scored, built from Debian's packages.

The binaries in the tuning half were examined while the heuristics were written. The other binaries
were held out.
"""

import subprocess
from dataclasses import dataclass
from pathlib import Path

PACKAGES = """
    g++ clang lld rustc g++-aarch64-linux-gnu libstb-dev googletest libsqlite3-dev liblua5.4-dev
    libssl-dev libgmp-dev libjpeg62-turbo-dev libxml2-dev libre2-dev libprotobuf-dev
    nettle-dev libc++-14-dev libzstd-dev
""".split()

EMPTY = "int main(void) { return 0; }"
RUST = """
use std::collections::{BTreeMap, HashMap};
fn main() {
    let words: Vec<String> = std::env::args().collect();
    let counts: HashMap<_, _> = words.iter().map(|w| (w.to_uppercase(), w.len())).collect();
    let sorted: BTreeMap<_, _> = counts.into_iter().collect();
    std::thread::spawn(move || println!("{:#?}", sorted)).join().unwrap();
}
"""
GTEST_ROOT = "/usr/src/googletest/googletest"
GTEST = f'#include "{GTEST_ROOT}/src/gtest-all.cc"\n{EMPTY}'
ARM_CLANG = "--target=aarch64-linux-gnu -fuse-ld=lld"


def stb(*names: str) -> str:
    """A program made of some of the stb libraries."""
    lines = ["#include <stdio.h>"]
    for name in names:
        lines += [f"#define STB_{name.upper()}_IMPLEMENTATION", f"#include <stb/stb_{name}.h>"]
    return "\n".join([*lines, EMPTY])


IMAGES = stb("image", "image_write", "image_resize", "perlin", "dxt")
MEDIA = stb("truetype", "vorbis", "sprintf", "ds", "hexwave")


@dataclass(frozen=True)
class Recipe:
    name: str
    tuning: bool
    source: str
    command: str  # reads the source from stdin, and takes "-o FILE" last

    @property
    def tool_prefix(self) -> str:
        return "aarch64-linux-gnu-" if "aarch64" in self.command else ""

    def build(self, directory: Path) -> Path:
        path = directory / self.name
        if not path.exists():
            command = f"{self.command} -o {path}"
            subprocess.run(command, shell=True, input=self.source, text=True, check=True)
        return path


def compiled(name: str, tuning: bool, source: str, compiler: str) -> Recipe:
    language = f"c++ -I{GTEST_ROOT}" if source is GTEST else "c"
    return Recipe(name, tuning, source, f"{compiler} -w -x {language} - -lm")


def archive(name: str, tuning: bool, library: str, linker: str = "g++") -> Recipe:
    """All of a static library, as Debian compiled it."""
    whole = f"-Wl,--whole-archive -l:{library} -Wl,--no-whole-archive"
    lenient = "-Wl,--unresolved-symbols=ignore-all,--allow-multiple-definition"
    return Recipe(name, tuning, EMPTY, f"{linker} -x c - -x none {whole} {lenient} -lm")


def static_glibc(name: str, tuning: bool, compiler: str) -> Recipe:
    wanted = "regcomp wordexp strptime iconv_open qsort fscanf wprintf pthread_create nftw pow tan"
    options = " ".join(f"-u {function}" for function in wanted.split())
    return Recipe(name, tuning, EMPTY, f"{compiler} -static {options} -x c - -lm 2>/dev/null")


def shipped(name: str, tuning: bool, compiler: str, library: str) -> Recipe:
    """A shared library that the toolchain ships with its symbols."""
    copy = f"""sh -c 'cp "$({compiler} -print-file-name={library})" "$1"'"""
    return Recipe(name, tuning, "", copy)


ARM_GCC = "aarch64-linux-gnu-gcc"
ARM_GXX = "aarch64-linux-gnu-g++"

CORPUS = [
    compiled("images-gcc-O0", True, IMAGES, "gcc -O0"),
    compiled("images-gcc-Os-fixed", True, IMAGES, "gcc -Os -fno-pie -no-pie"),
    compiled("images-clang-O2", True, IMAGES, "clang -O2"),
    compiled("images-arm64-gcc-O3", True, IMAGES, f"{ARM_GCC} -O3"),
    compiled("gtest-gcc-O2", True, GTEST, "g++ -O2"),
    compiled("gtest-clang-Os-fixed", True, GTEST, "clang++ -Os -fno-pie -no-pie"),
    compiled("gtest-arm64-clang-O1", True, GTEST, f"clang++ {ARM_CLANG} -O1"),
    Recipe("rust-O3", True, RUST, "/usr/bin/rustc -C opt-level=3 -"),
    archive("sqlite", True, "libsqlite3.a"),
    archive("crypto", True, "libcrypto.a"),
    archive("protobuf", True, "libprotobuf.a"),
    archive("jpeg", True, "libjpeg.a"),
    static_glibc("glibc-static", True, "gcc"),
    archive("stdc++-arm64", True, "libstdc++.a", ARM_GXX),
    shipped("asan", True, "gcc", "libasan.so"),
    compiled("media-gcc-O1-fixed", False, MEDIA, "gcc -O1 -fno-pie -no-pie"),
    compiled("media-gcc-O3-cet", False, MEDIA, "gcc -O3 -fcf-protection"),
    compiled("media-clang-O0", False, MEDIA, "clang -O0"),
    compiled("media-clang-O3-fixed", False, MEDIA, "clang -O3 -fno-pie -no-pie"),
    compiled("media-arm64-gcc-Os", False, MEDIA, f"{ARM_GCC} -Os -fno-pie -no-pie"),
    compiled("media-arm64-clang-O2", False, MEDIA, f"clang {ARM_CLANG} -O2"),
    Recipe("rust-O1", False, RUST, "/usr/bin/rustc -C opt-level=1 -C lto -"),
    archive("lua", False, "liblua5.4.a"),
    archive("xml2", False, "libxml2.a"),
    archive("gmp", False, "libgmp.a"),
    archive("nettle", False, "libnettle.a"),
    archive("zstd", False, "libzstd.a"),
    archive("re2", False, "libre2.a"),
    archive("stdc++", False, "libstdc++.a"),
    archive("c++-clang", False, "libc++.a", "clang -L/usr/lib/llvm-14/lib"),
    static_glibc("glibc-arm64-static", False, ARM_GCC),
    shipped("tsan-arm64", False, ARM_GCC, "libtsan.so"),
]

if __name__ == "__main__":
    print(*PACKAGES)
