#pragma once

#include <cfenv>

namespace tfc::detail {

/// While it lives, this thread rounds to nearest, keeps subnormal numbers and traps nothing, whatever the host has
/// chosen. Linking with -ffast-math, for one, turns on flush-to-zero for a whole program. Afterwards the host has its
/// mode back.
class StandardFloatMode {
 public:
  explicit StandardFloatMode(bool is_wanted = true);
  ~StandardFloatMode() {
    if (has_switched_) std::fesetenv(&hosts_);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
  bool has_switched_;
  std::fenv_t hosts_{};
};

}  // namespace tfc::detail
