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

struct CrossEntropyOptions {
  std::string reduction = "mean";
  Scalar ignore_index{};         ///< Rows with this label have no loss and no gradient, and a mean does not count them.
  Scalar label_smoothing = 0.0;  ///< The share of each label that is spread evenly over all classes.
};
/// The classes lie along the last axis of `logits`. `labels` holds an integer class for each row, or probabilities of
/// the logits' shape. A class out of range is an error.
Tensor cross_entropy(const Operand& logits, const Tensor& labels, const CrossEntropyOptions& options = {});
/// For the options that all losses take. It is a template so that options in braces pick the overload above.
template <std::convertible_to<LossOptions> Options>
Tensor cross_entropy(const Operand& logits, const Tensor& labels, const Options& options) {
  return cross_entropy(logits, labels, CrossEntropyOptions{.reduction = LossOptions(options).reduction});
}

/// The cross-entropy of `sigmoid(logits)` with `targets` between 0 and 1.
Tensor bce_with_logits(const Operand& logits, const Tensor& targets, const LossOptions& options = {});

}  // namespace tfc
