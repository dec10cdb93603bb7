#include "compiler/backend/llvm/target.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/fail.h"

namespace tfc::cpu {
namespace {

const llvm::Target& native_target() {
  static const llvm::Target* const target = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    std::string problem;
    const llvm::Target* found = llvm::TargetRegistry::lookupTarget(llvm::sys::getProcessTriple(), problem);
    if (!found) fail("LLVM cannot compile for this machine: {}", problem);
    return found;
  }();
  return *target;
}

std::unique_ptr<llvm::MCSubtargetInfo> subtarget_of(const Processor& processor) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      native_target().createMCSubtargetInfo(llvm::sys::getProcessTriple(), processor.name, processor.features));
}

bool has_feature(const llvm::MCSubtargetInfo& subtarget, std::string_view name) {
  return std::ranges::any_of(subtarget.getAllProcessorFeatures(), [&](const llvm::SubtargetFeatureKV& feature) {
    return feature.Key == name && subtarget.hasFeature(feature.Value);
  });
}

Processor this_machine() {
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures())
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  std::ranges::sort(features);
  return {llvm::sys::getHostCPUName().str(), llvm::join(features, ",")};
}

Processor processor_from_environment() {
  const char* name = std::getenv("TFC_CPU");
  Processor processor = find_processor(name && *name ? name : "native");
  if (const std::string feature = missing_feature(processor); !feature.empty())
    fail("TFC_CPU names '{}', but this machine lacks its {} instructions", processor.name, feature);
  return processor;
}

}  // namespace

const Processor& host_processor() {
  static const auto& processor = *new Processor(processor_from_environment());
  return processor;
}

Processor find_processor(const std::string& name) {
  const auto refuse = [&] { fail("'{}' is no processor that LLVM knows here: try 'native' or 'x86-64-v3'", name); };
  if (name != "native" && !subtarget_of({})->isCPUStringValid(name)) refuse();
  Processor processor = name == "native" ? this_machine() : Processor{name, ""};
  const auto subtarget = subtarget_of(processor);
  const bool is_x86 = subtarget->getTargetTriple().isX86(), has_avx512 = has_feature(*subtarget, "avx512f");
  if (is_x86 && !has_feature(*subtarget, "64bit")) refuse();
  processor.lanes = has_avx512 ? 16 : has_feature(*subtarget, "avx") ? 8 : 4;
  processor.registers = has_avx512 || !is_x86 ? 32 : 16;
  return processor;
}

std::string missing_feature(const Processor& processor) {
  const auto subtarget = subtarget_of(processor);
  for (const auto& feature : llvm::sys::getHostCPUFeatures())
    if (!feature.second && has_feature(*subtarget, feature.first())) return feature.first().str();
  return "";
}

bool may_use(const Processor& processor, std::string_view feature) {
  return has_feature(*subtarget_of(processor), feature);
}

llvm::TargetMachine& machine_for(const Processor& processor) {
  thread_local std::unique_ptr<llvm::TargetMachine> machine;
  // For AMD's processors LLVM would make a gather into a branch for each lane, which is slower to run and to compile.
  const bool is_x86 = llvm::Triple(llvm::sys::getProcessTriple()).isX86();
  const std::string features = (is_x86 ? "+fast-gather," : "") + processor.features;
  if (!machine || machine->getTargetCPU() != processor.name || machine->getTargetFeatureString() != features)
    machine.reset(native_target().createTargetMachine(llvm::sys::getProcessTriple(), processor.name, features, {},
                                                      llvm::Reloc::PIC_, llvm::CodeModel::Small));
  return *machine;
}

Features features_of(const llvm::TargetMachine& machine) {
  const llvm::MCSubtargetInfo& subtarget = *machine.getMCSubtargetInfo();
  return {.has_avx512 = has_feature(subtarget, "avx512f"),
          .has_fma = !machine.getTargetTriple().isX86() || has_feature(subtarget, "fma"),
          .converts_f16 = !machine.getTargetTriple().isX86() || has_feature(subtarget, "f16c")};
}

}  // namespace tfc::cpu
