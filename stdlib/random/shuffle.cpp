// A Feistel network permutes the smallest domain of 4^k numbers that holds [0, n). Applying it again until the result
// falls below n restricts it to a permutation of [0, n), in fewer than four tries on average for all but tiny n.

#include "stdlib/random/stream.h"
#include "stdlib/support.h"
#include "tfc/random.h"

namespace tfc {
namespace {

using namespace lib;

class Bijection {
 public:
  Bijection(const Tensor& n, const Tensor& seed)
      : count_(maximum(n, 1).astype(u64)), half_bits_(maximum((65 - clz(count_ - 1)) >> 1, least_half_bits)) {
    const Stream stream(seed);
    for (int block = 0; block < rounds / 4; ++block)
      for (const Tensor& word : stream.at(full({}, block, i64))) keys_.push_back(word);
  }

  /// Where one index goes. The index is clamped, since from outside [0, n) the loop might never end.
  Tensor operator()(const Tensor& index) const {
    return while_loop([&](const Tensor& x) { return x >= count_; }, feistel(minimum(index.astype(u64), count_ - 1)),
                      [&](const Tensor& x) { return feistel(x); });
  }

 private:
  static constexpr int rounds = 8;
  static constexpr int least_half_bits = 3;  // Narrower halves mix too poorly.

  Tensor feistel(const Tensor& x) const {
    const Tensor mask = ((1 << half_bits_) - 1).astype(u32);
    Tensor left = (x >> half_bits_).astype(u32);
    Tensor right = x.astype(u32) & mask;
    // With xor in place of the sum, only even permutations would come out.
    for (const Tensor& key : keys_) {
      const Tensor mixed = (left + pcg(right + key)) & mask;
      left = right;
      right = mixed;
    }
    return (left.astype(u64) << half_bits_) | right.astype(u64);
  }

  Tensor count_;
  Tensor half_bits_;
  Tensors keys_;
};

}  // namespace

Tensor shuffle(const Operand& index, const Dim& n, const SeedOption& options) {
  return fused(Key("shuffle"), index.where, {index, n, options.seed}, [](const Tensors& in) {
    require(is_integer(in[0].dtype()) && is_integer(in[1].dtype()) && in[1].rank() == 0,
            "shuffle needs integer indices and one integer n, but got {} and {}", describe(in[0]), describe(in[1]));
    const Tensor from = in[0].astype(i64);
    const Tensor count = in[1].astype(i64);
    check(from >= 0 && from < count, "shuffle got index {}, which is out of range for n = {}", {from, count});
    const Bijection bijection(count, in[2]);
    if (from.rank() == 0) return bijection(from).astype(i64);
    const Tensor flat = flatten(from);
    const Tensor to = tabulate({flat.size(0)}, [&](const Tensor& i) { return bijection(flat[i]).astype(i64); });
    return reshape(to, from.shape());
  });
}

Tensor permutation(const Operand& n, const SeedOption& options) {
  return fused(Key("permutation"), n.where, {n, options.seed}, [](const Tensors& in) {
    require(is_integer(in[0].dtype()) && in[0].rank() == 0, "permutation needs one integer, but got {}",
            describe(in[0]));
    const Bijection bijection(in[0], in[1]);
    return tabulate({Dim(in[0])}, [&](const Tensor& i) { return bijection(i).astype(i64); });
  });
}

}  // namespace tfc
