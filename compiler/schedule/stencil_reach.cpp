#include "compiler/schedule/stencil_reach.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "compiler/emit/held_tile.h"
#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// A thread has code of its own for each component of its cell. A longer axis fills a subgroup, and is the grid's.
constexpr int64_t most_components = 31;

/// Follows the elements of one cell down to the buffers that they come from, as the ElementEmitter will.
class ReachFinder {
 public:
  ReachFinder(const Context& context, const StencilLoop& loop, const Cluster& cluster)
      : context_(context),
        graph_(context.graph),
        loop_(loop),
        own_(cluster.ops()),
        first_symbol_(static_cast<int>(graph_.symbols.size())),
        stage_{&cluster} {}

  std::optional<StencilStage> find() {
    Sizes cell;
    for (int axis = 0; axis < std::ssize(loop_.grid); ++axis) cell.push_back(index_at({axis, 0}, loop_.grid[axis]));
    for (Value v : stage_.cluster->stores) {
      const int64_t components = loop_.components.at(v);
      for (int64_t component = 0; component < components; ++component)
        visit(v, flatten(cell, loop_.grid) * components + component);
    }
    if (!is_local_) return std::nullopt;
    return std::move(stage_);
  }

 private:
  /// An index that is the cell's plus `offset`, up to a multiple of the grid's extent.
  struct Shift {
    int axis;
    Size offset;
    bool operator==(const Shift&) const = default;
  };
  struct Symbol {
    Size index, extent;
    std::optional<Shift> shift;
  };

  // Indices.

  Size new_index(std::optional<Shift> shift, const Size& extent) {
    if (extent == 1) return 0;
    const int id = first_symbol_ + static_cast<int>(symbols_.size());
    symbols_.push_back({Size::index(id, extent), extent, std::move(shift)});
    return symbols_.back().index;
  }
  Size any_index(const Size& extent) { return new_index(std::nullopt, extent); }

  /// Two paths to one element get one symbol, so that it is visited once.
  Size index_at(const Shift& shift, const Size& extent) {
    for (const Symbol& symbol : symbols_)
      if (symbol.shift == shift && symbol.extent == extent) return symbol.index;
    return new_index(shift, extent);
  }

  bool varies(const Size& size) const {
    return size.any_symbol([&](int id) { return id >= first_symbol_; });
  }

  std::optional<Shift> shift_of(const Size& index) const {
    for (const Symbol& symbol : symbols_) {
      const Size rest = index - symbol.index;
      if (symbol.shift && !varies(rest)) return Shift{symbol.shift->axis, symbol.shift->offset + rest};
    }
    return std::nullopt;
  }

  /// The index as it is wherever it lies below `extent`. Nothing if it never does.
  std::optional<Size> within(const Size& index, const Size& extent) {
    if (proves_within(index, extent)) return index;
    if (proves_at_most(extent, index) || proves_at_most(index, -1)) return std::nullopt;
    const std::optional<Shift> shift = shift_of(index);
    return shift ? index_at(*shift, extent) : any_index(extent);
  }

  /// A tile's margins wrap around the grid, so only a roll of a whole axis stays near the cell.
  Size wrapped(const Size& index, const Size& extent) {
    if (!varies(index)) return mod(index, extent);
    const std::optional<Shift> shift = shift_of(index);
    return shift && extent == loop_.grid[shift->axis] ? index_at(*shift, extent) : any_index(extent);
  }

  /// How far an index is from the cell's, the shorter way round, if that is the same for all cells.
  std::optional<int64_t> offset_of(const Size& index, int axis) const {
    const Size& extent = loop_.grid[axis];
    if (extent == 1) return 0;
    const std::optional<Shift> shift = shift_of(index);
    if (!shift || shift->axis != axis) return std::nullopt;
    return shortest_way(shift->offset, extent);
  }

  // Elements.

  void visit(Value v, const Size& given) {
    const Node& node = graph_[v];
    const Size position = node.type.rank() == 0 ? 0 : given;
    if (!is_local_ || node.op == Op::constant || node.op == Op::size || context_.placement.on_host[v]) return;
    if (std::ranges::count(node.type.shape, Size(0)) > 0 || !visited_[v].insert(position).second) return;
    if (context_.placement.loaded[v] && std::ranges::count(own_, graph_.producer(v)) == 0) {
      if (loop_.components.contains(v)) return add_read(v, position);
      return add_outer_load(v, position);
    }
    if (is_elementwise(node.op)) {
      add_work(info(node.op).cost);
      for (Value x : node.args) visit(x, position);
      return;
    }
    // Views that do not cancel would double their position at each link, and lead nowhere near the cell.
    constexpr int64_t heaviest_position = 256;
    if (position.weight() > heaviest_position) return visit(v, any_index(node.type.numel()));
    if (node.op == Op::reshape) return visit(node.args[0], position);
    if (is_affine_view(node.op)) return visit(node.args[0], affine_view(graph_, v).coalesced()(position));
    switch (node.op) {
      case Op::roll: return visit_roll(node, unflatten(position, node.type.shape));
      case Op::pad: return visit_pad(node, unflatten(position, node.type.shape));
      case Op::concat: return visit_concat(node, unflatten(position, node.type.shape));
      case Op::gather: return visit_gather(node, position);
      default: break;
    }
    const Value op = graph_.producer(v);
    if (graph_[op].op == Op::reduce) return visit_reduce(op, position);
    visit_anywhere(joined(graph_[op].args, graph_.captures(op)));
    add_inner_work(op, typical_rounds);
  }

  void visit_anywhere(const Values& values) {
    for (Value x : values) visit(x, any_index(graph_.type(x).numel()));
  }

  void visit_roll(const Node& roll, Sizes index) {
    const size_t axis = axis_of(roll);
    index[axis] = wrapped(index[axis] - roll.sizes[0], roll.type.shape[axis]);
    visit(roll.args[0], flatten(index, roll.type.shape));
  }

  void visit_pad(const Node& pad, Sizes index) {
    visit(WindowOp(pad).fill(), 0);
    const Sizes& shape = graph_.shape(pad.args[0]);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Size distance = index[axis] - pad.sizes[axis];
      const std::optional<Size> source =
          WindowOp(pad).step(axis) == 1 ? within(distance, shape[axis]) : any_index(shape[axis]);
      if (!source) return;
      if (*source != distance) add_work(test_cost);
      index[axis] = *source;
    }
    visit(pad.args[0], flatten(index, shape));
  }

  void visit_concat(const Node& concat, Sizes index) {
    const size_t axis = axis_of(concat);
    Size distance = index[axis];
    for (Value part : concat.args) {
      const Sizes& shape = graph_.shape(part);
      if (const std::optional<Size> source = within(distance, shape[axis])) {
        if (*source != distance) add_work(test_cost);
        index[axis] = *source;
        visit(part, flatten(index, shape));
      }
      distance = distance - shape[axis];
    }
  }

  void visit_gather(const Node& gather, const Size& position) {
    const Sizes& shape = graph_.shape(gather.args[0]);
    const size_t indexed = IndexedOp(gather).indexed_axes();
    const Size block = product(tail(shape, indexed));
    for (Value x : tail(gather.args, 1)) visit(x, floor_div(position, block));
    add_work(test_cost * static_cast<double>(indexed));
    visit(gather.args[0], any_index(product(head(shape, indexed))) * block + mod(position, block));
  }

  void visit_reduce(Value reduce, const Size& row) {
    const Node& node = graph_[reduce];
    const Size length = graph_.shape(node.args[0]).back();
    for (Value x : tail(node.args, node.results)) visit(x, row);
    visit_anywhere(graph_.captures(reduce));
    const auto visit_term = [&](const Size& term) {
      for (Value x : FoldOp(node).inputs()) visit(x, row * length + term);
      add_work(1);
      add_inner_work(reduce, 1);
    };
    if (length.is_constant() && length.constant() <= most_components) {
      for (int64_t term = 0; term < length.constant(); ++term) visit_term(term);
      return;
    }
    const double outer = std::exchange(repeats_, repeats_ * static_cast<double>(graph_.typical(length)));
    visit_term(any_index(length));
    repeats_ = outer;
  }

  // What is found.

  void add_read(Value field, const Size& position) {
    const Sizes index = unflatten(position, joined(loop_.grid, Sizes{loop_.components.at(field)}));
    StencilStage::Read read{field, {}, index.back().is_constant() ? index.back().constant() : -1};
    Cells& reach = stage_.reach[field];
    for (int axis = 0; axis < std::ssize(loop_.grid); ++axis) {
      const std::optional<int64_t> offset = offset_of(index[axis], axis);
      is_local_ &= offset.has_value();
      read.offset[axis] = offset.value_or(0);
      reach[axis] = std::max(reach[axis], std::abs(read.offset[axis]));
    }
    stage_.reads.insert(read);
  }

  void add_outer_load(Value v, const Size& position) {
    // What all cells share is loaded once, outside the loops over them.
    if (varies(position)) stage_.outer_loads += repeats_;
    const bool is_first = visited_[v].size() == 1;
    const int64_t elements_a_cell = graph_.typical(graph_.type(v).numel()) / graph_.typical(product(loop_.grid));
    if (is_first) stage_.outer_bytes += static_cast<double>(elements_a_cell * size_of(graph_.dtype(v)));
  }

  void add_work(double instructions) { stage_.instructions += repeats_ * instructions; }
  void add_inner_work(Value op, double rounds) {
    graph_.for_each_inner(op, [&](Value inner) { add_work(rounds * info(graph_[inner].op).cost); });
  }

  /// A comparison, and the select or mask that it serves.
  static constexpr double test_cost = 2;

  const Context& context_;
  const Graph& graph_;
  const StencilLoop& loop_;
  Values own_;
  int first_symbol_;
  StencilStage stage_;
  bool is_local_ = true;  ///< Whether every read of a field so far was at a fixed offset.
  double repeats_ = 1;
  std::vector<Symbol> symbols_;
  std::unordered_map<Value, std::unordered_set<Size, SizeHash>> visited_;
};

bool is_counted_loop_of_plain_stages(const Graph& graph, const Cluster& loop) {
  const Node& node = graph[loop.op()];
  const bool is_counted =
      graph.constant(LoopOp(node).go()) == Bits{1} && graph.constant(graph.region_of(loop.op()).results[0]) == Bits{1};
  const auto is_plain = [](const Cluster& stage) {
    const bool reduces_components = stage.kind == Cluster::Kind::reduction && stage.columns.is_constant() &&
                                    stage.columns.constant() <= most_components;
    return (stage.kind == Cluster::Kind::pointwise || reduces_components) && !stage.can_fail && !stage.needs_health;
  };
  return is_counted && node.results > 0 && !loop.blocks[0].empty() && std::ranges::all_of(loop.blocks[0], is_plain);
}

/// Nothing unless the tensor has the same few elements in each cell.
std::optional<int64_t> components_of(const Type& type, const Sizes& grid) {
  const Size count = type.numel(), cells = product(grid);
  for (int64_t components = 1; components <= most_components; ++components)
    if (count == cells * components) return components;
  return std::nullopt;
}

std::optional<StencilLoop> stencil_on(const Context& context, const Cluster& loop, const Sizes& axes) {
  const Graph& graph = context.graph;
  const Region& body = graph.region_of(loop.op());
  StencilLoop found{loop.op(), joined(Sizes(Cells{}.size() - axes.size(), 1), axes), tail(body.params, 1), {}};
  Values fields = found.carries;
  for (const Cluster& stage : loop.blocks[0]) fields = joined(std::move(fields), stage.stores);
  for (Value v : fields) {
    const std::optional<int64_t> components = components_of(graph.type(v), found.grid);
    if (!components || context.placement.on_host[v]) return std::nullopt;
    found.components[v] = *components;
  }
  for (Value v : tail(body.results, 1)) {
    found.next_carries.push_back(storage_of(graph, v));
    if (!found.components.contains(found.next_carries.back())) return std::nullopt;
  }
  for (const Cluster& cluster : loop.blocks[0]) {
    std::optional<StencilStage> stage = ReachFinder(context, found, cluster).find();
    if (!stage) return std::nullopt;
    found.stages.push_back(std::move(*stage));
  }
  return found;
}

}  // namespace

std::vector<StencilLoop> find_stencils(const Context& context, const Cluster& loop) {
  const Graph& graph = context.graph;
  std::vector<StencilLoop> forms;
  if (!is_counted_loop_of_plain_stages(graph, loop)) return forms;
  // The grid is some leading axes of the first carry.
  Sizes axes;
  for (const Size& extent : graph.shape(graph.region_of(loop.op()).params[1])) {
    if (extent == 1) continue;
    if (extent.range().min < 1 || axes.size() == Cells{}.size()) break;
    axes.push_back(extent);
    if (std::optional<StencilLoop> form = stencil_on(context, loop, axes)) forms.push_back(std::move(*form));
  }
  return forms;
}

}  // namespace tfc::compiler
