// runtime/shared/ is linked only into tfc's shared library. It may use all of runtime/ but files/.
//
// The host may still use tfc while the process exits: from a destructor of its own, or from another thread that is in
// the middle of compiling. Exit handlers run in the reverse order of their registration, so whatever tfc sets up at
// first use would be gone before the host's older statics. That includes LLVM's tables, NVRTC and the CUDA driver.
//
// So the shared library stands in for __cxa_atexit, and drops its own handlers and those of NVIDIA's libraries. The
// system takes back what they would have freed. All other handlers are passed on.
//
// Nothing in the library may therefore count on a static's destructor. That rules out <iostream>, whose last one
// flushes the host's std::cout.

#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <string_view>

#include "runtime/cuda/shared_library.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the C++ ABI chooses the names.
extern "C" __attribute__((visibility("hidden"))) void* __dso_handle;

namespace {

using Handler = void (*)(void*);

/// The path of the loaded object that holds this code. Not by `dladdr`, which would wait for any thread in `dlopen`.
std::string_view object_of(Handler handler) {
  struct Search {
    uintptr_t address;
    const char* path = "";
  } search{reinterpret_cast<uintptr_t>(handler)};
  const auto look_in = [](dl_phdr_info* object, size_t, void* data) {
    auto& wanted = *static_cast<Search*>(data);
    for (int i = 0; i < object->dlpi_phnum; ++i) {
      const auto& segment = object->dlpi_phdr[i];
      if (segment.p_type == PT_LOAD && wanted.address - (object->dlpi_addr + segment.p_vaddr) < segment.p_memsz)
        wanted.path = object->dlpi_name;
    }
    return 0;
  };
  dl_iterate_phdr(look_in, &search);
  return search.path;
}

bool is_nvidias(Handler handler) {
  const std::string_view path = object_of(handler);
  const std::string_view file = path.substr(path.rfind('/') + 1);
  return file.starts_with("libcuda.") || file.starts_with("libnvidia-") || file.starts_with("libnvrtc") ||
         file.starts_with("libcublasLt.") || file.starts_with("libnccl.");
}

}  // namespace

extern "C" int __cxa_atexit(Handler handler, void* argument, void* owner) {
  if (owner == &__dso_handle) return 0;
  if (tfc::rt::SharedLibrary::any_was_opened && is_nvidias(handler)) return 0;
  using Register = int (*)(Handler, void*, void*);
  static Register next = nullptr;
  if (!__atomic_load_n(&next, __ATOMIC_RELAXED))
    __atomic_store_n(&next, reinterpret_cast<Register>(dlsym(RTLD_NEXT, "__cxa_atexit")), __ATOMIC_RELAXED);
  return next(handler, argument, owner);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
