#include "frontend/export/traced_entry.h"

#include <algorithm>

#include "frontend/dsl/trace/promotion.h"

namespace tfc::detail {
namespace {

/// An Entry takes every argument of rank 0 as a number, also a bool or a u64, which no size can hold.
Prototype prototype_of(const Entry& entry) {
  Tensors examples(entry.arguments.size());
  for (size_t i = 0; i < examples.size(); ++i) {
    const Spec& spec = entry.arguments[i];
    if (!spec.shape.empty()) continue;
    if (is_complex(spec.dtype))
      fail("a compiled function takes no complex number, as '{}' is; pass its two parts, or a {}[1]",
           argument_name(spec, i), name_of(spec.dtype));
    if (spec.dtype == bool_ || spec.dtype == u64) examples[i] = make_number(spec.dtype, 1);
  }
  return {std::move(examples), {entry.arguments.begin(), entry.arguments.end()}};
}

/// What the options say about this function's own sizes. A likely size of 1 becomes the range 1..1, since code that is
/// scheduled for sizes near 1 does not suit 1 itself.
CoverageRequest request_for(const Entry& entry, const Prototype& prototype, const CompileOptions& options) {
  CoverageRequest request{.function = entry.name, .goes_beyond = true};
  const NamedSizes own = prototype.likely_sizes({});
  for (const auto& [name, range] : options.ranges)
    if (own.contains(name) || name == growing_name) request.ranges[name] = range;
  for (const auto& [name, size] : options.sizes) {
    if (!own.contains(name) || request.ranges.contains(name)) continue;
    if (size == 1) {
      request.ranges[name] = {1, 1};
    } else {
      request.likely[name] = size;
    }
  }
  return request;
}

/// The dtype and rank of each result, which is all that C's callers can rely on.
std::vector<std::pair<DType, int>> result_forms(const Tensors& results) {
  std::vector<std::pair<DType, int>> forms;
  for (const Tensor& result : results) forms.emplace_back(result.dtype(), result.rank());
  return forms;
}

}  // namespace

void check_size_names(std::span<const Entry> entries, const CompileOptions& options) {
  NamedSizes known;
  for (const Entry& entry : entries) known.merge(prototype_of(entry).likely_sizes({}));
  for (const auto& [name, size] : options.sizes) check_size_name(name, known);
  for (const auto& [name, range] : options.ranges)
    if (name != growing_name) check_size_name(name, known);
}

TracedEntry trace_entry(const Entry& entry, const compiler::TargetInfo& target, const CompileOptions& options) {
  const CallingSite site(entry.where);
  Prototype prototype = prototype_of(entry);
  std::vector<std::vector<std::pair<DType, int>>> forms;  // For each attempt.

  const auto trace_at = [&](const NamedSizes& sizes) {
    forms.emplace_back();
    Trace trace(default_device(), false);
    trace.set_target(target);
    Tensors arguments = prototype.arguments_in(trace, sizes);
    conform(arguments, {entry.arguments.begin(), entry.arguments.end()});
    Tensors results;
    Values values;
    with_sizes_in_errors(entry.name, sizes, [&] {
      for (const Tensor& result : site.call(entry.body, arguments)) {
        if (!result.defined()) continue;
        results.push_back(settled(result));
        values.push_back(value_of(results.back()));
      }
    });
    forms.back() = result_forms(results);
    return SizedTrace(trace.finish(values), trace);
  };

  const CoverageRequest request = request_for(entry, prototype, options);
  TracedEntry traced;
  if (request.ranges.empty()) {
    const NamedSizes sizes = prototype.likely_sizes(request.likely);
    traced.parts.push_back({trace_at(sizes), sizes, 0, true});
  } else {
    traced = {cover(prototype, request, trace_at)};
  }

  traced.likely = request.likely;
  const auto& usual = forms[traced.parts.front().attempt];
  traced.results = static_cast<int>(usual.size());
  const auto differs = [&](const Coverage::Part& part) { return forms[part.attempt] != usual; };
  for (const Coverage::Part& part : traced.parts)
    if (part.is_in_range && differs(part))
      fail("{} gives results of other dtypes or ranks with {} than with {}, so one C function cannot serve both",
           entry.name, sizes_text(part.traced_at), sizes_text(traced.parts.front().traced_at));
  std::erase_if(traced.parts, differs);
  return traced;
}

}  // namespace tfc::detail
