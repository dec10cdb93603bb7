#pragma once

// The ops with which a GPU brings tiles to its tensor cores and multiplies them. ops.def says what each does.
//
// A tile in group memory is a run of *lines* of 128 bytes, each of which is contiguous in the device's memory too. It
// is one of two kinds:
//
//   depth-major   a line for each row or column of the result, with 128 bytes of the depth
//   otherwise     panels of 64 lines: a line for each step of the depth, with 64 rows or columns. Only for halves
//
// A chain's tiles have a line for each row of an operand. Where rows are longer than a line, further *panels* of as
// many lines have the rest. Such a tile serves as either kind.
//
// Lines are *swizzled*: chunk c of 16 bytes in line l lies at chunk c ^ (l % 8). So eight threads can read one chunk of
// eight lines, or all chunks of one line, from different banks.

#include "compiler/ir/graph.h"

namespace tfc::ir {

inline constexpr int64_t line_words = 32, chunk_words = 4, panel_lines = 64;
/// A tile starts on a multiple of this many words, where the swizzle repeats.
inline constexpr int64_t swizzle_words = 8 * line_words;
/// One matrix instruction takes a quarter of a line's depth.
inline constexpr int64_t slices_per_line = 4, halves_per_slice = 16;
inline constexpr int warpgroup_threads = 128;

/// The place of a word of a buffer, given where it would be without the swizzle.
constexpr int64_t swizzled(int64_t word) { return word ^ (word / line_words % 8 * chunk_words); }

/// Whether tensor cores multiply these. f32 stands for tf32.
constexpr bool are_matrix_fields(DType left, DType right) {
  const auto is_byte = [](DType dtype) { return dtype == i8 || dtype == u8; };
  return is_byte(left) ? is_byte(right) : left == right && (left == bf16 || left == f16 || left == f32);
}
constexpr DType matrix_accumulator(DType fields) { return fields == i8 || fields == u8 ? i32 : f32; }

/// An op whose first operands are a group's buffer, an index into it, and a mask.
struct TileOp {
  explicit TileOp(const Node& op) : node(op) {}
  Value buffer() const { return node.args[0]; }
  Value index() const { return node.args[1]; }
  Value mask() const { return node.args[2]; }

  const Node& node;
};

struct AsyncCopyOp : TileOp {
  using TileOp::TileOp;
  Value source() const { return node.args[3]; }
  Value source_index() const { return node.args[4]; }
  int64_t source_offset() const { return node.ints[0]; }
};

struct TensorCopyOp : TileOp {
  using TileOp::TileOp;
  Value map() const { return node.args[3]; }
  Value mbarriers() const { return node.args[4]; }
  Value mbarrier_index() const { return node.args[5]; }
  static constexpr size_t first_coordinate = 6;
  Values coordinates() const { return tail(node.args, first_coordinate); }
  int64_t lines() const { return node.ints[0]; }
};

/// An op that multiplies on tensor cores.
struct MatrixOp {
  explicit MatrixOp(const Node& op) : node(op) {}
  DType left_fields() const { return static_cast<DType>(node.ints[0]); }
  DType right_fields() const { return static_cast<DType>(node.ints[1]); }
  DType accumulator() const { return matrix_accumulator(left_fields()); }
  size_t first_sum() const { return node.args.size() - node.results; }
  Values sums() const { return tail(node.args, first_sum()); }

  const Node& node;
};

struct WarpgroupMmaOp : MatrixOp {
  using MatrixOp::MatrixOp;
  Value buffer() const { return node.args[0]; }
  Value left_index() const { return node.args[1]; }
  Value right_index() const { return node.args[2]; }
  bool is_left_depth_major() const { return node.ints[2] != 0; }
  bool is_right_depth_major() const { return node.ints[3] != 0; }
  int64_t columns() const { return node.ints[4]; }
  /// Of 64 rows each.
  int64_t panels() const { return int64_t{2} * node.results / columns(); }
};

struct WarpgroupDotsOp : MatrixOp {
  using MatrixOp::MatrixOp;
  int64_t slices() const { return node.ints[2]; }
  int64_t left_lines() const { return node.ints[3]; }
  int64_t columns() const { return node.ints[4]; }
};

struct WarpgroupWeighOp : MatrixOp {
  using MatrixOp::MatrixOp;
  static constexpr size_t first_word = 2;
  Values words() const { return part(node.args, first_word, first_sum() - first_word); }
  int64_t depth() const { return 4 * static_cast<int64_t>(first_sum() - first_word); }
  int64_t columns() const { return int64_t{2} * node.results; }
};

/// Whether it is one of the ops that this header is about.
constexpr bool is_tile_op(Op op) { return op >= Op::copy_async && op <= Op::set_registers; }

}  // namespace tfc::ir
