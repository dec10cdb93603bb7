#include "compiler/ir/chain_op.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "compiler/ir/op_views.h"

namespace tfc::ir {
namespace {

/// The indices of a node's attributes. Two more follow for each total, and then one for each product.
enum ChainAttribute : uint8_t { has_exponents, rate_bits, has_segments, has_rough_functions, total_count, first_entry };

class PartFinder {
 public:
  PartFinder(const Graph& graph, ChainParts& parts) : graph_(graph), parts_(parts) {}

  /// Sorts `v` and its operands into the parts, and returns whether `v` depends on `dots`.
  bool visit(Value v, int depth = 0) {
    constexpr int deepest = 600;
    if (const auto known = has_dots_.find(v); known != has_dots_.end()) return known->second;
    const Node& node = graph_[v];
    bool has_dots = node.op == Op::dots;
    if (has_dots) {
      parts_.dots.push_back(v);
    } else if (node.op == Op::broadcast) {
      has_dots = visit_broadcast(v, depth);
    } else if (const Values operands = operands_in_place(graph_, v); !operands.empty() && depth < deepest) {
      for (Value x : operands) has_dots |= visit(x, depth + 1);
      parts_.pair_ops.push_back(v);
    } else {
      parts_.pair_inputs.push_back(v);
    }
    has_dots_[v] = has_dots;
    return has_dots;
  }

 private:
  bool visit_broadcast(Value v, int depth) {
    const Value x = graph_[v].args[0];
    const Sizes &own = graph_.shape(x), &spread = graph_.shape(v);
    if (own.empty() || own.back() != spread.back()) {
      parts_.row_values.push_back(v);
    } else if (own[own.size() - 2] != spread[own.size() - 2]) {
      parts_.column_values.push_back(v);
    } else {
      parts_.pair_ops.push_back(v);
      return visit(x, depth + 1);
    }
    return false;
  }

  const Graph& graph_;
  ChainParts& parts_;
  std::unordered_map<Value, bool> has_dots_;
};

}  // namespace

Chain::Chain(const Node& node)
    : rate(std::bit_cast<double>(node.ints[rate_bits])), is_rough(node.ints[has_rough_functions] != 0) {
  auto operand = node.args.begin();
  const auto next = [&] { return *operand++; };
  begin = next();
  end = next();
  if (node.ints[has_segments] != 0) segments = Segments{next(), next()};
  if (node.ints[has_exponents] != 0) exponents = next();
  auto entry = node.ints.begin() + first_entry;
  for (int64_t i = 0; i < node.ints[total_count]; ++i, entry += 2)
    totals.push_back({next(), next(), static_cast<Op>(entry[0]), entry[1] != 0});
  for (; entry != node.ints.end(); ++entry) products.push_back({next(), next(), *entry != 0});
}

bool is_well_formed_chain(const Node& node) {
  if (node.ints.size() < first_entry) return false;
  const int64_t totals = node.ints[total_count], products = std::ssize(node.ints) - first_entry - 2 * totals;
  const int64_t others = 2 + (node.ints[has_exponents] != 0) + (node.ints[has_segments] != 0 ? 2 : 0);
  return totals >= 0 && totals <= std::ssize(node.ints) && products >= 0 && totals + products > 0 &&
         std::ssize(node.args) == others + 2 * (totals + products);
}

bool has_combiner_region(const Node& chain) {
  return is_well_formed_chain(chain) && chain.ints[total_count] > 0 &&
         chain.ints[first_entry] == static_cast<int64_t>(Op::param);
}

Node Chain::node() const {
  Node node{.op = Op::chain,
            .args = {begin, end},
            .ints = {exponents != no_value, std::bit_cast<int64_t>(rate), segments.has_value(), is_rough,
                     std::ssize(totals)}};
  if (segments) node.args.insert(node.args.end(), {segments->rows, segments->columns});
  if (exponents != no_value) node.args.push_back(exponents);
  for (const Total& total : totals) {
    node.args.insert(node.args.end(), {total.terms, total.identity});
    node.ints.insert(node.ints.end(), {static_cast<int64_t>(total.combiner), total.is_exponential});
  }
  for (const Product& product : products) {
    node.args.insert(node.args.end(), {product.weights, product.values});
    node.ints.push_back(product.is_exponential);
  }
  return node;
}

Values Chain::pair_operands() const {
  Values all;
  if (exponents != no_value) all.push_back(exponents);
  for (const Total& total : totals) all.push_back(total.terms);
  for (const Product& product : products) all.push_back(product.weights);
  return all;
}

std::vector<Type> Chain::result_types(const Graph& graph) const {
  const Sizes& shape = pair_shape(graph);
  const Sizes rows = head(shape, shape.size() - 1);
  std::vector<Type> types;
  for (Value v : head(pair_operands(), first_product())) types.push_back({graph.dtype(v), rows});
  for (const Product& product : products)
    types.push_back({graph.dtype(product.weights), joined(rows, {graph.shape(product.values).back()})});
  return types;
}

ChainParts::ChainParts(const Graph& graph, const Chain& chain) {
  PartFinder finder(graph, *this);
  for (Value v : chain.pair_operands()) finder.visit(v);
}

Values operands_in_place(const Graph& graph, Value v) {
  const Node& node = graph[v];
  const bool picks_elements = node.op == Op::gather && IndexedOp(node).pick_shape(graph) == node.type.shape;
  if (!is_elementwise(node.op) && node.op != Op::guard && !picks_elements) return {};
  Values operands = tail(node.args, picks_elements ? 1 : 0);
  std::erase_if(operands, [&](Value x) { return graph.rank(x) == 0; });
  return operands;
}

}  // namespace tfc::ir
