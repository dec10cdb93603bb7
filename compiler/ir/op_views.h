#pragma once

// The operands and attributes of each structured op by name, so that a pass reads `ScatterOp(node).updates()` and not
// `node.args[1]`. ops.def says what they mean. A view must not outlive its node.

#include "compiler/ir/graph.h"

namespace tfc::ir {

class OpView {
 public:
  explicit OpView(const Node& node) : node_(node) {}

 protected:
  const Node& node_;
};

/// A gather or a scatter.
struct IndexedOp : OpView {
  using OpView::OpView;
  Value table() const { return node_.args[0]; }
  /// The mask's index among the operands. The indices follow it.
  size_t mask_operand_index() const { return node_.op == Op::gather ? 1 : 2; }
  Value mask() const { return node_.args[mask_operand_index()]; }
  Values indices() const { return tail(node_.args, mask_operand_index() + 1); }
  size_t indexed_axes() const { return node_.args.size() - mask_operand_index() - 1; }
  Bounds bounds() const { return static_cast<Bounds>(node_.ints[0]); }
  int64_t check() const { return node_.ints[1]; }
  /// The shape of the mask and the indices. Each of its elements is one *pick*: a look-up in the table.
  const Sizes& pick_shape(const Graph& graph) const;
  /// How many elements one pick reads or writes: the size of the axes that are not indexed.
  Size block_size(const Graph& graph) const { return product(tail(graph.shape(table()), indexed_axes())); }
};

struct ScatterOp : IndexedOp {
  using IndexedOp::IndexedOp;
  Value updates() const { return node_.args[1]; }
  Atomic how() const { return static_cast<Atomic>(node_.ints[2]); }
  bool is_unique() const { return node_.ints[3] != 0; }
};

/// A scatter whose table is a buffer.
struct PutOp : IndexedOp {
  using IndexedOp::IndexedOp;
  Value updates() const { return node_.args[1]; }
  Atomic how() const { return static_cast<Atomic>(node_.ints[2]); }
  Sharing sharing() const { return static_cast<Sharing>(node_.ints[3]); }
};

/// A read, write or update in a user's kernel.
struct BufferOp : OpView {
  using OpView::OpView;
  Value buffer() const { return node_.args[0]; }
  Value value() const { return node_.args[1]; }
  Value expected() const { return node_.args[2]; }
  Bounds bounds() const { return static_cast<Bounds>(node_.ints[0]); }
  Order order() const { return static_cast<Order>(node_.ints[2]); }
  Atomic how() const { return static_cast<Atomic>(node_.ints[2]); }
};

/// Of a gather, scatter, read, write or update.
inline Bounds bounds_of(const Node& node) { return static_cast<Bounds>(node.ints[0]); }
inline void set_bounds(Node& node, Bounds bounds) { node.ints[0] = static_cast<int64_t>(bounds); }
/// The entry in Graph::checks that one of those raises, or that a `check` does.
inline int64_t check_of(const Node& node) { return node.ints[node.op == Op::check ? 0 : 1]; }

/// Whether it is a concat that ends a row stage: see transform/stages/stages.h.
inline bool is_stage(const Node& node) { return node.op == Op::concat && node.ints.size() > 1; }

/// A reduce or a scan.
struct FoldOp : OpView {
  using OpView::OpView;
  Value input(int which = 0) const { return node_.args[which]; }
  Values inputs() const { return head(node_.args, node_.results); }
  Value identity(int which = 0) const { return node_.args[node_.results + which]; }
  Values identities() const { return part(node_.args, node_.results, node_.results); }
  /// `param` if a region combines.
  Op combiner() const { return static_cast<Op>(node_.ints[0]); }
  /// Whether a reduce has a begin and an end for each row.
  bool is_ranged() const { return std::ssize(node_.args) > int64_t{2} * node_.results; }
  Value begin() const { return node_.args[node_.args.size() - 2]; }
  Value end() const { return node_.args.back(); }
  /// The begin and the end, or nothing if it is not ranged.
  Values range() const { return tail(node_.args, size_t{2} * node_.results); }
  /// The axis of a reduce's result along which its ranges are consecutive segments.
  std::optional<int> segment_axis(const Graph& graph) const {
    if (node_.op != Op::reduce || node_.ints.size() < 2) return std::nullopt;
    return graph.rank(input()) - 2 - static_cast<int>(node_.ints[1]);
  }
  size_t scanned_axis(const Graph& graph) const {
    return node_.ints.size() > 1 ? node_.ints[1] : graph.rank(input()) - 1;
  }
};

struct ContractOp : OpView {
  using OpView::OpView;
  Value left() const { return node_.args[0]; }
  Value right() const { return node_.args[1]; }
  bool allows_tf32() const { return node_.ints[0] != 0; }
};

/// A slice or a pad.
struct WindowOp : OpView {
  using OpView::OpView;
  const Size& start(size_t axis) const { return node_.sizes[axis]; }
  int64_t step(size_t axis) const { return node_.ints[axis]; }
  Value fill() const { return node_.args[1]; }
};

/// Of a roll or a concat.
inline int axis_of(const Node& node) { return static_cast<int>(node.ints[0]); }
/// For each axis of a transpose's result, the operand's.
inline const std::vector<int64_t>& axis_order(const Node& transpose) { return transpose.ints; }
/// The order that undoes it.
std::vector<int64_t> inverse_order(const Node& transpose);

struct GuardOp : OpView {
  using OpView::OpView;
  Value value() const { return node_.args[0]; }
  /// The entry in Graph::checks that has failed, or -1.
  Value failed() const { return node_.args[1]; }
  Value index() const { return node_.args[2]; }
  Value size() const { return node_.args[3]; }
};

struct ReadAheadOp : OpView {
  using OpView::OpView;
  Value vector() const { return node_.args[0]; }
  Value first() const { return node_.args[1]; }
  int64_t count() const { return node_.ints[0]; }
};

/// How many low bits of its operand a `match` compares.
inline int64_t matched_bits(const Node& match) { return match.ints[0]; }

/// The dtype of the fields in a `dot`'s first operand.
inline DType field_dtype(const Node& dot) { return static_cast<DType>(dot.ints[0]); }

struct LoopOp : OpView {
  using OpView::OpView;
  Value limit() const { return node_.args[0]; }
  Value go() const { return node_.args[1]; }
  Value initial(int carry) const { return node_.args[carry + 2]; }
  Values initials() const { return tail(node_.args, 2); }
  /// 0 leaves it to the back end.
  int unroll() const { return node_.ints.empty() ? 0 : static_cast<int>(node_.ints[0]); }
};

struct ForeachOp : OpView {
  using OpView::OpView;
  /// How many members each list has.
  int64_t members() const { return node_.ints[0]; }
};

struct MapRowsOp : OpView {
  using OpView::OpView;
  /// The *kind* of an operand or result is the index of the offsets that cut it into rows, or one of these. A `dense`
  /// one has a slice of its first axis for each row, and a `summed` result is added up over the rows.
  static constexpr int64_t dense = -1, summed = -2;
  /// How many vectors of offsets it has.
  size_t groups() const { return node_.ints[0]; }
  Values offsets() const { return head(node_.args, groups()); }
  Values operands() const { return tail(node_.args, groups()); }
  Sizes lengths() const { return head(node_.sizes, groups()); }
  Sizes totals() const { return tail(node_.sizes, groups()); }
  int64_t operand_kind(size_t which) const { return node_.ints[1 + which]; }
  int64_t result_kind(size_t which) const { return node_.ints[1 + node_.args.size() - groups() + which]; }
};

struct LaunchOp : OpView {
  using OpView::OpView;
  Value groups() const { return node_.args[0]; }
  Values written() const { return tail(node_.args, 1); }
  int group_size() const { return static_cast<int>(node_.ints[0]); }
  int groups_per_processor() const { return static_cast<int>(node_.ints[1]); }
  const std::string& name(const Graph& graph) const { return graph.texts[node_.ints[2]]; }
  bool needs_health() const { return node_.ints.size() > 3; }
};

struct CustomOp : OpView {
  using OpView::OpView;
  size_t input_count() const { return node_.ints[1]; }
  Values inputs() const { return head(node_.args, input_count()); }
  Values outputs() const { return tail(node_.args, input_count()); }
  const Rule& rule(const Graph& graph) const { return graph.rules[node_.ints[0]]; }
  /// Whether the rule goes from the inputs' tangents to the outputs', and not back from cotangents.
  bool gives_tangents() const { return node_.ints.size() > 2; }
};

}  // namespace tfc::ir
