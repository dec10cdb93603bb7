#include "runtime/interrupt.h"

#include <atomic>

#include "runtime/fail.h"

namespace tfc::rt {
namespace {

std::atomic<bool> is_interrupted{false};

}  // namespace

void set_interrupted(bool interrupted) { is_interrupted = interrupted; }

void throw_if_interrupted() {
  if (is_interrupted.load(std::memory_order_relaxed)) fail("interrupted");
}

}  // namespace tfc::rt
