#pragma once

#include <atomic>
#include <string>
#include <vector>

namespace tfc::rt {

/// One of NVIDIA's libraries, opened at run time so that one build runs with and without them. It is never closed.
class SharedLibrary {
 public:
  /// While this is false, runtime/shared/exit_handlers.cpp leaves the exit handlers of NVIDIA's libraries alone.
  static inline std::atomic<bool> any_was_opened = false;

  /// Opens the first that `find_cuda_libraries` gives and that the loader takes.
  static SharedLibrary from_toolkit(const std::vector<std::string>& names);
  explicit SharedLibrary(const std::string& name);

  /// Whether it opened, and had every function asked for so far.
  bool usable() const { return problem_.empty(); }
  const std::string& problem() const { return problem_; }

  /// Converts to the type of function pointer that it initialises.
  struct Symbol {
    void* address;
    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };
  Symbol operator[](const char* function);

 private:
  void* handle_;
  std::string problem_;
};

}  // namespace tfc::rt
