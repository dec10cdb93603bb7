// The order of einsum's products. nn_test.cpp has its notation.

#include <numeric>

#include "tests/support/test.h"
#include "tfc/export.h"
#include "tfc/nn.h"
#include "tfc/random.h"

namespace tfc::test {
namespace {

/// The last line of `explain`, which ends in the program's FLOPs.
std::string work_of_einsum(const std::string& subscripts, const std::vector<Spec>& operands,
                           const std::map<std::string, int64_t>& sizes = {}) {
  const auto body = [&](const Tensors& in) { return Tensors{einsum(subscripts, in)}; };
  const std::string text = explain({"f", operands, body}, {.sizes = sizes});
  return text.substr(text.rfind('\n', text.size() - 2) + 1);
}

/// The most memory that `f` takes, results included.
int64_t peak_bytes_of(FunctionRef<void()> f) {
  reset_peak_bytes();
  const int64_t before = counters().bytes_in_use;
  f();
  synchronize();
  return counters().peak_bytes - before;
}

/// Matrix i is sizes[i] by sizes[i + 1]. They are listed `stride` apart, so that no neighbours share a label.
struct MatrixChain {
  MatrixChain(const std::vector<int>& sizes, int stride) {
    const std::string letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const int count = static_cast<int>(sizes.size()) - 1;
    REQUIRE(std::gcd(count, stride) == 1);
    for (int k = 0; k < count; ++k) {
      const int i = k * stride % count;
      subscripts += (k == 0 ? "" : ",") + letters.substr(i, 2);
      specs.push_back(spec(f32, {sizes[i], sizes[i + 1]}));
    }
    subscripts += std::string("->a") + letters[count];
  }

  std::string subscripts;
  std::vector<Spec> specs;
};

}  // namespace

TEST_CASE("einsum finds the order with the fewest FLOPs") {
  const DeviceScope cpu("cpu");
  // The textbook chain, whose best order ((a (b c)) ((d e) f)) has 15,125 multiply-adds, at ten times the sizes.
  for (const int stride : {1, 5}) {
    const MatrixChain chain({300, 350, 150, 50, 100, 200, 250}, stride);
    CHECK_THAT(work_of_einsum(chain.subscripts, chain.specs), mentions(" 30.2 MFLOP"));
  }
  // The better order has two products of 2 * 1000 * 100 * 100 FLOPs, and the other costs ten times as much.
  const std::vector<Spec> named{spec(f32, {"a", "b"}), spec(f32, {"b", "c"}), spec(f32, {"c", "d"})};
  CHECK_THAT(work_of_einsum("ab,bc,cd", named, {{"a", 1000}, {"b", 100}, {"c", 1000}, {"d", 100}}),
             mentions(" 40 MFLOP"));
  CHECK_THAT(work_of_einsum("ab,bc,cd", named, {{"a", 100}, {"b", 1000}, {"c", 100}, {"d", 1000}}),
             mentions(" 40 MFLOP"));
}

TEST_CASE("einsum orders fifty operands") {
  const DeviceScope cpu("cpu");
  // From the narrow end, each of 49 products takes 2 * 200 * 200 * 50 FLOPs. Any other takes four times as many.
  std::vector<int> sizes(51, 200);
  sizes.back() = 50;
  const MatrixChain chain(sizes, 7);
  CHECK_THAT(work_of_einsum(chain.subscripts, chain.specs), mentions(" 196 MFLOP"));
}

TEST_CASE("outside jit each einsum gets the order for its own sizes") {
  const DeviceScope cpu("cpu");
  const Tensor tall = ones({2000, 16});
  const Tensor wide = ones({16, 2000});
  // The wrong order would store 2000 by 2000 floats.
  CHECK(peak_bytes_of([&] { einsum("ab,bc,cd", {wide, tall, wide}); }) < 4'000'000);
  CHECK(peak_bytes_of([&] { einsum("ab,bc,cd", {tall, wide, tall}); }) < 4'000'000);
}

TEST_CASE("an einsum that was ordered for some sizes is right for others") {
  ON_EACH_DEVICE();
  const auto chain = jit([](const Tensors& in) { return einsum("ab,bc,cd", in); });
  const Tensor tall = randn({9, 2}, {.seed = 1});
  const Tensor wide = randn({2, 9}, {.seed = 2});
  CHECK_CLOSE(chain(Tensors{tall, wide, tall}), matmul(matmul(tall, wide), tall), {1e-4, 1e-4});
  const int64_t traces = counters().traces;
  const Tensor other = chain(Tensors{wide, tall, wide});
  CHECK(counters().traces == traces);
  CHECK_CLOSE(other, matmul(matmul(wide, tall), wide), {1e-4, 1e-4});

  const auto of_selected = jit([](const Tensor& m, const Tensor& v) {
    const Tensor rows = m[v > 0];
    return einsum("ab,cb,c", {m, rows, v[v > 0]});
  });
  const Tensor v = tall[{slice(), 0}];
  CHECK_CLOSE(of_selected(tall, v), matmul(tall, matmul(relu(v), tall)), {1e-4, 1e-4});
}

TEST_CASE("in deterministic mode an einsum's bits do not depend on the call that was traced") {
  const DeviceScope cpu("cpu");
  const Tensor tall = randn({40, 6}, {.seed = 1});
  const Tensor wide = randn({6, 40}, {.seed = 2});
  const auto chain = [](const Tensors& in) { return einsum("ab,bc,cd", in); };
  const auto used = jit(chain);
  set_deterministic(true);
  used(Tensors{tall, wide, tall});
  const Tensor later = used(Tensors{wide, tall, wide});
  const Tensor first = jit(chain)(Tensors{wide, tall, wide});
  set_deterministic(false);
  CHECK_EQUAL(later, first);
}

TEST_CASE("no order of an einsum overflows a half, or decides what broadcasts") {
  ON_EACH_DEVICE();
  const Tensor large = full({2}, 512, f16);
  const Tensor product = einsum("i,i,j->j", {large, large, full({2}, 1.0 / 1024, f16)});
  CHECK(product.dtype() == f16);
  CHECK_EQUAL(product, array({512, 512}, f16));
  CHECK_EQUAL(einsum("i,j->j", {full({256}, 512, f16), full({2}, 1.0 / 1024, f16)}), array({128, 128}, f16));

  const Tensor one = full({1}, 2);
  const Tensor three = arange(3);
  CHECK_EQUAL(einsum("i,i,i->", {one, three, three}), 10);
  CHECK_EQUAL(einsum("i,i,i->", {three, three, one}), 10);
  CHECK_THROWS_WITH(einsum("ab,cd,bc", {ones({2, 3}), ones({4, 5}), ones({3, 6})}),
                    mentions("sizes 4 and 6 for one label, in f32[4, 5] and f32[3, 6]"));
}

}  // namespace tfc::test
