// Memory changes hands only when no queued work can use it any more.

#include <optional>

#include "tests/cuda/fixture.h"

namespace tfc::test {
namespace {

/// Has a consumer queue a read of an exported tensor on a stream that tfc knows nothing of.
stand_in::Work queue_read(const DlpackVector& exported, cu::Stream stream) {
  static float destination = 0;
  const rt::ContextScope scope(primary_context());
  cu::check(cu::api().copy(&destination, exported.data, sizeof destination, stream), "copy");
  return stand_in::last_work();
}

TEST_CASE_METHOD(OnStandIn, "on_release runs after the work that reads the memory") {
  const HostStream lent;
  std::optional<StreamScope> scope;
  if (GENERATE(false, true)) scope.emplace(lent);
  const float memory[4] = {};
  stand_in::Work reader = 0;
  std::optional<bool> had_finished;
  {
    const Tensor x = borrow(memory, f32, {4},
                            {.device = "cuda", .on_release = [&] { had_finished = stand_in::is_finished(reader); }});
    const Tensor y = sin(x);
    reader = stand_in::last_work();
    CHECK(!stand_in::is_finished(reader));
  }
  CHECK(had_finished == std::optional(true));
}

TEST_CASE_METHOD(OnStandIn, "memory with no on_release is dropped without a wait") {
  const float memory[4] = {};
  const Tensor y = sin(borrow(memory, f32, {4}, {.device = "cuda"}));
  CHECK(!stand_in::is_finished(stand_in::last_work()));
}

TEST_CASE_METHOD(OnStandIn, "an imported tensor's deleter runs after the work that reads it") {
  bool had_finished = false;
  int64_t length = 4;
  DlpackVector vector{.data = new_managed_memory(16), .shape = &length, .context = &had_finished};
  vector.deleter = [](DlpackVector* self) {
    *static_cast<bool*>(self->context) = stand_in::is_finished(stand_in::last_work());
  };
  const Tensor y = sin(from_dlpack(vector.as_dlpack()));
  CHECK(had_finished);
}

TEST_CASE_METHOD(OnStandIn, "an exported block is used again only after its consumer's reads") {
  const HostStream consumer;
  DlpackVector* exported = DlpackVector::of(to_legacy_dlpack(sin(array({1.0, 2.0}))));
  const stand_in::Work read = queue_read(*exported, consumer);
  const int64_t bytes_before = counters().bytes_in_use;
  exported->deleter(exported);
  CHECK(stand_in::is_finished(read));
  CHECK(counters().bytes_in_use < bytes_before);
}

TEST_CASE_METHOD(OnStandIn, "memory that is handed back during a capture leaves the capture intact") {
  const HostStream lent, consumer;
  const StreamScope scope(lent);
  const float memory[4] = {};
  bool is_released = false;
  Tensor x = borrow(memory, f32, {4}, {.device = "cuda", .on_release = [&] { is_released = true; }});
  DlpackVector* first = DlpackVector::of(to_legacy_dlpack(sin(x)));
  DlpackVector* second = DlpackVector::of(to_legacy_dlpack(sin(x)));
  const stand_in::Work own_read = stand_in::last_work();
  const stand_in::Work consumers_read = queue_read(*first, consumer);
  const int64_t bytes_before = counters().bytes_in_use;
  {
    const Capture capture(lent);
    x = Tensor();
    CHECK(is_released);
    CHECK(stand_in::is_finished(own_read));
    first->deleter(first);
    CHECK(counters().bytes_in_use == bytes_before);
  }
  second->deleter(second);
  CHECK(stand_in::is_finished(consumers_read));
  constexpr int64_t smallest_block = 256;
  CHECK(counters().bytes_in_use == bytes_before - 2 * smallest_block);
}

TEST_CASE_METHOD(OnStandIn, "managed memory becomes a tensor on the GPU that it was allocated for") {
  const int gpu = GENERATE(0, 1);
  int64_t length = 4;
  DlpackVector vector{.data = new_managed_memory(16, gpu), .shape = &length};
  CHECK(from_dlpack(vector.as_dlpack()).device().index == gpu);
}

}  // namespace
}  // namespace tfc::test
