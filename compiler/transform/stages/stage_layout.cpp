#include "compiler/transform/stages/stage_layout.h"

#include <algorithm>
#include <bit>
#include <set>

#include "compiler/ir/op_views.h"

namespace tfc::ir {
namespace {

/// Threads in a GPU's group. Below `usual_threads` a group hides the latency of its barriers poorly, and above
/// `most_threads` each thread has too few registers.
constexpr int64_t usual_threads = 128, most_threads = 512;
/// A thread of an in-place stage holds at most this many results of each value in registers.
constexpr int64_t most_held = 32;
constexpr int banks = 32, bank_bytes = 4;

bool is_staged(const StageRun& run, Value v) {
  return std::ranges::any_of(run.stages, [&](const Stage& stage) { return std::ranges::count(stage, v) > 0; });
}

/// The stages' values that these are computed from. `is_elementwise_only` is cleared if a view lies between.
Values stages_behind(const Graph& graph, const StageRun& run, Values pending, bool* is_elementwise_only = nullptr) {
  std::set<Value> seen;
  Values found;
  while (!pending.empty()) {
    const Value v = pending.back();
    pending.pop_back();
    if (!run.members.contains(v) || !seen.insert(v).second) continue;
    if (is_staged(run, v)) {
      found.push_back(v);
      continue;
    }
    if (is_elementwise_only && !is_elementwise(graph[v].op)) *is_elementwise_only = false;
    pending = joined(std::move(pending), graph[v].args);
  }
  return found;
}

Values parts_of(const Graph& graph, const Stage& stage) {
  Values parts;
  for (const Value v : stage) parts = joined(std::move(parts), graph[v].args);
  return parts;
}

std::vector<StageStep> steps_of(const Graph& graph, const StageRun& run) {
  std::vector<StageStep> steps;
  for (const Stage& stage : run.stages) {
    const Values parts = parts_of(graph, stage);
    steps.push_back({stage, true, graph.shape(parts[0]), run.members.at(stage[0]), stages_behind(graph, run, parts)});
  }
  const size_t last_stage = steps.size() - 1;
  for (const Value exit : run.exits) {
    bool is_direct = true;
    const Values reads = stages_behind(graph, run, {exit}, &is_direct);
    const Stage& last = run.stages.back();
    if (is_direct && std::ranges::all_of(reads, [&](Value v) { return std::ranges::count(last, v) > 0; })) {
      steps[last_stage].direct_exits.push_back(exit);
      continue;
    }
    const RowAxes& axes = run.members.at(exit);
    if (steps.back().is_stage || steps.back().shape != graph.shape(exit) || steps.back().axes != axes)
      steps.push_back({{}, false, graph.shape(exit), axes});
    steps.back().values.push_back(exit);
    steps.back().reads = joined(steps.back().reads, reads);
  }
  return steps;
}

int64_t row_length(const Sizes& shape, const RowAxes& axes) {
  int64_t length = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (axes[axis] == within_row) length *= shape[axis].constant();
  return length;
}

bool is_read_from(std::span<const StageStep> steps, Value v) {
  return std::ranges::any_of(steps, [&](const StageStep& step) { return std::ranges::count(step.reads, v) > 0; });
}

/// Whether neighbours in memory belong to different rows, as in a matrix's columns. The two parts of a c128 count as
/// one.
bool has_rows_side_by_side(const Graph& graph, const StageStep& step) {
  const Sizes& shape = graph.shape(step.values[0]);
  int64_t after = 1;
  for (size_t axis = shape.size(); axis-- > 0 && after <= 2;) {
    if (step.axes[axis] != within_row) return true;
    after *= shape[axis].constant();
  }
  return false;
}

bool has_row_axes_together(const RowAxes& axes) {
  const auto first = std::ranges::find_if(axes, [](int axis) { return axis != within_row; });
  return std::all_of(std::find(first, axes.end(), within_row), axes.end(), [](int axis) { return axis == within_row; });
}

/// Gives each value that is read later a buffer, which may be one whose last reader has finished.
void assign_buffers(const Graph& graph, StageLayout& layout) {
  layout.buffers.clear();
  std::vector<Value> occupants;
  for (size_t i = 0; i < layout.steps.size() && layout.steps[i].is_stage; ++i) {
    const StageStep& step = layout.steps[i];
    const std::span<const StageStep> later = std::span(layout.steps).subspan(i + 1);
    const std::span<const StageStep> readers = step.is_in_place ? later : std::span(layout.steps).subspan(i);
    for (const Value v : step.values) {
      if (!is_read_from(later, v)) continue;
      size_t buffer = 0;
      while (buffer < occupants.size() &&
             (graph.dtype(occupants[buffer]) != graph.dtype(v) || is_read_from(readers, occupants[buffer])))
        ++buffer;
      if (buffer == occupants.size()) {
        occupants.emplace_back();
        layout.buffers.push_back(Type::buffer(graph.dtype(v), {0}));
      }
      occupants[buffer] = v;
      StagePlace& place = layout.places[v];
      place.buffer = static_cast<int>(buffer);
      Size& length = layout.buffers[buffer].shape[0];
      length = max(length, place.padded(product(layout.in_tile(graph.shape(v), step.axes)) - 1) + 1);
    }
  }
}

int64_t bytes_of(const std::vector<Type>& buffers) {
  int64_t bytes = 0;
  for (const Type& buffer : buffers) bytes += buffer.numel().constant() * size_of(buffer.dtype);
  return bytes;
}

/// The position in `stage` that the step's item reads first.
int64_t first_read(const Graph& graph, const StageRun& run, const StageLayout& layout, const StageStep& step,
                   Value stage, int64_t item) {
  const Sizes index = layout.index_of(item, step.shape, step.axes);
  std::vector<Element> pending;
  for (const Value v : step.is_stage ? parts_of(graph, step.values) : step.values) pending.push_back({v, index});
  std::set<Value> seen;
  while (!pending.empty()) {
    const Element element = pending.back();
    pending.pop_back();
    const auto member = run.members.find(element.value);
    if (member == run.members.end() || !seen.insert(element.value).second) continue;
    if (element.value == stage) return layout.position_of(element.index, graph.shape(stage), member->second).constant();
    if (is_staged(run, element.value)) continue;
    const std::vector<Element> sources = sources_of(graph, element, member->second);
    pending.insert(pending.end(), sources.rbegin(), sources.rend());
  }
  return 0;
}

/// The most distinct positions that fall into one bank. A subgroup's access to them takes that many cycles.
int bank_conflict_degree(const std::set<int64_t>& positions, const StagePlace& place, int element_bytes) {
  std::vector<int> accesses_per_bank(banks * bank_bytes / std::max(element_bytes, bank_bytes));
  for (const int64_t position : positions)
    ++accesses_per_bank[place.padded(position).constant() % accesses_per_bank.size()];
  return std::ranges::max(accesses_per_bank);
}

/// The least padding with which the value's first reader meets the fewest bank conflicts. Writes are to neighbouring
/// positions, so a period that is a multiple of the banks' number gives them none.
StagePlace padding_for(const Graph& graph, const StageRun& run, const StageLayout& layout, Value v) {
  const auto reader =
      std::ranges::find_if(layout.steps, [&](const StageStep& step) { return is_read_from({&step, 1}, v); });
  std::set<int64_t> positions;
  for (int64_t item = 0; item < std::min<int64_t>(banks, layout.items(*reader)); ++item)
    positions.insert(first_read(graph, run, layout, *reader, v, item));
  const int bytes = size_of(graph.dtype(v));
  StagePlace best;
  constexpr int64_t sparsest = 256, densest = 8;  // Elements for each one of padding.
  for (int64_t elements_per_pad = sparsest; elements_per_pad >= densest; elements_per_pad /= 2) {
    for (int64_t gap = 1; gap < banks; gap *= 2) {
      const StagePlace place{.period = gap * elements_per_pad, .gap = gap};
      if (place.period >= banks &&
          bank_conflict_degree(positions, place, bytes) < bank_conflict_degree(positions, best, bytes))
        best = place;
    }
  }
  return best;
}

}  // namespace

int64_t row_bytes(const Graph& graph, const StageRun& run) {
  // A stage and all that it or a later one reads are held at once. Any of them may yet turn out to be an exit.
  const std::vector<StageStep> steps = steps_of(graph, run);
  int64_t most = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    int64_t bytes = 0;
    for (size_t earlier = 0; earlier <= i; ++earlier)
      for (const Value v : steps[earlier].values)
        if (earlier == i || is_read_from(std::span(steps).subspan(i), v) || !is_read_from(steps, v))
          bytes += row_length(graph.shape(v), steps[earlier].axes) * size_of(graph.dtype(v));
    most = std::max(most, bytes);
  }
  return most;
}

Sizes StageLayout::in_tile(Sizes shape, const RowAxes& axes) const {
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (axes[axis] != within_row) shape[axis] = axes[axis] == last_row_axis ? tile : 1;
  return shape;
}

Size StageLayout::position_of(const Sizes& index, const Sizes& shape, const RowAxes& axes) const {
  if (!has_rows_in_lanes) return flatten(index, in_tile(shape, axes));
  const size_t tiled = std::ranges::find(axes, last_row_axis) - axes.begin();
  Sizes in_row = index, row_shape = in_tile(shape, axes);
  in_row[tiled] = 0;
  row_shape[tiled] = 1;
  return flatten(in_row, row_shape) * tile + index[tiled];
}

Sizes StageLayout::index_of(const Size& position, const Sizes& shape, const RowAxes& axes) const {
  if (!has_rows_in_lanes) return unflatten(position, in_tile(shape, axes));
  const size_t tiled = std::ranges::find(axes, last_row_axis) - axes.begin();
  Sizes row_shape = in_tile(shape, axes);
  row_shape[tiled] = 1;
  Sizes index = unflatten(floor_div(position, tile), row_shape);
  index[tiled] = mod(position, tile);
  return index;
}

StageLayout::StageLayout(const Graph& graph, const StageRun& run, const compiler::TargetInfo& target)
    : last_row_axis(static_cast<int>(run.rows.size()) - 1), steps(steps_of(graph, run)) {
  int64_t fewest_items = INT64_MAX;
  for (const StageStep& step : steps)
    if (step.is_stage) fewest_items = std::min(fewest_items, row_length(step.shape, step.axes));
  const int64_t wanted_items =
      target.is_gpu ? compiler::tuned("stage_threads", usual_threads) : 4 * target.subgroup_size;
  tile = static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(wanted_items / fewest_items, 1)));
  // Rows that lie side by side come a whole cache line at a time.
  if (std::ranges::any_of(steps, [&](const StageStep& step) { return has_rows_side_by_side(graph, step); }))
    tile = std::max(tile, compiler::tuned("stage_columns", target.subgroup_size));
  // A CPU's lanes along a row would need a gather for each read, unless every stage fills whole vectors.
  const auto fills_lanes = [&](const StageStep& step) {
    return !step.is_stage || row_length(step.shape, step.axes) % target.subgroup_size == 0;
  };
  const int64_t all_rows = graph.typical(product(run.rows));
  has_rows_in_lanes = !target.is_gpu && all_rows >= target.subgroup_size &&
                      compiler::tuned("stage_rows_in_lanes", !std::ranges::all_of(steps, fills_lanes));
  if (has_rows_in_lanes) tile = target.subgroup_size;
  // With a row's own axis between them, a CPU would gather its lanes, which costs more than the ones left idle.
  wraps =
      run.rows.size() > 1 && !divides(tile, run.rows.back()) && (target.is_gpu || has_row_axes_together(steps[0].axes));
  const int64_t rows = wraps || run.rows.empty() ? all_rows : graph.typical(run.rows.back());
  tile = std::min(tile, static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(rows, 1))));

  // Halve the tile until its buffers fit. They are assigned twice, since padding needs their places and adds to their
  // sizes.
  for (;; tile /= 2) {
    const int64_t subgroups =
        (std::min(fewest_items * tile, most_threads) + target.subgroup_size - 1) / target.subgroup_size;
    // A CPU runs a group's subgroups one after another, so one of them with a loop does the same with no barriers.
    threads = static_cast<int>(target.is_gpu ? subgroups : 1) * target.subgroup_size;
    for (StageStep& step : steps) {
      const int64_t rounds = (items(step) + threads - 1) / threads;
      const int64_t held = rounds * std::ssize(graph[step.values[0]].args);
      step.is_in_place = target.is_gpu && step.is_stage && !step.reads.empty() && held <= most_held;
    }
    places.clear();
    assign_buffers(graph, *this);
    for (auto& [value, place] : places) place = target.is_gpu ? padding_for(graph, run, *this, value) : StagePlace();
    assign_buffers(graph, *this);
    // Two groups on a multiprocessor let one compute while the other waits for memory.
    if (tile == 1 || bytes_of(buffers) <= target.group_memory / (target.is_gpu ? 2 : 1)) break;
  }
}

}  // namespace tfc::ir
