#pragma once

#include "frontend/script/eval/closure.h"

namespace tfc::script {

/// A function with the values that its free names have now, to be called later, as the rule of `custom_grad` is.
/// By then the traced values among them may be out of date, since a loop's gradient traces its round anew. So this does
/// closure conversion: those values become extra inputs, and `restored` puts their later versions back.
class KeptFunction {
 public:
  /// Appends the traced values to `leaves`.
  KeptFunction(const Value& function, Tensors& leaves) : KeptFunction(function, leaves, {}) {}

  /// The function with other traced values. `leaves` replaces the whole list that the constructor appended to.
  Value restored(std::span<const Tensor> leaves) const;

 private:
  KeptFunction(Value value, Tensors& leaves, std::set<const Closure*> callers);

  Value value_;
  std::optional<size_t> first_leaf_;  ///< For a value that holds traced tensors, where its leaves begin in the list.
  /// For a function, each name that it uses, and what is kept of that.
  std::vector<Symbol> names_;
  std::vector<KeptFunction> parts_;
};

}  // namespace tfc::script
