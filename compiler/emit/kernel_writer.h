#pragma once

// Writes one kernel, with its indices as symbolic sizes. Their algebra removes the divisions that views would cost, and
// proves bounds, and `number` turns what is left into arithmetic.
//
// An *index symbol* stands for a value of the kernel, such as the thread's number or a loop's round. It records:
//
//   its region   so that work which does not depend on it can be hoisted out of that region
//   its mask     the threads in which its bounds hold, so that a position carries its own mask
//
// For example, `bounded(group * 256 + thread, n)` gives a symbol in [0, n), whose mask is `group * 256 + thread < n`.
// Any load at a position that is made from that symbol gets that mask.
//
// That holds for a constant index too. `bounded(thread, 1)` is not 0, which every thread could read, but a *mask
// symbol*: its value is 0, and its mask is `thread < 1`. No arithmetic is written for it.

#include <map>
#include <tuple>
#include <unordered_map>

#include "compiler/emit/launch.h"
#include "compiler/ir/builder.h"
#include "compiler/target.h"

namespace tfc::compiler {

/// An index, and the threads in which it is within its extent.
struct Point {
  ir::Size index;
  ir::Value mask;
};

struct Buffer {
  ir::Value value;
  ir::Size length;  ///< Negative where positions are not bounded by it.
  bool is_aligned = true;
};

class KernelWriter {
 public:
  using Size = ir::Size;
  using Value = ir::Value;
  using Values = ir::Values;

  KernelWriter(const ir::Graph& source, const TargetInfo& machine, int group_size);
  KernelWriter(const KernelWriter&) = delete;
  KernelWriter& operator=(const KernelWriter&) = delete;

  const ir::Graph& graph;
  const TargetInfo& target;

 private:
  Launch launch_;

 public:
  ir::Builder b;

  ir::Kernel& kernel() { return *launch_.kernel; }
  int lanes() const { return launch_.kernel->subgroup_size; }
  /// Cleans the kernel up. The writer is spent afterwards.
  Launch finish(const Size& groups, std::string schedule);

  // Arguments and memory.

  Value argument(const KernelArgument& wanted, const ir::Type& type);
  Buffer scratch(DType dtype, const Size& length, bool cleared = false);
  Buffer table(std::vector<KernelArgument> entries);
  /// Makes a tensor map an argument, and gives the first of its words.
  Value tensor_map(TensorMapArgument map);
  Buffer status(DType dtype);
  Value token() { return argument({KernelArgument::Kind::token}, {i64}); }
  /// In group memory or in the thread's own, as `op` is Op::group_buffer or Op::local_buffer.
  Buffer new_buffer(ir::Op op, DType dtype, int64_t length);

  /// A load without a mask happens wherever its position is valid.
  Value load(const Buffer& buffer, const Size& position, Value mask = ir::no_value, ir::Order order = ir::Order::plain);
  void store(const Buffer& buffer, const Point& at, Value value, ir::Order order = ir::Order::plain);
  Value atomic(const Buffer& buffer, const Point& at, ir::Atomic how, Value value, Value expected = ir::no_value,
               ir::Order order = ir::Order::relaxed);
  void prefetch(const Buffer& buffer, const Point& at, int64_t count);
  void barrier();
  Value shuffle(Value value, Value lane) { return b.add({ir::Op::shuffle, {b.dtype(value)}, {value, lane}}); }
  void fail(Value failed, Value check, Value first, Value second);

  // Indices.

  Size group(const Size& count);
  Size thread();
  /// An index symbol for a value that is in [0, extent) in every thread.
  Size index(Value value, const Size& extent);
  /// An index symbol for a size that is in [0, extent) in every thread that reaches the open region.
  Size index_here(const Size& size, const Size& extent);
  /// A symbol for a position that is too long to write out again.
  Size named(const Size& position, const Size& extent);
  /// The Size::weight past which a position gets a symbol. A view that does not cancel uses its position several times,
  /// so a chain of such views would double the expression at each link.
  static constexpr int64_t heaviest_position = 256;
  /// A symbol for an integer that comes from data. `found_at` is the position that it was loaded or computed for.
  Size symbol(Value value, ir::Range range, const Size& found_at = 0);
  /// Makes a symbol of the graph stand for a value of the kernel.
  void bind(const Size& symbol, Value value);
  /// Tests `index` against its extent, unless that is provable.
  Point bounded(const Size& index, const Size& extent, Value mask = ir::no_value) {
    return carrying_mask(index, narrowed(index, extent, mask, true));
  }
  /// Takes `index` to be within its extent wherever the mask holds.
  Point trusted(const Size& index, const Size& extent, Value mask = ir::no_value) {
    return carrying_mask(index, narrowed(index, extent, mask, false));
  }
  /// The same point, but nothing is loaded or checked for it where its mask is false, nor outside the open region.
  Point confined(const Point& point);
  /// Counts a negative index from the end.
  Size wrapped(const Size& index, const Size& extent);
  /// `body` takes the round and the carries, and gives the next carries.
  Values repeat(const Size& count, const Values& carries, FunctionRef<Values(const Size&, const Values&)> body,
                int unroll = 0);

  /// The size as a value of the kernel, in i32 if that is sure to hold it.
  Value number(const Size& size) { return number(size, fitting_type(size)); }
  /// Modulo the width of the dtype.
  Value number(const Size& size, DType dtype);
  Value less(const Size& low, const Size& high);
  Value equal(const Size& x, const Size& y);
  /// The conjunction of two masks, where no_value stands for true. The result is never no_value.
  Value both(Value x, Value y);
  /// Whether each of the conditions that make up `part` is among those of `whole`.
  bool implies(Value whole, Value part, int depth = 0) const;
  Value mask_of(const Size& size);
  /// How many regions must be open for it to exist.
  size_t depth_of(const Size& size) const;
  bool is_index(int symbol) const { return symbols_.contains(symbol); }
  /// Rewrites a size in terms of the index `origin` alone, for estimates. Each other index becomes what it was made
  /// from. One that comes from data becomes a large multiple of the position of that data.
  Size traced_back(const Size& size, const Size& origin) const;

  /// False only if it is sure to be the same, and as valid, in all lanes of a subgroup.
  bool varies_by_lane(const Size& size);
  /// Rewrites a size in terms of the indices in `origins`, undoing `bounded` and `wrapped`. The result is right up to a
  /// multiple of `period`, wherever the size is valid. Nothing if the size depends on other indices too.
  std::optional<Size> unwrapped(const Size& size, const ir::Sizes& origins, const Size& period) const;

 protected:
  /// The algebra drops a mask symbol wherever it would drop a 0, as in a broadcast, and its mask would be lost. So
  /// while a Confinement lives, the masks of the given position's mask symbols apply to every access.
  class Confinement {
   public:
    Confinement(KernelWriter& writer, const Size& given);
    ~Confinement();
    Confinement(const Confinement&) = delete;
    Confinement& operator=(const Confinement&) = delete;

    const Size position;  ///< The given one without its mask symbols.

   private:
    KernelWriter& writer_;
    Value outer_mask_;
    size_t outer_depth_;
  };

  /// The threads that the living Confinements leave, or no_value for all.
  Value confining_mask() const { return confining_mask_; }
  bool is_confined_to_none() const;
  Size without_mask_symbols(const Size& size) const;
  /// As `bounded` or `trusted`, but only an index that varies carries the mask.
  Point narrowed(const Size& index, const Size& extent, Value mask, bool is_tested);

 private:
  struct IndexSymbol {
    Value value;
    Value mask;
    size_t depth;
    ir::RegionId region;
    std::optional<Size> origin{};  ///< What it was made from, unless that is data.
    Size period = 0;               ///< What `wrapped` may have added to that.
    Size found_at = 0;             ///< See `symbol`.
    bool is_mask = false;
  };
  /// An earlier result of `narrowed`.
  struct Narrowing {
    Size extent;
    Value mask;
    bool is_tested;
    Point point;
    ir::RegionId region;
  };

  int new_symbol(Value value, Value mask, size_t depth, std::optional<Size> origin = {}, Size period = 0);
  Size new_mask_symbol(Value mask);
  Point carrying_mask(const Size& index, const Point& point);
  bool has_mask_symbol(const Size& size) const;
  bool has_index(const Size& size) const;
  Size traced_back(const Size& size, const Size& origin, std::unordered_map<int, Size>& traced) const;
  static DType fitting_type(const Size& size);
  Value of_atom(const ir::Atom& atom);
  Value quotient(const Size& dividend, const Size& divisor, DType dtype);
  Value access(ir::Op op, ir::Type type, const Buffer& buffer, const Point& at, const Values& operands, ir::Order order,
               int64_t detail = -1);

  int next_symbol_;
  std::unordered_map<int, IndexSymbol> symbols_;
  std::unordered_map<Size, Value, ir::SizeHash> numbers_[2];           ///< Results of `number`, in i32 and in i64.
  std::unordered_multimap<Size, Narrowing, ir::SizeHash> narrowings_;  ///< By index.
  std::unordered_map<Value, Size> unknowns_;                           ///< Results of `symbol`.
  /// By the index's hash, the wrapped value and its mask.
  std::map<std::tuple<uint64_t, Value, Value>, Size> wrappings_;
  bool has_mask_symbols_ = false;  ///< Most kernels have none, and need not search their positions for them.
  Value confining_mask_ = ir::no_value;
  size_t confining_depth_ = 1;
  std::optional<Size> thread_;
};

/// An elementwise op of the graph, in ops that back ends have.
ir::Value lower_elementwise(ir::Builder& builder, ir::Op op, DType result, ir::Values operands);

}  // namespace tfc::compiler
