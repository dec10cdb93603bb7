#include "stdlib/support.h"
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

/// The parameters and buffers. They share a prefix, so a script's nest of variables can stand for a module with either.
NamedVariables model_entries(const Parameters& parameters, const std::string& prefix) {
  NamedVariables entries;
  const auto add = [&](const std::string& name, const Variable& cell) {
    require(entries.emplace(prefix + name, cell).second, "two parameters are named {}", name);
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
  int number = 0;
  for (const Optimizer& optimizer : optimizers_of(options)) {
    const std::string suffix = ++number == 1 ? "" : std::to_string(number);
    for (const auto& [name, cell] : optimizer.state())
      entries[fmt::format("{}{}.{}", optimizer_prefix, suffix, name)] = cell;
  }
  return entries;
}

/// A line for each entry that keeps the file from being loaded.
std::string differences(const NamedTensors& found, const NamedVariables& wanted) {
  std::string lines;
  for (const auto& [name, cell] : wanted) {
    const Tensor value = cell.value();
    const auto entry = found.find(name);
    if (entry == found.end()) {
      lines += fmt::format("\n  missing: {}", name);
    } else if (entry->second.dtype() != value.dtype() || entry->second.sizes() != value.sizes()) {
      lines += fmt::format("\n  misshapen: {} is {}, but should be {}", name, describe(entry->second), describe(value));
    }
  }
  for (const auto& entry : found)
    if (!wanted.contains(entry.first)) lines += fmt::format("\n  extra: {}", entry.first);
  return lines;
}

/// Assigns every variable, or none. `source` names the file for the error.
void assign_all(const NamedVariables& wanted, NamedTensors found, const std::string& source) {
  const std::string problems = differences(found, wanted);
  require(problems.empty(), "{} does not match, so nothing was loaded:{}", source, problems);

  // Everything that can fail comes before the first assignment.
  for (auto& [name, tensor] : found) tensor = tensor.to(wanted.at(name).value().device());
  for (const auto& [name, tensor] : found) wanted.at(name).assign(tensor);
}

}  // namespace

void save_checkpoint(const std::string& path, const Parameters& parameters, const CheckpointOptions& options,
                     Location where) {
  const CallSite site(where);
  NamedTensors tensors;
  for (const auto& [name, cell] : entries_of(parameters, options)) tensors[name] = cell.value();
  tensors[version_entry] = from_host(&format_version, i64, {});
  save(path, tensors);
}

void load_checkpoint(const std::string& path, const Parameters& parameters, const CheckpointOptions& options,
                     Location where) {
  const CallSite site(where);
  const NamedVariables wanted = entries_of(parameters, options);
  NamedTensors found = load_named(path);
  const Tensor version = found[version_entry];
  require(version.defined() && version.rank() == 0, "{} is not a checkpoint: it has no {}", path, version_entry);
  require(version.item<int64_t>() == format_version, "{} is a checkpoint of version {}, but this tfc reads version {}",
          path, version.item<int64_t>(), format_version);
  std::erase_if(found, [&](const auto& entry) {
    return entry.first == version_entry ||
           (optimizers_of(options).empty() && entry.first.starts_with(optimizer_prefix));
  });
  assign_all(wanted, std::move(found), "the checkpoint " + path);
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
  assign_all(wanted, std::move(found), "the file " + path);
}

}  // namespace tfc
