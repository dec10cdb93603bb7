#include "tests/stdlib/sorting.h"
#include "tfc/export.h"
#include "tfc/sort.h"

namespace tfc::test {
namespace {

void check_topk(const Tensor& keys, int64_t k, bool largest) {
  CAPTURE(describe(keys), k, largest);
  const Tensor want = stable_order(keys, largest)[{slice(), slice(0, k)}];
  // Under `jit` these sizes are constants, so only the method that they need is compiled.
  const auto [values, positions] = jit([=](const Tensor& x) { return topk(x, k, {.largest = largest}); })(keys);
  CHECK_EQUAL(positions, want);
  CHECK_EQUAL(bits_of(values), take_along_axis(bits_of(keys), want));
}

std::string explain_topk(const std::string& target, int64_t length, int64_t k) {
  const auto select = [=](const Tensor& x) { return topk(x, k); };
  return explain(entry("select", select, {spec(f32, {64, length})}), {.target = target});
}

}  // namespace

TEST_CASE("topk takes an axis and a direction, and checks k") {
  ON_EACH_DEVICE();
  const Tensor x = array({{4, 9, 4}, {7, 1, 9}}, u8);
  CHECK_EQUAL(topk(x, 2).second, array({{1, 0}, {2, 0}}));
  CHECK_EQUAL(topk(x, 1, {.axis = 0, .largest = false}).first, reshape(array({4, 1, 4}, u8), {1, 3}));
  CHECK_THROWS_WITH(topk(x, 4), mentions("k = 4"));
  CHECK_THROWS_WITH(topk(x, -1), mentions("k = -1"));
  CHECK_EQUAL(topk(x, 0).second, zeros({2, 0}, i64));
  CHECK_EQUAL(topk(zeros({2, 0}, u8), 0).first, zeros({2, 0}, u8));
  CHECK_EQUAL(grad([](const Tensor& v) { return topk(v, 2).first; })(array({3, 1, 2}, f32)), array({1, 0, 1}, f32));
}

TEST_CASE("topk of a few keys gives the start of the stable sort") {
  ON_EACH_DEVICE();
  check_topk(awkward_rows(f32, 9, 37), 3, true);
  check_topk(awkward_rows(bf16, 9, 4), 4, false);
  check_topk(awkward_rows(i64, 9, 37), 2, false);
  check_topk(awkward_rows(f32, 3, 300), 3, false);
  if (emulated()) return;
  for (const DType dtype : all_dtypes) check_topk(awkward_rows(dtype, 5, 1000), 1 + static_cast<int>(dtype) % 4, true);
  // The best keys come last, where their positions need more than 16 bits.
  check_topk(reshape(arange(65539) > 65536, {1, -1}).astype(f16), 3, true);
}

TEST_CASE("topk by chunks gives the start of the stable sort") {
  ON_EACH_DEVICE();
  check_topk(awkward_rows(f32, 3, 333), 5, true);
  check_topk(awkward_rows(i16, 3, 30), 29, false);
  if (emulated()) return;
  for (const DType dtype : {bool_, u8, f16, f64}) check_topk(awkward_rows(dtype, 17, 1001), 50, size_of(dtype) > 1);
  check_topk(reshape(make_keys(f32, 100003, Pattern::random), {1, -1}), 300, false);
}

TEST_CASE("topk breaks ties between chunks by position, and never takes a chunk's padding") {
  ON_EACH_DEVICE();
  // Later chunks have better keys, and also the keys that tie with those of earlier chunks.
  const Tensor position = reshape(arange(333), {1, -1});
  check_topk(where(position == 100, 2, where(position == 332, 3, 0)).astype(u8), 6, true);
}

TEST_CASE("topk takes a k that comes from data, and one trace serves every k") {
  ON_EACH_DEVICE();
  if (!on(Device::Kind::cpu)) return;  // A GPU's compiler would take seconds over all the methods.
  const Tensor keys = awkward_rows(f32, 3, 200);
  const Tensor order = stable_order(keys, true);
  const auto select = jit([](const Tensor& x, const Tensor& k) { return topk(x, k[0]).second; });
  const Tensors counts{array({0}), array({1}), array({4}), array({5}), array({25}), array({26}), array({200})};
  select(keys, counts[0]);
  for (const Tensor& k : counts) {
    const int64_t traces = counters().traces;
    const Tensor positions = select(keys, k);
    CHECK(counters().traces == traces);
    CHECK_EQUAL(positions, order[{slice(), slice(0, k.item<int64_t>())}]);
  }
}

TEST_CASE("topk sorts no whole row") {
  const std::string target = GENERATE("cpu", "cuda");
  CAPTURE(target);
  CHECK_THAT(explain_topk(target, 100, 3), !mentions("_sort"));
  // Rows this long would need a radix sort, but those of the chunks and of the candidates are short.
  for (const int64_t k : {3, 200}) {
    const std::string kernels = explain_topk(target, 50000, k);
    CHECK_THAT(kernels, !mentions("radix_") && !mentions("bucket_"));
  }
}

TEST_CASE("topk's chunks have a constant length where the row's length varies") {
  const auto select = [](const Tensor& x) { return topk(x, 50); };
  const Entry varying = entry("select", select, {spec(f32, {64, "length"})});
  // The chunks' best keys have the shape [64, div(length + 15, 16)].
  CHECK_THAT(explain(varying, {.target = "cuda", .sizes = {{"length", 50001}}}), mentions(" + 15, 16)]"));
}

}  // namespace tfc::test
