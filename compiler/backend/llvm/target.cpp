#include "compiler/backend/llvm/target.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/fail.h"
#include "runtime/model/cpu_features.h"
#include "runtime/per_thread.h"

namespace tfc::cpu {
namespace {

const llvm::Target& native_target() {
  static const llvm::Target* const target = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    // An x86 orders instructions itself, so scheduling them a second time only costs a twentieth of the time to
    // compile. This LLVM is tfc's own copy, and the option reaches no other.
    const char* const options[] = {"tfc", "-disable-post-ra"};
    if (llvm::Triple(llvm::sys::getProcessTriple()).isX86())
      llvm::cl::ParseCommandLineOptions(std::size(options), options);
    std::string problem;
    const llvm::Target* found = llvm::TargetRegistry::lookupTarget(process_triple(), problem);
    if (!found) fail("LLVM cannot compile for this machine: {}", problem);
    return found;
  }();
  return *target;
}

std::unique_ptr<llvm::MCSubtargetInfo> subtarget_of(const Processor& processor) {
#if LLVM_VERSION_MAJOR >= 22
  const llvm::Triple triple = process_triple();
#else
  const std::string triple = llvm::sys::getProcessTriple();
#endif
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      native_target().createMCSubtargetInfo(triple, processor.name, processor.features));
}

bool has_feature(const llvm::MCSubtargetInfo& subtarget, std::string_view name) {
  return std::ranges::any_of(subtarget.getAllProcessorFeatures(), [&](const llvm::SubtargetFeatureKV& feature) {
    return feature.Key == name && subtarget.hasFeature(feature.Value);
  });
}

/// On x86, kernels use only the extensions of `rt::cpu_features`, which a compiled object checks when it is opened.
/// LLVM would use these others unasked, and the C library cannot tell whether a machine has them.
constexpr std::string_view unchecked_extensions[] = {
    // Vector instructions.
    "avx10.2", "avx10.2-256", "avx10.2-512", "avxifma", "avxneconvert", "avxvnniint16", "avxvnniint8",
    // The parts of APX.
    "ccmp", "cf", "egpr", "ndd", "nf", "ppx", "push2pop2", "zu"};

void turn_off_unchecked_extensions(Processor& processor) {
  const auto subtarget = subtarget_of(processor);
  for (const std::string_view extension : unchecked_extensions) {
    if (!has_feature(*subtarget, extension)) continue;
    if (!processor.features.empty()) processor.features += ',';
    processor.features += fmt::format("-{}", extension);
  }
}

/// A processor also has features that only an operating system or an explicit intrinsic uses, such as `pku` and `sha`.
bool matters_to_kernels(const llvm::MCSubtargetInfo& subtarget, std::string_view feature) {
  if (!subtarget.getTargetTriple().isX86()) return true;
  return std::ranges::count(rt::cpu_features(), feature, &rt::CpuFeature::name) > 0;
}

std::vector<DType> dot_fields_of(const llvm::MCSubtargetInfo& subtarget, int lanes) {
  std::vector<DType> fields;
  if (has_feature(subtarget, lanes == 16 ? "avx512bw" : lanes == 8 ? "avx2" : "sse2")) fields.push_back(i16);
  if (has_feature(subtarget, lanes == 16 ? "avx512vnni" : "avxvnni")) fields.push_back(u8);
  if (has_feature(subtarget, "avx512bf16")) fields.push_back(bf16);
  return fields;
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

TripleArgument process_triple() { return TripleArgument(llvm::sys::getProcessTriple()); }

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
  if (is_x86) turn_off_unchecked_extensions(processor);
  processor.lanes = has_avx512 ? 16 : has_feature(*subtarget, "avx") ? 8 : 4;
  processor.registers = has_avx512 || !is_x86 ? 32 : 16;
  processor.dot_fields = dot_fields_of(*subtarget, processor.lanes);
  return processor;
}

std::string missing_feature(const Processor& processor) {
  const auto subtarget = subtarget_of(processor);
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    const std::string_view name = feature.first();
    const bool host_has_it = feature.second;
    if (!host_has_it && has_feature(*subtarget, name) && matters_to_kernels(*subtarget, name)) return std::string(name);
  }
  return "";
}

bool may_use(const Processor& processor, std::string_view feature) {
  return has_feature(*subtarget_of(processor), feature);
}

llvm::TargetMachine& machine_for(const Processor& processor) {
  auto& machine = rt::per_thread<std::unique_ptr<llvm::TargetMachine>>();
  // For AMD's processors LLVM would make a gather into a branch for each lane, which is slower to run and to compile.
  const bool is_x86 = llvm::Triple(llvm::sys::getProcessTriple()).isX86();
  const std::string features = (is_x86 ? "+fast-gather," : "") + processor.features;
  if (!machine || machine->getTargetCPU() != processor.name || machine->getTargetFeatureString() != features)
    machine.reset(native_target().createTargetMachine(process_triple(), processor.name, features, {}, llvm::Reloc::PIC_,
                                                      llvm::CodeModel::Small));
  return *machine;
}

Features features_of(const llvm::TargetMachine& machine) {
  const llvm::MCSubtargetInfo& subtarget = *machine.getMCSubtargetInfo();
  return {.has_avx512 = has_feature(subtarget, "avx512f"),
          .has_fma = !machine.getTargetTriple().isX86() || has_feature(subtarget, "fma"),
          .converts_f16 = !machine.getTargetTriple().isX86() || has_feature(subtarget, "f16c")};
}

}  // namespace tfc::cpu
