#include "compiler/kernel_cache.h"

#include <cstring>
#include <mutex>
#include <unordered_map>

#include "compiler/backend/cuda/cuda_backend.h"
#include "compiler/cache.h"
#include "compiler/ir/text.h"
#include "compiler/sim/sim.h"
#include "runtime/cuda/cuda_driver.h"
#include "runtime/profile/counters.h"
#include "runtime/support/fail.h"
#include "runtime/threads/thread_pool.h"

namespace tfc::compiler {
namespace {

struct Loaded {
  std::shared_ptr<const rt::LoadedKernel> kernel;
  bool is_flawed = false;
};

class KernelCache {
 public:
  Loaded find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = kernels_.find(key);
    return found == kernels_.end() ? Loaded{} : found->second;
  }

  void add(const std::string& key, Loaded kernel) {
    const std::lock_guard lock(mutex_);
    if (kernels_.size() >= next_sweep_) {
      std::erase_if(kernels_, [](const auto& entry) { return entry.second.kernel.use_count() == 1; });
      next_sweep_ = kernels_.size() + most_unused;
    }
    kernels_.emplace(key, std::move(kernel));
  }

 private:
  /// Kernels that no Plan uses any more are kept too, for a function that is traced again.
  static constexpr size_t most_unused = 2048;

  std::mutex mutex_;
  std::unordered_map<std::string, Loaded> kernels_;
  size_t next_sweep_ = most_unused;
};

/// What `build` gives, or gave to an earlier process. `toolchain` is all that decides the code besides the kernel.
std::string code_of(std::string_view text, const TargetInfo& target, const std::string& toolchain,
                    FunctionRef<std::string()> build) {
  return cached(fmt::format("code {} {}\n{}", target.architecture, toolchain, text), [&] {
    rt::live_counters.compiles += 1;
    return build();
  });
}

/// `text` is the kernel's canonical form.
Loaded load_kernel(const ir::Kernel& kernel, std::string_view text, Device device) {
  const TargetInfo& target = target_for(device);
  if (target.backend == TargetInfo::Backend::sim) {
    rt::live_counters.compiles += 1;
    return {sim::load(kernel, target.group_memory)};
  }
  if (target.backend == TargetInfo::Backend::llvm) {
    const cpu::Processor processor = processor_of(target);
    return {cpu::load(code_of(text, target, processor.features, [&] { return cpu::compile(kernel, processor); }))};
  }
  const cuda::Toolchain toolchain(gpu_architecture(target), rt::cuda_driver_version());
  // A cache entry is '!' for flawed code or else a space, and then the cubin.
  const std::string stored = code_of(text, target, toolchain.description(), [&] {
    const cuda::Code code = toolchain.compile(cuda::emit_source(kernel));
    return (code.is_flawed ? '!' : ' ') + code.image;
  });
  return {rt::load_cuda_kernel(device.index, std::string_view(stored).substr(1), cuda::entry_name, kernel.group_size,
                               kernel.group_bytes()),
          stored[0] == '!'};
}

std::vector<Loaded> load_all(const ir::SharedKernels& kernels, Device device) {
  static KernelCache& cache = *new KernelCache;
  // The simulator's messages name source lines, so there the same kernel from another line is another kernel.
  const ir::PrintOptions options{.locations = target_for(device).backend == TargetInfo::Backend::sim};
  // Equal kernels, such as those of a model's layers, are printed and loaded once.
  std::unordered_map<std::string, Loaded> distinct;            // By the device's name and the kernel's text.
  std::vector<std::pair<const std::string, Loaded>*> entries;  // For each kernel, its entry in `distinct`.
  std::vector<size_t> missing;                                 // The kernels that this process has yet to load.
  std::unordered_map<const ir::Kernel*, size_t> first_places;
  for (const auto& kernel : kernels) {
    if (const auto [first, is_first] = first_places.try_emplace(kernel.get(), entries.size()); !is_first) {
      entries.push_back(entries[first->second]);
      continue;
    }
    const auto [entry, is_new] = distinct.try_emplace(device.name() + '\n' + to_string(*kernel, options));
    if (is_new) entry->second = cache.find(entry->first);
    if (is_new && !entry->second.kernel) missing.push_back(entries.size());
    entries.push_back(&*entry);
  }
  rt::live_counters.planned_kernels += std::ssize(distinct);
  if (!missing.empty())
    rt::parallel_for(std::ssize(missing), [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) {
        auto& [key, loaded] = *entries[missing[i]];
        loaded = load_kernel(*kernels[missing[i]], std::string_view(key).substr(key.find('\n')), device);
        cache.add(key, loaded);
      }
    });
  std::vector<Loaded> loaded;
  loaded.reserve(entries.size());
  for (const auto* entry : entries) loaded.push_back(entry->second);
  return loaded;
}

}  // namespace

cpu::Processor processor_of(const TargetInfo& target) {
  const cpu::Processor& host = cpu::host_processor();
  return target.architecture == host.name ? host : cpu::find_processor(target.architecture);
}

int gpu_architecture(const TargetInfo& target) { return std::stoi(target.architecture.substr(std::strlen("sm_"))); }

std::vector<std::shared_ptr<const rt::LoadedKernel>> load_kernels(const ir::SharedKernels& kernels, Device device) {
  std::vector<std::shared_ptr<const rt::LoadedKernel>> all;
  for (Loaded& loaded : load_all(kernels, device)) all.push_back(std::move(loaded.kernel));
  return all;
}

std::vector<bool> find_flaws(const ir::SharedKernels& kernels, Device device) {
  std::vector<bool> all;
  for (const Loaded& loaded : load_all(kernels, device)) all.push_back(loaded.is_flawed);
  return all;
}

}  // namespace tfc::compiler
