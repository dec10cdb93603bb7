#include "tfc/loss.h"

#include "bindings/groups.h"
#include "bindings/jagged_rules.h"

namespace tfc::script {
namespace {

template <Tensor (*F)(const Operand&, const Tensor&, const LossOptions&)>
Tensor loss(const Tensor& x, const Tensor& y, const std::string& reduction) {
  return F(x, y, {reduction});
}

template <Tensor (*F)(const Jagged&, const Jagged&, const LossOptions&)>
Tensor plain_row_loss(const Jagged& x, const Jagged& y, const std::string& reduction) {
  return F(x, y, {reduction});
}

Tensor row_huber_loss(const Jagged& x, const Jagged& y, const std::string& reduction, const Tensor& delta) {
  return huber_loss(x, y, {reduction, delta});
}

Tensor row_cross_entropy(const Jagged& logits, const Jagged& labels, const std::string& reduction,
                         const OptionalTensor& ignore_index, const Tensor& label_smoothing) {
  return cross_entropy(logits, labels, {reduction, ignore_index, label_smoothing});
}

/// The jagged rule of a loss whose parameters start with (x, y, reduction). Either of x and y may be dense.
template <auto on_rows>
Value jagged_loss(const Builtin&, Values a) {
  const Jagged rows = first_jagged(a);
  a[0] = jagged_value(lined_up(a[0], rows));
  a[1] = jagged_value(lined_up(a[1], rows));
  const Value result = Body(on_rows)(a);
  return a[2].text() == "none" ? jagged_value(rows.with_values(result.tensor())) : result;
}

const Binding loss_functions[] = {
    {"mse_loss(x, y, reduction=\"mean\")", R"(The squared error. The reduction may also be "sum" or "none".)",
     loss<mse_loss>, jagged_loss<plain_row_loss<mse_loss>>},
    {"l1_loss(x, y, reduction=\"mean\")", "The absolute error.", loss<l1_loss>, jagged_loss<plain_row_loss<l1_loss>>},
    {"huber_loss(x, y, reduction=\"mean\", delta=1.0)", "Quadratic in the error up to delta, and linear beyond.",
     [](const Tensor& x, const Tensor& y, const std::string& reduction, const Tensor& delta) {
       return huber_loss(x, y, {reduction, delta});
     },
     jagged_loss<row_huber_loss>},
    {"cross_entropy(logits, labels, reduction=\"mean\", ignore_index=None, label_smoothing=0.0)",
     "Of the softmax along the last axis, with an integer class for each row, or probabilities.",
     [](const Tensor& logits, const Tensor& labels, const std::string& reduction, const OptionalTensor& ignore_index,
        const Tensor& label_smoothing) {
       return cross_entropy(logits, labels, {reduction, ignore_index, label_smoothing});
     },
     jagged_loss<row_cross_entropy>},
    {"bce_with_logits(logits, targets, reduction=\"mean\")", "The cross-entropy of sigmoid(logits) with the targets.",
     loss<bce_with_logits>, jagged_loss<plain_row_loss<bce_with_logits>>},
};

}  // namespace

void add_losses(Library& library) { library.add("losses", loss_functions); }

}  // namespace tfc::script
