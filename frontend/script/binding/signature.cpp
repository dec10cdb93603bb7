#include "frontend/script/binding/signature.h"

#include <algorithm>
#include <charconv>

#include "frontend/script/syntax/source.h"

namespace tfc::script {
namespace {

using Kind = Signature::Parameter::Kind;

Value parse_default(std::string_view text) {
  if (text == "None") return {};
  if (text == "...") return ellipsis_value();
  if (text == "True" || text == "False") return text == "True";
  if (text == "\"\\n\"") return "\n";
  if (text.starts_with('"')) return std::string(text.substr(1, text.size() - 2));
  if (const std::optional<DType> dtype = parse_dtype(text)) return *dtype;
  if (int64_t integer = 0; std::from_chars(text.begin(), text.end(), integer).ptr == text.end()) return integer;
  if (double real = 0; std::from_chars(text.begin(), text.end(), real).ptr == text.end()) return real;
  fail("a binding cannot have the default '{}'", text);
}

/// Reads "name", "name: Type=default", "*rest" and so on.
Signature::Parameter parse_parameter(std::string_view entry, bool is_past_star) {
  const size_t stars = entry.find_first_not_of('*'), equals = entry.find('=');
  const std::string_view declaration = entry.substr(0, equals).substr(stars);
  const size_t colon = declaration.find(": ");
  Signature::Parameter parameter{std::string(declaration.substr(0, colon))};
  if (is_past_star) parameter.kind = Kind::keyword_only;
  if (stars > 0) parameter.kind = stars == 1 ? Kind::rest : Kind::keyword_rest;
  if (colon != std::string::npos) parameter.type = declaration.substr(colon + 2);
  if (equals != std::string::npos) parameter.default_value = parse_default(entry.substr(equals + 1));
  return parameter;
}

}  // namespace

Signature Signature::parse(std::string_view text) {
  const size_t open = text.find('('), close = text.rfind(')');
  Signature signature{std::string(text.substr(0, open)), {}};
  if (const size_t arrow = text.find(" -> ", close); arrow != std::string::npos)
    signature.result_type = text.substr(arrow + 4);
  bool is_past_star = false;
  for (size_t begin = open + 1; begin < close;) {
    const size_t end = std::min(text.find(", ", begin), close);
    const std::string_view entry = text.substr(begin, end - begin);
    begin = end + 2;
    if (entry != "*") signature.parameters.push_back(parse_parameter(entry, is_past_star));
    is_past_star |= entry.starts_with('*');
  }
  return signature;
}

std::string Signature::text() const {
  std::string list;
  bool is_past_star = false;
  for (const Parameter& parameter : parameters) {
    if (!list.empty()) list += ", ";
    if (parameter.kind == Kind::keyword_only && !is_past_star) list += "*, ";
    is_past_star |= parameter.kind != Kind::plain;
    if (parameter.kind == Kind::rest) list += "*";
    if (parameter.kind == Kind::keyword_rest) list += "**";
    list += parameter.name == "self" ? "self" : fmt::format("{}: {}", parameter.name, parameter.type);
    if (parameter.default_value)
      list += " = " + (parameter.default_value->is(ellipsis_value()) ? "..." : parameter.default_value->repr());
  }
  return fmt::format("{}({}) -> {}", name, list, result_type);
}

bool Signature::is_filled_by(const Call& call) const {
  return call.keywords.empty() && call.positional.size() == parameters.size() &&
         (parameters.empty() || parameters.back().kind == Kind::plain);
}

Values Signature::bind(const Call& call, const Value* self) const {
  const size_t count = parameters.size();
  const size_t by_position = call.positional.size() + (self != nullptr);
  // This gives `count` if there is no parameter of the kind.
  const auto position_of = [&](Kind kind) -> size_t {
    return std::ranges::find(parameters, kind, &Parameter::kind) - parameters.begin();
  };
  const size_t plain = std::ranges::count(parameters, Kind::plain, &Parameter::kind);
  const size_t rest = position_of(Kind::rest), keyword_rest = position_of(Kind::keyword_rest);
  if (by_position > plain && rest == count) {
    const size_t keyword = position_of(Kind::keyword_only);
    fail("{} takes at most {} argument{} by position, but got {}{}", name, plain, plain == 1 ? "" : "s", by_position,
         keyword < count ? fmt::format("; '{}' goes by keyword", parameters[keyword].name) : "");
  }

  Values values;
  values.reserve(std::max(count, by_position));
  if (self) values.push_back(*self);
  values.insert(values.end(), call.positional.begin(), call.positional.end());
  const size_t taken = std::min(plain, by_position);
  const Value others = rest < count ? tuple_of({values.begin() + static_cast<int>(taken), values.end()}) : Value();
  values.resize(taken);
  values.resize(count);
  if (taken == count && call.keywords.empty()) return values;

  std::vector<char> given(count, false);
  std::fill_n(given.begin(), taken, true);
  const auto give = [&](size_t i, const Value& value) {
    if (given[i]) fail("{} got '{}' twice", name, parameters[i].name);
    given[i] = true;
    values[i] = value;
  };
  if (rest < count) give(rest, others);
  if (keyword_rest < count) give(keyword_rest, dict_of({}));

  for (const auto& [keyword, value] : call.keywords) {
    const size_t i = std::ranges::find(parameters, keyword, &Parameter::name) - parameters.begin();
    if (i < count && i != rest && i != keyword_rest) {
      give(i, value);
    } else if (keyword_rest < count) {
      values[keyword_rest].object()->set_item(keyword, value);
    } else {
      std::vector<std::string> names;
      for (const Parameter& parameter : parameters) names.push_back(parameter.name);
      fail("{} has no parameter '{}'{}", name, keyword, suggestion(keyword, names));
    }
  }
  for (size_t i = 0; i < count; ++i) {
    if (given[i]) continue;
    if (!parameters[i].default_value) fail("{} needs a value for '{}'", name, parameters[i].name);
    values[i] = *parameters[i].default_value;
  }
  return values;
}

}  // namespace tfc::script
