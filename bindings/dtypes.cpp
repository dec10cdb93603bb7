#include <algorithm>

#include "bindings/groups.h"
#include "bindings/record.h"
#include "frontend/script/values/containers.h"
#include "tfc/creation.h"
#include "tfc/dtype_info.h"
#include "tfc/elementwise.h"

namespace tfc::script {
namespace {

DType dtype_named_by(const Value& value) { return value.is_tensor() ? value.tensor().dtype() : value.dtype(); }

Value call_finfo(const Value& type) {
  const FloatInfo info = finfo(dtype_named_by(type));
  return make<Record>("finfo", Record::Fields{{"bits", info.bits},
                                              {"eps", info.eps},
                                              {"max", info.max},
                                              {"min", info.min},
                                              {"smallest_normal", info.smallest_normal},
                                              {"tiny", info.smallest_normal},
                                              {"dtype", info.dtype}});
}

Value call_iinfo(const Value& type) {
  const IntegerInfo info = iinfo(dtype_named_by(type));
  return make<Record>("iinfo",
                      Record::Fields{{"bits", info.bits}, {"max", info.max}, {"min", info.min}, {"dtype", info.dtype}});
}

bool call_isdtype(DType dtype, const Value& kind) {
  const Values kinds = kind.is_sequence() ? kind.items() : Values{kind};
  return std::ranges::any_of(
      kinds, [&](const Value& one) { return one.is_text() ? isdtype(dtype, one.text()) : dtype == one.dtype(); });
}

DType call_result_type(const Value& operands) {
  Tensors tensors;
  for (const Value& operand : operands.items()) {
    const bool is_data = operand.is_tensor() || operand.is_number() || operand.is_sequence() || operand.as<Range>();
    tensors.push_back(is_data ? operand.tensor() : array(Literal(0), operand.dtype()));
  }
  return result_type(tensors);
}

const Binding dtype_functions[] = {
    {"result_type(*operands: TensorLike | DTypeLike)", "The dtype that an elementwise op on all of these has.",
     call_result_type},
    {"can_cast(source: DTypeLike | Tensor, to)", "Whether a dtype holds every value of another.",
     [](const Value& source, DType to) { return can_cast(dtype_named_by(source), to); }},
    {"isdtype(dtype, kind: DTypeLike | Sequence[DTypeLike])",
     "Whether a dtype is one of these, or of a kind such as \"integral\", \"real floating\" or \"numeric\".",
     call_isdtype},
    {"finfo(dtype: DTypeLike | Tensor)", "A float dtype's bits, eps, max, min and smallest_normal.", call_finfo},
    {"iinfo(dtype: DTypeLike | Tensor)", "An integer dtype's bits, max and min.", call_iinfo},
};

}  // namespace

void add_dtypes(Library& library) { library.add("dtypes", dtype_functions); }

}  // namespace tfc::script
