// Entries to an object file and its header.

#include <algorithm>
#include <filesystem>

#include "compiler/backend/cuda/cuda_backend.h"
#include "compiler/compile.h"
#include "compiler/ir/text.h"
#include "compiler/kernel_cache.h"
#include "compiler/tuning.h"
#include "frontend/export/c_header.h"
#include "frontend/export/chooser.h"
#include "frontend/export/stored_arrays.h"
#include "runtime/distributed/world.h"
#include "runtime/files/disk.h"
#include "runtime/model/cpu_features.h"
#include "runtime/threads/threads.h"

namespace tfc {
namespace {

using namespace detail;
using rt::Manifest;

constexpr int gpu_alignment = 16;

Manifest::Parameter parameter_of(const Entry& entry, size_t index) {
  const Spec& spec = entry.arguments[index];
  // C has no half-precision numbers.
  Manifest::Parameter parameter{argument_name(spec, index),
                                spec.shape.empty() ? accumulator_of(spec.dtype) : spec.dtype};
  for (const auto& [fixed, name] : spec.shape) parameter.axes.push_back({name, fixed});
  return parameter;
}

/// An object's tensors are contiguous, so its Plans can take and give complex ones as they are.
void declare_complex_ports(Manifest::Function& function, const compiler::Program& program) {
  const auto declare = [](std::vector<rt::Port>& ports, const std::vector<compiler::ComplexPort>& complex) {
    for (const auto& [place, dtype] : complex) {
      ports[place].dtype = dtype;
      if (dtype == c128) ports[place].shape.pop_back();
    }
  };
  declare(function.chooser.inputs, program.complex_inputs);
  for (Manifest::Variant& variant : function.variants) {
    declare(variant.plan.inputs, program.complex_inputs);
    declare(variant.plan.outputs, program.complex_results);
  }
}

/// Fails if the function has read a named size as a host integer, and the options give it no value. The trace would
/// then hold only for the value that was guessed.
void check_sizes_stay_open(const Entry& entry, const TracedEntry& traces, const CompileOptions& options) {
  const SizedTrace& traced = traces.parts.front().trace;
  for (const compiler::Guard& guard : traced.program.guards) {
    if (guard.relation != compiler::Guard::Relation::equal || !guard.holds) continue;
    if (!guard.a.is_constant() && !guard.b.is_constant()) continue;
    for (const auto& [symbol, name] : traced.names)
      if ((guard.a - guard.b).has_symbol(symbol) && !options.sizes.contains(name) && !traces.ranges.contains(name))
        throw Error(fmt::format("{} needs the value of '{}' while it is traced, so give it one", entry.name, name),
                    entry.where);
  }
}

/// Under a launcher, a trace has one rank's number in it, and cannot serve the others.
int ranks_to_compile_for(const Entry& entry) {
  if (rt::world::is_assumed() || rt::world::size() == 1) return rt::world::size();
  throw Error(
      fmt::format("{} depends on the ranks, so compile it in one process, with --ranks or assume_size", entry.name),
      entry.where);
}

class ImageBuilder {
 public:
  ImageBuilder(const compiler::TargetInfo& target, const StoredArrays& stored, const std::string& weights)
      : target_(target), stored_(stored) {
    manifest_.weights = weights;
    manifest_.stored = weights.empty() ? stored.copy_into(data_) : stored.records_for_file();
    if (!weights.empty()) require_version(3);
    manifest_.processor = (target.is_gpu ? "cuda:" : "cpu:") + target.architecture;
    manifest_.gpu_architecture = target.is_gpu ? gpu_architecture(target) : 0;
    for (const rt::CpuFeature& feature : rt::cpu_features())
      if (!target.is_gpu && may_use(processor_of(target), feature.name)) manifest_.features.emplace_back(feature.name);
  }

  void add(const Entry& entry, const TracedEntry& traces, const Coverage::Part& part) {
    const SizedTrace& traced = part.trace;
    Manifest::Function function{.name = entry.name, .results = traces.results};
    for (size_t i = 0; i < traced.sources.size(); ++i) {
      if (i < entry.arguments.size()) {
        function.parameters.push_back(parameter_of(entry, i));
      } else {
        function.captures.push_back({stored_.index_of(traced.sources[i]), traced.program.inputs[i].new_value});
      }
    }
    const auto resizable = [&](const Cell& cell) { return stored_.is_resizable(cell); };
    const std::vector<compiler::Facts> variants = variants_of(traces, part, resizable, target_.is_gpu);
    function.chooser = chooser_for(entry.name, traced, variants);
    for (const compiler::Facts& facts : variants) {
      compiler::Compiled compiled =
          compile_around_flaws(traced.program, facts, target_, {.recalls_winners = uses_tuning(traced.program)},
                               [&](const ir::SharedKernels& kernels) { return find_flaws(kernels); });
      const bool needs_alignment =
          target_.is_gpu && std::ranges::all_of(facts.layouts, &compiler::LayoutFact::is_aligned);
      function.variants.push_back({needs_alignment ? gpu_alignment : 1, {}, std::move(compiled.plan)});
      for (const auto& kernel : compiled.kernels) function.variants.back().kernels.push_back(add(*kernel));
    }
    declare_complex_ports(function, traced.program);
    if (!traced.program.complex_inputs.empty() || !traced.program.complex_results.empty()) require_version(2);
    if (traced.uses_world || rt::world::is_assumed()) manifest_.ranks = ranks_to_compile_for(entry);
    if (traces.parts.size() > 1 || manifest_.ranks > 0) require_version(3);
    manifest_.functions.push_back(std::move(function));
  }

  const Manifest& manifest() const { return manifest_; }

  std::string object(const std::string& symbol) {
    // An object with no CPU kernels holds only data, so the processor makes no difference.
    return compile_image({symbol, to_string(manifest_), std::move(data_), std::move(cpu_kernels_), version_},
                         target_.is_gpu ? cpu::host_processor() : processor_of(target_));
  }

 private:
  /// An object gets the oldest version of the format that has all the features it uses.
  void require_version(int version) { version_ = std::max(version_, version); }

  /// Returns the kernel's index in the manifest. Equal kernels are stored once.
  int add(const ir::Kernel& kernel) {
    const auto [place, is_new] =
        kernels_.try_emplace(to_string(kernel, {.locations = false}), manifest_.kernels.size());
    if (!is_new) return place->second;
    Manifest::Kernel& record = manifest_.kernels.emplace_back();
    if (target_.is_gpu) {
      const std::string& cubin = gpu_code(kernel).image;
      record = {reserve_data(data_, cubin.size()), std::ssize(cubin), kernel.group_size, kernel.group_bytes()};
      std::ranges::copy(cubin, data_.begin() + record.offset);
    } else {
      cpu_kernels_.push_back(kernel);
    }
    return place->second;
  }

  const cuda::Code& gpu_code(const ir::Kernel& kernel) {
    const auto [entry, is_new] = gpu_codes_.try_emplace(cuda::emit_source(kernel));
    if (is_new) entry->second = cuda::compile(entry->first, manifest_.gpu_architecture);
    return entry->second;
  }

  std::vector<bool> find_flaws(const ir::SharedKernels& kernels) {
    std::vector<bool> all;
    for (const auto& kernel : kernels) all.push_back(gpu_code(*kernel).is_flawed);
    return all;
  }

  const compiler::TargetInfo& target_;
  const StoredArrays& stored_;
  int version_ = 1;
  Manifest manifest_;
  std::string data_;
  std::vector<ir::Kernel> cpu_kernels_;
  std::map<std::string, int> kernels_;
  std::map<std::string, cuda::Code> gpu_codes_;  ///< By source.
};

}  // namespace

void save_compiled(const std::string& path, const std::vector<Entry>& entries, const CompileOptions& options,
                   Location where) {
  const CallingSite site(where);
  std::filesystem::path header = path;
  if (header.extension() != ".o") fail("the name of an object file ends in .o, but got '{}'", path);
  const std::string prefix = c_name(header.stem().native());
  if (prefix == "tfc")
    fail("the functions of '{}' would have the names of the runtime's own; choose another name", path);
  if (!options.weights.empty() && std::filesystem::path(options.weights).extension() != ".safetensors")
    fail("the name of a file of weights ends in .safetensors, but got '{}'", options.weights);
  const compiler::TargetInfo target = compiler::parse_target(options.target);
  check_size_names(entries, options);

  std::vector<TracedEntry> traces;
  for (const Entry& entry : entries) {
    if (c_name(entry.name) != entry.name)
      fail("a compiled function needs a name that C allows, but got '{}'", entry.name);
    if (std::ranges::count(entries, entry.name, &Entry::name) > 1) fail("two functions are named '{}'", entry.name);
    check_sizes_stay_open(entry, traces.emplace_back(site.call(trace_entry, entry, target, options)), options);
  }
  const StoredArrays stored(traces, options.state);
  ImageBuilder image(target, stored, options.weights);
  std::string object;
  rt::with_ample_stack([&] {
    for (size_t i = 0; i < entries.size(); ++i)
      for (const Coverage::Part& part : traces[i].parts) image.add(entries[i], traces[i], part);
    object = image.object(prefix + "_image");
  });

  if (!options.weights.empty()) stored.save(options.weights);
  files::save_file(path, object);
  files::save_file(header.replace_extension(".h"), c_header(prefix, image.manifest(), traces));
}

}  // namespace tfc
