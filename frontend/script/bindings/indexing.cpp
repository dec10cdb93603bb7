#include "tfc/indexing.h"
#include "frontend/script/bindings/groups.h"
#include "frontend/script/containers.h"

namespace tfc::script {
namespace {

/// A tuple has one index for each leading axis.
Tensors index_list(const Value& index) {
  const Sequence* several = index.as<Sequence>();
  return several && several->is_tuple() ? index.tensors() : Tensors{index.tensor()};
}

template <Tensor (*F)(const Operand&, const Tensor&, const TakeOptions&)>
Value taken(Args a) {
  return F(a[0].tensor(), a[1].tensor(), {a[2].small_integer(), a[3].text()});
}

const Binding indexing_functions[] = {
    {"take(x, index, axis=0, mode=\"error\")", "The slices of x at these positions. Other modes: clamp, wrap, drop.",
     taken<take>},
    {"take_along_axis(x, index, axis=-1, mode=\"error\")", "Picks along an axis, for each position in the others.",
     taken<take_along_axis>},
    {"masked_gather(x, index, mask, fill=0)",
     "x[index] where the mask holds, and fill elsewhere, where nothing is read.",
     [](Args a) -> Value { return masked_gather(a[0].tensor(), index_list(a[1]), a[2].tensor(), a[3].tensor()); }},
    {"scatter(x, index, values, op=\"set\", mode=\"error\", mask=None, unique=False)",
     "A copy of x with x[index] combined with values. Other ops: add, min, max.",
     [](Args a) -> Value {
       return scatter(a[0].tensor(), index_list(a[1]), a[2].tensor(),
                      {a[3].text(), a[4].text(), a[5].optional_tensor(), a[6].truth()});
     }},
    {"nonzero(x)", "For each axis, the positions of the elements that are not zero.",
     [](Args a) -> Value { return tuple_of(values_of(nonzero(a[0].tensor()))); }},
    {"searchsorted(sorted, values, side=\"left\")", "Where each value would go in an ascending vector.",
     [](Args a) -> Value { return searchsorted(a[0].tensor(), a[1].tensor(), {a[2].text()}); }},
    {"bincount(x, weights=None, minlength=0, length=None)", "How often each integer occurs.",
     [](Args a) -> Value {
       return bincount(a[0].tensor(), {a[1].optional_tensor(), a[2].tensor(), a[3].optional_tensor()});
     }},
};

}  // namespace

void add_indexing(Library& library) { library.add("indexing", indexing_functions); }

}  // namespace tfc::script
