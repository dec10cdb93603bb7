"""Matrix Market files, as programs and people save them. tests/python/test_sparse.py has those that SciPy writes."""

import gzip
from pathlib import Path

import pytest

BANNER = "%%MatrixMarket matrix coordinate real general\n"
CLEAN = BANNER + "2 3 3\n1 1 1.5\n2 3 -4000\n1 2 2\n"
SAME_MATRIX = [
    CLEAN.encode(),
    CLEAN.encode("utf-16"),
    CLEAN.encode("utf-8-sig"),
    CLEAN.replace("\n", "\r\n").encode() + b"\x1a",
    CLEAN.replace("\n", "\r").encode(),
    CLEAN.replace(" ", "\t").rstrip().encode(),
    CLEAN.replace(" ", "\u00a0").replace("-", "\u2212").encode(),
    CLEAN.replace("\n", "  \n\n  ").upper().encode(),
    CLEAN[1:].replace("1.5", "1,5").encode(),
    BANNER.encode() + b"% caf\xe9\n%\n\n2 3 3 % sizes\n1 1 +.15D+01\n% between\n2.0e0 3.0e0 -4E3\n1 2 2.\n% after\n",
    (BANNER + "2 3 5\n1 1 1\n2 3 -4000\n1 2 2\n1 1 0.5\n2 2 0\n").encode(),
]
PRINTED = "[[1.5, 2.0, 0.0], [0.0, 0.0, -4000.0]]\n"


def test_each_dialect_gives_the_same_matrix(tfc):
    names = [f"{i}.mtx" for i in range(len(SAME_MATRIX))] + ["A.MTX.GZ"]
    for name, contents in zip(names, [*SAME_MATRIX, gzip.compress(CLEAN.encode())]):
        Path(name).write_bytes(contents)
    assert tfc.run(f"for name in {names}: print(load(name).to_dense().tolist())") == PRINTED * len(names)


def test_an_array_is_dense_and_lists_columns(tfc):
    Path("a.mtx").write_text("%%MatrixMarket matrix array real general\n2 3\n1.5\n0\n2\n0\n0\n-4000\n")
    assert tfc.run("print(load('a.mtx').tolist())") == PRINTED


def test_the_banner_or_the_caller_decides_the_dtype(tfc):
    Path("a.mtx").write_text(BANNER + "1 1 1\n1 1 0.1\n")
    Path("b.mtx").write_text(BANNER.replace("real", "integer") + "1 1 1\n1 1 9007199254740993\n")
    Path("c.mtx").write_text(BANNER.replace("real", "complex") + "1 1 1\n1 1 1 2\n")
    script = "print(load('a.mtx').dtype, load('a.mtx', f64).values.item(), load('b.mtx').values.item())"
    assert tfc.run(script) == "f32 0.1 9007199254740993\n"
    assert "complex numbers, which need c64 or c128, not f32" in tfc.error("load('c.mtx', f32)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("2 2 1\n1 1 1\n", "line 1: a Matrix Market file starts with %%MatrixMarket"),
        (BANNER.replace("real", "quaternion"), "line 1: the banner needs real, integer, complex or pattern"),
        ("%%MatrixMarket matrix array pattern general\n", "line 1: a pattern needs the coordinate format"),
        (BANNER + "% only\n", "line 2: the file ends before its line of sizes"),
        (BANNER + "2 2\n", "line 2: the line of sizes needs 3 numbers"),
        (BANNER + "2 -2 0\n", "line 2: the size -2"),
        (BANNER + "2000000000 2 0\n", "line 2: 2000000000 rows are too many"),
        (BANNER + "2 2 2000000000\n1 1 1\n", "line 3: the file ends after 1 of the 2000000000 entries"),
        ("%%MatrixMarket matrix array real general\n90000 90000\n1\n", "line 2: the file is too short"),
        (BANNER + "2 2 1\n1 1 1\n\n2 2 1\n", "line 5: there are more entries than the 1 that line 2 announces"),
        (BANNER + "2 2 1\r\n0 1 1\r\n", "line 3: the row 0 is not from 1 to 2"),
        (BANNER + "2 2 1\n1 3 1\n", "line 3: the column 3 is not from 1 to 2"),
        (BANNER + "2 2 1\n1.5 1 1\n", "line 3: '1.5' is not an integer"),
        (BANNER + "2 2 1\n1 1 one\n", "line 3: 'one' is not a number"),
        (BANNER + "2 2 1\n1 1 1 0\n", "line 3: an entry needs 3 numbers, but this line has 4"),
        (BANNER.replace("general", "symmetric") + "2 3 0\n", "line 2: a matrix with a symmetry must be square"),
        (BANNER.replace("general", "symmetric") + "2 2 2\n2 1 1\n1 2 1\n", "line 4: a file with a symmetry lists one"),
        (BANNER.replace("general", "skew-symmetric") + "2 2 1\n1 1 1\n", "line 3: a skew-symmetric matrix has zeros"),
    ],
)
def test_the_error_for_a_malformed_file_names_the_line(tfc, text, message):
    Path("a.mtx").write_bytes(text.encode())
    assert f"cannot load 'a.mtx': {message}" in tfc.error("load('a.mtx')")
