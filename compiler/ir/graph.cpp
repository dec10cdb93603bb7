#include "compiler/ir/graph.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "compiler/ir/kernel.h"
#include "compiler/ir/op_views.h"

namespace tfc::ir {

std::vector<Type> Graph::types(const Values& values) const {
  std::vector<Type> all;
  all.reserve(values.size());
  for (Value v : values) all.push_back(type(v));
  return all;
}

Values Graph::results(Value op) const {
  Values values(nodes[op].results);
  std::iota(values.begin(), values.end(), op + 1);
  return values;
}

void Graph::note_definitions(Value op) {
  const Node& node = nodes[op];
  const auto define = [&](int which, Value definition) {
    if (which >= std::ssize(node.sizes)) return;
    if (const auto id = node.sizes[which].as_symbol()) symbols[*id].definition = definition;
  };
  if (node.op == Op::read_size) define(0, op);
  if (node.op == Op::cond)
    for (int i = 0; i < node.results; ++i) define(i, result(op, i));
}

std::optional<Bits> Graph::constant(Value v) const {
  if (nodes[v].op == Op::broadcast) v = nodes[v].args[0];
  return nodes[v].op == Op::constant ? std::optional<Bits>(nodes[v].ints[0]) : std::nullopt;
}

std::optional<Size> Graph::as_size(Value v) const {
  if (nodes[v].op == Op::size) return nodes[v].sizes[0];
  if (nodes[v].op == Op::constant && is_signed(dtype(v))) return Size(nodes[v].ints[0]);
  return std::nullopt;
}

int64_t Graph::typical(const Size& size) const {
  const auto of_symbol = [&](int id) { return id < static_cast<int>(symbols.size()) ? symbols[id].typical : 0; };
  // Virtual tensors can be larger than 64 bits count, and a schedule only needs to see that they are huge.
  double total = static_cast<double>(size.constant());
  for (const Product& product : size.products()) {
    auto term = static_cast<double>(product.coefficient);
    for (const AtomRef& atom : product.atoms) term *= static_cast<double>(Size(atom).evaluate(of_symbol));
    total += term;
  }
  return static_cast<int64_t>(std::clamp(total, -0x1p48, 0x1p48));
}

RegionId Graph::home_of(const Size& size) const {
  // These regions lie within one another, and an inner one is opened later.
  RegionId home = 0;
  size.any_symbol([&](int id) {
    if (symbols[id].definition != no_value) home = std::max(home, nodes[symbols[id].definition].parent);
    return false;
  });
  return home;
}

void Graph::for_each_use(Value v, FunctionRef<void(Value)> use) const {
  const Node& node = nodes[v];
  for (Value arg : node.args) use(arg);
  for (const Sizes* sizes : {&node.sizes, &node.type.shape})
    for (const Size& size : *sizes)
      size.any_symbol([&](int id) {
        const Value definition = symbols[id].definition;
        if (definition != no_value && producer(definition) != v) use(definition);
        return false;
      });
}

void Graph::for_each_inner(Value op, FunctionRef<void(Value)> visit) const {
  for (RegionId region : nodes[op].regions) {
    for (Value v : regions[region].params) visit(v);
    for (Value v : regions[region].nodes) {
      for_each_inner(v, visit);
      visit(v);
    }
  }
}

Values Graph::captures(Value op) const {
  if (nodes[op].regions.empty()) return {};
  std::unordered_set<RegionId> inside(nodes[op].regions.begin(), nodes[op].regions.end());
  Values used;
  for_each_inner(op, [&](Value v) {
    inside.insert(nodes[v].regions.begin(), nodes[v].regions.end());
    for_each_use(v, [&](Value use) { used.push_back(use); });
  });
  for (RegionId region : inside)
    used.insert(used.end(), regions[region].results.begin(), regions[region].results.end());
  std::erase_if(used, [&](Value v) { return inside.contains(nodes[v].parent); });
  std::ranges::sort(used);
  used.erase(std::unique(used.begin(), used.end()), used.end());
  return used;
}

bool Graph::has_effect(Value v) const {
  // The writes of these ops' threads show only in the op's results, so only a check inside counts as an effect.
  const bool only_checks = nodes[v].op == Op::launch || nodes[v].op == Op::thread_sum || nodes[v].op == Op::tabulate;
  // An ordered load is how a thread waits for another, so it matters even where its value does not.
  const auto has_own_effect = [](const Node& node) {
    if (node.op == Op::read) return BufferOp(node).order() != Order::plain;
    if (node.op == Op::load) return node.ints.size() > 1 && static_cast<Order>(node.ints[1]) != Order::plain;
    return has_trait(node.op, OpInfo::effect);
  };
  bool found = has_own_effect(nodes[v]);
  for (RegionId region : nodes[v].regions)
    for (Value inner : regions[region].nodes) found = found || has_effect(inner);
  if (!found || !only_checks) return found;
  found = false;
  for_each_inner(v, [&](Value inner) { found |= nodes[inner].op == Op::check; });
  return found;
}

bool Graph::can_fail(Value v) const {
  bool found = false;
  const auto look = [&](Value inner) {
    const Node& node = nodes[inner];
    switch (node.op) {
      case Op::gather:
      case Op::scatter:
      case Op::put:
      case Op::read:
      case Op::write:
      case Op::update: {
        const auto bounds = bounds_of(node);
        found |= bounds == Bounds::error || bounds == Bounds::error_unless_zero;
        break;
      }
      default: found |= node.op == Op::check || node.op == Op::guard || node.op == Op::fail;
    }
  };
  look(v);
  for_each_inner(v, look);
  return found;
}

std::vector<Values> users_in(const Graph& graph) {
  std::vector<Values> users(graph.size());
  for (Value v = 0; v < graph.size(); ++v)
    for (Value x : graph[v].args)
      if (users[x].empty() || users[x].back() != v) users[x].push_back(v);
  for (const Region& region : graph.regions)
    for (Value x : region.results) users[x].push_back(no_value);
  return users;
}

int Texts::intern(const std::string& text) {
  if (const auto found = indices_.find(text); found != indices_.end()) return found->second;
  const auto index = static_cast<int>(texts_.size());
  texts_.push_back(text);
  indices_[text] = index;
  return index;
}

int64_t group_bytes_of(const Node& node) {
  if (node.op != Op::group_buffer) return 0;
  constexpr int64_t alignment = 16;
  const int64_t bytes = node.type.numel().constant() * size_of(node.type.dtype);
  return (bytes + alignment - 1) / alignment * alignment;
}

int64_t Kernel::group_bytes() const {
  int64_t bytes = 0;
  for (const Node& node : body.nodes) bytes += group_bytes_of(node);
  return bytes;
}

}  // namespace tfc::ir
