#pragma once

#include "frontend/script/eval/join.h"

namespace tfc::script {

/// Watches a `for` over a `range` while a trace unrolls it, and warns if that takes long and `loop` would serve:
///
///   for _ in range(1000):   # A thousand copies of `step` to compile, though no round differs from another.
///       x = step(x)
class Unrolling {
 public:
  /// Whether a loop over this is long enough to be watched.
  static bool is_long_range(const Value& source);

  /// `assigned` are the names that the body assigns.
  Unrolling(Slot& counter, NamedSlots assigned);

  /// Runs one round, whose counter has been assigned.
  void watch_round(FunctionRef<void()> round);
  /// After the last round.
  void warn_if_needless() const;

 private:
  /// A summary of the assigned names' values. `loop` can serve only if it stays the same from round to round.
  std::string carried_form() const;

  Slot& counter_;
  NamedSlots assigned_;
  int64_t ops_before_;
  int64_t rounds_ = 0;
  std::shared_ptr<bool> counter_is_read_ = std::make_shared<bool>(false);
  bool rounds_differ_ = false;
  std::string first_form_;
};

}  // namespace tfc::script
