#include "compiler/transform/segments.h"

#include <algorithm>
#include <span>
#include <unordered_set>
#include <utility>
#include <vector>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"

namespace tfc::ir {
namespace {

/// Whether a bound is `offsets[first + r]` for segment r, whatever the other axes say.
bool is_along_segments(const AffineView& bound, int axis, int64_t first) {
  for (int k = 0; k < std::ssize(bound.shape); ++k)
    if (bound.shape[k] != 1 && bound.strides[k] != (k == axis ? 1 : 0)) return false;
  return bound.offset == first;
}

/// Whether the entries are made from a reduction, such as a dot product of each. That can run inside the kernel of one
/// user, but would be stored for two.
bool has_inner_reduction(const Graph& graph, Values pending) {
  std::unordered_set<Value> seen;
  while (!pending.empty()) {
    const Node& node = graph[graph.producer(pending.back())];
    pending.pop_back();
    if (node.op == Op::reduce) return true;
    if (!is_elementwise(node.op) && !is_affine_view(node.op)) continue;
    for (Value x : node.args)
      if (graph.rank(x) > 0 && seen.insert(x).second) pending.push_back(x);
  }
  return false;
}

class SegmentLowerer final : public Rewriter {
 public:
  SegmentLowerer(const Graph& source, Builder& builder, const compiler::TargetInfo& target)
      : Rewriter(source, builder), graph_(builder.graph()), target_(target) {}

 private:
  void rewrite(Value old) override {
    const Node& node = source_[old];
    if (node.op == Op::segment_ids) return bind(old, segment_ids((*this)(node.args[0]), (*this)(node.type.shape[0])));
    const bool may_cut = node.op == Op::reduce && !b_.is_inside(Region::Kind::thread);
    const std::optional<Segments> segments = may_cut ? Segments::of(source_, node) : std::nullopt;
    if (segments) return reduce_segments(old, {(*this)(segments->offsets), segments->axis});
    if (may_cut && FoldOp(node).segment_axis(source_)) return copy_as_ranges(old);
    copy(old);
  }

  void reduce_segments(Value old, const Segments& segments) {
    const Values inputs = (*this)(FoldOp(source_[old]).inputs());
    Sizes entry_shape = (*this)(source_.shape(Graph::result(old, 0)));
    entry_shape.erase(entry_shape.begin() + segments.axis);
    const Size width = product(entry_shape);
    const int64_t mean = mean_length(segments.offsets, graph_.shape(inputs[0]).back());

    constexpr int64_t widest_by_components = 4;
    constexpr int64_t short_segments_per_block = 4;  // Segments count as short if this many fit in a block.
    const bool is_narrow = width.is_constant() && width.constant() >= 1 && width.constant() <= widest_by_components;
    if (is_narrow && mean <= block_lengths(true)[0] / short_segments_per_block)
      return bind(source_.results(old), by_components(old, segments, inputs, entry_shape));
    const std::vector<int64_t> blocks = block_lengths(width == 1);
    // Setting long segments apart takes more launches, which only pay if most are known to be short.
    const bool are_short =
        mean <= blocks[0] / short_segments_per_block && !depends_on_data(graph_.shape(inputs[0]).back());
    if (!are_short || has_inner_reduction(graph_, inputs)) return reduce_in_pieces(old, segments, blocks);
    bind(source_.results(old), reduce_with_long_segments_cut({old, segments, false}, inputs, segments.offsets, blocks));
  }

  /// Whether data define one of the size's symbols. Its typical value is then only a guess.
  bool depends_on_data(const Size& size) const {
    return size.any_symbol([&](int id) { return graph_.symbols[id].definition != no_value; });
  }

  int64_t mean_length(Value offsets, const Size& length) const {
    return graph_.typical(length) / std::max<int64_t>(graph_.typical(graph_.shape(offsets)[0]) - 1, 1);
  }

  /// Entries such as points in space become a reduction of single entries for each component. Those share a kernel.
  Values by_components(Value old, const Segments& segments, const Values& inputs, const Sizes& entry_shape) {
    const Size rows = graph_.shape(segments.offsets)[0] - 1, length = graph_.shape(inputs[0]).back();
    const int64_t width = product(entry_shape).constant();
    const Segments along_first{segments.offsets, 0};
    // A subgroup is quick enough with the pieces of single entries, so one level of them will do.
    const int64_t block = block_lengths(true)[0];
    std::vector<Values> components(inputs.size());
    for (int64_t k = 0; k < width; ++k) {
      Values component;
      for (Value x : inputs)
        component.push_back(b_.slice(b_.reshape(segments.with_count(b_, x, 1), {width, length}), 0, k, 1));
      const Values totals =
          reduce_with_long_segments_cut({old, along_first, true}, component, segments.offsets, std::span(&block, 1));
      for (size_t i = 0; i < totals.size(); ++i) components[i].push_back(b_.reshape(totals[i], {rows, 1}));
    }
    Values results;
    for (const Values& parts : components) {
      const Value whole = b_.reshape(width == 1 ? parts[0] : b_.concat(parts, 1), joined({rows}, entry_shape));
      results.push_back(b_.move_axis(whole, 0, segments.axis));
    }
    return results;
  }

  /// Where segments are short, a CPU is faster to mark where each starts, and count the marks, than to search.
  Value segment_ids(Value offsets, const Size& length) {
    constexpr int64_t longest_counted = 64;
    const bool fits_32_bits = graph_.shape(offsets)[0].range().max <= INT32_MAX;
    if (target_.is_gpu || !b_.is_on_host() || !fits_32_bits || depends_on_data(length) ||
        mean_length(offsets, length) > longest_counted)
      return last_not_above(offsets, length);
    const Value ones = b_.full({i32, graph_.shape(offsets)}, 1);
    const Value marks =
        b_.scatter(b_.full({i32, {length}}, 0), ones, {offsets}, b_.truth(true), Atomic::add, false, Bounds::drop);
    return plus(b_.cast(b_.scan(Op::add, marks), i64), -1);
  }

  /// Copies a reduce without its mark as one over segments. Its rows do not share their inputs, as the schedule for
  /// segments would assume.
  void copy_as_ranges(Value old) {
    Node node = translate(old);
    node.ints.resize(1);
    for (RegionId combiner : source_[old].regions) node.regions.push_back(copy_region(combiner));
    bind(source_.results(old), b_.add(std::move(node), translate_types(source_.results(old))));
  }

  Value at(Value vector, Value index) { return b_.gather(vector, {index}, b_.truth(true), Bounds::trusted); }
  Value plus(Value x, int64_t number) { return b_.apply(Op::add, x, b_.size(number)); }
  Value clamped(Value x, const Size& most) {
    return b_.apply(Op::min, b_.apply(Op::max, x, b_.size(0)), b_.size(most));
  }

  /// Divisions by a symbol cancel in a kernel's indices, where those by a sum do not.
  Size named(const Size& size) {
    return size.is_constant() ? size : b_.name_size(b_.size(size), size.range(), graph_.typical(size));
  }

  Values tabulate_all(const Size& count, FunctionRef<Values(Value)> cell) {
    b_.open(Region::Kind::thread);
    const Values results = cell(b_.param({i64}));
    const RegionId body = b_.close(results);
    const std::vector<Type> types(results.size(), {i64, {count}});
    return b_.add({.op = Op::tabulate, .sizes = {count}, .regions = {body}}, types);
  }
  Value tabulate(const Size& count, FunctionRef<Value(Value)> cell) {
    return tabulate_all(count, [&](Value number) { return Values{cell(number)}; })[0];
  }

  /// Binary search: the first index from `low` on whose entry is above `wanted`, or else `high`.
  Value first_above(Value sorted, Value wanted, Value low, Value high) {
    const auto halve = [&](Value, const Values& range) {
      const Value middle = b_.apply(Op::shr, b_.apply(Op::add, range[0], range[1]), b_.size(1));
      const Value lies_after = b_.apply(Op::le, at(sorted, middle), wanted);
      const Value from = b_.select(lies_after, plus(middle, 1), range[0]), to = b_.select(lies_after, range[1], middle);
      return Values{b_.apply(Op::lt, from, to), from, to};
    };
    return b_.loop(b_.size(INT64_MAX), b_.apply(Op::lt, low, high), {low, high}, halve)[0];
  }

  /// For each number below `count`, the last index in `sorted` whose entry is not above it. Where there are many
  /// numbers, only evenly spaced ones search all of `sorted`, and the others search between their two neighbours'
  /// answers.
  Value last_not_above(Value sorted, const Size& count) {
    const auto search_all = [&](Value number) {
      return first_above(sorted, number, b_.size(0), b_.size(graph_.shape(sorted)[0]));
    };
    constexpr int64_t spacing = 64, worth_a_launch = 1 << 15;
    if (graph_.typical(count) < worth_a_launch)
      return tabulate(count, [&](Value number) { return plus(search_all(number), -1); });
    const Value marks = tabulate(floor_div(count, spacing) + 2,
                                 [&](Value mark) { return search_all(b_.apply(Op::mul, mark, b_.size(spacing))); });
    return tabulate(count, [&](Value number) {
      const Value mark = b_.apply(Op::floor_div, number, b_.size(spacing));
      const Value low = at(marks, mark);
      return plus(first_above(sorted, number, low, at(marks, plus(mark, 1))), -1);
    });
  }

  /// The length of a block at each level. A piece must be long enough to pay for finding its bounds. One thread of a
  /// GPU is slow, so there the pieces' totals are cut into blocks again.
  std::vector<int64_t> block_lengths(bool has_scalar_entries) const {
    if (!target_.is_gpu) return {has_scalar_entries ? 16384 : 2048};
    return has_scalar_entries ? std::vector<int64_t>{1024, 256} : std::vector<int64_t>{128, 64};
  }

  /// What all levels of one reduction have in common.
  struct SegmentReduction {
    Value old;
    const Segments& segments;
    bool has_scalar_entries;
  };

  /// For each block of entries, the bounds of the segment that its first entry lies in, if that is longer than a block.
  /// Any other block gets an empty range at its start. There is one block more than the entries fill.
  std::pair<Value, Value> long_segments(Value offsets, Value starts, int64_t block) {
    const Size rows = graph_.shape(offsets)[0] - 1;
    // The search does not depend on the entries, so it leaves any loop that the offsets come from outside of.
    const size_t depth = std::max(b_.depth_of(graph_[offsets].parent), b_.depth_of(graph_[starts].parent));
    const auto find = [&](Value number) {
      const Value start = b_.apply(Op::mul, number, b_.size(block));
      const Value next = first_above(offsets, start, b_.size(0), b_.size(rows + 1));
      const Value begin = at(offsets, clamped(plus(next, -1), rows)), end = at(offsets, clamped(next, rows));
      const Value is_long = b_.apply(Op::lt, plus(begin, block), end);
      return Values{b_.select(is_long, begin, start), b_.select(is_long, end, start)};
    };
    Values bounds;
    b_.outside(depth, [&] { bounds = tabulate_all(graph_.shape(starts)[0], find); });
    return {bounds[0], bounds[1]};
  }

  /// Reduces each segment. Only those that are longer than `blocks[0]` are cut into pieces.
  Values reduce_with_long_segments_cut(const SegmentReduction& reduction, const Values& inputs, Value offsets,
                                       std::span<const int64_t> blocks) {
    const auto reduce = [&](const Values& entries, Value begin, Value end) {
      return reduce_ranges(reduction.old, reduction.segments, entries, begin, end, reduction.has_scalar_entries);
    };
    const Size rows = graph_.shape(offsets)[0] - 1, length = graph_.shape(inputs[0]).back();
    const Value begin = b_.slice(offsets, 0, 0, rows), end = b_.slice(offsets, 0, 1, rows);
    if (blocks.empty() || length.range().max <= blocks[0]) return reduce(inputs, begin, end);

    const int64_t block = blocks[0];
    const auto blocks_before = [&](Value entry) {
      return b_.apply(Op::floor_div, plus(entry, block - 1), b_.size(block));
    };
    const Size count = ceil_div(length, block);
    const Value numbers = b_.iota({count + 1}, 0);
    const Value starts = b_.apply(Op::mul, numbers, b_.size(block));
    const auto [long_begin, long_end] = long_segments(offsets, starts, block);
    // A segment's first piece also takes the entries before its first block.
    const Value is_first = b_.apply(Op::lt, starts, plus(long_begin, block));
    const Value from = b_.select(is_first, long_begin, starts);
    const Value to = b_.apply(Op::min, long_end, plus(starts, block));
    Values pieces =
        reduce(inputs, b_.slice(clamped(from, length), 0, 0, count), b_.slice(clamped(to, length), 0, 0, count));
    for (Value& x : pieces) x = as_entries(x, reduction.segments.axis);

    // The pieces are entries in their turn. A segment's first block gets all of them, and its other blocks get none.
    const Value piece_offsets = clamped(b_.select(is_first, numbers, blocks_before(long_end)), count);
    const Values long_totals = reduce_with_long_segments_cut(reduction, pieces, piece_offsets, blocks.subspan(1));

    const Value is_long = b_.apply(Op::lt, plus(begin, block), end);
    // This is not written with `is_long`, which placement would store for its two users, though they share a kernel.
    const Value is_short = b_.apply(Op::le, b_.apply(Op::sub, end, begin), b_.size(block));
    const DType narrowest = length.range().max < INT32_MAX ? i32 : i64;
    const Value own_end = b_.select(is_short, b_.cast(end, narrowest), b_.cast(begin, narrowest));
    Values totals = reduce(inputs, begin, b_.cast(own_end, i64));
    for (size_t i = 0; i < totals.size(); ++i)
      totals[i] = replaced(totals[i], is_long, long_totals[i], blocks_before(begin), reduction.segments.axis);
    return totals;
  }

  /// x, but with `others[place]` along the axis where the vector `condition` holds.
  Value replaced(Value x, Value condition, Value others, Value place, int axis) {
    const Value picked = b_.gather(b_.move_axis(others, axis, 0), {place}, condition, Bounds::drop);
    return b_.select(along(condition, axis, graph_.shape(x)), b_.move_axis(picked, 0, axis), x);
  }

  Value along(Value vector, int axis, const Sizes& shape) {
    Sizes own(shape.size(), 1);
    own[axis] = shape[axis];
    return b_.broadcast(b_.reshape(vector, own), shape);
  }

  /// The totals of one level, as the input of the next.
  Value as_entries(Value totals, int axis) {
    return b_.expand(b_.move_axis(totals, axis, graph_.rank(totals) - 1), axis, 1);
  }

  /// Cuts every segment wherever a block starts, once for each level of `blocks`.
  void reduce_in_pieces(Value old, const Segments& segments, const std::vector<int64_t>& blocks) {
    const Sizes shape = (*this)(source_.shape(Graph::result(old, 0)));
    const Size& rows = shape[segments.axis];
    Values inputs = (*this)(FoldOp(source_[old]).inputs());
    Size length = graph_.shape(inputs[0]).back();
    int64_t longest = length.range().max;
    Value bounds = segments.offsets;
    for (const int64_t block : blocks) {
      if (longest <= block) break;
      // Segment r has one piece, and one more for each block that starts within it.
      const Value first_piece =
          b_.apply(Op::add, b_.iota({rows + 1}, 0), b_.apply(Op::floor_div, bounds, b_.size(block)));
      const Size pieces = named(rows + floor_div(length, block));
      const Value owner = last_not_above(first_piece, pieces);
      const Value start = b_.apply(Op::mul, b_.apply(Op::sub, b_.iota({pieces}, 0), owner), b_.size(block));
      const Value begin = b_.apply(Op::max, at(bounds, clamped(owner, rows)), start);
      const Value end = b_.apply(Op::min, at(bounds, clamped(plus(owner, 1), rows)), plus(start, block));
      inputs = reduce_ranges(old, segments, inputs, clamped(begin, length), clamped(end, length));
      for (Value& x : inputs) x = as_entries(x, segments.axis);
      bounds = first_piece;
      length = pieces;
      longest = longest / block + 2;
    }
    const Value begin = b_.slice(bounds, 0, 0, rows);
    bind(source_.results(old), reduce_ranges(old, segments, inputs, begin, b_.slice(bounds, 0, 1, rows)));
  }

  /// As `old` does, but with these inputs and vectors of bounds. A reduce that `keeps_axis` gets the schedule for
  /// segments.
  Values reduce_ranges(Value old, const Segments& segments, const Values& inputs, Value begin, Value end,
                       bool keeps_axis = false) {
    const Node& original = source_[old];
    const Size count = graph_.shape(begin)[0];
    Node node{.op = Op::reduce, .ints = head(original.ints, 1)};
    if (keeps_axis) node.ints.push_back(0);
    std::vector<Type> types;
    for (Value x : inputs) {
      node.args.push_back(segments.with_count(b_, x, count));
      types.push_back(graph_.type(node.args.back()));
      types.back().shape.pop_back();
    }
    node.args = joined(std::move(node.args), (*this)(FoldOp(original).identities()));
    for (Value bound : {begin, end}) node.args.push_back(along(bound, segments.axis, types[0].shape));
    for (RegionId combiner : original.regions) node.regions.push_back(copy_region(combiner));
    return b_.add(std::move(node), types);
  }

  const Graph& graph_;
  const compiler::TargetInfo& target_;
};

/// Whether its shape shows that it is the same along the axis.
bool is_broadcast_along(const Graph& graph, Value x, int axis) {
  if (graph.shape(x)[axis] == 1) return true;
  if (graph[x].op != Op::broadcast) return false;
  const Sizes& own = graph.shape(graph[x].args[0]);
  return own.empty() || own[axis] == 1;
}

}  // namespace

std::optional<Segments> Segments::of(const Graph& graph, const Node& reduce) {
  const FoldOp fold(reduce);
  const std::optional<int> axis = fold.segment_axis(graph);
  if (!axis || graph.rank(fold.begin()) == 0 || graph.rank(fold.end()) == 0) return std::nullopt;
  const ViewChain begin = view_chain(graph, fold.begin()), end = view_chain(graph, fold.end());
  const bool are_offsets = begin.source == end.source &&
                           graph.shape(begin.source) == Sizes{begin.view.shape[*axis] + 1} &&
                           is_along_segments(begin.view, *axis, 0) && is_along_segments(end.view, *axis, 1);
  const auto is_shared = [&](Value x) { return is_broadcast_along(graph, x, *axis); };
  if (!are_offsets || !std::ranges::all_of(fold.inputs(), is_shared)) return std::nullopt;
  return Segments{begin.source, *axis};
}

Value Segments::with_count(Builder& builder, Value input, const Size& count) const {
  Sizes shape = builder.shape(input);
  const bool is_broadcast = shape[axis] != 1;
  shape[axis] = count;
  return builder.broadcast(is_broadcast ? builder.graph()[input].args[0] : input, shape);
}

bool has_segments(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return node.op == Op::segment_ids || (node.op == Op::reduce && FoldOp(node).segment_axis(graph));
  });
}

Graph lower_segments(const Graph& graph, const compiler::TargetInfo& target) {
  return rewritten<SegmentLowerer>(graph, target);
}

}  // namespace tfc::ir
