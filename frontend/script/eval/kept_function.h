#pragma once

#include "frontend/script/eval/closure.h"

namespace tfc::script {

/// A function with the values that its names have now, to be called later, as a gradient's rule is. By then a loop's
/// round is being traced anew, so the traced values among them are taken out, and put back for that call.
class KeptFunction {
 public:
  /// Appends the traced values to `leaves`.
  KeptFunction(const Value& function, Tensors& leaves) : KeptFunction(function, leaves, {}) {}

  /// `leaves` stands for all of that list.
  Value restored(std::span<const Tensor> leaves) const;

 private:
  KeptFunction(Value value, Tensors& leaves, std::set<const Closure*> callers);

  Value value_;
  std::optional<size_t> first_leaf_;
  /// For a function, each name that it uses, and what is kept of that.
  std::vector<Symbol> names_;
  std::vector<KeptFunction> parts_;
};

}  // namespace tfc::script
