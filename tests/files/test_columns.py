"""load_table: a dtype for each column, missing cells, text and dates."""

import gzip
from datetime import datetime
from pathlib import Path

import pytest

SHOW = "print({name: (x.dtype, x.tolist()) for name, x in table.items()}, table.labels)"


def write(text):
    Path("a.data").write_bytes(text.encode() if isinstance(text, str) else text)


def shown(tfc, text, options=""):
    """The columns and labels of the table, as SHOW prints them. It must load without a warning."""
    write(text)
    return tfc.run(f"table = load_table('a.data', {options})\n{SHOW}").strip()


@pytest.mark.parametrize(
    "text",
    [
        "city,n,x\nNew York,1,2.5\nZürich,2,\n",
        "\ufeffcity,n,x\r\nNew York,1,2.5\r\nZürich,2,NA",
        "city\tn\tx\rNew York\t1\t2.5\rZürich\t2\tnull\r\x1a",
        "sep=;\ncity;n;x\nNew York;1;2,5\nZürich;2;?\n",
        "city | n | x\nNew York | 1 | 2.5\nZürich | 2 | NAN\n",
        'city  n\tx\n"New York" 1   2.5 \n Zürich  2 -\n',
        '"city", "n", "x"\n"New York", "+1", "25e-1"\n"Zürich","2\u00a0",""\n',
        'Cities, 2024\n"Big" ones\n\ncity,n,x\n\nNew York,1,2.5\n# note\n,\nZürich,2,#N/A\n\n',
        "Cities,,\n,,\ncity,n,x\nNew York,1,2.5\nZürich,2,\n",
        "Cities, by size, 2024\n\ncity,n,x\nNew York,1,2.5\nZürich,2,\n",
        "# one, two, three\ncity,n,x\nNew York,1,2.5\nZürich,2,\n",
        "city,n,x,\nNew York,1,2.5,\nZürich,2,,\n",
        "city,n,x\nNew York,1,2.5,\nZürich,2,,\n",
        "city,n,x\nNew York,1,2.5\nZürich,2,\n".encode("utf-16"),
        gzip.compress("city,n,x\nNew York,1,2.5\nZürich,2,\n".encode(), mtime=0),
    ],
)
def test_each_dialect_gives_the_same_table(tfc, text):
    columns = "{'city': (i64, [0, 1]), 'n': (i64, [1, 2]), 'x': (f64, [2.5, nan])}"
    assert shown(tfc, text) == columns + " {'city': ['New York', 'Zürich']}"


@pytest.mark.parametrize(
    "cells, values, labels",
    [
        (["-9223372036854775808", "007"], "i64, [-9223372036854775808, 7]", None),
        (["1", "18446744073709551615"], "u64, [1, 18446744073709551615]", None),
        (["1", "0.1", "-inf"], "f64, [1.0, 0.1, -inf]", None),
        (["9007199254740992", ""], "f64, [9007199254740992.0, nan]", None),
        (["", "NA"], "f64, [nan, nan]", None),
        (["TRUE", "false"], "bool, [True, False]", None),
        (["True", "?"], "f64, [1.0, nan]", None),
        (["1970-01-02", "NA"], "f64, [86400.0, nan]", None),
        (["1970-01-01 00:00:01.25", "1969-12-31"], "f64, [1.25, -86400.0]", None),
        (["b", "", "Na", "NaN", "b", "-"], "i64, [0, -1, 1, -1, 0, 2]", ["b", "Na", "-"]),
        (["-", "--"], "i64, [0, 1]", ["-", "--"]),
        (["True", "2"], "i64, [0, 1]", ["True", "2"]),
        (["1" * 21, "1" * 20 + "2"], "i64, [0, 1]", ["1" * 21, "1" * 20 + "2"]),
        (["-1", str(2**63)], "i64, [0, 1]", ["-1", str(2**63)]),
        (['"a, ""b""\r\n\r\nc"', '5" pipe'], "i64, [0, 1]", ['a, "b"\n\nc', '5" pipe']),
    ],
)
def test_the_cells_decide_a_columns_dtype_and_labels(tfc, cells, values, labels):
    text = "row,x\n" + "".join(f"{row},{cell}\n" for row, cell in enumerate(cells))
    all_labels = {"x": labels} if labels else {}
    assert shown(tfc, text, "columns=['x']") == f"{{'x': ({values})}} {all_labels}"


def test_iso_dates_are_seconds_in_utc(tfc):
    dates = ["2024-02-29T23:59:59Z", "1900-03-01 10:00+01:30", "2024-01-05T10:00:07.000-0800", "2100-12-31T00:00+02"]
    seconds = [int(datetime.fromisoformat(date).timestamp()) for date in dates]
    assert shown(tfc, "\n".join(["when", *dates])) == f"{{'when': (i64, {seconds})}} {{}}"


def test_a_late_cell_changes_the_kind_of_its_column(tfc):
    rows = [f"{i},{i % 2},-,{'True' if i else 'False'}" for i in range(60_000)]
    write("\r\n".join(["a,b,c,d", *rows, "0.5,x,3,", "1,y,4,True"]))
    tfc.run(
        "table = load_table('a.data')\n"
        "assert_equal(table['a'], concat([arange(60000), array([0.5, 1])]))\n"
        "assert_equal(table['b'], concat([arange(60000) % 2, array([2, 3])]))\n"
        "assert table.labels == {'b': ['0', '1', 'x', 'y']}\n"
        "assert_equal(table['c'][-3:], [nan, 3, 4])\n"
        "assert_equal(table['d'][-3:], [1, nan, 1])"
    )


@pytest.mark.parametrize("usual, message", [("1", "would change in f64, which its missing"), ("0.5", "is rounded")])
def test_a_late_long_integer_is_noticed(tfc, usual, message):
    write("a\n" + f"{usual}\n" * 2000 + "9007199254740993\nNA\n")
    report = tfc("run", "-e", "load_table('a.data')").stderr
    assert "line 2002" in report and message in report


def test_many_words_keep_their_codes(tfc):
    write("\n".join(["user", *(f"u{i % 5000}" for i in range(12_000))]))
    tfc.run(
        "table = load_table('a.data')\n"
        "assert_equal(table['user'], arange(12000) % 5000)\n"
        "assert table.labels['user'] == [f'u{i}' for i in range(5000)]"
    )


@pytest.mark.parametrize("padding", range(3))
def test_lines_are_counted_across_the_blocks_of_a_file(tfc, padding):
    # A row has three bytes, so one of the paddings puts the end of a block between a "\r" and its "\n".
    write("v" + " " * padding + "\r\n" + "1\r\n" * 100_000 + "1,2\r\n")
    assert "line 100002 has 2 cells" in tfc.error("load_table('a.data')")


@pytest.mark.parametrize(
    "text, options, names, rows",
    [
        ("1,a\n2,b", "", ["0", "1"], 2),
        ("Title\n1.5,a\n2.5,b", "", ["0", "1"], 2),
        (",\n1,2", "", ["0", "1"], 2),
        ("x,y\na,b", "", ["x", "y"], 1),
        ("x,y\n\na,b\nc,d", "", ["x", "y"], 2),
        ("x,y\n\n1,b\n2,d", "", ["x", "y"], 2),
        ("x,y\r\r\na,NA\r\r\nb,1\r\r\n", "", ["x", "y"], 2),
        ("a,,\nb,c,d", "header=False", ["0", "1", "2"], 2),
        ("Orders, 2024\nx,y\na,1", "", ["x", "y"], 1),
        ("Orders, 2024\n\nx,y\na,b", "", ["x", "y"], 1),
        ("Orders\n\nx\n1\n2", "", ["x"], 2),
        ("x,y\na,b", "header=False", ["0", "1"], 2),
        ("5,6\n1,2", "header=True", ["5", "6"], 1),
        ("x,y", "", ["x", "y"], 0),
        ("a,,a,a.1\n1,2,3,4", "", ["a", "1", "a.2", "a.1"], 1),
        ("#,colour\n#1,#ff0000", "", ["#", "colour"], 1),
        ("land,1960,1961\nAruba,4.8,4.6", "", ["land", "1960", "1961"], 1),
        (",0,1\n0,4.8,4.6", "", ["0.1", "0", "1"], 1),
        ("room\nRoom 1\nRoom 2", "", ["room"], 2),
        ("when\n2024-01-05 10:00\n2024-01-06 10:00", "", ["when"], 2),
        ("v\n1,5\n2,25", "separator=';'", ["v"], 2),
        ("a:b\n1:2", "separator=':'", ["a", "b"], 1),
        ("a,B,c\n1,2,3", "columns=['c', 'b']", ["c", "b"], 1),
    ],
)
def test_the_header_is_found_and_names_the_columns(tfc, text, options, names, rows):
    write(text)
    code = f"table = load_table('a.data', {options})\nprint(list(table), len(table[{names[0]!r}]))"
    assert tfc.run(code) == f"{names} {rows}\n"


@pytest.mark.parametrize(
    "text, options, message",
    [
        ("a,b\n1,2\n3\n4,5", "", "line 3 has 1 cell, but line 1 has 2"),
        ('a,b\n"x\ny",2\n\n3,4,\n4,5', "", "line 5 has 3 cells, but line 1 has 2"),
        ("a;b;c\n1;2\n3;4;5", "", "line 2 has 2 cells, but line 1 has 3"),
        ("a,b\n1,2,3\n4,5,6", "", "line 2 has 3 cells, but line 1 has 2"),
        ("a,b\n1,2,3\n4,5,6", "header=True", "line 2 has 3 cells, but line 1 has 2"),
        ("1,2\n3,4,5\n6,7,8", "", "line 1 has 2 cells, but line 2 has 3"),
        ("a,b\nc,d,e\nf,g,h,i", "", "line 2 has 3 cells, but line 1 has 2"),
        ("name\nAl\nSmith, J", "", "line 3 has 2 cells, but line 1 has 1"),
        ('a,b\n1,2\n3,"x\n4,y\n', "", "line 3 has a quote that is not closed"),
        ('a,b\n1,"x\n2,"y"\n3,z', "", "line 2 has a quote that is not closed"),
        ('a,b,c\n1,"x,"y"\n3,4,5', "", "line 2 has a quote that is not closed"),
        ('"a,b\n1,2', "", "line 1 has a quote that is not closed"),
        ("a,b\n,1\n9007199254740993,2", "", "line 3, column 'a': the integer 9007199254740993 would change"),
        ("a;b\n1.234;0,5", "", "'1.234' on line 2 has a point, but '0,5' on line 2 has a comma"),
        (b"a,b\n1,Z\xfcrich", "", "line 2 is not UTF-8"),
        (b"a,gr\xf6\xdfe\n1,2", "", "line 1 is not UTF-8"),
        ("a,b\n1,2".encode("utf-16")[:-1], "", "UTF-16, but is cut off"),
        (b"PK\3\4\0\0", "", "not a table"),
        ("\n \n", "", "it is empty"),
        ("a,b\n1,2", "columns=['c']", "it has no column 'c'; its columns are 'a', 'b'"),
        ("a,b\n1,2", "columns=['a', 'a']", "asked for twice"),
        ("a,b\n1,2", "columns='ab'", "a list of names"),
        ("a,b\n1,2", "separator=', '", "one ASCII character"),
        ("a,b\n1,2", "separator='\"'", "other than a quote"),
        ("a,b\n1,2", "header=0", "True, False or None"),
    ],
)
def test_a_bad_table_names_the_place(tfc, text, options, message):
    write(text)
    assert message in tfc.error(f"load_table('a.data', {options})")


@pytest.mark.parametrize(
    "text, warning",
    [
        ("a,b\n1,1\n2,oops\n3,3", "'b' is read as text, because 'oops' on line 3 is not a value"),
        ('a,b\n1,900\n2,"1,200"', "'1,200' on line 3 has thousands separators"),
        ("a,b\n1,5%", "'5%' on line 2 has thousands separators, or a sign"),
        ("a,b\n1,01/02/2024", "'01/02/2024' on line 2 is not an ISO date"),
        ("a,b\n1,5 Jan 2024", "'5 Jan 2024' on line 2 is not an ISO date"),
        ("a,b\n-,-\n1,2", "line 2 has only dashes below the header"),
        ("a,b\n1,2023-02-28\n2,2023-02-29", "'2023-02-29' on line 3 is not an ISO date"),
        ("a\n0.5\n9007199254740993", "line 3, column 'a': the integer 9007199254740993 would change"),
        ("oops,2\n3,4", "line 1 has values as well as words, and is read as the header"),
        ("Orders\nx\n1", "line 2 is read as the header and line 1 as a title"),
        ("0,1\n0.5,4", "line 1 counts 0, 1 and so on"),
        ("2,kinds\n1,2,3\n4,5,6", "line 1 has 2 cells where line 2 has 3, and is skipped"),
        ("v\n1,5\n2,25", "line 2 is read as two integers"),
        ("a,b\n1,2\n,\n,\n", "from line 3 on, its rows have only empty cells"),
    ],
)
def test_a_table_that_may_be_misread_warns(tfc, text, warning):
    write(text)
    done = tfc("run", "-e", "load_table('a.data')")
    assert done.returncode == 0 and warning in done.stderr


def test_a_table_passes_through_jit(tfc):
    write("kind,x\nb,1.5\na,2")
    code = "table = load_table('a.data')\nprint(jit(lambda t: t['x'] * len(table.labels['kind']))(table).tolist())"
    assert tfc.run(code) == "[3.0, 4.0]\n"


@pytest.mark.parametrize("call", ["load_table('a.csv')", "load('a.csv', f64)"])
def test_a_long_table_takes_little_more_memory_than_its_columns(tfc, call):
    row, count = "123456,0.123456789012,-7654321.125,17\n", 1_000_000
    Path("a.csv").write_text(row * 2)
    idle = tfc.peak_memory(call)
    Path("a.csv").write_text(row * count)
    column_bytes = 8 * count
    assert tfc.peak_memory(call) - idle < 1.25 * 4 * column_bytes
