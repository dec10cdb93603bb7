#include "frontend/jit/prototype.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tfc::detail {
namespace {

constexpr double likely_elements = 1 << 20;
constexpr int64_t least_likely_size = 32;
/// Below every likely size, as an index or a count of picks must be.
constexpr int64_t likely_integer = 13;

/// The sizes with which an input is left, or null if the function does not assign it.
const Sizes* new_shape(const compiler::Program& program, size_t input) {
  const int result = program.inputs[input].new_value;
  return result < 0 ? nullptr : &program.graph.shape(program.graph.root().results[result]);
}

/// The name of a size that a guard makes equal to this symbol, or none.
std::string name_tied_to(const SizedTrace& traced, int symbol) {
  for (const compiler::Guard& guard : traced.program.guards) {
    if (guard.relation != Relation::equal || !guard.holds) continue;
    for (const auto& [one, other] : {std::pair(guard.a, guard.b), std::pair(guard.b, guard.a)}) {
      const auto name = traced.names.find(other.as_symbol().value_or(compiler::Input::no_symbol));
      if (one.as_symbol() == symbol && name != traced.names.end()) return name->second;
    }
  }
  return "";
}

}  // namespace

SizedTrace::SizedTrace(compiler::Program traced, const Trace& trace)
    : program(std::move(traced)),
      sources(trace.sources()),
      symbols(program.graph.symbols.size()),
      uses_world(trace.uses_world),
      names(trace.symbol_names()) {
  for (const compiler::Input& input : program.inputs)
    for (const int symbol : input.symbols)
      if (symbol != compiler::Input::no_symbol) symbols[symbol] = trace.example(Size::symbol(symbol)).value_or(0);
}

bool SizedTrace::resizes(const Cell& variable) const {
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i].variable.get() != &variable) continue;
    if (const Sizes* after = new_shape(program, i))
      return *after != program.graph.shape(program.graph.root().params[i]);
  }
  return false;
}

std::vector<bool> SizedTrace::invariant_symbols(FunctionRef<bool(const Cell&)> resizable) const {
  std::vector<bool> invariant(symbols.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!sources[i].variable || resizable(*sources[i].variable)) continue;
    for (const int symbol : program.inputs[i].symbols)
      if (symbol != compiler::Input::no_symbol && !names.contains(symbol)) invariant[symbol] = true;
  }
  bool changed = true;
  while (changed) {
    changed = false;
    for (const compiler::Guard& guard : program.guards) {
      if (guard.relation != Relation::equal || !guard.holds) continue;
      for (const auto& [one, other] : {std::pair(guard.a, guard.b), std::pair(guard.b, guard.a)}) {
        const std::optional<int> symbol = one.as_symbol();
        if (!symbol || invariant[*symbol] || other.any_symbol([&](int id) { return !invariant[id]; })) continue;
        invariant[*symbol] = true;
        changed = true;
      }
    }
  }
  return invariant;
}

std::string SizedTrace::text(const Size& size) const {
  const std::string plain = ir::to_string(size);
  std::string named;
  for (size_t i = 0; i < plain.size();) {
    size_t digits = 0;
    if (plain[i] != 's' || !std::isdigit(plain.c_str()[i + 1])) {
      named += plain[i++];
      continue;
    }
    const auto name = names.find(std::stoi(plain.substr(i + 1), &digits));
    named += name == names.end() ? "?" : name->second;
    i += 1 + digits;
  }
  return named;
}

std::string SizedTrace::text(const compiler::Guard& guard) const {
  const char* relation = guard.holds ? "<=" : ">";
  if (guard.relation == Relation::equal) relation = guard.holds ? "==" : "!=";
  return fmt::format("{} {} {}", text(guard.a), relation, text(guard.b));
}

Prototype::Prototype(Tensors examples, std::vector<std::optional<Spec>> specs)
    : examples_(std::move(examples)), specs_(std::move(specs)) {
  specs_.resize(examples_.size());
  // The function's own check tells what is wrong with an example of another rank.
  for (size_t i = 0; i < specs_.size(); ++i)
    if (auto& spec = specs_[i]; spec && examples_[i].defined() && examples_[i].rank() != std::ssize(spec->shape))
      spec.reset();
}

bool Prototype::names_axis(const std::string& name) const {
  return std::ranges::any_of(specs_, [&](const std::optional<Spec>& spec) {
    return spec && std::ranges::count(spec->shape, name, &Spec::Size::name) > 0;
  });
}

std::string Prototype::name_of_integer(size_t index) const {
  const std::optional<Spec>& spec = specs_[index];
  const Tensor& example = examples_[index];
  if (!spec || !spec->shape.empty() || !is_integer(spec->dtype)) return "";
  if (example.defined() && (!example.is_number() || example.dtype() != i64)) return "";
  // An argument may have the name of an axis and yet another value. No name in a program ends in a prime.
  const std::string name = argument_name(*spec, index);
  return names_axis(name) ? name + '\'' : name;
}

NamedSizes Prototype::sizes_of_examples() const {
  NamedSizes sizes;
  for (size_t i = 0; i < specs_.size(); ++i) {
    const std::optional<Spec>& spec = specs_[i];
    if (!spec || !examples_[i].defined()) continue;
    if (const std::string name = name_of_integer(i); !name.empty()) sizes[name] = examples_[i].item<int64_t>();
    for (size_t axis = 0; axis < spec->shape.size(); ++axis)
      if (const std::string& name = spec->shape[axis].name; !name.empty())
        sizes.try_emplace(name, array_of(examples_[i]).shape[axis]);
  }
  return sizes;
}

NamedSizes Prototype::likely_sizes(NamedSizes sizes) const {
  // Each argument shares its room for elements equally among the axes that have no value yet. A name that several
  // arguments use takes the least of its shares.
  NamedSizes bounds;
  for (const std::optional<Spec>& spec : specs_) {
    if (!spec) continue;
    double room = likely_elements;
    std::vector<std::string> open;
    for (const auto& [fixed, name] : spec->shape) {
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
  for (size_t i = 0; i < specs_.size(); ++i)
    if (const std::string name = name_of_integer(i); !name.empty()) sizes.try_emplace(name, likely_integer);
  return sizes;
}

NamedSizes Prototype::name_growing_axes(const SizedTrace& traced) {
  const ir::Graph& graph = traced.program.graph;
  const NamedSizes own_names = likely_sizes({});
  NamedSizes found;
  std::map<int64_t, std::string> names_by_length;
  const auto name_for = [&](int64_t length) {
    std::string& name = names_by_length[length];
    if (!name.empty()) return name;
    name = growing_name;
    while (own_names.contains(name) || found.contains(name)) name += '\'';
    found[name] = length;
    return name;
  };
  for (size_t i = 0; i < traced.sources.size(); ++i) {
    const std::shared_ptr<Cell>& variable = traced.sources[i].variable;
    if (!variable) continue;
    const std::shared_lock lock(variable->mutex);
    const Sizes& before = graph.shape(graph.root().params[i]);
    const Sizes* after = new_shape(traced.program, i);
    std::vector<Trace::Axis> axes;
    bool any_grows = false;
    for (const int64_t length : variable->array.shape) {
      const bool is_resized = after && (*after)[axes.size()] != before[axes.size()];
      const bool grows = length == 0 || is_resized;
      axes.push_back({.length = length, .name = grows ? name_for(length) : ""});
      any_grows |= grows;
    }
    if (any_grows || growing_.contains(variable)) growing_[variable] = std::move(axes);
  }
  return found;
}

bool Prototype::name_tied_axes(const SizedTrace& traced) {
  bool has_named = false;
  for (size_t i = 0; i < traced.sources.size(); ++i) {
    const auto variable = growing_.find(traced.sources[i].variable);
    if (variable == growing_.end()) continue;
    for (size_t axis = 0; axis < variable->second.size(); ++axis) {
      std::string& name = variable->second[axis].name;
      if (!name.empty()) continue;
      name = name_tied_to(traced, traced.program.inputs[i].symbols[axis]);
      has_named |= !name.empty();
    }
  }
  return has_named;
}

Tensor Prototype::number_in(Trace& trace, size_t index, const NamedSizes& sizes) const {
  const std::string name = name_of_integer(index);
  if (!name.empty()) return trace.integer_argument({sizes.at(name), name});
  return trace.argument(examples_[index].defined() ? examples_[index] : Tensor(1.0));
}

Tensor Prototype::tensor_in(Trace& trace, size_t index, const NamedSizes& sizes) const {
  const std::optional<Spec>& spec = specs_[index];
  const Tensor& example = examples_[index];
  std::vector<Trace::Axis> axes;
  if (spec) {
    for (const auto& [fixed, name] : spec->shape)
      axes.push_back(name.empty() ? Trace::Axis{fixed, "", fixed != 1} : Trace::Axis{sizes.at(name), name});
  } else {
    for (const int64_t length : array_of(example).shape) axes.push_back({length});
  }
  const DType dtype = example.defined() || !spec ? example.dtype() : spec->dtype;
  std::vector<int64_t> shape;
  for (const Trace::Axis& axis : axes) shape.push_back(axis.length);
  rt::checked_bytes(dtype, shape);  // Fails if no tensor can have this shape.
  return trace.tensor_argument(dtype, axes);
}

Tensors Prototype::arguments_in(Trace& trace, const NamedSizes& sizes) const {
  for (auto [variable, axes] : growing_) {
    for (Trace::Axis& axis : axes)
      if (!axis.name.empty()) axis.length = sizes.at(axis.name);
    trace.assume_axes(*variable, std::move(axes));
  }
  Tensors arguments;
  for (size_t i = 0; i < examples_.size(); ++i) {
    const std::optional<Spec>& spec = specs_[i];
    const Tensor& example = examples_[i];
    const bool spec_is_number = spec && spec->shape.empty() && (is_integer(spec->dtype) || is_float(spec->dtype));
    if (!example.defined() && !spec) {
      arguments.emplace_back();
    } else if (example.defined() ? example.is_number() : spec_is_number) {
      arguments.push_back(number_in(trace, i, sizes));
    } else {
      arguments.push_back(tensor_in(trace, i, sizes));
    }
  }
  return arguments;
}

std::string argument_name(const Spec& spec, size_t index) {
  return spec.name.empty() ? fmt::format("argument{}", index + 1) : spec.name;
}

std::string sizes_text(const NamedSizes& sizes) {
  std::string text;
  for (const auto& [name, size] : sizes) text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", name, size);
  return text;
}

void with_sizes_in_errors(const std::string& function, const NamedSizes& sizes, FunctionRef<void()> trace) {
  try {
    trace();
  } catch (const Error& error) {
    if (sizes.empty()) throw;
    throw Error(fmt::format("{} (while {} was traced with {})", error.message(), function, sizes_text(sizes)),
                error.where());
  }
}

void check_size_name(const std::string& name, const NamedSizes& known) {
  if (known.contains(name)) return;
  std::string names;
  for (const auto& [other, size] : known) names += (names.empty() ? "" : ", ") + other;
  fail("there is no size '{}'; the sizes are {}", name, names.empty() ? "all fixed" : names);
}

}  // namespace tfc::detail
