#include "compiler/transform/row_terms.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/ir/op_views.h"

namespace tfc::ir {
namespace {

/// How far the searches go down from a factor.
constexpr int deepest_search = 4, deepest_in_segments = 8;

bool is_float_cast(const Graph& graph, const Node& node) {
  return node.op == Op::cast && is_float(node.type.dtype) && is_float(graph.dtype(node.args[0]));
}

}  // namespace

RowTerms::RowTerms(Builder& builder, Value input, std::optional<Segments> over)
    : segments(over),
      result_shape(head(builder.shape(input), builder.shape(input).size() - 1)),
      terms{over ? over->with_count(builder, input, 1) : input},
      b_(builder),
      graph_(builder.graph()),
      length_(builder.shape(input).back()) {}

std::vector<Factor> RowTerms::factors() {
  std::vector<Factor> found;
  splits_ = 0;
  split(terms, false, found);
  return found;
}

void RowTerms::split(const ViewedValue& whole, bool divides, std::vector<Factor>& factors) {
  constexpr size_t most_splits = 64, most_views = 16;
  const ViewedValue term = bare(whole);
  const Node& node = graph_[term.value];
  const bool is_product = node.op == Op::mul || node.op == Op::div;
  const bool may_split = ++splits_ <= most_splits && term.views.size() <= most_views && needs_reduction(term.value);
  const Value condition = may_split && node.op == Op::select ? per_row(term.operand(graph_, 0)) : no_value;
  if (condition != no_value && graph_.constant(condition) == Bits{1})
    return split(term.operand(graph_, 1), divides, factors);
  if (!may_split || !(is_product || is_float_cast(graph_, node)) || per_row(term) != no_value)
    return factors.push_back({term, divides});
  split(term.operand(graph_, 0), divides, factors);
  if (is_product) split(term.operand(graph_, 1), divides != (node.op == Op::div), factors);
}

ViewedValue RowTerms::bare(ViewedValue term) const {
  for (;; term.value = graph_[term.value].args[0]) {
    const Node& node = graph_[term.value];
    const bool widens = is_float_cast(graph_, node) && size_of(graph_.dtype(node.args[0])) < size_of(node.type.dtype);
    if (is_affine_view(node.op) && graph_.rank(node.args[0]) > 0) {
      term.views.push_back(term.value);
    } else if (!widens) {
      return term;
    }
  }
}

Value RowTerms::viewed(const ViewedValue& term) {
  Value x = term.value;
  for (size_t i = term.views.size(); i-- > 0 && graph_.rank(x) > 0;) x = b_.same_view(graph_[term.views[i]], x);
  return x;
}

Value RowTerms::per_row(const ViewedValue& term, int depth) {
  const Value x = viewed(term);
  if (graph_.rank(x) == 0) return x;
  const size_t last = result_shape.size();
  if (segments) {
    // The segments take the place of the entries, and then move to their own axis.
    const Value found = per_segment_of_view(x, last, 0);
    if (found != no_value && graph_.rank(found) == 0) return found;
    if (found != no_value) return b_.reshape(b_.move_axis(found, static_cast<int>(last), segments->axis), result_shape);
  } else if (const auto [source, view] = view_chain(graph_, x); view.strides.back() == 0) {
    return b_.strided(source, {result_shape, head(view.strides, last), view.offset});
  }

  const ViewedValue inner = bare(term);
  Node node = graph_[inner.value];
  if (!is_elementwise(node.op) || depth == deepest_search) return no_value;
  for (size_t i = 0; i < node.args.size(); ++i) {
    node.args[i] = per_row(inner.operand(graph_, i), depth + 1);
    if (node.args[i] == no_value) return no_value;
  }
  const Value result = b_.add({node.op, {node.type.dtype, common_shape(graph_, node.args)}, node.args});
  return b_.cast(result, graph_.dtype(x));
}

/// If x, whose `axis` runs over the entries, is constant within each segment: a scalar, or its value with `axis`
/// running over the segments. Otherwise no_value.
Value RowTerms::per_segment_of_view(Value x, size_t axis, int depth) {
  auto [source, view] = view_chain(graph_, x);
  if (view.shape[axis] != length_) return no_value;
  view.shape[axis] = result_shape[segments->axis];
  if (view.strides[axis] == 0) return b_.strided(source, view);

  // The entries must be the source's first axis, and no other axis may reach from one into the next.
  const Sizes& own = graph_.shape(source);
  const Size entry = product(tail(own, 1));
  Size reach = view.offset;
  for (size_t k = 0; k < view.shape.size(); ++k) {
    if (k == axis || view.shape[k] == 1) continue;
    if (!proves_at_most(0, view.strides[k])) return no_value;
    reach = reach + view.strides[k] * (view.shape[k] - 1);
  }
  const bool follows_entries = own[0] == length_ && view.strides[axis] == entry && proves_at_most(0, view.offset) &&
                               proves_at_most(reach + 1, entry);
  const Value found = follows_entries ? per_segment(source, depth + 1) : no_value;
  return found == no_value ? no_value : b_.strided(found, view);
}

/// Likewise along the first axis.
Value RowTerms::per_segment(Value v, int depth) {
  Node node = graph_[v];
  const Size& rows = result_shape[segments->axis];
  if (node.type.rank() == 0) return v;
  if (depth > deepest_in_segments) return no_value;
  if (node.op == Op::segment_ids) return node.args[0] == segments->offsets ? b_.iota({rows}, 0) : no_value;
  if (is_affine_view(node.op)) return per_segment_of_view(v, 0, depth);

  // It is then read for empty segments too, so it must not be able to fail.
  const bool looks_up = node.op == Op::gather && IndexedOp(node).bounds() == Bounds::drop &&
                        IndexedOp(node).pick_shape(graph_) == Sizes{length_};
  if (!looks_up && !is_elementwise(node.op)) return no_value;
  for (Value& x : std::span(node.args).subspan(looks_up ? 1 : 0)) {
    x = per_segment(x, depth + 1);
    if (x == no_value) return no_value;
  }
  if (!looks_up) {
    if (const Value known = compared_ids(node); known != no_value) return known;
    return b_.add({node.op, {node.type.dtype, common_shape(graph_, node.args)}, node.args});
  }
  const IndexedOp gather(node);
  const bool takes_all = gather.indices() == Values{b_.iota({rows}, 0)} && graph_.constant(gather.mask()) == Bits{1} &&
                         graph_.shape(gather.table())[0] == rows;
  if (takes_all) return gather.table();
  return b_.gather(gather.table(), gather.indices(), b_.broadcast(gather.mask(), {rows}), Bounds::drop);
}

/// Decides `0 <= id`, `id < segments` and `id < 0` for a segment's id. They test whether an entry lies in any segment.
Value RowTerms::compared_ids(const Node& comparison) {
  if (comparison.op != Op::lt && comparison.op != Op::le) return no_value;
  const Size& rows = result_shape[segments->axis];
  const Value ids = b_.iota({rows}, 0), left = comparison.args[0], right = comparison.args[1];
  if (comparison.op == Op::le) return right == ids && graph_.as_size(left) == 0 ? b_.truth(true) : no_value;
  if (left == ids && graph_.as_size(right) == rows) return b_.truth(true);
  return left == ids && graph_.as_size(right) == 0 ? b_.truth(false) : no_value;
}

bool RowTerms::needs_reduction(Value v) const {
  constexpr size_t most_visited = 64;
  std::unordered_set<Value> visited;
  Values pending{v};  // Breadth first.
  for (size_t next = 0; next < pending.size() && visited.size() < most_visited; ++next) {
    const Node& node = graph_[graph_.producer(pending[next])];
    // A reduction along another axis, such as a dot product within each entry, takes no pass over the row.
    if (node.op == Op::reduce && graph_.shape(node.args[0]).back() == length_ &&
        FoldOp(node).is_ranged() == segments.has_value())
      return true;
    const bool looks_up = segments && node.op == Op::gather;
    if (!is_elementwise(node.op) && !is_view(node.op) && !looks_up) continue;
    for (Value x : looks_up ? head(node.args, 1) : node.args)
      if (visited.insert(x).second) pending.push_back(x);
  }
  return false;
}

bool RowTerms::runs_across_memory(const ViewedValue& whole, int depth) {
  const ViewedValue term = bare(whole);
  const Node& node = graph_[term.value];
  const AffineView view = view_chain(graph_, viewed(term)).view;
  if (view.shape.empty()) return false;
  for (size_t axis = 0; axis < result_shape.size() && depth == 0; ++axis)
    if (view.strides[axis] == 0 && view.shape[axis] != 1) return true;
  if (!is_elementwise(node.op) || depth == deepest_search) return view.strides.back() != 0 && view.strides.back() != 1;
  for (size_t i = 0; i < node.args.size(); ++i)
    if (runs_across_memory(term.operand(graph_, i), depth + 1)) return true;
  return false;
}

bool RowTerms::are_same(const Elements& own, const AffineView& rows, const Elements& other) {
  const AffineView &ours = own.chain.view, &theirs = other.chain.view;
  const auto offsets_of = [](const Elements& of) { return of.segments ? of.segments->offsets : no_value; };
  if (own.chain.source != other.chain.source || offsets_of(own) != offsets_of(other)) return false;
  if (ours.shape.empty() || theirs.shape.empty()) return false;
  const bool first_rows_match = ours.offset == theirs.offset && ours.shape.back() == theirs.shape.back() &&
                                ours.strides.back() == theirs.strides.back();
  if (!first_rows_match || rows.offset != 0 || rows.shape != own.result_shape) return false;

  const Sizes their_rows = dense_strides(other.result_shape);
  const auto is_matched = [&](int axis) {
    const bool is_segments = own.segments && axis == own.segments->axis;
    if (rows.strides[axis] == 0) return !is_segments && ours.strides[axis] == 0;
    for (int k = 0; k < std::ssize(their_rows); ++k) {
      if (their_rows[k] != rows.strides[axis] || other.result_shape[k] != rows.shape[axis]) continue;
      if (other.segments && k == other.segments->axis) return is_segments;
      return !is_segments && ours.strides[axis] == theirs.strides[k];
    }
    return false;
  };
  for (int axis = 0; axis < std::ssize(rows.shape); ++axis)
    if (rows.shape[axis] != 1 && !is_matched(axis)) return false;
  return true;
}

}  // namespace tfc::ir
