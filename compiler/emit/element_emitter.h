#pragma once

// Gives any element of any tensor as code of a kernel. This is where fusion happens: a value that has no buffer is
// computed on the spot from its operands' elements, once for each position, in the outermost loop that knows the
// position.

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

  /// Positions are row-major.
  Value at(Value v, const Size& position);
  /// An integer as a size, so that what is known about it can prove bounds.
  Size integer_at(Value v, const Size& position, bool may_wrap = false);
  /// Settles what `at` gives from here on, in this region.
  void provide(Value v, const Size& position, Value value);
  /// While `body` runs, the kernel's own products are taken at this element of `v`, whatever views lead to them.
  void for_element(Value v, const Size& position, FunctionRef<void()> body);
  Buffer tensor(Value v);
  void check(Value op, const Point& at);
  /// Runs the body for one cell, and provides what it gives.
  void tabulate(Value op, const Size& cell);

  /// Of a reduce or scan.
  Values identities(Value fold);
  Values inputs(Value fold, const Size& position);
  Values combine(Value fold, const Values& earlier, const Values& later);
  /// The begin and end of a reduction's row.
  std::pair<Size, Size> range(Value reduce, const Size& row);
  Values select(Value condition, const Values& then, const Values& otherwise);
  /// A select, unless the value is a load that has this mask already.
  Value masked(Value mask, Value value, Value otherwise);

  /// The block of a gather's or scatter's first operand that one pick leads to. Raises the op's check, unless
  /// `excused`.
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
    Value mask;  ///< The confining one, outside which the value is not right.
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
  /// Makes the adds from that one on, after the lanes have pooled their values.
  void add_pending(size_t first);

  struct Request {
    Value value;
    Size position;
  };

  std::unordered_set<Value> own_;
  std::vector<SharedAdd>
      pending_adds_;  ///< They wait for the end of their region, so that those with one key pool together.
  std::optional<Request> request_;  ///< The outermost call of `at` that is under way.
  std::unordered_map<Key, Value, KeyHash> known_;
  std::unordered_map<ir::RegionId, Frame> frames_;
  int instances_ = 0;
  ir::RegionId floor_ = 0;  ///< Nothing moves out of it, since something was provided there.
  std::unordered_map<Value, ir::AffineView> views_;
  std::unordered_map<Value, Values> elements_;  ///< Of values in thread code that are held as scalars.
  std::unordered_map<Value, Size> indices_;     ///< Of those that count something.
  std::unordered_map<Value, Buffer> buffers_;
  std::unordered_map<Value, HeldTile> tiles_;
  std::unordered_map<Key, Value, KeyHash> tile_loads_;  ///< By the position in the tile.
  Size groups_ = 1;                                     ///< Of a user's kernel.
};

}  // namespace tfc::compiler
