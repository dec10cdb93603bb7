#pragma once

#include <utility>

namespace tfc {

/// Gives a variable another value while it lives, and restores the old one however the scope is left.
template <class T>
class ScopedChange {
 public:
  ScopedChange(T& variable, T value) : variable_(variable), old_(std::exchange(variable, std::move(value))) {}
  ~ScopedChange() { variable_ = std::move(old_); }
  ScopedChange(const ScopedChange&) = delete;
  ScopedChange& operator=(const ScopedChange&) = delete;

 private:
  T& variable_;
  T old_;
};

}  // namespace tfc
