// What a GPU's runtime does behind a Plan: products by cuBLASLt, and launches replayed as a graph. The other devices
// must give the same answers.

#include <algorithm>
#include <string>

#include "tests/compiler/schedule/work.h"

namespace tfc::test {
namespace {

/// On a GPU, these tests need cuBLASLt to be installed.
const char* large_product() { return on_cpu_or_gpu("contraction: *", "cuBLASLt"); }

}  // namespace

TEST_CASE("large products are right in every dtype and layout") {
  ON_COMPILED_DEVICES();
  if (on(Device::Kind::sim)) return;
  const ScheduleRule rule("library");
  // Sums of these small whole numbers are exact in any order.
  const auto whole = [](const Shape& shape, DType dtype) { return round(scrambled(shape) * 2).astype(dtype); };
  const auto program = jit([](const Tensor& a, const Tensor& b, const Tensor& batch) {
    return Tensors{matmul(a, b), maximum(matmul(b.T(), a.T()), 0), matmul(batch, b),
                   matmul(a[{slice(), slice(3)}], b[slice(3)])};
  });
  for (const DType dtype : {f32, f64, f16, bf16}) {
    CAPTURE(name_of(dtype));
    const Tensor a = whole({701, 520}, dtype), b = whole({520, 513}, dtype), batch = whole({3, 264, 520}, dtype);
    Tensors got;
    const Work work = work_of([&] { got = program(a, b, batch); });
    const auto is_product = [](const std::string& schedule) { return matches(schedule, large_product()); };
    CHECK(std::ranges::count_if(work.schedules, is_product) == 4);
    const Tensors want = program(a.to("cpu").astype(i32), b.to("cpu").astype(i32), batch.to("cpu").astype(i32));
    for (size_t i = 0; i < got.size(); ++i) CHECK_EQUAL(got[i], want[i].astype(dtype).to(default_device()));
  }
}

TEST_CASE("a large f32 product keeps all digits, unless told otherwise") {
  ON_COMPILED_DEVICES();
  if (on(Device::Kind::sim)) return;
  const ScheduleRule rule("library");
  const Tensor x = scrambled({640, 640}) + 0x1p-20, identity = eye(640);
  Tensor product;
  const Work work =
      work_of([&] { product = jit([](const Tensor& a, const Tensor& b) { return matmul(a, b); })(x, identity); });
  CHECK_SCHEDULES(work, large_product());
  CHECK(work.launches == 1);
  CHECK(work.bytes == bytes_of({x, identity, product}));
  CHECK_EQUAL(product, x);
  CHECK_CLOSE(matmul(x, identity, {.allow_tf32 = true}), x, {1e-3, 0});
}

TEST_CASE("a recurring step follows changes of size, pointer and scalar") {
  ON_COMPILED_DEVICES();
  const Variable total = variable(zeros({}, i64));
  const auto step = jit([&](const Tensor& x, const Tensor& scale) {
    const Tensor sums = cumsum(flip(cumsum(x * scale)));
    total.assign(total + max(sums));
    return sums;
  });
  Tensors inputs, results;
  const auto length_of = [](int call) { return call / 20 % 2 == 0 ? 5000 : 5003; };
  const auto scale_of = [](int call) { return int64_t{call < 30 ? 1 : call}; };
  constexpr int calls = 60;
  for (int call = 0; call < calls; ++call) inputs.push_back(full({length_of(call)}, call % 7, i64));
  // A profile would time each launch on its own, and so keep them from being replayed. The counter does not.
  const int64_t launches_before = counters().launches;
  for (int call = 0; call < calls; ++call) results.push_back(step(inputs[call], scale_of(call)));
  CHECK(counters().launches - launches_before == 3 * calls);  // Two scans, and the maximum with its update.
  int64_t want = 0;
  for (int call = 0; call < calls; ++call) {
    const int64_t last = scale_of(call) * (call % 7) * length_of(call) * (length_of(call) + 1) / 2;
    CHECK(results[call][-1].item<int64_t>() == last);
    want += last;
  }
  CHECK(total.value().item<int64_t>() == want);
}

}  // namespace tfc::test
