#include "frontend/export/traced_entry.h"

#include <cmath>
#include <set>

#include <algorithm>
#include "frontend/dsl/promotion.h"

namespace tfc::detail {
namespace {

using NamedSizes = std::map<std::string, int64_t>;

constexpr double likely_elements = 1 << 20;
constexpr int64_t least_likely_size = 32;
/// Below every likely size, as an index or a count of picks must be.
constexpr int64_t likely_integer = 13;

bool is_integer_number(const Spec& spec) { return spec.shape.empty() && is_integer(spec.dtype) && spec.dtype != u64; }

/// An argument may have the name of an axis and yet another value. No name in a program ends in a prime.
std::string size_name_of_number(const Entry& entry, size_t index) {
  const std::string name = argument_name(entry, index);
  const auto names_axis = [&](const Spec& spec) { return std::ranges::count(spec.shape, name, &Spec::Size::name) > 0; };
  return std::ranges::any_of(entry.arguments, names_axis) ? name + '\'' : name;
}

NamedSizes likely_sizes(const Entry& entry, NamedSizes sizes) {
  NamedSizes bounds;
  for (const Spec& spec : entry.arguments) {
    double room = likely_elements;
    std::vector<std::string> open;
    for (const auto& [fixed, name] : spec.shape) {
      if (name.empty() || sizes.contains(name)) {
        room /= static_cast<double>(std::max<int64_t>(1, name.empty() ? fixed : sizes[name]));
      } else {
        open.push_back(name);
      }
    }
    for (const std::string& name : open) {
      const auto bound = static_cast<int64_t>(std::pow(room, 1.0 / static_cast<double>(open.size())));
      int64_t& least = bounds.try_emplace(name, bound).first->second;
      least = std::min(least, bound);
    }
  }
  // No two are equal, nor a round number, so that nothing traces which holds only by chance.
  std::set<int64_t> taken;
  for (const auto& [name, bound] : bounds) {
    int64_t size = std::max(bound, least_likely_size) | 1;
    while (!taken.insert(size).second) size += 2;
    sizes[name] = size;
  }
  for (size_t i = 0; i < entry.arguments.size(); ++i)
    if (is_integer_number(entry.arguments[i])) sizes.try_emplace(size_name_of_number(entry, i), likely_integer);
  return sizes;
}

Tensor example_number(const Spec& spec, int64_t integer) {
  if (is_integer_number(spec)) return integer;
  return is_float(spec.dtype) ? Tensor(1.0) : make_number(spec.dtype, 1);
}

}  // namespace

std::string argument_name(const Entry& entry, size_t index) {
  const std::string& name = entry.arguments[index].name;
  return name.empty() ? fmt::format("argument{}", index + 1) : name;
}

void check_size_names(std::span<const Entry> entries, const NamedSizes& given) {
  NamedSizes known;
  for (const Entry& entry : entries) known.merge(likely_sizes(entry, {}));
  std::string names;
  for (const auto& [name, size] : known) names += (names.empty() ? "" : ", ") + name;
  for (const auto& [name, size] : given)
    if (!known.contains(name))
      fail("there is no size '{}'; the sizes are {}", name, names.empty() ? "all fixed" : names);
}

std::string likely_sizes_text(const Entry& entry, const NamedSizes& given) {
  std::string text;
  for (const auto& [name, size] : likely_sizes(entry, given))
    text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", name, size);
  return text;
}

bool resizes(const TracedEntry& traced, const Cell& variable) {
  const ir::Graph& graph = traced.program.graph;
  for (size_t i = 0; i < traced.sources.size(); ++i) {
    const int result = traced.program.inputs[i].new_value;
    if (traced.sources[i].variable.get() == &variable && result >= 0)
      return graph.shape(graph.root().results[result]) != graph.shape(graph.root().params[i]);
  }
  return false;
}

TracedEntry trace_entry(const Entry& entry, const compiler::Target& target, const NamedSizes& given) {
  const CallingSite site(entry.where);
  NamedSizes sizes = likely_sizes(entry, given);
  Trace trace(default_device(), false);
  trace.set_target(target);

  Tensors arguments;
  std::vector<std::vector<int64_t>> examples;
  for (size_t i = 0; i < entry.arguments.size(); ++i) {
    const Spec& spec = entry.arguments[i];
    std::vector<int64_t>& example = examples.emplace_back();
    for (const auto& [fixed, name] : spec.shape) example.push_back(name.empty() ? fixed : sizes[name]);
    rt::checked_bytes(spec.dtype, example);
    if (spec.shape.empty() && is_complex(spec.dtype))
      fail("a compiled function takes no complex number, as '{}' is; pass its two parts, or a {}[1]",
           argument_name(entry, i), name_of(spec.dtype));
    if (spec.shape.empty()) example.push_back(sizes[size_name_of_number(entry, i)]);
    arguments.push_back(spec.shape.empty() ? trace.argument(example_number(spec, example[0]))
                                           : trace.tensor_argument(spec.dtype, example));
  }
  conform(arguments, {entry.arguments.begin(), entry.arguments.end()});

  Values results;
  try {
    for (const Tensor& result : site.call(entry.body, arguments))
      if (result.defined()) results.push_back(value_of(settled(result)));
  } catch (const Error& error) {
    const std::string text = likely_sizes_text(entry, given);
    if (text.empty()) throw;
    throw Error(fmt::format("{} (while {} was traced with {})", error.message(), entry.name, text), error.where());
  }
  TracedEntry traced{
      .program = trace.finish(results), .sources = trace.sources(), .results = static_cast<int>(results.size())};

  traced.symbols.resize(traced.program.graph.symbols.size());
  for (size_t i = 0; i < traced.sources.size(); ++i) {
    const std::vector<int>& symbols = traced.program.inputs[i].symbols;
    for (size_t axis = 0; axis < symbols.size(); ++axis) {
      if (symbols[axis] == compiler::Input::no_symbol) continue;
      const bool is_argument = i < examples.size();
      traced.symbols[symbols[axis]] = is_argument ? examples[i][axis] : traced.sources[i].variable->array.shape[axis];
      if (!is_argument) continue;
      const std::vector<Spec::Size>& shape = entry.arguments[i].shape;
      const std::string name = shape.empty() ? size_name_of_number(entry, i) : shape[axis].name;
      if (!name.empty()) traced.names[symbols[axis]] = name;
    }
  }
  return traced;
}

std::string size_text(const TracedEntry& traced, const Size& size) {
  const std::string plain = ir::to_string(size);
  std::string text;
  for (size_t i = 0; i < plain.size();) {
    size_t digits = 0;
    if (plain[i] != 's' || !std::isdigit(plain.c_str()[i + 1])) {
      text += plain[i++];
      continue;
    }
    const auto name = traced.names.find(std::stoi(plain.substr(i + 1), &digits));
    text += name == traced.names.end() ? "?" : name->second;
    i += 1 + digits;
  }
  return text;
}

std::string guard_text(const TracedEntry& traced, const compiler::Guard& guard) {
  const char* relation = guard.relation == Relation::equal ? (guard.holds ? "==" : "!=") : (guard.holds ? "<=" : ">");
  return fmt::format("{} {} {}", size_text(traced, guard.a), relation, size_text(traced, guard.b));
}

}  // namespace tfc::detail
