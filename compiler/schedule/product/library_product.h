#pragma once

// cuBLASLt as one candidate for a product. It stores the product, and a pointwise kernel runs the cluster's other
// items. The Plan also has the best generated candidate, for a machine without the library.

#include "compiler/schedule/config.h"

namespace tfc::compiler {

/// The items after the product, as a cluster that reads it.
Cluster after_product(const Cluster& cluster);

}  // namespace tfc::compiler
