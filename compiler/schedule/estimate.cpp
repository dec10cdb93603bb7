#include "compiler/schedule/estimate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "runtime/support/fail.h"

namespace tfc::compiler {
namespace {

constexpr std::pair<const char*, double Usage::*> usage_fields[] = {
    {"groups", &Usage::groups},
    {"threads", &Usage::threads},
    {"registers", &Usage::registers},
    {"group_bytes", &Usage::group_bytes},
    {"working_set", &Usage::working_set},
    {"bytes", &Usage::bytes},
    {"reread_bytes", &Usage::reread_bytes},
    {"runs", &Usage::runs},
    {"atomics", &Usage::atomics},
    {"code", &Usage::code},
    {"last_waits", &Usage::last_waits},
    {"matrix_flops", &Usage::matrix_flops},
    {"instructions", &Usage::instructions},
    {"chains", &Usage::chains},
    {"transactions", &Usage::transactions},
    {"cache_bytes", &Usage::cache_bytes},
    {"jumps", &Usage::jumps},
    {"waits", &Usage::waits},
    {"steps", &Usage::steps},
    {"barriers", &Usage::barriers},
};

/// The registers that a GPU's thread needs for addresses, masks and counters, and the most that it can have in all.
constexpr double fixed_registers = 26, most_registers = 255;

double subgroups_of(const Usage& usage, const TargetInfo& target) {
  return std::ceil(usage.threads / target.subgroup_size);
}

/// How many groups a GPU's processor has registers for. It hands them out eight at a time, to whole subgroups.
double groups_within_registers(const Usage& usage, const TargetInfo& target) {
  const double registers = std::ceil((usage.registers + fixed_registers) / 8) * 8;
  return std::floor(target.machine.register_bytes /
                    (4 * registers * subgroups_of(usage, target) * target.subgroup_size));
}

/// Each value that has no register is stored and loaded again. On a GPU that is a trip to the cache.
double spill_factor(const Usage& usage, const TargetInfo& target) {
  const double threads = subgroups_of(usage, target) * target.subgroup_size;
  const double available = target.is_gpu
                               ? std::min(most_registers, target.machine.register_bytes / 4 / threads) - fixed_registers
                               : target.registers;
  const double spilled = std::max(usage.registers - available, 0.0) / std::max(usage.registers, 1.0);
  const double cost_of_spill = target.is_gpu ? 16 : 1;
  return 1 + spilled * cost_of_spill;
}

/// How many of a processor's subgroups can work while one waits. Those of a group that meets at a barrier in each
/// round, or that has only one round, count as one.
double independent_subgroups(const Usage& usage, const TargetInfo& target, double groups_at_once) {
  const double in_step = std::min((usage.barriers + 1) / std::max(usage.waits, 1.0), 1.0);
  return groups_at_once * (in_step + (1 - in_step) * subgroups_of(usage, target));
}

/// The bytes that come from memory, with those that the cache cannot keep between two passes.
double memory_bytes(const Usage& usage, const Machine& machine, double resident) {
  const double working_set = std::min(usage.groups, resident * machine.processors) * usage.working_set;
  // Misses start when the working sets fill half of the cache, and all rereads miss at one and a half times its size.
  const double missed = std::clamp(working_set / machine.cache_bytes - 0.5, 0.0, 1.0);
  return usage.bytes + missed * usage.reread_bytes;
}

Estimate estimate_launch(const Usage& usage, const TargetInfo& target) {
  const Machine& machine = target.machine;
  const double resident = resident_groups(usage, target);
  // The processor with the most groups ends last.
  const double groups = std::max(std::ceil(usage.groups / machine.processors), 1.0);
  const double subgroups = groups * subgroups_of(usage, target);
  const double waves = std::ceil(groups / resident);
  const double occupancy = std::min(usage.groups / machine.processors, 1.0);
  const double instructions = usage.instructions * spill_factor(usage, target);

  // A CPU's core draws no more from memory when the others are idle.
  const double share_of_memory = target.is_gpu ? 1 : std::max(occupancy, 1 / machine.processors);
  const double memory =
      memory_bytes(usage, machine, resident) / (machine.memory_rate * share_of_memory) + usage.runs / machine.run_rate;
  const double arithmetic = subgroups * instructions / machine.instruction_rate;
  const double transactions = subgroups * usage.transactions / machine.transaction_rate;

  constexpr double most_chains = 4;
  const double life_of_group = usage.waits * machine.memory_seconds + usage.steps * machine.step_seconds +
                               instructions * machine.instruction_seconds / std::min(usage.chains, most_chains);
  // The share of the work that no other subgroup is there to overlap with a wait.
  const double unhidden = machine.turn_share * (memory + arithmetic + transactions) /
                          independent_subgroups(usage, target, std::min(groups, resident));

  const std::pair<double, const char*> resources[] = {
      {memory, "memory"},
      {subgroups * (usage.cache_bytes / machine.cache_rate + usage.jumps / machine.jump_rate), "the cache"},
      {arithmetic, "arithmetic"},
      {subgroups * usage.matrix_flops * machine.processors / machine.matrix_rate, "tensor cores"},
      {transactions, "loads and shuffles"},
      {usage.atomics / machine.atomic_rate, "atomics"},
      {groups / machine.group_rate, "starting groups"},
      {waves * life_of_group + unhidden, "latency"},
  };
  // Resources overlap, but not perfectly, so their times add up by a norm that lies between the sum and the maximum.
  double powers = 0;
  for (const auto& [seconds, name] : resources) powers += std::pow(seconds, machine.overlap);
  const double working = std::pow(powers, 1 / machine.overlap) * (1 + machine.tail_share / waves);
  const double fixed =
      machine.launch_seconds + usage.code * machine.fetch_seconds + usage.last_waits * machine.memory_seconds;
  const auto& [longest, limit] = *std::ranges::max_element(resources, {}, &std::pair<double, const char*>::first);
  return {fixed + working, longest > fixed ? limit : "launch", occupancy};
}

}  // namespace

bool fits(const Usage& usage, const TargetInfo& target) {
  return usage.threads <= target.max_group_size && usage.group_bytes <= static_cast<double>(target.group_memory);
}

double resident_groups(const Usage& usage, const TargetInfo& target) {
  if (!target.is_gpu) return 1;
  const Machine& machine = target.machine;
  const double within_threads = machine.resident_threads / (subgroups_of(usage, target) * target.subgroup_size);
  const double within_memory = static_cast<double>(target.group_memory) / (usage.group_bytes + 1);
  const double most =
      std::min({machine.resident_groups, within_threads, within_memory, groups_within_registers(usage, target)});
  return std::max(std::floor(most), 1.0);
}

Estimate estimate(std::span<const Usage> launches, const TargetInfo& target) {
  Estimate longest;
  double total = 0;
  for (const Usage& usage : launches) {
    const Estimate own = estimate_launch(usage, target);
    total += own.seconds;
    if (own.seconds > longest.seconds) longest = own;
  }
  longest.seconds = total;
  return longest;
}

std::string to_string(const Usage& usage) {
  std::string text;
  for (const auto& [name, member] : usage_fields)
    text += fmt::format("{}{}={:.6g}", text.empty() ? "" : " ", name, usage.*member);
  return text;
}

Usage parse_usage(std::string_view text) {
  Usage usage;
  std::istringstream fields{std::string(text)};
  for (const auto& [name, member] : usage_fields) {
    std::string found;
    if (!(std::getline(fields >> std::ws, found, '=') >> usage.*member) || found != name)
      fail("expected a number for {} in \"{}\"", name, text);
  }
  return usage;
}

}  // namespace tfc::compiler
