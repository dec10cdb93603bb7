#pragma once

// This folder is the back end for CPUs: Kernel IR to machine code, by LLVM. A subgroup becomes one vector of
// `Kernel::subgroup_size` lanes, which is a power of two up to 32, whatever the processor's own width.
//
//   compile, load, target        LLVM's passes, linking an object into this process, and what a processor can do
//   emit_module                  the entry point, and the walk over a kernel's nodes
//   lanes, widened               building vector code, and the scalar or vector that each value has become
//   control_flow, subgroups      branches and loops under masks, and barriers
//   arithmetic, halves, dot      elementwise ops
//   memory, window               loads, stores and atomics
//   interleave                   list scheduling of arithmetic, before LLVM sees it
//
// It may use the rest of backend/, ir/, shape/ and runtime/. No other folder may include LLVM's headers.

#include <memory>
#include <string>

#include "compiler/ir/kernel.h"
#include "runtime/device/driver.h"

namespace tfc::cpu {

struct Processor {
  std::string triple;    ///< Its architecture and system, as in aarch64-unknown-linux-gnu.
  std::string name;      ///< As LLVM calls it, or "aarch64" for that architecture's baseline.
  std::string features;  ///< As LLVM lists them.
  int lanes = 4;         ///< The f32 elements of one vector register.
  int registers = 16;
  /// The dtypes for which it has a `dot` of that many lanes: see ir/ops.def.
  std::vector<DType> dot_fields{};
};

/// This machine's, or the one that `TFC_CPU` names.
const Processor& host_processor();
/// "native", or a name such as "x86-64-v3" or "cortex-a76", whatever this machine is. Fails on an unknown one.
Processor find_processor(const std::string& name);
/// Something that code for the processor may use and this machine lacks, or nothing.
std::string missing_feature(const Processor& processor);
/// Whether code for the processor may use the feature, which is named as LLVM has it.
bool may_use(const Processor& processor, std::string_view feature);

/// An object defines two symbols: its entry, which is an rt::CpuKernel::Entry, and under that name with this suffix an
/// int64_t with its bytes of scratch memory.
inline constexpr const char* scratch_suffix = "_scratch_bytes";
inline constexpr const char* default_entry = "tfc_kernel";

enum class Output : uint8_t { object, llvm, assembly };
/// An object is position-independent, and needs only libm. Many threads may compile at once.
std::string compile(const ir::Kernel& kernel, const Processor& processor, Output output = Output::object,
                    const std::string& entry = default_entry);

/// The contents of a tfc_image.
struct Image {
  std::string symbol;
  std::string manifest{};
  std::string data{};
  std::vector<ir::Kernel> kernels{};
  int64_t version = 1;
};
/// An object for a program's own linker, which defines the image's symbol alone.
std::string compile_image(const Image& image, const Processor& processor);

/// Links an object from `compile` into this process.
std::shared_ptr<rt::LoadedKernel> load(const std::string& object, const std::string& entry = default_entry);

}  // namespace tfc::cpu
