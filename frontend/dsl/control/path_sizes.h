#pragma once

// A size that data decide inside a branch or loop is a symbol that means nothing outside. So a conditional returns that
// size as an extra result, which defines a new symbol:
//
//   y = x[x > 0] if c else x      ->      (s2, y: f32[s2]) = cond(c) { ...; yield s1, kept } else { yield s0, x }

#include "frontend/dsl/trace/sizes.h"

namespace tfc::detail {

/// Whether data decide one of its sizes inside a region that is now closed.
bool has_local_size(const Tensor& value);
/// Whether one of its sizes is such a result of a conditional.
bool has_size_from_paths(const Tensor& value);

/// The sizes that one conditional returns. They come before its other results.
class PathSizes {
 public:
  struct Shapes {
    Sizes then, otherwise, after;
  };

  /// What a value's shape must be on each path, and is afterwards. `model` is one of the two; the other may be a plain
  /// number, or undefined on a path that has left.
  Shapes merge(const Tensor& then, const Tensor& otherwise, const Tensor& model);
  /// Adds the conditional. Its regions must already give the other results, whose types are `others`. Returns those.
  Values add(ir::Node cond, const std::vector<ir::Type>& others) const;

 private:
  Size symbol_for(const Size& then, const Size& otherwise);

  Sizes then_, otherwise_, symbols_;
};

}  // namespace tfc::detail
