// The ops that can fail on their data.

#include "compiler/interp/ops.h"
#include "compiler/ir/op_views.h"
#include "runtime/plan/executable.h"
#include "runtime/support/fail.h"

namespace tfc::interp {
namespace {

using ir::Bounds;

/// The indices of a gather, scatter or read, each element of which picks a block of the first operand.
class Picks {
 public:
  Picks(const Call& call, size_t first_index) : call_(call), first_index_(first_index) {
    const Shape& shape = call.args[0].shape();
    for (size_t axis = call.args.size() - first_index; axis < shape.size(); ++axis) block_ *= shape[axis];
  }

  int64_t block() const { return block_; }

  /// Where the block starts, or nothing if it is dropped.
  std::optional<int64_t> start(int64_t pick, bool is_all_zero = false) const {
    const auto bounds = ir::bounds_of(call_.node);
    int64_t position = 0;
    for (size_t axis = 0; first_index_ + axis < call_.args.size(); ++axis) {
      const Tensor& indices = call_.args[first_index_ + axis];
      const int64_t given = indices.integer(pick), size = call_.args[0].shape()[axis];
      const bool counts_from_end = given < 0 && is_signed(indices.dtype()) && bounds != Bounds::trusted;
      const int64_t index = counts_from_end ? given + size : given;
      if (index < 0 || index >= size) {
        if (bounds == Bounds::drop || (bounds == Bounds::error_unless_zero && is_all_zero)) return std::nullopt;
        if (bounds == Bounds::trusted) fail("index {} was trusted, but is out of range for size {}", given, size);
        rt::raise(call_.checks[ir::check_of(call_.node)], {{given, size}});
      }
      position = position * size + index;
    }
    return position * block_;
  }

 private:
  const Call& call_;
  size_t first_index_;
  int64_t block_ = 1;
};

}  // namespace

Tensor gather(const Call& call) {
  const Tensor &x = call.args[0], &mask = call.args[1];
  const Picks picks(call, 2);
  Tensor result = call.new_result();
  for (int64_t pick = 0, count = call.common_numel(1); pick < count; ++pick) {
    const std::optional<int64_t> start = mask[pick] ? picks.start(pick) : std::nullopt;
    for (int64_t i = 0; start && i < picks.block(); ++i) result.set(pick * picks.block() + i, x[*start + i]);
  }
  return result;
}

Tensor scatter(const Call& call) {
  const Tensor &updates = call.args[1], &mask = call.args[2];
  const DType dtype = updates.dtype();
  const auto how = ir::ScatterOp(call.node).how();
  const Picks picks(call, 3);
  Tensor result = call.args[0].copy(call.shape);
  for (int64_t pick = 0, count = call.common_numel(2); pick < count; ++pick) {
    if (!mask[pick]) continue;
    const int64_t first = pick * picks.block();
    bool is_all_zero = true;
    for (int64_t i = 0; is_all_zero && i < picks.block(); ++i) is_all_zero = to_double(dtype, updates[first + i]) == 0;
    const std::optional<int64_t> start = picks.start(pick, is_all_zero);
    for (int64_t i = 0; start && i < picks.block(); ++i) {
      const Bits update = updates[first + i];
      result.set(*start + i,
                 how == ir::Atomic::exchange ? update : evaluate(op_of(how), dtype, dtype, result[*start + i], update));
    }
  }
  return result;
}

Tensor read(const Call& call) {
  const std::optional<int64_t> position = Picks(call, 1).start(0);
  return call.new_result(position ? call.args[0][*position] : 0);
}

Tensor segment_ids(const Call& call) {
  const Tensor& offsets = call.args[0];
  Tensor result = call.new_result();
  int64_t passed = 0;
  for (int64_t i = 0; i < result.numel(); ++i) {
    while (passed < offsets.numel() && offsets.integer(passed) <= i) ++passed;
    result.set(i, passed - 1);
  }
  return result;
}

Tensor guard(const Call& call) {
  Tensor result = call.new_result();
  for (int64_t i = 0; i < result.numel(); ++i) {
    if (const int64_t failed = call.args[1].integer(i); failed >= 0)
      rt::raise(call.checks.at(failed), {{call.args[2].integer(i), call.args[3].integer(i)}});
    result.set(i, call.args[0][i]);
  }
  return result;
}

void check(const Call& call) {
  for (int64_t i = 0, count = call.common_numel(); i < count; ++i) {
    if (call.args[0][i]) continue;
    std::vector<int64_t> values;
    for (const Tensor& value : ir::tail(call.args, 1))
      values.push_back(static_cast<int64_t>(convert(value.dtype(), i64, value[i])));
    rt::raise(call.checks[ir::check_of(call.node)], values);
  }
}

}  // namespace tfc::interp
