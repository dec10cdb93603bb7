"""A full disk, memory that runs out, a foreign locale and other trouble from the operating system."""

import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest


def run_with_room_for(tfc, size, code, on_sigxfsz):
    """A limit on the size of files stands in for a full disk."""

    def limit():
        signal.signal(signal.SIGXFSZ, on_sigxfsz)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    return subprocess.run([tfc.path, "run", "-e", code], capture_output=True, text=True, preexec_fn=limit)


def test_a_full_disk_spares_the_old_file_and_stops_only_the_cache(tfc):
    np.save("a.npy", [7])
    done = run_with_room_for(tfc, 200, "print(sum(ones([9])))\nsave('a.npy', ones([1000]))", signal.SIG_IGN)
    assert done.returncode == 1 and done.stdout.startswith("9.")
    assert "cannot save 'a.npy'" in done.stderr
    assert np.load("a.npy") == 7 and not list(Path().rglob("*.part"))


def test_a_process_that_is_killed_while_it_saves_spares_the_old_file(tfc):
    np.save("a.npy", [7])
    done = run_with_room_for(tfc, 10**6, "save('a.npy', ones([10 ** 6]))", signal.SIG_DFL)
    assert done.returncode == -signal.SIGXFSZ
    assert np.load("a.npy") == 7


def test_output_that_cannot_be_written_is_an_error(tfc):
    with open("/dev/full", "w") as full:
        done = subprocess.run([tfc.path, "run", "-e", "print(1)"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "cannot write" in done.stderr


def test_the_repl_outlives_memory_that_runs_out(tfc):
    done = tfc(stdin="x = ones([10 ** 9]) * arange(10 ** 9)\nsum(arange(4))", memory=10**9)
    assert "out of memory" in done.stderr and done.stdout == "6\n"


@pytest.mark.parametrize("after", ["", "\npass"])
def test_host_values_that_fill_memory_name_their_line(tfc, after):
    report = tfc.error("pass\n['a' * 2 ** 27 for i in range(99)]" + after)
    assert report.startswith("bad.tfc:2:") and "out of memory" in report


def test_a_locale_with_decimal_commas_changes_nothing(tfc, monkeypatch):
    if not Path("/usr/share/i18n/locales/de_DE").exists():
        pytest.skip("needs the locales package")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", "./de_DE.UTF-8"], check=True)
    monkeypatch.setenv("LOCPATH", str(Path.cwd()))
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    assert subprocess.check_output(["printf", "%.1f", "1"]) == b"1,0"
    subprocess.run([tfc.build / "test-faults", "a locale*"], check=True)


def test_a_path_with_a_zero_byte_is_refused_and_not_cut_short(tfc):
    Path("a.txt").write_text("keep")
    assert r"cannot save 'a.txt\0.npy': a path cannot hold a zero byte" in tfc.error(r"save('a.txt\0.npy', zeros([2]))")
    assert Path("a.txt").read_text() == "keep"
