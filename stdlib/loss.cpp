// The losses. Each works in at least f32, and rounds once at the end.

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

void check_one_label_a_row(const Tensor& rows, const Tensor& labels) {
  require(is_integer(labels.dtype()) && labels.rank() == rows.rank() - 1,
          "cross_entropy needs an integer label for each row of {}, but got {}", describe(rows), describe(labels));
  for (int axis = 0; axis < labels.rank(); ++axis)
    check(labels.size(axis) == rows.size(axis), "cross_entropy got {} labels for {} rows of logits",
          {labels.size(axis), rows.size(axis)});
}

/// The logarithm of a softmax along the last axis is `shifted - log_total`.
struct LogSoftmax {
  Tensor shifted;
  Tensor log_total;
};

LogSoftmax log_softmax_of(const Tensor& logits) {
  const Tensor shifted = logits - stop_gradient(max(logits, {.axis = -1, .keepdims = true}));
  return {shifted, log(sum(exp(shifted), {.axis = -1}))};
}

/// `weight * loss`, but 0 instead of NaN where a weight of 0 meets an infinite loss.
Tensor weighted(const Tensor& weight, const Tensor& loss) {
  return weight * where(weight == 0 && isinf(loss), 0, loss);
}

/// `smoothing` may be `none`, here and below.
Tensor losses_for_probabilities(const LogSoftmax& predicted, const Tensor& probabilities, const Tensor& smoothing) {
  const Tensor& shifted = predicted.shifted;
  Tensor probability = probabilities.astype(shifted.dtype());
  if (smoothing.defined()) probability = (1 - smoothing) * probability + smoothing / shifted.size(-1);
  const Tensor negative_logs = leading(predicted.log_total, shifted.rank()) - shifted;
  return sum(weighted(probability, negative_logs), {.axis = -1});
}

Tensor losses_for_classes(const LogSoftmax& predicted, const Tensor& label, const Tensor& smoothing) {
  const Tensor& shifted = predicted.shifted;
  // A masked sum, unlike a gather, stays in the row's kernel, and so does its gradient.
  const Tensor is_label = arange(shifted.size(-1)) == leading(label, shifted.rank());
  Tensor at_label = predicted.log_total - sum(where(is_label, shifted, 0), {.axis = -1});
  if (!smoothing.defined()) return at_label;
  const Tensor at_any_class = predicted.log_total - mean(shifted, {.axis = -1});
  return weighted(1 - smoothing, at_label) + weighted(smoothing, at_any_class);
}

Tensor cross_entropy_with_classes(const LogSoftmax& predicted, const Tensor& labels, const Tensor& ignore_index,
                                  const Tensor& smoothing, const std::string& reduction) {
  check_one_label_a_row(predicted.shifted, labels);
  const Dim classes = predicted.shifted.size(-1);
  const Tensor label = labels.astype(i64);
  const Tensor in_range = label >= 0 && label < classes;
  constexpr const char* out_of_range = "label {} is out of range for {} classes";
  if (!ignore_index.defined()) {
    check(in_range, out_of_range, {label, classes});
    return reduced(losses_for_classes(predicted, label, smoothing), reduction);
  }

  require(is_integer(ignore_index.dtype()) && ignore_index.rank() == 0,
          "cross_entropy needs one integer for ignore_index, but got {}", describe(ignore_index));
  const Tensor is_ignored = label == ignore_index.astype(i64);
  check(in_range || is_ignored, out_of_range, {label, classes});
  const Tensor losses = where(is_ignored, 0, losses_for_classes(predicted, label, smoothing));
  return reduction == "mean" ? sum(losses) / sum(!is_ignored) : reduced(losses, reduction);
}

/// `none` where the host knows that it is 0, which spares the program a sum over the classes.
Tensor smoothing_if_any(const Scalar& label_smoothing) {
  const bool is_zero = label_smoothing.defined() && label_smoothing.is_number() && label_smoothing.item<double>() == 0;
  return is_zero ? none : label_smoothing;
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

Tensor cross_entropy(const Operand& logits, const Tensor& labels, const CrossEntropyOptions& options) {
  const CallSite site(logits.where);
  warn_of_broadcast_labels(logits, labels);
  const Tensors arguments{logits, labels, options.ignore_index, smoothing_if_any(options.label_smoothing)};
  return fused(Key("cross_entropy", options.reduction), logits.where, arguments, [&](const Tensors& in) {
    require(in[0].rank() > 0, "cross_entropy needs an axis of classes, but got {}", describe(in[0]));
    const DType dtype = float_type({in[0]});
    // This comes before the check of the labels, which can then join its kernel.
    const LogSoftmax predicted = log_softmax_of(widened(in[0]));
    const Tensor& ignore_index = in[2];
    Tensor smoothing = in[3];
    if (smoothing.defined()) {
      require_number("cross_entropy", "label_smoothing", smoothing);
      check(smoothing >= 0 && smoothing <= 1, "cross_entropy needs a label_smoothing from 0 to 1");
      smoothing = smoothing.astype(accumulator_of(dtype));
    }
    const bool has_probabilities = is_float(in[1].dtype()) && in[1].rank() == in[0].rank();
    if (!has_probabilities)
      return cross_entropy_with_classes(predicted, in[1], ignore_index, smoothing, options.reduction).astype(dtype);
    require(!ignore_index.defined(), "cross_entropy takes ignore_index only with integer labels, but got {}",
            describe(in[1]));
    return reduced(losses_for_probabilities(predicted, in[1], smoothing), options.reduction).astype(dtype);
  });
}

}  // namespace tfc
