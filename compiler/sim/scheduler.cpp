// Which subgroup runs next, and when none can.

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/sim/simulation.h"
#include "runtime/support/fail.h"
#include "runtime/support/interrupt.h"

namespace tfc::sim {
namespace {

/// Few enough that a kernel which needs all its groups at once is caught on a small grid.
constexpr int resident_groups = 6;
/// In memory accesses and loop rounds.
constexpr int longest_turn = 24;
/// It is a deadlock once every running group has polled this often while no thread changed memory.
constexpr int64_t most_idle_polls = 1 << 15;

}  // namespace

void Simulation::Scratch::reset(int64_t bytes) {
  data.assign(bytes, std::byte{poison_byte});
  written.assign(bytes, 0);
  history.clear();
}

Simulation::Simulation(const Program& program, std::span<const uint64_t> arguments, Heap& heap,
                       const rt::Failure& failure, uint64_t seed)
    : program_(program), group_size_(program.kernel.group_size), heap_(heap), failure_(failure), random_(seed) {
  const ir::Graph& graph = program.kernel.body;
  const ir::Values& params = graph.root().params;
  if (arguments.size() != params.size())
    fail("kernel '{}' takes {} arguments, but got {}", program.kernel.name, params.size(), arguments.size());
  for (const ir::Node* buffer : program.buffers)
    views_.push_back({.space = buffer->op == ir::Op::group_buffer ? View::Space::group : View::Space::local,
                      .buffer = static_cast<int>(views_.size())});
  for (size_t i = 0; i < params.size(); ++i) {
    const ir::Type& type = graph.type(params[i]);
    constants_.emplace_back().fill(type.kind == ir::Type::Kind::buffer
                                       ? view_of(arguments[i], program.written[params[i]])
                                       : normalize(type.dtype, arguments[i]));
  }
  for (Bits constant : program.constants) constants_.emplace_back().fill(constant);
}

void Simulation::run(int64_t groups) {
  if (groups > first_copier / group_size_)
    fail("sim runs at most {} threads a launch, but got {} groups of {}", first_copier, groups, group_size_);
  std::vector<uint32_t> waiting(groups);
  std::iota(waiting.begin(), waiting.end(), 0);
  std::shuffle(waiting.begin(), waiting.end(), random_);
  const auto start_next = [&](Group& group) {
    group.index = -1;
    if (waiting.empty()) return;
    start(group, waiting.back());
    waiting.pop_back();
  };
  resident_.resize(std::min<int64_t>(groups, resident_groups));
  for (Group& group : resident_) start_next(group);

  while (!runnable_.empty()) {
    rt::throw_if_interrupted();
    std::swap(runnable_[random_() % runnable_.size()], runnable_.back());
    Subgroup& subgroup = *runnable_.back();
    const Stop stop = execute(subgroup, 1 + static_cast<int>(random_() % longest_turn));
    if (stop != Stop::turn_over) runnable_.pop_back();
    for (Subgroup* woken : std::exchange(woken_, {})) runnable_.push_back(woken);
    if (stop == Stop::at_mbarrier) subgroup.group->blocked.push_back(&subgroup);
    if (stop == Stop::turn_over || stop == Stop::at_mbarrier) continue;
    arrive(subgroup, stop);
    if (Group& group = *subgroup.group; group.finished == std::ssize(group.subgroups)) {
      note_progress();
      start_next(group);
    }
  }
  for (const Group& group : resident_)
    for (const Subgroup* stuck : group.blocked)
      report(program_.instructions[stuck->next],
             fmt::format("deadlock: {} waits for a phase that never ends", name_of_thread(stuck->first_thread)));
}

void Simulation::start(Group& group, int64_t index) {
  const int width = program_.kernel.subgroup_size;
  group.index = index;
  group.synced = 0;
  group.finished = 0;
  group.waiting = 0;
  group.mbarriers.clear();
  group.buffers.resize(program_.buffers.size());
  for (size_t i = 0; i < group.buffers.size(); ++i)
    if (const ir::Node& node = *program_.buffers[i]; node.op == ir::Op::group_buffer)
      group.buffers[i].reset(node.type.numel().constant() * size_of(node.type.dtype));

  group.subgroups.resize((group_size_ + width - 1) / width);
  for (int i = 0; i < std::ssize(group.subgroups); ++i) {
    Subgroup& subgroup = group.subgroups[i];
    subgroup.group = &group;
    subgroup.index = i;
    subgroup.first_thread = static_cast<ThreadId>(index * group_size_ + i * width);
    const int lane_count = std::min(width, group_size_ - i * width);
    subgroup.lanes = ~Mask{0} >> (most_lanes - lane_count);
    subgroup.active = subgroup.lanes;
    subgroup.synced = 0;
    subgroup.next = 0;
    subgroup.knowledge = {};
    subgroup.copies.clear();
    subgroup.fenced = 0;
    subgroup.registers.resize(program_.registers);
    subgroup.buffers.resize(program_.buffers.size());
    subgroup.last_polled.assign(program_.accesses.size(), nullptr);
    runnable_.push_back(&subgroup);
  }
}

void Simulation::arrive(Subgroup& subgroup, Stop stop) {
  Group& group = *subgroup.group;
  bool diverged = false;
  if (stop == Stop::finished) {
    ++group.finished;
  } else {
    const int barrier = subgroup.next - 1;
    if (group.waiting == 0) group.barrier = barrier;
    diverged = group.barrier != barrier;
    ++group.waiting;
  }
  if (diverged || (group.waiting > 0 && group.finished > 0))
    report(program_.instructions[group.barrier],
           fmt::format("not all threads of group {} reach this barrier", group.index));
  if (group.waiting < std::ssize(group.subgroups)) return;

  group.waiting = 0;
  group.synced = ordering_.tick();
  share_knowledge(group.subgroups);
  for (Subgroup& each : group.subgroups) runnable_.push_back(&each);
}

void Simulation::share_knowledge(std::span<Subgroup> subgroups) {
  if (!ordering_.has_releases()) return;
  Knowledge all = 0, previous = 0;
  for (const Subgroup& subgroup : subgroups) {
    for (Knowledge known : subgroup.knowledge) {
      if (known == previous) continue;
      all = ordering_.join(all, known);
      previous = known;
    }
  }
  for (Subgroup& subgroup : subgroups) subgroup.knowledge.fill(all);
}

void Simulation::note_progress() {
  for (Group& group : resident_) group.idle_polls = 0;
}

void Simulation::note_poll(Subgroup& subgroup, const Instruction& instruction, const std::byte* address) {
  if (std::exchange(subgroup.last_polled[instruction.target], address) != address) return;
  ++subgroup.group->idle_polls;
  const auto is_stuck = [](const Group& group) { return group.index < 0 || group.idle_polls > most_idle_polls; };
  if (std::ranges::all_of(resident_, is_stuck))
    report(instruction, fmt::format("deadlock: group {} waits for a write that no running group makes. Groups start in "
                                    "any order, so wait only for one that took an earlier atomic ticket",
                                    subgroup.group->index));
}

std::string Simulation::name_of_thread(ThreadId thread) const {
  if (thread >= first_copier) return "a copy";
  return fmt::format("thread {} of group {}", thread % group_size_, thread / group_size_);
}

void Simulation::report(const Instruction& instruction, const std::string& problem) const {
  const Location where = instruction.node->where;
  throw Error(fmt::format("in kernel '{}': {}", program_.kernel.name, problem), where ? where : CallSite::current());
}

}  // namespace tfc::sim
