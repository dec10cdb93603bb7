#include "frontend/dsl/promotion.h"

#include <algorithm>

#include "frontend/dsl/view_primitives.h"

namespace tfc::detail {
namespace {

int category(DType dtype) { return dtype == bool_ ? 0 : is_integer(dtype) ? 1 : 2; }

}  // namespace

std::optional<ElementType> join(ElementType a, ElementType b) {
  if (a.weak && b.weak) return a.dtype > b.dtype ? a : b;
  if (a.weak) std::swap(a, b);
  if (b.weak) return category(a.dtype) >= category(b.dtype) ? a : ElementType{settled(b)};
  const auto dtype = promote(a.dtype, b.dtype);
  return dtype ? std::optional(ElementType{*dtype}) : std::nullopt;
}

ElementType promoted(std::string_view name, const Tensors& operands) {
  // Tensors come first, so that a number's effect does not depend on where it stands.
  ElementType type{bool_, true};
  for (bool weak : {false, true}) {
    for (const Tensor& x : operands) {
      if (x.is_weak() != weak) continue;
      const auto joined = join(type, element_type(x));
      if (!joined)
        fail("{} has no dtype that holds both u64 and a signed integer, but got {}", name, describe(operands));
      type = *joined;
    }
  }
  return type;
}

DType settled(ElementType type) { return type.weak && type.dtype == f64 ? f32 : type.dtype; }

Tensor converted(const Tensor& x, ElementType type) {
  if (element_type(x) == type) return x;
  if (!x.is_number()) return wrap(builder().cast(value_of(x), type.dtype), type.weak);
  const Bits bits = convert(x.dtype(), type.dtype, Access::state(x).number);
  return type.weak ? make_number(type.dtype, bits) : wrap(builder().constant(type.dtype, bits));
}

Values settled_values(const Tensors& tensors) {
  Values values;
  for (const Tensor& x : tensors) values.push_back(value_of(settled(x)));
  return values;
}

Tensor stored_as(std::string_view name, const Tensor& value, DType dtype) {
  if (is_float(value.dtype()) && !is_float(dtype))
    fail("{} cannot store {} in a tensor of {} without losing its fraction; convert it with `astype`", name,
         tfc::describe(value), name_of(dtype));
  return converted(value, {dtype});
}

Tensor apply(Op op, std::string_view name, const Tensors& operands) {
  const ir::OpInfo& info = ir::info(op);
  const DType dtype = operands.back().dtype();
  if (!info.takes(dtype)) {
    using Accepts = ir::OpInfo::Accepts;
    const char* wanted = info.accepts == Accepts::numbers    ? "numbers"
                         : info.accepts == Accepts::floats   ? "floats"
                         : info.accepts == Accepts::integers ? "integers"
                                                             : "integers or bools";
    fail("{} needs {}, but got {}", name, wanted, describe(operands));
  }
  if (std::ranges::all_of(operands, &Tensor::is_number)) {
    Bits bits[3] = {};
    for (size_t i = 0; i < operands.size(); ++i) bits[i] = Access::state(operands[i]).number;
    const DType result = info.gives == ir::OpInfo::Gives::truth ? bool_ : dtype;
    return make_number(result, ir::evaluate(op, dtype, result, bits[0], bits[1], bits[2]));
  }
  Values args = values_of(operands);
  const ir::Graph& graph = builder().graph();
  const Sizes& first = ir::common_shape(graph, args);
  if (!std::ranges::all_of(args, [&](Value v) { return graph.rank(v) == 0 || graph.shape(v) == first; })) {
    const Sizes shape = broadcast_sizes(name, operands);
    for (size_t i = 0; i < args.size(); ++i)
      if (graph.rank(args[i]) > 0) args[i] = value_of(broadcast_view(name, operands[i], shape));
  }
  return wrap(builder().apply(op, std::move(args)), std::ranges::all_of(operands, &Tensor::is_weak));
}

Tensor pointwise(const Key& key, Location where, const Tensors& operands, FunctionRef<Tensor(const Tensors&)> body) {
  if (std::ranges::any_of(operands, [](const Tensor& x) { return x.defined() && !x.is_number(); }))
    return fused(key, where, operands, body);
  const CallSite at(where);
  return body(operands);
}

}  // namespace tfc::detail
