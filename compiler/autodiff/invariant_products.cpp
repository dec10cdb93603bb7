#include "compiler/autodiff/invariant_products.h"

#include <algorithm>

#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"

namespace tfc::autodiff {
namespace {

using namespace ir;

/// A term of a total that is a product, perhaps behind views.
struct Product {
  int carry;
  Value contract;
  Values views;  ///< From the contract outwards.
};

class ProductHoister {
 public:
  ProductHoister(Builder& builder, Value loop, Size rounds)
      : b_(builder),
        graph_(builder.graph()),
        loop_(graph_[loop]),
        body_(graph_.region_of(loop)),
        rounds_(std::move(rounds)) {}

  /// Splits the total's terms into the products that are worth hoisting, and the rest.
  void split_terms(int carry) {
    Values rest;
    for (Values pending{body_.results[carry + 1]}; !pending.empty();) {
      const Value term = pending.back();
      pending.pop_back();
      if (is_sum_of_tensors(term)) {
        pending = joined(std::move(pending), graph_[term].args);
      } else if (const std::optional<Product> product = as_product(carry, term)) {
        products_.push_back(*product);
      } else {
        rest.push_back(term);
      }
    }
    if (!products_.empty() && products_.back().carry == carry) rests_.emplace_back(carry, rest);
  }

  bool has_products() const { return !products_.empty(); }

  Values rewrite() {
    Values state = LoopOp(loop_).initials();
    const size_t carries = state.size();
    for (const Product& product : products_) {
      const ContractOp op(graph_[product.contract]);
      const Sizes left = graph_.shape(op.left()), right = graph_.shape(op.right());
      state.push_back(b_.add({Op::empty, {b_.dtype(op.left()), {rounds_, left[1], left[0]}}}));
      state.push_back(b_.add({Op::empty, {b_.dtype(op.right()), {rounds_, right[0], right[1]}}}));
    }
    state = b_.repeat(LoopOp(loop_).limit(), state,
                      [&](Value i, const Values& now) { return one_round(i, head(now, carries), tail(now, carries)); });
    for (size_t i = 0; i < products_.size(); ++i) {
      Value& total = state[products_[i].carry];
      total = b_.apply(Op::add, total, of_all_rounds(products_[i], state[carries + 2 * i], state[carries + 2 * i + 1]));
    }
    return head(state, carries);
  }

 private:
  bool is_in_body(Value v) const { return graph_[v].parent == loop_.regions[0]; }

  /// Whether `v` is a sum such as `(total + a) + b`, whose leftmost operand is a carry. Other sums are not taken apart:
  /// they may share operands, so the number of their terms can be exponential.
  bool is_sum_of_tensors(Value v) const {
    while (is_in_body(v) && graph_[v].op == Op::add && graph_.rank(graph_[v].args[0]) > 0) {
      v = graph_[v].args[0];
      if (is_in_body(v) && graph_[v].op == Op::param) return true;
    }
    return false;
  }

  std::optional<Product> as_product(int carry, Value term) const {
    Values views;
    while (is_in_body(term) && (graph_[term].op == Op::transpose || graph_[term].op == Op::reshape)) {
      views.insert(views.begin(), term);
      term = graph_[term].args[0];
    }
    if (!is_in_body(term) || graph_[term].op != Op::contract || graph_.rank(term) != 2) return std::nullopt;
    const Sizes& shape = graph_.shape(term);
    const Size depth = graph_.shape(ContractOp(graph_[term]).left()).back();
    // A size that the body reads from data differs from round to round.
    const auto varies_by_round = [&](int symbol) {
      return std::ranges::any_of(body_.nodes, [&](Value v) {
        const Node& node = graph_[v];
        return (node.op == Op::read_size || node.op == Op::cond) &&
               std::ranges::any_of(node.sizes, [&](const Size& size) { return size.has_symbol(symbol); });
      });
    };
    if (depth.any_symbol(varies_by_round) || product(shape).any_symbol(varies_by_round)) return std::nullopt;
    // Keeping the operands must move fewer bytes than updating the total does.
    if (graph_.typical(depth * (shape[0] + shape[1])) > graph_.typical(product(shape))) return std::nullopt;
    return Product{carry, term, views};
  }

  Values one_round(Value i, const Values& carried, Values tapes) {
    Rewriter copy(graph_, b_);
    Values next = tail(copy.inline_region(body_, joined({i}, carried)), 1);
    for (const auto& [carry, rest] : rests_) {
      next[carry] = copy(rest.back());
      for (size_t k = rest.size() - 1; k-- > 0;) next[carry] = b_.apply(Op::add, next[carry], copy(rest[k]));
    }
    size_t tape = 0;
    for (const Product& product : products_) {
      const ContractOp op(graph_[product.contract]);
      for (const Value rows : {b_.move_axis(copy(op.left()), 1, 0), copy(op.right())}) {
        tapes[tape] =
            b_.scatter(tapes[tape], rows, {b_.cast(i, i64)}, b_.truth(true), Atomic::exchange, true, Bounds::trusted);
        ++tape;
      }
    }
    return joined(std::move(next), tapes);
  }

  Value of_all_rounds(const Product& product, Value left_tape, Value right_tape) {
    const auto joined_rows = [&](Value tape) {
      const Sizes shape = b_.shape(tape);
      return b_.reshape(tape, {shape[0] * shape[1], shape[2]});
    };
    Value value = b_.contract(b_.move_axis(joined_rows(left_tape), 1, 0), joined_rows(right_tape),
                              ContractOp(graph_[product.contract]).allows_tf32());
    for (const Value view : product.views)
      value = graph_[view].op == Op::reshape ? b_.reshape(value, graph_.shape(view))
                                             : b_.transpose(value, axis_order(graph_[view]));
    return value;
  }

  Builder& b_;
  const Graph& graph_;
  const Node& loop_;
  const Region& body_;
  Size rounds_;
  std::vector<Product> products_;
  std::vector<std::pair<int, Values>> rests_;  ///< The other terms of each total that has products.
};

}  // namespace

Values hoist_invariant_products(Builder& b, const Values& results, int first_total, const Size& rounds) {
  const Graph& graph = b.graph();
  // The Builder leaves no loop where it knows the results, and a thread has no room for the operands.
  const Value loop = results.empty() ? no_value : graph.producer(results[0]);
  if (loop == no_value || graph[loop].op != Op::loop || graph.results(loop) != results ||
      b.is_inside(Region::Kind::thread))
    return results;
  ProductHoister hoister(b, loop, rounds);
  for (int carry = first_total; carry < std::ssize(results); ++carry) hoister.split_terms(carry);
  return hoister.has_products() ? hoister.rewrite() : results;
}

}  // namespace tfc::autodiff
