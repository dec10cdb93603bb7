#pragma once

#include "compiler/ir/builder.h"

namespace tfc::ir {

/// Computes a size with elementwise ops, where `tensor_of` gives a tensor for some of its symbols, and no_value for
/// those that stay sizes. The tensors are compact: see chain/compact.h.
Value as_tensor(Builder& b, const Size& size, FunctionRef<Value(int)> tensor_of);

}  // namespace tfc::ir
