#pragma once

// Casts that lose nothing. A product of halves that were widened to f32 can still run on tensor cores.

#include "compiler/ir/builder.h"

namespace tfc::ir {

bool is_widening(const Graph& graph, Value v);
/// The dtype that a value had before it was widened, if only views lie between. Otherwise its own.
DType exact_dtype_of(const Graph& graph, Value v);
/// The same views of the value before it was widened.
Value unwidened(Builder& builder, Value v);

}  // namespace tfc::ir
