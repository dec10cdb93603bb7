#pragma once

#include <mutex>

#include "frontend/script/eval/scope.h"

namespace tfc::script {

class Mutable;

/// The names, lists and dicts that a function read from outside itself while it was traced. A trace freezes their
/// values, so `jit` must trace again once one of them has changed.
class Watch {
 public:
  /// Whether a watched name has been rebound, or a watched list or dict has changed. If so, this forgets them all.
  bool reset_if_outdated();
  /// Runs `trace`, and adds what it reads.
  void record(FunctionRef<void()> trace);

  static bool is_recording();
  static void note(Scope& scope, const Slot& slot);
  /// For a container that no name may lead to: a default argument, or the object of a bound method.
  static void note(const Mutable& container);

 private:
  struct Name {
    std::weak_ptr<Scope> scope;
    Value plain;        ///< The value, if it is a number or a string. Rebinding to an equal one is no change.
    Serial serial = 0;  ///< The serial of any other object. A reference to it would keep its memory alive.
    bool is_set = false;

    bool matches(const Slot& slot) const;
  };

  struct Version {
    std::weak_ptr<const Mutable> container;
    uint64_t number;
  };

  bool is_outdated() const;
  void take_snapshot();
  void note_contents(const Value& value);

  std::mutex mutex_;  ///< Threads may call one function at once.
  std::map<const Slot*, Name> names_;
  std::map<Serial, Version> versions_;
  std::map<Serial, std::weak_ptr<const Mutable>> containers_read_;
  Serial start_ = 0;  ///< When recording began. What was made later is not from outside.
};

}  // namespace tfc::script
