"""Random nests of branches, loops and jumps must do under jit what they do on the host."""

import os
import random

import pytest

SEEDS = range(int(os.environ.get("TFC_TEST_SCRIPTS", "60")))
DEVICES = ["interp", "interp", "cpu", "interp", "sim"]

# All of these are linear in x while no element crosses 2, so that a difference gives the exact slope.
VECTORS = ["x", "x * 2", "y", "y + t", "x + c", "-y", "pair[0]", "table['a']", "(x if c % 2 == 0 else y)"]
NUMBERS = ["1.0", "2"]
# Their sizes depend on data.
SELECTIONS = ["x[x > 2]", "y[x < 2] * 2"]
# Their shape, dtype or structure differs from that of VECTORS. The first four are tensors.
MISMATCHED = ["x[:2]", "x[:, None]", "sum(x)", "x.astype(f32)", "(x, x)", "None"]


class Program:
    """The text of a random `f(x, c)`, whose branches and trip counts depend on the integer `c`.

    `results` lists the expressions that it may return or assign to a scratch name, and `states` those for `z`.
    In the methods, `counters` names the integers in scope, and `loops` has "traced" or "host" for each enclosing loop.
    """

    start = ("y = z = x + 1", "t = sum(x) * 0", "pair = (x, 1)", "table = {'a': x}")

    def __init__(self, seed, results, states):
        self.random = random.Random(seed)
        self.results, self.states = results, states
        self.max_depth = self.random.choice([3, 3, 5])
        body = [*self.start, *self.block(["c"], []), *self.block(["c"], [])]
        body.append("return " + self.random.choice([self.result([]), "y + t", "z"]))
        self.text = "\n".join(["def f(x, c):", *indented(body)]) + "\nx = arange(5, dtype=f64) + 0.25\n"

    def result(self, loops):
        """A size that data decide cannot leave a traced loop."""
        return self.random.choice([r for r in self.results if "traced" not in loops or r not in SELECTIONS])

    def condition(self, counters):
        terms = self.random.sample(counters, self.random.randint(1, len(counters)))
        return f"({' + '.join(terms)}) % {self.random.randint(2, 4)} == {self.random.randint(0, 1)}"

    def block(self, counters, loops, depth=0, jump_chance=0.0):
        lines = []
        for _ in range(self.random.randint(1, 3 if self.max_depth == 3 else 2)):
            kind = self.random.random() if depth < self.max_depth else 1
            if kind < 0.4:
                lines += self.branch(counters, loops, depth + 1)
            elif kind < 0.6:
                lines += self.loop(counters, loops, depth + 1)
            else:
                lines += self.assignment(loops)
        if self.random.random() < jump_chance:
            jumps = [f"return {self.result(loops)}"]
            if loops:
                jumps += ["break", "continue"]
            lines.append(self.random.choice(jumps))
        return lines

    def branch(self, counters, loops, depth):
        words = ["if", *["elif"] * self.random.choice([0, 0, 0, 0, 1, 2])]
        heads = [f"{word} {self.condition(counters)}:" for word in words] + ["else:"] * self.random.choice([0, 0, 1])
        lines = []
        for head in heads:
            lines += [head, *indented(self.block(counters, loops, depth, jump_chance=0.6))]
        return lines

    def loop(self, counters, loops, depth):
        i = f"i{depth}"
        kind = self.random.choice(["traced", "traced", "host"])
        body = self.block([*counters, i], [*loops, kind], depth, jump_chance=0.1)
        if kind == "host":
            return [f"for {i} in range(2):", *indented(body)]
        if self.random.random() < 0.3:
            return [f"{i} = c % 2", f"while {i} < 2:", *indented([f"{i} += 1", *body])]
        return [f"for {i} in loop({self.random.choice(['c % 3', '2'])}):", *indented(body)]

    def assignment(self, loops):
        vector, state, result = self.random.choice(VECTORS), self.random.choice(self.states), self.result(loops)
        scratch = f"scratch{self.random.getrandbits(32)}" if result in SELECTIONS else "scratch"
        return self.random.choice(
            [
                [f"y = {vector}"],
                ["t += sum(y) * 0.5"],
                [f"z = {state}"],
                ["t += sum(z) + len(z)"],
                ["y = z"],
                [f"y[1] = ({vector})[0]"],
                [f"pair = ({vector}, pair[1] + 1)", "t += pair[1]"],
                [f"table['a'] = {vector}"],
                [f"{scratch} = {result}", f"t += sum(ones([], f64) * {scratch})"],
                [f"unread = {self.random.choice(MISMATCHED)}"],
            ]
        )


class AliasingProgram(Program):
    """Gives lists and dicts several names, and changes them in place, also in a function with a traced `return`."""

    start = (
        "y = z = x + 1",
        "t = sum(x) * 0",
        "a, b, d = [x, x * 2], [x * 3, x * 4], [x * 5, x * 6]",
        "nest = {'p': b, 'q': [x * 7, x * 8]}",
        "def put(into, v, skip):",
        "    if skip: return",
        "    into[0] = v",
    )
    lists = ("a", "b", "d", "nest['p']", "nest['q']")

    def __init__(self, seed):
        # A few kinds of statement in each program, or nearly all would be refused.
        self.kinds = random.Random(-seed).sample(range(8), 2)
        super().__init__(seed, ["y + t", "y + t + a[0]", "t + b[1]", "t + nest['p'][0]", "t + d[0]"], [])

    def assignment(self, loops):
        one, other = self.random.sample(self.lists, 2)
        item, vector = self.random.randrange(2), self.random.choice(["x + t", "y * 0.5", "x + c"])
        kinds = [
            f"{one} = {other}",
            f"{one}, {other} = {other}, {one}",
            f"{one} = [{vector}, {other}[0]]",
            f"{one} = {one} if c % 3 == 1 else {other}",
            f"put({one}, {vector}, c % 2 == 0)",
            f"{one}[{item}][1] = t",
            self.random.choice(
                [f"{one}.reverse()", f"{one}.insert(0, {one}.pop())", f"t += 1 if {one} is {other} else 2"]
            ),
            f"for each in [{one}, {other}]: each[{item}] = {vector}",
        ]
        plain = [f"{one}[{item}] = {vector}", f"t += sum({one}[{item}]) * 0.125"]
        return [self.random.choice(plain + [kinds[kind] for kind in self.kinds])]


def indented(lines):
    return ["    " + line for line in lines]


# A number takes the shape of the other paths' values.
CHECK_VALUES = """
compiled = jit(f)
for c in range(7):
    got, want = compiled(x, array(c)), f(x, c)
    assert_close(got, ones([5], f64) * want if isinstance(want, (int, float)) and len(array(got).shape) else want)
"""
CHECK_GRADIENTS = """
total = lambda x, c: sum(f(x, c))
slope = jit(lambda x, c: sum(grad(lambda v: total(v, c))(x)))
for c in range(7):
    assert_close(slope(x, array(c)), (total(x + 0.5, c) - total(x, c)) * 2)
"""
CHECK_VMAP = """
assert_close(jit(lambda x, cs: vmap(lambda c: sum(f(x, c)))(cs))(x, arange(7)), [sum(f(x, c)) for c in range(7)])
"""
CHECK_UNLESS_REFUSED = """\
compiled = jit(f)
for c in range(7):
    got = compiled(x, array(c))
    print('ran')
    assert_close(got, f(x, c))
    assert got.shape == f(x, c).shape
    print('right')
"""


@pytest.mark.parametrize("seed", SEEDS)
def test_paths_that_agree_are_right(tfc, seed):
    results, checks = [
        (VECTORS + NUMBERS, CHECK_VALUES),
        (VECTORS, CHECK_VALUES + CHECK_GRADIENTS + CHECK_VMAP),
        (VECTORS + SELECTIONS, CHECK_VALUES + CHECK_GRADIENTS + CHECK_VMAP),
    ][seed % 3]
    text = Program(seed, results, VECTORS).text + checks
    done = tfc("run", "--device", DEVICES[seed % len(DEVICES)], "-e", text)
    assert done.returncode == 0, text + done.stderr


def check_right_or_refused(tfc, programs):
    """An error is allowed, unless it comes between "ran" and "right", where it means a wrong result."""
    accepted = 0
    for program in programs:
        text = program.text + CHECK_UNLESS_REFUSED
        done = tfc("run", "--device", "interp", "-e", text)
        assert done.returncode in (0, 1) and not done.stdout.endswith("ran\n"), text + done.stderr
        accepted += done.returncode == 0
    assert accepted > 0


def test_paths_that_disagree_are_right_or_refused(tfc):
    results_and_states = [
        (VECTORS + MISMATCHED[:4], VECTORS),
        (VECTORS, VECTORS * 2 + MISMATCHED[:4] + SELECTIONS),
    ]
    check_right_or_refused(tfc, (Program(seed, *results_and_states[seed % 2]) for seed in SEEDS))


def test_lists_with_several_names_are_right_or_refused(tfc):
    check_right_or_refused(tfc, map(AliasingProgram, SEEDS))
