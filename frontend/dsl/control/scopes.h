#pragma once

// Turns assignments into SSA. A scope notes each outer variable when its body first touches it, and when it closes,
// those that changed become the results of a conditional or the carries of a loop.
//
//   if_(c, [&] { v.assign(x); });                     ->   v1 = cond(c) { yield x } else { yield v0 }
//   for_(n, [&](Tensor i) { v.assign(v + i); });      ->   v1 = loop(n, v0) { |i, v| yield v + i }
//
// The Graph has no jumps. So `break`, `continue` and a script's `return` set a flag, and all that follows them goes
// into a *continuation*: a branch that runs only if no flag is set.
//
//   if_(c, [&] { continue_(); });      ->   left = cond(c) { yield true } else { yield false }
//   v.assign(x);                            v1 = cond(!left) { yield x } else { yield v0 }

#include <unordered_map>

#include "frontend/dsl/trace/state.h"

namespace tfc::detail {

class Scopes {
 public:
  using CellRef = std::shared_ptr<Cell>;
  /// Gives the i64 number of the thread or slice that runs a body.
  using MemberIndex = FunctionRef<Tensor()>;
  using Advance = Tensor (*)(const Tensor&);

  /// The kernel, `tabulate` or combiner that is being traced.
  struct ThreadBody {
    bool is_kernel = false;
    bool unchecked = false;
    int group_size = 1;
    uint64_t birth = 0;  ///< That of its scope.
    ir::RegionId region = 0;
    struct Buffer {
      CellRef cell;
      Value ref;
      bool written;
    };
    std::vector<Buffer> buffers{};  ///< The outer variables that a kernel reads or writes.
  };

  Tensor read(const CellRef& cell);
  void write(const CellRef& cell, Tensor value);

  /// With `keep`, the conditional stays though its condition is known.
  void branch(Value condition, FunctionRef<void()> then, FunctionRef<void()> otherwise, bool keep = false);
  /// Runs at most `limit` rounds. `go` says whether there is a first, and after each round that no `break` has left,
  /// `goes_on` says whether there is another.
  void loop(Value limit, Value go, FunctionRef<void(Value round)> body, FunctionRef<Tensor()> goes_on);
  /// `leave(exit)` skips the rest of the body.
  void block(FunctionRef<void(size_t exit)> body);
  void leave(size_t exit);
  /// `break`, or with `round_only`, `continue`.
  void leave_loop(bool round_only);

  /// Traces one thread's program, whose results `body` gives. A combiner has no index.
  ir::RegionId thread(ThreadBody& thread, FunctionRef<Values()> body, std::optional<MemberIndex> index = {});
  /// Traces a function into a region that belongs to no op, for a transform to read. Returns the region, and the outer
  /// variables that the function assigns. Their new values follow the region's results, and they keep their old ones.
  std::pair<ir::RegionId, std::vector<CellRef>> function(FunctionRef<Values()> body, MemberIndex index);

  /// See `tfc::take_ticket`.
  Tensors take_ticket(const CellRef& state, Advance advance);

  /// What the variable holds at the start of a round, for each open loop that carries it.
  Values entries_of_open_loops(const Cell& cell) const;
  /// A birth for a cell that is outside all open control flow, but inside the innermost thread's or function's body.
  uint64_t birth_in_frame() const;
  ThreadBody* innermost_thread() const;
  ThreadBody* kernel() const;

 private:
  /// What a cell holds at one point of the trace.
  struct Contents {
    Tensor value;
    std::string fault;

    bool is(const Contents& other) const { return value.is(other.value) && fault == other.fault; }
  };
  /// An outer cell that a scope has read or written.
  struct Change {
    CellRef cell;
    Contents before;
    Tensor entry{};  ///< What a loop's round starts with.
    Contents after{};
  };
  /// How many tickets of `state` a thread or slice has taken.
  struct TicketCounter {
    CellRef state;
    Advance advance;
    CellRef count;
  };
  struct Scope {
    uint64_t birth;  ///< Cells with a lower one are from outside it.
    ir::RegionId region;
    bool is_loop = false;
    ThreadBody* thread = nullptr;
    Value has_not_left = ir::no_value;  ///< Only a continuation has this, as its condition.
    std::vector<Change> changes{};
    std::unordered_map<const Cell*, size_t> places{};  ///< Each cell's index in `changes`.
    std::optional<MemberIndex> member_index{};
    std::vector<TicketCounter> counters{};
  };
  /// The end of an open block, to which `leave` can jump. A loop has two: one after itself, and one after its round.
  struct Exit {
    CellRef left;  ///< The flag that says whether this path has jumped.
    bool ends_round;
    bool is_used = false;
  };
  class Unwinder;

  /// Notes the cell in each open scope that it is from outside of. In a loop it becomes a carry.
  void touch(const CellRef& cell, bool is_written);
  Scope& open(ir::Region::Kind kind);
  /// Closes the innermost scope, and gives its cells the values that they had before it.
  Scope close();
  /// Closes the continuations that are open beyond `depth` scopes.
  void close_continuations(size_t depth);
  /// Opens a continuation, if any path may have jumped.
  void open_continuation();
  void block(bool ends_round, FunctionRef<void(size_t exit)> body);
  /// Adds the `cond` for two closed scopes, and assigns its results to the cells that either has changed.
  void merge(Value condition, const Scope& then, const Scope& otherwise, bool keep);
  /// Takes, for a whole body that has just been closed, the tickets that its threads or slices have shared.
  void take_shared_tickets(const Scope& closed);
  /// A carry that enters as a plain number takes the type that the body gives it, as `total = 0` does once a tensor is
  /// added to it. Returns whether there were any, in which case the body must be traced again.
  bool promote_carries(Scope& scope);
  /// Adds the `loop` for a closed scope, and assigns its results to the cells that it changes.
  void finish_loop(Value limit, Value go, Value goes_on, Scope& scope);

  std::vector<Scope> scopes_;
  std::vector<Exit> exits_;
};

/// A cell for one result of a conditional. The number of results shows only inside the first branch, so the cell is
/// made there, and takes a `birth` from before the conditional in order to count as an outer variable.
Variable result_cell(uint64_t birth);

}  // namespace tfc::detail
