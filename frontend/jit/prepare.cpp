#include "frontend/jit/prepare.h"

#include <algorithm>

#include "frontend/jit/range_variants.h"

namespace tfc::detail {
namespace {

using compiler::Facts;

/// What an input holds now, as compiled code sees it. None for an argument.
std::optional<rt::Array> captured_array(const Trace::Source& source) {
  if (source.frozen.defined()) return rt::with_real_dtype(array_of(source.frozen));
  if (!source.variable) return std::nullopt;
  const std::shared_lock lock(source.variable->mutex);
  return rt::with_real_dtype(source.variable->array);
}

/// Sizes without a name are likely to stay as the examples and the variables have them.
Facts facts_outside_ranges(const SizedTrace& trace, const std::vector<bool>& invariant) {
  Facts facts = invariant_facts(trace, invariant);
  const Facts likely = compiler::facts_for(trace.program, trace.symbols, largest_constant_for_users);
  for (int symbol = 0; symbol < std::ssize(facts.sizes); ++symbol)
    if (!invariant[symbol] && !trace.names.contains(symbol)) facts.sizes[symbol] = likely.sizes[symbol];
  return facts;
}

/// The variants to compile, from special to general: those for the ranges, one for any sizes of dense arguments, and
/// one for any sizes and layouts.
std::vector<Facts> prepared_variants(const Coverage::Part& part, const SizeRanges& ranges, bool is_gpu) {
  const SizedTrace& trace = part.trace;
  // A growing axis has a name, and so is not invariant.
  const std::vector<bool> invariant = trace.invariant_symbols([](const Cell&) { return false; });
  std::vector<Facts> variants = range_variants(part, ranges, facts_outside_ranges(trace, invariant));
  if (part.is_in_range) variants.push_back(invariant_facts(trace, invariant));
  variants.push_back(compiler::general_facts(trace.program));

  // Captured tensors that the function only reads keep their present layouts. But a variable may be assigned between
  // calls, so the last variant assumes nothing about it.
  for (size_t i = 0; i < trace.sources.size(); ++i) {
    const std::optional<rt::Array> array = captured_array(trace.sources[i]);
    if (!array || trace.program.inputs[i].new_value >= 0) continue;
    const size_t count = trace.sources[i].variable ? variants.size() - 1 : variants.size();
    for (Facts& facts : std::span(variants).first(count)) facts.layouts[i] = compiler::layout_of(*array, is_gpu);
  }
  variants.erase(std::unique(variants.begin(), variants.end()), variants.end());
  return variants;
}

void compile_variants(const Traced& traced, const Coverage::Part& part, const SizeRanges& ranges, Device device) {
  std::vector<rt::Array> constants(part.trace.sources.size());
  std::vector<rt::Argument> arguments(constants.size());
  for (size_t i = 0; i < constants.size(); ++i) {
    const Tensor& frozen = part.trace.sources[i].frozen;
    if (!frozen.defined()) continue;
    constants[i] = rt::with_real_dtype(array_of(frozen));
    arguments[i].array = &constants[i];
  }
  traced.code().prepare(prepared_variants(part, ranges, compiler::target_for(device).is_gpu), arguments);
}

Tensor placeholder_for(const Tensor& argument) {
  if (!argument.defined()) return argument;
  if (argument.is_weak()) return make_number(argument.dtype(), 0);
  return make_tensor({.dtype = argument.dtype(), .shape = std::vector<int64_t>(argument.rank())});
}

}  // namespace

Prepared prepare_traces(const Tensors& examples, const std::vector<std::optional<Spec>>& specs,
                        const SizeRanges& ranges, std::optional<Device> device, Function::Body body) {
  Prototype prototype(examples, specs);
  CoverageRequest request{.function = "the function", .ranges = ranges, .goes_beyond = true};
  const NamedSizes names = prototype.likely_sizes({});
  for (const auto& [name, range] : ranges)
    if (name != growing_name) check_size_name(name, names);
  for (const auto& [name, size] : prototype.sizes_of_examples()) request.ranges.try_emplace(name, size, size);

  Prepared prepared;
  std::vector<std::shared_ptr<const Traced>> attempts;
  const Coverage coverage = cover(prototype, request, [&](const NamedSizes& sizes) {
    attempts.emplace_back();
    Trace trace(device.value_or(default_device()), device.has_value());
    const Tensors arguments = prototype.arguments_in(trace, sizes);
    prepared.placeholders.clear();
    for (const Tensor& argument : arguments) prepared.placeholders.push_back(placeholder_for(argument));
    Results results;
    with_sizes_in_errors(request.function, sizes, [&] { results = body(arguments); });
    attempts.back() = std::make_shared<const Traced>(trace, std::move(results), Caller::preparer);
    prepared.device = trace.device();
    return SizedTrace(attempts.back()->program(), trace);
  });

  for (const Coverage::Part& part : coverage.parts) {
    compile_variants(*attempts[part.attempt], part, coverage.ranges, prepared.device);
    prepared.traces.push_back(attempts[part.attempt]);
  }
  return prepared;
}

}  // namespace tfc::detail
