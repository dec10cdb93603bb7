"""--profile, NVTX ranges and --check-nan."""

import json
from pathlib import Path

import pytest

SCRIPT = """\
@jit
def f(x):
    with region('in"ner'):
        return x * x
x = ones([1000])
for i in range(3):
    with region("outer"):
        f(x)
    x = -x
"""


def test_profile_prints_a_table_and_writes_a_trace(tfc):
    Path("a.tfc").write_text(SCRIPT)
    assert "a.tfc:9" in tfc("run", "--profile", "a.tfc").stderr
    done = tfc("run", "a.tfc", "--profile=trace.json")
    (row,) = [line for line in done.stderr.splitlines() if "a.tfc:4" in line]
    _time, _unit, _share, launches, *_ = row.split()
    assert launches == "3" and row.endswith('in outer/in"ner')

    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    squares = [event for event in events if event["args"].get("lines") == "a.tfc:4"]
    for name in ["outer", 'outer/in"ner']:
        assert [event["ts"] for event in events if event["name"] == name] == [event["ts"] for event in squares]
    assert len(squares) == 3


def test_regions_are_nvtx_ranges(tfc, monkeypatch):
    if not any(Path("/usr/local/cuda/lib64").glob("libnv[tT]*")):
        pytest.skip("no NVTX")
    monkeypatch.setenv("NVTX_INJECTION64_PATH", str(tfc.build / "libnvtx_tool.so"))
    # That tool prints "(" and the name where a range starts, and ")" where it ends.
    ranges = tfc.run(SCRIPT)
    assert ranges.count('(outer\n(in"ner\n(') == 3
    assert ranges.count("(") == ranges.count(")")


def test_check_nan_names_the_line(tfc):
    Path("a.tfc").write_text("@jit\ndef f(x):\n    y = log(x - 2)\n    return sum(y + 1)\nprint(f(ones([3])))")
    assert tfc.output("run", "a.tfc") == "nan\n"
    done = tfc("run", "a.tfc", "--check-nan")
    assert done.returncode == 1 and done.stderr.startswith("a.tfc:3:9: error: log made a NaN\n")
