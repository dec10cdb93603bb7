#include "frontend/dsl/trace/promotion.h"

#include <algorithm>

#include "frontend/dsl/ops/complex_math.h"
#include "frontend/dsl/ops/view_primitives.h"
#include "tfc/complex.h"

namespace tfc::detail {
namespace {

/// A plain number takes a tensor's dtype, unless its own category is higher.
enum class Category : uint8_t { boolean, integer, real, complex };

Category category(DType dtype) {
  if (dtype == bool_) return Category::boolean;
  if (is_integer(dtype)) return Category::integer;
  return is_float(dtype) ? Category::real : Category::complex;
}

const char* accepted_text(ir::OpInfo::Accepts accepts) {
  switch (accepts) {
    case ir::OpInfo::Accepts::numbers: return "numbers";
    case ir::OpInfo::Accepts::floats: return "floats";
    case ir::OpInfo::Accepts::integers: return "integers";
    default: return "integers or bools";
  }
}

}  // namespace

std::optional<ElementType> join(ElementType a, ElementType b) {
  if (a.weak && b.weak) return a.dtype > b.dtype ? a : b;
  if (a.weak) std::swap(a, b);
  if (b.weak && is_complex(b.dtype)) return ElementType{complex_of(is_inexact(a.dtype) ? a.dtype : default_float())};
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

DType settled(ElementType type) {
  if (!type.weak || !is_inexact(type.dtype)) return type.dtype;
  return is_complex(type.dtype) ? complex_of(default_float()) : default_float();
}

Tensor converted(const Tensor& x, ElementType type) {
  if (element_type(x) == type) return x;
  if (is_complex(type.dtype)) {
    const ElementType part{real_of(type.dtype), type.weak};
    const Tensor imaginary = is_complex(x.dtype()) ? imag(x) : Tensor(0);
    return make_complex(converted(real(x), part), converted(imaginary, part));
  }
  if (is_complex(x.dtype()) && type.dtype == bool_) return converted(x != 0, type);
  if (is_complex(x.dtype()))
    fail("{} would lose its imaginary part as {}; use real, imag or abs", tfc::describe(x), name_of(type.dtype));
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
  if (is_float(value.dtype()) && !is_inexact(dtype))
    fail("{} cannot store {} in a tensor of {} without losing its fraction; convert it with `astype`", name,
         tfc::describe(value), name_of(dtype));
  return converted(value, {dtype});
}

Tensor apply(Op op, std::string_view name, const Tensors& operands) {
  const ir::OpInfo& info = ir::info(op);
  const DType dtype = operands.back().dtype();
  if (is_complex(dtype) && op != Op::select)
    return complex_op(op, std::string(name).c_str(), operands, element_type(operands.back()));
  if (!info.takes(dtype)) fail("{} needs {}, but got {}", name, accepted_text(info.accepts), describe(operands));
  if (std::ranges::all_of(operands, &Tensor::is_number)) {
    if (op == Op::select) return operands[Access::state(operands[0]).number ? 1 : 2];
    Bits bits[3] = {};
    for (size_t i = 0; i < operands.size(); ++i) bits[i] = Access::state(operands[i]).number;
    const DType result = info.gives == ir::OpInfo::Gives::truth ? bool_ : dtype;
    return make_number(result, ir::evaluate(op, dtype, result, bits[0], bits[1], bits[2]));
  }
  return wrap(builder().apply(op, broadcast_operands(name, operands)), std::ranges::all_of(operands, &Tensor::is_weak));
}

Values broadcast_operands(std::string_view name, const Tensors& operands) {
  Values args = values_of(operands);
  const ir::Graph& graph = builder().graph();
  const Sizes& first = ir::common_shape(graph, args);
  if (!std::ranges::all_of(args, [&](Value v) { return graph.rank(v) == 0 || graph.shape(v) == first; })) {
    const Sizes shape = broadcast_sizes(name, operands);
    for (size_t i = 0; i < args.size(); ++i)
      if (graph.rank(args[i]) > 0) args[i] = value_of(broadcast_view(name, operands[i], shape));
  }
  return args;
}

Tensor pointwise(const Key& key, Location where, const Tensors& operands, FunctionRef<Tensor(const Tensors&)> body) {
  if (std::ranges::any_of(operands, [](const Tensor& x) { return x.defined() && !x.is_number(); }))
    return fused(key, where, operands, body);
  const CallSite at(where);
  return body(operands);
}

}  // namespace tfc::detail
