#pragma once

// Many processes, each with one device. `mpirun` starts them; otherwise the world has one rank, and a collective gives
// back its operand.
//
// Every rank must call the same collectives in the same order, with the same dtypes and shapes. If they do not, or if
// one fails in a function that has collectives, all get an error, and that call changes no variable on any.
//
// Collectives work inside `jit`, also in loops, branches and `vmap`. A gradient is that of the sum over all ranks of
// what each differentiates.

#include <string>
#include <vector>

#include "tfc/elementwise.h"
#include "tfc/function_ref.h"
#include "tfc/variable.h"

namespace tfc::distributed {

/// Under a launcher, the first call of these or of a collective starts MPI, unless the host has.
int rank(Location where = Location::current());
int size(Location where = Location::current());

/// Makes the world the processes of a communicator: `use_communicator(MPI_Comm_c2f(comm))`. Call it before all else
/// here.
void use_communicator(int handle, Location where = Location::current());

struct ReduceOp {
  std::string op = "add";  ///< Or "mean", "min", "max" or "mul".
  /// For a list: tensors with lower numbers leave first. By default they leave from its end, as a backward pass gives
  /// them.
  std::vector<int64_t> order{};
};
/// Combines each element over the ranks.
Tensor all_reduce(const Operand& x, const ReduceOp& options = {});
/// Joins the ranks' tensors along axis 0. Scalars become a vector.
Tensor all_gather(const Operand& x);
/// This rank's share, along axis 0, of what `all_reduce` would give.
Tensor reduce_scatter(const Operand& x, const ReduceOp& options = {});

struct BroadcastOptions {
  int root = 0;
};
/// The root's x. The others' must have its dtype and shape.
Tensor broadcast(const Operand& x, const BroadcastOptions& options = {});

/// Cuts x along axis 0 into a share for each rank, and joins the shares that this rank gets.
Tensor all_to_all(const Operand& x);

struct ShiftOptions {
  bool periodic = true;  ///< Otherwise a rank that nobody sends to gets zeros.
};
/// Sends x to the rank `by` further on, and gives what the rank `by` further back has sent.
Tensor shift(const Operand& x, int by, const ShiftOptions& options = {});

// Lists travel in buckets of about 25 MB. Inside `jit`, each bucket starts as soon as its tensors are computed.
Tensors all_reduce(const Tensors& list, const ReduceOp& options = {}, Location where = Location::current());
Tensors all_gather(const Tensors& list, Location where = Location::current());
Tensors reduce_scatter(const Tensors& list, const ReduceOp& options = {}, Location where = Location::current());
Tensors broadcast(const Tensors& list, const BroadcastOptions& options = {}, Location where = Location::current());

/// Inside `jit`: a number that is larger the later the function first read the variable, and so the earlier its
/// gradient is complete.
int64_t first_read(const Variable& variable);

/// Outside `jit`: runs `work`, and waits until every rank has run its own. If one throws, all do. `name` says in errors
/// where a rank is.
void together(const std::string& name, FunctionRef<void()> work, Location where = Location::current());
/// Outside `jit`: waits until every rank is here.
void barrier(Location where = Location::current());

// Ahead of time, one object serves all ranks.

/// From now on, or until it is called with 1, `size()` is this, and code is compiled for that many ranks. They do not
/// exist, so `rank()` is an error, and so is running a collective.
void assume_size(int ranks, Location where = Location::current());
bool is_size_assumed();
/// `rank()` as a number, or with an assumed size as an i64 that the function reads when it runs.
Tensor rank_value(Location where = Location::current());
/// A number that differs between the processes of a job, and is 0 for the first, as random streams need. It starts no
/// MPI.
Tensor process_number();

}  // namespace tfc::distributed
