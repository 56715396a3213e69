"""Builds kprof for arm64, and boots it on an emulated CPU that has hardware counters.

The arm64 packages are downloaded with a private apt state in the cache directory, so the host's
dpkg needs no second architecture. Scripts and results work as in machine.py.
"""

import fcntl
import os
import re
import shutil
import subprocess

import pytest
from harness import SOURCE, TESTS, needs_program, run
from machine import CACHE, COUNT_INSTRUCTIONS, INIT, empty_root, emulate, pack

HOME = CACHE / "arm64"
COMPILER = "aarch64-linux-gnu-gcc"
LIBRARY_DIRECTORIES = ("lib/aarch64-linux-gnu", "usr/lib/aarch64-linux-gnu")
BOTH_ARCHITECTURES = [
    pytest.param("x86-64", marks=needs_program("qemu-system-x86_64")),
    pytest.param("arm64", marks=[needs_program("qemu-system-aarch64"), needs_program(COMPILER)]),
]

# Each package is listed, because resolving the dependencies would download far more than is needed.
SYSROOT_PACKAGES = """
    libc6 libc6-dev linux-libc-dev libgcc-s1 binutils-dev libiberty-dev libpfm4 libpfm4-dev
    libelf1 libelf-dev libdw1 libdw-dev libdebuginfod-dev libcapstone4 libcapstone-dev
    libjson-c5 libjson-c-dev zlib1g zlib1g-dev libzstd1 libzstd-dev
    liblzma5 liblzma-dev libbz2-1.0 libbz2-dev busybox-static
    libprotobuf-c1 libprotobuf-c-dev libtraceevent1 libtraceevent-dev libbpf1 libbpf-dev
""".split()


def apt(program, *arguments, **options):
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::State::Lists": HOME / "lists",
        "Dir::State::status": "/dev/null",
        "Dir::Cache": HOME / "cache",
    }
    words = [f"-o{name}={value}" for name, value in settings.items()]
    # Use only Debian's sources where they have their own file, as in Debian's images. Otherwise apt
    # would also query every third-party repository.
    debian = "/etc/apt/sources.list.d/debian.sources"
    if os.path.exists(debian):
        words += [f"-oDir::Etc::SourceList={debian}", "-oDir::Etc::SourceParts=-"]
    return run(program, *words, *arguments, **options).stdout


def keep_links_inside(root):
    for link in root.rglob("*"):
        if link.is_symlink() and (target := os.readlink(link)).startswith("/"):
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.lstrip("/"), link.parent))


def fetch(root):
    for directory in ("lists/partial", "cache/archives/partial"):
        (HOME / directory).mkdir(parents=True, exist_ok=True)
    apt("apt-get", "update")
    depends = apt("apt-cache", "depends", "linux-image-cloud-arm64")
    kernel = re.search(r"Depends: (linux-image-\S+)", depends)[1]

    root.mkdir()
    apt("apt-get", "download", kernel, *SYSROOT_PACKAGES, cwd=root)
    for package in list(root.glob("*.deb")):
        run("dpkg-deb", "--extract", package, root)
        package.unlink()
    shutil.rmtree(root / "lib/modules", ignore_errors=True)
    keep_links_inside(root)


def sysroot():
    """Returns a directory with the arm64 libraries, the kernel and busybox."""
    root = HOME / "root"
    record = root / "packages"
    if not record.exists() or record.read_text().split() != SYSROOT_PACKAGES:
        shutil.rmtree(HOME, ignore_errors=True)
        fetch(root)
        record.write_text("\n".join(SYSROOT_PACKAGES))
    return root


def build_kprof():
    root, directory = sysroot(), HOME / "build"
    settings = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": COMPILER,
        "CMAKE_SYSROOT": root,
        "CMAKE_FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
        "CMAKE_FIND_ROOT_PATH_MODE_LIBRARY": "ONLY",
        "CMAKE_FIND_ROOT_PATH_MODE_INCLUDE": "ONLY",
        "CMAKE_C_FLAGS_RELWITHDEBINFO": "-O1",
        "CMAKE_SKIP_RPATH": "ON",
        "BUILD_TESTING": "OFF",
        "KPROF_WERROR": "ON",
    }
    environment = os.environ | {
        "PKG_CONFIG_SYSROOT_DIR": str(root),
        "PKG_CONFIG_LIBDIR": f"{root}/usr/lib/aarch64-linux-gnu/pkgconfig",
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    jobs = len(os.sched_getaffinity(0))
    build = ["cmake", "--build", directory, "--parallel", str(jobs)]
    with open(HOME / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run("cmake", "-S", SOURCE, "-B", directory, *definitions, env=environment)
        subprocess.run(build, env=environment, stdout=subprocess.DEVNULL, check=True)
    return directory / "kprof"


def build_workload(name, work, *flags):
    sources = [*TESTS.glob(f"workloads/{name}.c"), *TESTS.glob(f"workloads/{name}/*.c")]
    options = (f"--sysroot={sysroot()}", "-O2", "-D_GNU_SOURCE", *flags)
    run(COMPILER, *options, *sources, "-o", work / name)
    return work / name


def add_libraries(root, program):
    """Copies a program's libraries by following DT_NEEDED, since ldd cannot read arm64 files."""
    for name in re.findall(r"\(NEEDED\).*\[(.+)\]", run("readelf", "-d", program).stdout):
        places = [sysroot() / directory / name for directory in LIBRARY_DIRECTORIES]
        found = [place for place in places if place.exists()]
        assert found, f"{program} needs {name}: add its package to SYSROOT_PACKAGES"
        if not (root / "lib" / name).exists():
            add_libraries(root, shutil.copy(found[0], root / "lib" / name))


def boot(script, programs, work, cpus=1, count_instructions=False):
    """Boots the guest. QEMU counts instructions only if they drive its clock, at 1 ns each."""
    root = empty_root(work)
    shutil.copy(next(sysroot().rglob("bin/busybox")), root / "bin")
    for program in programs:
        add_libraries(root, shutil.copy(program, root / "opt"))
    return emulate(
        ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a57,pmu=on", "-smp", str(cpus)]
        + (COUNT_INSTRUCTIONS if count_instructions else [])
        + ["-initrd", pack(root, script, INIT.replace("ttyS1", "ttyS0"))]
        # The board's only serial port is the console, so the results use a PCI serial port.
        + ["-chardev", f"file,id=out,path={work}/results.tar", "-device", "pci-serial,chardev=out"]
        + ["-kernel", next(sysroot().glob("boot/vmlinuz-*"))]
        + ["-append", "console=ttyAMA0 quiet panic=-1"],
        work,
    )


if __name__ == "__main__":
    build_kprof()
