#pragma once

// Inside a kernel, variables from outside it and group and local buffers are memory, read and written by element.

#include "frontend/dsl/trace/trace.h"
#include "tfc/variable.h"

namespace tfc::detail {

/// Whether the variable is memory to the kernel that is being traced.
bool is_buffer(const Variable& variable);

Tensor read_buffer(const Variable& variable, const Indices& indices, ir::Order order = ir::Order::plain);
void write_buffer(const Variable& variable, const Indices& indices, const Tensor& values,
                  ir::Order order = ir::Order::plain);

}  // namespace tfc::detail
