#pragma once

// A trace serves only the sizes that meet its guards. To serve whole ranges, the function is traced at one point and
// then across each guard's boundary, until no boundary leads to sizes that no trace serves.
//
//   def f(x: f32[n]): return x[0] if static_value(minimum(n, 2)) == 1 else sum(x)
//
//   n = 49 leaves min(n, 2) == 2, which fails from n = 1 down. That point gets a second trace, and n = 0 a third.

#include <deque>

#include "frontend/jit/prototype.h"

namespace tfc::detail {

/// The traces that serve ranges of a function's sizes.
struct Coverage {
  struct Part {
    SizedTrace trace;
    NamedSizes traced_at;
    size_t attempt;    ///< Which call of `trace_at` made it, counted from 0, with those that failed.
    bool is_in_range;  ///< Otherwise it serves only sizes beyond the ranges.
  };

  SizeRanges ranges;  ///< Those asked for, and those of the growing axes.
  std::deque<Part> parts;
};

struct CoverageRequest {
  std::string function;  ///< For messages.
  SizeRanges ranges;
  NamedSizes likely{};       ///< Values for names that have no range.
  bool goes_beyond = false;  ///< Whether sizes outside the ranges are wanted too.
};

/// Sizes that the function rejects get no trace. Fails if it rejects the middle and both ends of the ranges, or if it
/// needs a trace for each value of a size.
Coverage cover(Prototype& prototype, const CoverageRequest& request,
               FunctionRef<SizedTrace(const NamedSizes&)> trace_at);

/// Evaluates `size` with these values for the trace's named symbols. The other symbols keep their traced values.
int64_t value_at(const SizedTrace& trace, const Size& size, const NamedSizes& sizes);
/// Whether all of the trace's guards hold at these sizes.
bool serves(const SizedTrace& trace, const NamedSizes& sizes);
bool holds_at(const SizedTrace& trace, const compiler::Guard& guard, const NamedSizes& sizes);
/// The names that a guard depends on.
std::set<std::string> names_in(const SizedTrace& trace, const compiler::Guard& guard);

/// Whether it is the name of a growing axis. Those are "growing", "growing'", "growing''" and so on.
bool is_growing(const std::string& name);

}  // namespace tfc::detail
