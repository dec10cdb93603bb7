#pragma once

// Finds C++ assignments that traced control flow cannot follow.
//
//   Tensor hit = 0, n = 0, scratch = 0;
//   if_(c, [&] { hit = 1; });                         // An error once `hit` is used after the branch.
//   for_(k, [&](Tensor) { n += 1; });                 // An error, since the next round would read `n`.
//   if_(c, [&] { scratch = x; v.assign(scratch); });  // Fine: only the body sees the new value.

#include <cstdint>

#include "tfc/tensor.h"

namespace tfc::detail {

/// While it lives, one side of a conditional or the body of a loop is being traced.
class TracedBody {
 public:
  enum class Kind : uint8_t { branch, loop };

  explicit TracedBody(Kind kind);
  ~TracedBody();
  TracedBody(const TracedBody&) = delete;
  TracedBody& operator=(const TracedBody&) = delete;

  /// Fails if the loop has read a handle from outside and then rebound it.
  void check_next_round() const;
  /// Exempts the innermost body: an interpreter carries its names' values from round to round by itself.
  static void leave_to_interpreter();

 private:
  friend class HandleHistory;

  Kind kind_;
  uint32_t place_;  ///< The number of its source location.
  uint32_t start_;  ///< When it opened, on the body clock.
  TracedBody* outer_;
  bool rebinds_what_it_read_ = false;
  bool is_interpreted_ = false;
};

/// An assignment that is not watched: for a cell's value, which control flow does follow.
void replace_unwatched(Tensor& held, Tensor value);

}  // namespace tfc::detail
