// Saves and loads the variables of a training run, as one file of named tensors.

#include <fmt/ranges.h>

#include <algorithm>

#include "stdlib/support.h"
#include "stdlib/training/replicas.h"
#include "tfc/files.h"
#include "tfc/optim.h"
#include "tfc/random.h"

namespace tfc {
namespace {

using namespace lib;

constexpr int64_t format_version = 1;
constexpr const char* version_entry = "tfc_checkpoint_version";
/// The first optimizer's entries start with "optimizer.", the second's with "optimizer2." and so on.
constexpr std::string_view optimizer_prefix = "optimizer";

std::vector<Optimizer> optimizers_of(const CheckpointOptions& options) {
  std::vector<Optimizer> all;
  if (options.optimizer) all.push_back(*options.optimizer);
  for (const Optimizer& optimizer : options.optimizers) all.push_back(optimizer);
  return all;
}

/// `number` counts the optimizers from 0.
std::string optimizer_entry(size_t number, const std::string& name) {
  return fmt::format("{}{}.{}", optimizer_prefix, number == 0 ? "" : std::to_string(number + 1), name);
}

/// The entries of which each rank has a shard. A file has them whole.
using Shardings = std::map<std::string, Sharding>;

Shardings shardings_of(const CheckpointOptions& options) {
  Shardings shardings;
  for (size_t number = 0; const Optimizer& optimizer : optimizers_of(options)) {
    const NamedVariables state = optimizer.state();
    for (const auto& [name, whole] : optimizer.sharded_state())
      shardings[optimizer_entry(number, name)] = {whole, state.at(name).value().sizes()};
    ++number;
  }
  return shardings;
}

bool is_for_all_ranks(const CheckpointOptions& options) {
  return std::ranges::any_of(optimizers_of(options), &Optimizer::is_distributed);
}

/// Runs `work`. With a distributed optimizer, all ranks run it, and all fail if one does.
void on_all_ranks(const CheckpointOptions& options, const char* name, FunctionRef<void()> work) {
  if (is_for_all_ranks(options)) {
    distributed::together(name, work, CallSite::current());
  } else {
    work();
  }
}

/// The parameters and buffers. They share a prefix, so a script's nest of variables can stand for a module with either.
NamedVariables model_entries(const Parameters& parameters, const std::string& prefix) {
  NamedVariables entries;
  const auto add = [&](const std::string& name, const Variable& cell) {
    const bool is_new = entries.emplace(prefix + name, cell).second;
    require(is_new, "two parameters are named {}", name);
  };
  for (const auto& [name, parameter] : parameters.entries()) add(name, parameter);
  for (const auto& [name, buffer] : parameters.buffers()) add(name, buffer);
  return entries;
}

NamedVariables entries_of(const Parameters& parameters, const CheckpointOptions& options) {
  require(!is_tracing(), "checkpoints cannot be saved or loaded inside jit");
  NamedVariables entries = model_entries(parameters, "parameters.");
  const Device device = entries.empty() ? default_device() : entries.begin()->second.value().device();
  entries["generator"] = generator_state(device);
  for (size_t number = 0; const Optimizer& optimizer : optimizers_of(options)) {
    for (const auto& [name, cell] : optimizer.state()) entries[optimizer_entry(number, name)] = cell;
    ++number;
  }
  return entries;
}

/// A line for each entry that keeps the file from being loaded.
std::string differences(const NamedTensors& found, const NamedVariables& wanted, const Shardings& shardings) {
  std::string lines;
  for (const auto& [name, cell] : wanted) {
    const Tensor value = cell.value();
    const std::vector<int64_t> sizes = shardings.contains(name) ? shardings.at(name).whole : value.sizes();
    const auto entry = found.find(name);
    if (entry == found.end()) {
      lines += fmt::format("\n  missing: {}", name);
    } else if (entry->second.dtype() != value.dtype() || entry->second.sizes() != sizes) {
      lines += fmt::format("\n  misshapen: {} is {}, but should be {}[{}]", name, describe(entry->second),
                           name_of(value.dtype()), fmt::join(sizes, ", "));
    }
  }
  for (const auto& entry : found)
    if (!wanted.contains(entry.first)) lines += fmt::format("\n  extra: {}", entry.first);
  return lines;
}

/// Outside `jit` a slice is a view, which would keep the whole tensor alive.
Tensor shard_in_memory_of_its_own(const Sharding& sharding, const Tensor& whole) {
  return jit([&](const Tensor& x) { return sharding.own_shard(x); })(whole);
}

/// What each variable is to hold. All that can fail is here, so that every variable is then assigned, or none. `source`
/// names the file for the error.
NamedTensors new_values(const NamedVariables& wanted, NamedTensors found, const std::string& source,
                        const Shardings& shardings = {}) {
  const std::string problems = differences(found, wanted, shardings);
  require(problems.empty(), "{} does not match, so nothing was loaded:{}", source, problems);
  for (auto& [name, tensor] : found) {
    if (shardings.contains(name)) tensor = shard_in_memory_of_its_own(shardings.at(name), tensor);
    tensor = tensor.to(wanted.at(name).value().device());
  }
  return found;
}

void assign_all(const NamedVariables& wanted, const NamedTensors& values) {
  for (const auto& [name, tensor] : values) wanted.at(name).assign(tensor);
}

/// A file has one generator: a seed, and a count of draws. All ranks go on from the highest count, so that the job
/// draws the same numbers whether it goes on or is resumed.
void align_draw_counts(const Variable& generator) {
  const Tensor state = generator.value();
  generator.assign(concat({state[slice(0, 1)], distributed::all_reduce(state[slice(1)], {"max"})}));
}

NamedTensors read_checkpoint(const std::string& path, const CheckpointOptions& options) {
  NamedTensors found = load_named(path);
  const Tensor version = found[version_entry];
  require(version.defined() && version.rank() == 0, "{} is not a checkpoint: it has no {}", path, version_entry);
  require(version.item<int64_t>() == format_version, "{} is a checkpoint of version {}, but this tfc reads version {}",
          path, version.item<int64_t>(), format_version);
  std::erase_if(found, [&](const auto& entry) {
    return entry.first == version_entry ||
           (optimizers_of(options).empty() && entry.first.starts_with(optimizer_prefix));
  });
  return found;
}

}  // namespace

void save_checkpoint(const std::string& path, const Parameters& parameters, const CheckpointOptions& options,
                     Location where) {
  const CallSite site(where);
  const NamedVariables entries = entries_of(parameters, options);
  const bool writes = !is_for_all_ranks(options) || distributed::rank() == 0;
  on_all_ranks(options, "save_checkpoint", [&] {
    if (is_for_all_ranks(options)) align_draw_counts(entries.at("generator"));
    NamedTensors tensors;
    for (const auto& [name, cell] : entries) tensors[name] = cell.value();
    // The whole state may not fit a GPU, so it goes to the host an entry at a time.
    for (const auto& [name, sharding] : shardings_of(options)) {
      const Tensor all = distributed::all_gather(tensors[name]);
      if (writes) tensors[name] = sharding.unpadded(all.to("cpu"));
    }
    tensors[version_entry] = from_host(&format_version, i64, {});
    if (writes) save(path, tensors);
  });
}

void load_checkpoint(const std::string& path, const Parameters& parameters, const CheckpointOptions& options,
                     Location where) {
  const CallSite site(where);
  const NamedVariables wanted = entries_of(parameters, options);
  NamedTensors values;
  on_all_ranks(options, "load_checkpoint", [&] {
    values = new_values(wanted, read_checkpoint(path, options), "the checkpoint " + path, shardings_of(options));
  });
  assign_all(wanted, values);
}

void load_weights(const std::string& path, const Parameters& parameters, Location where) {
  const CallSite site(where);
  require(!is_tracing(), "weights cannot be loaded inside jit");
  const NamedVariables wanted = model_entries(parameters, "");
  NamedTensors found = load_named(path);
  require(!found.contains(version_entry), "{} is a checkpoint, so read it with load_checkpoint", path);
  for (auto& [name, tensor] : found) {
    if (!wanted.contains(name)) continue;
    const Tensor present = wanted.at(name).value();
    // A misshapen entry keeps its dtype, so that the error shows it as the file has it.
    const bool converts = is_float(tensor.dtype()) && is_float(present.dtype()) && tensor.sizes() == present.sizes();
    if (converts) tensor = tensor.astype(present.dtype());
  }
  assign_all(wanted, new_values(wanted, std::move(found), "the file " + path));
}

}  // namespace tfc
