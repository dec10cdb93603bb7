#pragma once

#include "tfc/variable.h"

namespace tfc::detail {

/// Whether it is the variable from which ahead-of-time code reads the rank that it runs on.
bool holds_rank(const Cell& variable);

}  // namespace tfc::detail
