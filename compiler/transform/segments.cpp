#include "compiler/transform/segments.h"

#include <algorithm>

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

class SegmentLowerer final : public Rewriter {
 public:
  SegmentLowerer(const Graph& source, Builder& builder, const compiler::Target& target)
      : Rewriter(source, builder), graph_(builder.graph()), target_(target) {}

 private:
  void rewrite(Value old) override {
    const Node& node = source_[old];
    if (node.op == Op::segment_ids)
      return bind(old, last_not_above((*this)(node.args[0]), (*this)(node.type.shape[0])));
    const bool may_cut = node.op == Op::reduce && !b_.is_inside(Region::Kind::thread);
    const std::optional<Segments> segments = may_cut ? Segments::of(source_, node) : std::nullopt;
    if (!segments) return copy(old);
    reduce_in_pieces(old, {(*this)(segments->offsets), segments->axis});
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

  Value tabulate(const Size& count, FunctionRef<Value(Value)> cell) {
    b_.open(Region::Kind::thread);
    const Value number = b_.param({i64});
    const RegionId body = b_.close({cell(number)});
    return b_.add({.op = Op::tabulate, .sizes = {count}, .regions = {body}}, {{i64, {count}}})[0];
  }

  /// The first place from `low` on whose entry is above `wanted`, or else `high`.
  Value first_above(Value sorted, Value wanted, Value low, Value high) {
    const auto halve = [&](Value, const Values& range) {
      const Value middle = b_.apply(Op::shr, b_.apply(Op::add, range[0], range[1]), b_.size(1));
      const Value lies_after = b_.apply(Op::le, at(sorted, middle), wanted);
      const Value from = b_.select(lies_after, plus(middle, 1), range[0]), to = b_.select(lies_after, range[1], middle);
      return Values{b_.apply(Op::lt, from, to), from, to};
    };
    return b_.loop(b_.size(INT64_MAX), b_.apply(Op::lt, low, high), {low, high}, halve)[0];
  }

  /// For each number below `count`, the last place in `sorted` that is not above it. Of many numbers only some search
  /// all of it, and those between them have few places left to choose from.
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

  /// A piece is long enough to pay for its bounds. A GPU's threads are slow one by one, so there the pieces' totals
  /// are cut into blocks again.
  std::vector<int64_t> block_lengths(bool has_lone_entries) const {
    if (!target_.is_gpu) return {has_lone_entries ? 16384 : 2048};
    return has_lone_entries ? std::vector<int64_t>{1024, 256} : std::vector<int64_t>{128, 64};
  }

  void reduce_in_pieces(Value old, const Segments& segments) {
    const Sizes shape = (*this)(source_.shape(Graph::result(old, 0)));
    const Size& rows = shape[segments.axis];
    Values inputs = (*this)(FoldOp(source_[old]).inputs());
    Size length = graph_.shape(inputs[0]).back();
    int64_t longest = length.range().max;
    Value bounds = segments.offsets;
    for (const int64_t block : block_lengths(product(shape) == rows)) {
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
      for (Value& x : inputs) x = b_.expand(b_.move_axis(x, segments.axis, graph_.rank(x) - 1), segments.axis, 1);
      bounds = first_piece;
      length = pieces;
      longest = longest / block + 2;
    }
    const Value begin = b_.slice(bounds, 0, 0, rows);
    bind(source_.results(old), reduce_ranges(old, segments, inputs, begin, b_.slice(bounds, 0, 1, rows)));
  }

  /// As `old` does, but with these inputs and vectors of bounds.
  Values reduce_ranges(Value old, const Segments& segments, const Values& inputs, Value begin, Value end) {
    const Node& original = source_[old];
    const Size count = graph_.shape(begin)[0];
    Node node{.op = Op::reduce, .ints = head(original.ints, 1)};
    std::vector<Type> types;
    for (Value x : inputs) {
      node.args.push_back(segments.with_count(b_, x, count));
      types.push_back(graph_.type(node.args.back()));
      types.back().shape.pop_back();
    }
    node.args = joined(std::move(node.args), (*this)(FoldOp(original).identities()));
    Sizes along(types[0].rank(), 1);
    along[segments.axis] = count;
    for (Value bound : {begin, end}) node.args.push_back(b_.broadcast(b_.reshape(bound, along), types[0].shape));
    for (RegionId combiner : original.regions) node.regions.push_back(copy_region(combiner));
    return b_.add(std::move(node), types);
  }

  const Graph& graph_;
  const compiler::Target& target_;
};

/// Whether its shape shows that it is the same along the axis.
bool is_spread_along(const Graph& graph, Value x, int axis) {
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
  const auto is_shared = [&](Value x) { return is_spread_along(graph, x, *axis); };
  if (!are_offsets || !std::ranges::all_of(fold.inputs(), is_shared)) return std::nullopt;
  return Segments{begin.source, *axis};
}

Value Segments::with_count(Builder& builder, Value input, const Size& count) const {
  Sizes shape = builder.shape(input);
  const bool is_spread = shape[axis] != 1;
  shape[axis] = count;
  return builder.broadcast(is_spread ? builder.graph()[input].args[0] : input, shape);
}

bool has_segments(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return node.op == Op::segment_ids || (node.op == Op::reduce && FoldOp(node).segment_axis(graph));
  });
}

Graph lower_segments(const Graph& graph, const compiler::Target& target) {
  Graph lowered = with_tables_of(graph);
  Builder builder(lowered);
  SegmentLowerer(graph, builder, target).rewrite_graph();
  return lowered;
}

}  // namespace tfc::ir
