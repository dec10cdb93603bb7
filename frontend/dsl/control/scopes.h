#pragma once

// Turns assignments into SSA. A scope notes each outer variable when its body first touches it, and when it closes,
// those that changed become the results of a conditional or the carries of a loop.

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
    uint64_t birth = 0;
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
  /// After each round that no `break` has left, `goes_on` says whether there is another.
  void loop(Value limit, Value go, FunctionRef<void(Value round)> body, FunctionRef<Tensor()> goes_on);
  /// `leave(exit)` skips the rest of the body.
  void block(FunctionRef<void(size_t exit)> body);
  void leave(size_t exit);
  /// `break` or `continue`.
  void leave_loop(bool round_only);

  /// Traces one thread's program, whose results `body` gives. A combiner has no index.
  ir::RegionId thread(ThreadBody& thread, FunctionRef<Values()> body, std::optional<MemberIndex> index = {});
  /// Traces a function into a region that belongs to no op, for a transform to read. The new values of the variables
  /// that it assigns follow its results, and those variables come back as they were before.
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
  struct Contents {
    Tensor value;
    std::string fault;

    bool is(const Contents& other) const { return value.is(other.value) && fault == other.fault; }
  };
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
    uint64_t birth;
    ir::RegionId region;
    bool is_loop = false;
    ThreadBody* thread = nullptr;
    Value guard = ir::no_value;  ///< The condition of a scope that holds what follows a `leave`.
    std::vector<Change> changes{};
    std::unordered_map<const Cell*, size_t> places{};
    std::optional<MemberIndex> member_index{};
    std::vector<TicketCounter> counters{};
  };
  struct Exit {
    CellRef left;
    bool ends_round;
    bool is_used = false;
  };
  class Unwinder;

  void touch(const CellRef& cell, bool is_written);
  Scope& open(ir::Region::Kind kind);
  Scope close();
  void close_guards(size_t depth);
  void guard_the_rest();
  void block(bool ends_round, FunctionRef<void(size_t exit)> body);
  void merge(Value condition, const Scope& then, const Scope& otherwise, bool keep);
  /// Takes, for a whole body that has just been closed, the tickets that its members have shared.
  void settle_tickets(const Scope& closed);
  bool settle_carries(Scope& scope);
  void finish_loop(Value limit, Value go, Value goes_on, Scope& scope);

  std::vector<Scope> scopes_;
  std::vector<Exit> exits_;
};

}  // namespace tfc::detail
