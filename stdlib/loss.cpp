#include "tfc/loss.h"

#include "stdlib/support.h"
#include "tfc/warning.h"

namespace tfc {
namespace {

using namespace lib;

Tensor reduced(const Tensor& losses, const std::string& reduction) {
  if (reduction == "mean") return mean(losses);
  if (reduction == "sum") return sum(losses);
  require(reduction == "none", R"(a loss needs the reduction "mean", "sum" or "none", but got "{}")", reduction);
  return losses;
}

/// `each` gives the loss of every element from all the arguments, of which the first two decide the dtype.
Tensor elementwise_loss(const char* name, Location site, const Tensors& arguments, const std::string& reduction,
                        FunctionRef<Tensor(const Tensors&)> each) {
  return fused(Key(name, reduction), site, arguments, [&](const Tensors& in) {
    const DType dtype = float_type({in[0], in[1]});
    Tensors wide;
    for (const Tensor& x : in) wide.push_back(x.astype(accumulator_of(dtype)));
    return reduced(each(wide), reduction).astype(dtype);
  });
}

/// Each row's entry at its label. A masked sum, unlike a gather, stays in the row's kernel, and so does its gradient.
Tensor at_labels(const Tensor& rows, const Tensor& labels) {
  require(is_integer(labels.dtype()) && labels.rank() == rows.rank() - 1,
          "cross_entropy needs an integer label for each row of {}, but got {}", describe(rows), describe(labels));
  for (int axis = 0; axis < labels.rank(); ++axis)
    check(labels.size(axis) == rows.size(axis), "cross_entropy got {} labels for {} rows of logits",
          {labels.size(axis), rows.size(axis)});
  const Dim classes = rows.size(-1);
  const Tensor label = labels.astype(i64);
  check(label >= 0 && label < classes, "label {} is out of range for {} classes", {label, classes});
  return sum(where(arange(classes) == leading(label, rows.rank()), rows, 0), {.axis = -1});
}

void warn_of_broadcast_labels(const Tensor& logits, const Tensor& labels) {
  if (!is_float(labels.dtype()) || labels.rank() == 0 || labels.rank() != logits.rank()) return;
  const auto is_one = [](const Dim& size) { return size.is_number() && size.item<int64_t>() == 1; };
  if (!is_one(labels.size(-1)) || is_one(logits.size(-1))) return;
  warn(fmt::format(
      "cross_entropy takes float labels for probabilities, and repeats these {} over the classes of {}; for "
      "class numbers, write `squeeze(labels, -1).astype(i64)`",
      describe(labels), describe(logits)));
}

}  // namespace

Tensor mse_loss(const Operand& x, const Tensor& y, const LossOptions& options) {
  return elementwise_loss("mse_loss", x.where, {x, y}, options.reduction,
                          [](const Tensors& in) { return square(in[0] - in[1]); });
}

Tensor l1_loss(const Operand& x, const Tensor& y, const LossOptions& options) {
  return elementwise_loss("l1_loss", x.where, {x, y}, options.reduction,
                          [](const Tensors& in) { return abs(in[0] - in[1]); });
}

Tensor huber_loss(const Operand& x, const Tensor& y, const HuberOptions& options) {
  return elementwise_loss("huber_loss", x.where, {x, y, options.delta}, options.reduction, [](const Tensors& in) {
    const Tensor error = in[0] - in[1];
    const Tensor& delta = in[2];
    return where(abs(error) <= delta, 0.5 * square(error), delta * (abs(error) - 0.5 * delta));
  });
}

Tensor bce_with_logits(const Operand& logits, const Tensor& targets, const LossOptions& options) {
  return elementwise_loss("bce_with_logits", logits.where, {logits, targets}, options.reduction, [](const Tensors& in) {
    // One choice of side for both terms keeps every derivative right at 0, where `abs` would give none.
    const Tensor& x = in[0];
    const Tensor positive = x > 0;
    const Tensor error = positive.astype(x.dtype()) - in[1];
    const Tensor is_sure_and_right = isinf(x) && error == 0;
    return where(is_sure_and_right, 0, x) * error + log1p(exp(where(positive, -x, x)));
  });
}

Tensor cross_entropy(const Operand& logits, const Tensor& labels, const LossOptions& options) {
  const CallSite site(logits.where);
  warn_of_broadcast_labels(logits, labels);
  return fused(Key("cross_entropy", options.reduction), logits.where, {logits, labels}, [&](const Tensors& in) {
    require(in[0].rank() > 0, "cross_entropy needs an axis of classes, but got {}", describe(in[0]));
    const Tensor x = widened(in[0]);
    const Tensor shifted = x - stop_gradient(max(x, {.axis = -1, .keepdims = true}));
    const Tensor log_total = log(sum(exp(shifted), {.axis = -1}));
    Tensor losses;
    if (is_float(in[1].dtype()) && in[1].rank() == x.rank()) {
      const Tensor chance = in[1].astype(x.dtype());
      const Tensor surprise = leading(log_total, x.rank()) - shifted;
      losses = sum(chance * where(chance == 0 && isinf(surprise), 0, surprise), {.axis = -1});
    } else {
      losses = log_total - at_labels(shifted, in[1]);
    }
    return reduced(losses, options.reduction).astype(float_type({in[0]}));
  });
}

}  // namespace tfc
