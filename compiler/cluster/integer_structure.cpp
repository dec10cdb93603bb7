#include "compiler/cluster/integer_structure.h"

#include <algorithm>

#include "compiler/ir/affine_view.h"

namespace tfc::compiler {
namespace {

using namespace ir;

Range range_of(DType dtype) {
  if (dtype == bool_) return {0, 1};
  if (size_of(dtype) == 8) return {};
  const int64_t values = int64_t{1} << 8 * size_of(dtype);
  return is_signed(dtype) ? Range{-values / 2, values / 2 - 1} : Range{0, values - 1};
}

/// These are right modulo the width of their dtype, whatever their operands have wrapped.
bool is_ring_op(Op op) {
  return op == Op::cast || op == Op::neg || op == Op::add || op == Op::sub || op == Op::mul || op == Op::shl;
}

bool has_size_form(Op op) {
  return is_ring_op(op) || op == Op::min || op == Op::max || op == Op::floor_div || op == Op::mod || op == Op::shr ||
         op == Op::bit_and;
}

/// The op on sizes, if the algebra can express it.
std::optional<Size> applied(Op op, const Size& x, const Size& y) {
  const int64_t number = y.is_constant() ? y.constant() : -1;
  const bool is_small_shift = number >= 0 && number < 31;
  switch (op) {
    case Op::cast: return x;
    case Op::neg: return -x;
    case Op::add: return x + y;
    case Op::sub: return x - y;
    case Op::mul: return x * y;
    case Op::min: return fits(x, i64) && fits(y, i64) ? min(x, y) : Atom::make(Atom::Kind::min, x, y);
    case Op::max: return fits(x, i64) && fits(y, i64) ? max(x, y) : Atom::make(Atom::Kind::max, x, y);
    case Op::shl: return is_small_shift ? std::optional(x * (int64_t{1} << number)) : std::nullopt;
    case Op::shr: return is_small_shift ? std::optional(floor_div(x, int64_t{1} << number)) : std::nullopt;
    case Op::floor_div: return y.range().min > 0 ? std::optional(floor_div(x, y)) : std::nullopt;
    case Op::mod: return y.range().min > 0 ? std::optional(mod(x, y)) : std::nullopt;
    default:  // bit_and
      const bool is_low_bits = number >= 0 && number < INT32_MAX && (number & (number + 1)) == 0;
      return is_low_bits ? std::optional(mod(x, number + 1)) : std::nullopt;
  }
}

class StructureFinder {
 public:
  StructureFinder(const Context& context, const IntegerLeaves& leaves)
      : graph_(context.graph), placement_(context.placement), leaves_(leaves) {}

  Size at(Value v, const Size& position, int depth, bool may_wrap) const {
    const Size where = graph_.rank(v) == 0 ? 0 : position;
    const DType dtype = graph_.dtype(v);
    const std::optional<Size> known = structure(v, where, depth, may_wrap);
    const bool is_exact = graph_[v].op == Op::size || graph_[v].op == Op::constant || (may_wrap && dtype == i64);
    return known && (is_exact || fits(*known, dtype)) ? *known : leaves_.datum(v, where, range_of(dtype));
  }

 private:
  std::optional<Size> structure(Value v, const Size& position, int depth, bool may_wrap) const {
    constexpr int deepest = 20, deepest_operand = 3;
    constexpr size_t most_terms = 16;
    const Node& node = graph_[v];
    if (node.op == Op::size) return node.sizes[0];
    if (node.op == Op::constant) return node.ints[0];
    if (std::optional<Size> index = leaves_.counter(v)) return index;
    if (placement_.loaded[v] || placement_.on_host[v] || depth > deepest) return std::nullopt;
    if (node.op == Op::iota) return position;
    if (is_affine_view(node.op) && std::ranges::count(node.type.shape, Size(0)) == 0) {
      const Size source = node.op == Op::reshape ? position : affine_view(graph_, v).coalesced()(position);
      return at(node.args[0], source, depth + 1, may_wrap);
    }
    if (!has_size_form(node.op) || !is_integer(graph_.dtype(node.args[0])) || node.type.dtype == bool_)
      return std::nullopt;

    const bool is_ring = is_ring_op(node.op);
    const auto operand = [&](Value x) {
      return at(x, position, depth + static_cast<int>(node.args.size()), may_wrap && is_ring);
    };
    const Size x = operand(node.args[0]), y = node.args.size() > 1 ? operand(node.args[1]) : x;
    if (x.products().size() * y.products().size() > most_terms) return std::nullopt;
    if (std::max(x.depth(), y.depth()) > deepest_operand) return std::nullopt;
    const bool may_be_huge = graph_.dtype(node.args[0]) == u64 && (x.range().min < 0 || y.range().min < 0);
    if (!is_ring && may_be_huge && node.op != Op::bit_and) return std::nullopt;
    // A proof may put either side of a minimum in its place, where a constant near the limits would wrap.
    if (!is_ring && !(fits(x.constant(), i64) && fits(y.constant(), i64))) return std::nullopt;
    return applied(node.op, x, y);
  }

  const Graph& graph_;
  const Placement& placement_;
  const IntegerLeaves& leaves_;
};

}  // namespace

Size integer_structure(const Context& context, Value v, const Size& position, const IntegerLeaves& leaves,
                       bool may_wrap) {
  return StructureFinder(context, leaves).at(v, position, 0, may_wrap);
}

bool fits(const Size& size, DType dtype) {
  constexpr int64_t huge = int64_t{1} << 62;
  const Range range = size.range(), limits = range_of(dtype);
  return range.min >= std::max(limits.min, is_signed(dtype) ? -huge : 0) && range.max <= std::min(limits.max, huge);
}

}  // namespace tfc::compiler
