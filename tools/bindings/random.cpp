#include "tfc/random.h"

#include "tools/bindings/library.h"

namespace tfc::script {
namespace {

/// From the last two parameters.
RandomOptions seed_and_dtype(Args a) { return {a[a.size() - 2].optional_tensor(), a.back().optional_dtype()}; }

const Binding random_functions[] = {
    {"rand(shape, seed=None, dtype=None)", "Uniform in [0, 1). With no seed, each call draws anew.",
     [](Args a) -> Value { return rand(a[0].shape(), seed_and_dtype(a)); }},
    {"randn(shape, seed=None, dtype=None)", "Standard normal. With no seed, each call draws anew.",
     [](Args a) -> Value { return randn(a[0].shape(), seed_and_dtype(a)); }},
    {"randn2(shape, seed=None, dtype=None)", "Two independent standard normal tensors: Box-Muller's pair.",
     [](Args a) -> Value {
       const auto [first, second] = randn2(a[0].shape(), seed_and_dtype(a));
       return tuple_of({first, second});
     }},
    {"rand_like(x, seed=None, dtype=None)", "Uniform in [0, 1), with the shape of x.",
     [](Args a) -> Value { return rand_like(a[0].tensor(), seed_and_dtype(a)); }},
    {"randn_like(x, seed=None, dtype=None)", "Standard normal, with the shape of x.",
     [](Args a) -> Value { return randn_like(a[0].tensor(), seed_and_dtype(a)); }},
    {"randint(low, high, shape, seed=None, dtype=None)", "Uniform integers in [low, high).",
     [](Args a) -> Value { return randint(a[0].tensor(), a[1].tensor(), a[2].shape(), seed_and_dtype(a)); }},
    {"dropout(x, p, seed=None)", "Zeroes each element with probability p, and divides the others by 1 - p.",
     [](Args a) -> Value { return dropout(a[0].tensor(), a[1].tensor(), {a[2].optional_tensor()}); }},
    {"categorical(logits, seed=None)", "For each row, a class drawn from softmax(logits) along the last axis.",
     [](Args a) -> Value { return categorical(a[0].tensor(), {a[1].optional_tensor()}); }},
    {"shuffle(index, n, seed=None)", "Maps indices through a bijection of [0, n) that the seed picks.",
     [](Args a) -> Value { return shuffle(a[0].tensor(), a[1].tensor(), {a[2].optional_tensor()}); }},
    {"permutation(n, seed=None)", "The numbers below n in a random order.",
     [](Args a) -> Value { return permutation(a[0].tensor(), {a[1].optional_tensor()}); }},
    {"manual_seed(seed)", "Restarts the generator that draws without a seed use.",
     [](Args a) -> Value {
       manual_seed(static_cast<uint64_t>(a[0].wide_integer()));
       return {};
     }},
    {"philox(counter, key)", "The Philox4x32-10 block for u32[..., 4] and u32[..., 2].",
     [](Args a) -> Value { return philox(a[0].tensor(), a[1].tensor()); }},
    {"pcg(x)", "The PCG hash of each u32.", unary<pcg>},
};

}  // namespace

void add_random(Library& library) { library.add("random", random_functions); }

}  // namespace tfc::script
