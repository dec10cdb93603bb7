"""tfc inside a host program that exits, has a small stack, waits for signals or changes the floating-point mode."""

from pathlib import Path

import pytest
from conftest import BUILD, run

SCRIPT = """
def f(x):
    return sum(full([3], x))

def third():
    return float("0.1") / 3

def deep(n):
    return 0 if n == 0 else deep(n - 1)
"""


@pytest.fixture
def host(tfc):
    """Runs one case of host.cpp, and gives what it prints."""
    Path("f.tfc").write_text(SCRIPT)
    return lambda case: run(BUILD / "test-host", case, timeout=300)


@pytest.fixture(params=["llvm", "nvrtc"])
def compiler(request, monkeypatch, tfc):
    """`sim` can have NVRTC compile each kernel, as a GPU does."""
    if request.param == "nvrtc":
        monkeypatch.setenv("TFC_DEVICE", "sim")
        monkeypatch.setenv("TFC_SIM_NVRTC", "1")


def test_a_static_destructor_can_compile_and_run(host, compiler):
    assert host("static") == "ok\nok\nok\n6\n"


def test_a_thread_local_destructor_can_compile_and_run(host):
    assert host("thread_local") == "ok\nok\n6\n"


def test_the_process_can_exit_while_a_thread_compiles(host, compiler):
    assert host("exit") == "ok\n"


def test_a_small_stack_compiles_a_long_gradient_and_refuses_deep_calls(host):
    assert host("stack") == "1.0\ncalls and expressions nest too deeply for this thread's stack\n"


def test_workers_leave_signals_to_the_host(host):
    assert host("signal") == "ok\nok\nok\n"


@pytest.mark.parametrize("mode", ["flush", "upward", "traps"])
def test_the_hosts_mode_changes_no_result_and_no_cache_entry(host, monkeypatch, mode):
    in_that_mode = host(mode)
    from_its_cache = host("standard")
    monkeypatch.setenv("TFC_CACHE_MB", "0")
    assert in_that_mode == from_its_cache == host("standard")
    # 71362 is the bit pattern of 1e-40 as a subnormal f32, and "kept" says that the host's mode is as it was.
    assert in_that_mode.endswith("\n71362\nkept\n")
