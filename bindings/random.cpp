#include "tfc/random.h"

#include "bindings/groups.h"
#include "bindings/jagged_rules.h"
#include "tfc/creation.h"

namespace tfc::script {
namespace {

template <Tensor (*F)(const Shape&, const RandomOptions&, Location)>
Tensor draw(const Shape& shape, const OptionalTensor& seed, std::optional<DType> dtype) {
  return F(shape, {seed, dtype}, CallSite::current());
}

template <Tensor (*F)(const Operand&, const RandomOptions&)>
Tensor draw_like(const Tensor& x, const OptionalTensor& seed, std::optional<DType> dtype) {
  return F(x, {seed, dtype});
}

/// The jagged tensor's values, with zeros for the entries that lie in no row. Those may hold anything, such as NaN.
Tensor values_within_rows(const Jagged& x) {
  const Tensor entry = arange(x.values.size(0));
  Tensor inside = entry >= x.offsets[0] && entry < x.offsets[-1];
  while (inside.rank() < x.values.rank()) inside = expand_dims(inside, -1);
  return where(inside, x.values, zeros({}, x.dtype()));
}

Value jagged_categorical(const Builtin& dense, Values a) {
  if (const JaggedValue* x = a[0].as<JaggedValue>())
    a[0] = jagged_value(x->rows.with_values(values_within_rows(x->rows)));
  return along_last_axis(dense, std::move(a));
}

const Binding random_functions[] = {
    {"rand(shape, seed=None, dtype=None)", "Uniform in [0, 1). With no seed, each call draws anew.", draw<rand>},
    {"randn(shape, seed=None, dtype=None)", "Standard normal. With no seed, each call draws anew.", draw<randn>},
    {"randn2(shape, seed=None, dtype=None) -> tuple[Tensor, Tensor]",
     "Two independent standard normal tensors: Box-Muller's pair.",
     [](const Shape& shape, const OptionalTensor& seed, std::optional<DType> dtype) {
       const auto [first, second] = randn2(shape, {seed, dtype});
       return tuple_of({first, second});
     }},
    {"rand_like(x, seed=None, dtype=None)", "Uniform in [0, 1), with the shape of x.", draw_like<rand_like>,
     each_entry},
    {"randn_like(x, seed=None, dtype=None)", "Standard normal, with the shape of x.", draw_like<randn_like>,
     each_entry},
    {"randint(low, high, shape, seed=None, dtype=None)", "Uniform integers in [low, high).",
     [](const Tensor& low, const Tensor& high, const Shape& shape, const OptionalTensor& seed,
        std::optional<DType> dtype) { return randint(low, high, shape, {seed, dtype}); }},
    {"dropout(x, p, seed=None)", "Zeroes each element with probability p, and divides the others by 1 - p.",
     [](const Tensor& x, const Tensor& p, const OptionalTensor& seed) { return dropout(x, p, {seed}); }, each_entry},
    {"categorical(logits, seed=None)", "For each row, a class drawn from softmax(logits) along the last axis.",
     [](const Tensor& logits, const OptionalTensor& seed) { return categorical(logits, {seed}); }, jagged_categorical},
    {"shuffle(index, n, seed=None)", "Maps indices through a bijection of [0, n) that the seed picks.",
     [](const Tensor& index, const Tensor& n, const OptionalTensor& seed) { return shuffle(index, n, {seed}); }},
    {"permutation(n, seed=None)", "The numbers below n in a random order.",
     [](const Tensor& n, const OptionalTensor& seed) { return permutation(n, {seed}); }},
    {"manual_seed(seed: int)", "Restarts the generator that draws without a seed use.",
     [](const Value& seed) { manual_seed(static_cast<uint64_t>(seed.wide_integer())); }},
    {"philox(counter, key)", "The Philox4x32-10 block for u32[..., 4] and u32[..., 2].",
     [](const Tensor& counter, const Tensor& key) { return philox(counter, key); }},
    {"pcg(x)", "The PCG hash of each u32.", unary<pcg>},
};

}  // namespace

void add_random(Library& library) { library.add("random", random_functions); }

}  // namespace tfc::script
