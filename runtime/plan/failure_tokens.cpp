#include "runtime/plan/failure_tokens.h"

#include <deque>
#include <mutex>

#include "runtime/plan/executable.h"

namespace tfc::rt {
namespace {

struct DeferredCall {
  std::vector<Check> checks;
  Location where;
};

std::mutex deferred_mutex;
std::deque<DeferredCall>& deferred_calls() {
  static auto& calls = *new std::deque<DeferredCall>;
  return calls;
}

}  // namespace

int64_t new_deferred_token(const std::vector<Check>& checks, Location where) {
  const std::lock_guard lock(deferred_mutex);
  deferred_calls().push_back({checks, where});
  return static_cast<int64_t>(deferred_calls().size()) << token_kernel_bits;
}

void raise_deferred(const Failure& failure) {
  std::unique_lock lock(deferred_mutex);
  const DeferredCall& call = deferred_calls().at((failure.token >> token_kernel_bits) - 1);
  lock.unlock();
  const CallSite at(call.where, CallSite::Override{});
  raise(call.checks.at(failure.check), failure.values);
}

}  // namespace tfc::rt
