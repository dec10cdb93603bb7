#pragma once

#include "tfc/variable.h"

namespace tfc::detail {

/// Whether it is the variable from which code that is compiled for many ranks reads its own.
bool holds_rank(const Cell& variable);

}  // namespace tfc::detail
