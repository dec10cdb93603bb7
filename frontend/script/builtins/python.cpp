#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>
#include <set>

#include "frontend/script/builtins/builtins.h"
#include "frontend/script/syntax/lexer.h"
#include "frontend/script/values/bounds.h"
#include "frontend/script/values/dict.h"
#include "frontend/script/values/operators.h"

namespace tfc::script {
namespace {

/// Lazy, so that a loop over `enumerate(progress(...))` moves the bar.
class Enumeration final : public Object {
 public:
  Enumeration(Value source, int64_t start) : source_(std::move(source)), start_(start) {}

  std::string type_name() const override { return "enumerate"; }
  void each(FunctionRef<bool(const Value&)> visit) const override {
    check_stack();
    Integer position = start_;
    source_.each([&](const Value& item) { return visit(tuple_of({position++, item})); });
  }

 private:
  Value source_;
  int64_t start_;
};

Value print(Args a) {
  const Value& separator = a[1];
  const Value& end = a[2];
  std::string line;
  bool is_first = true;
  for (const Value& item : a[0].items()) {
    if (!is_first) line += separator.is_none() ? " " : separator.text();
    line += item.str();
    is_first = false;
  }
  line += end.text();
  if (std::fwrite(line.data(), 1, line.size(), stdout) != line.size() || std::fflush(stdout) != 0)
    fail("cannot write to the standard output");
  return {};
}

/// The number that a string spells, with blanks around it allowed. Only an integer takes a base.
template <class T, class... Base>
T parsed(const Value& value, std::string_view wanted, Base... base) {
  std::string_view text = value.text();
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  if (error != std::errc() || end != text.end()) fail("{} is not {}", summary(value), wanted);
  return number;
}

Value only_element(const Value& x) { return x.is_tensor() ? attribute_of(x, "item")(Values()) : x; }

Value to_int(Args a) {
  if (a[0].is_text()) {
    if (a[1].integer() < 2 || a[1].integer() > 36) a[1].mismatch("2 to 36");
    return parsed<int64_t>(a[0], "an integer of at most 64 bits", a[1].small_integer());
  }
  if (a[0].is_traced()) {
    const bool is_plain_integer = a[0].tensor().is_weak() && is_integer(a[0].tensor().dtype());
    return is_plain_integer ? a[0] : a[0].tensor().astype(i64);
  }
  const Value x = only_element(a[0]);
  if (x.is_integer()) return x.wide_integer();
  if (!(std::abs(x.real()) < 0x1p127)) fail("{} cannot become an integer", x.repr());
  return static_cast<Integer>(x.real());
}

Value to_float(Args a) {
  if (a[0].is_text()) return parsed<double>(a[0], "a number");
  return a[0].is_traced() ? apply(Operator::multiply, a[0], 1.0) : only_element(a[0]).real();
}

Value to_dict(Args a) {
  std::vector<Dict::Entry> entries;
  for (const Value& source : a) {
    if (const Dict* dict = source.as<Dict>()) {
      std::ranges::copy(dict->entries(), std::back_inserter(entries));
      continue;
    }
    for (const Value& item : source.is_none() ? Values() : source.items()) {
      const Values pair = item.items();
      if (pair.size() != 2) source.mismatch("pairs");
      entries.emplace_back(pair[0], pair[1]);
    }
  }
  return dict_of(entries);
}

Values zipped(const Value& sources) {
  std::vector<Values> columns;
  for (const Value& source : sources.items()) columns.push_back(source.items());
  Values rows;
  for (size_t i = 0; !columns.empty(); ++i) {
    Values row;
    for (const Values& column : columns) {
      if (i == column.size()) return rows;
      row.push_back(column[i]);
    }
    rows.push_back(tuple_of(std::move(row)));
  }
  return rows;
}

Value mapped(Args a) {
  Values rows = zipped(a[1]);
  for (Value& row : rows) row = a[0](row.items());
  return list_of(std::move(rows));
}

Value filtered(Args a) {
  Values items = a[1].items();
  std::erase_if(items, [&](const Value& item) { return !(a[0].is_none() ? item : a[0]({item})).truth(); });
  return list_of(std::move(items));
}

Value is_instance(Args a) {
  return std::ranges::any_of(a[1].is_sequence() ? a[1].items() : Values{a[1]}, [&](const Value& type) {
    if (type.kind() == Value::Kind::dtype) return type.dtype() == bool_ && a[0].kind() == Value::Kind::boolean;
    const Builtin* maker = type.as<Builtin>();
    return a[0].type_name() == (maker ? maker->name() : type.text());
  });
}

Value get_attribute(Args a) {
  const Values defaults = a[2].items();
  const bool is_missing = std::ranges::count(attribute_names(a[0]), a[1].text()) == 0;
  return is_missing && !defaults.empty() ? defaults[0] : attribute_of(a[0], a[1].text());
}

Value call_ord(Args a) {
  const std::string& bytes = a[0].text();
  if (a[0].object()->length().integer() != 1) a[0].mismatch("one character");
  // In UTF-8, the first of n > 1 bytes holds 7 - n bits of the code, and each later one holds 6.
  int code = static_cast<uint8_t>(bytes[0]) & (bytes.size() == 1 ? 0xFF : 0x7F >> bytes.size());
  for (const char next : std::string_view(bytes).substr(1)) code = code << 6 | (next & 0x3F);
  return code;
}

Value call_chr(Args a) {
  const int64_t code = a[0].integer();
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;
  if (code < 0 || code > last_code_point || is_surrogate) a[0].mismatch("the number of a Unicode character");
  std::string text;
  append_utf8(text, static_cast<uint32_t>(code));
  return text;
}

const Binding python_functions[] = {
    {"print(*values, sep=None, end=\"\\n\", flush=True)", "Writes the values to the standard output.", print},
    {"len(x)", "The number of items, or the size of a tensor's first axis.",
     [](Args a) -> Value { return a[0].expect<Object>("something with a length").length(); }},
    {"int(x, base=10)", "An integer from a number, a string or a tensor of one element.", to_int},
    {"float(x)", "A float from a number, a string or a tensor of one element.", to_float},
    {"str(x=\"\")", "The text that print shows.", [](Args a) -> Value { return a[0].str(); }},
    {"repr(x)", "The text that the REPL shows.", [](Args a) -> Value { return a[0].repr(); }},
    {"format(x, spec=\"\")", "The same as f\"{x:spec}\".",
     [](Args a) -> Value { return format_value(a[0], a[1].text()); }},
    {"hex(x)", "An integer in base 16.", [](Args a) -> Value { return fmt::format("{:#x}", a[0].wide_integer()); }},
    {"bin(x)", "An integer in base 2.", [](Args a) -> Value { return fmt::format("{:#b}", a[0].wide_integer()); }},
    {"ord(character)", "Its Unicode number.", call_ord},
    {"chr(number)", "The character with this Unicode number.", call_chr},
    {"list(items=\"\")", "A new list of the items.", [](Args a) -> Value { return list_of(a[0].items()); }},
    {"tuple(items=\"\")", "A tuple of the items.", [](Args a) -> Value { return tuple_of(a[0].items()); }},
    {"dict(pairs=None, **entries)", "A new dict.", to_dict},
    {"slice(start, stop=..., step=None)", "start:stop:step as a value. A single argument is the stop.",
     [](Args a) -> Value {
       return a[1].as<EllipsisValue>() ? make<SliceValue>(Value(), a[0], a[2]) : make<SliceValue>(a[0], a[1], a[2]);
     }},
    {"enumerate(items, start=0)", "Pairs of a position and an item.",
     [](Args a) -> Value { return make<Enumeration>(a[0], a[1].integer()); }},
    {"zip(*lists)", "Tuples of the lists' first items, second items and so on.",
     [](Args a) -> Value { return list_of(zipped(a[0])); }},
    {"map(f, *lists)", "A list of f's results for the items.", mapped},
    {"filter(f, items)", "A list of the items for which f is true.", filtered},
    {"reversed(items)", "A list of the items, last first.",
     [](Args a) -> Value {
       const Values items = a[0].items();
       return list_of({items.rbegin(), items.rend()});
     }},
    {"sorted(items, *, key=None, reverse=False)", "A list of the items in ascending order. For tensors, see sort.",
     [](Args a) -> Value { return list_of(sorted_items(a[0].items(), a[1], a[2].truth())); }},
    {"divmod(a, b)", "(a // b, a % b)",
     [](Args a) -> Value {
       return tuple_of({apply(Operator::floor_divide, a[0], a[1]), apply(Operator::remainder, a[0], a[1])});
     }},
    {"type(x)", "The name of a value's type, such as \"int\" or \"tensor\".",
     [](Args a) -> Value { return a[0].type_name(); }},
    {"isinstance(x, types)", "Whether x is an int, list, variable, \"tensor\" and so on, or any of a tuple of these.",
     is_instance},
    {"callable(x)", "Whether x can be called.", [](Args a) -> Value { return a[0].is_callable(); }},
    {"getattr(x, name, *default)", "x.name, or the default if it has none.", get_attribute},
    {"hasattr(x, name)", "Whether x.name exists.",
     [](Args a) -> Value { return std::ranges::count(attribute_names(a[0]), a[1].text()) > 0; }},
};

}  // namespace

Values sorted_items(const Values& items, const Value& key, bool reverse) {
  Values keys = items;
  if (!key.is_none())
    for (Value& item : keys) item = key({item});
  // An ordered container, unlike std::stable_sort, stays within bounds where NaN breaks the order.
  const auto before = [&](size_t i, size_t j) {
    return apply(Operator::less, keys[reverse ? j : i], keys[reverse ? i : j]).truth();
  };
  std::multiset<size_t, FunctionRef<bool(size_t, size_t)>> order(before);
  for (size_t i = 0; i < items.size(); ++i) order.insert(i);
  Values sorted;
  for (const size_t i : order) sorted.push_back(items[i]);
  return sorted;
}

void add_python(Library& library) {
  library.add("python", python_functions);
  for (const DType dtype : dtypes_with_complex) library.add_constant(name_of(dtype), dtype);
  library.add_constant("pi", std::numbers::pi);
  library.add_constant("e", std::numbers::e);
  library.add_constant("inf", static_cast<double>(INFINITY));
  library.add_constant("nan", static_cast<double>(NAN));
  library.add_constant("newaxis", {});
}

}  // namespace tfc::script
