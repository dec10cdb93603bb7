// How tfc shares streams with a host program on a real GPU. Without one, these tests do nothing; tests/cuda checks the
// same on a mock driver.
//
// A test stalls a stream, so that work which fails to wait for it overtakes it and reads wrong values.

#include <chrono>
#include <thread>
#include <vector>

#include "runtime/cuda/cuda_driver.h"
#include "tests/support/cuda_host.h"
#include "tests/support/test.h"

#ifdef TFC_HAS_GPU_MODEL
#include "gpu_model.h"
#endif

#define ON_A_GPU()                  \
  if (rt::gpu_count() == 0) return; \
  const DeviceScope on_gpu("cuda")

namespace tfc::test {
namespace {

void stall(cu::Stream stream) {
  const rt::ContextScope scope(primary_context());
  const auto sleep = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(300)); };
  cu::check(host_api().queue_host_function(stream, sleep, nullptr), "stall a stream");
}

void* address_of(const Tensor& x) { return const_cast<void*>(memory_of(x).data); }

/// 1,000 elements in memory of their own.
Tensor filled_with(float value) { return array(std::vector<float>(1000, value)); }

TEST_CASE("on a GPU, on_release may overwrite the memory") {
  ON_A_GPU();
  const HostStream lent, owners_stream;
  // tfc's own stream waits for the default one, so stalling that stalls both.
  const cu::Stream stalled = GENERATE(false, true) ? cu::Stream(lent) : nullptr;
  if (stalled) use_stream(stalled);
  const auto doubled = jit([](const Tensor& x) { return 2 * x; });
  const Tensor memory = filled_with(1);
  const auto overwrite = [&] {
    const rt::ContextScope scope(primary_context());
    CHECK(cu::api().fill(address_of(memory), 0, 1000 * sizeof(float), owners_stream) == cu::success);
    CHECK(cu::api().wait_for_stream(owners_stream) == cu::success);
  };
  // Loading the kernel and allocating would wait by themselves.
  doubled(memory);
  synchronize();

  stall(stalled);
  const Tensor result = doubled(borrow(address_of(memory), f32, {1000}, {.device = "cuda", .on_release = overwrite}));
  CHECK_EQUAL(result, 2);
  CHECK_EQUAL(memory, 0);
  use_own_stream();
}

TEST_CASE("on a GPU, a consumer may call the deleter while its read is still queued") {
  ON_A_GPU();
  const HostStream consumer;
  const Tensor destination = filled_with(0);
  DlpackVector* exported = DlpackVector::of(to_legacy_dlpack(filled_with(1)));
  const void* const block = exported->data;
  synchronize();

  const rt::ContextScope scope(primary_context());
  stall(consumer);
  REQUIRE(cu::api().copy(address_of(destination), block, 1000 * sizeof(float), consumer) == cu::success);
  exported->deleter(exported);
  const Tensor next = filled_with(7);
  CHECK(address_of(next) == block);
  REQUIRE(cu::api().wait_for_stream(consumer) == cu::success);
  CHECK_EQUAL(destination, 1);
}

TEST_CASE("on a GPU, one thread reads what another computed on its per-thread stream") {
  ON_A_GPU();
  const StreamScope scope(per_thread_stream);
  const auto plus_one = jit([](const Tensor& x) { return x + 1; });
  Tensor x = plus_one(filled_with(0));
  synchronize();
  for (int round = 0; round < 2; ++round) {
    stall(per_thread_stream);
    x = plus_one(x);
    std::vector<float> seen;
    std::jthread([&] { seen = x.to_vector<float>(); }).join();
    CHECK(seen == std::vector<float>(1000, 2.0F + round));
  }
  std::jthread([&] {
    stall(per_thread_stream);
    x = plus_one(x);
  }).join();
  CHECK_EQUAL(x, 4);
}

TEST_CASE("on a GPU, work for a captured stream is refused and the capture stays intact") {
  ON_A_GPU();
  const HostStream lent;
  const StreamScope scope(lent);
  // It has two launches, which tfc batches.
  const auto spread = jit([](const Tensor& x) {
    const Tensor table = reshape(x, {1000, 1}) + arange(1000, f32);
    return table - max(table);
  });
  const Tensor x = filled_with(1), expected = spread(x);
  bool is_released = false;
  Tensor borrowed = borrow(address_of(x), f32, {1000}, {.device = "cuda", .on_release = [&] { is_released = true; }});
  CHECK_EQUAL(spread(borrowed), expected);
  {
    const Capture capture(lent);
    CHECK_THROWS_WITH(spread(x), mentions("is being captured"));
    CHECK_THROWS_WITH(x.to_vector<float>(), mentions("is being captured"));
    // No block of this size is in the pool.
    CHECK_THROWS_WITH(array(std::vector<float>(77'777)), mentions("is being captured"));
    CHECK(capture.is_intact());
    borrowed = Tensor();
    CHECK(is_released);
    CHECK(capture.is_intact());
  }
  CHECK_EQUAL(spread(x), expected);
}

TEST_CASE("on a GPU, tfc's own stream works on while another is captured") {
  ON_A_GPU();
  const HostStream captured;
  const Tensor x = filled_with(1);
  CHECK_EQUAL(x + x, 2);
  const Capture capture(captured);
  CHECK_EQUAL(x + x, 2);
  CHECK(capture.is_intact());
}

TEST_CASE("on a GPU, a thread that had no context is left with none") {
  ON_A_GPU();
  cu::Context left = primary_context();
  float corner = 0;
  std::jthread([&] {
    const Tensor matrix = reshape(array(std::vector<float>(1 << 20, 1)), {1024, 1024});
    corner = matmul(matrix, matrix).to_vector<float>().back();
    left = current_context();
  }).join();
  CHECK(corner == 1024);
  CHECK(left == nullptr);
}

TEST_CASE("on a GPU, DLPack takes managed memory and gives no negative stride") {
  ON_A_GPU();
  const int gpu = rt::gpu_count() - 1;
  auto* memory = static_cast<float*>(new_managed_memory(3 * sizeof(float), gpu));
  for (int i = 0; i < 3; ++i) memory[i] = static_cast<float>(i);
  CHECK(rt::gpu_of_address(memory).value_or(-1) == gpu);
  int64_t length = 3;
  DlpackVector vector{.data = memory, .shape = &length};
  const Tensor x = from_dlpack(vector.as_dlpack());
  CHECK(x.device() == Device(Device::Kind::cuda, gpu));

  DLManagedTensor* exported = to_legacy_dlpack(flip(x));
  CHECK(DlpackVector::of(exported)->strides[0] == 1);
  CHECK(from_dlpack(exported).to_vector<float>() == std::vector<float>{2, 1, 0});
}

#ifdef TFC_HAS_GPU_MODEL
TEST_CASE("on a GPU, a closed model's stream is the caller's again") {
  ON_A_GPU();
  const HostStream lent;
  const tfc_options options{.stream = lent};
  const float x[] = {1, 1, 1};
  float result = 0;
  tfc_model* model = nullptr;
  REQUIRE(gpu_model_open(&options, &model) == TFC_OK);
  {
    const Capture capture(lent);
    CHECK(gpu_model_predict(model, 1, x, &result) == TFC_FAILED);
    CHECK(capture.is_intact());
  }
  CHECK(gpu_model_predict(model, 1, x, &result) == TFC_OK);
  CHECK(result == 6);
  tfc_close(model);

  const Capture capture(lent);
  CHECK_NOTHROW(synchronize());
  CHECK(capture.is_intact());
}
#endif

}  // namespace
}  // namespace tfc::test
