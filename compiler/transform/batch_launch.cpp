#include "compiler/transform/batch_launch.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compiler/transform/batch.h"

namespace tfc::ir {
namespace {

bool accesses_one_entry(Op op) { return op == Op::read || op == Op::write || op == Op::update; }

class LaunchBatcher final : public Rewriter {
 public:
  LaunchBatcher(const Rewriter& outer, const Sizes& batch) : Rewriter(outer), batch_(batch) {}

  Values run(Value launch, const std::unordered_set<Value>& varying) {
    const Values written = tail(source_[launch].args, 1);
    Values inputs = joined(written, source_.captures(launch));
    std::ranges::sort(inputs);
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
    for (Value v : inputs)
      if (varying.contains(v) || std::ranges::count(written, v) > 0)
        batched_[v] = spread(b_, {(*this)(v), varying.contains(v)}, batch_);

    Node node = translate(launch);
    const Value groups = node.args[0];
    node.args = {b_.apply(Op::mul, groups, b_.size(product(batch_)))};
    for (Value v : written) node.args.push_back(batched_.at(v));

    b_.open(Region::Kind::thread);
    split_group_id(groups);
    for (Value v : inputs)
      if (varying.contains(v)) bind(v, b_.gather(batched_.at(v), element_, b_.truth(true), Bounds::trusted));
    node.regions = {b_.close(inline_region(source_.region_of(launch), {}))};
    const std::vector<Type> types = b_.types(tail(node.args, 1));
    return b_.add(std::move(node), types);
  }

 private:
  void split_group_id(Value groups) {
    const Value number = b_.add({.op = Op::group_id, .type = {i64}});
    group_ = b_.apply(Op::mod, number, groups);
    Value rest = b_.apply(Op::floor_div, number, groups);
    element_.resize(batch_.size());
    for (size_t axis = batch_.size(); axis-- > 0;) {
      element_[axis] = b_.apply(Op::mod, rest, b_.size(batch_[axis]));
      rest = b_.apply(Op::floor_div, rest, b_.size(batch_[axis]));
    }
  }

  bool is_batched_buffer(Value old) const {
    return source_[old].op == Op::ref && batched_.contains(source_[old].args[0]);
  }

  void rewrite(Value old) override {
    const Node& original = source_[old];
    if (original.op == Op::group_id) return bind(old, group_);
    if (is_batched_buffer(old)) {
      const Value whole = batched_.at(original.args[0]);
      return bind(old, b_.add({Op::ref, Type::buffer(b_.dtype(whole), b_.shape(whole)), {whole}}));
    }
    if (!accesses_one_entry(original.op) || !is_batched_buffer(original.args[0])) return copy(old);
    Node access = translate(old);
    const auto first_index = access.args.end() - source_.rank(original.args[0]);
    access.args.insert(first_index, element_.begin(), element_.end());
    bind(old, b_.add(std::move(access)));
  }

  const Sizes& batch_;
  std::unordered_map<Value, Value> batched_;  ///< The new form, with the batch's axes, of each tensor that has them.
  Values element_;                            ///< The index in the batch of the group's element.
  Value group_ = no_value;                    ///< Its number among its element's groups.
};

}  // namespace

bool can_batch_launch(const Graph& graph, Value launch, const std::unordered_set<Value>& varying) {
  bool is_plain = !varying.contains(graph[launch].args[0]);
  graph.for_each_inner(launch, [&](Value v) {
    const bool uses_buffer = std::ranges::any_of(graph[v].args, [&](Value x) { return graph[x].op == Op::ref; });
    is_plain &= !uses_buffer || accesses_one_entry(graph[v].op);
  });
  return is_plain;
}

Values batch_launch(const Rewriter& outer, Value launch, const Sizes& batch, const std::unordered_set<Value>& varying) {
  return LaunchBatcher(outer, batch).run(launch, varying);
}

}  // namespace tfc::ir
