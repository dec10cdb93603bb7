#include "tests/cuda/stand_in/machine.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>

namespace stand_in {
namespace {

constexpr uintptr_t legacy_stream = 1, per_thread_stream = 2;

Stream& stream_of_this_thread() {
  thread_local Stream* const own = &machine().streams.emplace_back();
  return *own;
}

}  // namespace

Machine& machine() {
  static auto& only = *new Machine;
  return only;
}

Frontier Machine::with_earlier_work(Frontier frontier) const {
  std::vector<Work> unvisited(frontier.begin(), frontier.end());
  while (!unvisited.empty()) {
    const Work later = unvisited.back();
    unvisited.pop_back();
    for (const Work earlier : work[later].after)
      if (frontier.insert(earlier).second) unvisited.push_back(earlier);
  }
  return frontier;
}

void Machine::finish(const Frontier& frontier) {
  for (const Work done : with_earlier_work(frontier)) work[done].is_finished = true;
}

int setting(const char* variable, int fallback) {
  const char* text = std::getenv(variable);
  return text ? std::atoi(text) : fallback;
}

Call::Call(const char* function) : lock_(machine().mutex), function_(function) { ++machine().calls[function_]; }

void Call::violate(Status status, const std::string& rule) {
  machine().violations.push_back(function_ + ": " + rule);
  if (status_ == success) status_ = status;
}

void Call::needs_context() {
  if (!current_context) violate(invalid_context, "no context is current");
}

void Call::forbid_during_capture() {
  if (capture_mode != capture_mode_relaxed && std::ranges::any_of(machine().streams, &Stream::is_capturing))
    violate(unsupported_during_capture, "it invalidates a capture");
}

Stream& Call::stream(void* handle) {
  needs_context();
  const auto number = reinterpret_cast<uintptr_t>(handle);
  if (number <= legacy_stream) return machine().streams.front();
  if (number == per_thread_stream) return stream_of_this_thread();
  auto& found = *static_cast<Stream*>(handle);
  if (found.is_destroyed) violate(invalid_handle, "the stream was destroyed");
  return found;
}

Stream& Call::running_stream(void* handle) {
  Stream& found = stream(handle);
  if (found.is_capturing) violate(unsupported_during_capture, "the stream is being captured");
  return found;
}

void Call::queue_work(void* stream_handle) {
  Stream& queue = running_stream(stream_handle);
  const auto added = static_cast<Work>(machine().work.size());
  machine().work.push_back({&queue, std::exchange(queue.frontier, {added})});
}

Work last_work() {
  const std::lock_guard lock(machine().mutex);
  return static_cast<Work>(machine().work.size()) - 1;
}

void* stream_of(Work work) {
  const std::lock_guard lock(machine().mutex);
  return machine().work.at(work).stream;
}

bool is_finished(Work work) {
  const std::lock_guard lock(machine().mutex);
  return machine().work.at(work).is_finished;
}

bool is_ordered(Work earlier, Work later) {
  const std::lock_guard lock(machine().mutex);
  return machine().with_earlier_work(machine().work.at(later).after).contains(earlier);
}

int calls(const std::string& function) {
  const std::lock_guard lock(machine().mutex);
  return machine().calls[function];
}

std::vector<std::string> take_violations() {
  const std::lock_guard lock(machine().mutex);
  return std::exchange(machine().violations, {});
}

}  // namespace stand_in
