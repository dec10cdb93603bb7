"""read_text, read_bytes and read_json, against Python."""

import json
from pathlib import Path

import pytest

NEST = {"z": [1, -2.5, None, True, 2**64 - 1], "a": {"é\n\U0001f600": []}, "": 1e300}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_and_json_are_the_same_however_they_were_saved(tfc, encoding, line_end):
    text = json.dumps(NEST, indent=1, ensure_ascii=False)
    Path("x.json").write_text(text, encoding=encoding, newline=line_end)
    assert tfc.run("print(read_text('x.json'))") == text + "\n"
    assert tfc.run("print(read_json('x.json'))") == f"{NEST}\n"


def test_bytes_come_as_they_are(tfc):
    Path("x").write_bytes(b"\xc3\xa9\r\n\0\xff")
    Path("empty").touch()
    code = "x = read_bytes('x')\nprint(x.dtype, x.tolist(), len(read_bytes('empty')), [ord(c) for c in decode(x)])"
    assert tfc.run(code) == "u8 [195, 169, 13, 10, 0, 255] 0 [233, 13, 10, 0, 65533]\n"


def test_chr_and_ord_agree_with_python(tfc):
    codes = [0x41, 0xE9, 0x20AC, 0x1F600]
    printed = tfc.run(f"print(*[chr(c) + str(ord(chr(c))) for c in {codes}])")
    assert printed.split() == [f"{chr(c)}{c}" for c in codes]


@pytest.mark.parametrize(
    ("function", "data", "cause"),
    [
        ("read_text", b"caf\xe9 au lait", "invalid UTF-8 byte at index 4"),
        ("read_json", b'{"a": 1,\n "b": }', "line 2, column 7"),
        ("read_json", b'{"a": 1, "a": 2}', "the key 'a' twice"),
        ("read_json", b"[" * 100_000, "nests more than 200 deep"),
        ("read_json", b"[36893488147419103232]", "more than 64 bits"),
    ],
    ids=["latin", "syntax", "repeat", "depth", "digits"],
)
def test_a_bad_file_is_named_with_the_cause(tfc, function, data, cause):
    Path("bad").write_bytes(data)
    for part in ["cannot read 'bad'", cause]:
        tfc.run(f"assert_fails(lambda: {function}('bad'), {part!r})")
