#pragma once

// compiler/emit writes Kernel IR: the code for one element, with its indices, masks and checks. Which thread asks for
// which element is left to schedule/. It may use cluster/ and the folders below that: autodiff/, transform/, ir/,
// shape/ and runtime/.
//
// The ElementEmitter gives any element of any tensor as code of a kernel. This is where fused code comes from: a value
// that has no buffer is computed on the spot from its operands' elements, once for each position, in the outermost loop
// that knows the position. For `y = exp(x) + bias`, with x of [n, 100]:
//
//   at(y, p)     ->     add(exp(load(x, p)), load(bias, p % 100))
//
// Its base class, the KernelWriter, has the indices and the accesses to memory.

#include <unordered_set>

#include "compiler/cluster/context.h"
#include "compiler/emit/held_tile.h"
#include "compiler/emit/kernel_writer.h"
#include "compiler/ir/affine_view.h"

namespace tfc::compiler {

class ElementEmitter : public KernelWriter {
 public:
  /// The kernel itself computes the ops in `own`, though they are realised.
  ElementEmitter(const Context& shared, int group_size, const Values& own = {});

  const Context& context;

  /// The element of `v` at a row-major position.
  Value at(Value v, const Size& position);
  /// An integer as a size, so that what is known about it can prove bounds.
  Size integer_at(Value v, const Size& position, bool may_wrap = false);
  /// Makes `at(v, position)` give `value` from here on, in the open region. That is how a schedule hands over what it
  /// has computed itself, such as a row's total.
  void provide(Value v, const Size& position, Value value);
  /// While `body` runs, a read of one of the kernel's own products gives what was provided for this element of `v`,
  /// whatever views lie between the two.
  void for_element(Value v, const Size& position, FunctionRef<void()> body);
  /// The buffer of a stored value, as an argument of the kernel.
  Buffer tensor(Value v);
  void check(Value op, const Point& at);
  /// Runs the body for one cell, and provides what it gives.
  void tabulate(Value op, const Size& cell);

  // The parts of a *fold*, which is a reduce or a scan.
  Values identities(Value fold);
  Values inputs(Value fold, const Size& position);
  Values combine(Value fold, const Values& earlier, const Values& later);
  /// The begin and end of a reduction's row.
  std::pair<Size, Size> range(Value reduce, const Size& row);
  Values select(Value condition, const Values& then, const Values& otherwise);
  /// `mask ? value : otherwise`. No select is needed for a load that has this mask already, if `otherwise` is 0.
  Value masked(Value mask, Value value, Value otherwise);

  /// The block of a gather's or scatter's table that one *pick*, a tuple of indices, leads to. An index out of range
  /// raises the op's check, except in the threads where `excused` holds.
  Point block(Value op, const Size& pick, Value excused = ir::no_value);
  /// The elements of each block.
  Size block_size(Value op) const;

  /// Runs a region as this thread's code. Each parameter and result is all its elements.
  std::vector<Values> run(const ir::Region& region, const std::vector<Values>& params);
  /// Starts a region whose values are asked for one by one, with its parameters read from these buffers.
  void enter(const ir::Region& region, const std::vector<Buffer>& vectors);
  /// Makes an integer in thread code stand for an index.
  void count_with(Value param, const Size& index);
  /// Makes the launch's `ref`s write to its results.
  void open_launch(Value launch);

  /// Changes which realised ops the kernel computes itself.
  void own(const Values& ops) { own_ = {ops.begin(), ops.end()}; }
  /// From here on the value is read from this tile, and not from its buffer.
  void hold(Value v, HeldTile tile) { tiles_.insert_or_assign(v, std::move(tile)); }

 private:
  struct Key {
    Value value;
    int instance;
    Size position;
    Value mask;  ///< The confining mask, outside which the value is not right.
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const {
      return ir::hash_combine(key.position.hash(), key.value + (int64_t{key.instance} << 32));
    }
  };
  /// One run of a region of the graph inside the kernel.
  struct Frame {
    int instance = 0;
    size_t depth = 1;
  };

  Frame frame_of(Value v) const;
  /// What was computed or provided for these threads, or no_value.
  Value recalled(Value v, const Size& position) const;
  /// What the schedule has provided for the element that is being asked for, or no_value.
  Value provided_for_request(Value v) const;
  /// Runs `body` as far out as `v` and `index` allow.
  void hoisted(Value v, const Size& index, FunctionRef<void()> body);
  Value compute(Value v, const Size& position);
  Value loaded(Value v, const Size& position);
  Value from_tile(Value v, const HeldTile& tile, const Size& position);
  Value operand(Value x, const Size& position) { return at(x, graph.rank(x) == 0 ? 0 : position); }
  Value elementwise(Value v, const Size& position);
  Value on_indices(const ir::Node& node, const Size& position);

  /// Selects `elements[position]`.
  Value among(const Values& elements, const Size& position);

  // views.cpp
  Size through_view(Value view, const Size& position);
  Value rolled(Value v, const Size& position);
  Value padded(Value v, const Size& position);
  Value concatenated(Value v, const Size& position);
  Value gathered(Value v, const Size& position);
  Value scattered(Value v, const Size& position);
  Value folded(Value v, const Size& position);
  Point locate(Value op, size_t first_index, const Size& pick, Value mask, Value excused);

  // threads.cpp
  Value tabulated(Value v, const Size& position);
  void run_node(Value v);
  void run_cond(Value v);
  void run_loop(Value v);
  void run_access(Value v);
  Values elements_of(Value v);
  Values flat_elements(const Values& tensors);
  void bind_elements(const Values& tensors, const Values& flat);

  // puts.cpp
  /// A `put` of one element that other threads may add to as well.
  struct SharedAdd {
    Buffer buffer;
    Point at;
    Value value;
    Value key;  ///< Lanes in which it is equal add to the same element.
    ir::Order order;
  };
  void run_put(Value v);
  void put_block(Value v, const Size& pick, const Size& first, int64_t count);
  Value key_of(Value put, const Size& pick, const Point& found);
  /// Writes the atomics for `pending_adds_` from index `first` on. Lanes with equal keys first sum their values, so
  /// that one atomic serves them all.
  void add_pending(size_t first);

  struct Request {
    Value value;
    Size position;
  };

  std::unordered_set<Value> own_;
  /// They wait for the end of their region, so that those with one key pool together.
  std::vector<SharedAdd> pending_adds_;
  std::optional<Request> request_;                 ///< The outermost call of `at` that is under way.
  std::unordered_map<Key, Value, KeyHash> known_;  ///< The elements that have been computed or provided.
  std::unordered_map<ir::RegionId, Frame> frames_;
  int instances_ = 0;
  ir::RegionId floor_ = 0;  ///< Nothing is hoisted out of this region, since a value was provided in it.
  std::unordered_map<Value, ir::AffineView> views_;
  std::unordered_map<Value, Values> elements_;  ///< Of values in thread code that are held as scalars.
  std::unordered_map<Value, Size> indices_;     ///< Of those that count something.
  std::unordered_map<Value, Buffer> buffers_;
  std::unordered_map<Value, HeldTile> tiles_;
  std::unordered_map<Key, Value, KeyHash> tile_loads_;  ///< By the position in the tile.
  Size groups_ = 1;                                     ///< Of a user's kernel.
};

}  // namespace tfc::compiler
