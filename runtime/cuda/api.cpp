#include "runtime/cuda/api.h"

#include "runtime/fail.h"

namespace tfc::rt::cu {

const Api& api() {
  static const auto& loaded = *new Api;
  return loaded;
}

void raise(Status status, const char* action) {
  const char* text = nullptr;
  api().error_string(status, &text);
  fail("CUDA cannot {}: {} (error {})", action, text ? text : "unknown error", status);
}

}  // namespace tfc::rt::cu
