#pragma once

// Makes one chain of each sink, from its compact terms. Three rewrites make those chains cheap:
//
//   sum(x * r), with r the same along the row       ->   sum(x) * r
//   sum(exp(c - r) * x), where max(c) is known      ->   an exponential sum, times exp(top - r)
//   sum(w * dots(a, v)), where w @ v is known       ->   sum(a * (w @ v)), which needs no chain
//
// The last is what spares the gradient of a softmax one pass over the scores.

#include "compiler/transform/chain/factors.h"

namespace tfc::ir {

class SinkWriter {
 public:
  explicit SinkWriter(Builder& builder) : b_(builder), graph_(builder.graph()) {}

  /// What all sinks of one orientation of a space have in common.
  struct Setting {
    Sizes shape;    ///< [batch..., rows, columns]
    bool is_rough;  ///< As in Chain.
  };

  /// A reduction with a built-in combiner, and several with one region for a combiner. Each result is [batch..., rows].
  Value total(const Setting& setting, Value terms, Op combiner);
  Values totals(const Setting& setting, const Values& terms, const Values& identities, RegionId combiner);
  /// weights @ values, as [batch..., rows, width], rounded to `dtype`.
  Value product(const Setting& setting, Value weights, Value values, DType dtype);

 private:
  struct Maximum {
    Value exponents, result;
  };
  struct KnownProduct {
    Factors weights;
    Value values, result;
  };
  /// A sum's term, split into the factors that stay inside the chain and those that multiply its result.
  struct Summand {
    Factors inside, outside;
    Value exponents = no_value;
    double rate = 1;
    /// With exponents, the sum is then multiplied by exp(shift_rate * (top * top_factor - shift)).
    Value shift = no_value;
    double shift_rate = 1, top_factor = 1;
  };

  Value sum(const Setting& setting, Value terms, Value values);
  bool take_exponential(Summand& summand) const;
  const Maximum* maximum_of(Value exponents, const Conditions& masks) const;
  Value from_known_product(const Setting& setting, const Factors& terms);

  Builder& b_;
  const Graph& graph_;
  std::vector<Maximum> maxima_;
  std::vector<KnownProduct> products_;
};

}  // namespace tfc::ir
