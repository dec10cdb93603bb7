#pragma once

#include <mutex>
#include "frontend/script/eval/scope.h"

namespace tfc::script {

class Mutable;

/// What a function read from outside itself while it was traced, so that `jit` can tell when a trace has gone stale.
class Watch {
 public:
  /// Whether a name has been rebound since, or a list or dict that it held or that was read has changed. If so, it
  /// starts afresh.
  bool reset_if_stale();
  /// Runs `trace`, and adds what it reads.
  void record(FunctionRef<void()> trace);

  static bool is_recording();
  static void note(Scope& scope, const Slot& slot);
  /// No name need lead to it: it may be a default argument, or the object of a bound method.
  static void note(const Mutable& container);

 private:
  struct Name {
    std::weak_ptr<Scope> scope;
    Value plain;        ///< A number or a string, which may be rebound to an equal one.
    Serial serial = 0;  ///< Of any other object. Holding that would keep its memory.
    bool is_set = false;

    bool matches(const Slot& slot) const;
  };

  bool is_stale() const;
  void settle();
  void note_contents(const Value& value);

  std::mutex mutex_;  ///< Threads may call one function at once.
  std::map<const Slot*, Name> names_;
  std::map<Serial, std::pair<std::weak_ptr<const Mutable>, uint64_t>> versions_;  ///< By serial.
  std::map<Serial, std::weak_ptr<const Mutable>> containers_read_;
  uint64_t start_ = 0;
};

}  // namespace tfc::script
