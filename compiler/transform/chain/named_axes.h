#pragma once

// Names for the axes of a product's result, by which its elements are followed through views. A value's *layout* lists
// those names from the outermost to the innermost, whatever its shape. So a reshape changes nothing:
//
//   s: [8, 100, 50]           layout  a b c
//   reshape(s, [2, 4, 5000])  layout  a b c
//   transpose(that, 1, 0, 2)  layout  e d b c       a is split into d and e, and still names the two

#include <optional>

#include "compiler/ir/rewriter.h"

namespace tfc::ir {

using Axes = std::vector<int>;
/// The named axes that make up each axis of a tensor.
using AxisGroups = std::vector<Axes>;

class NamedAxes {
 public:
  /// One new name for each size, and none for a size of 1.
  Axes add(const Sizes& extents);
  Size extent(const Axes& axes) const;
  /// The same axes, with each that has been split replaced by its parts.
  Axes finest(const Axes& axes) const;
  /// Those of `axes` that are among `others`, or that are not.
  Axes common(const Axes& axes, const Axes& others) const;
  Axes without(const Axes& axes, const Axes& others) const;

  /// Says which named axes make up each axis of `shape`, and splits them where that is needed. Gives nothing if their
  /// extents do not divide in that way.
  std::optional<AxisGroups> grouped(const Axes& layout, const Sizes& shape);
  /// The layout of a reshape, transpose or broadcast's operand, from its own.
  std::optional<Axes> before_view(const Graph& graph, Value view, const Axes& layout);
  /// The layout of a reshape or transpose, from its operand's.
  std::optional<Axes> after_view(const Graph& graph, Value view, const Axes& layout);

  /// Transposes and reshapes `x`, whose layout is `from`, so that it has one axis for each group of `to`. That axis has
  /// the size 1 if x has none of the group's names. `sizes` translates extents into the builder's graph.
  Value arranged(Builder& builder, const Rewriter& sizes, Value x, const Axes& from, const AxisGroups& to) const;

 private:
  struct Entry {
    Size extent;
    Axes parts{};
  };

  Axes filtered(const Axes& axes, const Axes& others, bool keeps_shared) const;

  std::vector<Entry> entries_;
};

Axes concatenated(const AxisGroups& groups);

}  // namespace tfc::ir
