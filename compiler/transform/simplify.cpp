#include "compiler/transform/simplify.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/liveness.h"

namespace tfc::ir {
namespace {

/// Whether the loop hands carry `which` on as it got it.
bool is_unchanged(const Graph& graph, Value loop, int which) {
  const Region& body = graph.region_of(loop);
  return body.results[which + 1] == body.params[which + 1] ||
         body.results[which + 1] == LoopOp(graph[loop]).initial(which);
}

/// For each carry, the first one that is equal to it in every round. Those that start equal are assumed to stay so,
/// until numbering the body's values under that assumption tells them apart.
std::vector<int> equal_carries(const Graph& graph, const Region& body, const Values& initial) {
  std::vector<int> first(initial.size());
  std::map<Value, int> by_start;
  for (int i = 0; i < std::ssize(initial); ++i) first[i] = by_start.try_emplace(initial[i], i).first->second;
  // Partition refinement: it ends when a round splits no class, or when each carry is a class of its own.
  size_t classes = by_start.size(), classes_before = 0;
  while (classes != classes_before && classes != initial.size()) {
    std::unordered_map<Value, Value> numbers;
    std::map<std::vector<int64_t>, Value> computed;
    const auto number = [&](Value v) { return numbers.contains(v) ? numbers[v] : v; };
    for (size_t i = 0; i < first.size(); ++i) numbers[body.params[i + 1]] = body.params[first[i] + 1];
    for (Value v : body.nodes) {
      const Node& node = graph[v];
      if (!is_elementwise(node.op) || std::ranges::none_of(node.args, [&](Value x) { return numbers.contains(x); }))
        continue;
      std::vector<int64_t> key{static_cast<int64_t>(node.op), static_cast<int64_t>(node.type.dtype)};
      for (Value x : node.args) key.push_back(number(x));
      if (node.op == Op::add || node.op == Op::mul || node.op == Op::eq) std::sort(key.begin() + 2, key.end());
      numbers[v] = computed.try_emplace(std::move(key), v).first->second;
    }
    std::map<std::pair<int, Value>, int> by_result;
    for (int i = 0; i < std::ssize(first); ++i)
      first[i] = by_result.try_emplace({first[i], number(body.results[i + 1])}, i).first->second;
    classes_before = classes;
    classes = by_result.size();
  }
  return first;
}

class Simplifier final : public Rewriter {
 public:
  Simplifier(const Graph& source, Builder& builder)
      : Rewriter(source, builder), live_(source, source.root(), source.root().results) {}

 private:
  void rewrite(Value old) override {
    const Node& node = source_[old];
    if (node.op == Op::custom) return bind(source_.results(old), (*this)(CustomOp(node).outputs()));
    if (!live_[old]) return;
    if (!node.regions.empty() && source_.region_of(old).kind == Region::Kind::thread && node.op != Op::launch)
      return merge_or_rewrite(old);
    if (node.op == Op::loop) return rewrite_loop(old);
    if (node.op == Op::cond) return rewrite_with_live_results(old);
    if (node.op == Op::check && b_.graph().constant((*this)(node.args[0])) == Bits{1}) return;
    copy(old);
  }

  /// Merges equal ops that have a thread's region, such as two reductions with one combiner. The Builder merges only
  /// nodes without regions.
  void merge_or_rewrite(Value old) {
    Fingerprint fingerprint;
    std::unordered_map<Value, int64_t> inner;
    append_fingerprint(fingerprint, inner, old);
    Values& known = merged_[fingerprint];
    const Values results = where_live(old, source_.results(old));
    if (!known.empty() && b_.is_open(b_.graph()[known[0]].parent)) return bind(results, known);
    if (source_[old].op == Op::tabulate) {
      rewrite_with_live_results(old);
    } else {
      copy(old);
    }
    known = (*this)(results);
  }

  /// Equal for ops that compute the same from the same values.
  using Fingerprint = std::vector<int64_t>;
  void append_fingerprint(Fingerprint& fingerprint, std::unordered_map<Value, int64_t>& inner, Value v) const {
    const Node& node = source_[v];
    const auto add_values = [&](const Values& values) {
      fingerprint.push_back(std::ssize(values));
      for (Value x : values) fingerprint.push_back(inner.contains(x) ? inner[x] : (*this)(x));
    };
    fingerprint.insert(fingerprint.end(), {static_cast<int64_t>(node.op), static_cast<int64_t>(node.type.dtype),
                                           node.type.rank(), live_[v], std::ssize(node.ints)});
    fingerprint.insert(fingerprint.end(), node.ints.begin(), node.ints.end());
    for (const Size& size : joined(node.type.shape, node.sizes))
      fingerprint.push_back(static_cast<int64_t>((*this)(size).hash()));
    add_values(node.args);
    for (RegionId id : node.regions) {
      const Region& region = source_.regions[id];
      for (Value x : joined(region.params, region.nodes)) {
        if (live_[x] || source_[x].op == Op::param) append_fingerprint(fingerprint, inner, x);
        // Inner values are numbered in order from -2 down, so that none equals an outer value or no_value.
        inner.emplace(x, -2 - std::ssize(inner));
      }
      add_values(region.results);
    }
    for (Value result : source_.results(v)) fingerprint.push_back(live_[result]);
  }

  /// Of a list with an entry for each result of the op, the entries whose results are live.
  template <class T>
  std::vector<T> where_live(Value op, const std::vector<T>& all) const {
    std::vector<T> kept;
    for (size_t i = 0; i < all.size(); ++i)
      if (live_[Graph::result(op, static_cast<int>(i))]) kept.push_back(all[i]);
    return kept;
  }

  void rewrite_with_live_results(Value old) {
    const Node& original = source_[old];
    const Values results = where_live(old, source_.results(old));
    Node node = translate(old);
    const auto known = node.op == Op::cond && node.ints.empty() ? b_.graph().constant(node.args[0]) : std::nullopt;
    if (known) return take_branch(old, *known ? 0 : 1);
    if (node.op == Op::cond) {
      node.sizes = where_live(old, original.sizes);
      for (Size& symbol : node.sizes) symbol = renew_symbol(symbol);
    }
    for (RegionId region : original.regions) {
      node.regions.push_back(copy_region(region));
      Values& given = b_.graph().regions[node.regions.back()].results;
      given = where_live(old, given);
    }
    bind(results, b_.add(std::move(node), translate_types(results)));
  }

  void take_branch(Value old, int side) {
    const Region& branch = source_.region_of(old, side);
    bind(where_live(old, source_.results(old)), where_live(old, inline_region(branch, {})));
    for (const Size& symbol : where_live(old, source_[old].sizes)) bind_to_result(symbol);
  }

  void rewrite_loop(Value old) {
    const Node& node = source_[old];
    const Region& body = source_.region_of(old);
    Values params = (*this)(tail(node.args, 1)), initial, results;
    for (int i = 0; i < node.results; ++i) bind(Graph::result(old, i), params[i + 1]);
    const std::vector<int> equal = equal_carries(source_, body, tail(params, 1));
    std::vector<int> kept;  // The carries that the new loop has: those that are live, change, and equal no earlier one.
    std::vector<int> slots;  // For each of `results`, the new carry that gives it.
    for (int i = 0; i < node.results; ++i) {
      if (!live_[Graph::result(old, i)] || is_unchanged(source_, old, i)) continue;
      const auto same = std::ranges::find_if(kept, [&](int other) { return equal[other] == equal[i]; });
      slots.push_back(static_cast<int>(same - kept.begin()));
      results.push_back(Graph::result(old, i));
      if (same != kept.end()) continue;
      kept.push_back(i);
      initial.push_back(params[i + 1]);
    }
    const auto for_each_result = [&](const Values& carries) {
      Values all;
      for (int slot : slots) all.push_back(carries[slot]);
      return all;
    };
    const auto round = [&](Value i, const Values& carries) {
      params[0] = i;
      for (size_t k = 0; k < results.size(); ++k) params[results[k] - old] = carries[slots[k]];
      const Values all = inline_region(body, params);
      Values next{all[0]};
      for (int carry : kept) next.push_back(all[carry + 1]);
      return next;
    };
    const Value limit = (*this)(LoopOp(node).limit()), go = (*this)(LoopOp(node).go());
    if (b_.graph().constant(limit) == Bits{1} && b_.graph().constant(go) == Bits{1})
      return bind(results, for_each_result(tail(round(b_.constant(b_.dtype(limit), 0), initial), 1)));
    bind(results, for_each_result(b_.loop(limit, go, initial, round, LoopOp(node).unroll())));
  }

  Liveness live_;
  std::map<Fingerprint, Values> merged_;
};

}  // namespace

Graph simplify(const Graph& graph, const std::unordered_map<int, Size>& sizes) {
  Graph simpler = with_tables_of(graph);
  Builder builder(simpler);
  Simplifier simplifier(graph, builder);
  for (const auto& [symbol, size] : sizes) simplifier.bind_symbol(symbol, size);
  simplifier.rewrite_graph();
  return simpler;
}

}  // namespace tfc::ir
