#include "compiler/target.h"

#include <cstdlib>
#include <map>
#include <mutex>
#include <sstream>

#include "compiler/backend/llvm/llvm_backend.h"
#include "runtime/cuda/cuda_driver.h"
#include "runtime/support/fail.h"
#include "runtime/threads/thread_pool.h"

namespace tfc::compiler {
namespace {

TargetInfo cpu_target(const cpu::Processor& processor) {
  return {.backend = TargetInfo::Backend::llvm,
          .is_gpu = false,
          .architecture = processor.name,
          .subgroup_size = processor.lanes,
          .max_group_size = 1024,
          .group_memory = 1 << 22,
          .local_memory = 1 << 22,
          .processors = 64,
          .registers = processor.registers,
          .cores = rt::cpu_limit(),
          .dot_fields = processor.dot_fields,
          .machine = cpu_machine(processor.lanes, processor.registers)};
}

TargetInfo::MatrixUnits matrix_units_of(int architecture) {
  if (architecture == 90) return TargetInfo::MatrixUnits::warpgroups;
  return architecture >= 80 ? TargetInfo::MatrixUnits::warps : TargetInfo::MatrixUnits::none;
}

/// The bytes that a group may have on every GPU that runs a cubin of this architecture.
int64_t assured_group_memory(int architecture) {
  if (architecture == 90) return 227 << 10;
  return architecture >= 80 ? 99 << 10 : 64 << 10;
}

TargetInfo gpu_target(TargetInfo::Backend backend, int architecture, int processors, int64_t group_memory) {
  return {.backend = backend,
          .is_gpu = true,
          .architecture = fmt::format("sm_{}", architecture),
          .subgroup_size = 32,
          .max_group_size = 1024,
          .group_memory = group_memory,
          .local_memory = 1 << 16,
          .processors = processors,
          .has_wide_atomics = architecture >= 90,
          .matrix_units = matrix_units_of(architecture),
          .machine = gpu_machine(architecture, processors)};
}

TargetInfo describe(Device device) {
  if (device.kind == Device::Kind::cpu) return cpu_target(cpu::host_processor());
  if (device.kind != Device::Kind::cuda) {
    // The simulator has few processors, so that small tests reach the schedules for work that is split or takes many
    // rounds.
    constexpr int architecture = 90, processors = 4;
    return gpu_target(TargetInfo::Backend::sim, architecture, processors, assured_group_memory(architecture));
  }
  const rt::GpuProperties gpu = rt::gpu_properties(device.index);
  return gpu_target(TargetInfo::Backend::cuda, gpu.architecture, gpu.processors, gpu.group_memory);
}

}  // namespace

TargetInfo with_real_cores(TargetInfo target) {
  if (!target.is_gpu) target.machine = with_processors(target.machine, target.cores);
  return target;
}

const TargetInfo& target_for(Device device) {
  static std::mutex mutex;
  static auto& targets = *new std::map<std::string, TargetInfo>;
  const std::lock_guard lock(mutex);
  const auto found = targets.find(device.name());
  return found != targets.end() ? found->second : targets.emplace(device.name(), describe(device)).first->second;
}

TargetInfo parse_target(const std::string& name) {
  if (name == "cpu") return cpu_target(cpu::host_processor());
  if (name.starts_with("cpu:")) return cpu_target(cpu::find_processor(name.substr(4)));
  const std::string prefix = "cuda:sm_";
  std::string digits;
  if (name == "cuda") digits = "90";
  if (name.starts_with(prefix)) digits = name.substr(prefix.size());
  if (digits.size() < 2 || digits.size() > 3 || digits.find_first_not_of("0123456789") != std::string::npos)
    fail("a target is cpu, cpu:ARCH, cuda or cuda:sm_NN, but got \"{}\"", name);
  const int architecture = std::stoi(digits);
  const int processors = static_cast<int>(gpu_machine(architecture).processors);
  return gpu_target(TargetInfo::Backend::cuda, architecture, processors, assured_group_memory(architecture));
}

int64_t tuned(const char* name, int64_t standard) {
  static const auto overrides = [] {
    std::map<std::string, int64_t, std::less<>> all;
    const char* text = std::getenv("TFC_TUNE");  // NOLINT(concurrency-mt-unsafe): tfc never sets a variable.
    std::istringstream entries(text ? text : "");
    for (std::string key, value; std::getline(entries, key, '=') && std::getline(entries, value, ',');)
      all[key] = std::strtoll(value.c_str(), nullptr, 10);
    return all;
  }();
  const auto found = overrides.find(name);
  return found == overrides.end() ? standard : found->second;
}

}  // namespace tfc::compiler
