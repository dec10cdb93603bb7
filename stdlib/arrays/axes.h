#pragma once

// stdlib/arrays has NumPy's smaller functions, each a few of the DSL's ops. Like all of stdlib, it may use only the
// public DSL and the rest of stdlib. This header has their helpers for lists of axes.

#include <vector>

#include "tfc/views.h"

namespace tfc::lib {

/// The axes of x in the order given, or all of them, counted from the front. None may come twice.
std::vector<int> checked_axes(const char* function, const Tensor& x, const Axes& axes);

/// The axes of x that are not among the checked `axes`, ascending.
std::vector<int> other_axes(const Tensor& x, const std::vector<int>& axes);

Shape sizes_along(const Tensor& x, const std::vector<int>& axes);

/// x with the checked `axes` joined into one, after its others.
Tensor joined_at_end(const Tensor& x, const std::vector<int>& axes);

}  // namespace tfc::lib
