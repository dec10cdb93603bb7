// A host program that uses tfc at awkward times and in awkward states. Its argument names one, and test_host.py checks
// what it prints and how it ends.

#include <pthread.h>
#include <unistd.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#else
#include <fpu_control.h>
#endif

#include <atomic>
#include <bit>
#include <cfenv>
#include <csignal>
#include <iostream>
#include <map>
#include <thread>

#include "tfc/script.h"
#include "tfc/tfc.h"

namespace {

using namespace tfc;

/// Compiles a kernel that is new for each `factor`, and runs it on all threads.
void compute(int factor) {
  const auto total = jit([=](const Tensor& x) { return sum(matmul(x, x) * factor); });
  const double want = 300.0 * 300 * 300 * factor;
  std::cout << (total(ones({300, 300}, f64)).item<double>() == want ? "ok\n" : "wrong\n");
}

/// Calls `use` from its destructor.
struct LastUse {
  void (*use)() = nullptr;

  ~LastUse() {
    if (use) use();
  }
};
LastUse at_exit;

void in_static_destructor() {
  std::ios::sync_with_stdio(false);  // The stream's own destructor must still flush it.
  compute(1);
  Script("f.tfc").call("f", {2});
  at_exit.use = [] {
    compute(1);
    compute(3);
    std::cout << Script("f.tfc").call("f", {2})[0] << '\n';
  };
}

void in_thread_local_destructor() {
  std::thread([] {
    thread_local const LastUse at_threads_end{[] {
      region("last", [] { compute(2); });
      std::cout << Script("f.tfc").call("f", {2})[0] << '\n';
    }};
    region("a name that is too long for the small-string buffer", [] { compute(1); });
    Script("f.tfc").call("f", {2});
  }).join();
}

void exit_while_compiling() {
  static std::atomic<int> rounds = 0;
  std::thread([] {
    for (int k = 2;; ++k) {
      jit([=](const Tensor& x) { return cumsum(tanh(x * k)); })(ones({999}));
      ++rounds;
    }
  }).detach();
  while (rounds == 0) std::this_thread::yield();
  // The other thread compiles several more kernels between the last destructor of any library and the end.
  at_exit.use = [] {
    const int first = rounds;
    while (rounds < first + 3) std::this_thread::yield();
    std::cout << "ok\n";
  };
}

void on_small_stack() {
  const auto run = [](void*) -> void* {
    const auto chain = [](Tensor x) {
      for (int i = 0; i < 300; ++i) x = x * 0.5 + roll(x, 300) * 0.5;
      return sum(x);
    };
    std::cout << jit(grad(chain))(ones({300}))[0] << '\n';
    try {
      Script("f.tfc").call("deep", {900});
    } catch (const Error& error) {
      std::cout << error.message() << '\n';
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{128} << 10);
  pthread_t thread{};
  pthread_create(&thread, &attributes, run, nullptr);
  pthread_join(thread, nullptr);
}

/// A host that waits for a signal blocks it in its own threads. A worker that did not would end the process.
void waiting_for_signal() {
  set_thread_count(4);
  compute(1);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  kill(getpid(), SIGTERM);
  compute(2);
  int taken = 0;
  sigwait(&signals, &taken);
  std::cout << (taken == SIGTERM ? "ok\n" : "wrong\n");
}

#ifdef __x86_64__
constexpr unsigned flushes_results_and_operands = 0x8040;  // MXCSR's FTZ and DAZ.
unsigned vector_mode() { return _mm_getcsr() & ~_MM_EXCEPT_MASK; }
void set_vector_mode(unsigned mode) { _mm_setcsr(mode); }
#else
constexpr unsigned flushes_results_and_operands = 1 << 24;  // FPCR's FZ.
unsigned vector_mode() {
  uint64_t mode = 0;
  _FPU_GETCW(mode);
  return mode;
}
void set_vector_mode(uint64_t mode) { _FPU_SETCW(mode); }
#endif

/// Results that any other floating-point mode would change: folded while tracing, computed by kernels, and converted on
/// the host.
void print_delicate_results() {
  const unsigned mode = vector_mode();
  const int rounding = std::fegetround();
  const Tensor wide = arange(1 << 20, f32) + 1;
  const Tensors results{
      jit([](const Tensor& x) { return x * exp(-30 * Tensor(x.size(0)).astype(f32)); })(full({3}, 1e30, f32)),
      sum(bitcast(1e-38 / wide, i32)),
      sum(bitcast(exp(1 / wide), i32)),
      full({1}, 1e-40F, f32),
      Tensor(1.0) / 3,
      arange(0, 1, 0.1),
      log(array({0.0, -1.0})) / 0,
      exp(Tensor(1000.0)),
      Script("f.tfc").call("third", {})[0]};
  for (const Tensor& x : results) std::cout << to_string(x) << to_string(bitcast(x.astype(f64), i64)) << '\n';
  const auto narrowed = full({}, 1e-40, f64).item<float>();
  std::cout << std::bit_cast<uint32_t>(narrowed) << '\n';
  std::cout << (vector_mode() == mode && std::fegetround() == rounding ? "kept\n" : "changed\n");
}

void with_flush_to_zero() {
  set_vector_mode(vector_mode() | flushes_results_and_operands);
  print_delicate_results();
}

void rounding_upward() {
  std::fesetround(FE_UPWARD);
  print_delicate_results();
}

void with_traps() {
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW);
  print_delicate_results();
}

}  // namespace

int main(int, char** words) {
  const std::map<std::string, void (*)()> cases{{"static", in_static_destructor},
                                                {"thread_local", in_thread_local_destructor},
                                                {"exit", exit_while_compiling},
                                                {"stack", on_small_stack},
                                                {"signal", waiting_for_signal},
                                                {"standard", print_delicate_results},
                                                {"flush", with_flush_to_zero},
                                                {"upward", rounding_upward},
                                                {"traps", with_traps}};
  cases.at(words[1])();
}
