#pragma once

// The terms of a Plan's `collective`, by name.

#include <span>

#include "runtime/distributed/collective.h"
#include "runtime/plan/plan.h"

namespace tfc::rt {

struct CollectiveStep {
  struct Tensor {
    Term operand, result;
    DType dtype;
    std::vector<Term> block;
  };

  /// Fails if the terms are no such step's.
  static CollectiveStep from_terms(std::span<const Term> terms);
  std::vector<Term> terms() const;

  int64_t check;
  CollectiveForm form;
  std::vector<Tensor> tensors{};
};

}  // namespace tfc::rt
