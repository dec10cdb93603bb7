#include "compiler/transform/specialise.h"

#include <algorithm>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// The typical value of the symbol that stands for `size / fact.divisor`, and that has this range.
int64_t typical_of(const SizeFact& fact, const Range& range) {
  constexpr int64_t largest_guess = int64_t{1} << 32;
  const int64_t typical = fact.typical > 0 ? fact.typical / fact.divisor : std::min(range.max / 4, largest_guess);
  return std::max(range.min, typical);
}

/// The typical value of a size about which nothing is known.
constexpr int64_t typical_unknown = 1024;

/// Long rows have most of the work, so a typical one is longer than the average.
void guess_row_lengths(Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (node.op != Op::map_rows) continue;
    const MapRowsOp op(node);
    const int64_t rows = std::max<int64_t>(graph.typical(graph.shape(node.args[0])[0]) - 1, 1);
    for (size_t i = 0; i < op.groups(); ++i)
      graph.symbols[op.lengths()[i].as_symbol().value_or(0)].typical = 2 * graph.typical(op.totals()[i]) / rows + 1;
  }
}

Size stride_for(Builder& b, LayoutFact::Stride fact, DType dtype) {
  constexpr int64_t typical_stride = 256;
  switch (fact) {
    case LayoutFact::Stride::zero: return 0;
    case LayoutFact::Stride::one: return 1;
    case LayoutFact::Stride::multiple_of_16_bytes: return b.new_symbol({}, typical_stride) * (16 / size_of(dtype));
    default: return b.new_symbol({}, typical_stride);
  }
}

}  // namespace

Specialised specialise(const Program& program, const Facts& facts) {
  const Graph& source = program.graph;
  Specialised result{with_tables_of(source), {}};
  Builder b(result.graph);
  Rewriter rewriter(source, b);
  for (const Input& input : program.inputs) {
    for (int id : input.symbols) {
      if (id == Input::no_symbol) continue;
      const SizeFact& fact = facts.sizes[id];
      Symbol& symbol = result.graph.symbols[id];
      if (fact.is_known()) {
        const Range range{(fact.range.min + fact.divisor - 1) / fact.divisor, fact.range.max / fact.divisor};
        symbol = {Size::symbol(id, range), no_value, typical_of(fact, range)};
        rewriter.bind_symbol(id, fact.is_constant() ? Size(fact.range.min) : symbol.size * fact.divisor);
      } else {
        symbol.typical = input.is_number ? 1 : typical_unknown;
      }
    }
  }

  Values arguments;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const Input& input = program.inputs[i];
    const LayoutFact& layout = facts.layouts[i];
    const Type type = rewriter(source.type(source.root().params[i]));
    Parameter parameter{.is_number = input.is_number,
                        .is_plain = layout.is_plain(),
                        .is_aligned = layout.is_aligned,
                        .new_value = input.new_value,
                        .is_constant = input.is_constant && layout.is_plain()};
    for (int id : input.symbols)
      parameter.sizes.push_back(id == Input::no_symbol ? 1 : rewriter(source.symbols[id].size));
    for (LayoutFact::Stride stride : layout.strides) parameter.strides.push_back(stride_for(b, stride, type.dtype));
    Value argument = b.param(type);
    if (!parameter.is_plain) {
      const Sizes strides = layout.strides.empty() ? dense_strides(type.shape) : parameter.strides;
      argument = b.add({.op = Op::strided, .type = type, .args = {argument}, .sizes = joined(strides, {0})});
    }
    arguments.push_back(argument);
    result.parameters.push_back(std::move(parameter));
  }
  result.graph.root().results = rewriter.inline_region(source.root(), arguments);
  guess_row_lengths(result.graph);
  return result;
}

}  // namespace tfc::compiler
