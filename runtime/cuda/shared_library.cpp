#include "runtime/cuda/shared_library.h"

#include <dlfcn.h>

#include "runtime/cuda/library_search.h"

namespace tfc::rt {

SharedLibrary SharedLibrary::from_toolkit(const std::vector<std::string>& names) {
  for (const std::string& path : find_cuda_libraries(names))
    if (SharedLibrary library(path); library.usable()) return library;
  return SharedLibrary(names.front());
}

SharedLibrary::SharedLibrary(const std::string& name) {
  any_was_opened = true;
  handle_ = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!handle_) problem_ = dlerror();
}

SharedLibrary::Symbol SharedLibrary::operator[](const char* function) {
  void* address = handle_ ? dlsym(handle_, function) : nullptr;
  if (!address && usable()) problem_ = std::string("it is too old to have ") + function;
  return {address};
}

}  // namespace tfc::rt
