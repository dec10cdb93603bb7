#include "compiler/ir/op.h"

#include <cmath>
#include <iterator>

namespace tfc::ir {
namespace {

using enum OpInfo::Accepts;
using enum OpInfo::Gives;
using enum OpInfo::Trait;

constexpr OpInfo table[] = {
#define TFC_OP(name, operands, accepts, gives, cost, traits, levels) \
  {#name, operands, accepts, gives, cost, traits, Level::levels},
#include "compiler/ir/ops.def"
#undef TFC_OP
};

}  // namespace

const OpInfo& info(Op op) { return table[static_cast<int>(op)]; }

std::optional<Op> parse_op(std::string_view name) {
  for (size_t i = 0; i < std::size(table); ++i)
    if (table[i].name == name) return static_cast<Op>(i);
  return std::nullopt;
}

bool OpInfo::takes(DType dtype) const {
  switch (accepts) {
    case anything: return true;
    case numbers: return dtype != bool_;
    case floats: return is_float(dtype);
    case integers: return is_integer(dtype);
    case bits: return !is_float(dtype);
  }
  return false;
}

Op op_of(Atomic atomic) {
  constexpr Op ops[] = {Op::copy, Op::add, Op::min, Op::max, Op::bit_and, Op::bit_or, Op::bit_xor, Op::copy};
  return ops[static_cast<int>(atomic)];
}

Bits identity_of(Op op, DType dtype) {
  switch (op) {
    case Op::mul: return from_double(dtype, 1);
    case Op::min: return from_double(dtype, INFINITY);
    case Op::max: return from_double(dtype, -INFINITY);
    case Op::bit_and: return normalize(dtype, ~Bits{0});
    default: return 0;
  }
}

}  // namespace tfc::ir
