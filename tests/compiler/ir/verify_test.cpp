#include "compiler/ir/verify.h"

#include "compiler/ir/text.h"
#include "tests/compiler/kernels.h"
#include "tests/support/catch.h"

namespace tfc::test {
namespace {

using namespace ir;

TEST_CASE("the verifier names what a graph's node lacks") {
  const auto verify_body = [](const std::string& body) {
    parse_graph(
        "graph version 1 symbol s0 from 0 to 9 typical 1 { |%0: f32[2, 3], %1: i32[s0], %2: bool, %3: i32[4]| " + body +
        "}");
  };
  CHECK_NOTHROW(verify_body("%4: i32[4] = add(%1, %3);"));
  const std::pair<const char*, const char*> faults[] = {
      {"%4: f32[2, 3] = add(%0, %1);", "add(f32[2, 3], i32[s0]) -> f32[2, 3], needs operands of one dtype"},
      {"%4: i32[4] = exp(%3);", "one dtype that it accepts"},
      {"%4: i32[4] = quot(%3, %3);", "to be in a kernel"},
      {"%4: f32[2, 3] = neg(%0, %0);", "another number of operands"},
      {"%4: f32[5] = reshape(%0);", "as many elements"},
      {"%4: f32[3, 2] = transpose(%0) <1, 1>;", "a permutation"},
      {"%4: f32[4, 3] = broadcast(%0);", "only sizes of 1"},
      {"%4: f32[2, 2] = contract(%0, %0) <0>;", "a second operand"},
      {"%4: f32[4, 3] = gather(%0, %2, %3) <1, 0>;", "a check that exists"},
      {"(%4: i32[4]) = cond(%2) { yield(%3) } { yield(%2) };", "results of (bool)"},
      {"cond(%2) { %4: i32[4] = neg(%3); } {}; %5: i32[4] = neg(%4);", "in scope"},
      {"(%4: i32) = reduce(%3, %2) <add>;", "identities"},
  };
  for (const auto& [body, message] : faults) CHECK_THROWS_WITH(verify_body(body), mentions(message));
}

TEST_CASE("the verifier names what a kernel's node lacks") {
  const auto verify_body = [](const std::string& body) {
    parse_kernel("kernel version 1 group 8 subgroup 8 occupancy 0 { |%0: *f16, %1: i32, %2: bool, %3: f16| " + body +
                 "}");
  };
  CHECK_NOTHROW(verify_body("store(%0, %1, %2, %3);"));
  CHECK_THROWS_WITH(verify_body("store(%0, %1, %2, %1);"), mentions("a value of (f16)"));
  CHECK_THROWS_WITH(verify_body("store(%0, %2, %2, %3);"), mentions("an i32 or i64 index"));
  CHECK_THROWS_WITH(verify_body("%4: f16 = add(%3, %3);"), mentions("halves"));
  CHECK_THROWS_WITH(verify_body("%4: i32[2] = broadcast(%1);"), mentions("scalar or buffer"));
}

TEST_CASE("a barrier needs control flow that is the same in its whole group") {
  KernelBuilder b(64, 32);
  const Value memory = b.buffer(Column::zeros(i32, 64)), zero = b.number(0), thread = b.id(Op::thread_id);
  const Value own = b.load(memory, thread);
  // Puts a barrier in a loop of `limit` rounds, and checks the kernel.
  const auto check_in_loop = [&](Value limit, Op op) {
    const CallSite at({"user.tfc", 7});
    b.repeat(limit, {}, [&](Value, const Values&) {
      b.barrier(op);
      return Values{};
    });
    check_barriers(b.kernel);
  };

  SECTION("uniform values") {
    for (Value limit : {b.id(Op::group_id), b.load(memory, zero), b.load(b.scratch(Op::group_buffer, i32, 1), zero)})
      CHECK_NOTHROW(check_in_loop(limit, Op::barrier));
  }
  SECTION("values that are uniform in a subgroup") {
    const Value limits[] = {b.id(Op::subgroup_id), b.shuffle(own, zero), b.cast(b.ballot(b.cast(own, bool_)), i32)};
    const Value limit = limits[GENERATE(0, 1, 2)];
    CHECK_NOTHROW(check_in_loop(limit, Op::subgroup_barrier));
    CHECK_THROWS_WITH(check_in_loop(limit, Op::barrier), mentions("user.tfc:7") && mentions("of a group must reach"));
  }
  SECTION("values that vary") {
    const auto shift = [&](Value, const Values& carries) { return Values{carries[1], own}; };
    const auto count = [&](Value round, const Values&) { return Values{round}; };
    const Value limits[] = {thread, b.load(b.scratch(Op::local_buffer, i32, 1), zero),
                            b.atomic(Atomic::add, memory, zero, zero, zero, {}),
                            b.repeat(b.number(2), {zero, zero}, shift)[0], b.repeat(own, {zero}, count)[0]};
    CHECK_THROWS_WITH(check_in_loop(limits[GENERATE(range(0, 5))], Op::subgroup_barrier), mentions("of a subgroup"));
  }
}

}  // namespace
}  // namespace tfc::test
