#pragma once

// Writes one kernel, with indices as symbolic sizes. Their algebra removes the divisions that views would cost, and
// proves bounds. An index symbol stands for a value of the kernel. It knows the region that it was made in, so that
// work can move out of loops, and the threads in which its bounds hold, so that a position carries its own mask.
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

  Value argument(const KernelArgument& binding, const ir::Type& type);
  Buffer scratch(DType dtype, const Size& length, bool cleared = false);
  Buffer table(std::vector<KernelArgument> entries);
  /// Gives its first word.
  Value tensor_map(TensorMapArgument map);
  Buffer status(DType dtype);
  Value token() { return argument({KernelArgument::Kind::token}, {i64}); }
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
  /// For a value that is in [0, extent) in every thread.
  Size index(Value value, const Size& extent);
  /// For a size that is in [0, extent) in every thread that reaches the open region.
  Size index_here(const Size& size, const Size& extent);
  /// A symbol for a position that is too long to write out again.
  Size named(const Size& position, const Size& extent);
  /// Views that do not cancel name their position several times each, so a chain of them would double it at each link.
  static constexpr int64_t heaviest_position = 256;
  /// `found_at` is the position that data gave it for.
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

  /// In i32 if that is sure to hold it.
  Value number(const Size& size) { return number(size, fitting_type(size)); }
  /// Modulo the width of the dtype.
  Value number(const Size& size, DType dtype);
  Value less(const Size& low, const Size& high);
  Value equal(const Size& x, const Size& y);
  Value both(Value x, Value y);
  /// Whether each of the conditions that make up `part` is among those of `whole`.
  bool implies(Value whole, Value part, int depth = 0) const;
  Value mask_of(const Size& size);
  /// How many regions must be open for it to exist.
  size_t depth_of(const Size& size) const;
  bool is_index(int symbol) const { return symbols_.contains(symbol); }
  /// In terms of the index `origin` alone. Other indices become what they were made from, or if that is data, something
  /// that jumps about as the position of that data moves.
  Size traced_back(const Size& size, const Size& origin) const;

  /// False only if it is sure to be the same, and as valid, in all lanes of a subgroup.
  bool varies_by_lane(const Size& size);
  /// In terms of the indices in `origins`, up to a multiple of `lap`, wherever it is valid. Nothing if it depends on
  /// more.
  std::optional<Size> unwrapped(const Size& size, const ir::Sizes& origins, const Size& lap) const;

 protected:
  /// The algebra drops a mask symbol wherever it would drop a 0, as in a broadcast. So while this lives, the mask
  /// symbols of one position count as part of every other.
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
    Size lap = 0;                  ///< What may have been added to that.
    Size found_at = 0;
    bool is_mask = false;
  };
  struct Narrowing {
    Size extent;
    Value mask;
    bool is_tested;
    Point point;
    ir::RegionId region;
  };

  int new_symbol(Value value, Value mask, size_t depth, std::optional<Size> origin = {}, Size lap = 0);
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
  std::unordered_map<Size, Value, ir::SizeHash> numbers_[2];
  std::unordered_multimap<Size, Narrowing, ir::SizeHash> narrowings_;  ///< By index.
  std::unordered_map<Value, Size> unknowns_;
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
