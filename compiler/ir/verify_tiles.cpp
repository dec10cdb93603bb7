// The types of the ops in tile_ops.h.

#include <algorithm>

#include "compiler/ir/kernel.h"
#include "compiler/ir/node_checker.h"
#include "compiler/ir/tile_ops.h"
#include "runtime/device/driver.h"

namespace tfc::ir {
namespace {

void require_place_in_group(const NodeChecker& c, size_t first, DType dtype) {
  c.require(c.graph[c.args[first]].op == Op::group_buffer && c.operand(first).dtype == dtype,
            dtype == u32 ? "a group's buffer of u32" : "a group's buffer of u64");
  c.require_scalar(c.args[first + 1], i32, "an index");
}

/// The swizzle acts on addresses, so it matters where in group memory the buffer lies.
void require_aligned_buffer(const NodeChecker& c) {
  int64_t start = 0;
  for (Value v = 0; v < c.args[0]; ++v) start += group_bytes_of(c.graph[v]);
  c.require(start % (4 * swizzle_words) == 0, "a buffer that starts on a multiple of 1,024 bytes");
}

/// A buffer, an index and a truth value, with no result.
void check_masked_effect(const NodeChecker& c, DType dtype) {
  require_place_in_group(c, 0, dtype);
  c.require_scalar(c.args[2], bool_, "a mask");
  c.require_type(Type::nothing());
}

void require_count(const NodeChecker& c, int64_t least, int64_t most) {
  c.require(c.node.ints.size() == 1 && c.node.ints[0] >= least && c.node.ints[0] <= most, "a count within its range");
}

void check_tensor_copy(const NodeChecker& c) {
  const TensorCopyOp copy(c.node);
  c.require_operands(TensorCopyOp::first_coordinate + 2);
  c.require(copy.coordinates().size() <= rt::TensorMap::most_axes, "at most five coordinates");
  check_masked_effect(c, u32);
  require_aligned_buffer(c);
  require_place_in_group(c, 4, u64);
  require_count(c, 1, rt::TensorMap::most_lines);
  for (Value coordinate : copy.coordinates()) c.require_scalar(coordinate, i32, "a coordinate");
  const Values& params = c.graph.root().params;
  const auto first = std::ranges::find(params, copy.map());
  c.require(params.end() - first >= rt::TensorMap::words, "a map that is the first of 16 parameters");
  for (Value word : Values(first, first + rt::TensorMap::words)) c.require_scalar(word, u64, "a word of a map");
}

void check_fields_and_sums(const NodeChecker& c) {
  const MatrixOp product(c.node);
  for (size_t side : {0, 1}) c.require_enum(side, std::size(all_dtypes) - 1);
  c.require(are_matrix_fields(product.left_fields(), product.right_fields()), "fields that tensor cores multiply");
  const std::vector<Type> sums(c.node.results, {product.accumulator()});
  c.require_types(product.sums(), sums, "sums");
  c.require_results(sums);
}

void check_warpgroup_mma(const NodeChecker& c) {
  const WarpgroupMmaOp product(c.node);
  c.require(c.node.results > 0 && std::ssize(c.args) == 3 + c.node.results, "a buffer, two indices and its sums");
  c.require_ints(5);
  check_fields_and_sums(c);
  require_place_in_group(c, 0, u32);
  require_aligned_buffer(c);
  c.require_scalar(product.right_index(), i32, "an index");
  const int64_t columns = product.columns();
  c.require(columns > 0 && columns <= 256 && columns % panel_lines == 0, "64, 128, 192 or 256 columns");
  c.require(product.panels() * columns == int64_t{2} * c.node.results, "the sums of whole panels");
  c.require(is_half(product.left_fields()) || (product.is_left_depth_major() && product.is_right_depth_major()),
            "depth-major tiles, unless they hold halves");
}

void check_tile_of_halves(const NodeChecker& c) {
  c.require_ints(2);
  c.require_enum(0, std::size(all_dtypes) - 1);
  c.require(is_half(MatrixOp(c.node).left_fields()) && c.node.ints[0] == c.node.ints[1], "halves");
  require_place_in_group(c, 0, u32);
  require_aligned_buffer(c);
  c.require(c.node.results > 0 && c.node.results <= 128 && c.node.results % 4 == 0,
            "a multiple of 8 columns, up to 256");
  c.require_results(std::vector(c.node.results, Type{f32}));
}

void check_warpgroup_dots(const NodeChecker& c) {
  const WarpgroupDotsOp dots(c.node);
  check_tile_of_halves(c);
  c.require_ints(5);
  c.require_scalar(c.args[2], i32, "an index");
  c.require(dots.slices() > 0 && dots.left_lines() % panel_lines == 0 && dots.columns() == int64_t{2} * c.node.results,
            "a depth, whole panels, and a sum for each column");
}

void check_warpgroup_weigh(const NodeChecker& c) {
  const WarpgroupWeighOp weigh(c.node);
  c.require_operands(WarpgroupWeighOp::first_word + 4 + c.node.results);
  check_tile_of_halves(c);
  check_fields_and_sums(c);
  c.require(weigh.depth() % halves_per_slice == 0, "four words for each slice");
  c.require_types(weigh.words(), std::vector(weigh.words().size(), Type{u32}), "words");
}

}  // namespace

void check_tile_op(const NodeChecker& c) {
  switch (c.node.op) {
    case Op::copy_async:
      check_masked_effect(c, u32);
      c.require_ints(1);
      c.require(c.operand(3).kind == Type::Kind::buffer, "a buffer to copy from");
      return c.require(c.operand(4) == Type{i32} || c.operand(4) == Type{i64}, "an i32 or i64 index");
    case Op::wait_copies: require_count(c, 0, 64); return c.require_type(Type::nothing());
    case Op::tensor_copy: return check_tensor_copy(c);
    case Op::mbarrier_init: require_count(c, 1, 1024); [[fallthrough]];
    case Op::mbarrier_arrive:
    case Op::mbarrier_track:
    case Op::mbarrier_wait: return check_masked_effect(c, u64);
    case Op::load_fragments:
      require_place_in_group(c, 0, u32);
      require_count(c, 0, 1);
      return c.require_results(std::vector(4, Type{u32}));
    case Op::mma:
      c.require(c.node.results == 4, "four results");
      c.require_types(head(c.args, 6), std::vector(6, Type{u32}), "six words");
      return check_fields_and_sums(c);
    case Op::warpgroup_mma: return check_warpgroup_mma(c);
    case Op::elect: return c.require_type({bool_});
    case Op::warpgroup_dots: return check_warpgroup_dots(c);
    case Op::warpgroup_weigh: return check_warpgroup_weigh(c);
    case Op::set_registers:
      c.require(c.node.ints.size() == 2 && c.node.ints[0] >= 24 && c.node.ints[0] <= 256 && c.node.ints[0] % 8 == 0,
                "a multiple of 8 from 24 to 256, and a direction");
      [[fallthrough]];
    default: return c.require_type(Type::nothing());
  }
}

}  // namespace tfc::ir
