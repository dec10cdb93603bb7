#include "compiler/backend/llvm/target.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Config/llvm-config.h>
// After LLVM 19, the macros that say which architectures it has moved here.
#if __has_include(<llvm/Config/Targets.h>)
#include <llvm/Config/Targets.h>
#endif
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "runtime/model/cpu_features.h"
#include "runtime/support/fail.h"
#include "runtime/support/per_thread.h"

namespace tfc::cpu {
namespace {

/// tfc's name for the baseline of Arm. LLVM calls that "generic", as it does every architecture's.
constexpr std::string_view arm_baseline = "aarch64";

bool is_x86(const Processor& processor) { return llvm::Triple(processor.triple).isX86(); }
bool is_arm(const Processor& processor) { return llvm::Triple(processor.triple).isAArch64(); }
std::string llvm_name_of(const Processor& processor) {
  return processor.name == arm_baseline ? "generic" : processor.name;
}

void start_llvm() {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
#if LLVM_HAS_X86_TARGET
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
#endif
#if LLVM_HAS_AARCH64_TARGET
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
#endif
}

/// Null if this LLVM was built without that architecture.
const llvm::Target* find_target(const std::string& triple) {
  static std::once_flag started;
  std::call_once(started, start_llvm);
  std::string problem;
  return llvm::TargetRegistry::lookupTarget(TripleArgument(triple), problem);
}

const llvm::Target& target_of(const Processor& processor) {
  const llvm::Target* target = find_target(processor.triple);
  if (!target) fail("this build of LLVM cannot compile for {}", processor.triple);
  return *target;
}

std::unique_ptr<llvm::MCSubtargetInfo> subtarget_for(const Processor& processor, const std::string& llvm_name) {
#if LLVM_VERSION_MAJOR >= 22
  const llvm::Triple triple(processor.triple);
#else
  const std::string& triple = processor.triple;
#endif
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      target_of(processor).createMCSubtargetInfo(triple, llvm_name, processor.features));
}

/// The processor that LLVM chooses instructions for. An Arm processor's name would bring dozens of extensions, such as
/// SVE, that systems often turn off and that no compiled object checks for. So there it is the baseline, to which
/// `features` adds the checked ones.
std::string instruction_set_of(const Processor& processor) { return is_arm(processor) ? "generic" : processor.name; }

std::unique_ptr<llvm::MCSubtargetInfo> subtarget_of(const Processor& processor) {
  return subtarget_for(processor, instruction_set_of(processor));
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

/// Those of `rt::cpu_features` for which `has` holds, as LLVM lists them.
std::string arm_features(FunctionRef<bool(const rt::CpuFeature&)> has) {
  // The Cortex-A53's erratum 835769 is usually mended by a linker, which the JIT lacks. A processor with LSE is a later
  // one.
  bool may_be_cortex_a53 = true;
  std::vector<std::string> features;
  for (const rt::CpuFeature& feature : rt::cpu_features()) {
    if (!has(feature)) continue;
    features.push_back(fmt::format("+{}", feature.name));
    may_be_cortex_a53 &= feature.name != "lse";
  }
  if (may_be_cortex_a53) features.emplace_back("+fix-cortex-a53-835769");
  return llvm::join(features, ",");
}

std::vector<DType> dot_fields_of(const llvm::MCSubtargetInfo& subtarget, int lanes) {
  std::vector<DType> fields;
  const char* multiplies_i16 = "sse2";
  if (lanes == 8) multiplies_i16 = "avx2";
  if (lanes == 16) multiplies_i16 = "avx512bw";
  if (has_feature(subtarget, multiplies_i16)) fields.push_back(i16);
  if (has_feature(subtarget, lanes == 16 ? "avx512vnni" : "avxvnni")) fields.push_back(u8);
  if (has_feature(subtarget, "avx512bf16")) fields.push_back(bf16);
  if (has_feature(subtarget, "dotprod")) fields.push_back(i8);
  if (has_feature(subtarget, "i8mm")) fields.push_back(u8);
  if (has_feature(subtarget, "bf16")) fields.push_back(bf16);
  return fields;
}

Processor this_machine() {
  Processor processor{llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str(), ""};
  if (is_arm(processor)) {
    // LLVM reads /proc/cpuinfo, and looks for only a few features there.
    processor.features = arm_features([](const rt::CpuFeature& feature) { return feature.is_usable; });
    return processor;
  }
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures())
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  std::ranges::sort(features);
  processor.features = llvm::join(features, ",");
  return processor;
}

/// Nothing if that architecture has no processor of this name.
std::optional<Processor> named_processor(const std::string& triple, const std::string& name) {
  if (!find_target(triple)) return std::nullopt;
  Processor processor{triple, name, ""};
  if (name == arm_baseline && !is_arm(processor)) return std::nullopt;
  if (!subtarget_for(processor, "")->isCPUStringValid(llvm_name_of(processor))) return std::nullopt;
  const auto whole = subtarget_for(processor, llvm_name_of(processor));
  if (is_x86(processor) && !has_feature(*whole, "64bit")) return std::nullopt;
  if (!is_arm(processor)) return processor;
  processor.features = arm_features([&](const rt::CpuFeature& feature) { return has_feature(*whole, feature.name); });
  // "generic" is also the name of a host that LLVM does not know, which may have more than the baseline.
  if (name == "generic") processor.name = arm_baseline;
  return processor;
}

/// A name that several architectures have, such as "generic", means this machine's.
Processor named_processor(const std::string& name) {
  const std::string triples[] = {llvm::sys::getProcessTriple(), "x86_64-unknown-linux-gnu",
                                 "aarch64-unknown-linux-gnu"};
  for (const std::string& triple : triples)
    if (std::optional<Processor> found = named_processor(triple, name)) return *std::move(found);
  fail("'{}' is no processor that LLVM knows here: try 'native', 'x86-64-v3', 'aarch64' or 'cortex-a76'", name);
}

/// Where LLVM's own tuning for a processor is overruled. Each feature is followed by a comma.
std::string tuning_features(const Processor& processor) {
  if (!is_x86(processor)) return "";
  // For AMD's processors LLVM would make a gather into a branch for each lane, which is slower to run and to compile.
  std::string features = "+fast-gather,";
  // With AVX-512, one instruction does any shuffle. For AMD's processors LLVM 19 prefers several simpler ones, and
  // aborts on those that widen the elements of a partly used vector, as storing a few complex numbers does.
  const bool has_avx512 = processor.lanes == 16;
  if (has_avx512) features += "+fast-variable-crosslane-shuffle,";
  return features;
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
  Processor processor = name == "native" ? this_machine() : named_processor(name);
  if (is_x86(processor)) turn_off_unchecked_extensions(processor);
  const auto subtarget = subtarget_of(processor);
  const bool has_avx512 = has_feature(*subtarget, "avx512f");
  processor.lanes = has_feature(*subtarget, "avx") ? 8 : 4;
  if (has_avx512) processor.lanes = 16;
  processor.registers = has_avx512 || !is_x86(processor) ? 32 : 16;
  processor.dot_fields = dot_fields_of(*subtarget, processor.lanes);
  return processor;
}

std::string missing_feature(const Processor& processor) {
  const llvm::Triple triple(processor.triple);
  if (triple.getArch() != llvm::Triple(llvm::sys::getProcessTriple()).getArch()) return triple.getArchName().str();
  // A processor also has features that only an operating system or an explicit intrinsic uses, such as `pku` and `sha`.
  const auto subtarget = subtarget_of(processor);
  const llvm::StringMap<bool> seen_by_llvm = llvm::sys::getHostCPUFeatures();
  for (const rt::CpuFeature& feature : rt::cpu_features()) {
    // As `this_machine` finds them, so that it lacks none of its own.
    const bool host_has_it = is_arm(processor) ? feature.is_usable : seen_by_llvm.lookup(feature.name);
    if (!host_has_it && has_feature(*subtarget, feature.name)) return std::string(feature.name);
  }
  return "";
}

bool may_use(const Processor& processor, std::string_view feature) {
  return has_feature(*subtarget_of(processor), feature);
}

llvm::TargetMachine& machine_for(const Processor& processor) {
  auto& machine = rt::per_thread<std::unique_ptr<llvm::TargetMachine>>();
  const std::string features = tuning_features(processor) + processor.features;
  const std::string name = instruction_set_of(processor);
  const bool is_same = machine && machine->getTargetTriple().str() == processor.triple &&
                       machine->getTargetCPU() == name && machine->getTargetFeatureString() == features;
  if (!is_same)
    machine.reset(target_of(processor).createTargetMachine(TripleArgument(processor.triple), name, features, {},
                                                           llvm::Reloc::PIC_, llvm::CodeModel::Small));
  return *machine;
}

Features features_of(const llvm::TargetMachine& machine) {
  const llvm::MCSubtargetInfo& subtarget = *machine.getMCSubtargetInfo();
  return {.has_avx512 = has_feature(subtarget, "avx512f"),
          .has_neon = machine.getTargetTriple().isAArch64(),
          .has_fma = !machine.getTargetTriple().isX86() || has_feature(subtarget, "fma"),
          .converts_f16 = !machine.getTargetTriple().isX86() || has_feature(subtarget, "f16c")};
}

void tune(llvm::Module& module, const Processor& processor) {
  if (!is_arm(processor)) return;
  for (llvm::Function& function : module)
    if (!function.isDeclaration()) function.addFnAttr("tune-cpu", llvm_name_of(processor));
}

}  // namespace tfc::cpu
