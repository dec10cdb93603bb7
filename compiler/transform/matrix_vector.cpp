#include "compiler/transform/matrix_vector.h"

#include <algorithm>

#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/row_terms.h"

namespace tfc::ir {
namespace {

bool is_plain_sum(const Graph& graph, const Node& node) {
  return node.op == Op::reduce && FoldOp(node).combiner() == Op::add && !FoldOp(node).is_ranged() &&
         is_float(graph.dtype(node.args[0])) && graph.constant(FoldOp(node).identity()) == Bits{0};
}

class NormAndGateJoiner final : public Rewriter {
 public:
  NormAndGateJoiner(const Graph& source, Builder& builder)
      : Rewriter(source, builder), graph_(builder.graph()), users_(users_in(source)) {}

  bool has_changed = false;

 private:
  void rewrite(Value old) override {
    const Node& node = source_[old];
    if (!b_.is_on_host()) return copy(old);
    const Value half = node.op == Op::slice ? own_sum_for(old) : no_value;
    if (half != no_value) {
      has_changed = true;
      return bind(old, half);
    }
    if (!is_plain_sum(source_, node)) return copy(old);
    bind(Graph::result(old, 0), sum_with_norms((*this)(FoldOp(node).input())));
  }

  /// The sum of `terms` along their last axis. Scalar factors that come from a norm are applied after the sum.
  Value sum_with_norms(Value terms) {
    const DType dtype = b_.dtype(terms);
    RowTerms row(b_, terms, std::nullopt);
    if (graph_.typical(product(row.result_shape)) <= 1 || !row.needs_reduction(terms)) return b_.reduce(Op::add, terms);
    Value inside = b_.real(dtype, 1);
    std::vector<std::pair<Value, Op>> norms;
    for (const Factor& factor : row.factors()) {
      const Op op = factor.divides ? Op::div : Op::mul;
      const bool is_norm = graph_.type(factor.term.value).numel() == 1 && row.needs_reduction(factor.term.value);
      if (is_norm) {
        norms.emplace_back(factor.term.value, op);
      } else {
        inside = b_.apply(op, inside, b_.cast(row.viewed(factor.term), dtype));
      }
    }
    if (norms.empty()) return b_.reduce(Op::add, terms);
    has_changed = true;
    Value total = b_.reduce(Op::add, b_.broadcast(inside, b_.shape(terms)));
    for (const auto& [norm, op] : norms)
      total = b_.apply(op, total, b_.cast(for_each_row(norm, b_.shape(terms)), dtype));
    return total;
  }

  /// Recomputes the scalar `v` once for each row: each sum behind it that is as long as a row becomes a sum over
  /// `terms`.
  Value for_each_row(Value v, const Sizes& terms, int depth = 0) {
    constexpr int deepest = 12;
    Node node = graph_[graph_.producer(v)];
    if (is_plain_sum(graph_, node) && graph_.type(node.args[0]).numel() == terms.back())
      return b_.reduce(Op::add, b_.broadcast(b_.reshape(node.args[0], {terms.back()}), terms));
    if (node.op == Op::reshape && depth < deepest) return for_each_row(node.args[0], terms, depth + 1);
    if (!is_elementwise(node.op) || depth == deepest) return b_.reshape(v, {});
    for (Value& x : node.args) x = for_each_row(x, terms, depth + 1);
    return b_.add({node.op, {node.type.dtype, common_shape(graph_, node.args)}, node.args});
  }

  /// If a sum's only users are two slices that cut its results in half, a sum of just this slice's rows. Otherwise
  /// no_value.
  Value own_sum_for(Value slice) {
    Values steps;
    Value whole = source_[slice].args[0];
    const Values& halves = users_[whole];
    const auto is_half_of_it = [&](Value user) {
      if (user == no_value || source_[user].op != Op::slice) return false;
      const AffineView view = affine_view(source_, user).coalesced();
      return view.strides == Sizes{1} && 2 * view.shape[0] == source_.type(whole).numel();
    };
    if (halves.size() != 2 || !std::ranges::all_of(halves, is_half_of_it)) return no_value;
    for (; source_[whole].op == Op::cast || source_[whole].op == Op::reshape; whole = source_[whole].args[0]) {
      if (users_[source_[whole].args[0]].size() != 1) return no_value;
      steps.insert(steps.begin(), whole);
    }
    const Node& sum = source_[source_.producer(whole)];
    if (!is_plain_sum(source_, sum) || sum.parent != source_[slice].parent) return no_value;

    const AffineView rows = affine_view(source_, slice).coalesced();
    const Value terms = (*this)(FoldOp(sum).input());
    const Value matrix = b_.reshape(terms, {(*this)(source_.type(whole).numel()), b_.shape(terms).back()});
    Value part = sum_with_norms(b_.slice(matrix, 0, (*this)(rows.offset), (*this)(rows.shape[0])));
    for (Value step : steps) part = b_.cast(part, source_.dtype(step));
    return b_.reshape(part, (*this)(source_.shape(slice)));
  }

  const Graph& graph_;
  std::vector<Values> users_;
};

}  // namespace

std::optional<Graph> join_norms_and_gates(const Graph& graph) {
  if (std::ranges::count(graph.nodes, Op::reduce, &Node::op) == 0) return std::nullopt;
  return rewritten_if_changed<NormAndGateJoiner>(graph);
}

}  // namespace tfc::ir
