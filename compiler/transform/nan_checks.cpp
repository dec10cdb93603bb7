#include "compiler/transform/nan_checks.h"

#include "compiler/ir/affine_view.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/simplify.h"
#include "runtime/support/fail.h"

namespace tfc::ir {
namespace {

bool combines_elements(Op op) { return op == Op::reduce || op == Op::scan || op == Op::contract || op == Op::scatter; }

bool never_makes_nan(Op op) {
  return op == Op::select || op == Op::cast || op == Op::neg || op == Op::abs || op == Op::min || op == Op::max ||
         op == Op::copy || op == Op::stop_gradient || op == Op::copysign;
}

class NanChecks final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  /// A value before its check, and for each element the check that it fails, or -1.
  struct Tracked {
    Value value;
    Value shadow = no_value;
  };

  void rewrite(Value old) override {
    const Node& node = source_[old];
    if (in_combiner_) return copy(old);
    if (combines_elements(node.op)) return rewrite_fold(old);
    const bool is_followed = (is_elementwise(node.op) && node.op != Op::bitcast) || is_affine_view(node.op);
    if (!is_followed || !is_float(node.type.dtype)) return copy(old);

    Node unchecked = translate(old);
    for (size_t i = 0; i < node.args.size(); ++i) unchecked.args[i] = tracked(node.args[i]).value;
    const Value value = b_.add(unchecked);
    if (!is_affine_view(node.op)) return track(old, value, elementwise_shadow(node, value));
    const Value shadow = tracked(node.args[0]).shadow;
    if (shadow == no_value) return bind(old, value);
    unchecked.args = {shadow};
    unchecked.type.dtype = i32;
    track(old, value, b_.add(std::move(unchecked)));
  }

  Value elementwise_shadow(const Node& node, Value value) {
    if (node.op == Op::select)
      return b_.select(tracked(node.args[0]).value, shadow_or_none(node.args[1]), shadow_or_none(node.args[2]));
    Value shadow = never_makes_nan(node.op) ? none() : new_check(node.op);
    for (auto arg = node.args.rbegin(); arg != node.args.rend(); ++arg)
      if (is_float(source_.dtype(*arg))) shadow = b_.select(is_nan(tracked(*arg).value), shadow_or_none(*arg), shadow);
    return b_.select(is_nan(value), shadow, none());
  }

  /// Ops that combine elements can make a NaN from infinities. One that has a NaN among its operands is not blamed.
  void rewrite_fold(Value old) {
    const Node& node = source_[old];
    in_combiner_ = true;
    copy(old);
    in_combiner_ = false;
    // A member's sum is complete only once its `foreach` has ended.
    if (source_.regions[node.parent].kind == Region::Kind::member) return;
    Value shadow = new_check(node.op);
    for (Value arg : (*this)(node.args)) {
      if (!is_float(b_.dtype(arg))) continue;
      shadow = b_.select(b_.reduce(Op::bit_or, b_.reshape(is_nan(arg), {b_.type(arg).numel()})), none(), shadow);
    }
    for (Value result : source_.outputs(old)) {
      const Value value = (*this)(result);
      if (is_float(b_.dtype(value))) track(result, value, b_.select(is_nan(value), shadow, none()));
    }
  }

  /// Binds `old` to a guarded value, which only the ops that shadows do not follow will use. A guard that none uses is
  /// dead code.
  void track(Value old, Value value, Value shadow) {
    if (b_.graph().constant(shadow) == b_.graph().constant(none())) return bind(old, value);
    shadow = b_.broadcast(shadow, b_.shape(value));
    tracked_[old] = {value, shadow};
    const Value unused = b_.integer(i64, 0);
    bind(old, b_.add({.op = Op::guard, .type = b_.type(value), .args = {value, shadow, unused, unused}}));
  }

  Tracked tracked(Value old) const {
    const auto found = tracked_.find(old);
    return found == tracked_.end() ? Tracked{(*this)(old)} : found->second;
  }
  Value shadow_or_none(Value old) { return tracked(old).shadow == no_value ? none() : tracked(old).shadow; }
  Value none() { return b_.integer(i32, -1); }
  Value is_nan(Value x) { return b_.apply(Op::ne, x, x); }
  Value new_check(Op op) {
    std::string_view name = info(op).name;
    if (op == Op::contract) name = "matmul";
    if (op == Op::mul_zero) name = "a gradient";
    return b_.integer(i32, b_.new_check(fmt::format("{} made a NaN", name)));
  }

  std::unordered_map<Value, Tracked> tracked_;
  bool in_combiner_ = false;
};

}  // namespace

Graph with_nan_checks(const Graph& graph) { return simplify(rewritten<NanChecks>(graph)); }

}  // namespace tfc::ir
