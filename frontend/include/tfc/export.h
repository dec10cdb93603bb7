#pragma once

// Compiling a function without calling it: ahead of time, or to look at what it becomes.

#include "tfc/control_flow.h"
#include "tfc/jit.h"

namespace tfc {

/// A function with the types of its arguments. One of rank 0 is passed as a plain number.
struct Entry {
  std::string name;
  std::vector<Spec> arguments;
  std::function<Tensors(const Tensors&)> body;
  Location where{};
};

namespace detail {

template <size_t N, class F>
std::function<Tensors(const Tensors&)> flattened(F f) {
  return [f](const Tensors& in) mutable -> Tensors {
    using Returned = decltype(call_with<N>(f, in));
    if constexpr (std::is_void_v<Returned>) {
      call_with<N>(f, in);
      return {};
    } else {
      return leaves_of(ResultNestOf<Returned>(call_with<N>(f, in)));
    }
  };
}

}  // namespace detail

/// `entry("predict", f, {spec(f32, {"n", 3})})`. The function may return a nest.
template <class F, size_t N>
Entry entry(std::string name, F f, const Spec (&arguments)[N], Location where = Location::current()) {
  return {std::move(name), {arguments, arguments + N}, detail::flattened<N>(std::move(f)), where};
}
template <class F>
Entry entry(std::string name, F f, Location where = Location::current()) {
  return {std::move(name), {}, detail::flattened<0>(std::move(f)), where};
}

struct CompileOptions {
  /// "cpu" for this machine's, "cpu:ARCH" with a name of LLVM's such as x86-64-v3, "cuda" or "cuda:sm_NN". No such
  /// device need be present.
  std::string target = "cpu";
  /// Likely values of named sizes and integer arguments, which guide the schedules.
  std::map<std::string, int64_t> sizes{};
  /// Names for the variables that the functions use. Others are called "unnamed.0", "unnamed.1" and so on.
  std::map<std::string, Variable> state{};
  /// Sizes that get code for each part of a range, as with `prepare`. Other values of them run general code.
  SizeRanges ranges{};
  /// A .safetensors file for the constants and the state, which the model maps when it opens. Without one they are in
  /// the object, which then holds 2.1 GB at most.
  std::string weights{};
};

/// Writes the functions, and their variables as they are now, to an object file that links with tfc::runtime, and a C
/// header beside it. For "net.o" that is "net.h", and its names start with "net_". Named sizes stay symbolic.
void save_compiled(const std::string& path, const std::vector<Entry>& entries, const CompileOptions& options = {},
                   Location where = Location::current());

/// The function as "graph", "dot", "fused", "plan", "kernel", "llvm", "asm", "cuda" or "ptx".
std::string emit(const Entry& entry, const std::string& form, const CompileOptions& options = {},
                 Location where = Location::current());

/// The kernels of a call with these sizes: their lines, schedules, bytes and FLOPs, and why values were not fused.
std::string explain(const Entry& entry, const CompileOptions& options = {}, Location where = Location::current());

}  // namespace tfc
