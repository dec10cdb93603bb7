#include "compiler/backend/math/expand.h"

#include "compiler/backend/math/functions.h"
#include "compiler/ir/rewriter.h"

namespace tfc::math {
namespace {

using ir::Op;

struct Expansion {
  Op op;
  Number (*unary)(Number) = nullptr;
  Number (*binary)(Number, Number) = nullptr;
};

constexpr Expansion expansions[] = {
    {Op::exp, exp},
    {Op::exp2, exp2},
    {Op::expm1, expm1},
    {Op::sinh, sinh},
    {Op::cosh, cosh},
    {Op::tanh, tanh},
    {Op::erf, erf},
    {Op::log, log},
    {Op::log2, log2},
    {Op::log10, log10},
    {Op::log1p, log1p},
    {Op::asinh, asinh},
    {Op::acosh, acosh},
    {Op::atanh, atanh},
    {Op::cbrt, cbrt},
    {Op::sin, sin},
    {Op::cos, cos},
    {Op::tan, tan},
    {Op::sinpi, sinpi},
    {Op::cospi, cospi},
    {Op::asin, asin},
    {Op::acos, acos},
    {Op::atan, atan},
    {Op::pow, nullptr, pow},
    {Op::atan2, nullptr, atan2},
    {Op::hypot, nullptr, hypot},
};

const Expansion* expansion_of(Op op) {
  for (const Expansion& expansion : expansions)
    if (expansion.op == op) return &expansion;
  return nullptr;
}

class MathExpander final : public ir::Rewriter {
 public:
  MathExpander(const ir::Graph& source, ir::Builder& builder, FunctionRef<bool(const ir::Node&)> wanted)
      : Rewriter(source, builder), wanted_(wanted) {}

 private:
  void rewrite(ir::Value old) override {
    const ir::Node& node = source_[old];
    const Expansion* expansion = expansion_of(node.op);
    if (!expansion || !wanted_(node)) return copy(old);
    const Number x(b_, (*this)(node.args[0])), y(b_, (*this)(node.args.back()));
    bind(old, (expansion->unary ? expansion->unary(x) : expansion->binary(x, y)).value());
  }

  FunctionRef<bool(const ir::Node&)> wanted_;
};

}  // namespace

bool is_library_function(Op op) { return op == Op::fmod || expansion_of(op) != nullptr; }

ir::Kernel expand(const ir::Kernel& kernel, FunctionRef<bool(const ir::Node&)> wanted) {
  ir::Kernel expanded{kernel.name, kernel.group_size, kernel.subgroup_size, kernel.groups_per_processor,
                      kernel.is_disjoint};
  ir::Builder builder(expanded.body);
  MathExpander(kernel.body, builder, wanted).rewrite_graph();
  return expanded;
}

ir::Graph body_of(Function function) {
  ir::Kernel call;
  ir::Builder builder(call.body);
  ir::Values operands;
  for (int i = 0; i < info(function.op).operands; ++i) operands.push_back(builder.param({function.dtype}));
  call.body.root().results = {builder.apply(function.op, operands)};
  return expand(call, [](const ir::Node&) { return true; }).body;
}

}  // namespace tfc::math
