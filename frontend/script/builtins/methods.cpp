// The methods of lists, tuples, dicts and strings.

#include <algorithm>

#include "frontend/script/builtins/builtins.h"
#include "frontend/script/values/bounds.h"
#include "frontend/script/values/dict.h"
#include "frontend/script/values/operators.h"

namespace tfc::script {
namespace {

constexpr std::string_view blanks = " \t\n\r\f\v";

// In all of these methods, a[0] is `self`.
Sequence& list(Args a) { return *a[0].as<Sequence>(); }
Values& changed_list(Args a) { return list(a).change(); }
Dict& dict(Args a) { return *a[0].as<Dict>(); }

int64_t position_of(Args a) {
  const Values items = a[0].items();
  const auto found = std::ranges::find_if(items, [&](const Value& item) { return are_equal(item, a[1]); });
  if (found == items.end()) fail("{} is not in the {}", summary(a[1]), a[0].type_name());
  return found - items.begin();
}

Value take_out(Args a, const Value& index) {
  const int64_t position = checked_position(index, a[0].object()->length().integer(), "list");
  Values& items = changed_list(a);
  Value taken = items[position];
  items.erase(items.begin() + position);
  return taken;
}

/// Runs `effect`, and gives None.
template <class F>
Value for_effect(F effect) {
  effect();
  return {};
}

/// Tuples have only this many of the methods below, from the first.
constexpr size_t tuple_method_count = 2;

const Binding list_methods[] = {
    {"index(self, item)", "The position of the first equal item.", [](Args a) -> Value { return position_of(a); }},
    {"count(self, item)", "The number of equal items.",
     [](Args a) -> Value {
       return std::ranges::count_if(a[0].items(), [&](const Value& item) { return are_equal(item, a[1]); });
     }},
    {"append(self, item)", "Adds an item at the end.",
     [](Args a) { return for_effect([&] { list(a).append(a[1]); }); }},
    {"extend(self, items)", "Adds items at the end.",
     [](Args a) { return for_effect([&] { list(a).insert(INT64_MAX, a[1]); }); }},
    {"insert(self, index, item)", "Adds an item before a position.",
     [](Args a) { return for_effect([&] { list(a).insert(a[1].integer(), tuple_of({a[2]})); }); }},
    {"pop(self, index=-1)", "Removes an item, and gives it.", [](Args a) { return take_out(a, a[1]); }},
    {"remove(self, item)", "Removes the first equal item.",
     [](Args a) { return for_effect([&] { take_out(a, position_of(a)); }); }},
    {"clear(self)", "Removes all items.", [](Args a) { return for_effect([&] { changed_list(a).clear(); }); }},
    {"reverse(self)", "Reverses the list.",
     [](Args a) { return for_effect([&] { std::ranges::reverse(changed_list(a)); }); }},
    {"sort(self, *, key=None, reverse=False)", "Sorts the list.",
     [](Args a) { return for_effect([&] { changed_list(a) = sorted_items(a[0].items(), a[1], a[2].truth()); }); }},
    {"copy(self)", "A new list of the same items.", [](Args a) { return list_of(a[0].items()); }},
};

Value dict_items(Args a) {
  Values pairs;
  for (const auto& [key, value] : dict(a).entries()) pairs.push_back(tuple_of({key, value}));
  return list_of(std::move(pairs));
}

Value dict_pop(Args a) {
  const Value& key = a[1];
  const Value& defaults = a[2];
  if (defaults.truth() && !dict(a).find(key)) return defaults.items()[0];
  Value taken = dict(a).item(key);
  dict(a).erase(key);
  return taken;
}

Value dict_update(Args a) {
  for (const Value& source : {(*standard_library().find("dict"))({a[1]}), a[2]})
    for (const auto& [key, value] : source.as<Dict>()->entries()) dict(a).set_item(key, value);
  return {};
}

const Binding dict_methods[] = {
    {"keys(self)", "A list of the keys.", [](Args a) { return list_of(a[0].items()); }},
    {"values(self)", "A list of the values.", [](Args a) { return list_of(dict(a).parts().value_or(Values())); }},
    {"items(self)", "A list of (key, value).", dict_items},
    {"get(self, key, default=None)", "The value for a key, or the default.",
     [](Args a) { return dict(a).find(a[1]) ? dict(a).item(a[1]) : a[2]; }},
    {"setdefault(self, key, default=None)", "The value for a key, which is first set if it is missing.",
     [](Args a) {
       if (!dict(a).find(a[1])) dict(a).set_item(a[1], a[2]);
       return dict(a).item(a[1]);
     }},
    {"pop(self, key, *default)", "Removes a key, and gives its value.", dict_pop},
    {"update(self, other=None, **entries)", "Sets several keys.", dict_update},
    {"clear(self)", "Removes all keys.", [](Args a) { return for_effect([&] { dict(a).clear(); }); }},
    {"copy(self)", "A new dict of the same entries.",
     [](Args a) { return dict(a).with_parts(dict(a).parts().value_or(Values())); }},
};

std::string join(std::string_view separator, const Values& parts) {
  std::string all;
  for (const Value& part : parts) {
    if (&part != parts.data()) all += separator;
    all += part.text();
    check_text_size(all.size());
  }
  return all;
}

/// Cuts the text at each separator, or with None at runs of blanks. A negative `most_cuts` sets no limit.
Values split_text(std::string_view text, const Value& separator, int64_t most_cuts = -1) {
  const bool at_blanks = separator.is_none();
  if (!at_blanks && separator.text().empty()) fail("the separator cannot be empty");
  Values parts;
  for (size_t begin = 0;; --most_cuts) {
    if (at_blanks) {
      begin = text.find_first_not_of(blanks, begin);
      if (begin == std::string::npos) return parts;
    }
    size_t end = std::string::npos;
    if (most_cuts != 0) end = at_blanks ? text.find_first_of(blanks, begin) : text.find(separator.text(), begin);
    check_item_count(parts.size() + 1);
    parts.emplace_back(std::string(text.substr(begin, end - begin)));
    if (end == std::string::npos) return parts;
    begin = end + (at_blanks ? 1 : separator.text().size());
  }
}

template <bool Left, bool Right>
Value strip(Args a) {
  const Text& text = *a[0].as<Text>();
  const std::string_view unwanted = a[1].is_none() ? blanks : a[1].text();
  const auto is_unwanted = [&](int64_t i) { return unwanted.find(text.character(i)) != std::string::npos; };
  int64_t first = 0, last = text.length().integer() - 1;
  while (Left && first <= last && is_unwanted(first)) ++first;
  while (Right && first <= last && is_unwanted(last)) --last;
  return first > last ? std::string() : std::string(text.character(first).begin(), text.character(last).end());
}

/// Changes the case of the letters from First to Last.
template <char First, char Last>
Value swap_case(Args a) {
  std::string text = a[0].text();
  for (char& c : text)
    if (c >= First && c <= Last) c ^= 'a' - 'A';
  return text;
}

Value find_text(Args a) {
  const size_t found = a[0].text().find(a[1].text());
  return found == std::string::npos ? -1 : Text(a[0].text().substr(0, found)).length();
}

Value format_text(Args a) {
  const std::string_view text = a[0].text();
  const Value& positional = a[1];
  const Value& named = a[2];
  constexpr size_t most_position_digits = 8;
  std::string out;
  size_t next = 0;  // The position that `{}` stands for.
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '{' || text.substr(i).starts_with("{{")) {
      out += text[i];
      if (text.substr(i).starts_with("{{") || text.substr(i).starts_with("}}")) ++i;
      continue;
    }
    const size_t close = text.find('}', i);
    if (close == std::string::npos) fail("a '{{' has no partner; write it twice");
    const std::string_view field = text.substr(i + 1, close - i - 1);
    const std::string_view name = field.substr(0, field.find(':'));
    Value value;
    if (name.empty()) {
      value = positional.object()->item(next++);
    } else if (name.size() <= most_position_digits && name.find_first_not_of("0123456789") == std::string::npos) {
      value = positional.object()->item(std::stoul(std::string(name)));
    } else {
      value = named.object()->item(std::string(name));
    }
    out += format_value(value, field.substr(std::min(name.size() + 1, field.size())));
    check_text_size(out.size());
    i = close;
  }
  return out;
}

const Binding text_methods[] = {
    {"join(self, parts)", "The parts, with this string between them.",
     [](Args a) -> Value { return join(a[0].text(), a[1].items()); }},
    {"split(self, sep=None, maxsplit=-1)", "The parts between separators, or between blanks.",
     [](Args a) { return list_of(split_text(a[0].text(), a[1], a[2].integer())); }},
    {"replace(self, old, new, count=-1)", "A copy with one string in place of another.",
     [](Args a) -> Value { return join(a[2].text(), split_text(a[0].text(), a[1].text(), a[3].integer())); }},
    {"count(self, part)", "How often a part occurs.",
     [](Args a) -> Value { return split_text(a[0].text(), a[1].text()).size() - 1; }},
    {"find(self, part)", "Where a part first occurs, or -1.", find_text},
    {"startswith(self, part)", "Whether it begins so.",
     [](Args a) -> Value { return a[0].text().starts_with(a[1].text()); }},
    {"endswith(self, part)", "Whether it ends so.", [](Args a) -> Value { return a[0].text().ends_with(a[1].text()); }},
    {"strip(self, chars=None)", "Without blanks, or these characters, at either end.", strip<true, true>},
    {"lstrip(self, chars=None)", "Without blanks, or these characters, at the start.", strip<true, false>},
    {"rstrip(self, chars=None)", "Without blanks, or these characters, at the end.", strip<false, true>},
    {"lower(self)", "With ASCII letters in lower case.", swap_case<'A', 'Z'>},
    {"upper(self)", "With ASCII letters in upper case.", swap_case<'a', 'z'>},
    {"ljust(self, width)", "Filled on the right to a width.",
     [](Args a) -> Value { return format_value(a[0], "<" + a[1].str()); }},
    {"rjust(self, width)", "Filled on the left to a width.",
     [](Args a) -> Value { return format_value(a[0], ">" + a[1].str()); }},
    {"isdigit(self)", "Whether it is made of digits.",
     [](Args a) -> Value { return a[0].truth() && a[0].text().find_first_not_of("0123456789") == std::string::npos; }},
    {"format(self, *values, **named)", "Fills in {}, {0} and {name}, as an f-string would.", format_text},
};

}  // namespace

std::span<const Binding> Sequence::methods() const {
  return std::span(list_methods).first(is_tuple_ ? tuple_method_count : std::size(list_methods));
}

std::span<const Binding> Dict::methods() const { return dict_methods; }

std::span<const Binding> Text::methods() const { return text_methods; }

}  // namespace tfc::script
