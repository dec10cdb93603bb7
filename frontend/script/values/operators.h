#pragma once

// Operators: Python's on host values, and the DSL's as soon as one operand is anything else.

#include "frontend/script/values/value.h"

namespace tfc::script {

enum class Operator : uint8_t {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  remainder,
  matmul,
  power,
  shift_left,
  shift_right,
  bit_and,
  bit_xor,
  bit_or,
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,
  in,
  not_in,
  is,
  is_not
};
enum class PrefixOperator : uint8_t { minus, plus, invert, logical_not };

struct OperatorInfo {
  Operator op;
  std::string_view spelling;
  int precedence;             ///< Higher binds tighter, and comparisons have 0.
  std::string_view function;  ///< Its name in the library.
};
const OperatorInfo& info_of(Operator op);
const OperatorInfo* find_operator(std::string_view spelling);

Value apply(Operator op, const Value& a, const Value& b);
Value apply(PrefixOperator op, const Value& x);
bool are_equal(const Value& a, const Value& b);

/// `value.name`
Value attribute_of(const Value& value, std::string_view name);
/// The same in a Python program, where the methods `max` and `min` of a tensor take an axis.
Value python_attribute_of(const Value& value, std::string_view name);
std::vector<std::string> attribute_names(const Value& value);

/// `format(value, specification)`
std::string format_value(const Value& value, std::string_view specification);

}  // namespace tfc::script
