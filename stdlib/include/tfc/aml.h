#pragma once

// The associative memory learning rule, for a batch of rules. Rule k has d dimensions and n neurons: its `base` is
// [n, d], `pre` [d], `error` [d + 2], `decoders` [d, n] and `decoded` [n]. Other shapes are an error that names it.

#include "tfc/ragged.h"

namespace tfc {

/// `base @ pre` for each rule.
Ragged aml_decode(const Ragged& base, const Ragged& pre, Location where = Location::current());

/// `error[1] * decoders + alpha[k] * error[0] * outer(error[2:], decoded)` for each rule. `alpha`, the learning rate
/// times the time step, is a vector or one number. Inside `jit`, `decoders.assign(aml_update(decoders, ...))` runs in
/// place if `ragged` packed the decoders.
Ragged aml_update(const Ragged& decoders, const Ragged& error, const Ragged& decoded, const Operand& alpha);

}  // namespace tfc
