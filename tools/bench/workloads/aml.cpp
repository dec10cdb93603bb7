#include "tfc/aml.h"

#include <cmath>

#include "tools/bench/workload.h"

namespace tfc::bench {
namespace {

/// Decode, then update, for ragged rules: rule k has d = 16 + 37k % 241 and n = 50d.
Workload aml() {
  constexpr double decay = 0.999;
  constexpr double rate = 1e-3;
  const int64_t rules = size(64, 8);
  Tensors bases;
  Tensors pres;
  Tensors errors;
  Tensors start;
  int64_t bytes = 0;
  for (int64_t k = 0; k < rules; ++k) {
    const int64_t d = 16 + 37 * k % 241;
    bases.push_back(normal({50 * d, d}));
    pres.push_back(normal({d}));
    errors.push_back(concat({array({1.0, decay}), normal({d})}));
    start.push_back(normal({d, 50 * d}));
    bytes += 3 * bytes_of(bases.back());
  }
  const Ragged decoders = variable(ragged(start));
  const auto step = jit([=](const Ragged& base, const Ragged& pre, const Ragged& error, const Tensor& alpha) {
    decoders.assign(aml_update(decoders, error, aml_decode(base, pre), alpha));
  });

  // With constant inputs, the updates form a geometric series.
  const auto verify = [=](int64_t calls) {
    const double kept = std::pow(decay, static_cast<double>(calls));
    const double learned = rate * (1 - kept) / (1 - decay);
    for (int64_t k = 0; k < rules; ++k) {
      const std::vector<float> base = floats(bases[k]);
      const std::vector<float> pre = floats(pres[k]);
      const std::vector<float> error = floats(errors[k]);
      const std::vector<float> before = floats(start[k]);
      const std::vector<float> after = floats(decoders[k]);
      std::vector<double> decoded(50 * pre.size());
      for (size_t i = 0; i < base.size(); ++i) decoded[i / pre.size()] += double{base[i]} * pre[i % pre.size()];
      for (size_t i = 0; i < before.size(); ++i) {
        const double want = kept * before[i] + learned * error[2 + i / decoded.size()] * decoded[i % decoded.size()];
        expect_close(after.at(i), want, 1e-4, "a decoder");
      }
    }
  };
  const auto call = [step, base = ragged(bases), pre = ragged(pres), error = ragged(errors),
                     alpha = full({rules}, rate)] { step(base, pre, error, alpha); };
  return {bytes, call, verify};
}

const Registration registration{Entry{"aml", aml}};

}  // namespace
}  // namespace tfc::bench
