// Where nodes go, and when they are merged.

#include "compiler/ir/builder.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/op_views.h"
#include "runtime/support/fail.h"

namespace tfc::ir {
namespace {

uint64_t hash_of(const Node& node) {
  uint64_t hash = hash_combine(static_cast<uint64_t>(node.op), static_cast<uint64_t>(node.type.dtype));
  for (Value arg : node.args) hash = hash_combine(hash, arg);
  for (int64_t number : node.ints) hash = hash_combine(hash, number);
  for (const Size& size : node.sizes) hash = hash_combine(hash, size.hash());
  for (const Size& size : node.type.shape) hash = hash_combine(hash, size.hash());
  return hash;
}

bool is_same_node(const Node& a, const Node& b) {
  return a.op == b.op && a.args == b.args && a.ints == b.ints && a.sizes == b.sizes && a.type == b.type;
}

}  // namespace

Value Builder::add(Node node) {
  if (!options_.keep_floats || !is_inexact(node.type.dtype))
    if (const Value simpler = fold(*this, node); simpler != no_value) return simpler;
  return append(std::move(node), {});
}

Values Builder::add(Node node, const std::vector<Type>& results) {
  node.type = Type::nothing();
  const Value op = append(std::move(node), results);
  graph_.note_definitions(op);
  return graph_.results(op);
}

Value Builder::append(Node&& node, const std::vector<Type>& results) {
  const DType dtype = results.empty() ? node.type.dtype : results[0].dtype;
  const bool mergeable =
      node.regions.empty() && !has_trait(node.op, OpInfo::unique) && !(options_.keep_floats && is_inexact(dtype));
  const Value id = graph_.size();
  if (mergeable) {
    const Value equal = known_.find_or_add(hash_of(node), id, [&](Value other) {
      // A node is missing if memory ran out while it was added.
      if (other >= id || !is_open(graph_[other].parent)) return NodeTable::Match::gone;
      return is_same_node(graph_[other], node) ? NodeTable::Match::same : NodeTable::Match::different;
    });
    if (equal != no_value) return equal;
  }
  const RegionId home = home_of(node);
  node.parent = home;
  node.where = CallSite::current();
  node.label = label;
  node.origin = origin >= 0 ? origin : graph_.origins++;
  node.results = static_cast<int>(results.size());
  for (RegionId region : node.regions) graph_.regions[region].parent = home;
  graph_.nodes.push_back(std::move(node));
  for (size_t i = 0; i < results.size(); ++i)
    graph_.nodes.push_back({.op = Op::result,
                            .type = results[i],
                            .args = {id},
                            .ints = {static_cast<int64_t>(i)},
                            .parent = home,
                            .where = CallSite::current(),
                            .label = label});
  for (Value v = id; v < graph_.size(); ++v) graph_.regions[home].nodes.push_back(v);
  return id;
}

/// The outermost open region that the node can be hoisted to.
RegionId Builder::home_of(const Node& node) const {
  if (open_.size() == 1 || has_trait(node.op, OpInfo::pinned) || !node.regions.empty()) return current();
  // A read or write that can fail must not run where the loop around it has no round.
  if ((node.op == Op::gather || node.op == Op::scatter) && bounds_of(node) != Bounds::drop) return current();
  if (node.op == Op::constant) return open_[0];

  const auto defines_an_input = [&](RegionId region) {
    const auto defined_here = [&](int symbol) {
      const Value definition = graph_.symbols[symbol].definition;
      return definition != no_value && graph_[definition].parent == region;
    };
    const auto uses_symbol = [&](const Size& size) { return size.any_symbol(defined_here); };
    return std::ranges::any_of(node.args, [&](Value arg) { return graph_[arg].parent == region; }) ||
           std::ranges::any_of(node.sizes, uses_symbol) || std::ranges::any_of(node.type.shape, uses_symbol);
  };
  // Work is not hoisted out of a branch, since it may be costly and the branch may not run. The exception is tensor
  // work that can leave a thread's body too, where every thread would otherwise repeat it.
  const bool is_tensor_work = node.type.rank() > 0 || node.op == Op::reduce;
  size_t home = open_.size() - 1;
  bool passed_branch = false;
  for (size_t depth = home; depth > 0 && !defines_an_input(open_[depth]); --depth) {
    const Region::Kind kind = graph_.regions[open_[depth]].kind;
    if (kind == Region::Kind::member) break;
    passed_branch |= kind == Region::Kind::branch;
    if (kind == Region::Kind::thread && is_tensor_work) passed_branch = false;
    if (!passed_branch) home = depth - 1;
  }
  return open_[home];
}

RegionId Builder::open(Region::Kind kind) {
  graph_.regions.push_back({kind, current()});
  open_.push_back(static_cast<RegionId>(graph_.regions.size()) - 1);
  return current();
}

void Builder::reopen(RegionId region) { open_.push_back(region); }

void Builder::outside(size_t depth, FunctionRef<void()> body) {
  if (depth >= open_.size()) return body();
  std::vector<RegionId> all = std::exchange(open_, head(open_, depth));
  body();
  open_ = std::move(all);
}

size_t Builder::depth_of(RegionId region) const { return std::ranges::find(open_, region) - open_.begin() + 1; }

RegionId Builder::close(Values results) {
  const RegionId region = current();
  graph_.regions[region].results = std::move(results);
  open_.pop_back();
  return region;
}

bool Builder::is_open(RegionId region) const { return std::ranges::find(open_, region) != open_.end(); }

bool Builder::is_inside(Region::Kind kind) const {
  for (RegionId region = current(); region > 0; region = graph_.regions[region].parent)
    if (graph_.regions[region].kind == kind) return true;
  return false;
}

Value Builder::param(RegionId region, Type type) {
  graph_.regions[region].params.push_back(graph_.size());
  graph_.nodes.push_back({.op = Op::param, .type = std::move(type), .parent = region, .where = CallSite::current()});
  return graph_.size() - 1;
}

Values Builder::cond(Value condition, FunctionRef<Values()> then, FunctionRef<Values()> otherwise) {
  if (const auto known = graph_.constant(condition)) return *known ? then() : otherwise();
  open(Region::Kind::branch);
  const RegionId first = close(then());
  open(Region::Kind::branch);
  const RegionId second = close(otherwise());
  return add({.op = Op::cond, .args = {condition}, .regions = {first, second}}, types(graph_.regions[first].results));
}

void Builder::when(Value condition, FunctionRef<void()> then) {
  const auto without_results = [&] {
    then();
    return Values{};
  };
  cond(condition, without_results, [] { return Values{}; });
}

Values Builder::repeat(Value count, const Values& initial, FunctionRef<Values(Value, const Values&)> body, int unroll) {
  if (graph_.constant(count) == Bits{1}) return body(constant(dtype(count), 0), initial);
  const auto round = [&](Value i, const Values& carries) { return joined({truth(true)}, body(i, carries)); };
  return loop(count, truth(true), initial, round, unroll);
}

Values Builder::loop(Value limit, Value go, const Values& initial, FunctionRef<Values(Value, const Values&)> body,
                     int unroll) {
  if (graph_.constant(limit) == Bits{0} || graph_.constant(go) == Bits{0}) return initial;
  open(Region::Kind::loop);
  const Value round = param(type(limit));
  Values carries;
  for (Value v : initial) carries.push_back(param(type(v)));
  Node node{.op = Op::loop, .args = joined({limit, go}, initial), .regions = {close(body(round, carries))}};
  if (unroll > 0) node.ints = {unroll};
  return add(std::move(node), types(initial));
}

Value Builder::constant(DType dtype, Bits bits) {
  return add({.op = Op::constant, .type = {dtype}, .ints = {static_cast<int64_t>(bits)}});
}

Value Builder::apply(Op op, Values args) {
  Type type{info(op).gives == OpInfo::Gives::truth ? bool_ : dtype(args.back()), common_shape(graph_, args)};
  return add({.op = op, .type = std::move(type), .args = std::move(args)});
}

Value Builder::cast(Value x, DType to) {
  if (dtype(x) == to) return x;
  return add({.op = Op::cast, .type = {to, shape(x)}, .args = {x}});
}

Value Builder::bitcast(Value x, DType to) {
  if (dtype(x) == to) return x;
  return add({.op = Op::bitcast, .type = {to, shape(x)}, .args = {x}});
}

const Sizes& common_shape(const Graph& graph, std::span<const Value> values) {
  static const Sizes scalar;
  for (Value v : values)
    if (const Sizes& shape = graph.shape(v); !shape.empty()) return shape;
  return scalar;
}

}  // namespace tfc::ir
