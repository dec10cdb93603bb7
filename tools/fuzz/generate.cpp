// Statements are drawn at random and tried at once, so a rule needs to know nothing about shapes.

#include <algorithm>
#include <cctype>

#include "tools/fuzz/program.h"

namespace tfc::fuzz {
namespace {

/// Around the widths of vectors, subgroups and tiles, with primes between.
constexpr int64_t awkward_sizes[] = {0,  1,  1,  2,  2,  3,  3,  4,   4,   5,   7,   8,    9,    13,   15,   16,   17,
                                     31, 32, 33, 48, 63, 64, 65, 127, 128, 129, 257, 1000, 1024, 1025, 4099, 70001};
constexpr DType floats[] = {f32, f32, f32, f32, f32, f64, f16, bf16};
constexpr DType integers[] = {i32, i32, i64, i64, i8, i16, u8, u16, u32, u64};
constexpr Use uses[] = {Use::plain,    Use::plain,    Use::plain,     Use::plain,           Use::plain,
                        Use::in_place, Use::in_place, Use::in_branch, Use::in_loop,         Use::vmap,
                        Use::gradient, Use::gradient, Use::gradient,  Use::second_gradient, Use::tangent};

std::string ordinary_values(DType dtype, Use use, const std::string& hashes) {
  if (dtype == bool_) return fmt::format("({} % 3 > 0)", hashes);
  if (!is_float(dtype))
    return fmt::format("({} % 17 - {}).astype({})", hashes, is_signed(dtype) ? 6 : 0, name_of(dtype));
  if (differentiates(use)) return fmt::format("({}.astype(f64) / 2 ** 30 - 2)", hashes);
  return fmt::format("(({} % 13 - 6) / 2).astype({})", hashes, name_of(dtype));
}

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

class Generator {
 public:
  Generator(uint64_t seed, const Options& options)
      : options_(options),
        random_(seed),
        program_{random_.pick(uses)},
        elements_(std::min(options.elements, random_.pick(std::array<int64_t, 5>{100, 1000, 5000, 5000, 1 << 30}))),
        reference_(program_.use, 2 * elements_) {
    for (auto& sizes : axes_) {
      sizes[0] = any_size();
      sizes[1] = random_.percent(30) ? sizes[0] : any_size();
      // A size of 1 belongs to the signature, so it would give the second call a trace of its own.
      if (sizes[0] == 1 || sizes[1] == 1) sizes.fill(1);
    }
  }

  Program run() {
    const int wanted = 1 + random_.below(options_.statements);
    for (int made = 0, tries = 0; made < wanted && tries < 10 * wanted + 20; ++tries) made += add_statement(any_rule());
    std::vector<bool> used(program_.statements.size());
    for (const Statement& statement : program_.statements)
      for (const int operand : statement.operands) used[operand] = true;
    for (int v = 0; v < std::ssize(used); ++v)
      if (program_.statements[v].rule && (!used[v] || random_.percent(10))) program_.outputs.push_back(v);
    return program_;
  }

 private:
  using Axis = std::array<int64_t, call_count>;

  int64_t any_size() {
    const int64_t size = random_.pick(awkward_sizes);
    return size <= elements_ ? size : any_size();
  }

  const Rule& any_rule() {
    for (;;) {
      const RuleGroup group = random_.pick(rule_groups());
      const bool chosen = options_.groups.empty() ? random_.below(30) < group.weight
                                                  : std::ranges::count(options_.groups, group.name) > 0;
      if (chosen) return group.rules[random_.below(group.rules.size())];
    }
  }

  bool add(Statement statement) {
    if (!reference_.add(statement)) return false;
    program_.statements.push_back(std::move(statement));
    return true;
  }

  bool add_statement(const Rule& rule) {
    Statement statement{&rule, expand(rule.text, random_)};
    for (size_t at = 0; at < rule.operands.size(); at += 3) {
      const Facts first = statement.operands.empty() ? Facts() : reference_.facts()[statement.operands[0]];
      const std::optional<int> operand = find_operand(rule.operands[at], rule.operands[at + 1], first);
      if (!operand) return false;
      statement.operands.push_back(*operand);
    }
    return add(std::move(statement));
  }

  /// Recent values are likelier, which makes long chains.
  std::optional<int> find_operand(char dtype, char shape, const Facts& first) {
    const std::vector<Facts>& known = reference_.facts();
    for (int v = static_cast<int>(known.size()) - 1; v >= 0; --v) {
      bool suits = has_dtype(dtype, known[v].dtype, first.dtype) && (known[v].error == 0 || std::islower(dtype));
      for (int call = 0; call < call_count; ++call)
        suits &= has_shape(shape, known[v].shapes[call], first.shapes[call]);
      if (suits && random_.percent(55)) return v;
    }
    const Facts facts{new_dtype(dtype, first.dtype), new_shapes(shape, first.shapes)};
    if (facts.largest_numel() > elements_ || !add(new_input(facts))) return std::nullopt;
    return static_cast<int>(known.size()) - 1;
  }

  DType new_dtype(char letter, DType first) {
    for (;;) {
      const DType real = differentiates(program_.use) ? f64 : random_.pick(floats);
      const DType dtype = random_.percent(65) ? real : random_.percent(80) ? random_.pick(integers) : bool_;
      if (has_dtype(letter, dtype, first)) return dtype;
    }
  }

  Shapes new_shapes(char letter, const Shapes& first) {
    const auto axis_of_first = [&](size_t axis) { return Axis{first[0][axis], first[1][axis]}; };
    const size_t rank = first[0].size();
    std::vector<Axis> axes;
    if (letter == '=' || letter == '~') {
      for (size_t axis = letter == '~' && random_.percent(40) ? random_.below(rank + 1) : 0; axis < rank; ++axis)
        axes.push_back(letter == '~' && random_.percent(25) ? Axis{1, 1} : axis_of_first(axis));
    } else if (letter == 'r') {
      axes = {axis_of_first(0)};
    } else if (letter == 'k') {
      axes = {axis_of_first(rank - 1), random_.pick(axes_)};
    } else {
      do {
        axes.resize(random_.pick(std::array{0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4}));
      } while (!has_shape(letter, std::vector<int64_t>(axes.size()), {}));
      for (Axis& axis : axes) axis = random_.pick(axes_);
    }
    Shapes shapes;
    for (const Axis& axis : axes)
      for (int call = 0; call < call_count; ++call) shapes[call].push_back(axis[call]);
    return shapes;
  }

  Statement new_input(const Facts& facts) {
    // The shape to fill, and the view that makes an input of it: transposed, reversed, misaligned or strided.
    using Layout = std::pair<const char*, const char*>;
    constexpr Layout layouts[] = {
        {"$s[::-1]", ".T"}, {"$s", "[::-1]"}, {"$s[:-1] + [$s[-1] + 1]", "[..., 1:]"}, {"$s + [2]", "[..., 0]"}};
    const auto [shape, view] =
        facts.shapes[0].empty() || random_.percent(80) ? Layout("$s", "") : random_.pick(layouts);
    const std::string hashes = fmt::format("hashes({}, {})", shape, random_.below(1000));
    std::string values = ordinary_values(facts.dtype, program_.use, hashes);
    if (is_integer(facts.dtype) && random_.percent(15))
      values = fmt::format("({} * 2654435761 * 40503).astype({})", hashes, name_of(facts.dtype));
    if (is_float(facts.dtype) && !differentiates(program_.use) && random_.percent(8))
      values =
          fmt::format("array([nan, inf, -inf, -0.0] + list(range(-8, 8)), {})[{} % 20]", name_of(facts.dtype), hashes);
    return {.text = values + view, .shapes = facts.shapes};
  }

  const Options& options_;
  Random random_;
  Program program_;
  int64_t elements_;
  Reference reference_;
  std::array<Axis, 4> axes_{};
};

}  // namespace

Program generate(uint64_t seed, const Options& options) { return Generator(seed, options).run(); }

Statement simple_input(const Facts& facts, Use use, int seed) {
  return {.text = ordinary_values(facts.dtype, use, fmt::format("hashes($s, {})", seed)), .shapes = facts.shapes};
}

}  // namespace tfc::fuzz
