#include "compiler/transform/multiply_add.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_set>
#include <utility>

#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"

namespace tfc::ir {
namespace {

class MultiplyAddFuser final : public Rewriter {
 public:
  MultiplyAddFuser(const Graph& source, Builder& builder) : Rewriter(source, builder), uses_(source.size()) {
    count_uses();
    choose_products();
  }

 private:
  void count_uses() {
    for (const Node& node : source_.nodes)
      for (Value x : node.args) uses_[x] += 1;
    for (const Region& region : source_.regions)
      for (Value x : region.results) uses_[x] += 1;

    // `a * b` and `b * a` are two nodes but one product, and their difference must be 0. So each counts as a use of the
    // other.
    std::map<std::pair<Value, Value>, Value> products;
    for (Value v = 0; v < source_.size(); ++v) {
      if (source_[v].op != Op::mul) continue;
      const Values& factors = source_[v].args;
      products.emplace(std::pair(factors[0], factors[1]), v);
      const auto swapped = products.find({factors[1], factors[0]});
      if (swapped == products.end() || factors[0] == factors[1]) continue;
      uses_[v] += 1;
      uses_[swapped->second] += 1;
    }
  }

  bool is_sum(const Node& node) const {
    const bool reduces = node.op == Op::reduce && FoldOp(node).combiner() == Op::add;
    if (!reduces && node.op != Op::add && node.op != Op::sub) return false;
    const DType dtype = source_.dtype(node.args[0]);
    return dtype == f32 || dtype == f64;  // Halves are rounded after each op.
  }

  /// The product that only this operand of a sum uses, or no_value.
  Value lone_product(const Node& sum, int operand) const {
    Value x = sum.args[operand];
    if (sum.op == Op::reduce) {
      if (operand > 0) return no_value;
      while (uses_[x] == 1 && (source_[x].op == Op::reshape || source_[x].op == Op::transpose)) x = source_[x].args[0];
    } else if (source_.rank(x) != sum.type.rank()) {
      return no_value;
    }
    const bool is_lone = source_[x].op == Op::mul && uses_[x] == 1 && source_[x].parent == sum.parent;
    return is_lone ? x : no_value;
  }

  /// A gradient runs the body of a loop or branch again, and uses more of its values. The copies of a sum must agree
  /// with the original, so an operand is fused in all of them or in none.
  void choose_products() {
    Values sums;
    std::unordered_map<int, std::array<bool, 2>> is_refused;  // By origin and operand.
    for (Value v = 0; v < source_.size(); ++v) {
      const Node& node = source_[v];
      if (!is_sum(node)) continue;
      sums.push_back(v);
      for (int operand : {0, 1})
        if (node.origin >= 0 && lone_product(node, operand) == no_value) is_refused[node.origin][operand] = true;
    }
    for (Value v : sums) {
      const Node& node = source_[v];
      for (int operand : {1, 0}) {
        const Value product = lone_product(node, operand);
        if (product == no_value || is_refused[node.origin][operand]) continue;
        if (node.op == Op::reduce) {
          summands_.insert(product);
        } else {
          fused_.insert(product);
        }
        break;
      }
    }
  }

  void rewrite(Value old) override {
    const Node& node = source_[old];
    if (fused_.contains(old)) return;
    if (summands_.contains(old)) return bind(old, b_.apply(Op::summand, (*this)(node.args)));
    if (node.op == Op::add || node.op == Op::sub)
      for (int operand : {0, 1})
        if (fused_.contains(node.args[operand])) return bind(old, multiply_add(node, operand));
    copy(old);
  }

  Value multiply_add(const Node& sum, int operand) {
    Values factors = (*this)(source_[sum.args[operand]].args);
    Value addend = (*this)(sum.args[1 - operand]);
    if (sum.op == Op::sub && operand == 0) addend = b_.apply(Op::neg, addend);
    if (sum.op == Op::sub && operand == 1) {
      // Negate the factor of lower rank: a scalar is negated only once, and a constant is folded.
      Value& negated = factors[b_.graph().rank(factors[0]) < b_.graph().rank(factors[1]) ? 0 : 1];
      negated = b_.apply(Op::neg, negated);
    }
    return b_.apply(Op::fma, {factors[0], factors[1], addend});
  }

  std::vector<int> uses_;
  std::unordered_set<Value> fused_;     ///< Products that become part of an `fma`.
  std::unordered_set<Value> summands_;  ///< Those that a `reduce` adds up.
};

}  // namespace

Graph fuse_multiply_adds(const Graph& graph) { return rewritten<MultiplyAddFuser>(graph); }

}  // namespace tfc::ir
