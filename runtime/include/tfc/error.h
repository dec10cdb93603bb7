#pragma once

#include <stdexcept>
#include <string>

#include "tfc/float_mode.h"

namespace tfc {

/// A place in the user's C++ or script. `file` lives as long as the process.
struct Location {
  const char* file = nullptr;
  int line = 0;
  int column = 0;  ///< Where the caret goes, from 1; 0 where the compiler does not tell.
  int begin = 0;   ///< The columns of the whole expression, for underlining.
  int end = 0;

  /// As a default argument, the place of the call.
  static constexpr Location current(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
  explicit operator bool() const { return file != nullptr; }
  bool operator==(const Location&) const = default;
};

/// Every failure in tfc. `what()` reads "file:line:column: error: message".
class Error : public std::runtime_error {
 public:
  /// Blames `CallSite::current()`.
  explicit Error(const std::string& message);
  Error(const std::string& message, Location where);

  const char* message() const { return what() + message_start_; }
  Location where() const { return where_; }

 private:
  Location where_;
  size_t message_start_;
};

/// While it lives, errors and traced ops belong to `where`. A library function opens one with its caller's place, and
/// the outermost wins, so that a fault deep in a library names the user's line. Since every call into tfc opens
/// one, it also holds the floating-point mode at its standard.
class CallSite {
 public:
  struct Override {};

  explicit CallSite(Location where);
  /// Wins over outer ones: for an interpreter, which knows better than its C++ frames.
  CallSite(Location where, Override);
  ~CallSite();
  CallSite(const CallSite&) = delete;
  CallSite& operator=(const CallSite&) = delete;

  static Location current();

 private:
  Location outer_;
  detail::StandardFloatMode float_mode_;
};

}  // namespace tfc
