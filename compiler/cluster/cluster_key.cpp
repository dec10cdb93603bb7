#include "compiler/cluster/cluster_key.h"

#include <algorithm>

namespace tfc::compiler {

using namespace ir;

/// Writes out each node where it is first met, and afterwards only its number.
class ClusterKey::Writer {
 public:
  Writer(const Context& context, const Cluster& cluster, ClusterKey& key)
      : context_(context), graph_(context.graph), own_(cluster.ops()), key_(key) {}

  void word(int64_t value) { key_.words_.push_back(value); }

  void sizes(const Sizes& all) {
    word(std::ssize(all));
    key_.sizes_.insert(key_.sizes_.end(), all.begin(), all.end());
  }

  void values(const Values& all) {
    word(std::ssize(all));
    for (Value v : all) value(v);
  }

  void value(Value v) {
    const auto [entry, is_new] = numbers_.try_emplace(v, std::ssize(key_.values_));
    word(entry->second);
    if (!is_new) return;
    key_.values_.push_back(v);
    const Node& node = graph_[v];
    const Placement& placement = context_.placement;
    const Parameter* parameter = context_.parameter(v);
    word(static_cast<int64_t>(node.type.dtype));
    sizes(node.type.shape);
    for (const bool flag : {bool{placement.loaded[v]}, bool{placement.on_host[v]}, bool{placement.nested[v]},
                            parameter && !parameter->strides.empty(), parameter && !parameter->is_aligned,
                            parameter && parameter->is_constant})
      word(flag);
    const bool is_own = std::ranges::count(own_, graph_.producer(v)) > 0;
    // A kernel takes these as arguments, so how they were computed does not matter.
    const bool is_register = placement.on_host[v] && node.op != Op::size && node.op != Op::constant;
    const bool is_outer_buffer = !placement.on_host[v] && placement.loaded[v] && !is_own;
    const bool is_given = is_register || is_outer_buffer;
    word(is_given ? -1 : static_cast<int64_t>(node.op));
    // A kernel's nodes name their lines, for errors and for `explain`.
    if (!is_given || node.op != Op::param) place(node.where);
    if (!is_given) contents(v);
  }

 private:
  void place(const Location& where) {
    word(reinterpret_cast<intptr_t>(where.file));
    word(where.line);
    word(where.column);
  }

  void contents(Value v) {
    const Node& node = graph_[v];
    word(std::ssize(node.ints));
    for (const int64_t attribute : node.ints) word(attribute);
    sizes(node.sizes);
    values(node.args);
    word(std::ssize(node.regions));
    for (RegionId id : node.regions) {
      const Region& region = graph_.regions[id];
      for (const Values* list : {&region.params, &region.nodes, &region.results}) values(*list);
    }
    values(graph_.results(v));
  }

  const Context& context_;
  const Graph& graph_;
  Values own_;
  ClusterKey& key_;
  std::unordered_map<Value, int64_t> numbers_;
};

ClusterKey::ClusterKey(const Context& context, const Cluster& cluster) {
  Writer writer(context, cluster, *this);
  for (const int64_t word :
       {static_cast<int64_t>(cluster.kind), int64_t{cluster.may_work_in_place}, int64_t{cluster.needs_health}})
    writer.word(word);
  writer.sizes({cluster.rows, cluster.columns});
  writer.values(cluster.ops());
  for (const Item& item : cluster.items) writer.word(item.phase * 4 + static_cast<int>(item.level));
  writer.values(cluster.stores);
}

size_t ClusterKey::Hash::operator()(const ClusterKey& key) const {
  uint64_t hash = 0;
  for (const int64_t word : key.words_) hash = hash_combine(hash, word);
  for (const Size& size : key.sizes_) hash = hash_combine(hash, size.hash());
  return hash;
}

}  // namespace tfc::compiler
