// Long programs compute with a few inputs of one shape and dtype. So values have several uses, and the compiler has to
// choose between storing a value and computing it again, in another kernel or beside other ops.

#include <algorithm>
#include <bit>
#include <string>

#include "tools/fuzz/builder.h"

namespace tfc::fuzz {
namespace {

constexpr int fewest_statements = 10;
constexpr int most_statements = 40;
constexpr DType long_floats[] = {f32, f32, f32, f32, f32, f32, f32, f64, f16, bf16};
constexpr Use other_uses[] = {Use::in_place, Use::in_branch, Use::in_loop, Use::vmap,
                              Use::gradient, Use::gradient,  Use::tangent};

/// Small programs also get a statement of a short program now and then. `interp` is slow on some of those.
constexpr int64_t most_elements_for_any_rule = 1000;
const std::vector<std::string> borrowed_groups = {"elementwise", "views",   "reductions", "scans",
                                                  "indexing",    "control", "transforms"};

/// From 1 to `most`, with each number of bits as likely as any other.
int64_t log_uniform(int64_t most, Random& random) {
  for (;;) {
    const int64_t power_of_two = int64_t{1} << random.below(std::bit_width(static_cast<uint64_t>(most)));
    const int64_t number = power_of_two + random.below(power_of_two);
    if (number <= most) return number;
  }
}

/// Sizes whose product is at most `elements`, and near it.
std::vector<Axis> shape_of_about(int64_t elements, int calls, Random& random) {
  std::vector<int64_t> sizes(random.pick(std::array{1, 2, 2, 2, 2, 2, 2, 3}));
  int64_t remaining = elements;
  for (size_t axis = 1; axis < sizes.size(); ++axis) {
    sizes[axis] = log_uniform(remaining, random);
    if (random.percent(20)) sizes[axis] = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(sizes[axis])));
    remaining /= sizes[axis];
  }
  sizes[0] = remaining;

  std::vector<Axis> shape;
  for (const int64_t size : sizes) {
    // A size of 1 belongs to the signature, so it must not appear in the second call alone.
    const bool changes = calls > 1 && size > 3 && random.percent(70);
    shape.push_back({size, changes ? size - 1 - random.below(size / 2) : size});
  }
  return shape;
}

class LongBuilder : public ProgramBuilder {
 public:
  LongBuilder(Random& random, const Program& empty, int64_t elements)
      : ProgramBuilder(random, empty, elements),
        dtype_(random.pick(long_floats)),
        shape_(shape_of_about(elements, empty.calls, random)) {}

  Generated run() {
    const int wanted = fewest_statements + random_.below(most_statements - fewest_statements + 1);
    for (int made = 0; made < wanted;) made += add_statement(next_rule());
    return finish();
  }

 private:
  const Rule& next_rule() {
    const bool may_borrow = elements_ <= most_elements_for_any_rule && !differentiates(program_.use);
    if (may_borrow && random_.percent(4)) return any_rule(rule_groups(), borrowed_groups, random_);
    return any_rule(long_rule_groups(), {}, random_);
  }

  int uses_of(int value) const {
    int uses = 0;
    for (const Statement& statement : program_.statements)
      uses += static_cast<int>(std::ranges::count(statement.operands, value));
    return uses;
  }

  std::optional<int> choose_operand(const std::vector<int>& suitable, size_t position) override {
    const int new_input_percent = facts().size() < 6 ? 35 : 2;
    if (random_.percent(new_input_percent)) return std::nullopt;

    std::vector<int> candidates;
    for (const int v : suitable) {
      if (is_invariant(program_.statements[v].rule)) continue;
      // The first operand decides the result's shape. If that were often a reduced one, the program would dwindle.
      const bool is_reduced = facts()[v].largest_numel() < facts()[0].largest_numel();
      if (position > 0 || !is_reduced || random_.percent(15)) candidates.push_back(v);
    }
    if (candidates.empty()) return std::nullopt;
    // A value that nothing uses becomes an output, and is then stored rather than computed again.
    for (const int v : candidates)
      if (uses_of(v) == 0 && random_.percent(50)) return v;
    return random_.pick(candidates);
  }

  DType any_float() override { return dtype_; }
  Axis any_axis() override { return random_.percent(50) ? shape_.back() : Axis{3, 3}; }

  std::vector<Axis> any_shape(FunctionRef<bool(size_t)> rank_suits) override {
    if (rank_suits(shape_.size())) return shape_;
    std::vector<Axis> axes;
    while (!rank_suits(axes.size())) axes.push_back(any_axis());
    return axes;
  }

  DType dtype_;
  std::vector<Axis> shape_;
};

}  // namespace

Generated generate_long(uint64_t seed, const Options& options) {
  Random random(seed);
  Program program{.is_long = true};
  if (random.percent(25)) program.use = random.pick(other_uses);
  if (options.only_gradients) program.use = Use::gradient;
  program.calls = random.percent(10) ? call_count : 1;
  // Tensors of a few elements are the short programs' work.
  int64_t elements = 0;
  while (elements < std::min<int64_t>(options.elements, 8)) elements = log_uniform(options.elements, random);
  return LongBuilder(random, program, elements).run();
}

}  // namespace tfc::fuzz
