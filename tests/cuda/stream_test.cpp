// How tfc shares streams and contexts with its host program. A stream is "lent" when the host gives it to tfc to work
// on.

#include <optional>
#include <thread>

#include "stand_in_model.h"
#include "tests/cuda/fixture.h"

namespace tfc::test {
namespace {

using stand_in::is_ordered;
using stand_in::last_work;
using stand_in::stream_of;
using stand_in::Work;

tfc_model* open_on(cu::Stream stream) {
  const tfc_options options{.device_memory = true, .stream = stream};
  tfc_model* model = nullptr;
  REQUIRE(stand_in_model_open(&options, &model) == TFC_OK);
  return model;
}

tfc_status call_doubled(tfc_model* model) {
  alignas(64) static float x[4], result[4];
  return stand_in_model_doubled(model, 4, x, result);
}

void* stream_of_call(tfc_model* model) {
  REQUIRE(call_doubled(model) == TFC_OK);
  return stream_of(last_work());
}

/// For a long vector it has two launches, which tfc batches and, once they recur, replays as a CUDA graph.
auto several_launches() {
  return jit([](const Tensor& x) { return flip(x) - max(x); });
}

TEST_CASE_METHOD(OnStandIn, "a model's stream is not used after it is closed") {
  void* const own = stream_of(launch_one());
  Work on_lent = 0;
  {
    const HostStream lent;
    tfc_model* model = open_on(lent);
    CHECK(stream_of_call(model) == lent);
    on_lent = last_work();
    tfc_close(model);
  }
  const Work later = launch_one();
  CHECK(stream_of(later) == own);
  CHECK(is_ordered(on_lent, later));
}

TEST_CASE_METHOD(OnStandIn, "closing a model makes tfc use the latest stream that is still lent") {
  const HostStream chosen, first, second, third;
  const StreamScope scope(chosen);
  tfc_model* models[] = {open_on(first), open_on(second), open_on(third)};
  tfc_close(models[1]);
  CHECK(stream_of_call(models[0]) == third);
  tfc_close(models[2]);
  CHECK(stream_of_call(models[0]) == first);
  tfc_close(models[0]);
  CHECK(stream_of(launch_one()) == chosen);
}

TEST_CASE_METHOD(OnStandIn, "work stays in order across the per-thread streams of several threads") {
  const StreamScope scope(per_thread_stream);
  const Tensor x = sin(arange(1 << 18, f32));
  const auto function = several_launches();
  const int graphs_before = stand_in::calls("cuGraphLaunch");
  for (int round = 0; round < 8; ++round) {
    const Work before = last_work();
    std::jthread([&] { function(x); }).join();
    const Work elsewhere = last_work();
    CHECK(stream_of(elsewhere) != stream_of(before));
    CHECK(is_ordered(before, elsewhere));
    CHECK(is_ordered(elsewhere, launch_one()));
  }
  CHECK(stand_in::calls("cuGraphLaunch") > graphs_before);

  std::jthread(launch_one).join();
  const Work last = last_work();
  SECTION("and a wait covers them all") {
    synchronize();
    CHECK(stand_in::is_finished(last));
  }
  SECTION("and on to tfc's own stream") {
    use_own_stream();
    CHECK(is_ordered(last, launch_one()));
  }
  SECTION("and on to the reader of an export") {
    DlpackVector* exported = DlpackVector::of(to_legacy_dlpack(x));
    const rt::ContextScope context(primary_context());
    cu::api().copy(exported->data, exported->data, 4, per_thread_stream);
    CHECK(is_ordered(last, last_work()));
    exported->deleter(exported);
  }
}

TEST_CASE_METHOD(OnStandIn, "work for a stream that is being captured is refused, and none of it runs later") {
  const HostStream lent;
  const StreamScope scope(lent);
  const Tensor x = sin(arange(1 << 18, f32));
  const auto function = several_launches();
  function(x);
  tfc_model* model = open_on(lent);
  synchronize();
  const Work before = last_work();
  {
    const Capture capture(lent);
    const auto refusal = mentions("is being captured");
    CHECK_THROWS_WITH(function(x), refusal && mentions("stream_test.cpp"));
    CHECK_THROWS_WITH(cosh(broadcast_to(x, {3, 1 << 18})), refusal);
    CHECK_THROWS_WITH(x.to_vector<float>(), refusal);
    CHECK_THROWS_WITH(synchronize(), refusal);
    CHECK(call_doubled(model) == TFC_FAILED);
    CHECK_THAT(tfc_last_error(), refusal);
    tfc_close(model);
  }
  synchronize();
  CHECK(last_work() == before);
}

TEST_CASE_METHOD(OnStandIn, "a capture of another stream goes on beside tfc's work") {
  const HostStream captured;
  const StreamScope scope(captured);
  const Work before = launch_one();
  const Capture capture(captured);
  use_own_stream();
  // This compiles, loads, allocates and waits.
  sinh(arange(54321, f32)).to_vector<float>();
  CHECK(is_ordered(before, last_work()));
  CHECK(stand_in::is_finished(last_work()));
}

TEST_CASE_METHOD(OnStandIn, "a thread keeps the context that it had, or none") {
  const cu::Context context = GENERATE(false, true) ? primary_context(1) : nullptr;
  const rt::ContextScope scope(context);
  several_launches()(sin(arange(1 << 18, f32))).to_vector<float>();
  CHECK(current_context() == context);
}

TEST_CASE_METHOD(OnStandIn, "a warm call on tfc's own stream makes the context current once, and needs no event") {
  const Tensor x = sin(arange(1 << 18, f32));
  const auto function = several_launches();
  for (int i = 0; i < 10; ++i) function(x);
  const auto calls_of = [&](const char* name) {
    const int before = stand_in::calls(name);
    function(x);
    return stand_in::calls(name) - before;
  };
  CHECK(calls_of("cuGraphLaunch") == 1);
  CHECK(calls_of("cuCtxSetCurrent") == 2);  // The second restores the caller's.
  CHECK(calls_of("cuEventRecord") == 0);
  CHECK(calls_of("cuStreamIsCapturing") == 0);
}

}  // namespace
}  // namespace tfc::test
