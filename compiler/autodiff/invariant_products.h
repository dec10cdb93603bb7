#pragma once

// A matrix that a loop multiplies by in each round gets a gradient that is a sum of one product for each round. Each is
// shallow, and reads and writes the whole gradient. With their operands kept, they are one deep product:
//
//   for t in rounds:                 for t in rounds:
//     g += h(t).T @ d(t)       =>      hs[t], ds[t] = h(t), d(t)
//                                    g += concat(hs).T @ concat(ds)

#include "compiler/ir/builder.h"

namespace tfc::autodiff {

/// `results` are those of a loop that runs exactly `rounds` rounds. Gives the same values, from another loop if that
/// is better. Carries from `first_total` on are totals that nothing else in the body reads.
ir::Values hoist_invariant_products(ir::Builder& b, const ir::Values& results, int first_total, const ir::Size& rounds);

}  // namespace tfc::autodiff
