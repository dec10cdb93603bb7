#include "compiler/cluster/op_cost.h"

#include <algorithm>

namespace tfc::compiler {
namespace {

using namespace ir;

/// A GPU has units for exponentials and roots, and negates for free. It compares and selects at half its rate.
double instructions_on_gpu(Op op, DType dtype) {
  switch (op) {
    case Op::neg:
    case Op::abs: return is_float(dtype) ? 0.25 : 1;
    case Op::eq:
    case Op::ne:
    case Op::lt:
    case Op::le:
    case Op::min:
    case Op::max:
    case Op::select: return 2;
    case Op::rsqrt: return 4;
    case Op::exp:
    case Op::exp2: return 9;
    case Op::div:
    case Op::sqrt: return 12;
    default: return info(op).cost;
  }
}

/// A CPU's own minimum and maximum do not pass NaN on.
double instructions_on_cpu(Op op, DType dtype) {
  if ((op == Op::min || op == Op::max) && is_float(dtype)) return 3;
  return op == Op::select ? 2 : info(op).cost;
}

}  // namespace

double instructions_of(const Graph& graph, const Node& node, const TargetInfo& target) {
  const DType operand = graph.dtype(node.args.back()), result = node.type.dtype;
  double instructions = target.is_gpu ? instructions_on_gpu(node.op, operand) : instructions_on_cpu(node.op, operand);
  if (std::max(size_of(operand), size_of(result)) == 8) instructions *= 2;
  // Halves are computed in f32, and each result is rounded again. A CPU has no instruction for that.
  if (is_half(result) && node.op != Op::select && instructions > 0) instructions += target.is_gpu ? 2 : 8;
  return instructions;
}

}  // namespace tfc::compiler
