#include "runtime/memory/memory_pool.h"

#include <chrono>
#include <cstdlib>
#include <set>
#include <thread>

#include "tests/support/test.h"

namespace tfc::test {

TEST_CASE("a pool gives back the blocks that no request has taken for a while") {
  std::set<void*> held;
  const auto acquire = [&](size_t bytes) {
    void* block = std::malloc(bytes);
    held.insert(block);
    return block;
  };
  const auto give_back = [&](void* block) {
    held.erase(block);
    std::free(block);
  };
  // The sleeps below outlast the first interval, and never the second, which is an hour.
  const auto sweep_interval = std::chrono::milliseconds(GENERATE(20, 3'600'000));
  rt::MemoryPool pool(acquire, give_back, sweep_interval);
  void* large = pool.allocate(1 << 20);
  void* small = pool.allocate(1000);
  pool.release(large, 1 << 20);
  for (int round = 0; round < 3; ++round) {
    pool.release(small, 1000);
    std::this_thread::sleep_for(std::chrono::milliseconds(40));
    REQUIRE(pool.allocate(1000) == small);
  }
  CHECK(held.contains(large) == (sweep_interval.count() > 20));
  pool.trim();
  CHECK(held == std::set{small});
  pool.release(small, 1000);
  CHECK(pool.trim() == 1024);  // The size class of 1000 bytes.
}

TEST_CASE("trim_memory gives back what is idle, and nothing that is in use") {
  ON_EACH_DEVICE();
  const Tensor kept = full({1000}, 7.0);
  full({1 << 20}, 1.0).to_vector<float>();
  CHECK(trim_memory() >= 4 << 20);
  CHECK(trim_memory() == 0);
  CHECK_EQUAL(kept, 7);
}

}  // namespace tfc::test
