#include "frontend/script/signature.h"

#include <algorithm>
#include <charconv>

#include "frontend/script/source.h"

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

}  // namespace

Signature Signature::parse(std::string_view text) {
  const size_t open = text.find('(');
  Signature signature{std::string(text.substr(0, open)), {}};
  Kind kind = Kind::plain;
  for (size_t begin = open + 1; begin + 1 < text.size();) {
    const size_t end = std::min(text.find(", ", begin), text.size() - 1);
    const std::string_view entry = text.substr(begin, end - begin);
    begin = end + 2;
    if (entry.starts_with("**")) {
      signature.parameters.push_back({std::string(entry.substr(2)), Kind::keyword_rest});
    } else if (entry.starts_with('*')) {
      if (entry.size() > 1) signature.parameters.push_back({std::string(entry.substr(1)), Kind::rest});
      kind = Kind::keyword_only;
    } else {
      const size_t equals = entry.find('=');
      signature.parameters.push_back({std::string(entry.substr(0, equals)), kind});
      if (equals != std::string::npos) signature.parameters.back().fallback = parse_default(entry.substr(equals + 1));
    }
  }
  return signature;
}

bool Signature::is_filled_by(const Call& call) const {
  return call.keywords.empty() && call.positional.size() == parameters.size() &&
         (parameters.empty() || parameters.back().kind == Kind::plain);
}

Values Signature::bind(const Call& call, const Value* self) const {
  const size_t count = parameters.size(), by_position = call.positional.size() + (self != nullptr);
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
    if (std::exchange(given[i], true)) fail("{} got '{}' twice", name, parameters[i].name);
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
    if (!parameters[i].fallback) fail("{} needs a value for '{}'", name, parameters[i].name);
    values[i] = *parameters[i].fallback;
  }
  return values;
}

}  // namespace tfc::script
