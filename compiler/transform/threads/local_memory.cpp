#include "compiler/transform/threads/local_memory.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/threads/in_place.h"

namespace tfc::ir {
namespace {

/// Finds the versions that belong in memory. All versions of one tensor do, or none.
class HeldVersions {
 public:
  explicit HeldVersions(const Graph& graph) : graph_(graph), parents_(graph.size()), is_held_(graph.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
    visit(graph.root(), false);
    for (Value v : wanting_memory_) is_held_[representative_of(v)] = true;
    for (Value v = 0; v < graph.size(); ++v) is_held_[v] = is_held_[representative_of(v)];
  }

  bool any() const { return !wanting_memory_.empty(); }
  bool has(Value v) const { return is_held_[v]; }

 private:
  /// Union-find, with path halving.
  Value representative_of(Value v) {
    while (parents_[v] != v) {
      parents_[v] = parents_[parents_[v]];
      v = parents_[v];
    }
    return v;
  }
  /// Whether the value can live in a tensor's buffer. Any other value is only copied into one.
  bool is_version(Value v) const {
    const Op op = graph_[graph_.producer(v)].op;
    const bool is_carry = op == Op::param && graph_.regions[graph_[v].parent].kind == Region::Kind::loop;
    return threads_.contains(graph_[v].parent) &&
           (is_carry || op == Op::scatter || op == Op::loop || op == Op::cond || op == Op::contents);
  }
  void link(Value version, Value other) {
    if (is_version(other)) parents_[representative_of(other)] = representative_of(version);
  }
  void want_memory_above(Value v, int64_t elements) {
    if (is_version(v) && !has_at_most(graph_.type(v), elements) && has_at_most(graph_.type(v), most_local_elements))
      wanting_memory_.push_back(v);
  }

  void visit(const Region& region, bool is_in_thread) {
    for (Value v : region.nodes) {
      const Node& node = graph_[v];
      for (RegionId id : node.regions) {
        const bool is_thread = is_in_thread || graph_.regions[id].kind == Region::Kind::thread;
        if (is_thread) threads_.insert(id);
        visit(graph_.regions[id], is_thread);
      }
      if (is_in_thread) note(v);
    }
  }

  void note(Value v) {
    const Node& node = graph_[v];
    // For a tensor of up to this size, selecting among its registers costs no more than a load.
    constexpr int64_t most_selected_elements = 9;
    if (node.op == Op::contents) wanting_memory_.push_back(v);
    if (node.op == Op::scatter) link(v, node.args[0]);
    if (node.op == Op::scatter || node.op == Op::gather) {
      const auto is_fixed = [&](Value index) { return graph_.constant(index).has_value(); };
      if (!std::ranges::all_of(IndexedOp(node).indices(), is_fixed))
        want_memory_above(node.args[0], most_selected_elements);
    }
    if (node.op != Op::loop && node.op != Op::cond) return;
    for (int i = 0; i < node.results; ++i) {
      const Value result = Graph::result(v, i);
      const Region& first = graph_.region_of(v);
      const Values linked = node.op == Op::cond
                                ? Values{first.results[i], graph_.region_of(v, 1).results[i]}
                                : Values{LoopOp(node).initial(i), first.params[i + 1], first.results[i + 1]};
      for (Value other : linked) link(result, other);
      want_memory_above(result, most_thread_elements);
    }
  }

  const Graph& graph_;
  std::set<RegionId> threads_;
  Values parents_, wanting_memory_;
  std::vector<bool> is_held_;
};

class MemoryHolder final : public Rewriter {
 public:
  MemoryHolder(const Graph& source, Builder& builder, const HeldVersions& held)
      : Rewriter(source, builder), held_(held), versions_(source) {}

 private:
  void rewrite(Value old) override {
    const Node& node = source_[old];
    const bool holds_result = std::ranges::any_of(source_.results(old), [&](Value v) { return held_.has(v); });
    if (node.op == Op::scatter && held_.has(old)) return scatter(old);
    if (node.op == Op::loop && holds_result) return loop(old);
    if (node.op == Op::cond && holds_result) return cond(old);
    if (node.op == Op::contents) return hold(old, (*this)(node.args[0]));
    const bool sets_all =
        node.op == Op::put && PutOp(node).indexed_axes() == 0 && PutOp(node).how() == Atomic::exchange;
    if (sets_all) return fill((*this)(node.args[0]), node.args[1]);
    copy(old);
    const bool outgrows_registers = !has_at_most(node.type, most_thread_elements);
    if (is_read_at_once(source_, old) && held_.has(node.args[0]) && outgrows_registers) copy_out(old);
  }

  /// Gives a read that is too large for registers a buffer of its own, since the one that it reads may be written next.
  void copy_out(Value read) {
    const Value buffer = new_buffer(read);
    fill(buffer, read);
    hold(read, buffer);
  }

  Value new_buffer(Value like) {
    return b_.add({.op = Op::local_buffer, .type = Type::buffer(source_.dtype(like), source_.shape(like))});
  }
  void hold(Value old, Value buffer) {
    buffers_[old] = buffer;
    bind(old, b_.add({Op::contents, (*this)(source_.type(old)), {buffer}}));
  }
  void fill(Value buffer, Value old) {
    const bool is_there = buffers_.contains(old) && buffers_[old] == buffer;
    if (!is_there && source_[old].op != Op::empty) b_.put(buffer, (*this)(old));
  }
  /// The buffer of the version's predecessor, or a new one.
  Value buffer_for(Value version) {
    const auto found = buffers_.find(versions_.predecessor(version));
    return found == buffers_.end() ? new_buffer(version) : found->second;
  }

  void scatter(Value old) {
    const Node node = translate(old);
    const ScatterOp op(node);
    const Value buffer = buffer_for(old);
    fill(buffer, source_[old].args[0]);
    b_.put(buffer, op.updates(), op.indices(), op.mask(), op.how(), Sharing::none, op.bounds(), op.check());
    hold(old, buffer);
  }

  /// Those of `values` that go with results in registers.
  Values in_registers(Value op, const Values& values) const {
    Values kept;
    for (int i = 0; i < std::ssize(values); ++i)
      if (!held_.has(Graph::result(op, i))) kept.push_back(values[i]);
    return kept;
  }
  /// By the result's number.
  std::map<int, Value> buffers_of_results(Value op) {
    std::map<int, Value> buffers;
    for (int i = 0; i < source_[op].results; ++i)
      if (held_.has(Graph::result(op, i))) buffers[i] = buffer_for(Graph::result(op, i));
    return buffers;
  }
  void bind_results(Value op, const Values& registers, const std::map<int, Value>& buffers) {
    bind(in_registers(op, source_.results(op)), registers);
    for (const auto& [i, buffer] : buffers) hold(Graph::result(op, i), buffer);
  }

  void cond(Value old) {
    const std::map<int, Value> buffers = buffers_of_results(old);
    const auto side = [&](int which) {
      const Region& branch = source_.region_of(old, which);
      const Values results = inline_region(branch, {});
      for (const auto& [i, buffer] : buffers) fill(buffer, branch.results[i]);
      return in_registers(old, results);
    };
    bind_results(old, b_.cond((*this)(source_[old].args[0]), [&] { return side(0); }, [&] { return side(1); }),
                 buffers);
  }

  void loop(Value old) {
    const LoopOp op(source_[old]);
    const Region& body = source_.region_of(old);
    const std::map<int, Value> buffers = buffers_of_results(old);
    for (const auto& [i, buffer] : buffers) fill(buffer, op.initial(i));
    const auto round = [&](Value number, const Values& carries) {
      bind(body.params[0], number);
      bind(in_registers(old, tail(body.params, 1)), carries);
      for (const auto& [i, buffer] : buffers) {
        const Value param = body.params[i + 1];
        hold(param, buffer);
        if (versions_.is_carried_in_place(old, i)) continue;
        // The round may still read it while the next carry is being written.
        const Value own = new_buffer(param);
        fill(own, param);
        hold(param, own);
      }
      const Values results = inline_region(body, (*this)(body.params));
      for (const auto& [i, buffer] : buffers) fill(buffer, body.results[i + 1]);
      return joined({results[0]}, in_registers(old, tail(results, 1)));
    };
    const Values initial = (*this)(in_registers(old, op.initials()));
    bind_results(old, b_.loop((*this)(op.limit()), (*this)(op.go()), initial, round, op.unroll()), buffers);
  }

  const HeldVersions& held_;
  Versions versions_;
  std::unordered_map<Value, Value> buffers_;  ///< Of the source's versions.
};

}  // namespace

std::optional<Graph> hold_in_local_memory(const Graph& graph) {
  if (std::ranges::count(graph.regions, Region::Kind::thread, &Region::kind) == 0) return std::nullopt;
  const HeldVersions held(graph);
  if (!held.any()) return std::nullopt;
  return rewritten<MemoryHolder>(graph, held);
}

}  // namespace tfc::ir
