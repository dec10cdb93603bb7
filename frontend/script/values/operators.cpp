#include "frontend/script/values/operators.h"

#include <algorithm>
#include <cmath>

#include "frontend/script/aliases/staleness.h"
#include "frontend/script/binding/binding.h"
#include "frontend/script/syntax/source.h"
#include "frontend/script/values/bounds.h"
#include "frontend/script/values/dict.h"
#include "frontend/script/values/tensor_value.h"
#include "runtime/support/interrupt.h"
#include "tfc/elementwise.h"

namespace tfc::script {
namespace {

/// In the order of Operator.
constexpr OperatorInfo operators[] = {
    {Operator::add, "+", 5, "add"},
    {Operator::subtract, "-", 5, "subtract"},
    {Operator::multiply, "*", 6, "multiply"},
    {Operator::divide, "/", 6, "divide"},
    {Operator::floor_divide, "//", 6, "floor_divide"},
    {Operator::remainder, "%", 6, "remainder"},
    {Operator::matmul, "@", 6, "matmul"},
    {Operator::power, "**", 7, "pow"},
    {Operator::shift_left, "<<", 4, "bitwise_left_shift"},
    {Operator::shift_right, ">>", 4, "bitwise_right_shift"},
    {Operator::bit_and, "&", 3, "bitwise_and"},
    {Operator::bit_xor, "^", 2, "bitwise_xor"},
    {Operator::bit_or, "|", 1, "bitwise_or"},
    {Operator::equal, "==", 0, "equal"},
    {Operator::not_equal, "!=", 0, "not_equal"},
    {Operator::less, "<", 0, "less"},
    {Operator::less_equal, "<=", 0, "less_equal"},
    {Operator::greater, ">", 0, "greater"},
    {Operator::greater_equal, ">=", 0, "greater_equal"},
};

[[noreturn]] void unsupported(Operator op, const Value& a, const Value& b) {
  fail("'{}' does not work on {} and {}", info_of(op).spelling, a.type_name(), b.type_name());
}

/// `result` is a reference, since the expression that gives `overflowed` may be what writes it.
Integer checked(bool overflowed, const Integer& result) {
  if (overflowed) fail("this integer does not fit in 128 bits");
  return result;
}

/// On Arm, Clang's check of a signed product of 128 bits calls a function that libgcc lacks.
Integer product(Integer a, Integer b) {
  const auto negated_if = [](bool negates, __uint128_t x) { return negates ? -x : x; };
  const bool is_negative = (a < 0) != (b < 0);
  const __uint128_t largest = (__uint128_t{1} << 127) - (is_negative ? 0 : 1);
  __uint128_t magnitude = 0;
  const bool wrapped = __builtin_mul_overflow(negated_if(a < 0, a), negated_if(b < 0, b), &magnitude);
  return checked(wrapped || magnitude > largest, static_cast<Integer>(negated_if(is_negative, magnitude)));
}

Integer integer_power(Integer base, Integer exponent) {
  Integer result = 1;
  for (; exponent > 0; exponent >>= 1) {
    if (exponent & 1) result = product(result, base);
    if (exponent > 1) base = product(base, base);
  }
  return result;
}

/// Division by zero gives 0, as it does for tensors, so that a function means the same with and without `jit`.
Integer floored_quotient(Integer a, Integer b) {
  if (b == 0 || b == -1) return product(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

std::optional<Integer> on_integers(Operator op, Integer a, Integer b) {
  Integer result = 0;
  if ((op == Operator::shift_left || op == Operator::shift_right) && b < 0) fail("a shift cannot be negative");
  switch (op) {
    case Operator::add: return checked(__builtin_add_overflow(a, b, &result), result);
    case Operator::subtract: return checked(__builtin_sub_overflow(a, b, &result), result);
    case Operator::multiply: return product(a, b);
    case Operator::floor_divide: return floored_quotient(a, b);
    case Operator::remainder: return b == 0 ? 0 : a - product(floored_quotient(a, b), b);
    case Operator::power: return b < 0 ? std::optional<Integer>() : integer_power(a, b);
    case Operator::shift_left: return a == 0 ? 0 : product(a, integer_power(2, b));
    case Operator::shift_right: return a >> std::min<Integer>(b, 127);
    case Operator::bit_and: return a & b;
    case Operator::bit_xor: return a ^ b;
    case Operator::bit_or: return a | b;
    default: return {};
  }
}

double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

Value on_numbers(Operator op, const Value& a, const Value& b) {
  if (a.is_integer() && b.is_integer()) {
    const bool is_logic =
        op >= Operator::bit_and && a.kind() == Value::Kind::boolean && b.kind() == Value::Kind::boolean;
    if (const auto result = on_integers(op, a.wide_integer(), b.wide_integer()))
      return is_logic ? Value(*result != 0) : Value(*result);
  }
  const double x = a.real(), y = b.real();
  switch (op) {
    case Operator::add: return x + y;
    case Operator::subtract: return x - y;
    case Operator::multiply: return x * y;
    case Operator::divide: return x / y;
    case Operator::floor_divide: return y == 0 ? x / y : std::round((x - floored_remainder(x, y)) / y);
    case Operator::remainder: return floored_remainder(x, y);
    case Operator::power: return std::pow(x, y);
    default: unsupported(op, a, b);
  }
}

Value repeated(const Value& part, int64_t times) {
  const Integer count = std::max<int64_t>(times, 0);
  if (part.is_text()) {
    check_text_size(count * part.text().size());
    const size_t size = static_cast<size_t>(count) * part.text().size();
    std::string all = part.text().substr(0, size);
    all.reserve(size);
    while (all.size() < size) all.append(all, 0, size - all.size());
    return all;
  }
  const Values items = part.items();
  check_item_count(count * items.size());
  Values all;
  all.reserve(static_cast<size_t>(count) * items.size());
  while (all.size() < count * items.size()) all.insert(all.end(), items.begin(), items.end());
  return part.object()->with_parts(std::move(all));
}

bool have_same_type(const Value& a, const Value& b) { return a.type_name() == b.type_name(); }

Value on_containers(Operator op, const Value& a, const Value& b) {
  const auto is_repeatable = [](const Value& value) { return value.is_text() || value.is_sequence(); };
  if (op == Operator::multiply && is_repeatable(a) && b.is_integer()) return repeated(a, b.integer());
  if (op == Operator::multiply && is_repeatable(b) && a.is_integer()) return repeated(b, a.integer());
  if (op != Operator::add || !is_repeatable(a) || !have_same_type(a, b)) unsupported(op, a, b);
  if (a.is_text()) {
    check_text_size(a.text().size() + b.text().size());
    return a.text() + b.text();
  }
  const Values &first = a.as<Sequence>()->items(), &second = b.as<Sequence>()->items();
  check_item_count(first.size() + second.size());
  Values all;
  all.reserve(first.size() + second.size());
  for (const Values* part : {&first, &second}) all.insert(all.end(), part->begin(), part->end());
  return a.object()->with_parts(std::move(all));
}

/// As in Python, a container inside another equals itself without a look at its items. Otherwise, comparing lists that
/// share their parts could take exponential time.
bool is_same_container(const Value& a, const Value& b) { return a.is(b) && (a.is_sequence() || a.as<Dict>()); }

std::partial_ordering order(Operator op, const Value& a, const Value& b) {
  if (a.is_integer() && b.is_integer()) return a.wide_integer() <=> b.wide_integer();
  if ((a.is_number() || a.is_tensor()) && (b.is_number() || b.is_tensor())) return a.real() <=> b.real();
  if (a.is_text() && b.is_text()) return a.text() <=> b.text();
  if (!a.is_sequence() || !have_same_type(a, b)) unsupported(op, a, b);
  const ValueDepth depth;
  const Values &left = a.as<Sequence>()->items(), &right = b.as<Sequence>()->items();
  rt::throw_if_interrupted();
  for (size_t i = 0; i < left.size() && i < right.size(); ++i) {
    if (is_same_container(left[i], right[i])) continue;
    if (const auto first = order(op, left[i], right[i]); first != 0) return first;
  }
  return left.size() <=> right.size();
}

/// `a == b` by Python's rules. The result is a traced bool where sequences hold traced values, as shapes do.
Value host_equal(const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) return order(Operator::equal, a, b) == 0;
  rt::throw_if_interrupted();
  if (const Dict *left = a.as<Dict>(), *right = b.as<Dict>(); left && right) {
    const ValueDepth depth;
    return left->size() == right->size() && std::ranges::all_of(left->entries(), [&](const Dict::Entry& entry) {
             const Value* other = right->find(entry.first);
             return other && (is_same_container(entry.second, *other) || are_equal(entry.second, *other));
           });
  }
  if (const Range *left = a.as<Range>(), *right = b.as<Range>(); left && right) {
    const Progression x = left->positions(), y = right->positions();
    return x.count == y.count && (x.count == 0 || (x.start == y.start && (x.count == 1 || x.step == y.step)));
  }
  if (!a.is_sequence() || !have_same_type(a, b)) return a.is(b);
  const ValueDepth depth;
  const Values &left = a.as<Sequence>()->items(), &right = b.as<Sequence>()->items();
  Value all = left.size() == right.size();
  for (size_t i = 0; i < left.size() && !all.is(false); ++i) {
    if (is_same_container(left[i], right[i])) continue;
    const Value one = apply(Operator::equal, left[i], right[i]);
    all = apply(Operator::bit_and, all, one.is_traced() ? one : Value(one.truth()));
  }
  return all;
}

bool contains(const Value& container, const Value& wanted) {
  if (const Dict* dict = container.as<Dict>()) return dict->contains(wanted);
  if (container.is_text()) return container.text().find(wanted.text()) != std::string::npos;
  if (const Range* range = container.as<Range>(); range && wanted.is_integer()) {
    const Progression all = range->positions();
    const Integer offset = Integer{wanted.integer()} - all.start;
    return offset % all.step == 0 && offset / all.step >= 0 && offset / all.step < all.count;
  }
  bool found = false;
  container.each([&](const Value& item) {
    rt::throw_if_interrupted();
    found = are_equal(item, wanted);
    return !found;
  });
  return found;
}

/// Whether Python's rules decide what an operator does with it.
bool is_host(const Value& value) {
  return !value.object() || value.is_text() || value.is_sequence() || value.as<Dict>() || value.as<Range>() ||
         value.is_callable();
}

template <class... Operands>
Value call_library(std::string_view name, const Operands&... operands) {
  Call call;
  call.positional.reserve(sizeof...(operands));
  (call.positional.push_back(operands), ...);
  return standard_library().find(name)->object()->call(call);
}

}  // namespace

const OperatorInfo& info_of(Operator op) { return operators[static_cast<int>(op)]; }

const OperatorInfo* find_operator(std::string_view spelling) {
  const OperatorInfo* found = std::ranges::find(operators, spelling, &OperatorInfo::spelling);
  return found == std::end(operators) ? nullptr : found;
}

Value apply(Operator op, const Value& a, const Value& b) {
  if (op == Operator::is || op == Operator::is_not) {
    note_identity_test(a, b);
    return a.is(b) == (op == Operator::is);
  }
  if (op == Operator::in || op == Operator::not_in) return contains(b, a) == (op == Operator::in);
  for (const Value* operand : {&a, &b}) {
    if (!operand->object()) continue;
    if (std::optional<Value> result = operand->object()->operate(op, a, b)) return std::move(*result);
  }
  if (!is_host(a) || !is_host(b)) {
    // `[0] * n` repeats, also where n is traced.
    const auto is_traced_count = [](const Value& x) {
      return x.is_traced() && x.tensor().is_weak() && !is_float(x.tensor().dtype());
    };
    if (op == Operator::multiply && a.is_sequence() && is_traced_count(b)) return repeated(a, b.integer());
    const auto is_operand = [](const Value& x) { return !is_host(x) || x.is_number() || x.is_sequence(); };
    if (is_operand(a) && is_operand(b)) return call_library(info_of(op).function, a, b);
  }
  switch (op) {
    case Operator::equal: return host_equal(a, b);
    case Operator::not_equal: return apply(PrefixOperator::logical_not, host_equal(a, b));
    case Operator::less: return order(op, a, b) < 0;
    case Operator::less_equal: return order(op, a, b) <= 0;
    case Operator::greater: return order(op, a, b) > 0;
    case Operator::greater_equal: return order(op, a, b) >= 0;
    default: return a.is_number() && b.is_number() ? on_numbers(op, a, b) : on_containers(op, a, b);
  }
}

Value apply(PrefixOperator op, const Value& x) {
  if (op == PrefixOperator::logical_not) return x.is_traced() ? Value(logical_not(x.tensor())) : Value(!x.truth());
  if (is_host(x) && (op == PrefixOperator::invert ? !x.is_integer() : !x.is_number()))
    fail("'{}' does not work on {}", "-+~"[static_cast<int>(op)], x.type_name());
  if (op == PrefixOperator::plus) return x;
  if (!is_host(x)) return call_library(op == PrefixOperator::minus ? "negative" : "bitwise_invert", x);
  if (op == PrefixOperator::invert) return ~x.wide_integer();
  return x.is_integer() ? Value(product(x.wide_integer(), -1)) : Value(-x.real());
}

bool are_equal(const Value& a, const Value& b) { return apply(Operator::equal, a, b).truth(); }

Value attribute_of(const Value& value, std::string_view name) {
  // A size is a number outside `jit` and a tensor inside, and `size.astype(f32)` should work in both.
  const Value holder = value.is_number() ? make<TensorValue>(value.tensor()) : value;
  if (const Object* object = holder.object().get()) {
    if (std::optional<Value> found = object->attribute(name)) return *found;
    for (const Binding& method : object->methods())
      if (method.is_named(name)) return make<Builtin>(method, "method", value);
  }
  if (value.kind() == Value::Kind::dtype && name == "itemsize") return size_of(value.dtype());
  fail("{} has no attribute '{}'{}", value.type_name(), name, suggestion(name, attribute_names(holder)));
}

Value python_attribute_of(const Value& value, std::string_view name) {
  if (!value.is_tensor() || (name != "max" && name != "min")) return attribute_of(value, name);
  return standard_library().find(name == "max" ? "amax" : "amin")->as<Builtin>()->bound_to(value);
}

std::vector<std::string> attribute_names(const Value& value) {
  if (!value.object()) return {};
  std::vector<std::string> names = value.object()->attribute_names();
  for (const Binding& method : value.object()->methods()) names.emplace_back(method.name());
  return names;
}

}  // namespace tfc::script
