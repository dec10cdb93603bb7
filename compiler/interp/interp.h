#pragma once

// compiler/interp/ is the `interp` device, which evaluates Graph IR one whole tensor at a time, as plainly as it can.
// It is the reference for every op of a trace but `launch`, which `sim` defines. It lacks `strided` and `healthy`,
// which come only from passes that are not run for it. The folder may use shape/, ir/ and the runtime, but no pass.

#include <span>
#include <vector>

#include "compiler/ir/graph.h"
#include "runtime/plan/executable.h"

namespace tfc::interp {

/// Runs the root region, with an argument for each parameter: an array with any strides, or a number for a scalar.
/// As in a Plan, a float number is given as its f64 bits. `symbols` has the value of each symbol that the arguments
/// give. Results are new, contiguous arrays.
std::vector<rt::Array> run(const ir::Graph& graph, std::span<const rt::Argument> arguments,
                           std::vector<int64_t> symbols);

}  // namespace tfc::interp
