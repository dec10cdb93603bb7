// The CPU back end, on kernels that are built by hand. Most results are compared with those of `sim`.

#include <cstdlib>
#include <thread>

#include "compiler/backend/math/expand.h"
#include "tests/compiler/kernels.h"
#include "tests/support/catch.h"

namespace tfc::test {
namespace {

using ir::Atomic;
using ir::Op;
using ir::Order;
using ir::Value;
using ir::Values;

Column counting(DType dtype, int64_t count) {
  return Column::of(dtype, count, [](int64_t i) { return static_cast<double>(i); });
}

void check_like_sim(const KernelBuilder& b, int64_t groups) {
  const Columns want = b.run_on_sim(groups);
  for (const cpu::Processor& processor : runnable_processors()) {
    CAPTURE(processor.name);
    CHECK(difference(b.run_on_cpu(groups, processor), want) == "");
  }
}

std::string llvm_text(const KernelBuilder& b) { return compile(b.kernel, cpu::host_processor(), cpu::Output::llvm); }

TEST_CASE("random kernels give on the CPU what they give on sim") {
  const char* setting = std::getenv("TFC_TEST_KERNELS");
  const int kernels = setting ? std::stoi(setting) : 30;
  constexpr int groups = 5;
  const std::vector<cpu::Processor> processors = runnable_processors();
  const std::pair<int, int> shapes[] = {{16, 16}, {8, 8}, {1, 1},   {64, 16}, {20, 8},
                                        {4, 4},   {5, 8}, {32, 32}, {3, 1},   {6, 2}};
  for (int seed = 0; seed < kernels; ++seed) {
    const auto [group_size, width] = shapes[seed % std::size(shapes)];
    const cpu::Processor& processor = processors[seed % processors.size()];
    CAPTURE(seed, processor.name);
    KernelBuilder b(group_size, width);
    build_random_kernel(b, groups, seed);
    CHECK(difference(b.run_on_cpu(groups, processor), b.run_on_sim(groups)) == "");
  }
}

TEST_CASE("the CPU's exact ops and casts agree with their definition") {
  for (int width : {1, 8}) {
    for (DType dtype : all_dtypes) {
      CAPTURE(width, name_of(dtype));
      KernelBuilder b(width, width);
      const auto is_exact = [](Op op) {
        return op == Op::fmod || !(math::is_library_function(op) || op == Op::rsqrt || op == Op::fma);
      };
      check_like_sim(b, build_all_ops(b, dtype, is_exact));
    }
  }
}

TEST_CASE("every half converts to f32 exactly, and the f32 values near it round to the nearest even half") {
  const DType half = GENERATE(f16, bf16);
  KernelBuilder b(8, 8);
  const Value i = b.global_id(), wide = b.cast(b.bitcast(b.cast(i, u16), half), f32);
  b.store(b.buffer(Column::zeros(f32, 1 << 16)), i, wide);
  // 0x1000 is half a unit in the last place of an f16, and 0x8000 of a bf16.
  for (int nudge : {1, 0xfff, 0x1000, 0x1001, 0x8000, 0x8001}) {
    const Value nudged = b.bitcast(b.with(Op::add, b.bitcast(wide, u32), nudge), f32);
    const Value near = b.select(b.apply(Op::eq, wide, wide), nudged, wide);
    b.store(b.buffer(Column::zeros(half, 1 << 16)), i, b.cast(near, half));
  }
  check_like_sim(b, 1 << 13);
}

TEST_CASE("regular accesses need no gather or scatter") {
  const int stride = GENERATE(1, -1, 2, 3, 4);
  const bool is_masked = GENERATE(false, true);
  KernelBuilder b(16, 16);
  const Value in = b.buffer(counting(f32, 400)), out = b.buffer(Column::zeros(f32, 400));
  const Value start = b.with(Op::add, b.times(b.global_id(), stride), 100);
  b.repeat(b.number(2), {start}, [&](Value round, const Values& index) {
    const Value mask = is_masked ? b.with(Op::lt, b.global_id(), 27) : b.truth(true);
    b.store(out, b.cast(index[0], i64), {b.plus(b.load(in, index[0], {mask}), b.load(in, round))}, {mask});
    return Values{b.with(Op::add, index[0], 32 * stride)};
  });
  CHECK_THAT(llvm_text(b), !mentions("gather") && !mentions("scatter"));
  check_like_sim(b, 2);
}

TEST_CASE("three neighbours are loaded and stored as whole vectors") {
  KernelBuilder b(8, 8);
  const Value in = b.buffer(counting(f32, 39)), out = b.buffer(Column::zeros(f32, 48));
  const Value index = b.times(b.global_id(), 3), mask = b.with(Op::lt, b.global_id(), 13);
  const Values point = b.load_wide(in, index, 3, {mask});
  b.store(out, index, {point[2], point[1], point[0]}, {mask});
  CHECK_THAT(llvm_text(b), !mentions("gather") && !mentions("scatter"));
  const Column want =
      Column::of(f32, 48, [](int64_t i) { return i < 39 ? static_cast<double>(i + 2 - i % 3 * 2) : 0; });
  for (const cpu::Processor& processor : runnable_processors())
    CHECK(difference({b.run_on_cpu(2, processor)[1]}, {want}) == "");
}

TEST_CASE("atomics on a group's memory take no lock") {
  KernelBuilder b(32, 8);
  const Value thread = b.id(Op::thread_id), bins = b.scratch(Op::group_buffer, i32, 32);
  b.store(bins, thread, b.number(0));
  b.barrier();
  b.atomic(Atomic::add, bins, b.with(Op::rem, b.global_id(), 5), thread, thread, {});
  b.barrier();
  b.store(b.buffer(Column::zeros(i32, 96)), b.global_id(), b.load(bins, thread));
  CHECK_THAT(llvm_text(b), !mentions("atomicrmw"));
  check_like_sim(b, 3);
}

TEST_CASE("atomics of every kind give the old value") {
  const DType dtype = GENERATE(bool_, i8, u16, i64, f16, bf16, f32, f64);
  KernelBuilder b(8, 8);
  const Value i = b.global_id(), value = b.load(b.buffer(counting(dtype, 16)), b.with(Op::bit_xor, i, 5));
  for (int code = 0; code <= static_cast<int>(Atomic::compare_exchange); ++code) {
    const auto what = static_cast<Atomic>(code);
    if (what != Atomic::exchange && what != Atomic::compare_exchange && !info(op_of(what)).takes(dtype)) continue;
    const Value old =
        b.atomic(what, b.buffer(counting(dtype, 16)), i, value, b.integer(dtype, 3), {b.with(Op::ne, i, 9)});
    b.store(b.buffer(Column::zeros(dtype, 16)), i, old);
  }
  check_like_sim(b, 2);
}

TEST_CASE("a group can wait for the one with the ticket before its own") {
  KernelBuilder b(16, 8);
  const Value tickets = b.buffer(Column::zeros(i32, 1)), totals = b.buffer(Column::zeros(i32, 500));
  const Value shared = b.scratch(Op::group_buffer, i32, 1), zero = b.number(0), one = b.number(1);
  const Value is_first_thread = b.with(Op::eq, b.id(Op::thread_id), 0);
  b.when(is_first_thread, [&] { b.store(shared, zero, b.atomic(Atomic::add, tickets, zero, one, one, {})); });
  b.barrier();
  const Value ticket = b.load(shared, zero);
  const Value before = b.loop(b.number(INT32_MAX), b.with(Op::ne, ticket, 0), {zero}, [&](Value, const Values&) {
    const Value seen = b.load(totals, ticket, {.offset = -1, .order = Order::acquire});
    return Values{b.with(Op::eq, seen, 0), seen};
  })[0];
  b.barrier();
  b.store(totals, ticket, {b.plus(before, one)}, {.mask = is_first_thread, .order = Order::release});
  CHECK(b.run_on_cpu(500)[1][499] == 500);
  check_like_sim(b, 500);
}

TEST_CASE("threads can choose between buffers") {
  KernelBuilder b(8, 8);
  const Value i = b.global_id(), is_odd = b.cast(b.with(Op::bit_and, i, 1), bool_), zero = b.number(0);
  const auto choose = [&](Value x, Value y) { return b.add({Op::select, b.type(x), {is_odd, x, y}}); };
  const Value first = b.scratch(Op::local_buffer, i32, 2), second = b.scratch(Op::local_buffer, i32, 2);
  b.store(first, zero, i);
  b.store(second, zero, b.times(i, 7));
  const Value out = choose(b.buffer(Column::zeros(i32, 16)), b.buffer(Column::zeros(i32, 16)));
  b.store(out, i, b.load(choose(first, second), zero));
  check_like_sim(b, 2);
}

TEST_CASE("the first failure stays in the status buffer") {
  KernelBuilder b(8, 8);
  const Value status = b.buffer(Column::zeros(i64, 4)), i = b.cast(b.global_id(), i64);
  const Value token = b.integer(i64, 9), has_failed = b.with(Op::eq, i, 11);
  for (int check : {4, 5})
    b.add({Op::fail, ir::Type::nothing(), {status, token, has_failed, b.number(check), i, b.times(i, 2)}});
  // The token, the first check's number, and its two values.
  CHECK(b.run_on_cpu(2)[0].bits == std::vector<Bits>{9, 4, 11, 22});
}

TEST_CASE("threads compile and load at once, and to the same bytes") {
  KernelBuilder b(8, 8);
  build_random_kernel(b, 1, 1);
  std::string objects[3];
  {
    std::vector<std::jthread> threads;
    for (std::string& object : objects) {
      threads.emplace_back([&] {
        object = compile(b.kernel, cpu::host_processor(), {}, "named");
        cpu::load(object, "named");
      });
    }
  }
  CHECK((objects[0] == objects[1] && objects[0] == objects[2]));
}

TEST_CASE("an unknown processor and a damaged object are errors") {
  CHECK_THROWS_WITH(cpu::find_processor("abacus"), mentions("'abacus' is no processor"));
  CHECK_THROWS_WITH(cpu::load("not an object"), mentions("cannot load a CPU kernel"));
  CHECK_THROWS_WITH(cpu::load(compile(ir::Kernel{}, cpu::host_processor()), "other"), mentions("other"));
}

}  // namespace
}  // namespace tfc::test
