#include "runtime/threads/threads.h"

#include <pthread.h>

#include <csignal>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include "runtime/support/fail.h"

namespace tfc::rt {
namespace {

/// Of tfc's own threads. It is Linux's default, which `ulimit -s` may have lowered.
constexpr size_t own_stack_bytes = size_t{8} << 20;
constexpr size_t ample_stack_bytes = size_t{2} << 20;

/// Faults belong to the thread that caused them, and a profiler's timer to the thread that used the time.
sigset_t hosts_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) sigdelset(&signals, own);
  return signals;
}

std::optional<pthread_t> start_thread(std::function<void()> body) {
  const auto run = [](void* given) -> void* {
    const std::unique_ptr<std::function<void()>> own(static_cast<std::function<void()>*>(given));
    const detail::StandardFloatMode mode;
    (*own)();
    return nullptr;
  };
  auto* given = new std::function<void()>(std::move(body));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, own_stack_bytes);

  pthread_t thread{};
  int status = 0;
  // Were the thread to block signals itself, one could reach it first.
  without_signals([&] { status = pthread_create(&thread, &attributes, run, given); });
  pthread_attr_destroy(&attributes);
  if (status == 0) return thread;
  delete given;
  return std::nullopt;
}

struct StackBounds {
  uintptr_t lowest = 0;
  size_t bytes = 0;
};

StackBounds own_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(lowest), bytes};
}

}  // namespace

void without_signals(FunctionRef<void()> body) {
  struct SavedMask {
    sigset_t signals;
    ~SavedMask() { pthread_sigmask(SIG_SETMASK, &signals, nullptr); }
  } saved{};
  const sigset_t blocked = hosts_signals();
  pthread_sigmask(SIG_BLOCK, &blocked, &saved.signals);
  body();
}

bool start_background_thread(std::function<void()> body) {
  const std::optional<pthread_t> thread = start_thread(std::move(body));
  if (thread) pthread_detach(*thread);
  return thread.has_value();
}

std::optional<size_t> stack_left() {
  thread_local const StackBounds stack = own_stack();
  const size_t left = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - stack.lowest;
  return left < stack.bytes ? std::optional(left) : std::nullopt;
}

void with_ample_stack(FunctionRef<void()> body) {
  if (stack_left().value_or(0) >= ample_stack_bytes) return body();
  std::exception_ptr error;
  const std::optional<pthread_t> thread = start_thread([&, where = CallSite::current()] {
    const CallSite site(where);
    try {
      body();
    } catch (...) {
      error = std::current_exception();
    }
  });
  if (!thread) fail("this thread has too little stack to compile on, and no other thread can be started");
  pthread_join(*thread, nullptr);
  if (error) std::rethrow_exception(error);
}

}  // namespace tfc::rt
