#include "compiler/transform/dependent_reductions.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/row_terms.h"

namespace tfc::ir {
namespace {

/// `minuend - shift`, where the shift is the same along the row and comes from a reduction.
struct Difference {
  ViewedValue minuend;
  Value shift;  ///< For each row.
};

/// Maps the result of a reduction to the scores c that it was taken over. There is one map for the results that are
/// `max(c)`, and one for those that are `sum(exp(c - max(c)))`.
using Statistics = std::unordered_map<Value, RowTerms::Elements>;

/// Merges one sum with the reductions that its terms wait for.
class SumMerger {
 public:
  SumMerger(Builder& builder, const Node& sum, std::optional<Segments> segments, const Statistics& maxima,
            const Statistics& totals, int64_t longest_kept)
      : b_(builder),
        graph_(builder.graph()),
        sum_(sum),
        row_(builder, FoldOp(sum).input(), segments),
        dtype_(builder.dtype(FoldOp(sum).input())),
        maxima_(maxima),
        totals_(totals),
        longest_kept_(longest_kept) {}

  /// no_value if the sum stays as it is.
  Value merged() {
    if (!row_.needs_reduction(row_.terms.value)) return no_value;
    for (const Factor& factor : row_.factors()) {
      const Value same = row_.per_row(factor.term);
      if (same == no_value) {
        varying_factors_.push_back(factor);
      } else {
        row_factors_.push_back({b_.cast(same, dtype_), factor.divides});
      }
    }
    Value total = sum_of_squares();
    if (total == no_value) total = sum_of_exponentials();
    if (total == no_value) return no_value;
    for (const auto& [factor, divides] : row_factors_) total = b_.apply(divides ? Op::div : Op::mul, total, factor);
    if (!row_.segments) return total;
    return b_.select(b_.apply(Op::lt, FoldOp(sum_).begin(), FoldOp(sum_).end()), total, real(0));
  }

  /// Once `merged` has run, the c of a sum that is `sum(exp(c - max(c)))`.
  std::optional<RowTerms::Elements> softmax_scores;

 private:
  struct RowFactor {
    Value value;
    bool divides;
  };

  Value real(double value) { return b_.real(dtype_, value); }
  Value as_terms(const ViewedValue& term) { return b_.cast(row_.viewed(term), dtype_); }

  std::optional<Difference> as_difference(const ViewedValue& whole) {
    const ViewedValue term = row_.bare(whole);
    if (graph_[term.value].op != Op::sub) return std::nullopt;
    const ViewedValue minuend = term.operand(graph_, 0), subtrahend = term.operand(graph_, 1);
    const Value shift = row_.needs_reduction(subtrahend.value) ? row_.per_row(subtrahend) : no_value;
    if (shift == no_value || row_.per_row(minuend) != no_value) return std::nullopt;
    return Difference{minuend, b_.cast(shift, dtype_)};
  }

  bool stays_in_registers(const ViewedValue& minuend) {
    const Size& length = graph_.shape(row_.terms.value).back();
    return !row_.segments && length.range().max <= longest_kept_ && !row_.runs_across_memory(minuend);
  }

  /// Whether each row of `per_row` is that statistic of this row's `scores`.
  bool is_statistic_of(const Statistics& known, Value per_row, const ViewedValue& scores) {
    const auto [source, rows] = view_chain(graph_, b_.broadcast(per_row, row_.result_shape));
    const auto found = known.find(source);
    return found != known.end() && RowTerms::are_same(row_.elements_of(scores), rows, found->second);
  }

  /// Each input is a scalar or has the shape of the terms.
  Values reduce_tuples(const Values& inputs, const std::vector<double>& identities,
                       FunctionRef<Values(const Values&, const Values&)> combine) {
    Node node{.op = Op::reduce, .ints = sum_.ints};
    node.ints[0] = static_cast<int64_t>(Op::param);
    for (Value x : inputs) node.args.push_back(b_.broadcast(x, graph_.shape(FoldOp(sum_).input())));
    for (const double identity : identities) node.args.push_back(real(identity));
    node.args = joined(std::move(node.args), FoldOp(sum_).range());
    b_.open(Region::Kind::thread);
    Values params;
    for (size_t i = 0; i < 2 * inputs.size(); ++i) params.push_back(b_.param({dtype_}));
    node.regions = {b_.close(combine(head(params, inputs.size()), tail(params, inputs.size())))};
    return b_.add(std::move(node), std::vector(inputs.size(), Type{dtype_, row_.result_shape}));
  }

  Value sum_of_squares() {
    if (varying_factors_.size() != 2) return no_value;
    const Factor &first = varying_factors_[0], &second = varying_factors_[1];
    if (first.divides || second.divides || row_.viewed(first.term) != row_.viewed(second.term)) return no_value;
    const std::optional<Difference> deviation = as_difference(first.term);
    if (!deviation || stays_in_registers(deviation->minuend)) return no_value;
    // Chan's combiner. A partial result is a count, a mean, and the sum of the squares about that mean.
    const auto combine = [&](const Values& a, const Values& b) {
      const Value count = b_.apply(Op::add, a[0], b[0]), gap = b_.apply(Op::sub, b[1], a[1]);
      const Value share = b_.apply(Op::div, b[0], b_.apply(Op::max, count, real(1)));
      const Value step = b_.apply(Op::mul, gap, share);
      // An empty part has no share and no count, so in this order a huge gap beside it cannot overflow.
      const Value between = b_.apply(Op::mul, b_.apply(Op::mul, step, a[0]), gap);
      return Values{count, b_.apply(Op::add, a[1], step), b_.apply(Op::add, b_.apply(Op::add, a[2], b[2]), between)};
    };
    const Values whole = reduce_tuples({real(1), as_terms(deviation->minuend), real(0)}, {0, 0, 0}, combine);
    const Value offset = b_.apply(Op::sub, whole[1], deviation->shift);
    const FoldOp sum(sum_);
    const Value count =
        row_.segments ? b_.apply(Op::sub, sum.end(), sum.begin()) : b_.size(graph_.shape(sum.input()).back());
    return b_.apply(Op::add, whole[2], b_.apply(Op::mul, b_.apply(Op::mul, offset, offset), b_.cast(count, dtype_)));
  }

  /// The online softmax's combiner. A partial result is its greatest exponent m, and then sums of exp(c - m) * v.
  Values combine_online(const Values& a, const Values& b, bool is_weighted) {
    // Equal exponents get the scale 1 outright, since the gap between equal infinities is NaN.
    const Value gap = b_.apply(Op::abs, b_.apply(Op::sub, a[0], b[0]));
    const Value scale = b_.select(b_.apply(Op::eq, a[0], b[0]), real(1), b_.apply(Op::exp, b_.apply(Op::neg, gap)));
    const Value is_lower = b_.apply(Op::lt, a[0], b[0]);
    Values combined{b_.apply(Op::max, a[0], b[0])};
    if (a.size() == 2 && !is_weighted) {
      const Value lower = b_.select(is_lower, a[1], b[1]), upper = b_.select(is_lower, b[1], a[1]);
      return joined(combined, {b_.apply(Op::fma, {lower, scale, upper})});
    }
    // Many sums may share one row of scores, and then they share these selects too.
    const Value first_scale = b_.select(is_lower, scale, real(1)), second_scale = b_.select(is_lower, real(1), scale);
    for (size_t i = 1; i < a.size(); ++i)
      combined.push_back(b_.apply(Op::fma, {a[i], first_scale, b_.apply(Op::mul, b[i], second_scale)}));
    return combined;
  }

  Value sum_of_exponentials() {
    std::optional<Difference> exponent;
    Value weight = real(1);
    for (const Factor& factor : varying_factors_) {
      if (!exponent && !factor.divides && graph_[factor.term.value].op == Op::exp) {
        exponent = as_difference(factor.term.operand(graph_, 0));
        if (exponent) continue;
      }
      if (row_.needs_reduction(factor.term.value)) return no_value;
      weight = b_.apply(factor.divides ? Op::div : Op::mul, weight, as_terms(factor.term));
    }
    if (!exponent) return no_value;
    const ViewedValue& scores = exponent->minuend;
    const bool shifts_by_maximum = is_statistic_of(maxima_, exponent->shift, scores);
    if (shifts_by_maximum && varying_factors_.size() == 1 && row_factors_.empty())
      softmax_scores = row_.elements_of(scores);
    if (stays_in_registers(scores)) return no_value;

    // This pass finds the softmax's own maximum and total on the way, so that nothing else has to read the scores.
    const auto total = std::ranges::find_if(
        row_factors_, [&](const RowFactor& factor) { return is_statistic_of(totals_, factor.value, scores); });
    Values inputs{as_terms(scores), weight};
    if (total != row_factors_.end()) inputs.push_back(real(1));
    std::vector<double> identities(inputs.size(), 0);
    identities[0] = -INFINITY;
    const Values whole = reduce_tuples(inputs, identities, [&](const Values& a, const Values& b) {
      return combine_online(a, b, varying_factors_.size() > 1);
    });
    const auto rescaled = [&](Value sum, Value shift) {
      const Value gap = b_.apply(Op::sub, whole[0], shift);
      // The gap from the maximum to itself is 0, or NaN if that is infinite, as the plain sum then is.
      return shift == whole[0] ? b_.apply(Op::add, sum, gap) : b_.apply(Op::mul, sum, b_.apply(Op::exp, gap));
    };
    if (total != row_factors_.end()) total->value = rescaled(whole[2], whole[0]);
    return rescaled(whole[1], shifts_by_maximum ? whole[0] : exponent->shift);
  }

  Builder& b_;
  const Graph& graph_;
  const Node& sum_;
  RowTerms row_;
  DType dtype_;
  const Statistics &maxima_, &totals_;
  int64_t longest_kept_;
  std::vector<Factor> varying_factors_;  ///< The factors that vary along the row.
  std::vector<RowFactor> row_factors_;   ///< Those that are the same along it, and so move out of the sum.
};

class ReductionMerger final : public Rewriter {
 public:
  ReductionMerger(const Graph& source, Builder& builder, int64_t longest_kept)
      : Rewriter(source, builder), graph_(builder.graph()), longest_kept_(longest_kept) {}

  bool has_changed = false;

 private:
  void rewrite(Value old) override {
    copy(old);
    if (source_[old].op != Op::reduce || !b_.is_on_host()) return;
    const Value result = (*this)(Graph::result(old, 0));
    const Node& node = graph_[graph_.producer(result)];
    const FoldOp fold(node);
    const DType dtype = graph_.dtype(result);
    if (node.op != Op::reduce || (dtype != f32 && dtype != f64)) return;
    if (fold.combiner() != Op::max && fold.combiner() != Op::add) return;
    const std::optional<Segments> segments = Segments::of(graph_, node);
    const bool has_whole_rows = !fold.is_ranged() && graph_.shape(fold.input()).back().range().min > 1;
    if ((!segments && !has_whole_rows) || graph_.constant(fold.identity()) != identity_of(fold.combiner(), dtype))
      return;

    if (fold.combiner() == Op::max) {
      RowTerms row(b_, fold.input(), segments);
      maxima_.emplace(result, row.elements_of(row.terms));
      return;
    }
    SumMerger merger(b_, node, segments, maxima_, totals_, longest_kept_);
    const Value merged = merger.merged();
    if (merger.softmax_scores) totals_.emplace(merged == no_value ? result : merged, *merger.softmax_scores);
    if (merged == no_value) return;
    has_changed = true;
    bind(Graph::result(old, 0), merged);
  }

  const Graph& graph_;
  int64_t longest_kept_;
  Statistics maxima_, totals_;
};

}  // namespace

std::optional<Graph> merge_dependent_reductions(const Graph& graph, int64_t longest_kept) {
  if (std::ranges::count(graph.nodes, Op::reduce, &Node::op) < 2) return std::nullopt;
  return rewritten_if_changed<ReductionMerger>(graph, longest_kept);
}

}  // namespace tfc::ir
