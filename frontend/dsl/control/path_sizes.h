#pragma once

// A size that data decide inside a branch or loop means nothing outside. A conditional hands it out as a result.

#include "frontend/dsl/trace/sizes.h"

namespace tfc::detail {

/// Whether data decide one of its sizes inside a region that is now closed.
bool has_local_size(const Tensor& value);
/// Whether one of its sizes is what a conditional has handed out.
bool has_size_from_paths(const Tensor& value);

/// The sizes that one conditional hands out. They come before its other results.
class PathSizes {
 public:
  struct Shapes {
    Sizes then, otherwise, after;
  };

  /// What a value's shape must be on each path, and is afterwards. `model` is one of the two; the other may be a plain
  /// number, or undefined on a path that has left.
  Shapes merge(const Tensor& then, const Tensor& otherwise, const Tensor& model);
  /// Adds the conditional, whose regions give its other results. Those come back.
  Values add(ir::Node cond, const std::vector<ir::Type>& others) const;

 private:
  Size symbol_for(const Size& then, const Size& otherwise);

  Sizes then_, otherwise_, symbols_;
};

}  // namespace tfc::detail
