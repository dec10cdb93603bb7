#pragma once

// Turns a program for one element into a program for many: `vmap`, and `tabulate` as plain ops. For a batch of 5:
//
//   |x: f32[3]|                           |x: f32[5, 3]|
//   s: f32 = sum(x * w)           ->      s: f32[5] = sum(x * broadcast(w))
//   y = cond(s > 0, log(s), 0)            y = select(s > 0, log(s), 0)

#include "compiler/ir/builder.h"

namespace tfc::ir {

struct Batched {
  Value value;
  bool varies;  ///< It has the batch's axes before its own. Otherwise it is the same for the whole batch.
};

/// Adds the nodes of `region`, a region of the builder's own graph, for all elements of `batch` at once. Each of
/// `params` has the batch's axes first. Control flow that differs within the batch becomes masks.
std::vector<Batched> batch(Builder& builder, const Region& region, const Sizes& batch, const Values& params);

/// With the batch's axes, whether it varies or not.
Value spread(Builder& builder, Batched value, const Sizes& batch);

/// The results of a `tabulate` with this region and shape, as ops on whole tensors.
Values expand_tabulate(Builder& builder, const Region& region, const Sizes& shape);

/// The results of a `foreach`, from a copy of its region for each member.
Values expand_foreach(Builder& builder, const Node& foreach);

}  // namespace tfc::ir
