#include "tfc/aml.h"

#include "stdlib/ragged/layout.h"
#include "stdlib/support.h"

namespace tfc {
namespace {

using namespace lib;

/// With each rule's shapes checked as well, the kernels need no bounds checks.
void check_batches(const std::string& function, const Ragged& matrices, std::initializer_list<const Ragged*> vectors) {
  require(matrices.rank() == 2 && is_float(matrices.dtype()), "{} needs matrices of floats as its first batch",
          function);
  for (const Ragged* batch : vectors) {
    require(batch->rank() == 1, "{} needs vectors in all batches but the first", function);
    check(batch->size() == matrices.size(), function + " got batches of {} and {} rules",
          {matrices.size(), batch->size()});
    check_capacity(batch->layout(), batch->buffer().size(0));
  }
}

Tensor decode(const Ragged& base, const Ragged& pre) {
  check_batches("aml_decode", base, {&pre});
  const auto product = [&](const Tensor& k, const Tensor&) -> ElementFunction {
    return [input = pre.member(k)](const Tensor& j, const Tensor& weight) { return weight * input(j); };
  };
  const RaggedMapOptions options{
      .fits = [&](const Tensor& k) { return pre.member(k).columns == base.member(k).columns; },
      .misfit = "aml_decode needs base [n, d] and pre [d], which member {} does not have",
      .unchecked = true};
  return ragged_row_sums(base, product, options).buffer();
}

Tensor update(const Ragged& decoders, const Ragged& error, const Ragged& decoded, const Tensor& alpha) {
  check_batches("aml_update", decoders, {&error, &decoded});
  require(alpha.rank() <= 1, "aml_update needs alpha as a number or a vector, but got {}", describe(alpha));
  if (alpha.rank() == 1)
    check(alpha.size(0) == decoders.size(), "aml_update got {} alphas for {} rules", {alpha.size(0), decoders.size()});

  const auto learn = [&](const Tensor& k, const Tensor& i) -> ElementFunction {
    const RaggedMember signal = error.member(k);
    const Tensor decay = signal(1);
    const Tensor gain = (alpha.rank() == 1 ? alpha[k] : alpha) * signal(0) * signal(i + 2);
    return [=, activity = decoded.member(k)](const Tensor& j, const Tensor& weight) {
      return decay * weight + gain * activity(j);
    };
  };
  const auto fits = [&](const Tensor& k) {
    const RaggedMember weights = decoders.member(k);
    return error.member(k).columns == weights.rows + 2 && decoded.member(k).columns == weights.columns;
  };
  const RaggedMapOptions options{
      .fits = fits,
      .misfit = "aml_update needs decoders [d, n], error [d + 2] and decoded [n], which member {} does not have",
      .unchecked = true};
  return ragged_map(decoders, learn, options).buffer();
}

}  // namespace

Ragged aml_decode(const Ragged& base, const Ragged& pre, Location where) {
  const Tensors results = fused_on(Key("aml_decode"), where, std::tuple{base.value(), pre.value()},
                                   [](const auto& in) { return std::apply(decode, in); });
  return {results[0], row_vectors_of(base.layout())};
}

Ragged aml_update(const Ragged& decoders, const Ragged& error, const Ragged& decoded, const Operand& alpha) {
  const std::tuple<Ragged, Ragged, Ragged, Tensor> arguments(decoders.value(), error.value(), decoded.value(), alpha);
  const Tensors results =
      fused_on(Key("aml_update"), alpha.where, arguments, [](const auto& in) { return std::apply(update, in); });
  return {results[0], packed_like(decoders.layout())};
}

}  // namespace tfc
