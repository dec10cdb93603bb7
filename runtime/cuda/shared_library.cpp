#include "runtime/cuda/shared_library.h"

#include <dlfcn.h>

#include <cstdlib>

namespace tfc::rt {

SharedLibrary SharedLibrary::from_toolkit(const std::vector<std::string>& names) {
  std::vector<std::string> folders{"", "/usr/local/cuda/lib64/"};
  if (const char* home = std::getenv("CUDA_HOME"); home && *home)
    folders.insert(folders.begin(), {std::string(home) + "/lib64/", std::string(home) + "/lib/"});
  for (const std::string& folder : folders)
    for (const std::string& name : names)
      if (SharedLibrary library(folder + name); library.usable()) return library;
  return SharedLibrary(names.front());
}

SharedLibrary::SharedLibrary(const std::string& name) : handle_(dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (!handle_) problem_ = dlerror();
}

SharedLibrary::Symbol SharedLibrary::operator[](const char* function) {
  void* address = handle_ ? dlsym(handle_, function) : nullptr;
  if (!address && usable()) problem_ = std::string("it is too old to have ") + function;
  return {address};
}

}  // namespace tfc::rt
