"""`load` and `save` of a matrix as CSV or TSV, as people write them. test_columns.py has `load_table`."""

from pathlib import Path

import pytest

SAME_TABLE = [
    b'length 5",width\n1.5,2\n-3,4000\n',
    b'Pipes of 5"\na,b\n1.5,2\n-3,4000\n',
    b"1.5,2\n-3,4000\n",
    b"\xef\xbb\xbf1.5,2\r\n-3,4000",
    b"1.5\t2\r-3\t4e3\r",
    b"1,5;2\n-3;4000,000\n",
    b"1.5   2\n -3 4000\n",
    b'Results, 2024, final\n\n"a, b","c\nd"\n"1.5", +2\n\n# note\n-3,4000,\n,\n\n',
    b"Sales\n05.01.2024\nNA,EU\n-,kg\n,\n1.5,2\n-3,4000\n",
    b"id,count\n,-\n1.5,2\n-3,4000\n",
    b"25%,75%\n---,---\n1.5,2\n-3,4000\n",
    b"sep=;\nx;y\n1.5;2\n-3;4000\n",
    "x\ty\n1.5\t2\n-3\t4000\n".encode("utf-16"),
]


@pytest.mark.parametrize("text", SAME_TABLE)
def test_each_dialect_gives_the_same_matrix(tfc, text):
    Path("a.csv").write_bytes(text)
    assert tfc.run("print(load('a.csv').tolist())") == "[[1.5, 2.0], [-3.0, 4000.0]]\n"


@pytest.mark.parametrize(
    "text, message",
    [
        ("x,y\n\n1,oops\n3,4", "row 3, column 2: 'oops' is not a number"),
        ("oops,2\n3,4", "row 1, column 1: 'oops' is not a number"),
        ("1,2\n#N/A,4", "row 2, column 1: '#N/A' is not a number"),
        ("1,2\n#n/a,4", "row 2, column 1: '#n/a' is not a number"),
        ("1,2\n,4", "row 2, column 1 is empty"),
        ("1,2\n3", "row 2, column 2 is empty"),
        ("1,2\n3,4,5", "row 2 has 3 cells, but row 1 has 2"),
        ('a,b\n1,2\n"3,4\n5,6', "line 3 has a quote that is not closed"),
        ('a,b\n"1,"2"\n5,6', "line 2 has a quote that is not closed"),
        ("a,b\n1,\n2,", "row 2, column 2 is empty"),
        ("1.234;2\n0,5;3", "row 2, column 1: '0,5' mixes points and commas"),
        ("\n", "it is empty"),
        ('1,"1,234"', "row 1, column 2: '1,234' is not a number"),
        ("day,level\nNA,NA\nNA,NA\n1,5", "row 2, column 1: 'NA' is not a number; write nan"),
        ("null,?\n1,5", "row 1, column 1: 'null' is not a number"),
        ("a,b\n,#N/A\n1,5", "row 2, column 1 is empty"),
        ("a,b\nn/a,-\n", "row 2, column 1: 'n/a' is not a number"),
        ("a,b\n-,-\n-,-\n1,2", "row 3, column 1: '-' is not a number"),
        ("a,b,c\nNA,5,\n1,2,3", "row 2, column 1: 'NA' is not a number"),
        ('a,b\n"1,200","3,400"\n900,800', "row 2, column 1: '1,200' is not a number; save the table without"),
        ('a,b\n"-1,200.50",NA\n900,800', "row 2, column 1: '-1,200.50' is not a number"),
        ("a;b\n1.200,5;3\u202f400\n900;800", "row 2, column 1: '1.200,5' is not a number"),
        ("a;b\n$5;1,20 €\n900;800", "row 2, column 1: '$5' is not a number"),
    ],
)
def test_a_bad_cell_is_named(tfc, text, message):
    Path("a.csv").write_text(text, encoding="utf-8")
    assert message in tfc.error("load('a.csv')")


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_saving_keeps_every_value(tfc, name):
    tfc.run(
        f"for x in [array([[1, 1 / 3], [nan, -inf]]), ones([2, 1]), array([[9007199254740993, -1]])]:\n"
        f"    save('{name}', x)\n"
        f"    assert load('{name}').dtype == x.dtype\n"
        f"    assert_equal(load('{name}'), x)"
    )


def test_numbers_past_the_range_of_f64_round(tfc):
    Path("a.csv").write_text("1e999,-1e99999,1e-99999\n")
    assert tfc.run("print(load('a.csv').tolist())") == "[[inf, -inf, 0.0]]\n"


def test_a_dtype_keeps_all_digits(tfc):
    Path("a.csv").write_text("16777217,0.1")
    assert tfc.run("print(load('a.csv', f64).tolist())") == "[[16777217.0, 0.1]]\n"


@pytest.mark.parametrize("dtype, integer", [("i64", -1234567890123456789), ("u64", 2**64 - 3)])
def test_an_integer_keeps_its_digits_beside_a_fraction(tfc, dtype, integer):
    Path("a.csv").write_text(f"item,price\n{integer},1.5\n")
    assert tfc.run(f"print(load('a.csv', {dtype}).tolist())") == f"[[{integer}, 1]]\n"


@pytest.mark.parametrize(
    "text, dtype, values, warning",
    [
        ("1.5,16777217", None, [[1.5, 16777216.0]], "row 1, column 2: the integer 16777217 becomes"),
        ("1.5,16777217", None, [[1.5, 16777216.0]], "load(path, f64) keeps it"),
        ("0.5,9007199254740993", "f64", [[0.5, 9007199254740992.0]], "load(path, i64) keeps it, but cuts"),
        ("9223372036854775808", "i64", [[2**63 - 1]], "load(path, u64) keeps it"),
        ("1\n300", "u8", [[1], [44]], "row 2, column 1: the integer 300 becomes 44 in u8; load(path, i64)"),
        ("1.5\n300", "u8", [[1], [255]], "the integer 300 becomes 255 in u8"),
        ("a,b\n1.5,2\n,\n2.5,3", None, [[1.5, 2.0], [2.5, 3.0]], "row 3 has only empty cells and is dropped"),
        ("1\t2\n\t\n3\t4", None, [[1, 2], [3, 4]], "row 2 has only empty cells"),
        ('a\n1\n""\n3', None, [[1], [3]], "write nan in its cells"),
        ("0,1,2\n0.5,1,2", None, [[0.0, 1.0, 2.0], [0.5, 1.0, 2.0]], "row 1 counts 0, 1 and so on"),
        ("a,b\n-,-\n1,2", None, [[1, 2]], "row 2: '-,-' is skipped as a heading, but may be data"),
        ("a,b\n5%,<0.1\n1,2", None, [[1, 2]], "row 2: '5%,<0.1' is skipped as a heading"),
        ("v\n1,5\n-2,25", None, [[1, 5], [-2, 25]], "row 2: '1,5' is read as two integers"),
        ("v\n1,5\n,\n2,25", None, [[1, 5], [2, 25]], "or delete it. Also, row 2: '1,5'"),
    ],
)
def test_a_table_that_may_be_misread_warns_once(tfc, monkeypatch, text, dtype, values, warning):
    Path("a.csv").write_text(text)
    Path("main.tfc").write_text(f"for _ in range(2):\n    x = load('a.csv', {dtype})\nprint(x.tolist())")
    done = tfc("run", "main.tfc")
    assert (done.returncode, done.stdout) == (0, f"{values}\n")
    assert "main.tfc:2:" in done.stderr
    assert done.stderr.count("'a.csv' may be misread") == 1
    assert warning in done.stderr
    monkeypatch.setenv("TFC_STRICT", "1")
    assert warning in tfc.error(f"load('a.csv', {dtype})")


@pytest.mark.parametrize(
    "text, rows",
    [
        ("1.5,16777216", 1),
        ("1.5,2\nnan,nan\n2.5,3", 3),
        ("#0,1,2\n0.5,1,2", 1),
        ("0.0,1,2\n0.5,1,2", 2),
        ("a,b\n0,1\n0.5,1", 2),
        ("0,1,2\n3,4,5", 2),
        ("0\n0.5", 2),
        ("Na\n1.5\n2", 2),
        ("none,missing\n1,2", 1),
        ("rate,mass\n1/s,kg\n1,2", 1),
        ("v,w\n1,5\n2,25", 2),
        ("Title\n1,5\n2,-25", 2),
        ("v\n1.5\n2.25", 2),
    ],
)
def test_a_table_that_is_clear_does_not_warn(tfc, monkeypatch, text, rows):
    monkeypatch.setenv("TFC_STRICT", "1")
    Path("a.csv").write_text(text)
    assert tfc.run("print(len(load('a.csv')))") == f"{rows}\n"
