// *Folds*: reductions and scans with a user's combiner.

#include <algorithm>

#include "frontend/dsl/ops/gather.h"
#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "frontend/dsl/trace/sizes.h"
#include "tfc/dsl.h"

namespace tfc {
namespace {

using namespace detail;

/// Inputs of one shape with the folded axis last, and their identities.
struct Rows {
  Rows(const char* name, const Tensors& inputs, const Tensors& given, int along) : values(broadcast_arrays(inputs)) {
    if (inputs.empty() || inputs.size() != given.size())
      fail("{} needs an identity for each of its inputs, but got {} for {}", name, given.size(), inputs.size());
    axis = checked_axis(name, along, values[0].rank());
    for (size_t i = 0; i < values.size(); ++i) {
      if (given[i].rank() != 0) fail("{} needs scalars as identities, but got {}", name, describe(given[i]));
      values[i] = moveaxis(values[i], axis, -1);
      identities.push_back(stored_as(name, given[i], values[i].dtype()));
    }
  }

  Tensors values;
  Tensors identities;
  int axis = 0;
};

/// A reduce or scan node without its operands. A combiner that is one of the built-in ones becomes that.
ir::Node with_combiner(Op op, const Tensors& identities, TupleCombiner combine) {
  ir::Builder& b = builder();
  Scopes::ThreadBody thread;
  const ir::RegionId id = Trace::current()->scopes().thread(thread, [&] {
    Tensors sides[2];
    for (Tensors& side : sides)
      for (const Tensor& identity : identities) side.push_back(wrap(b.param({identity.dtype()})));
    const Tensors combined = combine(sides[0], sides[1]);
    if (combined.size() != identities.size())
      fail("a combiner must give {} values, but gave {}", identities.size(), combined.size());
    Values results;
    for (size_t i = 0; i < combined.size(); ++i) {
      const ElementType type{identities[i].dtype()};
      const auto keeps_type = [&](const Tensor& x) {
        return x.is_weak() ? join(element_type(x), type) == type : element_type(x) == type;
      };
      if (combined[i].rank() != 0 || !keeps_type(combined[i]))
        fail("a combiner must keep the type {}, but gave {}", describe(identities[i]), describe(combined[i]));
      results.push_back(value_of(converted(combined[i], type)));
    }
    return results;
  });
  const ir::Region& region = b.graph().regions[id];
  const ir::Node& last = b.graph()[region.results[0]];
  constexpr Op built_in[] = {Op::add, Op::mul, Op::min, Op::max, Op::bit_and, Op::bit_or, Op::bit_xor};
  if (identities.size() == 1 && std::ranges::count(built_in, last.op) > 0 &&
      std::ranges::is_permutation(last.args, region.params))
    return {.op = op, .ints = {static_cast<int64_t>(last.op)}};
  // `param` in the place of a built-in op says that the region is the combiner.
  return {.op = op, .ints = {static_cast<int64_t>(Op::param)}, .regions = {id}};
}

/// Gives a node from `with_combiner` its operands, and adds it. A built-in combiner accumulates halves in f32.
Tensors add_fold(ir::Node node, const Rows& rows, const Values& range = {}) {
  const auto as_accumulated = [&](Tensors tensors) {
    if (node.regions.empty()) tensors[0] = tensors[0].astype(accumulator_of(tensors[0].dtype()));
    return values_of(tensors);
  };
  const Values inputs = as_accumulated(rows.values);
  std::vector<ir::Type> types = builder().types(inputs);
  if (node.op == Op::reduce)
    for (ir::Type& type : types) type.shape.pop_back();
  node.args = ir::joined(ir::joined(inputs, as_accumulated(rows.identities)), range);
  Tensors results = wrap(builder().add(std::move(node), types));
  results[0] = results[0].astype(rows.values[0].dtype());
  return results;
}

/// For a combiner that may not be commutative, which the `reduce` op requires. A scan keeps the order, and its last
/// entry is the reduction. An identity in front gives an empty row an entry too.
Tensors reduce_in_order(ir::Node node, Rows rows, const Tensors& range) {
  ir::Builder& b = builder();
  const int last = rows.values[0].rank() - 1;
  const Size length = sizes_of(rows.values[0]).back();
  for (size_t i = 0; i < rows.values.size(); ++i) {
    Tensor& x = rows.values[i];
    if (!range.empty()) {
      const Tensor k = arange(to_dim(length));
      x = where((k >= expand_dims(range[0], -1)) & (k < expand_dims(range[1], -1)), x, rows.identities[i]);
    }
    x = wrap(b.pad(value_of(x), value_of(rows.identities[i]), last, 1, length + 1));
  }
  node.op = Op::scan;
  Tensors results = add_fold(std::move(node), rows);
  for (Tensor& x : results) x = squeeze(slice_view(x, last, length, 1), {last});
  return results;
}

/// The offsets as i64, clamped to the axis, so that even wrong ones cause no access out of bounds.
Tensor as_offsets(const char* name, const Tensor& offsets, const Dim& length) {
  if (offsets.rank() != 1) fail("{} needs a vector of offsets, but got {}", name, describe(offsets));
  require(1, Relation::at_most, sizes_of(offsets)[0],
          [&] { return fmt::format("{} needs an offset more than there are segments, but got none", name); });
  return clip(as_index(offsets), 0, length);
}

/// Broadcasts the input along a new first axis of segments, and reduces each copy over its own range.
Tensors reduce_segments(Rows rows, TupleCombiner combine, const Tensor& given, bool commutative) {
  ir::Builder& b = builder();
  const Sizes own = sizes_of(rows.values[0]);
  const Value offsets = value_of(as_offsets("reduce", given, to_dim(own.back())));
  const Size count = b.shape(offsets)[0] - 1;
  const Sizes shape = ir::joined({count}, ir::head(own, own.size() - 1));
  Tensors range;
  for (const int first : {0, 1}) {
    const Value bound = b.slice(offsets, 0, first, count);
    range.push_back(wrap(b.broadcast(b.reshape(bound, ir::joined({count}, Sizes(own.size() - 1, 1))), shape)));
  }
  // Halves are widened first, so that the compiler sees an input that is the same for all segments.
  const DType dtype = rows.values[0].dtype();
  ir::Node node = with_combiner(Op::reduce, rows.identities, combine);
  if (node.regions.empty()) rows.values[0] = rows.values[0].astype(accumulator_of(dtype));
  for (Tensor& x : rows.values) x = wrap(b.expand(value_of(settled(x)), 0, count));

  Tensors results;
  if (node.regions.empty() || commutative) {
    node.ints.push_back(std::ssize(shape) - 1);
    results = add_fold(std::move(node), rows, values_of(range));
  } else {
    results = reduce_in_order(std::move(node), rows, range);
  }
  results[0] = results[0].astype(dtype);
  for (Tensor& x : results) x = moveaxis(x, 0, rows.axis);
  return results;
}

Tensors traced_reduce(Rows rows, TupleCombiner combine, const Tensor& begin, const Tensor& end, bool commutative) {
  Tensors range;
  if (begin.defined() || end.defined()) {
    const Sizes own = sizes_of(rows.values[0]);
    const Tensor length = to_dim(own.back());
    range = {begin.defined() ? clip(as_index(begin), 0, length) : 0,
             end.defined() ? clip(as_index(end), 0, length) : length};
    const Sizes shape =
        broadcast_sizes("reduce", {ir::head(own, own.size() - 1), sizes_of(range[0]), sizes_of(range[1])},
                        [&] { return describe({rows.values[0], range[0], range[1]}); });
    for (Tensor& x : rows.values) x = broadcast_view("reduce", x, ir::joined(shape, {own.back()}));
    for (Tensor& bound : range)
      if (bound.rank() > 0) bound = broadcast_view("reduce", bound, shape);
  }
  ir::Node node = with_combiner(Op::reduce, rows.identities, combine);
  if (!node.regions.empty() && !commutative) return reduce_in_order(std::move(node), std::move(rows), range);
  return add_fold(std::move(node), rows, values_of(range));
}

/// A segmented scan. Each partial result carries a flag that says whether a segment starts within it, and if so the
/// combiner ignores what came before.
Tensors scan_segments(Rows rows, TupleCombiner combine, const Tensor& starts) {
  const size_t count = rows.values.size();
  rows.values.push_back(starts);
  rows.identities.push_back(zeros({}, bool_));
  const auto restarting = [&](const Tensors& a, const Tensors& b) {
    Tensors combined = combine(ir::head(a, count), ir::head(b, count));
    for (size_t i = 0; i < std::min(count, combined.size()); ++i) combined[i] = where(b.back(), b[i], combined[i]);
    combined.push_back(a.back() | b.back());
    return combined;
  };
  return ir::head(add_fold(with_combiner(Op::scan, rows.identities, restarting), rows), count);
}

Tensors traced_scan(Rows rows, TupleCombiner combine, const Tensor& begin, bool reverse) {
  const auto directed = [&](const Tensor& x) { return reverse ? flip(x, {-1}) : x; };
  Tensor starts;
  if (begin.defined()) {
    const Tensor spread = broadcast_view("scan", as_index(begin), sizes_of(moveaxis(rows.values[0], -1, rows.axis)));
    const Tensor bound = moveaxis(spread, rows.axis, -1), k = arange(bound.size(-1));
    starts = directed(reverse ? bound <= k + 1 : bound >= k);
  }
  for (Tensor& x : rows.values) x = directed(x);
  Tensors results = starts.defined() ? scan_segments(rows, combine, starts)
                                     : add_fold(with_combiner(Op::scan, rows.identities, combine), rows);
  for (Tensor& x : results) x = moveaxis(directed(x), -1, rows.axis);
  return results;
}

auto on_tuples(Combiner combine) {
  return [combine](const Tensors& a, const Tensors& b) { return Tensors{combine(a[0], b[0])}; };
}

bool has_complex(const Tensors& x) {
  return std::ranges::any_of(x, [](const Tensor& input) { return is_complex(input.dtype()); });
}

/// The derivative of a fold is built from those of its combiner by each real input, so a complex one becomes two.
Tensors fold_parts(const Tensors& x, const Tensors& identity, TupleCombiner combine, Location where,
                   FunctionRef<Tensors(const Tensors&, const Tensors&, TupleCombiner)> fold) {
  const CallSite at(where);
  const auto split = [&](const Tensors& wholes) {
    if (wholes.size() != x.size()) fail("a fold of {} inputs got {} values for them", x.size(), wholes.size());
    Tensors parts;
    for (size_t i = 0; i < x.size(); ++i) {
      parts.push_back(is_complex(x[i].dtype()) ? real(wholes[i]) : wholes[i]);
      if (is_complex(x[i].dtype())) parts.push_back(imag(wholes[i]));
    }
    return parts;
  };
  const auto whole = [&](const Tensors& parts) {
    Tensors wholes;
    for (auto next = parts.begin(); const Tensor& input : x) {
      wholes.push_back(is_complex(input.dtype()) ? make_complex(next[0], next[1]) : next[0]);
      next += is_complex(input.dtype()) ? 2 : 1;
    }
    return wholes;
  };
  const auto on_parts = [&](const Tensors& a, const Tensors& b) { return split(combine(whole(a), whole(b))); };
  return whole(fold(split(x), split(identity), on_parts));
}

}  // namespace

Tensors reduce(const Tensors& x, const Tensors& identity, TupleCombiner combine, const FoldOptions& options,
               Location where) {
  if (has_complex(x))
    return fold_parts(x, identity, combine, where,
                      [&](const Tensors& parts, const Tensors& starts, TupleCombiner on_parts) {
                        return reduce(parts, starts, on_parts, options, where);
                      });
  const CallingSite site(where);
  const auto body = [&](const Tensors& in) {
    Rows rows("reduce", ir::part(in, 3, x.size()), ir::tail(in, 3 + x.size()), options.axis);
    const auto combine_here = [&](const Tensors& a, const Tensors& b) { return site.call(combine, a, b); };
    const Tensor &begin = in[0], &end = in[1], &offsets = in[2];
    if (!offsets.defined()) return traced_reduce(std::move(rows), combine_here, begin, end, options.commutative);
    if (begin.defined() || end.defined()) fail("reduce takes either offsets, or a begin and an end");
    return reduce_segments(std::move(rows), combine_here, offsets, options.commutative);
  };
  return traced_call(ir::joined(ir::joined({options.begin, options.end, options.offsets}, x), identity), body, where);
}

Tensor segment_ids(const Operand& offsets, const Dim& length) {
  return fused("segment_ids", offsets.where, {offsets, length}, [](const Tensors& in) {
    const Size count = to_size(in[1]);
    return wrap(
        builder().add({Op::segment_ids, {i64, {count}}, {value_of(as_offsets("segment_ids", in[0], to_dim(count)))}}));
  });
}

Tensors scan(const Tensors& x, const Tensors& identity, TupleCombiner combine, const ScanOptions& options,
             Location where) {
  if (has_complex(x))
    return fold_parts(x, identity, combine, where,
                      [&](const Tensors& parts, const Tensors& starts, TupleCombiner on_parts) {
                        return scan(parts, starts, on_parts, options, where);
                      });
  const CallingSite site(where);
  const auto body = [&](const Tensors& in) {
    return traced_scan(
        {"scan", ir::part(in, 1, x.size()), ir::tail(in, 1 + x.size()), options.axis},
        [&](const Tensors& a, const Tensors& b) { return site.call(combine, a, b); }, in[0], options.reverse);
  };
  return traced_call(ir::joined(ir::joined({options.begin}, x), identity), body, where);
}

Tensor reduce(const Operand& x, const Scalar& identity, Combiner combine, const FoldOptions& options) {
  return reduce(Tensors{x}, {identity}, on_tuples(combine), options, x.where)[0];
}

Tensor scan(const Operand& x, const Scalar& identity, Combiner combine, const ScanOptions& options) {
  return scan(Tensors{x}, {identity}, on_tuples(combine), options, x.where)[0];
}

}  // namespace tfc
