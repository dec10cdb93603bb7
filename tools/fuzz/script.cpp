// A program as a script that checks itself.

#include <fmt/ranges.h>

#include "frontend/script/binding/binding.h"
#include "frontend/script/syntax/source.h"
#include "tfc/jit.h"
#include "tools/fuzz/program.h"

namespace tfc::fuzz {
namespace {

constexpr std::string_view helpers = R"(def hashes(shape, seed):
    return reshape(pcg(arange(prod(shape)) + seed * 7919), shape).astype(i64)
def plain(x):
    return where(isnan(x), 1, x + 0)
def wrapped(index, n):
    return index.astype(i64) % n
def ramp(shape, dtype):
    return (reshape(arange(prod(shape)), shape) % 5 - 2).astype(dtype)
def compose(first, second):
    return first[0] * second[0], first[1] * second[0] + second[1]
def cuts(values, lengths):
    return minimum(offsets_from_lengths(wrapped(lengths, 7) ** 2 // 3), len(values))
)";

// Each defines `tested`, which is compiled, and `expected`, which runs op by op on the interpreter.

constexpr std::string_view in_place = R"(cells = [variable(x) for x in inputs(0)]
@jit
def update():
    ys, homes = program(*[cell.value for cell in cells]), []
    for y in ys:
        free = [c for c in cells if c.dtype == y.dtype and c.ndim == y.ndim and not any([c is h for h in homes])]
        homes.append(free[0] if free else None)
        if free:
            free[0].assign(y)
    return [y if home is None else home.value for y, home in zip(ys, homes)]
def tested(*xs):
    for cell, x in zip(cells, xs):
        cell.assign(where(True, x, x))
    return update()
expected = program
)";

constexpr std::string_view in_branch = R"(@jit
def chosen(flag, xs):
    return cond(flag > 0, lambda: program(*xs), lambda: [zeros_like(y) for y in program(*xs)])
tested, expected = lambda *xs: chosen(ones([]), xs), program
)";

constexpr std::string_view in_loop = R"(@jit
def tested(*xs):
    return loop(2, [zeros_like(y) for y in program(*xs)], lambda i, ys: program(*[where(i == 1, x, flip(x)) for x in xs]))
expected = program
)";

constexpr std::string_view batched = R"(@jit
def tested(*xs):
    return [y[1] for y in vmap(program)(*[stack([flip(x), x, x]) for x in xs])]
expected = program
)";

constexpr std::string_view losses = R"(def weights(x):
    return sin(reshape(arange(x.size), x.shape).astype(f64) + 1)
def weighed(ys):
    return sum([sum(y * weights(y)) for y in ys if y.dtype == f64]) + zeros([], f64)
def reals(xs):
    return [x for x in xs if x.dtype == f64]
def as_function_of_reals(f, xs):
    return lambda ts: f(*[ts[len(reals(xs[:k]))] if x.dtype == f64 else x for k, x in enumerate(xs)])
def gradient(f):
    return lambda *xs: grad(as_function_of_reals(f, xs))(reals(xs))
def loss(*xs):
    return weighed(program(*xs))
def forward_slope(*xs):
    return jvp(as_function_of_reals(loss, xs), reals(xs), [weights(x) for x in reals(xs)])[1]
def with_slope(gradients, slope):
    return gradients + [slope / (1 + sum([sum(abs(g)) for g in gradients]))]
def check_slope(f, slope, xs):
    h = 1e-6
    below, here, above = [as_function_of_reals(f, xs)([x + k * h * weights(x) for x in reals(xs)]) for k in [-1, 0, 1]]
    scale = 1 + abs(slope) + abs(here)
    if abs(above - 2 * here + below) < 1e-4 * h * scale:  # Otherwise there is a kink.
        assert_close(slope, (above - below) / (2 * h), rtol=0, atol=float(2e-4 * scale))
)";

constexpr std::string_view gradient = R"(by_reverse, by_forward = jit(gradient(loss)), jit(forward_slope)
def tested(*xs):
    return with_slope(by_reverse(*xs), by_forward(*xs))
def expected(*xs):
    gradients = gradient(loss)(*xs)
    if is_smooth:
        check_slope(loss, weighed(gradients), xs)
    return with_slope(gradients, weighed(gradients))
)";

constexpr std::string_view tangent = R"(@jit
def tested(*xs):
    return [forward_slope(*xs)]
def expected(*xs):
    return [weighed(gradient(loss)(*xs))]
)";

constexpr std::string_view second_loss = "first_loss = loss\nloss = lambda *xs: weighed(gradient(first_loss)(*xs))\n";

constexpr std::string_view comparison = R"(device = default_device()
for call in range({calls}):
    set_default_device('interp')
    want = expected(*inputs(call))
    set_default_device(device)
    got = tested(*inputs(call))
    set_default_device('interp')
    got = [y.to('interp') for y in got]
{invariants}    for k in range(len(want)):
        assert got[k].dtype == want[k].dtype
        assert_close(got[k], want[k], rtol=0, atol={tolerance})
set_default_device(device)
)";

std::string harness(const Program& program) {
  switch (program.use) {
    case Use::plain: return "tested, expected = jit(program), program\n";
    case Use::in_place: return std::string(in_place);
    case Use::in_branch: return std::string(in_branch);
    case Use::in_loop: return std::string(in_loop);
    case Use::vmap: return std::string(batched);
    // A long program has too many kinks for finite differences. PyTorch is its second opinion, in tools/compare.
    case Use::gradient:
      return fmt::format("{}is_smooth = {}\n{}", losses, program.is_long ? "False" : "True", gradient);
    case Use::second_gradient: return fmt::format("{}{}is_smooth = True\n{}", losses, second_loss, gradient);
    default: return fmt::format("{}{}", losses, tangent);
  }
}

std::string replaced(std::string text, std::string_view old, std::string_view replacement) {
  for (size_t at = text.find(old); at != std::string::npos; at = text.find(old, at + replacement.size()))
    text.replace(at, old.size(), replacement);
  return text;
}

std::string name_of_value(int number) { return fmt::format("v{}", number); }

/// Calls `tested` and `expected`, and judges their results.
std::string checks(const Generated& generated) {
  const Program& program = generated.program;
  std::string invariants;
  std::string tolerance = "1e-7 * (1 + float(norm(want[k], ord=inf)))";
  if (!differentiates(program.use)) {
    std::vector<double> errors;
    for (const int v : program.outputs) {
      if (is_invariant(program.statements[v].rule))
        invariants +=
            fmt::format("    assert all(got[{}]), 'the invariant {} is false'\n", errors.size(), name_of_value(v));
      errors.push_back(generated.facts[v].error);
    }
    tolerance = fmt::format("[{:.2g}][k]", fmt::join(errors, ", "));
  }
  return fmt::format(comparison, fmt::arg("calls", program.calls), fmt::arg("invariants", invariants),
                     fmt::arg("tolerance", tolerance));
}

}  // namespace

std::string_view script_helpers() { return helpers; }

std::string script_of(const Statement& statement, int number) {
  std::string text = statement.text.find("$r") == std::string::npos ? "$r = " + statement.text : statement.text;
  for (size_t i = 0; i < statement.operands.size(); ++i)
    text = replaced(text, fmt::format("${:c}", 'a' + i), name_of_value(statement.operands[i]));
  text = replaced(text, "$s", fmt::format("{}[call]", statement.shapes));
  return replaced(text, "$r", name_of_value(number));
}

std::string script_of(const Generated& generated) {
  const Program& program = generated.program;
  std::string inputs, body;
  bool deterministic = false;
  std::vector<std::string> parameters, results;
  for (int v = 0; v < std::ssize(program.statements); ++v) {
    const Statement& statement = program.statements[v];
    std::string& section = statement.rule ? body : inputs;
    section += "    " + replaced(script_of(statement, v), "\n", "\n    ") + "\n";
    if (!statement.rule) parameters.push_back(name_of_value(v));
    deterministic |= statement.rule && (statement.rule->limits & Rule::deterministic);
  }
  for (const int v : program.outputs) results.push_back(name_of_value(v));
  return fmt::format(
      "{0}\ndef inputs(call):\n{1}    return [{2}]\n\ndef program({2}):\n{3}    return [{4}]\n\n{5}\n{6}", helpers,
      inputs, fmt::join(parameters, ", "), body, fmt::join(results, ", "),
      (deterministic ? "set_deterministic(True)\n" : "") + harness(program), checks(generated));
}

std::optional<std::string> script_of(const Program& program) {
  Reference reference(program, INT64_MAX);
  for (const Statement& statement : program.statements)
    if (!reference.add(statement)) return std::nullopt;
  return script_of(Generated{program, reference.facts()});
}

std::optional<std::string> run_script(const std::string& text) {
  const Device device = default_device();
  std::optional<std::string> failure;
  try {
    script::Session(script::standard_library()).run(script::add_source("<program>", text));
  } catch (const Error& error) {
    failure = script::show_error(error);
  }
  set_default_device(device);
  set_deterministic(false);
  return failure;
}

}  // namespace tfc::fuzz
