#include "runtime/threads/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/support/environment.h"
#include "runtime/support/fail.h"
#include "runtime/threads/threads.h"
#include "tfc/device.h"

namespace tfc {
namespace {

constexpr int most_threads = 1024;
/// Launches of one step follow each other closely, and waking a sleeper takes longer than most of them.
constexpr std::chrono::microseconds spin_time{200};
constexpr int64_t ranges_per_thread = 16;

std::atomic<int> chosen_thread_count{0};

/// Each caller posts its job in a slot and works on it. Workers spread evenly over the jobs that have ranges left, and
/// choose again whenever one comes or goes.
class ThreadPool {
 public:
  void run(int64_t count, int threads, FunctionRef<void(int64_t, int64_t)> body) {
    const std::optional<int> number = take_slot();
    if (!number) return body(0, count);
    Slot& slot = slots_[*number];
    const uint64_t bit = uint64_t{1} << *number;
    Job job{body, count, std::max<int64_t>(1, count / (ranges_per_thread * threads)), threads - 1};
    slot.job = &job;
    open_ |= bit;
    call_workers(threads - 1);
    while (job.run_one_range()) {
    }
    open_ &= ~bit;
    slot.job = nullptr;
    while (slot.visitors > 0) std::this_thread::yield();
    taken_ &= ~bit;
    if (job.error) std::rethrow_exception(job.error);
  }

 private:
  struct Job {
    FunctionRef<void(int64_t, int64_t)> body;
    int64_t count;
    int64_t step;
    int most_workers;
    std::atomic<int64_t> next{0};
    std::atomic<bool> failed{false};
    std::exception_ptr error{};

    /// False if none was left.
    bool run_one_range() {
      const int64_t first = next.fetch_add(step);
      if (first >= count) return false;
      try {
        body(first, std::min(first + step, count));
      } catch (...) {
        if (!failed.exchange(true)) error = std::current_exception();
        next = count;
      }
      return true;
    }
  };

  /// The caller withdraws its job and then waits for visitors to leave, so a job that a visitor sees stays alive.
  struct alignas(64) Slot {
    std::atomic<Job*> job{nullptr};
    std::atomic<int> visitors{0};
  };

  std::optional<int> take_slot() {
    uint64_t taken = taken_;
    while (taken != UINT64_MAX) {
      const int free = std::countr_one(taken);
      if (taken_.compare_exchange_weak(taken, taken | uint64_t{1} << free)) return free;
    }
    return std::nullopt;
  }

  /// Each caller keeps a core busy too.
  int cores_for_workers() const { return chosen_thread_count - std::popcount(taken_.load()); }

  void call_workers(int count) {
    if (cores_for_workers() <= 0) return;
    if (workers_ < count) start_workers(count);
    ++generation_;
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }

  void start_workers(int count) {
    const std::lock_guard lock(mutex_);
    // Fewer threads give the same result.
    while (workers_ < count && rt::start_background_thread([this, number = workers_.load()] { serve(number); }))
      ++workers_;
  }

  void await_generation_after(uint64_t seen) {
    const auto deadline = std::chrono::steady_clock::now() + spin_time;
    while (std::chrono::steady_clock::now() < deadline) {
      if (generation_ != seen) return;
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, [&] { return generation_ != seen; });
    --sleepers_;
  }

  /// Works on this worker's share of the `open` jobs, while just those are open. False if it has no share.
  bool help(int worker, uint64_t open) {
    // Worker w takes the job whose bit is the (w % jobs)-th set one.
    const int jobs = std::popcount(open);
    uint64_t later = open;
    for (int skipped = 0; skipped < worker % jobs; ++skipped) later &= later - 1;
    const int number = std::countr_zero(later);

    Slot& slot = slots_[number];
    ++slot.visitors;
    Job* job = slot.job;
    const bool is_needed = !job || worker / jobs < job->most_workers;
    while (job && is_needed && open_ == open)
      if (!job->run_one_range()) open_ &= ~(uint64_t{1} << number);
    --slot.visitors;
    return is_needed;
  }

  void serve(int worker) {
    for (uint64_t seen = 0;;) {
      await_generation_after(seen);
      seen = generation_;
      while (true) {
        const uint64_t open = open_;
        if (open == 0 || worker >= cores_for_workers()) break;
        if (!help(worker, open)) break;
      }
    }
  }

  std::array<Slot, 64> slots_;
  /// With a bit for each slot: those that callers hold, and those whose jobs may have ranges left.
  std::atomic<uint64_t> taken_{0}, open_{0};
  std::atomic<uint64_t> generation_{0};  ///< Rises with each new job. Idle workers wait for it to change.
  std::atomic<int> sleepers_{0};
  std::atomic<int> workers_{0};
  std::mutex mutex_;
  std::condition_variable wake_;
};

ThreadPool& pool() {
  // A forked child has none of its parent's threads, so it starts over.
  static ThreadPool* instance = [] {
    pthread_atfork(nullptr, nullptr, [] { instance = new ThreadPool; });
    return new ThreadPool;
  }();
  return *instance;
}

int thread_count_from_environment() {
  const std::optional<int64_t> count = number_from_environment("TFC_THREADS", 1, most_threads);
  return count ? static_cast<int>(*count) : rt::cpu_limit();
}

}  // namespace

int thread_count() {
  if (chosen_thread_count == 0) chosen_thread_count = thread_count_from_environment();
  return chosen_thread_count;
}

void set_thread_count(int count) {
  if (count < 1 || count > most_threads) fail("the thread count must be from 1 to {}, but is {}", most_threads, count);
  chosen_thread_count = count;
}

void rt::parallel_for(int64_t count, FunctionRef<void(int64_t, int64_t)> run) {
  const int threads = static_cast<int>(std::min<int64_t>(thread_count(), count));
  if (threads <= 1) return run(0, count);
  pool().run(count, threads, run);
}

}  // namespace tfc
