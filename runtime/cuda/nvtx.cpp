#include "runtime/cuda/nvtx.h"

#include <cstdlib>

#include "runtime/cuda/shared_library.h"

namespace tfc::rt::nvtx {
namespace {

/// From nvToolsExt.h.
struct Api {
  SharedLibrary library = SharedLibrary::from_toolkit({"libnvtx3interop.so.1", "libnvToolsExt.so.1"});

  int (*push)(const char* message) = library["nvtxRangePushA"];
  int (*pop)() = library["nvtxRangePop"];
};

/// A tool announces itself in this variable, and without one the library is not worth loading.
const Api* api() {
  static const Api* const loaded = std::getenv("NVTX_INJECTION64_PATH") ? new Api : nullptr;
  return loaded;
}

}  // namespace

bool is_attached() { return api() && api()->library.usable(); }

void push(const std::string& name) {
  if (is_attached()) api()->push(name.c_str());
}

void pop() {
  if (is_attached()) api()->pop();
}

}  // namespace tfc::rt::nvtx
