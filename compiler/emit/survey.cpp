#include "compiler/emit/survey.h"

#include <algorithm>

#include "compiler/emit/evaluator.h"

namespace tfc::compiler {
namespace {

using namespace ir;

Size domain_of(const Graph& graph, Value op) {
  const Node& node = graph[op];
  switch (node.op) {
    case Op::reduce:
    case Op::scan: return graph.type(node.args[0]).numel();
    case Op::scatter: return graph.type(node.args[1]).numel();
    case Op::check: return product(common_shape(graph, node.args));
    case Op::tabulate: return product(node.sizes);
    default: return node.type.numel();
  }
}

void evaluate(Evaluator& e, Value op, const Size& index) {
  const Node& node = e.graph[op];
  const auto anywhere = [&](const Size& extent) { return e.any_index(extent); };
  switch (node.op) {
    case Op::reduce:
    case Op::scan:
      e.combine(op, e.identities(op), e.inputs(op, index));
      if (node.op == Op::reduce) e.range(op, anywhere(e.graph.type(Graph::result(op, 0)).numel()));
      return;
    case Op::scatter:
      e.at(node.args[1], index);
      e.block(op, floor_div(index, e.block_size(op)));
      return;
    case Op::contract:
      for (Value x : node.args) e.at(x, anywhere(e.graph.type(x).numel()));
      return;
    case Op::check: return e.check(op, {index, no_value});
    case Op::tabulate: return e.tabulate(op, index);
    default: e.at(op, index);
  }
}

}  // namespace

int contiguous_axis(const Graph& graph, Value view) {
  const AffineView runs = affine_view(graph, view).coalesced();
  if (runs.shape.empty() || runs.strides.back() == 0 || runs.strides.back() == 1) return -1;
  const auto found = std::ranges::find(runs.strides, Size(1));
  return found == runs.strides.end() ? -1 : static_cast<int>(found - runs.strides.begin());
}

namespace {

Survey survey_with(const Context& context, const Values& own, const Size& domain,
                   FunctionRef<void(Evaluator&, const Size&)> run) {
  const Graph& graph = context.graph;
  Evaluator e(context, 1, own);
  Survey result{domain, e.group(domain)};
  const auto one_step = [&](Value fold, const Size& row) {
    const Size length = graph.shape(graph[fold].args[0]).back();
    result.nested_axis = length;
    return e.combine(fold, e.identities(fold), e.inputs(fold, row * length + e.any_index(length)));
  };
  e.fold_together = one_step;
  run(e, result.index);

  for (const Visit& load : e.loads) {
    const bool is_exact =
        !load.position.any_symbol([&](int id) { return e.is_index(id) && result.index.as_symbol() != id; });
    result.reads.push_back(
        {load.value, is_exact ? load.position : e.traced_back(load.position, result.index), is_exact});
  }
  for (const Visit& view : e.transposes)
    if (view.position == result.index && graph.type(view.value).numel() == domain &&
        contiguous_axis(graph, view.value) >= 0)
      result.transposes.push_back(view.value);
  for (const auto& [dividend, divisor] : e.divisions) {
    const Atom* inner = dividend.as_atom();
    const bool is_nested = inner && inner->kind == Atom::Kind::div && inner->a == result.index;
    const Size whole = is_nested ? divisor * inner->b : divisor;
    const bool is_fixed = !whole.any_symbol([&](int id) { return e.is_index(id); });
    if ((is_nested || dividend == result.index) && is_fixed && std::ranges::count(result.divisors, whole) == 0)
      result.divisors.push_back(whole);
  }
  const Graph& kernel = e.b.graph();
  for (const Node& node : kernel.nodes) {
    int64_t cost = info(node.op).cost;
    result.instructions += cost;
    for (RegionId r = node.parent; r > 0 && cost < INT32_MAX; r = kernel.regions[r].parent)
      if (kernel.regions[r].kind == Region::Kind::loop) cost *= typical_rounds;
    result.cost += cost;
    result.can_fail |= node.op == Op::fail;
  }
  result.needs_health = e.needs_health;
  return result;
}

}  // namespace

Survey survey(const Context& context, Value op, bool is_operand) {
  if (is_operand)
    return survey_with(context, {}, context.graph.type(op).numel(),
                       [&](Evaluator& e, const Size& index) { e.at(op, index); });
  return survey_with(context, {op}, domain_of(context.graph, op),
                     [&](Evaluator& e, const Size& index) { evaluate(e, op, index); });
}

Survey survey_transposed(const Context& context, Value reduce) {
  const Graph& graph = context.graph;
  const Size length = graph.shape(graph[reduce].args[0]).back(), count = graph.type(Graph::result(reduce, 0)).numel();
  return survey_with(context, {reduce}, domain_of(graph, reduce), [&](Evaluator& e, const Size& index) {
    const Size row = e.any_index(length), column = e.any_index(count);
    evaluate(e, reduce, column * length + row);
    const auto from_index = [&](const Atom& symbol) -> std::optional<Size> {
      if (symbol.id == row.as_symbol()) return floor_div(index, count);
      return symbol.id == column.as_symbol() ? std::optional(mod(index, count)) : std::nullopt;
    };
    for (Visit& load : e.loads) load.position = rejoin(load.position.substitute(from_index));
  });
}

}  // namespace tfc::compiler
