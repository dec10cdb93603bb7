"""Each mistake in a script gets one message, with its line and column."""

import pytest


def test_underlines_the_expression(tfc):
    assert tfc.error("def f(x, w, b):\n    return x @ w + b\nf(ones([128, 64]), ones([32, 10]), 1)").splitlines() == [
        "bad.tfc:2:14: error: matmul needs equal inner sizes, but got f32[128, 64] and f32[32, 10]",
        "    return x @ w + b",
        "           ~~^~~",
    ]


def test_the_caret_counts_characters_and_tabs(tfc):
    assert tfc.error("if 1:\n\tx = 'é' + oops").splitlines()[1:] == ["\tx = 'é' + oops", "\t          ^~~~"]


def traced(body):
    """A script that calls `f(x, c)` under jit. The body starts on line 3, and is indented by two spaces."""
    return f"@jit\ndef f(x, c):\n  {body}\nf(ones([2]), array(0))"


TWO_SHAPES = "    if c > 1: return x[0]\n    return x\n"
# Each has a script, the line and column of its error, and a part of the message.
MISTAKES = [
    ("x = (1,\n2", "1:5", "'(' is never closed"),
    ("x = [1)", "1:7", "')' does not match the '['"),
    ("x = 'abc", "1:6", "never closed"),
    ("x = 1 +", "1:8", "expected an expression, but found the end of the line"),
    ("if 1\n  pass", "1:5", "expected ':'"),
    ("if 1:\npass", "2:1", "expected an indented block"),
    ("if 1:\n    a = 1\n  b = 2", "3:3", "matches no outer block"),
    ("  a = 1", "1:3", "found an indented line"),
    ("x = 12ab", "1:5", "is not a number"),
    ("x = 99999999999999999999", "1:5", "does not fit in 64 bits"),
    ("x = $", "1:5", "unexpected character '$'"),
    ("x = “a”", "1:5", "ASCII"),
    ("f(x) = 1", "1:1", "cannot be assigned to"),
    ("class A: pass", "1:1", "scripts have no 'class'"),
    ("break", "1:1", "outside a loop"),
    ("return", "1:1", "outside a function"),
    ("print(f'a {oops} b')", "1:12", "unknown name 'oops'"),
    ("print(f'{1')", "1:9", "no partner"),
    ("print(f'{1.5:d}')", "1:7", "cannot be formatted"),
    ("zeors([2])", "1:1", "did you mean 'zeros'?"),
    ("ones([2]).shpae", "1:11", "did you mean 'shape'?"),
    ("sum(ones([2]), axes=0)", "1:1", "did you mean 'axis'?"),
    ("sum(ones([2]), 0, True)", "1:1", "'keepdims' goes by keyword"),
    ("zeros([2], 'x')", "1:1", "zeros needs a dtype for 'dtype', but got 'x'"),
    ("{'alpha': 1}['alpah']", "1:13", "did you mean 'alpha'?"),
    ("def f(a): pass\nf()", "2:1", "f needs a value for 'a'"),
    ("def f(a): pass\nf(1, a=2)", "2:1", "got 'a' twice"),
    ("n = 0\ndef f(): n += 1\nf()", "2:10", "makes it local"),
    ("a, b = 1, 2, 3", "1:1", "expected 2 values to unpack, but got 3"),
    ("[1][1]", "1:4", "index 1 is out of range for a list of length 1"),
    ("(1,)[0] = 2", "1:5", "a tuple cannot be changed"),
    ("1 + 'a'", "1:3", "'+' does not work on int and str"),
    ("assert 1 > 2", "1:10", "assertion failed: 1 > 2"),
    ("assert False, f'{1 + 1} bad'", "1:8", "assertion failed: 2 bad"),
    ("import nowhere", "1:8", "there is no script 'nowhere.tfc'"),
    ("if ones([2]): pass", "1:4", "use any or all"),
    ("arange(3)[5]", "1:10", "out of range"),
    ("ones([2]) + ones([3])", "1:11", "f32[2]"),
    ("x = ones([2])\ndef f(): x[0] = 5\nf()", "2:11", "make it a variable"),
    ("assert_equal(arange(3), [0, 1, 5])", "1:1", "got 2 at [2], but wanted 5; 1 of 3"),
    ("assert_equal(zeros([1]), [0, 0])", "1:1", "got f32[1], but wanted f32[2]"),
    ("assert_close(ones([]), 1.001)", "1:1", "wanted 1.001"),
    ("assert_close(1.0, nan)", "1:1", "wanted nan"),
    ("assert_fails(lambda: 1)", "1:1", "there was none"),
    ("@jit\ndef f(x, i):\n  return x[i]\nprint(f(ones([3]), arange(5)))", "3:11", "out of range"),
    ("@jit\ndef f(x):\n  assert all(x > 0), 'positive'\n  return x\nf(zeros([2]))", "3:10", "positive"),
    ("@jit\ndef f(x: f32[n, 3]): return x\nf(ones([2, 2]))", "3:1", "f32[2, 2]"),
    ("@jit\ndef f(x):\n  if x > 0:\n    y = 1\n  return y\nf(1)", "5:10", "only some paths"),
    ("@jit\ndef f(x):\n  if x > 0:\n    return x, x\n  return x\nf(1)", "2:5", "same kind of value"),
    ("@jit\ndef f(n):\n  a = []\n  for i in range(n): a.append(i)\nf(2)", "4:24", "cannot be changed"),
    ("@jit\ndef f(n):\n  a = 0\n  for i in range(n): a = (a, a)\nf(2)", "4:12", "another form"),
    ("@jit\ndef f(x):\n  if x > 0: pass\nf(ones([2]))", "3:8", "use any, all or where"),
    (traced("y = 0.0\n  if c: y = x[x > 0]\n  return y"), "5:10", "f32[?] on one path"),
    (traced("if c: return x[x > 0]\n  return 0.0"), "2:5", "f32[?] on the other"),
    (traced("if c: return x[x > 0]\n  if c < 0: return x[:1]\n  return x"), "2:5", "f32[1] on the other"),
    (traced("for i in loop(c): return x[x > i]\n  return x"), "2:5", "cannot leave a traced loop"),
    (traced("y = 0.0\n  for i in loop(c): y = x[x > i]\n  return y"), "5:10", "must keep the type"),
    (traced("for i in loop(2): x = x[x > 9]\n  return x"), "3:12", "changes that of 'x'"),
    (traced("y = x[x > 9]\n  if c: x = y\n  return x"), "4:6", "only if data decide it inside a branch"),
    (traced("for i in loop(2): x = [x, x][i]"), "3:31", "count with `range`, or `stack` the items"),
    (traced("for v in x[x > 0]: pass"), "3:13", "this one depends on data"),
    (traced("return vmap(lambda v: x[x > 9] if v else x)(arange(2))"), "3:34", "cannot differ within a batch"),
    # What a round changes may be seen in the next through a copy, or through its shape alone.
    (traced("w = x\n  for i in loop(c): w = x; x = sum(x * 0)\n  return w"), "4:12", "cannot carry 'x'"),
    (traced("w = z = x\n  for i in loop(c): w = z; z = x[0]\n  return w"), "4:12", "cannot carry 'z'"),
    (traced("n = 0\n  for i in loop(c): n += len(x); x = ones([9])\n  return n"), "4:12", "cannot carry 'x'"),
    (traced("a = b = [x]\n  if c: a[0] = -x; x = b[0]\n  return x"), "4:25", "under another name"),
    # Paths that disagree stay an error, though they are in a loop or both arms have them.
    (traced("for i in loop(c):\n    if i: return x\n    if c: return x[0]\n  return x"), "2:5", "on one path"),
    (traced("if c > 1: y = x if c else x[0]\n  return x"), "3:19", "on one path"),
    (traced(f"if c:\n{TWO_SHAPES}  elif c < 0:\n{TWO_SHAPES}  return x"), "2:5", "on one path"),
]


@pytest.mark.parametrize("code, place, message", MISTAKES)
def test_names_cause_and_place(tfc, code, place, message):
    lines = tfc.error(code).splitlines()
    assert lines[0].startswith(f"bad.tfc:{place}: error: ")
    assert message in lines[0]
    assert len(lines) == 3


PAST_A_LIMIT = {
    "brackets": ("x = " + "(" * 10**5, "nest more than 200"),
    "signs": ("x = " + "-" * 10**5 + "1", "nests more than 200"),
    "powers": ("x = " + "1 ** " * 10**5 + "1", "nests more than 200"),
    "lambdas": ("x = " + "lambda: " * 10**5 + "1", "nests more than 200"),
    "blocks": ("".join(" " * i + "if 1:\n" for i in range(300)), "nests more than 200"),
    "chain": ("x = " + "1 + " * 10**5 + "1", "nest too deeply"),
    "recursion": ("def f(): f()\nf()", "calls nest more than 1000"),
    "recursion through jit": ("def f(x): return jit(f)(x)\nf(1)", "calls nest more than 1000"),
    "graph": ("def f(x):\n  while True: x = sin(x)\njit(f)(ones([2]))", "at most 1000000 ops"),
    "traced nesting": ("def f(x):\n  return f(x - 1) if x > 0 else x\njit(f)(1.0)", "nest more than 200"),
    "rank": ("ones([1] * 33)", "at most 32 axes"),
    "list": ("[0] * 10 ** 12", "at most 10000000 items"),
    "range": ("list(range(10 ** 15))", "at most 10000000 items"),
    "comprehension": ("[i for i in range(10 ** 15)]", "at most 10000000 items"),
    "doubled list": ("x = [0]\nwhile True: x += x", "at most 10000000 items"),
    "dict": ("{i: i for i in range(10 ** 15)}", "at most 10000000 items"),
    "string": ("'ab' * 10 ** 12", "at most 256 MiB"),
    "joined string": ("'a' * 2 ** 28 + 'b'", "at most 256 MiB"),
    "progress": ("f = []\nfor i in range(300000): f = progress(f)\nfor x in f: pass", "nest too deeply"),
    "integer": ("2 ** 10 ** 15", "128 bits"),
    "width": ("f'{1:99999999999}'", "at most 4 digits"),
    "circle": ("x = []\nx.append(x)\nprint(x)", "holds itself"),
    "file": ("#" * (9 << 20), "larger than the 8 MiB"),
}


@pytest.mark.parametrize("kind", PAST_A_LIMIT)
def test_refuses_what_is_past_a_limit(tfc, kind):
    code, message = PAST_A_LIMIT[kind]
    assert message in tfc.error(code).splitlines()[0]


def test_a_product_of_integers_has_all_of_128_bits(tfc):
    fitting = ["-(2**63) * 2**64", "2**64 * -(2**63)", "(2**126 - 1 + 2**126) * -1", "-3 * -5", "0 * -7"]
    assert tfc.run(f"print({', '.join(fitting)})").split() == [str(eval(code)) for code in fitting]
    for code in ["2**63 * 2**64", "(-2) ** 127 * -1", "(-(2**63) - 1) * 2**64", "2**64 * 2**64"]:
        assert "128 bits" in tfc.error(code)
