#pragma once

#include <span>
#include <string_view>

namespace tfc::rt {

struct CpuFeature {
  std::string_view name;  ///< As LLVM has it.
  bool is_usable;         ///< On this machine.
};

/// The extensions beyond a baseline that compiled kernels may use. Another architecture's are listed too, as unusable.
std::span<const CpuFeature> cpu_features();

}  // namespace tfc::rt
