#include "runtime/cuda/api.h"

#include "runtime/support/fail.h"

namespace tfc::rt::cu {

const Api& api() {
  static const auto& loaded = *new Api;
  return loaded;
}

void raise(Status status, const char* action) {
  constexpr Status deinitialised = 4;
  if (status == deinitialised) fail("CUDA cannot {}: the process is exiting, and the driver has shut down", action);
  const char* text = nullptr;
  api().error_string(status, &text);
  fail("CUDA cannot {}: {} (error {})", action, text ? text : "unknown error", status);
}

Event new_event(unsigned flags) {
  Event event = nullptr;
  check(api().create_event(&event, flags), "create an event");
  return event;
}

std::byte* new_pinned_memory(size_t bytes) {
  void* block = nullptr;
  check(api().allocate_pinned(&block, bytes, 0), "allocate pinned memory");
  return static_cast<std::byte*>(block);
}

}  // namespace tfc::rt::cu
