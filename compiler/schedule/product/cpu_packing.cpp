#include "compiler/schedule/product/cpu_packing.h"

#include <algorithm>

#include "compiler/schedule/tile_copy.h"

namespace tfc::compiler {

using namespace ir;

Value factor_of(ElementEmitter& e, const CpuProduct& product, const ProductSide& side, const Size& member,
                const Size& index, const Size& step) {
  const auto element = [&](const Size& depth) {
    return operand_element(e, side.layout, member, index, depth, product.sizes.accumulator);
  };
  if (!product.fields) return element(step);
  Builder& b = e.b;
  const int64_t bits = 32 / product.terms;
  Value word = b.constant(u32, 0);
  for (int64_t term = 0; term < product.terms; ++term) {
    const Value value = element(step * product.terms + term);
    const Value field = *product.fields == bf16
                            ? b.apply(Op::shr, b.bitcast(value, u32), b.constant(u32, 16))
                            : b.apply(Op::bit_and, b.cast(value, u32), b.constant(u32, (Bits{1} << bits) - 1));
    word = b.apply(Op::bit_or, word, b.apply(Op::shl, field, b.constant(u32, term * bits)));
  }
  return word;
}

bool is_constant(const Context& context, const ProductSide& side) {
  const Graph& graph = context.graph;
  const auto is_fixed = [](const Sizes& sizes) { return std::ranges::all_of(sizes, &Size::is_constant); };
  Value v = side.layout.value;
  for (; !context.placement.loaded[v]; v = graph[v].args[0]) {
    const Node& node = graph[v];
    if ((!is_affine_view(node.op) && node.op != Op::cast) || !is_fixed(node.type.shape) || !is_fixed(node.sizes))
      return false;
  }
  const Parameter* parameter = context.parameter(v);
  // A view that repeats elements would make the packed copy larger than the constant.
  const Size elements = graph.type(side.layout.value).numel();
  return parameter && parameter->is_constant && elements != 0 && proves_at_most(elements, graph.type(v).numel());
}

PackedConstant::PackedConstant(const Problem& problem, const CpuProduct& product, const ProductSide& side)
    : problem_(problem),
      product_(product),
      side_(side),
      lanes_(problem.target.subgroup_size),
      vectors_(ceil_div(side.extent, lanes_)),
      steps_(ceil_div(product.sizes.k, product.terms * lanes_) * lanes_),
      dtype_(product.fields ? u32 : side.layout.exact_dtype) {}

Launch PackedConstant::pack() const {
  ElementEmitter e(problem_.context, static_cast<int>(lanes_));
  const Buffer packed = e.scratch(dtype_, length());
  const Size groups = product_.sizes.batch * vectors_, group = e.group(groups);
  const Sizes index = unflatten(group, Sizes{product_.sizes.batch, vectors_});
  copy_tile(
      e, {.rows = steps_, .columns = lanes_, .transposes = side_.runs_along_depth()},
      [&](const Size& step, const Size& lane) {
        return factor_of(e, product_, side_, index[0], index[1] * lanes_ + lane, step);
      },
      [&](const Size& step, const Size& lane, Value value) {
        e.store(packed, {(group * steps_ + step) * lanes_ + lane, no_value}, e.b.cast(value, dtype_));
      });
  Launch launch = e.finish(groups, "packing: a product's constant operand");
  launch.bytes = length() * 2 * size_of(dtype_);
  launch.runs_once = true;
  return launch;
}

Value PackedConstant::load(ElementEmitter& e, const Size& member, const Size& vector, const Size& step) const {
  const Buffer packed{e.argument({KernelArgument::Kind::inherited, 0}, Type::buffer(dtype_)), length()};
  // A vector past the end repeats the last one, which costs less than a mask.
  Size existing;
  e.b.outside(e.depth_of(vector), [&] { existing = e.index_here(min(vector, vectors_ - 1), vectors_); });
  const Size position = ((member * vectors_ + existing) * steps_ + e.trusted(step, steps_).index) * lanes_ + e.thread();
  const Value loaded = e.load(packed, position);
  return product_.fields ? loaded : e.b.cast(loaded, product_.sizes.accumulator);
}

}  // namespace tfc::compiler
