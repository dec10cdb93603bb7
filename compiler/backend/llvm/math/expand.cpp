#include "compiler/backend/llvm/math/expand.h"

#include "compiler/backend/llvm/math/functions.h"
#include "compiler/ir/rewriter.h"

namespace tfc::cpu {
namespace {

using ir::Op;
using math::Number;

struct Expansion {
  Op op;
  Number (*unary)(Number) = nullptr;
  Number (*binary)(Number, Number) = nullptr;
};

constexpr Expansion expansions[] = {
    {Op::exp, math::exp},
    {Op::exp2, math::exp2},
    {Op::expm1, math::expm1},
    {Op::sinh, math::sinh},
    {Op::cosh, math::cosh},
    {Op::tanh, math::tanh},
    {Op::erf, math::erf},
    {Op::log, math::log},
    {Op::log2, math::log2},
    {Op::log10, math::log10},
    {Op::log1p, math::log1p},
    {Op::asinh, math::asinh},
    {Op::acosh, math::acosh},
    {Op::atanh, math::atanh},
    {Op::cbrt, math::cbrt},
    {Op::sin, math::sin},
    {Op::cos, math::cos},
    {Op::tan, math::tan},
    {Op::sinpi, math::sinpi},
    {Op::cospi, math::cospi},
    {Op::asin, math::asin},
    {Op::acos, math::acos},
    {Op::atan, math::atan},
    {Op::pow, nullptr, math::pow},
    {Op::atan2, nullptr, math::atan2},
    {Op::hypot, nullptr, math::hypot},
};

const Expansion* expansion_of(Op op) {
  for (const Expansion& expansion : expansions)
    if (expansion.op == op) return &expansion;
  return nullptr;
}

class MathExpander final : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(ir::Value old) override {
    const ir::Node& node = source_[old];
    const Expansion* expansion = expansion_of(node.op);
    if (!expansion) return copy(old);
    const Number x(b_, (*this)(node.args[0])), y(b_, (*this)(node.args.back()));
    bind(old, (expansion->unary ? expansion->unary(x) : expansion->binary(x, y)).value());
  }
};

}  // namespace

bool needs_libm(Op op) { return op == Op::fmod || expansion_of(op) != nullptr; }

ir::Kernel expand_math(const ir::Kernel& kernel) {
  ir::Kernel expanded{kernel.name, kernel.group_size, kernel.subgroup_size, kernel.groups_per_processor};
  ir::Builder builder(expanded.body);
  MathExpander(kernel.body, builder).rewrite_graph();
  return expanded;
}

}  // namespace tfc::cpu
