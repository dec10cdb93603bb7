#pragma once

// Takes the terms of a reduction apart, through whatever views and casts lie between. For
// `sum(exp(c - r[:, None]) / t[:, None] * v, axis=1)`:
//
//   factors          exp(c - r), 1 / t, v
//   same along row   r, t
//
// Where the rows are segments, what is gathered by their `segment_ids` is the same along each of them too.

#include <optional>

#include "compiler/ir/affine_view.h"
#include "compiler/transform/segments.h"

namespace tfc::ir {

/// A value as the reduction sees it: through these views, the outermost first.
struct ViewedValue {
  Value value;
  Values views{};

  ViewedValue operand(const Graph& graph, size_t which) const { return {graph[value].args[which], views}; }
};

struct Factor {
  ViewedValue term;
  bool divides;
};

/// Its queries add nodes to the graph. Those that end up unused are left for `simplify`.
class RowTerms {
 public:
  /// For a reduce of one input, in the builder's graph, over whole rows or over these segments.
  RowTerms(Builder& builder, Value input, std::optional<Segments> over);

  const std::optional<Segments> segments;
  const Sizes result_shape;
  /// The reduce's input. Over segments, its axis of segments has the size 1, since they all read the same entries.
  const ViewedValue terms;

  /// The terms as a product. Only what depends on another reduction is taken apart.
  std::vector<Factor> factors();
  /// Looks through views, which it records, and through casts that widen a float.
  ViewedValue bare(ViewedValue term) const;
  /// Applies the views. The result has the shape of the terms, or is a scalar.
  Value viewed(const ViewedValue& term);
  /// If it is the same along the row, its value with the result's shape or as a scalar. Otherwise no_value.
  Value per_row(const ViewedValue& term, int depth = 0);
  /// Whether a reduction along an axis of the row's length is among the last few steps that lead to it.
  bool needs_reduction(Value v) const;
  /// Whether neighbours along the row lie apart in memory, or are shared by several rows.
  bool runs_across_memory(const ViewedValue& whole, int depth = 0);

  /// Where the elements of a value come from, for telling whether two reductions go through the same ones.
  struct Elements {
    ViewChain chain;
    Sizes result_shape;
    std::optional<Segments> segments;
  };
  Elements elements_of(const ViewedValue& term) {
    return {view_chain(graph_, viewed(bare(term))), result_shape, segments};
  }
  /// Whether each row of `own` has the elements of the row of `other` that `rows` leads to.
  static bool are_same(const Elements& own, const AffineView& rows, const Elements& other);

 private:
  void split(const ViewedValue& whole, bool divides, std::vector<Factor>& factors);
  Value per_segment(Value v, int depth);
  Value per_segment_of_view(Value x, size_t axis, int depth);
  Value compared_ids(const Node& comparison);

  Builder& b_;
  const Graph& graph_;
  Size length_;
  size_t splits_ = 0;
};

}  // namespace tfc::ir
