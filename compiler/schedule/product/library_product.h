#pragma once

// cuBLASLt as one candidate for a product. It stores the product, and a pointwise kernel runs the epilogue. The Plan
// also has the best generated candidate, for a machine without the library.

#include "compiler/schedule/config.h"

namespace tfc::compiler {

/// The epilogue, as a pointwise cluster that reads the stored product.
Cluster after_product(const Cluster& cluster);

}  // namespace tfc::compiler
