#include "compiler/fusion/single_clusters.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/chain_op.h"
#include "compiler/ir/op_views.h"

namespace tfc::compiler {

using namespace ir;
using Kind = Cluster::Kind;

Cluster SingleClusters::of_host_step(Value v) const {
  Cluster cluster{.kind = Kind::host, .items = {{v}}, .can_fail = graph_[v].op == Op::check};
  if (graph_[v].op == Op::read_size) {
    add_operand(cluster, graph_[v].args[0], graph_[v].args[0]);
  } else {
    collect(cluster, graph_[v].args);
  }
  return cluster;
}

void SingleClusters::add_operand(Cluster& cluster, Value x, Value receiver) const {
  if (placement_.on_host[receiver]) return collect(cluster, {x});
  cluster.reads.push_back(storage_of(graph_, x));
}

void SingleClusters::collect(Cluster& cluster, Values pending) const {
  std::unordered_set<Value> seen;
  while (!pending.empty()) {
    const Value v = pending.back();
    pending.pop_back();
    const Op op = graph_[v].op;
    if (!seen.insert(v).second) continue;
    if (op == Op::read_size || (placement_.on_host[v] && op != Op::size && op != Op::constant)) {
      cluster.uses.push_back(v);
    } else if (placement_.loaded[v]) {
      cluster.reads.push_back(v);
    } else {
      cluster.can_fail |= graph_.can_fail(v);
      graph_.for_each_use(v, [&](Value x) { pending.push_back(x); });
      for (Value x : graph_.captures(v)) pending.push_back(x);
    }
  }
}

bool SingleClusters::defines_size(Value v) const {
  const Node& op = graph_[graph_.producer(v)];
  return op.op == Op::read_size || (op.op == Op::cond && v - graph_.producer(v) <= std::ssize(op.sizes));
}

Values SingleClusters::inlined_operands(Value v, size_t skipped) const {
  Values operands = joined(tail(graph_[v].args, skipped), graph_.captures(v));
  for (Value x : joined({v}, graph_.results(v)))
    graph_.for_each_use(x, [&](Value use) {
      if (defines_size(use) && graph_.producer(use) != v) operands.push_back(use);
    });
  return operands;
}

Cluster SingleClusters::of_op(Value v) const {
  const Node& node = graph_[v];
  switch (node.op) {
    case Op::cond:
    case Op::loop: return control_flow(v);
    case Op::launch: return user_kernel(v);
    case Op::collective: return collective(v);
    case Op::empty:
    case Op::foreach: {
      Cluster cluster{.kind = node.op == Op::empty ? Kind::allocation : Kind::foreach,
                      .items = {{v}},
                      .can_fail = graph_.can_fail(v)};
      for (Value x : node.args) cluster.reads.push_back(storage_of(graph_, x));
      const Values operands = inlined_operands(v, node.args.size());
      collect(cluster, operands);
      std::ranges::sort(cluster.reads);
      for (size_t i = 1; i < cluster.reads.size(); ++i)
        if (cluster.reads[i] == cluster.reads[i - 1]) cluster.shared_reads.push_back(cluster.reads[i]);
      cluster.needs_health = std::ranges::any_of(operands, [&](Value x) { return graph_[x].op == Op::healthy; });
      return cluster;
    }
    case Op::reduce: {
      const Size length = graph_.shape(node.args[0]).back();
      return surveyed_cluster(v, Kind::reduction, graph_.type(Graph::result(v, 0)).numel(), length);
    }
    case Op::scan: {
      const Sizes& shape = graph_.shape(node.args[0]);
      const size_t axis = scanned_axis(graph_, v);
      return surveyed_cluster(v, Kind::scan, product(joined(head(shape, axis), tail(shape, axis + 1))), shape[axis]);
    }
    case Op::scatter: return surveyed_cluster(v, Kind::scatter);
    case Op::contract: return surveyed_cluster(v, Kind::contraction);
    case Op::chain: {
      const Chain chain(node);
      const Sizes& shape = chain.pair_shape(graph_);
      const Size width = chain.products.empty() ? 1 : graph_.shape(chain.products[0].values).back();
      return surveyed_cluster(v, Kind::chain, product(head(shape, shape.size() - 1)), width);
    }
    default: return surveyed_cluster(v, Kind::pointwise);
  }
}

Cluster SingleClusters::surveyed_cluster(Value v, Kind kind, const Size& rows,
                                         const std::optional<Size>& columns) const {
  Cluster cluster{.kind = kind, .items = {{v, survey(context_, v)}}, .rows = rows};
  const Survey& found = cluster.items[0].survey;
  cluster.columns = columns.value_or(found.domain);
  if (kind == Kind::scatter) cluster.overwrites = {storage_of(graph_, graph_[v].args[0])};
  collect(cluster, placement_.on_host[v] ? Values{v} : inlined_operands(v, kind == Kind::scatter));
  // Until all its users are known, it is taken to be stored.
  cluster.stores = values_of(graph_, v);
  cluster.can_fail = found.can_fail;
  cluster.needs_health = found.needs_health;
  return cluster;
}

// A collective fails if another rank has failed.
Cluster SingleClusters::collective(Value v) const {
  Cluster cluster{.kind = Kind::collective, .items = {{v}}, .can_fail = true, .communicates = true};
  for (Value x : graph_[v].args) cluster.reads.push_back(storage_of(graph_, x));
  collect(cluster, inlined_operands(v, graph_[v].args.size()));
  return cluster;
}

Cluster SingleClusters::user_kernel(Value v) const {
  const Node& node = graph_[v];
  Cluster cluster{.kind = Kind::launch,
                  .items = {{v}},
                  .can_fail = graph_.can_fail(v),
                  .needs_health = LaunchOp(node).needs_health()};
  for (Value x : LaunchOp(node).written()) cluster.overwrites.push_back(storage_of(graph_, x));
  // What it captures only to write is not read from the old buffer.
  const Values& written = graph_.region_of(v).results;
  std::unordered_set<Value> read;
  graph_.for_each_inner(v, [&](Value inner) {
    if (std::ranges::count(written, inner) == 0) graph_.for_each_use(inner, [&](Value x) { read.insert(x); });
    for (RegionId id : graph_[inner].regions)
      read.insert(graph_.regions[id].results.begin(), graph_.regions[id].results.end());
  });
  Values operands = inlined_operands(v, node.args.size());
  std::erase_if(operands, [&](Value x) { return !read.contains(x) && !defines_size(x); });
  collect(cluster, joined(operands, {LaunchOp(node).groups()}));
  return cluster;
}

Cluster SingleClusters::control_flow(Value v) const {
  const Node& node = graph_[v];
  const bool is_loop = node.op == Op::loop;
  // A loop can fail, since the user can interrupt it.
  Cluster cluster{.kind = is_loop ? Kind::loop : Kind::cond, .items = {{v}}, .can_fail = is_loop};
  // A loop's carries follow its limit and its condition. A cond has only a condition.
  constexpr int first_carry = 2;
  for (int i = 0; i < std::ssize(node.args); ++i)
    add_operand(cluster, node.args[i], i < first_carry ? node.args[i] : Graph::result(v, i - first_carry));
  for (RegionId id : node.regions) {
    const Region& region = graph_.regions[id];
    cluster.blocks.push_back(fuse_region_(id));
    for (const Cluster& inner : cluster.blocks.back()) {
      cluster.reads = joined(joined(std::move(cluster.reads), inner.reads), inner.overwrites);
      cluster.uses = joined(std::move(cluster.uses), inner.uses);
      cluster.can_fail |= inner.can_fail;
      cluster.communicates |= inner.communicates;
    }
    for (int i = 0; i < std::ssize(region.results); ++i) {
      // A loop's body gives the next condition before the carries.
      const bool is_condition = is_loop && i == 0;
      const Value receiver = is_condition ? region.results[0] : Graph::result(v, is_loop ? i - 1 : i);
      add_operand(cluster, region.results[i], receiver);
    }
  }
  // Another cond may define the sizes of its results.
  Values sizes = inlined_operands(v, node.args.size());
  std::erase_if(sizes, [&](Value x) { return !defines_size(x); });
  collect(cluster, sizes);
  const auto is_inside = [&](Value x) { return std::ranges::count(node.regions, graph_[x].parent) > 0; };
  std::erase_if(cluster.reads, is_inside);
  std::erase_if(cluster.uses, is_inside);
  return cluster;
}

}  // namespace tfc::compiler
