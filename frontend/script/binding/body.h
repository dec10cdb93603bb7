#pragma once

// The C++ function behind a row of bindings. Its parameters' types say how arguments are converted, and so what types
// `help` and Python's stubs show for the row.

#include <tuple>

#include "frontend/script/values/value.h"

namespace tfc::script {

/// One value for each parameter, in the signature's order, with defaults filled in.
using Args = const Values&;

/// A tensor, or an undefined one for None.
struct OptionalTensor : Tensor {};

/// Describes a C++ type that a body may take or return: its name in Python's notation as a `parameter` and as a
/// `result`, and how to convert it `from` an argument.
template <class T>
struct BoundType;

#define TFC_BOUND_TYPE(Type, as_parameter, as_result, conversion)           \
  template <>                                                               \
  struct BoundType<Type> {                                                  \
    static constexpr const char* parameter = as_parameter;                  \
    static constexpr const char* result = as_result;                        \
    static decltype(auto) from(const Value& value) { return (conversion); } \
  }
TFC_BOUND_TYPE(Value, "Any", "Any", value);
TFC_BOUND_TYPE(bool, "bool", "bool", value.truth());
TFC_BOUND_TYPE(int, "Integer", "int", value.small_integer());
TFC_BOUND_TYPE(int64_t, "Integer", "int", value.integer());
TFC_BOUND_TYPE(std::optional<int>, "Integer | None", "", value.optional_integer());
TFC_BOUND_TYPE(std::vector<int64_t>, "Integers", "", value.integers());
TFC_BOUND_TYPE(std::vector<int>, "Integers", "", value.small_integers());
TFC_BOUND_TYPE(double, "float", "float", value.real());
TFC_BOUND_TYPE(std::string, "str", "str", value.text());
TFC_BOUND_TYPE(DType, "DTypeLike", "DType", value.dtype());
TFC_BOUND_TYPE(std::optional<DType>, "DTypeLike | None", "", value.optional_dtype());
TFC_BOUND_TYPE(Tensor, "TensorLike", "Tensor", value.tensor());
TFC_BOUND_TYPE(OptionalTensor, "TensorLike | None", "", OptionalTensor{value.optional_tensor()});
TFC_BOUND_TYPE(Tensors, "Sequence[TensorLike]", "list[Tensor]", value.tensors());
TFC_BOUND_TYPE(Variable, "Variable", "Variable", value.variable());
TFC_BOUND_TYPE(Shape, "Integers", "", value.shape());
TFC_BOUND_TYPE(Axes, "Integers | None", "", value.axes());

template <>
struct BoundType<void> {
  static constexpr const char* result = "None";
};

/// Converts a body's result. Specialize it for a type that Value has no constructor for.
template <class T>
Value as_value(T result) {
  return result;
}

class Body {
 public:
  /// For a function that converts its own arguments, as one with several forms of call must. Its row's signature then
  /// spells out the types.
  Body(Value (*function)(Args)) : function_(erased(function)), invoke_(invoke_untyped) {}

  template <class Result, class... Parameters>
  Body(Result (*function)(Parameters...))
      : function_(erased(function)), invoke_(invoke<Result, Parameters...>), types_(types_of<Result, Parameters...>) {}

  /// A lambda without captures.
  template <class Lambda>
    requires std::is_empty_v<Lambda>
  Body(Lambda lambda) : Body(+lambda) {}

  Value operator()(Args arguments) const { return invoke_(function_, arguments); }
  /// The names of the parameters' types, and last that of the result's. Empty if the function takes Args.
  std::span<const char* const> types() const { return types_; }

 private:
  // Functions of one type share their conversions, which keeps the tables small and quick to build.
  using Erased = void (*)();

  template <class Function>
  static Erased erased(Function function) {
    return reinterpret_cast<Erased>(function);
  }

  template <class Result, class... Parameters>
  static constexpr const char* types_of[] = {BoundType<std::decay_t<Parameters>>::parameter...,
                                             BoundType<Result>::result};

  static Value invoke_untyped(Erased function, Args arguments) {
    return reinterpret_cast<Value (*)(Args)>(function)(arguments);
  }

  template <class Result, class... Parameters>
  static Value invoke(Erased erased_function, Args arguments) {
    const auto function = reinterpret_cast<Result (*)(Parameters...)>(erased_function);
    using Converted = std::tuple<decltype(BoundType<std::decay_t<Parameters>>::from(arguments[0]))...>;
    // Braces convert from left to right, so an error names the first argument that is wrong.
    [[maybe_unused]] auto next = arguments.begin();
    const Converted converted{BoundType<std::decay_t<Parameters>>::from(*next++)...};
    if constexpr (std::is_void_v<Result>) {
      std::apply(function, converted);
      return {};
    } else {
      return as_value(std::apply(function, converted));
    }
  }

  Erased function_;
  Value (*invoke_)(Erased, Args);
  std::span<const char* const> types_{};
};

}  // namespace tfc::script
