#include "tfc/indexing.h"
#include "bindings/groups.h"
#include "bindings/jagged_rules.h"
#include "frontend/script/values/containers.h"
#include "tfc/numeric.h"

namespace tfc::script {
namespace {

/// A tuple has one index for each leading axis.
Tensors index_list(const Value& index) { return is_tuple(index) ? index.tensors() : Tensors{index.tensor()}; }

template <Tensor (*F)(const Operand&, const Tensor&, const TakeOptions&)>
Tensor taken(const Tensor& x, const Tensor& index, int axis, const std::string& mode) {
  return F(x, index, {axis, mode});
}

const Binding indexing_functions[] = {
    {"take(x, index, axis=0, mode=\"error\")", "The slices of x at these positions. Other modes: clamp, wrap, drop.",
     taken<take>},
    {"take_along_axis(x, index, axis=-1, mode=\"error\")", "Picks along an axis, for each position in the others.",
     taken<take_along_axis>},
    {"masked_gather(x, index: TensorLike, mask, fill=0)",
     "x[index] where the mask holds, and fill elsewhere, where nothing is read.",
     [](const Tensor& x, const Value& index, const Tensor& mask, const Tensor& fill) {
       return masked_gather(x, index_list(index), mask, fill);
     }},
    {"scatter(x, index: TensorLike, values, op=\"set\", mode=\"error\", mask=None, unique=False)",
     "A copy of x with x[index] combined with values. Other ops: add, min, max.",
     [](const Tensor& x, const Value& index, const Tensor& values, const std::string& op, const std::string& mode,
        const OptionalTensor& mask,
        bool unique) { return scatter(x, index_list(index), values, {op, mode, mask, unique}); }},
    {"nonzero(x) -> tuple[Tensor, ...]", "For each axis, the positions of the elements that are not zero.",
     [](const Tensor& x) { return tuple_of(values_of(nonzero(x))); }},
    {"searchsorted(sorted, values, side=\"left\", sorter=None)",
     "Where each value would go in a vector that ascends, or that the positions in sorter make ascend.",
     [](const Tensor& sorted, const Tensor& values, const std::string& side, const OptionalTensor& sorter) {
       return searchsorted(sorted, values, {side, sorter});
     }},
    {"interp(x, xp, fp, left=None, right=None)",
     "At each x, the function that runs straight between the points (xp, fp). xp must ascend.",
     [](const Tensor& x, const Tensor& xp, const Tensor& fp, const OptionalTensor& left, const OptionalTensor& right) {
       return interp(x, xp, fp, {left, right});
     },
     each_entry},
    {"bincount(x, weights=None, minlength=0, length=None)", "How often each integer occurs.",
     [](const Tensor& x, const OptionalTensor& weights, const Tensor& minlength, const OptionalTensor& length) {
       return bincount(x, {weights, minlength, length});
     }},
};

}  // namespace

void add_indexing(Library& library) { library.add("indexing", indexing_functions); }

}  // namespace tfc::script
