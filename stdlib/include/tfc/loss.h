#pragma once

// Losses broadcast and promote their operands, compute in at least f32, and return the operands' dtype.

#include "tfc/tensor.h"

namespace tfc {

struct LossOptions {
  std::string reduction = "mean";  ///< Or "sum" or "none".
};

Tensor mse_loss(const Operand& x, const Tensor& y, const LossOptions& options = {});
Tensor l1_loss(const Operand& x, const Tensor& y, const LossOptions& options = {});

struct HuberOptions {
  std::string reduction = "mean";
  Scalar delta = 1.0;  ///< The error at which the loss turns from quadratic to linear.
};
Tensor huber_loss(const Operand& x, const Tensor& y, const HuberOptions& options = {});

/// The classes lie along the last axis of `logits`. `labels` holds an integer class for each row, or probabilities of
/// the logits' shape. A class out of range is an error.
Tensor cross_entropy(const Operand& logits, const Tensor& labels, const LossOptions& options = {});

/// The cross-entropy of `sigmoid(logits)` with `targets` between 0 and 1.
Tensor bce_with_logits(const Operand& logits, const Tensor& targets, const LossOptions& options = {});

}  // namespace tfc
