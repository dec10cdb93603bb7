"""The estimate's choices for the benchmark's sweeps, and tuning."""

import re
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, run

ENTRY = """
from {module} import programs
@jit
def case_{number}(x: {dtype}[n{number}, m{number}], y: {dtype}[n{number}, m{number}], w: {dtype}[m{number}],
                  u: {dtype}[n{number}], i: i64[n{number}]):
    return programs["{name}"](x, y, w, u, i)
"""
LIST_CASES = """
import sweep
from {module} import programs
for number, name in enumerate(programs):
    for k in range(5):
        print(name, *sweep.case(number, k, 2 ** 26, 0))
"""
CENTRE = """
@jit
def centre(x: f32[n, m]):
    return x - mean(x, axis=0)
if __name__ == "__main__":
    x = (arange(3000 * 70) % 7).astype(f32).reshape([3000, 70]) + arange(70)
    print(max(abs(centre(x))).item() < 1e-3)
"""


@pytest.mark.parametrize("target", ["cuda:sm_75", "cuda:sm_86", "cuda:sm_90"])
@pytest.mark.parametrize("module", ["sweep", "sweep_more"])
def test_each_kernel_of_a_sweep_fits_and_each_large_one_occupies_the_gpu(tfc, monkeypatch, module, target):
    monkeypatch.setenv("TFC_VERIFY", "1")  # It refuses a kernel that needs too much group memory.
    for script in (ROOT / "tools/bench").glob("sweep*.tfc"):
        shutil.copy(script, ".")
    Path("cases.tfc").write_text(LIST_CASES.format(module=module))
    cases = [line.split() for line in tfc.output("run", "cases.tfc").splitlines()]
    assert len(cases) >= 50
    for number, (name, rows, columns, dtype) in enumerate(cases):
        Path("case.tfc").write_text(ENTRY.format(module=module, number=number, name=name, dtype=dtype))
        text = tfc.output("explain", "case.tfc", f"n{number}={rows}", f"m{number}={columns}", "--target", target)
        assert "kernel 1: " in text
        for microseconds, percent_in_use in re.findall(r"estimate +([\d.]+) us.*in use: (\d+)%", text):
            assert float(microseconds) < 50 or int(percent_in_use) >= 90, f"{name} at {rows} by {columns}:\n{text}"


def test_an_all_pairs_sum_fits_the_smallest_group_memory(tfc, monkeypatch):
    monkeypatch.setenv("TFC_VERIFY", "1")
    Path("pairs.tfc").write_text(
        "@jit\ndef pull(x: f32[n, 3]):\n    d = x[None] - x[:, None]\n"
        "    return sum(d * rsqrt(sum(d * d, axis=2, keepdims=True) + 0.01) ** 3, axis=1)\n"
    )
    assert "column reduction" in tfc.output("explain", "pairs.tfc", "n=16384", "--target", "cuda:sm_75")


def test_explain_gives_configs_estimates_and_true_flops(tfc):
    Path("a.tfc").write_text("@jit\ndef f(a: f32[300, 310], b: f32[310, 305]):\n    return tanh(a) @ b\n")
    text = tfc.output("explain", "a.tfc")
    assert re.search(r"config +cpu_product \w+=\d+", text)
    assert re.search(r"estimate +[\d.]+ us, limited by arithmetic", text)
    assert 56.7 <= float(re.search(r"and ([\d.]+) MFLOP", text)[1]) < 58


def configs_of(tfc, *flags):
    return re.findall(r"config +(.*)", tfc.output("explain", "centre.tfc", "n=3000", "m=70", *flags))


def timings_of(tfc, monkeypatch, *flags):
    """For each candidate that tuning times: a tag, its kernel's key, its config, estimate and usage, and seconds."""
    with monkeypatch.context() as patch:
        patch.setenv("TFC_DUMP", "timings")
        done = tfc("run", "centre.tfc", *flags)
    assert (done.returncode, done.stdout) == (0, "True\n")
    return [line.split("\t") for line in done.stderr.splitlines()]


def test_tuning_keeps_the_fastest_candidates_for_later_processes(tfc, monkeypatch):
    Path("centre.tfc").write_text(CENTRE)
    assert timings_of(tfc, monkeypatch) == []
    assert timings_of(tfc, monkeypatch, "--tune", "--deterministic") == []

    timings = timings_of(tfc, monkeypatch, "--tune")
    fastest = {}
    for _, key, _, _, _, seconds in timings:
        fastest[key] = min(fastest.get(key, 1), float(seconds))
    winners = {config for _, key, config, _, _, seconds in timings if float(seconds) == fastest[key]}
    assert len(timings) > len(fastest) > 0
    assert timings_of(tfc, monkeypatch, "--tune") == []

    # TFC_SCHEDULE picks other configs, unless --tuned finds a winner in the cache.
    untuned = set()
    for seed in range(4):
        monkeypatch.setenv("TFC_SCHEDULE", f"random {seed}")
        assert set(configs_of(tfc, "--tuned")) <= winners
        untuned |= set(configs_of(tfc))
    assert not untuned <= winners


def test_tfc_fit_recovers_the_memory_rate_from_timings(tfc):
    usage = (
        "groups=65536 threads=256 registers=4 group_bytes=0 working_set=0 bytes={} reread_bytes=0 runs=0 atomics=0 "
        "code=50 last_waits=0 matrix_flops=0 "
        "instructions=20 chains=4 transactions=1 cache_bytes=0 jumps=0 waits=1 steps=0 barriers=0"
    )
    lines = [f"timed\tcopy {size}\tpointwise\t0\t{usage.format(size)}\t{size / 1e12}\n" for size in (1e9, 2e9, 4e9)]
    Path("timings.txt").write_text("".join(lines))
    printed = run(tfc.build / "tfc-fit", "cuda:sm_90", "timings.txt")
    assert float(re.search(r"\.memory_rate = (.*),", printed)[1]) == pytest.approx(1e12, rel=0.15)


def test_the_estimate_keeps_a_wide_layer_norm_in_one_kernel(tfc):
    """If only its arithmetic counted, each row's scale would be stored, and a second kernel would apply it."""
    shutil.copy(ROOT / "tools/bench/sweep.tfc", ".")
    Path("case.tfc").write_text(ENTRY.format(module="sweep", number=0, name="layer_norm", dtype="f32"))
    text = tfc.output("explain", "case.tfc", "n0=1336", "m0=50257", "--target", "cuda:sm_90")
    assert "kernel 1: " in text
    assert "kernel 2: " not in text


def test_a_wide_product_knows_that_its_rows_are_aligned(tfc):
    Path("a.tfc").write_text(
        "@jit\ndef f(x: bf16[4096, 768], w: bf16[n, 768]):\n    return grad(sum(square(x @ w.T)), [x, w])\n"
    )
    assert "packing" not in tfc.output("explain", "a.tfc", "n=50304", "--target", "cuda:sm_90")
    assert "packing" in tfc.output("explain", "a.tfc", "n=50257", "--target", "cuda:sm_90")
