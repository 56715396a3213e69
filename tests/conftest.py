import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import termios
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "processes", "shapes", "source_lines")

from harness import AS_NOBODY, GO_CACHE, IS_ROOT, TESTS, Kprof, run  # noqa: E402

pytest_plugins = ["expected_skips"]

# Tests must contact only the debuginfod servers that they start.
os.environ.pop("DEBUGINFOD_URLS", None)
# Tests must not find symbols in perf's build-id cache from an earlier run.
os.environ["PERF_BUILDID_DIR"] = os.devnull

# A background job or nohup ignores these signals. kprof would inherit that, and keep ignoring them.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGTERM, signal.SIG_DFL)


def public_directory():
    """A temporary directory that every user can write to, unlike pytest's tmp_path."""
    with tempfile.TemporaryDirectory(prefix="kprof-test-") as name:
        os.chmod(name, 0o777)
        yield Path(name).resolve()


scratch = pytest.fixture(public_directory, name="scratch")
products = pytest.fixture(public_directory, name="products", scope="session")


@pytest.fixture(scope="session")
def program(products):
    """The kprof under test, for tests that need no perf events."""
    return Kprof(shutil.copy(os.environ["KPROF"], products / "kprof"))


@pytest.fixture(scope="session")
def why_not(build):
    """Returns the kernel's reason for denying a capability of workloads/can.c, or None.

    The launcher is the command that the test runs kprof under, such as `as_user`.
    """

    def ask_kernel(capability, *launcher):
        result = run(*launcher, build("can"), capability, status=None)
        assert result.returncode == (1 if result.stdout else 0), result.stderr
        return result.stdout.strip() or None

    return ask_kernel


@pytest.fixture(scope="session")
def require(why_not):
    """Skips the test if the kernel denies a capability.

    Never skip because of what kprof prints or returns: a bug in kprof would then pass the tests.
    """

    def skip_if_denied(capability, *launcher):
        if reason := why_not(capability, *launcher):
            pytest.skip(f"needs {capability}: {reason}")

    return skip_if_denied


@pytest.fixture(scope="session")
def kprof(program, require):
    """The kprof under test, for tests that need perf events."""
    require("sampling")
    return program


@pytest.fixture(scope="session")
def as_user():
    return AS_NOBODY if IS_ROOT else []


@pytest.fixture(scope="session")
def user_kprof(kprof, as_user):
    return kprof.under(*as_user)


@pytest.fixture(scope="session")
def build(products):
    """Compiles a file or a folder of tests/workloads, once for each set of arguments."""
    built = {}

    def compile_once(source, *flags, name=None, compiler="gcc"):
        key = (source, flags, name, compiler)
        if key not in built:
            path = TESTS / "workloads" / (source if "." in source else f"{source}.c")
            folder = path.with_suffix("")
            paths = sorted(folder.glob("*.c")) if not path.exists() else [path]
            output = products / str(len(built)) / (name or path.stem)
            output.parent.mkdir(exist_ok=True)
            run(compiler, "-O2", "-D_GNU_SOURCE", "-pthread", *paths, *flags, "-o", output)
            built[key] = output
        return built[key]

    return compile_once


@pytest.fixture(scope="session")
def build_go(products):
    def compile_go(*sources, mode):
        output = products / "-".join([*(Path(source).stem for source in sources), mode])
        environment = {**os.environ, "GOCACHE": str(GO_CACHE), "GOPATH": str(products)}
        command = ("go", "build", f"-buildmode={mode}", "-o", output, *sources)
        run(*command, cwd=TESTS / "workloads/gopher", env=environment)
        return output

    return compile_go


@pytest.fixture
def perf_map():
    """Returns the path of a process's perf map, and removes the file after the test."""
    paths = []

    def path_of(pid):
        paths.append(Path(f"/tmp/perf-{pid}.map"))
        return paths[-1]

    yield path_of
    for path in paths:
        path.unlink(missing_ok=True)


@pytest.fixture
def terminal():
    """Returns both ends of a new pseudo-terminal, and closes them when the test ends."""
    with contextlib.ExitStack() as stack:

        def open_terminal(lines=24):
            ours, theirs = os.openpty()
            stack.callback(os.close, ours)
            stack.callback(os.close, theirs)
            termios.tcsetwinsize(theirs, (lines, 80))
            return ours, theirs

        yield open_terminal


@pytest.fixture
def start():
    """Starts a background process, and kills it when the test ends."""
    started = []

    def start_process(*command, ready=True, **options):
        options.setdefault("stdout", subprocess.PIPE)
        process = subprocess.Popen([str(word) for word in command], text=True, **options)
        started.append(process)
        while ready and (line := process.stdout.readline()) != "ready\n":
            assert line, "the workload ended before it was ready"
        return process

    yield start_process
    for process in started:
        process.kill()
        process.wait()
