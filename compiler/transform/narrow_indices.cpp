#include "compiler/transform/narrow_indices.h"

#include <algorithm>
#include <optional>
#include <set>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"

namespace tfc::ir {
namespace {

/// One input of a reduction that holds indices, and the values of the combiner that hold them too.
struct IndexInput {
  int input;
  std::set<Value> holders;
};

bool counts_below_int32_max(const Graph& graph, Value x) {
  const Node& source = graph[view_chain(graph, x).source];
  return source.op == Op::iota && source.type.dtype == i64 && source.type.numel().range().max < INT32_MAX;
}

/// Nothing if the combiner does more with that input than compare and pick.
std::optional<IndexInput> follow_indices(const Graph& graph, Value reduce, int input) {
  const Region& combiner = graph.region_of(reduce);
  const int count = graph[reduce].results;
  std::set<Value> holders{combiner.params[input], combiner.params[count + input]};
  const auto holds = [&](Value x) { return holders.contains(x); };
  for (Value v : combiner.nodes) {
    const Node& node = graph[v];
    if (!node.regions.empty()) return std::nullopt;
    const auto uses = std::ranges::count_if(node.args, holds);
    if (uses == 0) continue;
    const bool compares = is_elementwise(node.op) && info(node.op).gives == OpInfo::Gives::truth;
    if (uses != 2 || !(compares || node.op == Op::select)) return std::nullopt;
    if (node.op == Op::select) holders.insert(v);
  }
  for (int i = 0; i < count; ++i)
    if (holds(combiner.results[i]) != (i == input)) return std::nullopt;
  return IndexInput{input, std::move(holders)};
}

std::optional<IndexInput> find_index_input(const Graph& graph, Value v) {
  const Node& node = graph[v];
  if (node.op != Op::reduce || node.regions.empty()) return std::nullopt;
  for (int i = 0; i < node.results; ++i) {
    const bool starts_past_all = graph.constant(FoldOp(node).identity(i)) == Bits{INT64_MAX};
    if (starts_past_all && counts_below_int32_max(graph, FoldOp(node).input(i))) return follow_indices(graph, v, i);
  }
  return std::nullopt;
}

class IndexNarrower final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(Value old) override {
    const std::optional<IndexInput> indices = find_index_input(source_, old);
    if (!indices) return copy(old);
    const int count = source_[old].results, input = indices->input;
    const Value narrow_identity = b_.integer(i32, INT32_MAX);
    Node node = translate(old);
    const Value wide_identity = node.args[count + input];
    node.args[input] = b_.cast(node.args[input], i32);
    node.args[count + input] = narrow_identity;
    node.regions = {narrowed_combiner(source_.region_of(old), *indices)};
    std::vector<Type> types = translate_types(source_.results(old));
    types[input].dtype = i32;

    Values results = b_.add(std::move(node), types);
    const Value index = results[input];
    results[input] = b_.select(b_.apply(Op::eq, index, narrow_identity), wide_identity, b_.cast(index, i64));
    bind(source_.results(old), results);
  }

  RegionId narrowed_combiner(const Region& combiner, const IndexInput& indices) {
    b_.open(combiner.kind);
    for (Value v : combiner.params) bind(v, b_.param(indices.holders.contains(v) ? Type{i32} : source_.type(v)));
    for (Value v : combiner.nodes) {
      if (indices.holders.contains(v)) {
        bind(v, b_.apply(Op::select, (*this)(source_[v].args)));
      } else {
        copy(v);
      }
    }
    return b_.close((*this)(combiner.results));
  }
};

}  // namespace

bool has_indices_to_narrow(const Graph& graph) {
  for (Value v = 0; v < graph.size(); ++v)
    if (find_index_input(graph, v)) return true;
  return false;
}

Graph narrow_indices(const Graph& graph) { return rewritten<IndexNarrower>(graph); }

}  // namespace tfc::ir
