#include "compiler/schedule/chain/chain_layout.h"

#include <algorithm>
#include <cmath>

#include "compiler/cluster/integer_structure.h"
#include "compiler/cluster/op_cost.h"
#include "compiler/cluster/survey.h"

namespace tfc::compiler {

using namespace ir;

ChainLayout::ChainLayout(const Context& context, Value chain_op)
    : op(chain_op), chain(context.graph[op]), parts(context.graph, chain), context_(context) {
  const Graph& graph = context.graph;
  const Sizes& shape = chain.pair_shape(graph);
  members = product(head(shape, shape.size() - 2));
  rows = shape[shape.size() - 2];
  columns = shape.back();
  if (chain.segments) segments = graph.shape(chain.segments->rows)[0] - 1;

  // A chain may have lost its dots to a mask that hides everything.
  const Values typed = joined(parts.dots, chain.products.empty() ? Values{} : Values{chain.products[0].weights});
  accumulator = typed.empty() ? f32 : graph.dtype(typed[0]);
  if (!typed.empty()) {
    const DType operands = graph.dtype(parts.dots.empty() ? chain.products[0].values : graph[parts.dots[0]].args[0]);
    if (is_half(operands)) half = operands;
  }
  for (Value v : parts.dots)
    dots.push_back({v, place_of(resident, graph[v].args[0]), place_of(streamed, graph[v].args[1])});
  for (const Chain::Product& product : chain.products) values.push_back(place_of(streamed, product.values));
  count_work();

  const int row_symbol = static_cast<int>(graph.symbols.size());
  bool has_data = false;
  const auto no_counter = [](Value) { return std::optional<Size>(); };
  const auto datum = [&](Value, const Size&, Range range) {
    has_data = true;
    return Size::symbol(row_symbol + 1, range);
  };
  const auto bound = [&](Value v) {
    return integer_structure(context, v, graph.rank(v) == 0 || rows == 1 ? 0 : Size::index(row_symbol, rows),
                             {no_counter, datum});
  };
  range_ = {bound(chain.begin), bound(chain.end)};
  if (has_data) range_.reset();
  const auto length = [&](double row) { return typical_range(row).second - typical_range(row).first; };
  are_later_rows_longer = length(typical(rows) - 1) > length(0);
}

size_t ChainLayout::place_of(std::vector<Operand>& operands, Value value) {
  const auto found = std::ranges::find(operands, value, &Operand::value);
  if (found != operands.end()) return found - operands.begin();
  const Graph& graph = context_.graph;
  operands.push_back({value, std::max<int64_t>(graph.shape(value).back().range().max, 1),
                      half ? std::optional(layout_by_rows(context_, value)) : std::nullopt});
  const AffineView view = view_chain(graph, is_widening(graph, value) ? graph[value].args[0] : value).view;
  double elements = 1;
  for (size_t axis = 0; axis < view.shape.size(); ++axis)
    elements *= view.strides[axis] == 0 ? 1 : typical(view.shape[axis]);
  operand_bytes += elements * size_of(exact_dtype_of(graph, value));
  return operands.size() - 1;
}

void ChainLayout::count_work() {
  const Graph& graph = context_.graph;
  constexpr double gather_instructions = 8;
  for (Value v : parts.pair_ops) {
    const Node& node = graph[v];
    if (is_elementwise(node.op)) instructions += instructions_of(graph, node, context_.target);
    if (node.op == Op::gather) {
      instructions += gather_instructions;
      pair_loads += 1;
    }
  }
  for (Value v : parts.pair_inputs) {
    const Survey found = survey_operand(context_, v);
    instructions += static_cast<double>(found.cost);
    pair_loads += static_cast<double>(found.reads.size());
    for (const Survey::Read& read : found.reads)
      operand_bytes += typical(graph.type(read.value).numel()) * size_of(graph.dtype(read.value));
  }
  for (Value v : parts.column_values)
    if (!survey_operand(context_, v).reads.empty()) costly_column_values.push_back(v);

  const Node power{chain.is_rough ? Op::rough_exp2 : Op::exp, {accumulator}, {chain.pair_operands()[0]}};
  if (chain.exponents != no_value) instructions += 3 + instructions_of(graph, power, context_.target);
  instructions += static_cast<double>(chain.totals.size() + chain.products.size());
}

int64_t ChainLayout::widest() const {
  int64_t most = 0;
  for (const size_t operand : values) most = std::max(most, streamed[operand].length);
  return most;
}

Size ChainLayout::flops() const {
  const Graph& graph = context_.graph;
  Size length = 0;
  for (const Dots& own : dots) length = length + graph.shape(streamed[own.streamed].value).back();
  for (const size_t operand : values) length = length + graph.shape(streamed[operand].value).back();
  if (chain.segments) return 2 * length * members * rows * ceil_div(columns, segments);
  constexpr int64_t shares = 64;
  const int64_t visited = std::lround(steps(1, 1) / typical(columns) * shares);
  return 2 * length * members * rows * ceil_div(columns * std::clamp<int64_t>(visited, 1, shares), shares);
}

double ChainLayout::typical(const Size& size) const {
  return static_cast<double>(std::max<int64_t>(context_.graph.typical(size), 1));
}

std::pair<double, double> ChainLayout::typical_range(double row) const {
  if (!range_) return {0, typical(columns)};
  const Graph& graph = context_.graph;
  const auto at_row = [&](const Size& bound) {
    return static_cast<double>(bound.evaluate([&](int id) {
      return id < std::ssize(graph.symbols) ? graph.symbols[id].typical : static_cast<int64_t>(row);
    }));
  };
  return {at_row(range_->first), at_row(range_->second)};
}

double ChainLayout::row_tiles(int64_t tile_rows) const {
  const double whole = typical(rows) / static_cast<double>(tile_rows);
  return typical(members) * (chain.segments ? whole + typical(segments) / 2 : std::ceil(whole));
}

double ChainLayout::steps(int64_t tile_rows, int64_t tile_columns) const {
  const auto across = static_cast<double>(tile_columns), down = static_cast<double>(tile_rows);
  if (chain.segments) return typical(columns) / typical(segments) / across + 0.5;
  // The average over a few evenly spaced tiles of rows, each judged by its first and last row.
  constexpr int samples = 8;
  const double tiles = std::ceil(typical(rows) / down);
  double total = 0;
  for (int sample = 0; sample < samples; ++sample) {
    const double first_row = std::floor((sample + 0.5) / samples * tiles) * down;
    const auto first = typical_range(first_row), last = typical_range(std::min(first_row + down, typical(rows)) - 1);
    const double first_step = std::floor(std::min(first.first, last.first) / across);
    const double end_step = std::ceil(std::max(first.second, last.second) / across);
    total += std::max(end_step - first_step, 0.0);
  }
  return total / samples;
}

}  // namespace tfc::compiler
