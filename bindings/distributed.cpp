#include "tfc/distributed.h"

#include "bindings/groups.h"
#include "frontend/script/values/nest.h"

namespace tfc::script {
namespace {

/// Runs one collective on all tensors of a nest at once.
Value on_leaves(const Value& nest, FunctionRef<Tensors(const Tensors&)> collective) {
  return unflatten(nest, collective(flatten(nest, all_leaves)), all_leaves);
}

const Binding distributed_functions[] = {
    {"rank() -> int", "This process's number, from 0. It is 0 unless an MPI launcher has started the process.",
     []() -> Value { return distributed::rank_value(); }},
    {"size()", "How many processes there are.", []() { return distributed::size(); }},
    {"all_reduce(x: Nest, op=\"add\") -> Nest",
     R"(Combines each element over the ranks. op may also be "mean", "min", "max" or "mul".)",
     [](const Value& x, const std::string& op) {
       return on_leaves(x, [&](const Tensors& leaves) { return distributed::all_reduce(leaves, {op}); });
     }},
    {"all_gather(x: Nest) -> Nest", "Joins the ranks' tensors along axis 0. Scalars become a vector.",
     [](const Value& x) {
       return on_leaves(x, [](const Tensors& leaves) { return distributed::all_gather(leaves); });
     }},
    {"reduce_scatter(x: Nest, op=\"add\") -> Nest", "This rank's share, along axis 0, of what all_reduce would give.",
     [](const Value& x, const std::string& op) {
       return on_leaves(x, [&](const Tensors& leaves) { return distributed::reduce_scatter(leaves, {op}); });
     }},
    {"broadcast(x: Nest, root=0) -> Nest", "The root's x. The others' must have its dtypes and shapes.",
     [](const Value& x, int root) {
       return on_leaves(x, [&](const Tensors& leaves) { return distributed::broadcast(leaves, {root}); });
     }},
    {"all_to_all(x)", "Cuts x along axis 0 into a share for each rank, and joins the shares that this rank gets.",
     [](const Tensor& x) { return distributed::all_to_all(x); }},
    {"shift(x, by, periodic=True)",
     "Sends x to the rank `by` further on, and gives what arrives. Unless it is periodic, the ends get zeros.",
     [](const Tensor& x, int by, bool periodic) { return distributed::shift(x, by, {periodic}); }},
    {"barrier()", "Outside jit: waits until every rank is here.", []() { distributed::barrier(); }},
    {"assume_size(ranks)", "Has code compiled ahead of time for this many ranks, as `tfc compile --ranks` does.",
     [](int ranks) { distributed::assume_size(ranks); }},
};

}  // namespace

void add_distributed(Library& library) { library.add_namespace("distributed", distributed_functions); }

}  // namespace tfc::script
