#pragma once

// A program can often be written in several ways, and only the estimates of their kernels tell which is the fastest.
// So each such *form* is taken as far as its clusters, and the best is kept.

#include <memory>

#include "compiler/schedule/scheduler.h"

namespace tfc::compiler {

/// One form of a program, as far as its clusters.
struct Form {
  /// Runs placement and fusion. For the values in `overruled`, placement's close call goes the other way: one that it
  /// would store is computed where it is used, and the reverse.
  Form(Specialised final, const TargetInfo& target, bool deterministic, const Preferences& preferences,
       const ir::Values& overruled = {});

  /// The estimated time of all its kernels.
  double seconds();
  std::string text() const;

  Specialised program;
  Context context;
  Scheduler scheduler;
  Block block;
};

/// A *close call* is a value that placement found about as cheap to store as to compute again. For those that take a
/// large part of the program's time, this fuses the program with the opposite choice too, and keeps the faster form.
std::unique_ptr<Form> with_best_placement(std::unique_ptr<Form> form, const Preferences& preferences);

}  // namespace tfc::compiler
