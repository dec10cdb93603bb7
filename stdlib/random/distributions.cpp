// Each block of the stream serves a few neighbouring elements. They are computed side by side and stacked on a short
// last axis, which the compiler keeps in registers, so no block is computed twice.

#include <cmath>

#include "stdlib/random/stream.h"
#include "stdlib/support.h"
#include "tfc/random.h"

namespace tfc {
namespace {

using namespace lib;

int significant_bits(DType dtype) {
  switch (dtype) {
    case bf16: return 8;
    case f16: return 11;
    case f32: return 24;
    default: return 53;
  }
}

DType float_option(const char* function, const RandomOptions& options) {
  const DType dtype = options.dtype.value_or(default_float());
  require(is_float(dtype), "{} draws floats, but was asked for {}", function, name_of(dtype));
  return dtype;
}

/// For at least `count` elements of `dtype`, the bits of the first element of each block, of the second, and so on.
Tensors random_bits(const Tensor& seed, const Tensor& count, DType dtype) {
  const Block x = Stream(seed).at(arange(ceil_divide(count, dtype == f64 ? 2 : 4)));
  if (dtype == f64) return Tensors{joined(x[0], x[1]), joined(x[2], x[3])};
  return Tensors{x[0], x[1], x[2], x[3]};
}

Tensor interleaved(const Tensors& parts, const Shape& shape) {
  return reshape(merge_dim(stack(parts, {.axis = 1}), 1, product(shape)), shape);
}

/// As many of the top bits as `dtype` holds exactly, as a fraction, so that nothing rounds up to 1.
Tensor uniform(const Tensor& bits, DType dtype) {
  const int bytes = size_of(bits.dtype());
  const int kept = significant_bits(dtype);
  const Tensor top = (bits >> (8 * bytes - kept)).astype(signed_of_size(bytes));
  return (top.astype(accumulator_of(dtype)) * std::ldexp(1.0, -kept)).astype(dtype);
}

Tensor polynomial(const Tensor& x, std::initializer_list<float> highest_first) {
  Tensor total = full({}, *highest_first.begin(), f32);
  for (const auto* next = highest_first.begin() + 1; next != highest_first.end(); ++next) total = fma(total, x, *next);
  return total;
}

/// Box-Muller in f32. Its arguments are never special and need little reduction, so minimax polynomials, each good to
/// 1e-7, take half the instructions of the general functions.
std::pair<Tensor, Tensor> normal_pair(const Tensor& fraction, const Tensor& turn) {
  // fraction = 2^exponent * (1 + f), with 1 + f between the square roots of 1/2 and 2.
  constexpr int bits_of_root_half = 0x3F3504F3;
  constexpr int mantissa_bits = 23;
  const Tensor exponent = (bitcast(fraction, i32) - bits_of_root_half) >> mantissa_bits;
  const Tensor f = bitcast(bitcast(fraction, i32) - (exponent << mantissa_bits), f32) - 1;
  // The radius is sqrt(-2 log(fraction)), and `f * series` is -2 log(1 + f).
  constexpr float minus_two_ln2 = -1.38629436F;
  const Tensor series = polynomial(f, {-0.179584954F, 0.288535384F, -0.29767464F, 0.331036096F, -0.399269483F,
                                       0.50005166F, -0.666678667F, 0.999999662F, -2.0F});
  const Tensor square = fma(exponent.astype(f32), minus_two_ln2, f * series);
  const Tensor radius = square * rsqrt(square + 1e-30F);

  // `turn` is the angle, in units of 2^-32 turns. Half a turn only changes both signs, so it goes into the radius's
  // sign, and the rest, x, lies within a quarter turn of 0. The polynomials are cos(pi x) and sin(pi x).
  const Tensor x = bitcast((turn & 0xFFFFFF00U) << 1, i32).astype(f32) * 0x1p-32F;
  const Tensor signed_radius = bitcast(bitcast(radius, u32) ^ ((turn + 0x40000000U) & 0x80000000U), f32);
  const Tensor cosine = polynomial(x * x, {-0.024420692F, 0.234953921F, -1.3352161F, 4.0587096F, -4.93480216F, 1.0F});
  const Tensor sine = x * polynomial(x * x, {0.0776594056F, -0.598292158F, 2.55007766F, -5.16771009F, 3.14159264F});
  return {signed_radius * cosine, signed_radius * sine};
}

/// Box-Muller, from each two neighbours to two normals.
Tensors normals(const Tensors& bits, DType dtype) {
  const DType wide = accumulator_of(dtype);
  const double unit = std::ldexp(1.0, -8 * size_of(wide));
  Tensors results;
  for (size_t i = 0; i < bits.size(); i += 2) {
    // This uses all the bits, for the sake of the tails, and is never 0.
    const Tensor fraction = fma(bits[i].astype(wide), unit, unit / 2);
    if (wide == f32) {
      const auto [first, second] = normal_pair(fraction, bits[i + 1]);
      results.insert(results.end(), {first.astype(dtype), second.astype(dtype)});
      continue;
    }
    const Tensor radius = sqrt(-2 * log(fraction));
    const Tensor half_turns = 2 * uniform(bits[i + 1], wide);
    results.push_back((radius * cospi(half_turns)).astype(dtype));
    results.push_back((radius * sinpi(half_turns)).astype(dtype));
  }
  return results;
}

/// Standard Gumbel noise, which is always finite. Its upper tail decides how often a rare class is drawn, so that comes
/// from the fractions near 0, where floats resolve all the bits.
Tensor gumbel(const Tensor& bits, DType dtype) {
  const double unit = std::ldexp(1.0, -8 * size_of(dtype));
  const double below_one = 1 - std::ldexp(1.0, -significant_bits(dtype));
  const Tensor fraction = minimum(fma(bits.astype(dtype), unit, unit / 2), below_one);
  return -log(-log1p(-fraction));
}

using Distribution = Tensor (*)(const Shape&, const RandomOptions&, Location);

Tensor drawn_like(const char* name, Distribution draw, const Operand& x, const RandomOptions& options) {
  return fused(Key(name, options.dtype), x.where, {x, options.seed}, [&](const Tensors& in) {
    return draw(in[0].shape(), {.seed = in[1], .dtype = options.dtype.value_or(float_type({in[0]}))}, x.where);
  });
}

}  // namespace

Tensor rand(const Shape& shape, const RandomOptions& options, Location where) {
  return fused(Key("rand", shape.size(), options.dtype), where, with_sizes({options.seed}, shape),
               [&](const Tensors& in) {
                 const Shape sizes = sizes_after(in, 1);
                 const DType dtype = float_option("rand", options);
                 Tensors parts = random_bits(in[0], product(sizes), dtype);
                 for (Tensor& part : parts) part = uniform(part, dtype);
                 return interleaved(parts, sizes);
               });
}

Tensor randn(const Shape& shape, const RandomOptions& options, Location where) {
  return fused(Key("randn", shape.size(), options.dtype), where, with_sizes({options.seed}, shape),
               [&](const Tensors& in) {
                 const Shape sizes = sizes_after(in, 1);
                 if (options.dtype && is_complex(*options.dtype)) {
                   // The variance is 1 in all, as in PyTorch.
                   const auto [x, y] = randn2(sizes, {in[0], real_of(*options.dtype)});
                   return make_complex(x, y) * std::sqrt(0.5);
                 }
                 const DType dtype = float_option("randn", options);
                 return interleaved(normals(random_bits(in[0], product(sizes), dtype), dtype), sizes);
               });
}

std::pair<Tensor, Tensor> randn2(const Shape& shape, const RandomOptions& options, Location where) {
  const auto body = [&](const Tensors& in) {
    const Shape sizes = sizes_after(in, 1);
    const DType dtype = float_option("randn2", options);
    const Tensors parts = normals(random_bits(in[0], 2 * product(sizes), dtype), dtype);
    std::array<Tensors, 2> sides;
    for (size_t i = 0; i < parts.size(); ++i) sides[i % 2].push_back(parts[i]);
    return Tensors{interleaved(sides[0], sizes), interleaved(sides[1], sizes)};
  };
  const Tensors pair =
      fused_many(Key("randn2", shape.size(), options.dtype), where, with_sizes({options.seed}, shape), body);
  return {pair[0], pair[1]};
}

Tensor rand_like(const Operand& x, const RandomOptions& options) { return drawn_like("rand_like", rand, x, options); }

Tensor randn_like(const Operand& x, const RandomOptions& options) {
  return drawn_like("randn_like", randn, x, options);
}

Tensor randint(const Operand& low, const Scalar& high, const Shape& shape, const RandomOptions& options) {
  const auto body = [&](const Tensors& in) {
    const DType dtype = options.dtype.value_or(i64);
    require(is_integer(in[0].dtype()) && is_integer(in[1].dtype()) && !is_float(dtype),
            "randint needs integers, but got {} and {} for a result of {}", describe(in[0]), describe(in[1]),
            name_of(dtype));
    check(in[0] < in[1], "randint needs low < high, but got {} and {}", {in[0], in[1]});
    const auto fits = [&](const Tensor& bound) { return bound.astype(dtype) == bound; };
    check(fits(in[0]) && fits(in[1] - 1), fmt::format("randint's range [{{}}, {{}}) does not fit {}", name_of(dtype)),
          {in[0], in[1]});
    const Shape sizes = sizes_after(in, 3);
    const Tensor first = in[0].astype(u64);
    const Tensor range = in[1].astype(u64) - first;
    // The whole block is a fraction of 128 bits that scales the range, so no value is favoured by more than 2^-64.
    const Block x = Stream(in[2]).at(reshape(arange(product(sizes)), sizes));
    const Tensor upper = joined(x[2], x[3]);
    const Tensor middle = upper * range;
    const Tensor carry = middle + mulhi(joined(x[0], x[1]), range) < middle;
    return (first + mulhi(upper, range) + carry.astype(u64)).astype(dtype);
  };
  return fused(Key("randint", shape.size(), options.dtype), low.where, with_sizes({low, high, options.seed}, shape),
               body);
}

Tensor dropout(const Operand& x, const Scalar& p, const SeedOption& options) {
  return fused(Key("dropout"), x.where, {x, p, options.seed}, [](const Tensors& in) {
    const Tensor& probability = in[1];
    check(probability >= 0 && probability <= 1, "dropout needs a probability from 0 to 1");
    const Tensor kept = rand(in[0].shape(), {.seed = in[2]}) >= probability;
    return where(kept, widened(in[0]) * (1.0 / (1.0 - probability)), 0).astype(float_type({in[0]}));
  });
}

Tensor categorical(const Operand& logits, const SeedOption& options) {
  return fused(Key("categorical"), logits.where, {logits, options.seed}, [](const Tensors& in) {
    require(in[0].rank() > 0, "categorical needs an axis of classes, but got {}", describe(in[0]));
    check(in[0].size(-1) > 0, "categorical needs at least one class");
    const Tensor x = widened(stop_gradient(in[0]));
    const Tensor largest = max(x, {.axis = -1, .keepdims = true});
    const Tensor row = reshape(arange(largest.numel()), largest.shape());
    check(largest > -infinity, "categorical cannot draw from row {}, which has a NaN or no logit above -inf", {row});
    // Large logits would round the noise away. The comparison keeps inf - inf out.
    const Tensor shifted = where(x == largest, 0, x - largest);

    // The Gumbel-max trick: with this noise, each class is the largest with its own probability.
    Tensors noise = random_bits(in[1], x.numel(), x.dtype());
    for (Tensor& part : noise) part = gumbel(part, x.dtype());
    return argmax(shifted + interleaved(noise, x.shape()), {.axis = -1});
  });
}

}  // namespace tfc
