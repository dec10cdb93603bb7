#pragma once

#include <string>

#include "compiler/ir/kernel.h"

namespace tfc::cuda {

/// Every kernel's entry point. Its group memory is dynamic: `Kernel::group_bytes()`.
inline constexpr const char* entry_name = "tfc_kernel";

/// CUDA C that includes no header.
std::string emit_source(const ir::Kernel& kernel);

bool has_nvrtc();
/// Fails, saying what is missing, where there is no NVRTC.
std::string nvrtc_version();

enum class Image : uint8_t { cubin, ptx };
/// Needs no GPU, and many threads may compile at once. `architecture` is 90 for sm_90.
std::string compile(const std::string& source, int architecture, Image image = Image::cubin);

}  // namespace tfc::cuda
