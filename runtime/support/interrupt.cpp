#include "runtime/support/interrupt.h"

#include <atomic>
#include <utility>

#include "runtime/support/fail.h"

namespace tfc::rt {
namespace {

std::atomic<bool> is_interrupted{false};
thread_local void (*thread_poll)() = nullptr;

}  // namespace

void set_interrupted(bool interrupted) { is_interrupted = interrupted; }

void throw_if_interrupted() {
  if (is_interrupted.load(std::memory_order_relaxed)) fail("interrupted");
  if (thread_poll) thread_poll();
}

InterruptPoll::InterruptPoll(void (*poll)()) : outer_(std::exchange(thread_poll, poll)) {}

InterruptPoll::~InterruptPoll() { thread_poll = outer_; }

}  // namespace tfc::rt
