// Hand-written kernels: `kernel`, with its group memory, barriers, atomics and subgroup ops.

#include "tests/support/test.h"

namespace tfc::test {
namespace {

/// What one group of `threads` writes to a vector with an element for each.
Tensor run_group(int threads, DType dtype, FunctionRef<Tensor(const Thread&)> body) {
  const Variable out = variable(zeros({threads}, dtype));
  kernel(1, threads, [&](const Thread& t) { out[t.thread] = body(t); });
  synchronize();
  return out;
}

}  // namespace

TEST_CASE("groups of two dimensions transpose tiles through group memory") {
  ON_EACH_DEVICE();
  const Tensor x = reshape(arange(37 * 21), {37, 21});
  const Variable out = variable(empty({21, 37}, i64));
  kernel(Shape{3, 2}, {16, 16}, [&](const Thread& t) {
    const Variable tile = group_buffer({16, 17}, i64);
    const Tensor top = t.group_index[0] * 16, left = t.group_index[1] * 16;
    const Tensor &i = t.thread_index[0], &j = t.thread_index[1];
    if_(top + i < 37 && left + j < 21, [&] { tile[{i, j}] = x[{top + i, left + j}]; });
    barrier();
    if_(left + i < 21 && top + j < 37, [&] { out[{left + i, top + j}] = tile[{j, i}]; });
  });
  CHECK_EQUAL(out.value(), x.T());
}

TEST_CASE("barriers work in a loop, and local buffers are a thread's own") {
  ON_EACH_DEVICE();
  const Tensor sums = run_group(100, i32, [](const Thread& t) -> Tensor {
    const Variable shared = group_buffer({100}, i32), own = local_buffer({3}, i32);
    for_(3, [&](const Tensor& k) { own[k] = t.thread * k; });
    shared[t.thread] = own[1];
    for_(7, [&](const Tensor& round) {
      barrier();
      const Tensor from = t.thread - (1 << round), earlier = where(from >= 0, shared[maximum(from, 0)], 0);
      barrier();
      shared[t.thread] = shared[t.thread] + earlier;
    });
    return shared[t.thread] + own[t.thread % 3];
  });
  CHECK_EQUAL(sums, cumsum(arange(100)) + arange(100) * (arange(100) % 3));
}

TEST_CASE("atomics combine every thread's value") {
  ON_EACH_DEVICE();
  for (const DType dtype : {i32, u64, f32, f64, i8, f16}) {
    CAPTURE(name_of(dtype));
    const Variable cells = variable(array({0, 50, 0}, dtype));
    kernel(3, 33, [&](const Thread& t) {
      atomic_add(cells, 0, 1);
      atomic_min(cells, 1, t.thread + 4);
      atomic_max(cells, 2, t.thread + t.group);
    });
    CHECK_EQUAL(cells.value(), array({99, 4, 34}, dtype));
  }
  const Variable bits = variable(array({255, 0, 0, 0, 0}, u32)), winners = variable(zeros({2}, i32));
  kernel(3, 5, [&](const Thread& t) {
    atomic_and(bits, 0, ~(1 << t.thread));
    atomic_or(bits, 1, 1 << t.thread);
    atomic_xor(bits, 2, 1 << t.thread);
    if_(atomic_exchange(bits, 3, 1) == 0, [&] { atomic_add(winners, 0, 1); });
    if_(atomic_cas(bits, 4, 0, 7) == 0, [&] { atomic_add(winners, 1, 1); });
  });
  CHECK_EQUAL(bits.value(), array({224, 31, 31, 1, 7}));
  CHECK_EQUAL(winners.value(), 1);
}

TEST_CASE("subgroups shuffle, vote, reduce and scan, also when the last is partial") {
  ON_EACH_DEVICE();
  const int lanes = target().subgroup_size, threads = 2 * lanes + 2;
  const Tensor thread = arange(threads), lane = thread % lanes, first = thread - lane;
  const Tensor members = minimum(threads - first, lanes);
  CHECK_EQUAL(run_group(threads, i32, [](const Thread& t) { return subgroup_shuffle(t.thread, t.lane ^ 1); }),
              thread ^ 1);
  CHECK_EQUAL(run_group(threads, u32, [](const Thread& t) { return subgroup_ballot(t.lane != 1); }),
              (1 << members) - 3);
  CHECK_EQUAL(run_group(threads, u32, [](const Thread& t) { return subgroup_match(t.thread >> 1); }), 3 << (lane & ~1));
  const auto match_high_bits = [](const Thread& t) {
    const Tensor pair = (t.thread >> 1).astype(i64), odd = (t.thread & 1).astype(i64);
    return subgroup_match((pair << 33) | (odd << 50), 50);
  };
  CHECK_EQUAL(run_group(threads, u32, match_high_bits), 3 << (lane & ~1));
  CHECK_EQUAL(run_group(threads, i32, [](const Thread& t) { return subgroup_reduce(t.thread, "max"); }),
              first + members - 1);
  CHECK_EQUAL(run_group(threads, f32, [](const Thread&) { return subgroup_scan(1.0); }), lane + 1);
}

TEST_CASE("a group may wait for one that took an earlier ticket") {
  ON_EACH_DEVICE();
  const Variable tickets = variable(zeros({1}, i32)), ready = variable(zeros({20}, i32)),
                 sums = variable(zeros({20}, i32));
  kernel(20, 1, [&](const Thread&) {
    const Tensor mine = atomic_add(tickets, 0, 1);
    while_([&] { return mine > 0 && load_acquire(ready, maximum(mine - 1, 0)) == 0; }, [] {});
    if_(mine > 0, [&] { sums[mine] = sums[mine - 1] + mine; });
    store_release(ready, mine, 1);
  });
  CHECK_EQUAL(sums.value(), cumsum(arange(20)));
}

TEST_CASE("wide accesses move whole chunks") {
  ON_EACH_DEVICE();
  const Tensor x = arange(161, f32)[slice(1)];
  const Variable out = variable(zeros({160}));
  const auto reverse_chunks = [&](const Thread& t) {
    const Tensors chunk = load_wide(x, t.thread, 4);
    store_wide(out, t.thread, {chunk.rbegin(), chunk.rend()});
  };
  kernel(1, 40, reverse_chunks);
  CHECK_EQUAL(out.value(), flatten(flip(reshape(x, {40, 4}), {.axis = 1})));
  const auto with_a_thread_too_many = [&] {
    kernel(1, 41, reverse_chunks);
    synchronize();
  };
  CHECK_THROWS_WITH(with_a_thread_too_many(), mentions("out of range"));
}

TEST_CASE("an access out of bounds is an error, and touches nothing") {
  ON_EACH_DEVICE();
  const Variable out = variable(zeros({2, 8}, i32));
  const auto overrun = [&] {
    kernel(1, 9, [&](const Thread& t) { out[{0, t.thread}] = 1; });
    synchronize();
  };
  CHECK_THROWS_WITH(overrun(), mentions("index 8 is out of range for size 8"));
  CHECK_THROWS_WITH(overrun(), mentions("kernel_test.cpp:" + std::to_string(__LINE__ - 4)));
  CHECK_EQUAL(out[1], 0);
}

TEST_CASE("kernels that cannot work are refused with their line") {
  ON_EACH_DEVICE();
  const auto divergent = [](const Thread& t) {
    if_(t.thread < 3, [] { barrier(); });
    return t.thread;
  };
  const int line = __LINE__ - 3;
  CHECK_THROWS_WITH(run_group(64, i32, divergent), mentions("kernel_test.cpp:" + std::to_string(line)));
  CHECK_THROWS_WITH(kernel(1, 1 << 20, [](const Thread&) {}), mentions("a group has at most"));
  const auto greedy = [] { kernel(1, 1, [](const Thread&) { group_buffer({1 << 24}, f32); }); };
  const int greedy_line = __LINE__ - 1;
  CHECK_THROWS_WITH(greedy(), mentions("kernel_test.cpp:" + std::to_string(greedy_line)) &&
                                  mentions("group buffers can take") && mentions("but need 67108864"));
  Tensor plain = zeros({4});
  CHECK_THROWS_WITH(kernel(1, 4, [&](const Thread& t) { plain[t.thread] = 1; }), mentions("only variables"));
  CHECK_THROWS_WITH(barrier(), mentions("inside a kernel"));
}

TEST_CASE("sim finds races, unwritten reads and deadlocks") {
  const DeviceScope sim("sim");
  const auto no_barrier = [](const Thread& t) -> Tensor {
    const Variable shared = group_buffer({64}, i32);
    shared[t.thread] = 0;
    barrier();
    shared[t.thread] = t.thread;
    return shared[63 - t.thread];
  };
  CHECK_THROWS_WITH(run_group(64, i32, no_barrier), mentions("race"));
  CHECK_THROWS_WITH(run_group(64, i32, [](const Thread& t) -> Tensor { return group_buffer({64}, i32)[t.thread]; }),
                    mentions("nothing has been written"));
  const Variable flag = variable(zeros({1}, i32));
  const auto waits_forever = [&](const Thread& t) {
    while_([&] { return load_acquire(flag, 0) == 0; }, [] {});
    store_release(flag, 0, 1);
    return t.thread;
  };
  CHECK_THROWS_WITH(run_group(2, i32, waits_forever), mentions("deadlock"));
}

}  // namespace tfc::test
