#pragma once

// A program can often be written in several ways, and only the estimates of their kernels tell which is the fastest.
// So each such *form* is taken as far as its clusters, and the best is kept.

#include <memory>

#include "compiler/schedule/scheduler.h"

namespace tfc::compiler {

/// One form of a program, as far as its clusters.
struct Form {
  /// `overruled` is as for `place`.
  Form(Specialised final, const TargetInfo& target, bool deterministic, const Preferences& preferences,
       const ir::Values& overruled = {});

  double seconds();
  std::string text() const;

  Specialised program;
  Context context;
  Scheduler scheduler;
  Block block;
};

/// Tries the other way for each of the placement's close calls that is a large part of the whole, and keeps what gains.
std::unique_ptr<Form> with_best_placement(std::unique_ptr<Form> form, const Preferences& preferences);

}  // namespace tfc::compiler
