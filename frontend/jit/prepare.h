#pragma once

// Traces and compiles a function for ranges of its sizes before any call, so that no call has to.

#include "frontend/jit/traced.h"

namespace tfc::detail {

struct Prepared {
  /// The first that fits a call serves it.
  std::vector<std::shared_ptr<const Traced>> traces;
  /// A stand-in for each argument, from which to compute the signature: an undefined tensor, a number, or an array
  /// without memory that has the argument's dtype and rank.
  Tensors placeholders;
  Device device;  ///< Of the arguments that are tensors.
};

/// The arguments are those of `Function::prepare`. `device` is that of the examples, if any is on one.
Prepared prepare_traces(const Tensors& examples, const std::vector<std::optional<Spec>>& specs,
                        const SizeRanges& ranges, std::optional<Device> device, Function::Body body);

}  // namespace tfc::detail
