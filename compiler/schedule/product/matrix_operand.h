#pragma once

// An operand on its way to the tensor cores: from memory into a tile of group memory, as ir/tile_ops.h lays it out.
// It goes by the fastest way that its layout allows:
//
//   a tensor copy      a matrix in memory with aligned lines, on sm_90. One thread starts it
//   copies of chunks   anything that comes in aligned runs, such as a convolution's windows
//   registers          the rest, such as weights that are widened on the way
//
// Or it is *packed*: a launch of its own first writes it out as a matrix with aligned lines.

#include "compiler/schedule/product/product.h"

namespace tfc::compiler {

/// `fields` is the dtype in which the tensor cores take the operand.
class MatrixOperand {
 public:
  MatrixOperand(const Problem& problem, const OperandLayout& layout, DType fields, bool is_packed);

  DType fields() const { return fields_; }
  bool is_packed() const { return is_packed_; }
  /// False if the operand is not packed but needs it, or is packed though that gains nothing.
  bool is_worth_trying() const;
  /// Whether the lines of its tiles run along the depth. Tensor cores take the other order only for halves.
  bool is_depth_major() const { return layout_.runs_along_depth() || !is_half(fields_); }
  /// Whether a tensor map can describe it, which a tensor copy needs.
  bool has_map() const;
  bool passes_registers() const { return !is_packed_ && (!layout_.comes_in_chunks || layout_.exact_dtype != fields_); }
  /// The instructions that a thread spends on each chunk of 16 bytes that it copies.
  double chunk_instructions() const;

  Usage packing_usage() const;
  Launch pack() const;

  /// Adds the kernel arguments through which tiles of `lines` lines are copied: a tensor map if `by_map`, or else the
  /// packed copy if there is one. `scratch` is the number of that copy among the cluster's scratch buffers.
  void bind(ElementEmitter& e, int scratch, int64_t lines, bool by_map);

  /// What one tile holds, and where it starts in `ring`.
  struct Tile {
    Buffer ring;
    ir::Size start;
    ir::Size member, first_index, step;
    /// Where threads copy a depth-major tile, the lines from this one on are not read.
    std::optional<ir::Size> limit{};
  };
  void copy_by_threads(ElementEmitter& e, const Tile& tile, const ir::Size& thread, int threads) const;
  /// Starts a tensor copy in the threads where `mask` holds. The mbarrier with the index `which` tracks it.
  void copy_by_map(ElementEmitter& e, const Tile& tile, ir::Value mask, const Buffer& mbarriers,
                   const ir::Size& which) const;

 private:
  /// A tensor's axis, with a stride in elements.
  struct MapAxis {
    ir::Size extent, stride;
    size_t batch_axis = 0;
  };

  int64_t per_word() const { return 4 / size_of(fields_); }
  /// Whether the lines of its tiles run across the order in which it lies in memory.
  bool needs_transpose() const { return is_depth_major() != layout_.runs_along_depth(); }
  /// The operand's lengths along a line and across the lines, in elements.
  const ir::Size& line_length() const { return is_depth_major() ? depth_ : extent_; }
  const ir::Size& line_count() const { return is_depth_major() ? extent_ : depth_; }
  /// The words from one line of the packed copy to the next.
  ir::Size packed_pitch() const;
  ir::Size packed_words() const { return product(packed_batch_) * line_count() * packed_pitch(); }
  /// The axes of its tensor map: along a line, across the lines, and then those of the batch along which it varies.
  std::vector<MapAxis> map_axes() const;
  ir::Values elements(ElementEmitter& e, const ir::Size& member, const ir::Size& line, const ir::Size& first,
                      int64_t count) const;
  ir::Values chunk(ElementEmitter& e, const ir::Size& member, const ir::Size& line, const ir::Size& number) const;

  const Problem& problem_;
  const OperandLayout& layout_;
  DType fields_;
  bool is_packed_;
  ir::Size extent_, depth_;
  ir::Sizes batch_;
  ir::Sizes packed_batch_;  ///< 1 on the axes along which it is broadcast.

  int64_t lines_ = 0;
  Buffer packed_{};
  ir::Value map_ = ir::no_value;
};

/// The word at which a chunk of a line starts, from the start of its tile.
ir::Size swizzled_chunk(ElementEmitter& e, const ir::Size& line, const ir::Size& chunk);

}  // namespace tfc::compiler
