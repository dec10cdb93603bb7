#include "tools/fuzz/builder.h"

#include <algorithm>
#include <cctype>
#include <string>
#include <utility>

namespace tfc::fuzz {
namespace {

constexpr DType integers[] = {i32, i32, i64, i64, i8, i16, u8, u16, u32, u64};

/// Small numbers, made from a tensor of 32-bit hashes. Each op rounds at most once, so all devices get the same bits.
std::string ordinary_values(DType dtype, const Program& program, const std::string& hashes) {
  if (dtype == bool_) return fmt::format("({} % 3 > 0)", hashes);
  if (!is_float(dtype))
    return fmt::format("({} % 17 - {}).astype({})", hashes, is_signed(dtype) ? 6 : 0, name_of(dtype));
  // These lie between -2 and 2 and fill their significands, so that the first product already rounds.
  if (program.is_long) return fmt::format("(({} - 2 ** 31).astype(f64) * 9.3e-10).astype({})", hashes, name_of(dtype));
  if (differentiates(program.use)) return fmt::format("({}.astype(f64) / 2 ** 30 - 2)", hashes);
  return fmt::format("(({} % 13 - 6) / 2).astype({})", hashes, name_of(dtype));
}

// The letters are those of Rule::operands, and `first` describes the statement's first operand.

bool has_dtype(char letter, DType dtype, DType first) {
  switch (std::tolower(letter)) {
    case 'f': return is_float(dtype);
    case 'i': return is_integer(dtype);
    case 'b': return dtype == bool_;
    case 'n': return dtype != bool_;
    case 's': return dtype == first;
    default: return true;
  }
}

bool has_shape(char letter, const std::vector<int64_t>& shape, const std::vector<int64_t>& first) {
  const auto stretches = [](int64_t size, int64_t to) { return size == 1 || size == to; };
  switch (letter) {
    case '*': return true;
    case '+': return !shape.empty();
    case 'm': return shape.size() >= 2;
    case '=': return shape == first;
    case '~':
      return shape.size() <= first.size() && std::equal(shape.rbegin(), shape.rend(), first.rbegin(), stretches);
    case 'r': return shape.size() == 1 && shape[0] == first[0];
    case 'k': return shape.size() == 2 && shape[0] == first.back();
    default: return shape.size() == letter - '0';
  }
}

}  // namespace

ProgramBuilder::ProgramBuilder(Random& random, Program empty, int64_t elements)
    : random_(random), program_(std::move(empty)), elements_(elements), reference_(program_, 2 * elements) {}

bool ProgramBuilder::add(Statement statement) {
  if (!reference_.add(statement)) return false;
  program_.statements.push_back(std::move(statement));
  return true;
}

bool ProgramBuilder::add_statement(const Rule& rule) {
  Statement statement{&rule, expand(rule.text, random_)};
  for (size_t at = 0; at < rule.operands.size(); at += 3) {
    const ValueFacts first = statement.operands.empty() ? ValueFacts() : facts()[statement.operands[0]];
    const std::optional<int> operand =
        find_operand(rule.operands[at], rule.operands[at + 1], first, statement.operands.size());
    if (!operand) return false;
    statement.operands.push_back(*operand);
  }
  return add(std::move(statement));
}

Generated ProgramBuilder::finish() {
  if (program_.statements.empty()) program_.use = Use::plain;
  std::vector<bool> used(program_.statements.size());
  for (const Statement& statement : program_.statements)
    for (const int operand : statement.operands) used[operand] = true;
  for (int v = 0; v < std::ssize(used); ++v) {
    const Rule* rule = program_.statements[v].rule;
    if (rule && (!used[v] || is_invariant(rule) || random_.percent(10))) program_.outputs.push_back(v);
  }
  return {program_, facts()};
}

std::optional<int> ProgramBuilder::find_operand(char dtype, char shape, const ValueFacts& first, size_t position) {
  const std::vector<ValueFacts>& known = facts();
  std::vector<int> suitable;
  for (int v = static_cast<int>(known.size()) - 1; v >= 0; --v) {
    bool suits = has_dtype(dtype, known[v].dtype, first.dtype) && (known[v].error == 0 || std::islower(dtype));
    for (int call = 0; call < call_count; ++call) suits &= has_shape(shape, known[v].shapes[call], first.shapes[call]);
    if (suits) suitable.push_back(v);
  }
  if (const std::optional<int> chosen = choose_operand(suitable, position)) return chosen;
  const ValueFacts input{new_dtype(dtype, first.dtype), new_shapes(shape, first.shapes)};
  if (input.largest_numel() > elements_ || !add(new_input(input))) return std::nullopt;
  return static_cast<int>(known.size()) - 1;
}

DType ProgramBuilder::new_dtype(char letter, DType first) {
  // The first operand may have been cast to a float that this program never draws.
  if (std::tolower(letter) == 's') return first;
  for (;;) {
    const DType real = differentiates(program_.use) ? f64 : any_float();
    DType dtype = real;
    if (!random_.percent(65)) dtype = random_.percent(80) ? random_.pick(integers) : bool_;
    if (has_dtype(letter, dtype, first)) return dtype;
  }
}

Shapes ProgramBuilder::new_shapes(char letter, const Shapes& first) {
  const auto axis_of_first = [&](size_t axis) { return Axis{first[0][axis], first[1][axis]}; };
  const size_t rank = first[0].size();
  std::vector<Axis> axes;
  if (letter == '=' || letter == '~') {
    // A shape that broadcasts may lack leading axes, and may have 1 for any size.
    const bool broadcasts = letter == '~';
    const size_t first_axis = broadcasts && random_.percent(40) ? random_.below(rank + 1) : 0;
    for (size_t axis = first_axis; axis < rank; ++axis)
      axes.push_back(broadcasts && random_.percent(25) ? Axis{1, 1} : axis_of_first(axis));
  } else if (letter == 'r') {
    axes = {axis_of_first(0)};
  } else if (letter == 'k') {
    axes = {axis_of_first(rank - 1), any_axis()};
  } else {
    axes = any_shape([&](size_t wanted) { return has_shape(letter, std::vector<int64_t>(wanted), {}); });
  }
  Shapes shapes;
  for (const Axis& axis : axes)
    for (int call = 0; call < call_count; ++call) shapes[call].push_back(axis[call]);
  return shapes;
}

Statement ProgramBuilder::new_input(const ValueFacts& facts) {
  // The shape to fill, and the view that makes an input of it: transposed, reversed, misaligned or strided.
  using Layout = std::pair<const char*, const char*>;
  constexpr Layout layouts[] = {
      {"$s[::-1]", ".T"}, {"$s", "[::-1]"}, {"$s[:-1] + [$s[-1] + 1]", "[..., 1:]"}, {"$s + [2]", "[..., 0]"}};
  const auto [shape, view] = facts.shapes[0].empty() || random_.percent(80) ? Layout("$s", "") : random_.pick(layouts);
  const std::string hashes = fmt::format("hashes({}, {})", shape, random_.below(1000));
  std::string values = ordinary_values(facts.dtype, program_, hashes);
  if (is_integer(facts.dtype) && random_.percent(15))
    values = fmt::format("({} * 2654435761 * 40503).astype({})", hashes, name_of(facts.dtype));
  if (is_float(facts.dtype) && !differentiates(program_.use) && !program_.is_long && random_.percent(8))
    values =
        fmt::format("array([nan, inf, -inf, -0.0] + list(range(-8, 8)), {})[{} % 20]", name_of(facts.dtype), hashes);
  return {.text = values + view, .shapes = facts.shapes};
}

Generated generate(uint64_t seed, const Options& options) {
  return options.is_long ? generate_long(seed, options) : generate_short(seed, options);
}

Statement simple_input(const ValueFacts& facts, const Program& program, int seed) {
  return {.text = ordinary_values(facts.dtype, program, fmt::format("hashes($s, {})", seed)), .shapes = facts.shapes};
}

}  // namespace tfc::fuzz
