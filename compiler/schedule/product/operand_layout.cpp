#include "compiler/schedule/product/operand_layout.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/op_views.h"
#include "compiler/ir/tile_ops.h"
#include "compiler/schedule/product/product.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// `count` elements of a tensor, `step` apart in row-major order.
struct Walk {
  Size step, count;
};

/// The first part of the walk that stays on one axis of the view, as a walk through the view's operand.
std::optional<Walk> through(const AffineView& view, const Walk& walk) {
  const Sizes units = dense_strides(view.shape);
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (!divides(units[axis], walk.step)) continue;
    const Size hop = floor_div(walk.step, units[axis]);
    if (hop == view.shape[axis] || (hop != 1 && !divides(hop, view.shape[axis]))) continue;
    const Size room = floor_div(view.shape[axis], hop);
    return Walk{view.strides[axis] * hop, divides(room, walk.count) ? room : walk.count};
  }
  return std::nullopt;
}

/// Follows one axis of a matrix down to the buffers that it comes from.
class AxisFollower {
 public:
  AxisFollower(const Context& context, Value matrix, const Walk& walk) : context_(context), graph_(context.graph) {
    run = walk.count;
    follow(matrix, walk);
  }

  Size run;  ///< The shortest stretch of the axis that has one stride in some buffer.
  /// The distances between neighbours in those buffers, added up. The axis with the lower sum is the fast one.
  double distance = 0;

 private:
  void follow(Value v, const Walk& walk) {
    constexpr int most_visits = 64;
    const Node& node = graph_[v];
    if (node.type.rank() == 0 || walk.step == 0 || ++visits_ > most_visits) return;
    if (context_.placement.loaded[v]) return arrive(walk);
    if (node.op == Op::reshape || is_elementwise(node.op)) {
      for (Value x : node.args) follow(x, walk);
      return;
    }
    if (!is_view(node.op)) return arrive(walk);
    for (Value x : node.args) {
      if (graph_.rank(x) == 0) continue;
      // A pad, roll or concat shifts its operands, and keeps their axes.
      const AffineView view = is_affine_view(node.op) ? affine_view(graph_, v)
                                                      : AffineView{node.type.shape, dense_strides(graph_.shape(x))};
      const std::optional<Walk> inner = through(view.coalesced(), walk);
      if (!inner) return arrive(walk);
      if (graph_.typical(inner->count) < graph_.typical(run)) run = inner->count;
      follow(x, *inner);
    }
  }

  void arrive(const Walk& walk) {
    // Past this distance, neighbours share no sector.
    constexpr double scattered = 8;
    const double step = std::min(std::abs(static_cast<double>(graph_.typical(walk.step))), scattered);
    // A short run, such as the three taps of a window, leaves most of a vector empty.
    distance += std::max(step, scattered / std::max(static_cast<double>(graph_.typical(walk.count)), 1.0));
  }

  const Context& context_;
  const Graph& graph_;
  int visits_ = 0;
};

/// The matrix as one view of a buffer, if only views and widenings lie between the two.
std::optional<ViewChain> as_stored(const Context& context, Value matrix) {
  const Graph& graph = context.graph;
  const Sizes& shape = graph.shape(matrix);
  const int first_index = static_cast<int>(graph.symbols.size());
  const auto is_index = [&](int id) { return id >= first_index; };
  Sizes index;
  for (const Size& extent : shape)
    index.push_back(extent == 1 ? 0 : Size::index(first_index + static_cast<int>(index.size()), extent));

  Size position = flatten(index, shape);
  Value v = matrix;
  for (; !context.placement.loaded[v]; v = graph[v].args[0]) {
    if (graph[v].op == Op::reshape || is_widening(graph, v)) continue;
    if (!is_affine_view(graph[v].op) || position.weight() > KernelWriter::heaviest_position) return std::nullopt;
    position = affine_view(graph, v).coalesced()(position);
  }
  ViewChain stored{v, {shape, {}, position}};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::optional<Size> stride = stride_of(position, first_index + static_cast<int>(axis));
    if (!stride || stride->any_symbol(is_index)) return std::nullopt;
    stored.view.strides.push_back(*stride);
    stored.view.offset = stored.view.offset - index[axis] * *stride;
  }
  return stored.view.offset.any_symbol(is_index) ? std::nullopt : std::optional(stored);
}

/// Emits the loads of an arbitrary chunk into a throwaway kernel, and tests whether they make one aligned access.
bool comes_in_chunks(const Context& context, const OperandLayout& operand) {
  const Sizes& shape = context.graph.shape(operand.value);
  const int64_t count = 16 / size_of(operand.exact_dtype);
  ElementEmitter e(context, context.target.subgroup_size);
  const auto any_index = [&](const Size& extent) {
    return e.index(e.b.add({.op = Op::group_id, .type = {i64}}), extent);
  };
  const Size &height = shape[shape.size() - 2], &width = shape.back();
  const Size member = any_index(product(head(shape, shape.size() - 2)));
  const Size line = any_index(operand.is_row_major ? height : width);
  const Size first = any_index(ceil_div(operand.is_row_major ? width : height, count)) * count;
  Values elements;
  for (int64_t i = 0; i < count; ++i)
    elements.push_back(operand.runs_along_depth()
                           ? operand_element(e, operand, member, line, first + i, operand.exact_dtype)
                           : operand_element(e, operand, member, first + i, line, operand.exact_dtype));
  return as_chunk(e.b.graph(), elements).has_value();
}

}  // namespace

Value windows_behind(const Graph& graph, Value x) {
  const auto elements = [&](Value v) { return graph.typical(graph.type(v).numel()); };
  for (; is_affine_view(graph[x].op); x = graph[x].args[0])
    if (graph[x].op == Op::strided && elements(x) > elements(graph[x].args[0])) return x;
  return no_value;
}

std::optional<MatrixFields> matrix_fields(const Graph& graph, Value contract, const TargetInfo& target) {
  if (target.matrix_units == TargetInfo::MatrixUnits::none) return std::nullopt;
  const ContractOp op(graph[contract]);
  const DType result = graph.dtype(contract);
  const DType left = exact_dtype_of(graph, op.left()), right = exact_dtype_of(graph, op.right());
  if (size_of(result) <= 4 && left != f32 && are_matrix_fields(left, right)) return MatrixFields{left, right};
  return result == f32 && op.allows_tf32() ? std::optional(MatrixFields{f32, f32}) : std::nullopt;
}

namespace {

OperandLayout layout_of(const Context& context, Value matrix, bool is_left, bool is_by_rows) {
  const Graph& graph = context.graph;
  const int rank = graph.rank(matrix);
  const Size width = graph.shape(matrix).back(), height = graph.shape(matrix)[rank - 2];
  const AxisFollower across(context, matrix, {1, width}), down(context, matrix, {width, height});
  const bool is_row_major = is_by_rows || across.distance <= down.distance;
  const Size run = is_row_major ? across.run : down.run;
  const bool has_runs = run != (is_row_major ? width : height) && run.range().max > longest_short_axis;
  std::optional<ViewChain> stored = as_stored(context, matrix);
  if (stored && stored->view.strides[is_row_major ? rank - 1 : rank - 2] != 1) stored.reset();

  constexpr double load_cost = 3;
  const Survey found = survey_operand(context, matrix);
  double instructions = load_cost * static_cast<double>(found.reads.size());
  for (const Survey::Work& work : found.work) instructions += work.instructions;
  OperandLayout layout{.value = matrix,
                       .is_left = is_left,
                       .is_row_major = is_row_major,
                       .run = has_runs ? std::optional(run) : std::nullopt,
                       .stored = std::move(stored),
                       .exact_dtype = exact_dtype_of(graph, matrix),
                       .instructions = instructions};
  layout.comes_in_chunks =
      context.target.is_gpu && size_of(layout.exact_dtype) <= 4 && comes_in_chunks(context, layout);
  return layout;
}

}  // namespace

OperandLayout operand_layout(const Context& context, Value matrix, bool is_left) {
  return layout_of(context, matrix, is_left, false);
}

OperandLayout layout_by_rows(const Context& context, Value matrix) { return layout_of(context, matrix, true, true); }

}  // namespace tfc::compiler
