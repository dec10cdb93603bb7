// The Graph's collectives add floats and integers, and take the least or greatest of integers. The rest is made of
// those.

#include <algorithm>
#include <numeric>

#include "compiler/ir/collective_op.h"
#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/dsl.h"

namespace tfc::distributed {
namespace {

using namespace detail;
using Kind = rt::CollectiveKind;

/// Large enough to keep a network at its full rate, and small enough that a model has many.
constexpr int usual_bucket_bytes = 25 << 20;

/// For each tensor of a list, how early it is ready; see ReduceOp::order.
using Order = std::vector<int64_t>;

/// Groups the list's indices into *buckets*, each of which travels as one collective and has one dtype. All ranks must
/// group alike, so nothing here looks at how a rank has computed the tensors.
std::vector<std::vector<size_t>> buckets_of(const ir::Graph& graph, const Values& list, const Order& given) {
  if (!given.empty() && given.size() != list.size())
    fail("a list of {} tensors needs as many numbers for its order, but got {}", list.size(), given.size());
  std::vector<size_t> order(list.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (!given.empty()) std::ranges::sort(order, {}, [&](size_t i) { return std::pair(given[i], i); });

  struct Filling {
    std::vector<size_t> members;
    int64_t bytes = 0;
  };
  const int64_t full = tuned("bucket_bytes", usual_bucket_bytes);
  std::vector<std::vector<size_t>> buckets;
  std::map<DType, Filling> open;
  for (const size_t i : order) {
    Filling& bucket = open[graph.dtype(list[i])];
    bucket.members.push_back(i);
    bucket.bytes += graph.typical(graph.type(list[i]).numel()) * size_of(graph.dtype(list[i]));
    if (bucket.bytes >= full) buckets.push_back(std::exchange(bucket, {}).members);
  }
  for (const auto& [dtype, bucket] : open)
    if (!bucket.members.empty()) buckets.push_back(bucket.members);
  for (std::vector<size_t>& members : buckets) std::ranges::sort(members);
  return buckets;
}

/// Adds a collective op for each bucket of the list.
Tensors exchange(Kind kind, const Tensors& list, rt::Reduction reduction = rt::Reduction::add, int peer = 0,
                 const Order& order = {}) {
  ir::Builder& b = builder();
  const Values operands = values_of(list);
  Tensors results(list.size());
  for (const std::vector<size_t>& members : buckets_of(b.graph(), operands, order)) {
    rt::CollectiveForm form{kind, reduction, peer, size()};
    Values bucket;
    for (const size_t i : members) {
      bucket.push_back(operands[i]);
      // Ranks compare the tag. So one that has other tensors in this bucket gets an error, and does not silently
      // combine different tensors of equal shape.
      form.tag = static_cast<int64_t>(ir::hash_combine(form.tag, i) >> 33);
    }
    const Values received = ir::add_collective(b, form, bucket, Trace::current()->collectives++);
    for (size_t k = 0; k < members.size(); ++k) results[members[k]] = wrap(received[k]);
  }
  return results;
}

Tensors each_of(Tensors list, FunctionRef<Tensor(const Tensor&)> change) {
  for (Tensor& x : list) x = change(x);
  return list;
}

/// [N * n, ...] as [N, n, ...], for N ranks.
Tensor as_stack(const char* name, const Tensor& x) {
  const auto refusal = [&] {
    return fmt::format("{} cuts axis 0 into a share for each of {} ranks, but got {}", name, size(), describe(x));
  };
  if (x.rank() == 0) fail("{}", refusal());
  const Sizes shape = sizes_of(x);
  require(mod(shape[0], size()), Relation::equal, 0, refusal);
  return reshape_view(x, ir::joined<Size>({size(), floor_div(shape[0], size())}, ir::tail(shape, 1)));
}

/// The reverse. A stack of scalars stays a vector.
Tensor joined_stack(const Tensor& x) {
  const Sizes shape = sizes_of(x);
  return x.rank() < 2 ? x : reshape_view(x, ir::joined<Size>({shape[0] * shape[1]}, ir::tail(shape, 2)));
}

/// A dtype that the transport can reduce. NCCL has no 16-bit integers, and MPI no 16-bit floats.
DType reducible(DType dtype) {
  if (dtype == bool_) return u8;
  if (dtype == i16 || dtype == u16) return i32;
  return is_half(dtype) && target().kind != Target::Kind::gpu ? f32 : dtype;
}

Tensors reduced(Kind kind, const Tensors& list, rt::Reduction reduction, const Order& order = {}) {
  Tensors totals = exchange(kind, each_of(list, [](const Tensor& x) { return x.astype(reducible(x.dtype())); }),
                            reduction, 0, order);
  for (size_t i = 0; i < list.size(); ++i) totals[i] = totals[i].astype(list[i].dtype());
  return totals;
}

/// Turns the bits of floats into integers that compare as the floats do. It is its own inverse.
Tensor reordered(const Tensor& bits) {
  const bool is_wide = bits.dtype() == i64;
  return where(bits < 0, bits ^ (is_wide ? INT64_MAX : INT32_MAX), bits);
}

/// The maximum over the ranks. It compares integers, so that a NaN wins as it does in `maximum`.
Tensor greatest_float(const Tensor& x) {
  const DType wide = accumulator_of(x.dtype()), integer = wide == f64 ? i64 : i32;
  const Tensor key = where(isnan(x), wide == f64 ? INT64_MAX : INT32_MAX, reordered(bitcast(x.astype(wide), integer)));
  return bitcast(reordered(reduced(Kind::all_reduce, {key}, rt::Reduction::max)[0]), wide).astype(x.dtype());
}

/// The ranks that tie share the gradient, as the entries of `max` do.
Tensor differentiable_greatest(const Tensor& x) {
  const auto tangent = [](const Tensors& in, const Tensors& out, const Tensors& tangents) {
    const Tensor wins = in[0] == out[0] || isnan(in[0]);
    const Tensor ties = reduced(Kind::all_reduce, {wins.astype(i32)}, rt::Reduction::add)[0];
    const Tensor share = where(wins, tangents[0] / ties.astype(in[0].dtype()), 0);
    return reduced(Kind::all_reduce, {share}, rt::Reduction::add);
  };
  return custom_jvp([](const Tensors& in) { return Tensors{greatest_float(in[0])}; }, tangent, {x})[0];
}

Tensor extreme(const Tensor& x, bool is_greatest) {
  if (is_float(x.dtype())) return is_greatest ? differentiable_greatest(x) : -differentiable_greatest(-x);
  return reduced(Kind::all_reduce, {x}, is_greatest ? rt::Reduction::max : rt::Reduction::min)[0];
}

/// What is combined, in the dtype of the result. The terms of a mean of f16 are divided first, so that it cannot
/// overflow.
Tensor term_of(const Tensor& x, const std::string& op) {
  if (op == "mean") {
    if (x.dtype() == f16) return x / size();
    return is_inexact(x.dtype()) ? x : x.astype(default_float());
  }
  return x.dtype() == bool_ && (op == "add" || op == "mul") ? x.astype(i64) : x;
}

/// For "add" and "mean".
Tensors summed(Kind kind, const Tensors& terms, const ReduceOp& options) {
  const std::string& op = options.op;
  return each_of(reduced(kind, terms, rt::Reduction::add, options.order),
                 [&](const Tensor& sum) { return op == "mean" && sum.dtype() != f16 ? sum / size() : sum; });
}

void check_op(const char* name, const std::string& op, const Tensors& list) {
  if (op != "add" && op != "mean" && op != "min" && op != "max" && op != "mul")
    fail(R"({} combines with "add", "mean", "min", "max" or "mul", but got "{}")", name, op);
  for (const Tensor& x : list)
    if (is_complex(x.dtype()) && (op == "min" || op == "max")) fail("complex numbers have no {}", op);
}

Tensors combined(const Tensors& terms, const ReduceOp& options) {
  const std::string& op = options.op;
  if (op == "add" || op == "mean") return summed(Kind::all_reduce, terms, options);
  if (op != "mul") return each_of(terms, [&](const Tensor& x) { return extreme(x, op == "max"); });
  return each_of(exchange(Kind::all_gather, terms),
                 [](const Tensor& all) { return prod(all, {.axis = 0}).astype(all.dtype()); });
}

/// `fused_many` for a collective. The number of ranks joins the key, and plain numbers become tensors.
Tensors collective(Key key, Location where, const Tensors& list, FunctionRef<Tensors(const Tensors&)> body) {
  const CallSite at(where);
  key.add(size());
  return fused_many(key, where, list,
                    [&](const Tensors& in) { return body(each_of(in, [](const Tensor& x) { return settled(x); })); });
}

Key key_of(const char* name, const ReduceOp& options) {
  Key key{name, options.op};
  for (const int64_t place : options.order) key.add(place);
  return key;
}

}  // namespace

Tensors all_reduce(const Tensors& list, const ReduceOp& options, Location where) {
  return collective(key_of("all_reduce", options), where, list, [&](const Tensors& in) {
    check_op("all_reduce", options.op, in);
    const Tensors terms = each_of(in, [&](const Tensor& x) { return term_of(x, options.op); });
    return size() == 1 ? terms : combined(terms, options);
  });
}

Tensors all_gather(const Tensors& list, Location where) {
  return collective(Key("all_gather"), where, list, [](const Tensors& in) {
    if (size() == 1) return each_of(in, [](const Tensor& x) { return x.rank() == 0 ? expand_dims(x, 0) : x; });
    return each_of(exchange(Kind::all_gather, in), joined_stack);
  });
}

Tensors reduce_scatter(const Tensors& list, const ReduceOp& options, Location where) {
  return collective(key_of("reduce_scatter", options), where, list, [&](const Tensors& in) {
    const std::string& op = options.op;
    check_op("reduce_scatter", op, in);
    const Tensors stacks = each_of(in, [&](const Tensor& x) { return as_stack("reduce_scatter", term_of(x, op)); });
    if (size() == 1) return each_of(stacks, joined_stack);
    if (op == "add" || op == "mean") return summed(Kind::reduce_scatter, stacks, options);
    return each_of(exchange(Kind::all_to_all, stacks), [&](const Tensor& all) {
      const ReduceOptions ranks{.axis = 0};
      if (op == "mul") return prod(all, ranks).astype(all.dtype());
      return op == "min" ? min(all, ranks) : max(all, ranks);
    });
  });
}

Tensors broadcast(const Tensors& list, const BroadcastOptions& options, Location where) {
  return collective({"broadcast", options.root}, where, list, [&](const Tensors& in) {
    if (options.root < 0 || options.root >= size())
      fail("the root of a broadcast must be from 0 to {}, but is {}", size() - 1, options.root);
    return size() == 1 ? in : exchange(Kind::broadcast, in, rt::Reduction::add, options.root);
  });
}

Tensor all_reduce(const Operand& x, const ReduceOp& options) { return all_reduce(Tensors{x}, options, x.where)[0]; }

Tensor all_gather(const Operand& x) { return all_gather(Tensors{x}, x.where)[0]; }

Tensor reduce_scatter(const Operand& x, const ReduceOp& options) {
  return reduce_scatter(Tensors{x}, options, x.where)[0];
}

Tensor broadcast(const Operand& x, const BroadcastOptions& options) {
  return broadcast(Tensors{x}, options, x.where)[0];
}

Tensor all_to_all(const Operand& x) {
  return collective(Key("all_to_all"), x.where, {x}, [](const Tensors& in) {
    const Tensors stack{as_stack("all_to_all", in[0])};
    return each_of(size() == 1 ? stack : exchange(Kind::all_to_all, stack), joined_stack);
  })[0];
}

Tensor shift(const Operand& x, int by, const ShiftOptions& options) {
  return collective({"shift", by, options.periodic}, x.where, {x}, [&](const Tensors& in) {
    const int64_t distance = by;
    if (options.periodic ? distance % size() == 0 : distance == 0) return in;
    if (!options.periodic && std::abs(distance) >= size()) return Tensors{zeros_like(in[0])};
    return exchange(options.periodic ? Kind::rotate : Kind::shift, in, rt::Reduction::add, by % size());
  })[0];
}

}  // namespace tfc::distributed
