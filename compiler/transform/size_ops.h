#pragma once

#include "compiler/ir/builder.h"

namespace tfc::ir {

/// A size as ops on compact tensors. `tensor_of` gives no_value for a symbol that stays a size.
Value as_tensor(Builder& b, const Size& size, FunctionRef<Value(int)> tensor_of);

}  // namespace tfc::ir
