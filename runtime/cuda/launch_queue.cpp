#include "runtime/cuda/launch_queue.h"

#include <algorithm>

namespace tfc::rt {
namespace {

/// Recording a graph costs as much as some dozens of launches, which a sequence that comes once would never win back.
constexpr int plain_uses = 3;
/// The GPU may be idle while launches are held, so a long loop goes out in pieces. This length has many
/// divisors, so for most loop bodies every piece is the same sequence of kernels.
constexpr size_t most_held = 240;
/// Graphs for one sequence of kernels, which differ in their arguments.
constexpr size_t most_replays = 4;
constexpr size_t most_sequences = 1024;

uint64_t mix(uint64_t seed, uint64_t value) { return ((seed ^ (seed >> 32)) + value) * 0x9e3779b97f4a7c15; }

}  // namespace

/// A graph, and the launches that its nodes stand for now.
struct LaunchQueue::Replay {
  cu::Graph graph = nullptr;
  cu::GraphExec exec = nullptr;
  std::vector<cu::GraphNode> nodes;
  Batch batch;

  // CUDA lets a graph that is in flight finish first.
  ~Replay() {
    if (exec) cu::api().destroy_exec(exec);
    if (graph) cu::api().destroy_graph(graph);
  }
};

std::span<const uint64_t> LaunchQueue::Batch::arguments_of(size_t launch) const {
  return std::span(arguments).subspan(launches[launch].first_argument, launches[launch].argument_count);
}

bool LaunchQueue::Batch::same_launch(const Batch& other, size_t launch) const {
  return launches[launch].groups == other.launches[launch].groups &&
         std::ranges::equal(arguments_of(launch), other.arguments_of(launch));
}

LaunchQueue::LaunchQueue(const WorkStream& stream) : stream_(stream) {}
LaunchQueue::~LaunchQueue() = default;

void LaunchQueue::launch(const GpuFunction& function, unsigned groups, std::span<const uint64_t> arguments) {
  const cu::KernelNode node = node_of(function, groups, arguments);
  cu::check(api_.launch(node.function, groups, 1, 1, function.group_size, 1, 1, function.group_bytes, stream_.get(),
                        node.parameters, nullptr),
            "launch a kernel");
}

bool LaunchQueue::can_hold(uint64_t plan) const {
  return held_.launches.empty() || (plan == plan_ && held_.launches.size() < most_held);
}

void LaunchQueue::hold(uint64_t plan, const GpuFunction& function, unsigned groups,
                       std::span<const uint64_t> arguments) {
  plan_ = plan;
  held_.launches.push_back(
      {function, groups, static_cast<unsigned>(held_.arguments.size()), static_cast<unsigned>(arguments.size())});
  held_.arguments.insert(held_.arguments.end(), arguments.begin(), arguments.end());
}

void LaunchQueue::forget(cu::Function function) {
  std::erase_if(sequences_, [&](const auto& entry) {
    return std::ranges::count(entry.second.functions, function, &GpuFunction::handle) > 0;
  });
}

void LaunchQueue::issue_held() {
  struct Clear {
    Batch& batch;
    ~Clear() {
      batch.launches.clear();
      batch.arguments.clear();
    }
  } const even_on_failure{held_};

  if (held_.launches.size() > 1) {
    Sequence& sequence = held_sequence();
    ++sequence.uses;
    if (sequence.uses > plain_uses)
      return cu::check(api_.launch_graph(replay_for(sequence).exec, stream_.get()), "launch a graph");
  }
  for (size_t i = 0; i < held_.launches.size(); ++i)
    launch(held_.launches[i].function, held_.launches[i].groups, held_.arguments_of(i));
}

LaunchQueue::Sequence& LaunchQueue::held_sequence() {
  uint64_t key = plan_;
  for (const HeldLaunch& launch : held_.launches) key = mix(key, reinterpret_cast<uint64_t>(launch.function.handle));
  if (sequences_.size() >= most_sequences && !sequences_.contains(key))
    sequences_.erase(std::ranges::min_element(sequences_, {}, [](const auto& entry) { return entry.second.last_use; }));

  Sequence& sequence = sequences_[key];
  if (!std::ranges::equal(sequence.functions, held_.launches, {}, {}, &HeldLaunch::function)) {
    sequence = {};
    for (const HeldLaunch& launch : held_.launches) sequence.functions.push_back(launch.function);
  }
  sequence.last_use = ++clock_;
  return sequence;
}

LaunchQueue::Replay& LaunchQueue::replay_for(Sequence& sequence) {
  std::unique_ptr<Replay>* nearest = nullptr;
  size_t fewest_changes = SIZE_MAX;
  for (auto& replay : sequence.replays) {
    size_t changes = 0;
    for (size_t i = 0; i < held_.launches.size(); ++i) changes += !held_.same_launch(replay->batch, i);
    if (changes == 0) return *replay;
    if (changes < fewest_changes) {
      nearest = &replay;
      fewest_changes = changes;
    }
  }

  // Arguments that recur, as with double buffering, get a graph of their own.
  uint64_t hash = 0;
  for (uint64_t argument : held_.arguments) hash = mix(hash, argument);
  const bool recurring = std::ranges::count(sequence.recent_arguments, hash) > 0;
  sequence.recent_arguments[sequence.uses % sequence.recent_arguments.size()] = hash;
  if (!nearest || (recurring && sequence.replays.size() < most_replays))
    return *sequence.replays.emplace_back(record());

  // An update leaves the launches that are already in the stream as they were.
  Replay& replay = **nearest;
  for (size_t i = 0; i < held_.launches.size(); ++i) {
    if (held_.same_launch(replay.batch, i)) continue;
    const cu::KernelNode node = held_node(i);
    if (api_.update_kernel_node(replay.exec, replay.nodes[i], &node) != cu::success) {
      sequence.replays.clear();
      return *sequence.replays.emplace_back(record());
    }
  }
  replay.batch = held_;
  return replay;
}

std::unique_ptr<LaunchQueue::Replay> LaunchQueue::record() {
  auto replay = std::make_unique<Replay>();
  replay->batch = held_;
  replay->nodes.resize(held_.launches.size());
  cu::check(api_.create_graph(&replay->graph, 0), "create a graph");
  for (size_t i = 0; i < held_.launches.size(); ++i) {
    const cu::KernelNode node = held_node(i);
    const cu::GraphNode* previous = i > 0 ? &replay->nodes[i - 1] : nullptr;
    cu::check(api_.add_kernel_node(&replay->nodes[i], replay->graph, previous, previous ? 1 : 0, &node),
              "add a kernel to a graph");
  }
  cu::check(api_.instantiate(&replay->exec, replay->graph, 0), "instantiate a graph");
  return replay;
}

// Every argument takes 8 bytes. CUDA reads a narrower parameter from their start, which holds the low bits.
cu::KernelNode LaunchQueue::node_of(const GpuFunction& function, unsigned groups, std::span<const uint64_t> arguments) {
  parameters_.resize(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) parameters_[i] = const_cast<uint64_t*>(&arguments[i]);
  return {function.handle, {groups, 1, 1}, {function.group_size, 1, 1}, function.group_bytes, parameters_.data()};
}

cu::KernelNode LaunchQueue::held_node(size_t launch) {
  return node_of(held_.launches[launch].function, held_.launches[launch].groups, held_.arguments_of(launch));
}

}  // namespace tfc::rt
