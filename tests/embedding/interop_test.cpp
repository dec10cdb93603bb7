#include "tfc/interop.h"

#include <numeric>

#include "tests/support/test.h"

using namespace tfc;
using test::mentions;

namespace {

/// The caller's memory, counting up from `first`.
struct Floats {
  explicit Floats(float first) { std::iota(std::begin(values), std::end(values), first); }
  Variable lend(int64_t count = 4, int offset = 0) { return borrow_variable(values + offset, f32, {count}); }
  /// The four elements that `lend` lends by default, and the one after them, which must not change.
  std::vector<float> head() const { return {values, values + 5}; }

  alignas(64) float values[4096];
};

}  // namespace

TEST_CASE("a borrowed tensor reads the caller's memory through its strides") {
  Floats memory(0);
  int releases = 0;
  {
    const Tensor x = borrow(memory.values + 2, f32, {2, 2}, {.strides = {-1, 10}, .on_release = [&] { ++releases; }});
    CHECK(memory_of(x).data == memory.values + 2);
    CHECK_EQUAL(x + 0, array({{2, 12}, {1, 11}}, f32));
    CHECK(releases == 0);
  }
  CHECK(releases == 1);
}

TEST_CASE("assigning a borrowed variable writes the caller's memory") {
  const int offset = GENERATE(0, 1);
  Floats memory(-offset);
  const Variable v = memory.lend(4, offset);
  const Tensor before = v.value();
  const Tensor old_doubled = jit([&] {
    const Tensor doubled = 2 * v.value();
    v.assign(flip(v));
    return doubled;
  })();
  CHECK(std::vector(memory.values + offset, memory.values + offset + 5) == std::vector<float>{3, 2, 1, 0, 4});
  v[0] = 9;
  v.assign(v.value() + 1);
  CHECK(std::vector(memory.values + offset, memory.values + offset + 5) == std::vector<float>{10, 3, 2, 1, 4});
  CHECK_EQUAL(before, arange(4, f32));
  CHECK_EQUAL(old_doubled, 2 * arange(4, f32));
  CHECK_THROWS_WITH(v.assign(ones({5})), mentions("holds f32[4], so it cannot take f32[5]"));
}

TEST_CASE("borrowed variables can trade values, and a result does not keep their memory") {
  Floats first(0), second(10);
  const Variable a = first.lend(), b = second.lend();
  const Tensor result = jit([&] {
    const Tensor old = a;
    a.assign(b);
    b.assign(old + 1);
    return b.value();
  })();
  CHECK(first.head() == std::vector<float>{10, 11, 12, 13, 4});
  CHECK(second.head() == std::vector<float>{1, 2, 3, 4, 14});
  second.values[0] = -1;
  CHECK_EQUAL(result, arange(1, 5, f32));
}

TEST_CASE("a result is computed in the caller's memory") {
  Floats in(0), out(0);
  const Variable v = out.lend(4096);
  const auto square_into = jit([&](const Tensor& x) { v.assign(x * x); });
  reset_peak_bytes();
  square_into(borrow(in.values, f32, {4096}));
  CHECK(counters().peak_bytes - counters().bytes_in_use < sizeof out.values);
  CHECK(out.values[4095] == 4095 * 4095);
}

TEST_CASE("DLPack shares a tensor both ways") {
  ON_EACH_DEVICE();
  if (test::on(Device::Kind::sim) || test::on(Device::Kind::interp)) return;
  for (const DType dtype : all_dtypes) {
    const Tensor x = reshape(arange(6), {2, 3}).astype(dtype).T();
    for (const Tensor& back : {from_dlpack(to_dlpack(x)), from_dlpack(to_legacy_dlpack(x))}) {
      CHECK(memory_of(back).data == memory_of(x).data);
      CHECK(back.dtype() == dtype);
      CHECK(back.device() == x.device());
      CHECK_EQUAL(back, x);
    }
  }
}

TEST_CASE("work stays in order when it moves to the caller's stream and back") {
  ON_EACH_DEVICE();
  if (!test::on(Device::Kind::cuda)) {
    CHECK_THROWS_WITH(use_own_stream(), mentions("only a cuda device has streams"));
    return;
  }
  void* const per_thread_stream = reinterpret_cast<void*>(2);  // CU_STREAM_PER_THREAD
  Tensor x = zeros({1 << 24});
  for (int round = 0; round < 50; ++round) {
    use_stream(per_thread_stream);
    x = flip(x) + 1;
    use_own_stream();
    x = flip(x) + 1;
  }
  CHECK_EQUAL(x, 100);
}
