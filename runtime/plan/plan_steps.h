#pragma once

// The form of each kind of step, for the Plan's printer, parser and verifier, and what the arithmetic steps compute.

#include <string_view>

#include "runtime/memory/element.h"
#include "runtime/plan/plan.h"

namespace tfc::rt {

struct StepForm {
  std::string_view name;
  /// A letter for each term: r for a register, s a slot, v a register or number, d a dtype, c the index of a check and
  /// k that of a kernel.
  std::string_view terms;
  /// The letter of any further terms, or 0. It may also be t, for a slot or v, or a, for anything.
  char more = 0;
};

/// In the order of StepKind.
inline constexpr StepForm step_forms[] = {
    {"set", "rv"},
    {"add", "rvv"},
    {"mul", "rvv"},
    {"div", "rvv"},
    {"mod", "rvv"},
    {"min", "rvv"},
    {"max", "rvv"},
    {"check", "vc", 'v'},
    {"allocate", "sv", 'v'},
    {"reuse", "ssv", 'v'},
    {"own", "sv"},
    {"share", "ss"},
    {"release", "s"},
    {"zero", "sv"},
    {"table", "s", 't'},
    {"read", "rsd"},
    {"wait", ""},
    {"launch", "kvv", 'a'},
    {"multiply", "rsdvvvvvsvvvvsvvvv", 'k'},
    {"tensor_map", "rsvvvvvvv", 'v'},
    {"recall", "rsks"},
    {"keep", "sks"},
    {"collective", "cvvvvv", 't'},
    {"agree", ""},
    {"branch", "v"},
    {"repeat", "r"},
};
static_assert(std::size(step_forms) == static_cast<size_t>(StepKind::repeat) + 1);

/// How many terms of a `tensor_map` step come before its extents and strides.
inline constexpr size_t terms_before_axes = 5;

inline const StepForm& form_of(StepKind kind) { return step_forms[static_cast<int>(kind)]; }

/// Whether it is one of the steps from `set` to `max`, which only compute a register from other terms.
inline bool is_arithmetic(StepKind kind) { return kind <= StepKind::max; }

/// What one of the steps from `add` to `max` gives.
inline int64_t arithmetic(StepKind kind, int64_t a, int64_t b) {
  switch (kind) {
    case StepKind::add: return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
    case StepKind::mul: return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
    case StepKind::div: return floor_quotient(a, b);
    case StepKind::mod: return floor_remainder(a, b);
    case StepKind::min: return a < b ? a : b;
    default: return a < b ? b : a;
  }
}

// Limits, far above what the compiler makes, that keep a damaged Plan from exhausting memory or the stack.
inline constexpr int most_plan_places = 1 << 24;
inline constexpr int most_plan_nesting = 512;

}  // namespace tfc::rt
