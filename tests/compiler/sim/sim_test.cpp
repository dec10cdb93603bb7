// The faults that `sim` must report. These kernels are wrong on purpose, and many are run beside a correct form.

#include "compiler/sim/sim.h"

#include "runtime/memory/array.h"
#include "tests/compiler/kernels.h"
#include "tests/support/catch.h"

namespace tfc::test {
namespace {

using ir::Atomic;
using ir::Op;
using ir::Order;
using ir::Value;
using ir::Values;

struct Fixture {
  KernelBuilder b{64, 32};
  Value out = b.buffer(Column::zeros(i32, 256));
  Value thread = b.id(Op::thread_id), global = b.global_id(), zero = b.number(0), one = b.number(1);
  Value is_first_thread = b.with(Op::eq, thread, 0);

  void wait_until_set(Value flags, Value index, Value go, Order order) {
    b.loop(b.number(INT32_MAX), go, {},
           [&](Value, const Values&) { return Values{b.with(Op::eq, b.load(flags, index, {.order = order}), 0)}; });
  }
};

TEST_CASE_METHOD(Fixture, "sim finds two groups that write one element") {
  const CallSite at({"user.tfc", 12});
  b.store(out, thread, global);
  CHECK(b.run_on_sim(1)[0][63] == 63);
  CHECK_THROWS_WITH(b.run_on_sim(2), mentions("user.tfc:12") && mentions("race"));
}

TEST_CASE_METHOD(Fixture, "sim refuses a kernel that exceeds the group memory") {
  b.scratch(Op::group_buffer, i32, 250);  // Rounded up to 1008 bytes.
  {
    const CallSite at({"user.tfc", 12});
    b.scratch(Op::group_buffer, f64, 2);
  }
  b.scratch(Op::group_buffer, u8, 16);
  CHECK_NOTHROW(sim::load(b.kernel, 1040));
  CHECK_THROWS_WITH(sim::load(b.kernel, 1023),
                    mentions("user.tfc:12") && mentions("needs 1040 bytes") && mentions("at most 1023"));
}

TEST_CASE_METHOD(Fixture, "sim finds a missing barrier") {
  // Each thread reads what the thread `distance` away wrote. Op::param stands for no barrier.
  const auto [distance, barrier, is_right] = GENERATE(table<int, Op, bool>({{1, Op::subgroup_barrier, true},
                                                                            {32, Op::barrier, true},
                                                                            {32, Op::subgroup_barrier, false},
                                                                            {1, Op::param, false}}));
  const Value shared = b.scratch(Op::group_buffer, i32, 64);
  b.store(shared, thread, zero);
  b.barrier();
  b.store(shared, thread, thread);
  if (barrier != Op::param) b.barrier(barrier);
  b.store(out, global, b.load(shared, b.with(Op::bit_xor, thread, distance)));
  if (is_right) {
    CHECK(b.run_on_sim(4)[0][64] == distance);
  } else {
    CHECK_THROWS_WITH(b.run_on_sim(4), mentions("race"));
  }
}

TEST_CASE_METHOD(Fixture, "sim needs a release and an acquire to hand data to another group") {
  const Order release = GENERATE(Order::release, Order::relaxed), acquire = GENERATE(Order::acquire, Order::relaxed);
  const Value flags = b.buffer(Column::zeros(i32, 64)), tickets = b.buffer(Column::zeros(i32, 1));
  b.when(is_first_thread, [&] {
    const Value ticket = b.atomic(Atomic::add, tickets, zero, one, one, {}), next = b.plus(ticket, one);
    wait_until_set(flags, ticket, b.with(Op::ne, ticket, 0), acquire);
    b.store(out, next, b.plus(b.load(out, ticket), one));
    b.store(flags, next, {one}, {.order = release});
  });
  if (release == Order::release && acquire == Order::acquire) {
    CHECK(b.run_on_sim(40)[0][40] == 40);
  } else {
    CHECK_THROWS_WITH(b.run_on_sim(40), mentions("race"));
  }
}

TEST_CASE_METHOD(Fixture, "sim finds a wait for a group that may not have started") {
  const Value group = b.id(Op::group_id);
  b.when(is_first_thread, [&] {
    wait_until_set(out, group, b.with(Op::ne, group, 0), Order::acquire);
    b.store(out, group, {one}, {.offset = 1, .order = Order::release});
  });
  CHECK_THROWS_WITH(b.run_on_sim(100), mentions("deadlock"));
}

TEST_CASE_METHOD(Fixture, "sim finds a read of unwritten memory") {
  const Value scratch = b.scratch(GENERATE(Op::group_buffer, Op::local_buffer), i32, 64);
  b.store(scratch, thread, {one}, {b.with(Op::ne, thread, 40)});
  b.store(out, global, b.load(scratch, thread));
  CHECK_THROWS_WITH(b.run_on_sim(1), mentions("thread 40 of group 0 reads element 40") && mentions("nothing has been"));
}

TEST_CASE_METHOD(Fixture, "sim finds an access out of bounds") {
  const int offset = GENERATE(-1, 1);
  b.store(out, global, {one}, {.offset = offset});
  CHECK_THROWS_WITH(b.run_on_sim(4),
                    mentions(offset < 0 ? "element -1 " : "element 256 ") && mentions("out of bounds"));
}

TEST_CASE_METHOD(Fixture, "sim finds a misaligned wide access") {
  b.load_wide(out, b.times(thread, 2), 4, {});
  CHECK_THROWS_WITH(b.run_on_sim(1), mentions("misaligned"));
}

TEST_CASE_METHOD(Fixture, "sim finds a barrier that some threads miss") {
  b.when(b.with(Op::lt, thread, GENERATE(5, 32)), [&] { b.barrier(); });
  CHECK_THROWS_WITH(b.run_on_sim(1), mentions("not all threads"));
}

TEST_CASE_METHOD(Fixture, "sim finds a false claim that buffers are disjoint") {
  b.store(out, thread, b.load(b.buffer(Column::zeros(i32, 64)), thread));
  const rt::Storage both(sim::driver(), 256);
  sim::driver().zero(both.data(), 256);
  const std::vector<uint64_t> arguments(2, reinterpret_cast<uint64_t>(both.data()));
  const auto run_in_place = [&] { sim::driver().launch(*sim::load(b.kernel, 0), 1, 0, arguments); };
  CHECK_NOTHROW(run_in_place());
  b.kernel.is_disjoint = true;
  CHECK(b.run_on_sim(1)[0][63] == 0);
  CHECK_THROWS_WITH(run_in_place(), mentions("claims to be disjoint"));
}

TEST_CASE_METHOD(Fixture, "sim's atomics do not race with each other, but with a plain read") {
  b.atomic(Atomic::add, out, zero, one, one, {});
  CHECK(b.run_on_sim(10)[0][0] == 640);
  b.load(out, zero);
  CHECK_THROWS_WITH(b.run_on_sim(10), mentions("race"));
}

}  // namespace
}  // namespace tfc::test
