"""CSV and TSV, as people save them."""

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
    b'Results, 2024, final\n\n"a, b","c\nd"\n"1.5", +2\n,\n# note\n-3,4000,\n\n',
    b"sep=;\nx;y\n1.5;2\n-3;4000\n",
    "x\ty\n1.5\t2\n-3\t4000\n".encode("utf-16"),
]


@pytest.mark.parametrize("text", SAME_TABLE)
def test_reads_like_a_clean_one(tfc, text):
    Path("a.csv").write_bytes(text)
    assert tfc.run("print(load('a.csv').tolist())") == "[[1.5, 2.0], [-3.0, 4000.0]]\n"


@pytest.mark.parametrize(
    "text, message",
    [
        ("x,y\n\n1,oops\n3,4", "row 3, column 2: 'oops' is not a number"),
        ("oops,2\n3,4", "row 1, column 1: 'oops' is not a number"),
        ("1,2\n#N/A,4", "row 2, column 1: '#N/A' is not a number"),
        ("1,2\n,4", "row 2, column 1 is empty"),
        ("1,2\n3", "row 2, column 2 is empty"),
        ("1,2\n3,4,5", "row 2 has 3 cells, but row 1 has 2"),
        ("a,b\n1,\n2,", "row 2, column 2 is empty"),
        ("1.234;2\n0,5;3", "row 2, column 1: '0,5' mixes points and commas"),
        ("\n", "it is empty"),
        ('1,"1,234"', "row 1, column 2: '1,234' is not a number"),
    ],
)
def test_a_bad_cell_is_named(tfc, text, message):
    Path("a.csv").write_text(text)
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
