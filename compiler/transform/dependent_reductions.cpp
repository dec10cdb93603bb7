#include "compiler/transform/dependent_reductions.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/rewriter.h"

namespace tfc::ir {
namespace {

/// A value as the sum sees it: through these views, the outermost first.
struct Seen {
  Value value;
  Values views{};

  Seen operand(const Graph& graph, size_t which) const { return {graph[value].args[which], views}; }
};

/// A term as a product.
struct Factor {
  Seen seen;
  bool divides;
};

/// `minuend - shift`, where the shift is the same along the row and comes from a reduction.
struct Difference {
  Seen minuend, shift;
};

class ReductionMerger final : public Rewriter {
 public:
  ReductionMerger(const Graph& source, Builder& builder, int64_t longest_kept)
      : Rewriter(source, builder), graph_(builder.graph()), longest_kept_(longest_kept) {}

  bool has_merged = false;

 private:
  void rewrite(Value old) override {
    const Node& node = source_[old];
    const bool is_plain_sum =
        node.op == Op::reduce && static_cast<Op>(node.ints[0]) == Op::add && node.args.size() == 2;
    if (!is_plain_sum || b_.is_inside(Region::Kind::thread) || b_.is_inside(Region::Kind::member)) return copy(old);
    const Value terms = (*this)(node.args[0]);
    dtype_ = graph_.dtype(terms);
    shape_ = graph_.shape(terms);
    const bool starts_at_zero = source_.constant(node.args[1]) == Bits{0};
    const Value total =
        (dtype_ == f32 || dtype_ == f64) && starts_at_zero && shape_.back().range().min > 1 ? merged(terms) : no_value;
    if (total == no_value) return copy(old);
    has_merged = true;
    bind(Graph::result(old, 0), total);
  }

  Value merged(Value terms) {
    std::vector<Factor> factors;
    splits_ = 0;
    split({terms}, false, factors);
    std::vector<Factor> outside;
    std::erase_if(factors, [&](const Factor& factor) {
      if (!is_same_along_row(factor.seen)) return false;
      outside.push_back(factor);
      return true;
    });
    Value total = sum_of_squares(factors);
    if (total == no_value) total = sum_of_exponentials(factors);
    for (const Factor& factor : total == no_value ? std::vector<Factor>{} : outside)
      total = b_.apply(factor.divides ? Op::div : Op::mul, total, of_row(factor.seen));
    return total;
  }

  // Finding the structure.

  /// Looks through views, and casts from one float to another.
  Seen bare(Seen seen) const {
    for (;; seen.value = graph_[seen.value].args[0]) {
      const Node& node = graph_[seen.value];
      if (is_affine_view(node.op) && graph_.rank(node.args[0]) > 0) {
        seen.views.push_back(seen.value);
      } else if (node.op != Op::cast || !is_float(graph_.dtype(node.args[0])) || !is_widening(node)) {
        return seen;
      }
    }
  }
  bool is_widening(const Node& cast) const { return size_of(graph_.dtype(cast.args[0])) < size_of(cast.type.dtype); }

  void split(const Seen& whole, bool divides, std::vector<Factor>& factors) {
    constexpr size_t most_factors = 16, most_views = 16;
    const Seen seen = bare(whole);
    const Node& node = graph_[seen.value];
    const bool is_narrowing = node.op == Op::cast && is_float(graph_.dtype(node.args[0]));
    const bool is_product = node.op == Op::mul || node.op == Op::div;
    if (++splits_ > 4 * most_factors || seen.views.size() > most_views || !(is_product || is_narrowing) ||
        is_same_along_row(seen) || !needs_reduction(seen.value))
      return factors.push_back({seen, divides});
    split(seen.operand(graph_, 0), divides, factors);
    if (is_product) split(seen.operand(graph_, 1), divides != (node.op == Op::div), factors);
  }

  /// With the shape of the terms, or as a scalar.
  Value viewed(const Seen& seen) {
    Value x = seen.value;
    for (size_t i = seen.views.size(); i-- > 0 && graph_.rank(x) > 0;) {
      const Node view = graph_[seen.views[i]];
      x = b_.add({view.op, {graph_.dtype(x), view.type.shape}, {x}, view.ints, view.sizes});
    }
    return x;
  }

  bool is_same_along_row(const Seen& seen, int depth = 0) {
    constexpr int deepest = 4;
    const Value x = viewed(seen);
    if (graph_.rank(x) == 0 || view_chain(graph_, x).view.strides.back() == 0) return true;
    const Seen inner = bare(seen);
    const Node node = graph_[inner.value];
    if (!is_elementwise(node.op) || depth == deepest) return false;
    for (size_t i = 0; i < node.args.size(); ++i)
      if (!is_same_along_row(inner.operand(graph_, i), depth + 1)) return false;
    return true;
  }

  /// The value for each row of something that is the same along it, in the sum's dtype.
  Value of_row(const Seen& seen) { return b_.cast(first_in_row(seen), dtype_); }
  Value first_in_row(const Seen& seen) {
    const Value x = viewed(seen);
    const int last = static_cast<int>(shape_.size()) - 1;
    if (graph_.rank(x) == 0) return x;
    return b_.reshape(b_.slice(x, last, 0, 1), head(shape_, last));
  }
  Value of_terms(const Seen& seen) { return b_.broadcast(b_.cast(viewed(seen), dtype_), shape_); }

  /// Whether a reduction along an axis of the row's length is among the last few steps that lead to it.
  bool needs_reduction(Value v) const {
    constexpr size_t most_visited = 64;
    std::unordered_set<Value> seen;
    for (Values pending{v}; !pending.empty() && seen.size() < most_visited; pending.erase(pending.begin())) {
      const Node& node = graph_[graph_.producer(pending.front())];
      if (node.op == Op::reduce && graph_.shape(node.args[0]).back() == shape_.back()) return true;
      if (!is_elementwise(node.op) && !is_view(node.op)) continue;
      for (Value x : node.args)
        if (seen.insert(x).second) pending.push_back(x);
    }
    return false;
  }

  std::optional<Difference> as_difference(const Seen& whole) {
    const Seen seen = bare(whole);
    if (graph_[seen.value].op != Op::sub) return std::nullopt;
    const Difference found{seen.operand(graph_, 0), seen.operand(graph_, 1)};
    const bool separates =
        is_same_along_row(found.shift) && needs_reduction(found.shift.value) && !is_same_along_row(found.minuend);
    return separates && !stays_in_registers(found.minuend) ? std::optional(found) : std::nullopt;
  }

  bool stays_in_registers(const Seen& minuend) {
    return shape_.back().range().max <= longest_kept_ && !runs_across_memory(minuend, 0);
  }
  bool runs_across_memory(const Seen& whole, int depth) {
    constexpr int deepest = 4;
    const Seen seen = bare(whole);
    const Node node = graph_[seen.value];
    if (node.type.rank() == 0) return false;
    if (!is_elementwise(node.op) || depth == deepest) {
      const Size stride = view_chain(graph_, viewed(seen)).view.strides.back();
      return stride != 0 && stride != 1;
    }
    for (size_t i = 0; i < node.args.size(); ++i)
      if (runs_across_memory(seen.operand(graph_, i), depth + 1)) return true;
    return false;
  }

  // The reductions over tuples.

  Values reduce_tuples(const Values& inputs, const std::vector<double>& identities,
                       FunctionRef<Values(const Values&, const Values&)> combine) {
    Node node{.op = Op::reduce, .args = inputs, .ints = {static_cast<int64_t>(Op::param)}};
    for (const double identity : identities) node.args.push_back(b_.real(dtype_, identity));
    b_.open(Region::Kind::thread);
    Values params;
    for (size_t i = 0; i < 2 * inputs.size(); ++i) params.push_back(b_.param({dtype_}));
    node.regions = {b_.close(combine(head(params, inputs.size()), tail(params, inputs.size())))};
    return b_.add(std::move(node), std::vector(inputs.size(), Type{dtype_, head(shape_, shape_.size() - 1)}));
  }

  Value sum_of_squares(const std::vector<Factor>& factors) {
    if (factors.size() != 2 || factors[0].divides || factors[1].divides ||
        viewed(factors[0].seen) != viewed(factors[1].seen))
      return no_value;
    const std::optional<Difference> deviation = as_difference(factors[0].seen);
    if (!deviation) return no_value;
    // Each part is its count, its mean, and the sum of its squares about that mean.
    const auto combine = [&](const Values& a, const Values& b) {
      const Value count = b_.apply(Op::add, a[0], b[0]), gap = b_.apply(Op::sub, b[1], a[1]);
      const Value share = b_.apply(Op::div, b[0], b_.apply(Op::max, count, b_.real(dtype_, 1)));
      const Value step = b_.apply(Op::mul, gap, share);
      // An empty part has no share and no count, so in this order a huge gap beside it cannot overflow.
      const Value between = b_.apply(Op::mul, b_.apply(Op::mul, step, a[0]), gap);
      return Values{count, b_.apply(Op::add, a[1], step), b_.apply(Op::add, b_.apply(Op::add, a[2], b[2]), between)};
    };
    const Type terms{dtype_, shape_};
    const Values whole =
        reduce_tuples({b_.full(terms, 1), of_terms(deviation->minuend), b_.full(terms, 0)}, {0, 0, 0}, combine);
    const Value offset = b_.apply(Op::sub, whole[1], of_row(deviation->shift));
    const Value count = b_.cast(b_.size(shape_.back()), dtype_);
    return b_.apply(Op::add, whole[2], b_.apply(Op::mul, b_.apply(Op::mul, offset, offset), count));
  }

  Value sum_of_exponentials(const std::vector<Factor>& factors) {
    std::optional<Difference> exponent;
    Value weighted = b_.real(dtype_, 1);
    for (const Factor& factor : factors) {
      if (!exponent && !factor.divides && graph_[factor.seen.value].op == Op::exp) {
        exponent = as_difference(factor.seen.operand(graph_, 0));
        if (exponent) continue;
      }
      if (needs_reduction(factor.seen.value)) return no_value;
      weighted = b_.apply(factor.divides ? Op::div : Op::mul, weighted, of_terms(factor.seen));
    }
    if (!exponent) return no_value;
    // Each part is its greatest exponent, and its sum as if that were 0. Two infinities that are equal have no gap.
    const auto combine = [&](const Values& a, const Values& b) {
      const Value gap = b_.apply(Op::abs, b_.apply(Op::sub, a[0], b[0]));
      const Value scale =
          b_.select(b_.apply(Op::eq, a[0], b[0]), b_.real(dtype_, 1), b_.apply(Op::exp, b_.apply(Op::neg, gap)));
      const Value is_lower = b_.apply(Op::lt, a[0], b[0]);
      const Value lower = b_.select(is_lower, a[1], b[1]), upper = b_.select(is_lower, b[1], a[1]);
      return Values{b_.apply(Op::max, a[0], b[0]), b_.apply(Op::fma, {lower, scale, upper})};
    };
    const Values whole =
        reduce_tuples({of_terms(exponent->minuend), b_.broadcast(weighted, shape_)}, {-INFINITY, 0}, combine);
    return b_.apply(Op::mul, whole[1], b_.apply(Op::exp, b_.apply(Op::sub, whole[0], of_row(exponent->shift))));
  }

  const Graph& graph_;
  int64_t longest_kept_;
  // Of the sum that is being looked at.
  DType dtype_ = f32;
  Sizes shape_;
  size_t splits_ = 0;
};

}  // namespace

std::optional<Graph> merge_dependent_reductions(const Graph& graph, int64_t longest_kept) {
  if (std::ranges::count(graph.nodes, Op::reduce, &Node::op) < 2) return std::nullopt;
  Graph merged = with_tables_of(graph);
  Builder builder(merged);
  ReductionMerger merger(graph, builder, longest_kept);
  merger.rewrite_graph();
  return merger.has_merged ? std::optional(std::move(merged)) : std::nullopt;
}

}  // namespace tfc::ir
