"""Times kprof events on a simulated Xeon, some of whose uncore units are absent."""

from meter import Bench, measure, median

PRESENT_UNITS = 20  # of the 28 that libpfm4 knows
MAX_SECONDS = 2


def run(bench: Bench) -> None:
    pmus = bench.directory / "pmus"
    files = {"cpu/type": 4}
    for number in range(PRESENT_UNITS):
        files |= {f"uncore_cha_{number}/type": 200 + number, f"uncore_cha_{number}/cpumask": 0}
    for name, value in files.items():
        (pmus / name).parent.mkdir(parents=True, exist_ok=True)
        (pmus / name).write_text(f"{value}\n")
    mock = bench.compile("tests/workloads/mock_pmus.c", "-shared", "-fPIC")
    settings = [f"LD_PRELOAD={mock}", f"MOCK_PMUS={pmus}", "MOCK_MODEL=skx"]
    command = ["env", *settings, "LIBPFM_ENCODE_INACTIVE=1", bench.kprof, "events", "--all"]
    cost = median(measure(*map(str, command)) for _ in range(bench.runs))
    print("\nEvents of a Xeon")
    bench.judge(f"listed in {cost.delay:.2f} s; want under {MAX_SECONDS}", cost.delay < MAX_SECONDS)
