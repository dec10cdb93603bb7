#include <algorithm>
#include <atomic>
#include <chrono>
#include <latch>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "runtime/threads/thread_pool.h"
#include "tests/support/test.h"

namespace tfc::test {
namespace {

class ThreadCountScope {
 public:
  explicit ThreadCountScope(int count) : outer_(thread_count()) { set_thread_count(count); }
  ~ThreadCountScope() { set_thread_count(outer_); }

 private:
  int outer_;
};

}  // namespace

TEST_CASE("callers at the same time each get their share of the threads") {
  const ThreadCountScope scope(6);
  // Each range waits for up to 200 ms until both jobs have had three threads, so that one thread cannot finish a job
  // alone.
  std::mutex mutex;
  std::set<std::thread::id> threads_of_job[2];
  std::latch both_started(2);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  std::atomic<bool> is_shared = false;
  const auto call = [&](int job) {
    std::once_flag first;
    rt::parallel_for(96, [&](int64_t, int64_t) {
      std::call_once(first, [&] { both_started.count_down(); });
      both_started.wait();
      {
        const std::lock_guard lock(mutex);
        threads_of_job[job].insert(std::this_thread::get_id());
        if (threads_of_job[0].size() >= 3 && threads_of_job[1].size() >= 3) is_shared = true;
      }
      const auto pause = std::min(deadline, std::chrono::steady_clock::now() + std::chrono::milliseconds(200));
      while (!is_shared && std::chrono::steady_clock::now() < pause) std::this_thread::yield();
    });
  };
  std::thread other(call, 1);
  call(0);
  other.join();
  CHECK(is_shared);
}

TEST_CASE("many callers' ranges each run once, and an exception reaches only its own caller") {
  const ThreadCountScope scope(8);
  std::atomic<int> faults = 0;
  const auto call = [&](bool throws) {
    for (int round = 0; round < 300; ++round) {
      std::vector<int> visits(1 + round % 70);
      try {
        rt::parallel_for(std::ssize(visits), [&](int64_t first, int64_t end) {
          for (int64_t i = first; i < end; ++i) ++visits[i];
          if (throws) throw Error("on purpose");
        });
        const bool each_ran_once = visits == std::vector<int>(visits.size(), 1);
        if (throws || !each_ran_once) ++faults;
      } catch (const Error&) {
        if (!throws) ++faults;
      }
    }
  };
  std::vector<std::thread> callers;
  for (int i = 0; i < 4; ++i) callers.emplace_back(call, i == 0);
  for (std::thread& caller : callers) caller.join();
  CHECK(faults == 0);
}

}  // namespace tfc::test
