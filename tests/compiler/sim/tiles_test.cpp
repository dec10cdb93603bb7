// `sim` on asynchronous copies and tensor cores. These kernels leave out a wait or a fence on purpose, each beside its
// correct form. A real GPU would usually hide the mistake.

#include "compiler/ir/tile_ops.h"
#include "tests/compiler/kernels.h"
#include "tests/support/catch.h"

namespace tfc::test {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

struct TileFixture {
  static constexpr int tile_words = ir::panel_lines * ir::line_words;

  KernelBuilder b{256, 32};
  Value out = b.buffer(Column::zeros(f32, 256));
  Value source = b.buffer(Column::of(bf16, int64_t{2} * tile_words, [](int64_t) { return 1.0; }));
  Value tile = b.scratch(Op::group_buffer, u32, tile_words), mbarriers = b.scratch(Op::group_buffer, u64, 2);
  Value thread = b.id(Op::thread_id), zero = b.number(0), yes = b.truth(true);

  void effect(Op op, Values operands = {}, std::vector<int64_t> attributes = {}) {
    b.add({op, ir::Type::nothing(), std::move(operands), std::move(attributes)});
  }
  /// Shares the copy of the whole tile among `threads` threads, in chunks of 16 bytes. `own` numbers them from 0.
  void start_copies(Value own, int threads) {
    for (int first = 0; first < tile_words / 4; first += threads) {
      const Value chunk = b.with(Op::add, own, first);
      effect(Op::copy_async, {tile, b.times(chunk, 4), yes, source, b.times(chunk, 8)}, {0});
    }
  }
  /// The tile holds ones, so each sum is the depth, 64.
  void multiply_tile_by_itself() {
    const Values zeros(32, b.real(f32, 0));
    const auto fields = static_cast<int64_t>(bf16);
    const Values sums = b.add(
        {.op = Op::warpgroup_mma, .args = ir::joined({tile, zero, zero}, zeros), .ints = {fields, fields, 1, 1, 64}},
        b.types(zeros));
    b.store(out, thread, sums[31]);
  }
  /// Expects an error that mentions `problem`, or the right result if that is empty.
  void check(const std::string& problem) const {
    if (problem.empty()) {
      CHECK(b.run_on_sim(1)[0][127] == 64);
    } else {
      CHECK_THROWS_WITH(b.run_on_sim(1), mentions(problem));
    }
  }
};

TEST_CASE_METHOD(TileFixture, "sim finds a copy that is used too early") {
  const auto [left_out, problem] = GENERATE(table<std::string, std::string>({{"", ""},
                                                                             {"commit", "nothing has waited"},
                                                                             {"wait", "nothing has waited"},
                                                                             {"last batch", "nothing has waited"},
                                                                             {"fence", "no proxy fence"},
                                                                             {"barrier", "race"}}));
  CAPTURE(left_out);
  start_copies(thread, 256);
  if (left_out != "commit") effect(Op::commit_copies);
  if (left_out != "wait") effect(Op::wait_copies, {}, {left_out == "last batch"});
  if (left_out != "fence") effect(Op::proxy_fence);
  if (left_out != "barrier") b.barrier();
  multiply_tile_by_itself();
  if (left_out == "barrier") {
    CHECK_THROWS_WITH(b.run_on_sim(1), mentions("race") || mentions("nothing has"));
  } else {
    check(problem);
  }
}

TEST_CASE_METHOD(TileFixture, "sim follows a stage from its producer to its consumer and back") {
  const auto [mistake, problem] = GENERATE(table<std::string, std::string>({{"", ""},
                                                                            {"no tracking", "nothing has waited"},
                                                                            {"no fence", "no proxy fence"},
                                                                            {"early release", "race"},
                                                                            {"too many arrivals", "deadlock"}}));
  CAPTURE(mistake);
  // The indices of the two mbarriers. Threads 0 to 127 consume, and the other 128 produce.
  const Value filled = zero, emptied = b.number(1);
  effect(Op::mbarrier_init, {mbarriers, thread, b.with(Op::lt, thread, 2)},
         {mistake == "too many arrivals" ? 129 : 128});
  b.barrier();
  const auto produce = [&] {
    for (const bool is_odd : {true, false}) {
      effect(Op::mbarrier_wait, {mbarriers, emptied, b.truth(is_odd)});
      start_copies(b.with(Op::sub, thread, 128), 128);
      if (mistake != "no tracking") effect(Op::mbarrier_track, {mbarriers, filled, yes});
      effect(Op::mbarrier_arrive, {mbarriers, filled, yes});
    }
    return Values{};
  };
  const auto consume = [&, wrong = mistake] {
    for (const bool is_odd : {false, true}) {
      effect(Op::mbarrier_wait, {mbarriers, filled, b.truth(is_odd)});
      if (wrong != "no fence") effect(Op::proxy_fence);
      if (wrong == "early release") effect(Op::mbarrier_arrive, {mbarriers, emptied, yes});
      multiply_tile_by_itself();
      if (wrong != "early release") effect(Op::mbarrier_arrive, {mbarriers, emptied, yes});
    }
    return Values{};
  };
  b.cond(b.with(Op::lt, thread, 128), consume, produce);
  if (mistake == "early release") {
    CHECK_THROWS_WITH(b.run_on_sim(1), mentions("race") || mentions("nothing has waited"));
  } else {
    check(problem);
  }
}

TEST_CASE_METHOD(TileFixture, "sim finds an mbarrier that is used before all know that it is initialised") {
  effect(Op::mbarrier_init, {mbarriers, zero, b.with(Op::eq, thread, 0)}, {256});
  effect(Op::mbarrier_arrive, {mbarriers, zero, yes});
  CHECK_THROWS_WITH(b.run_on_sim(1), mentions("race") || mentions("not been initialised"));
}

}  // namespace
}  // namespace tfc::test
