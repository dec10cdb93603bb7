"""The disk cache of Plans and machine code."""

import math
import os
import stat
import subprocess
from pathlib import Path

import pytest

STEP = """\
w = variable(ones([3, 2]))
optimizer = adam([w])
step = jit(lambda x: optimizer.step(mse_loss(x @ w, 1)))
print(f"{step(ones([5, 3])).item():.1f}", counters()["compiles"] > 0)
"""
# What STEP prints when it has to compile, and when the cache has everything.
COLD, WARM = "4.0 True\n", "4.0 False\n"


def entries():
    return sorted(Path("cache").glob("*.entry"))


def test_a_second_process_compiles_nothing(tfc):
    assert [tfc.run(STEP), tfc.run(STEP), tfc.run("# Moved down.\n" + STEP)] == [COLD, WARM, WARM]
    assert {stat.S_IMODE(path.stat().st_mode) for path in [Path("cache"), *entries()]} == {0o700, 0o600}


def test_an_error_names_its_own_line_and_not_a_cached_one(tfc):
    for blank_lines in [0, 1, 1]:
        report = tfc.error("\n" * blank_lines + "jit(lambda x, i: x[i])(ones([2]), arange(3))")
        assert report.startswith(f"bad.tfc:{blank_lines + 1}:")


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + b"?" + data[100:]]
)
def test_a_damaged_entry_is_made_again(tfc, damage):
    tfc.run(STEP)
    for path in entries():
        path.write_bytes(damage(path.read_bytes()))
    assert [tfc.run(STEP), tfc.run(STEP)] == [COLD, WARM]


def test_a_plan_for_one_core_does_not_serve_several(tfc):
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("needs two cores")
    subprocess.run(["taskset", "-c", str(min(cores)), tfc.path, "run", "-e", STEP], check=True)
    narrow = entries()
    tfc.run(STEP)
    assert len(entries()) > len(narrow)


@pytest.mark.parametrize("form", ["fused", "plan", "kernel", "candidates"])
def test_a_dump_is_the_same_with_a_warm_cache(tfc, monkeypatch, form):
    monkeypatch.setenv("TFC_DUMP", form)
    cold, warm = (tfc("run", "-e", "print(sum(ones([777])))").stderr for _ in range(2))
    assert cold == warm != ""


def test_an_entry_under_another_name_is_not_used(tfc):
    tfc.run(STEP)
    contents = [path.read_bytes() for path in entries()]
    for path, other in zip(entries(), contents[1:] + contents[:1], strict=True):
        path.write_bytes(other)
    assert tfc.run(STEP) == COLD


def test_processes_share_it_at_once(tfc):
    running = [subprocess.Popen([tfc.path, "run", "-e", STEP], stdout=subprocess.PIPE, text=True) for _ in range(6)]
    assert {process.communicate()[0] for process in running} <= {COLD, WARM}
    assert tfc.run(STEP) == WARM


def test_a_folder_that_is_unsafe_or_unusable_is_left_alone(tfc, monkeypatch):
    tfc.run(STEP)
    os.chmod("cache", 0o777)
    assert tfc.run(STEP) == COLD
    assert "other users can write to it" in tfc.output("cache")
    Path("file").touch()
    monkeypatch.setenv("TFC_CACHE_DIR", "file/cache")
    assert tfc.run(STEP) == COLD


def test_it_stays_under_its_cap_and_clears_only_its_own_files(tfc, monkeypatch):
    monkeypatch.setenv("TFC_CACHE_MB", "1")
    Path("cache").mkdir(0o700)
    Path("cache/notes.txt").touch()
    tfc.run("for k in range(2, 200): jit(lambda x: x * k)(ones([2]))")
    block = 4096  # Each file counts in whole blocks.
    bytes_on_disk = sum(math.ceil(path.stat().st_size / block) * block for path in entries())
    assert 2**19 < bytes_on_disk <= 2**20
    assert f" {len(entries())} entries" in tfc.output("cache")
    assert " 0 entries" in tfc.output("cache", "clear")
    assert Path("cache/notes.txt").exists()
