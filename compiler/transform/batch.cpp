#include "compiler/transform/batch.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/ir/collective_op.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/batch_launch.h"
#include "compiler/transform/liveness.h"
#include "compiler/transform/variance.h"
#include "runtime/support/fail.h"

namespace tfc::ir {
namespace {

Values positions_in(Builder& b, const Sizes& shape, size_t axes) {
  Values positions;
  for (size_t axis = 0; axis < axes; ++axis) positions.push_back(b.iota(shape, static_cast<int>(axis)));
  return positions;
}

/// The rule's own ops are traced for one element, and batched like any others.
Rule batched_rule(Rule rule, Sizes shape) {
  return [rule = std::move(rule), shape = std::move(shape)](Builder& b, const Values& in, const Values& out,
                                                            const Values& seeds) {
    b.open(Region::Kind::member);
    const auto params_for = [&](const Values& all) {
      Values params;
      for (Value v : all) params.push_back(b.param({b.dtype(v), tail(b.shape(v), shape.size())}));
      return params;
    };
    const Values inputs = params_for(in), outputs = params_for(out);
    Values gradients = rule(b, inputs, outputs, params_for(seeds)), given = gradients;
    std::erase(given, no_value);
    const auto results = batch(b, b.graph().regions[b.close(given)], shape, joined(joined(in, out), seeds));
    for (size_t next = 0; Value & gradient : gradients)
      if (gradient != no_value) gradient = spread(b, results[next++], shape);
    return gradients;
  };
}

class Batcher final : public Rewriter {
 public:
  Batcher(Builder& builder, const Region& region, const Sizes& batch)
      : Rewriter(builder.graph(), builder),
        batch_(batch),
        axes_(static_cast<int>(batch.size())),
        varying_(varying_values(source_, region)) {}

  std::vector<Batched> results_of(const Region& region, const Values& params) {
    find_diverging_sizes(region);
    if (!diverging_sizes_.empty()) {
      if (auto results = element_by_element(region, params)) return *results;
    }
    inline_region(region, params);
    std::vector<Batched> results;
    for (Value v : region.results) results.push_back(get(v));
    return results;
  }

 private:
  /// Fills `diverging_sizes_`.
  void find_diverging_sizes(const Region& region) {
    Values wanted = region.results;
    const auto look = [&](Value v) {
      const Node& node = source_[v];
      // A custom op's rule may need operands that its results do not.
      if (node.op == Op::custom) wanted.insert(wanted.end(), node.args.begin(), node.args.end());
      if (node.op != Op::cond || !varies(node.args[0])) return;
      for (Value size : head(source_.results(v), node.sizes.size())) diverging_sizes_.insert(size);
    };
    for (Value v : region.nodes) {
      look(v);
      source_.for_each_inner(v, look);
    }
    if (diverging_sizes_.empty()) return;
    const Liveness live(source_, region, wanted);
    std::erase_if(diverging_sizes_, [&](Value size) { return !live[size]; });
  }

  /// Runs the part of the region that depends on its parameters in a loop over the batch, so that each element can have
  /// sizes of its own. Nothing if a result has such a size.
  std::optional<std::vector<Batched>> element_by_element(const Region& region, const Values& params) {
    Region shared, own;
    std::unordered_set<Value> owned(region.params.begin(), region.params.end());
    for (Value v : region.nodes) {
      Values uses = source_.captures(v);
      source_.for_each_use(v, [&](Value use) { uses.push_back(use); });
      if (std::ranges::any_of(uses, [&](Value use) { return owned.contains(use); })) owned.insert(v);
      (owned.contains(v) ? own : shared).nodes.push_back(v);
    }
    for (Value v : region.results) {
      for (const Size& size : source_.shape(v))
        if (size.any_symbol([&](int id) { return owned.contains(source_.symbols[id].definition); })) return {};
      if (owned.contains(v)) own.results.push_back(v);
    }
    inline_region(shared, {});
    bind(region.params, params);
    bind(own.results, one_by_one(own, region.params));
    std::vector<Batched> results;
    for (Value v : region.results) results.push_back({(*this)(v), owned.contains(v)});
    return results;
  }

  Batched get(Value old) const { return {(*this)(old), varies(old)}; }
  bool varies(Value old) const { return varying_.contains(old); }
  Value with_batch_axes(Value old) { return spread(b_, get(old), batch_); }
  Values with_batch_axes(Values old) {
    for (Value& v : old) v = with_batch_axes(v);
    return old;
  }
  /// A value for each element of the batch, repeated over the element's own axes.
  Value repeat_over(Value per_element, const Sizes& own) {
    return b_.broadcast(b_.reshape(per_element, joined(batch_, Sizes(own.size(), 1))), joined(batch_, own));
  }
  /// An operand that is a scalar or has this shape, for an op on the whole batch.
  Value operand(Value old, const Sizes& own) {
    if (source_.rank(old) > 0) return with_batch_axes(old);
    return varies(old) ? repeat_over((*this)(old), own) : (*this)(old);
  }
  /// `a & b`, where `a` may be no_value for true.
  Value both(Value a, Value b) { return a == no_value ? b : b_.apply(Op::bit_and, a, b); }
  Value with_mask(Value condition, const Sizes& own) {
    return mask_ == no_value ? condition : both(repeat_over(mask_, own), condition);
  }

  Node with_batched_type(Value old) const {
    Node node = translate(old);
    node.type.shape = joined(batch_, node.type.shape);
    return node;
  }
  void add_with_results(Value old, Node node) {
    std::vector<Type> types;
    for (Value result : source_.results(old)) types.push_back(with_batched_type(result).type);
    bind(source_.results(old), b_.add(std::move(node), types));
  }

  void rewrite(Value old) override {
    const Node& node = source_[old];
    if (node.op == Op::contract && mask_ != no_value && b_.keeps(old)) return bind(old, masked_contract(old));
    if (!varies(old)) return copy(old);
    if (is_elementwise(node.op) || node.op == Op::guard) return bind(old, elementwise(old));
    if (is_view(node.op)) return bind(old, view(old));
    switch (node.op) {
      case Op::gather:
      case Op::scatter: return bind(old, indexed(old));
      case Op::segment_ids: return bind(old, segment_ids(old));
      case Op::contract: return bind(old, contract(node, (*this)(node.args)));
      case Op::reduce:
      case Op::scan: return fold(old);
      case Op::check: return check(old);
      case Op::cond: return cond(old);
      case Op::loop: return loop(old);
      case Op::tabulate: return tabulate(old);
      case Op::custom: return custom(old);
      case Op::collective: return collective(old);
      case Op::launch:
        if (mask_ == no_value && can_batch_launch(source_, old, varying_))
          return bind(source_.results(old), batch_launch(*this, old, batch_, varying_));
        [[fallthrough]];
      case Op::foreach:
      case Op::thread_sum:
      case Op::map_rows:
        return bind(source_.results(old),
                    one_by_one({.nodes = {old}, .results = source_.results(old)}, inputs_of(old)));
      case Op::read_size:
        fail("a size cannot differ within a batch; for the gradient of a loop whose length does, give it `max_steps`");
      default: fail("{} cannot be batched", info(node.op).name);
    }
  }

  /// One collective sends the whole batch, as part of each rank's block.
  void collective(Value old) {
    const rt::CollectiveForm form = collective_form(source_[old]);
    Values operands = with_batch_axes(source_[old].args);
    for (Value& x : operands)
      if (takes_stack(form.kind)) x = b_.move_axis(x, axes_, 0);
    Values results = add_collective(b_, form, operands, collective_number(source_[old]));
    for (Value& x : results)
      if (gives_stack(form.kind)) x = b_.move_axis(x, 0, axes_);
    bind(source_.results(old), results);
  }

  Value elementwise(Value old) {
    Node node = with_batched_type(old);
    const Sizes own = tail(node.type.shape, axes_);
    for (size_t i = 0; i < node.args.size(); ++i) node.args[i] = operand(source_[old].args[i], own);
    if (node.op == Op::guard)
      node.args[1] = b_.select(with_mask(b_.truth(true), own), node.args[1], b_.integer(i32, -1));
    return b_.add(std::move(node));
  }

  Value view(Value old) {
    const Node& original = source_[old];
    Node node = with_batched_type(old);
    const Sizes own = tail(node.type.shape, axes_);
    if (node.op == Op::broadcast && source_.rank(original.args[0]) == 0) return repeat_over(node.args[0], own);
    node.args =
        node.op == Op::pad ? Values{with_batch_axes(original.args[0]), node.args[1]} : with_batch_axes(original.args);
    if (node.op == Op::roll || node.op == Op::concat) node.ints[0] += axes_;
    if (node.op == Op::transpose) {
      for (int64_t& axis : node.ints) axis += axes_;
      for (int axis = axes_ - 1; axis >= 0; --axis) node.ints.insert(node.ints.begin(), axis);
    }
    if (node.op == Op::slice || node.op == Op::pad) {
      node.ints.insert(node.ints.begin(), axes_, 1);
      node.sizes.insert(node.sizes.begin(), axes_, 0);
    }
    if (node.op != Op::pad || !varies(original.args[1])) return b_.add(std::move(node));
    Node inside = node;
    inside.type.dtype = bool_;
    inside.args = {b_.broadcast(b_.truth(true), b_.shape(node.args[0])), b_.truth(false)};
    // A pad's fill is a scalar, so one that differs within the batch is selected afterwards.
    const Value varying_fill = node.args[1];
    node.args[1] = b_.constant(node.type.dtype, 0);
    const Value fill = repeat_over(varying_fill, own);
    return b_.select(b_.add(std::move(inside)), b_.add(std::move(node)), fill);
  }

  Value indexed(Value old) {
    const Node& original = source_[old];
    const size_t mask = IndexedOp(original).mask_operand_index();
    const Sizes own = (*this)(IndexedOp(original).pick_shape(source_));
    Node node = with_batched_type(old);
    for (size_t i = mask; i < node.args.size(); ++i) node.args[i] = operand(original.args[i], own);
    node.args[mask] = with_mask(node.args[mask], own);
    if (node.op == Op::scatter) node.args[1] = with_batch_axes(original.args[1]);
    if (node.op == Op::scatter || varies(original.args[0])) {
      node.args[0] = with_batch_axes(original.args[0]);
      const Values positions = positions_in(b_, joined(batch_, own), axes_);
      node.args.insert(node.args.begin() + static_cast<ptrdiff_t>(mask) + 1, positions.begin(), positions.end());
    }
    return b_.add(std::move(node));
  }

  /// The elements' segments, laid end to end, are those of one long vector.
  Value segment_ids(Value old) {
    const Value offsets = with_batch_axes(source_[old].args[0]);
    const Size elements = product(batch_), count = b_.shape(offsets).back(), length = (*this)(source_.shape(old)[0]);
    const auto starts = [&](const Size& each, const Size& columns) {
      return b_.apply(Op::mul, b_.iota({elements, columns}, 0), b_.size(each));
    };
    const Value shifted = b_.apply(Op::add, b_.reshape(offsets, {elements, count}), starts(length, count));
    const Value all = b_.add({Op::segment_ids, {i64, {elements * length}}, {b_.reshape(shifted, {elements * count})}});
    const Value own = b_.apply(Op::sub, b_.reshape(all, {elements, length}), starts(count, length));
    return b_.reshape(own, joined(batch_, {length}));
  }

  /// An element that skips a product has a cotangent of 0, but its operands may be NaN, and the gradient's own product
  /// would spread that. So where a gradient may follow, such operands are zeros.
  Value masked_contract(Value old) {
    const Node& node = source_[old];
    Values operands;
    for (Value x : node.args) {
      const Value given = (*this)(x), zeros = b_.full(b_.type(given), 0);
      operands.push_back(varies(x) ? choose(mask_, given, zeros) : b_.select(any(mask_), given, zeros));
    }
    return varies(old) ? contract(node, operands)
                       : b_.contract(operands[0], operands[1], ContractOp(node).allows_tf32());
  }

  Value contract(const Node& node, const Values& operands) {
    const Value a = node.args[0], b = node.args[1];
    const Sizes result = joined(batch_, (*this)(node.type.shape));
    // A matrix that the whole batch shares makes one large product out of many small ones.
    const auto tall = [&](Value rows, Value shared) {
      const Sizes& shape = b_.shape(rows);
      const Value stacked = b_.reshape(rows, {product(head(shape, shape.size() - 1)), shape.back()});
      return b_.reshape(b_.contract(stacked, shared, ContractOp(node).allows_tf32()), result);
    };
    if (source_.rank(b) == 2 && !varies(b)) return tall(operands[0], operands[1]);
    if (source_.rank(a) == 2 && !varies(a) && source_.shape(b).back() == 1)
      return tall(b_.move_axis(operands[1], axes_, axes_ + 1), b_.transpose(operands[0], {1, 0}));
    const Value left = spread(b_, {operands[0], varies(a)}, batch_);
    return b_.contract(left, spread(b_, {operands[1], varies(b)}, batch_), ContractOp(node).allows_tf32());
  }

  void fold(Value old) {
    const Node& original = source_[old];
    const size_t count = original.results;
    if (std::ranges::any_of(joined(part(original.args, count, count), source_.captures(old)),
                            [&](Value v) { return varies(v); }))
      fail("a combiner and its identity cannot differ within a batch; pass what differs as another input");
    Node node = translate(old);
    const Sizes own = (*this)(source_.shape(Graph::result(old, 0)));
    for (size_t i = 0; i < node.args.size(); ++i)
      if (i < count || i >= 2 * count) node.args[i] = operand(original.args[i], own);
    for (RegionId region : original.regions) node.regions.push_back(copy_region(region));
    add_with_results(old, std::move(node));
  }

  void check(Value old) {
    Node node = translate(old);
    const Sizes own = (*this)(common_shape(source_, source_[old].args));
    for (size_t i = 0; i < node.args.size(); ++i) node.args[i] = operand(source_[old].args[i], own);
    node.args[0] = b_.apply(Op::bit_not, with_mask(b_.apply(Op::bit_not, node.args[0]), own));
    b_.add(std::move(node));
  }

  /// The region's results under a mask, each with the batch's axes if its counterpart in `originals` varies.
  Values run(const Region& region, const Values& params, Value mask, const Values& originals) {
    const Value outer = std::exchange(mask_, mask);
    Values results = inline_region(region, params);
    mask_ = outer;
    for (size_t i = 0; i < results.size(); ++i)
      if (varies(originals[i])) results[i] = with_batch_axes(region.results[i]);
    return results;
  }

  Value choose(Value per_element, Value a, Value b) {
    return b_.select(repeat_over(per_element, tail(b_.shape(a), axes_)), a, b);
  }

  Value any(Value per_element) { return b_.reduce(Op::bit_or, b_.reshape(per_element, {product(batch_)})); }

  /// `x` cut or padded to a shape, which differs from its own only if no element takes its side.
  Value resized(Value x, const Sizes& shape) {
    for (int axis = axes_; axis < std::ssize(shape); ++axis) {
      const Size has = b_.shape(x)[axis];
      if (has == shape[axis]) continue;
      x = b_.slice(b_.pad(x, b_.constant(b_.dtype(x), 0), axis, 0, max(has, shape[axis])), axis, 0, shape[axis]);
    }
    return x;
  }

  /// Both sides run, each for the elements that take it.
  void diverging_cond(Value old) {
    const Values originals = source_.results(old);
    const Value condition = (*this)(source_[old].args[0]);
    const Value takes = both(mask_, condition), declines = both(mask_, b_.apply(Op::bit_not, condition));
    const Region &first = source_.region_of(old, 0), &second = source_.region_of(old, 1);
    const Values then = run(first, {}, takes, originals), otherwise = run(second, {}, declines, originals);
    for (size_t i = 0; i < source_[old].sizes.size(); ++i) {
      const Value a = (*this)(first.results[i]), b = (*this)(second.results[i]);
      if (diverging_sizes_.contains(originals[i])) {
        const Value clash = both(both(any(takes), any(declines)), b_.apply(Op::ne, a, b));
        const int64_t message =
            b_.new_check("a size cannot differ within a batch, but the paths of this branch give {} and {}");
        b_.add({Op::check, Type::nothing(), {b_.apply(Op::bit_not, clash), a, b}, {message}});
      }
      const Size symbol = source_[old].sizes[i];
      bind_symbol(symbol.as_symbol().value_or(0),
                  b_.read_size(b_.select(any(takes), a, b), symbol.range(), source_.typical(symbol)));
    }
    for (size_t i = 0; i < originals.size(); ++i) {
      const Sizes shape = with_batched_type(originals[i]).type.shape;
      bind(originals[i], choose(condition, resized(then[i], shape), resized(otherwise[i], shape)));
    }
  }

  void cond(Value old) {
    if (varies(source_[old].args[0])) return diverging_cond(old);
    const Values originals = source_.results(old);
    for (const Size& symbol : source_[old].sizes) renew_symbol(symbol);
    Node node = translate(old);
    for (int which : {0, 1}) {
      b_.open(Region::Kind::branch);
      node.regions.push_back(b_.close(run(source_.region_of(old, which), {}, mask_, originals)));
    }
    std::vector<Type> types = translate_types(originals);
    for (size_t i = 0; i < types.size(); ++i)
      if (varies(originals[i])) types[i].shape = joined(batch_, types[i].shape);
    bind(originals, b_.add(std::move(node), types));
  }

  void loop(Value old) {
    const Node& node = source_[old];
    const Region& body = source_.region_of(old);
    const Values originals = joined({body.results[0]}, source_.results(old));
    const Value limit = (*this)(LoopOp(node).limit()), go = (*this)(LoopOp(node).go());
    Values initial = (*this)(tail(node.args, 2));
    for (int i = 0; i < node.results; ++i)
      if (varies(originals[i + 1])) initial[i] = with_batch_axes(node.args[i + 2]);
    if (!varies(LoopOp(node).limit()) && !varies(LoopOp(node).go()) && !varies(body.results[0])) {
      const auto round = [&](Value i, const Values& carries) {
        return run(body, joined({i}, carries), mask_, originals);
      };
      return bind(source_.results(old), b_.loop(limit, go, initial, round));
    }

    // It runs while any element does, and those that are done keep their carries.
    const DType counter = b_.dtype(limit);
    const auto still_running = [&](Value running, Value wants_more, Value next_round) {
      return b_.broadcast(both(both(running, wants_more), b_.apply(Op::lt, next_round, limit)), batch_);
    };
    const auto round = [&](Value i, const Values& state) {
      Values next = run(body, joined({i}, tail(state, 1)), state[0], originals);
      for (size_t k = 1; k < next.size(); ++k) next[k] = choose(state[0], next[k], state[k]);
      next[0] = still_running(state[0], next[0], b_.apply(Op::add, i, b_.integer(counter, 1)));
      return joined({any(next[0])}, next);
    };
    const Value running = still_running(mask_, go, b_.integer(counter, 0));
    const Value most = varies(node.args[0]) ? b_.constant(counter, identity_of(Op::min, counter)) : limit;
    bind(source_.results(old), tail(b_.loop(most, any(running), joined({running}, initial), round), 1));
  }

  Values inputs_of(Value old) const { return joined(source_[old].args, source_.captures(old)); }

  /// A Rewriter in which each of `inputs` is bound to its value for the batch's element at `position`.
  Rewriter for_element(const Values& inputs, const Values& position) {
    Rewriter single(*this);  // NOLINT(cppcoreguidelines-slicing): only the bindings are wanted.
    for (Value v : inputs)
      if (varies(v)) single.bind(v, b_.gather((*this)(v), position, b_.truth(true), Bounds::trusted));
    return single;
  }

  /// The results of `body` if the mask holds for the element at `position`, and otherwise zeros.
  Values if_running(const Values& position, const std::vector<Type>& types, FunctionRef<Values()> body) {
    if (mask_ == no_value) return body();
    return b_.cond(b_.gather(mask_, position, b_.truth(true), Bounds::trusted), body, [&] {
      Values zeros;
      for (const Type& type : types) zeros.push_back(b_.full(type, 0));
      return zeros;
    });
  }

  void tabulate(Value old) {
    const Region& body = source_.region_of(old);
    Node node = translate(old);
    node.sizes = joined(batch_, node.sizes);
    b_.open(Region::Kind::thread);
    Values index;
    while (index.size() < node.sizes.size()) index.push_back(b_.param({i64}));
    const std::vector<Type> types = translate_types(body.results);
    const Values position = head(index, axes_);
    node.regions = {b_.close(if_running(position, types, [&] {
      return for_element(inputs_of(old), position).inline_region(body, tail(index, axes_));
    }))};
    add_with_results(old, std::move(node));
  }

  void custom(Value old) {
    Node node = translate(old);
    node.args = with_batch_axes(source_[old].args);
    // An element that skips the op has a cotangent of 0, which the rule may turn into NaN. Its gradient is stopped.
    if (mask_ != no_value) {
      for (Value& input : std::span(node.args).first(CustomOp(node).input_count()))
        if (b_.keeps(input)) input = choose(mask_, input, b_.apply(Op::stop_gradient, input));
    }
    std::vector<Rule>& rules = b_.graph().rules;
    rules.push_back(batched_rule(rules[node.ints[0]], batch_));
    node.ints[0] = static_cast<int64_t>(rules.size()) - 1;
    add_with_results(old, std::move(node));
  }

  /// The results of a part without parameters, from a loop over the batch.
  Values one_by_one(const Region& only, const Values& inputs) {
    const std::vector<Type> types = translate_types(only.results);
    Values all;
    for (Value result : only.results) all.push_back(b_.add({Op::empty, with_batched_type(result).type}));
    const auto round = [&](Value i, Values filled) {
      Values position(axes_);
      for (int axis = axes_ - 1; axis >= 0; --axis) {
        position[axis] = b_.apply(Op::mod, i, b_.size(batch_[axis]));
        i = b_.apply(Op::floor_div, i, b_.size(batch_[axis]));
      }
      const Values results =
          if_running(position, types, [&] { return for_element(inputs, position).inline_region(only, {}); });
      for (size_t k = 0; k < filled.size(); ++k)
        filled[k] =
            b_.scatter(filled[k], results[k], position, b_.truth(true), Atomic::exchange, true, Bounds::trusted);
      return filled;
    };
    return b_.repeat(b_.size(product(batch_)), all, round);
  }

  const Sizes& batch_;
  int axes_;
  std::unordered_set<Value> varying_;
  /// The live sizes that a branch defines whose condition differs within the batch.
  std::unordered_set<Value> diverging_sizes_;
  Value mask_ = no_value;  ///< Which elements run the nodes that are being added.
};

}  // namespace

std::vector<Batched> batch(Builder& builder, const Region& region, const Sizes& batch, const Values& params) {
  return Batcher(builder, region, batch).results_of(region, params);
}

Value spread(Builder& builder, Batched value, const Sizes& batch) {
  return value.varies ? value.value : builder.broadcast(value.value, joined(batch, builder.shape(value.value)));
}

Values expand_tabulate(Builder& builder, const Region& region, const Sizes& shape) {
  if (shape.empty()) return Rewriter(builder.graph(), builder).inline_region(region, {});
  Values results;
  for (Batched result : batch(builder, region, shape, positions_in(builder, shape, shape.size())))
    results.push_back(spread(builder, result, shape));
  return results;
}

Values expand_foreach(Builder& b, const Node& foreach) {
  const Region& body = b.graph().regions[foreach.regions[0]];
  const size_t count = ForeachOp(foreach).members();
  std::vector<Values> by_result(body.results.size());
  for (size_t k = 0; k < count; ++k) {
    Values params;
    for (size_t i = k; i < foreach.args.size(); i += count) params.push_back(foreach.args[i]);
    params.push_back(b.integer(i64, static_cast<int64_t>(k)));
    Rewriter member(b.graph(), b);
    member.bind_symbol(foreach.sizes[0].as_symbol().value_or(0), b.shape(params[0])[0]);
    const Values results = member.inline_region(body, params);
    for (size_t i = 0; i < results.size(); ++i) by_result[i].push_back(results[i]);
  }
  Values all;
  for (Values& members : by_result) {
    if (b.graph().rank(members[0]) == 0) {
      for (Value& scalar : members) scalar = b.broadcast(scalar, {1});
      members = {b.concat(members, 0)};
    }
    all.insert(all.end(), members.begin(), members.end());
  }
  return all;
}

}  // namespace tfc::ir
