// The masks of idle threads. A position keeps its mask, which says in which threads it is valid, even when its index
// folds to a constant.

#include "compiler/emit/kernel_writer.h"
#include "tests/compiler/schedule/work.h"

namespace tfc::test {

TEST_CASE("an index below an extent of one keeps its mask, and costs no arithmetic") {
  const ir::Graph graph;
  compiler::KernelWriter w(graph, compiler::target_for(Device::Kind::sim), 64);
  const compiler::Point point = w.bounded(w.thread() * 4 + 3, 4);
  CHECK(!w.b.graph().constant(point.mask));
  CHECK(w.mask_of(point.index) == point.mask);
  CHECK(w.b.graph().constant(w.number(point.index)) == Bits{3});

  const ir::Node& load = w.b.graph()[w.load(w.scratch(f32, 4), point.index)];
  CHECK(load.args[2] == point.mask);
  CHECK(w.b.graph().constant(w.mask_of(w.bounded(w.thread() + 4, 4).index)) == Bits{0});
}

// On `sim`, a thread that read an element without owning it would race with the store of the one that does.
TEST_CASE("idle threads read nothing of a tiny tensor that is updated in place") {
  ON_COMPILED_DEVICES();
  const auto [rows, columns] = GENERATE(table<int, int>({{1, 1}, {1, 3}, {1, 4}, {3, 1}, {1, 40}, {40, 1}}));
  CAPTURE(rows, columns);
  const auto program = [](const Tensors& in) {
    const auto round = [&](const Tensor&, const Tensors& x) {
      const Tensor product = matmul(in[1], in[2]) + x[0];
      const Tensor centred = x[1] * in[0] - max(x[1], {.axis = 1, .keepdims = true});
      return Tensors{product, centred, cumsum(x[2], {.axis = 1}) * 0.125 + x[2], flip(in[0]) - x[3]};
    };
    return loop(3, Tensors{in[0] + 1, in[0] + 2, in[0] + 3, in[0] + 4}, round);
  };
  run_checked(program, {scrambled({rows, columns}), scrambled({rows, 70}), scrambled({70, columns})});
}

TEST_CASE("idle threads beside a single row raise no check") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) {
    // An idle thread's maximum is the least integer, which is no index.
    const Tensor largest = max(in[0], {.axis = 1, .keepdims = true});
    return Tensors{in[1][largest] * in[0].astype(f32)};
  };
  for (const int columns : {5, 40, 300})
    run_checked(program, {reshape(arange(columns) % 7, {1, columns}), scrambled({7})});
}

}  // namespace tfc::test
