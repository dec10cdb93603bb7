#include "tfc/loss.h"

#include "tools/bindings/library.h"

namespace tfc::script {
namespace {

template <Tensor (*F)(const Operand&, const Tensor&, const LossOptions&)>
Value loss(Args a) {
  return F(a[0].tensor(), a[1].tensor(), {a[2].text()});
}

const Binding loss_functions[] = {
    {"mse_loss(x, y, reduction=\"mean\")", R"(The squared error. The reduction may also be "sum" or "none".)",
     loss<mse_loss>},
    {"l1_loss(x, y, reduction=\"mean\")", "The absolute error.", loss<l1_loss>},
    {"huber_loss(x, y, reduction=\"mean\", delta=1.0)", "Quadratic in the error up to delta, and linear beyond.",
     [](Args a) -> Value { return huber_loss(a[0].tensor(), a[1].tensor(), {a[2].text(), a[3].tensor()}); }},
    {"cross_entropy(logits, labels, reduction=\"mean\", ignore_index=None, label_smoothing=0.0)",
     "Of the softmax along the last axis, with an integer class for each row, or probabilities.",
     [](Args a) -> Value {
       return cross_entropy(a[0].tensor(), a[1].tensor(), {a[2].text(), a[3].optional_tensor(), a[4].tensor()});
     }},
    {"bce_with_logits(logits, targets, reduction=\"mean\")", "The cross-entropy of sigmoid(logits) with the targets.",
     loss<bce_with_logits>},
};

}  // namespace

void add_losses(Library& library) { library.add("losses", loss_functions); }

}  // namespace tfc::script
