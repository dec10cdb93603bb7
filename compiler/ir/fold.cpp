// Simplifications that need to see only a node and its operands. None changes a value, not even a NaN or a zero's sign,
// except that a mul_zero by a constant becomes a plain product, whose zero may be negative.

#include <algorithm>
#include <cmath>

#include "compiler/ir/builder.h"

namespace tfc::ir {
namespace {

/// `x // y` or `x % y`, where a divisor of 0 gives 0. The algebra of sizes may take any divisor to be positive, so a
/// divisor of 0 is replaced by 1, and the quotient is then multiplied by 0.
Size divided(Op op, const Size& x, const Size& y) {
  const bool is_quotient = op == Op::floor_div;
  if (y.range().min > 0) return is_quotient ? floor_div(x, y) : mod(x, y);
  const Size is_zero = y.range().min == 0 ? 1 - min(y, 1) : is_equal(y, 0);
  const Size divisor = y.range().min == 0 ? max(y, 1) : y + is_zero;
  return is_quotient ? Atom::make(Atom::Kind::div, x, divisor) * (1 - is_zero)
                     : Atom::make(Atom::Kind::mod, x, divisor);
}

/// Whether every device gives the bits that `evaluate` gives. A device has its own `exp`, and its own `fma` if it
/// lacks the instruction.
bool is_exact_everywhere(Op op) {
  constexpr Op rounded_once[] = {Op::add, Op::sub, Op::mul, Op::mul_zero, Op::div, Op::sqrt, Op::cast};
  constexpr Op never_rounded[] = {Op::neg, Op::abs, Op::floor,    Op::ceil, Op::trunc,  Op::round,
                                  Op::min, Op::max, Op::copysign, Op::fmod, Op::select, Op::bitcast};
  return std::ranges::count(rounded_once, op) + std::ranges::count(never_rounded, op) > 0;
}

class Folder {
 public:
  Folder(Builder& builder, Node& node) : b_(builder), graph_(builder.graph()), node_(node), args_(node.args) {}

  Value run() {
    if (is_elementwise(node_.op)) return elementwise();
    if (is_view(node_.op)) return view();
    if (node_.op == Op::size && node_.sizes[0].is_constant()) return b_.size(node_.sizes[0]);
    return no_value;
  }

 private:
  bool equals(int arg, double value) const {
    const auto bits = graph_.constant(args_[arg]);
    return bits && *bits == from_double(graph_.dtype(args_[arg]), value) &&
           to_double(graph_.dtype(args_[arg]), *bits) == value;
  }
  bool is_all_ones(int arg) const { return graph_.constant(args_[arg]) == identity_of(Op::bit_and, node_.type.dtype); }
  bool is_broadcast_scalar(Value v) const {
    return graph_[v].op == Op::broadcast && graph_.rank(graph_[v].args[0]) == 0;
  }
  Value to_result_shape(Value v) { return graph_.rank(v) == 0 ? b_.broadcast(v, node_.type.shape) : v; }
  Value operand(int arg) { return to_result_shape(args_[arg]); }

  Value elementwise() {
    if (node_.op == Op::copy || node_.op == Op::stop_gradient || node_.op == Op::leaf) return args_[0];
    if (is_complex(node_.type.dtype) || is_complex(graph_.dtype(args_.back()))) return no_value;
    // A value must have the same bits wherever a kernel computes it. In `exp(arange(4.0))[2]` the operand is a constant
    // in only some of those places, and folding there would use the host's `exp` instead of the device's.
    if (graph_.level == Level::kernel && is_float(node_.type.dtype) && !is_exact_everywhere(node_.op)) return no_value;
    if (node_.type.rank() > 0) {
      for (Value& arg : args_)
        if (is_broadcast_scalar(arg) && !b_.keeps(arg)) arg = graph_[arg].args[0];
      if (common_shape(graph_, args_).empty()) return to_result_shape(b_.add({node_.op, {node_.type.dtype}, args_}));
    }
    if (std::ranges::all_of(args_, [&](Value arg) { return graph_.constant(arg).has_value(); })) {
      Bits bits[3] = {};
      for (size_t i = 0; i < args_.size(); ++i) bits[i] = graph_.constant(args_[i]).value_or(0);
      const DType dtype = node_.type.dtype;
      return to_result_shape(
          b_.constant(dtype, evaluate(node_.op, graph_.dtype(args_.back()), dtype, bits[0], bits[1], bits[2])));
    }
    if (has_trait(node_.op, OpInfo::commutative) && graph_.constant(args_[0])) std::swap(args_[0], args_[1]);
    if (const Value known = on_sizes(); known != no_value) return known;
    if (node_.op == Op::select) return select();
    if (node_.op == Op::cast || node_.op == Op::bitcast) return conversion();
    if ((node_.op == Op::neg || node_.op == Op::bit_not) && graph_[args_[0]].op == node_.op)
      return graph_[args_[0]].args[0];
    return is_float(graph_.dtype(args_[0])) ? on_floats() : on_integers();
  }

  /// Whether the size is small enough to compute with symbolically. Differences of arbitrary integers can overflow, and
  /// expressions must not grow without bound.
  static bool is_modest(const Size& size) {
    constexpr size_t product_limit = 16, atom_limit = 12;
    constexpr int depth_limit = 6;
    constexpr int64_t number_limit = int64_t{1} << 40;
    const auto is_small = [](int64_t number) { return number > -number_limit && number < number_limit; };
    if (size.products().size() >= product_limit || size.depth() >= depth_limit) return false;
    return is_small(size.constant()) && std::ranges::all_of(size.products(), [&](const Product& product) {
             return is_small(product.coefficient) && product.atoms.size() < atom_limit;
           });
  }

  /// Folds arithmetic and comparisons whose operands are both sizes.
  Value on_sizes() {
    if (graph_.dtype(args_[0]) != i64 || args_.size() > 2) return no_value;
    const auto x = graph_.as_size(args_[0]), y = graph_.as_size(args_.back());
    if (!x || !y) return no_value;
    if (!is_modest(*x) || !is_modest(*y)) return no_value;
    const auto decided = [&](bool holds, bool fails) { return holds || fails ? b_.truth(holds) : no_value; };
    const auto below = [](const Size& a, const Size& b) { return proves_at_most(a + 1, b); };
    switch (node_.op) {
      case Op::neg: return b_.size(-*x);
      case Op::add: return b_.size(*x + *y);
      case Op::sub: return b_.size(*x - *y);
      case Op::mul: return b_.size(*x * *y);
      case Op::floor_div:
      case Op::mod: return b_.size(divided(node_.op, *x, *y));
      case Op::min: return b_.size(min(*x, *y));
      case Op::max: return b_.size(max(*x, *y));
      case Op::lt: return decided(below(*x, *y), proves_at_most(*y, *x));
      case Op::le: return decided(proves_at_most(*x, *y), below(*y, *x));
      case Op::eq: return decided(*x == *y, below(*x, *y) || below(*y, *x));
      case Op::ne: return decided(below(*x, *y) || below(*y, *x), *x == *y);
      default: return no_value;
    }
  }

  Value select() {
    if (const auto condition = graph_.constant(args_[0])) return operand(*condition ? 1 : 2);
    if (args_[1] == args_[2]) return operand(1);
    if (node_.type.dtype == bool_ && equals(1, 1) && equals(2, 0)) return operand(0);
    return no_value;
  }

  Value conversion() {
    const Node& inner = graph_[args_[0]];
    const DType middle = inner.type.dtype, to = node_.type.dtype;
    if (middle == to) return args_[0];
    if (inner.op != node_.op) return no_value;
    const DType from = graph_.dtype(inner.args[0]);
    if (node_.op == Op::bitcast) return b_.bitcast(inner.args[0], to);
    // Two conversions are one only if the first loses nothing.
    const bool exact = is_float(from) == is_float(middle) && promote(from, middle) == middle;
    return exact && (from == to || (!is_float(from) && !is_float(to))) ? b_.cast(inner.args[0], to) : no_value;
  }

  Value on_floats() {
    switch (node_.op) {
      case Op::mul: return equals(1, 1) ? operand(0) : no_value;
      case Op::sub: return equals(1, 0) ? operand(0) : no_value;
      case Op::div: return divide_by_constant();
      case Op::mul_zero: return on_mul_zero();
      case Op::pow:
        if (equals(1, 1)) return operand(0);
        if (equals(1, 0)) return b_.full(node_.type, 1);
        if (equals(1, -1)) return b_.apply(Op::div, b_.real(node_.type.dtype, 1), args_[0]);
        return equals(1, 2) ? b_.apply(Op::mul, args_[0], args_[0]) : no_value;
      default: return no_value;
    }
  }

  /// Dividing by a power of two is multiplying by its reciprocal, as long as that is exact in every float dtype.
  Value divide_by_constant() {
    const auto bits = graph_.constant(args_[1]);
    if (!bits) return no_value;
    constexpr int largest_exponent = 12;
    int exponent = 0;
    const double divisor = to_double(node_.type.dtype, *bits);
    if (std::frexp(divisor, &exponent) != 0.5 || std::abs(exponent) > largest_exponent) return no_value;
    return b_.apply(Op::mul, args_[0], b_.real(node_.type.dtype, 1 / divisor));
  }

  Value on_mul_zero() {
    const auto known = [&](int arg) { return to_double(node_.type.dtype, graph_.constant(args_[arg]).value_or(0)); };
    if (equals(0, 0)) return b_.full(node_.type, 0);
    const bool needs_no_guard = known(0) != 0 || (known(1) != 0 && std::isfinite(known(1)));
    return needs_no_guard ? b_.apply(Op::mul, args_) : no_value;
  }

  Value on_integers() {
    if (args_.size() != 2) return no_value;
    const bool are_same = args_[0] == args_[1];
    switch (node_.op) {
      case Op::add:
      case Op::sub:
      case Op::bit_xor:
      case Op::shl:
      case Op::shr: return equals(1, 0) ? operand(0) : no_value;
      case Op::mul:
        if (equals(1, 1)) return operand(0);
        return equals(1, 0) ? operand(1) : no_value;
      case Op::floor_div:
      case Op::quot: return equals(1, 1) ? operand(0) : no_value;
      case Op::bit_and:
        if (are_same || is_all_ones(1)) return operand(0);
        return equals(1, 0) ? operand(1) : no_value;
      case Op::bit_or:
        if (are_same || equals(1, 0)) return operand(0);
        return is_all_ones(1) ? operand(1) : no_value;
      case Op::min:
      case Op::max: return are_same ? operand(0) : no_value;
      case Op::eq:
      case Op::le: return are_same ? to_result_shape(b_.truth(true)) : no_value;
      case Op::ne:
      case Op::lt: return are_same ? to_result_shape(b_.truth(false)) : no_value;
      default: return no_value;
    }
  }

  bool is_whole_window() const {
    return node_.type == graph_.type(args_[0]) && std::ranges::count(node_.sizes, Size(0)) == node_.type.rank() &&
           std::ranges::count(node_.ints, 1) == node_.type.rank();
  }

  Value view() {
    const Node& inner = graph_[args_[0]];
    const bool only_moves = node_.op != Op::pad && node_.op != Op::concat;
    if (only_moves && is_broadcast_scalar(args_[0])) return to_result_shape(inner.args[0]);
    switch (node_.op) {
      case Op::reshape:
        if (inner.type == node_.type || inner.type.rank() == 0) return to_result_shape(args_[0]);
        return inner.op == Op::reshape ? b_.reshape(inner.args[0], node_.type.shape) : no_value;
      case Op::broadcast:
        if (inner.type == node_.type) return args_[0];
        return inner.op == Op::broadcast ? b_.broadcast(inner.args[0], node_.type.shape) : no_value;
      case Op::transpose: {
        if (inner.op != Op::transpose) return no_value;
        std::vector<int64_t> order;
        for (int64_t axis : node_.ints) order.push_back(inner.ints[axis]);
        return b_.transpose(inner.args[0], order);
      }
      case Op::slice:
      case Op::pad: return is_whole_window() ? args_[0] : no_value;
      case Op::roll: return node_.sizes[0] == 0 ? args_[0] : no_value;
      default: return no_value;
    }
  }

  Builder& b_;
  const Graph& graph_;
  Node& node_;
  Values& args_;
};

}  // namespace

Value fold(Builder& builder, Node& node) { return Folder(builder, node).run(); }

}  // namespace tfc::ir
