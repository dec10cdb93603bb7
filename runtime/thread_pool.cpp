#include "runtime/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "runtime/fail.h"
#include "runtime/threads.h"
#include "tfc/device.h"

namespace tfc {
namespace {

constexpr int most_threads = 1024;
/// Launches of one step follow each other closely, and waking a sleeper takes longer than most of them.
constexpr std::chrono::microseconds spin_time{200};
constexpr int64_t ranges_per_thread = 16;

std::atomic<int> chosen_thread_count{0};

class ThreadPool {
 public:
  void run(int64_t count, int threads, FunctionRef<void(int64_t, int64_t)> body) {
    if (taken_.exchange(true, std::memory_order_acquire)) return body(0, count);
    start_workers(threads - 1);
    Job job{body, count, std::max<int64_t>(1, count / (ranges_per_thread * threads)), threads - 1};
    job_ = &job;
    ++generation_;
    if (sleepers_ > 0) {
      const std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    work_on(job);
    job_ = nullptr;
    while (visitors_ > 0) std::this_thread::yield();
    taken_.store(false, std::memory_order_release);
    if (job.error) std::rethrow_exception(job.error);
  }

 private:
  struct Job {
    FunctionRef<void(int64_t, int64_t)> body;
    int64_t count;
    int64_t step;
    int workers;
    std::atomic<int64_t> next{0};
    std::atomic<bool> failed{false};
    std::exception_ptr error{};
  };

  static void work_on(Job& job) {
    try {
      for (int64_t first = 0; (first = job.next.fetch_add(job.step)) < job.count;)
        job.body(first, std::min(first + job.step, job.count));
    } catch (...) {
      if (!job.failed.exchange(true)) job.error = std::current_exception();
    }
  }

  void start_workers(int count) {
    // Fewer threads give the same result.
    while (workers_ < count && rt::start_background_thread([this, number = workers_] { serve(number); })) ++workers_;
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

  void serve(int number) {
    for (uint64_t seen = 0;;) {
      await_generation_after(seen);
      seen = generation_;
      // The caller withdraws its job and then waits for visitors to leave, so a job seen here stays alive.
      ++visitors_;
      if (Job* job = job_; job && number < job->workers) work_on(*job);
      --visitors_;
    }
  }

  std::atomic<bool> taken_{false};
  std::atomic<Job*> job_{nullptr};
  std::atomic<uint64_t> generation_{0};
  std::atomic<int> visitors_{0};
  std::atomic<int> sleepers_{0};
  int workers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

ThreadPool& pool() {
  // A forked child has none of its parent's threads, so it starts over.
  static ThreadPool* instance = (pthread_atfork(nullptr, nullptr, [] { instance = new ThreadPool; }), new ThreadPool);
  return *instance;
}

int thread_count_from_environment() {
  const char* text = std::getenv("TFC_THREADS");
  if (!text || !*text) return rt::cpu_limit();
  char* rest = nullptr;
  const long count = std::strtol(text, &rest, 10);
  if (*rest || count < 1 || count > most_threads)
    fail("TFC_THREADS must be a number from 1 to {}, but is '{}'", most_threads, text);
  return static_cast<int>(count);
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
