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

class MatrixOperand {
 public:
  MatrixOperand(const Problem& problem, const OperandLayout& layout, DType fields, bool is_packed);

  DType fields() const { return fields_; }
  bool is_packed() const { return is_packed_; }
  /// Whether it can go this way at all, and packing it is not needless.
  bool is_worth_trying() const;
  bool is_depth_major() const { return layout_.runs_along_depth() || !is_half(fields_); }
  bool has_map() const;
  bool passes_registers() const { return !is_packed_ && (!layout_.comes_in_chunks || layout_.exact_dtype != fields_); }
  /// Of a thread, for each 16 bytes that it copies.
  double chunk_instructions() const;

  Usage packing_usage() const;
  Launch pack() const;

  /// Makes the kernel take what it needs. If it is packed, that is the cluster's scratch with this number.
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
  /// Where `mask` holds. The mbarrier tracks it.
  void copy_by_map(ElementEmitter& e, const Tile& tile, ir::Value mask, const Buffer& mbarriers,
                   const ir::Size& which) const;

 private:
  /// A tensor's axis, with a stride in elements.
  struct MapAxis {
    ir::Size extent, stride;
    size_t batch_axis = 0;
  };

  int64_t per_word() const { return 4 / size_of(fields_); }
  /// The lengths of the operand along a line and across the lines, and a packed line's words.
  const ir::Size& line_length() const { return is_depth_major() ? depth_ : extent_; }
  const ir::Size& line_count() const { return is_depth_major() ? extent_ : depth_; }
  ir::Size packed_pitch() const;
  ir::Size packed_words() const { return product(packed_batch_) * line_count() * packed_pitch(); }
  /// Along a line, across the lines, and then the axes of the batch along which it varies.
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
