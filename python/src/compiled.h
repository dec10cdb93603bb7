#pragma once

#include <atomic>

#include "python/src/boundary.h"
#include "tfc/jit.h"

namespace tfc::python {

/// The base of what `tfc.jit` returns. A warm call runs no Python code. The subclass has two methods: `_trace` runs
/// the function for a new trace, and `_inline` runs it inside another function's.
struct Compiled {
  explicit Compiled(nb::handle self);

  /// It needs no GIL.
  Value operator()(const script::Call& call) const;
  void drop_dead_traces() const;

  // These refer to the Python object without owning it, so that Python's collector sees every reference cycle.
  Value jitted, inlined;
  /// Set once an object that a trace was made for is gone. The next call drops the traces, with what they froze.
  mutable std::atomic<bool> has_dead_trace = false;
  /// Set by `prepare`, whose example passes all that it can by position. A later call must do the same to find that
  /// trace, so its keywords first go through the subclass's `_by_position`.
  mutable std::atomic<bool> is_prepared = false;
};

/// The Spec that Python describes as (name, dtype, sizes).
Spec spec_of(const Value& described);

}  // namespace tfc::python
