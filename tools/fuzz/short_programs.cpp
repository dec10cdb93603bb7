// Short programs try every rule, dtype and awkward size. Their inputs have few bits, so most results are exact.

#include <algorithm>

#include "tools/fuzz/builder.h"

namespace tfc::fuzz {
namespace {

/// Around the widths of vectors, subgroups and tiles, with primes between.
constexpr int64_t awkward_sizes[] = {0,  1,  1,  2,  2,  3,  3,  4,   4,   5,   7,   8,    9,    13,   15,   16,   17,
                                     31, 32, 33, 48, 63, 64, 65, 127, 128, 129, 257, 1000, 1024, 1025, 4099, 70001};
constexpr DType floats[] = {f32, f32, f32, f32, f32, f64, f16, bf16};
constexpr Use uses[] = {Use::plain,    Use::plain,    Use::plain,     Use::plain,           Use::plain,
                        Use::in_place, Use::in_place, Use::in_branch, Use::in_loop,         Use::vmap,
                        Use::gradient, Use::gradient, Use::gradient,  Use::second_gradient, Use::tangent};

class ShortBuilder : public ProgramBuilder {
 public:
  ShortBuilder(Random& random, Use use, int64_t elements) : ProgramBuilder(random, {use}, elements) {
    for (auto& sizes : axes_) {
      sizes[0] = any_size();
      sizes[1] = random_.percent(30) ? sizes[0] : any_size();
      // A size of 1 belongs to the signature, so it would give the second call a trace of its own.
      if (sizes[0] == 1 || sizes[1] == 1) sizes.fill(1);
    }
  }

  Generated run(const Options& options) {
    const int wanted = 1 + random_.below(options.statements);
    for (int made = 0, tries = 0; made < wanted && tries < 10 * wanted + 20; ++tries)
      made += add_statement(any_rule(rule_groups(), options.groups, random_));
    return finish();
  }

 private:
  int64_t any_size() {
    const int64_t size = random_.pick(awkward_sizes);
    return size <= elements_ ? size : any_size();
  }

  /// Recent values are likelier, which makes long chains.
  std::optional<int> choose_operand(const std::vector<int>& suitable, size_t) override {
    for (const int v : suitable)
      if (random_.percent(55)) return v;
    return std::nullopt;
  }

  DType any_float() override { return random_.pick(floats); }
  Axis any_axis() override { return random_.pick(axes_); }

  std::vector<Axis> any_shape(FunctionRef<bool(size_t)> rank_suits) override {
    std::vector<Axis> axes;
    do {
      axes.resize(random_.pick(std::array{0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4}));
    } while (!rank_suits(axes.size()));
    for (Axis& axis : axes) axis = any_axis();
    return axes;
  }

  std::array<Axis, 4> axes_{};
};

}  // namespace

Generated generate_short(uint64_t seed, const Options& options) {
  Random random(seed);
  const Use use = random.pick(uses);
  const int64_t elements =
      std::min(options.elements, random.pick(std::array<int64_t, 5>{100, 1000, 5000, 5000, 1 << 30}));
  return ShortBuilder(random, use, elements).run(options);
}

}  // namespace tfc::fuzz
