#pragma once

// A cluster's axes, and each access as a map from them. For `sum(x * w, axis=1)`, with x of [n, 100] and w of [100]:
//
//   axes    100 (reduced), n          innermost first
//   x       strides 1, 100
//   w       strides 1, 0
//
// A view that takes the index apart adds axes. Numbers are those at the typical sizes: they guide choices, and prove
// nothing.

#include <array>

#include "compiler/cluster/cluster.h"

namespace tfc::compiler {

inline constexpr size_t most_axes = 8;
/// The widest load or store of a GPU's thread.
inline constexpr int widest_access_bytes = 16;
/// One bit for each pass along a row.
using Phases = uint32_t;

struct Axis {
  ir::Size unit;  ///< How many of the cluster's elements one step along it passes.
  double step;    ///< The same as a number.
  double extent;
  bool is_reduced;
};

/// A load or store that happens for each element of the cluster.
struct MemoryAccess {
  ir::Value buffer;
  int element_bytes;
  double buffer_bytes;
  std::array<double, most_axes> strides;  ///< In elements, without their signs.
  int64_t offset;                         ///< The position that the cluster's first element accesses.
  double repeats;                         ///< How often it happens for one element.
  Phases phases;
  bool is_store;
  bool is_indirect;                    ///< Data decide its position.
  bool is_dense;                       ///< It is at the element's own position.
  ir::Value transpose = ir::no_value;  ///< See Survey::Read.
  int width = 1;                       ///< How many neighbours it takes, such as a pixel's three colours.
  bool is_picked = false;              ///< See Survey::Read.
};

/// Arithmetic that varies along the same axes. Elements that differ only along others share it.
struct Arithmetic {
  uint32_t axes;  ///< A bit for each.
  Phases phases;
  double instructions;
};

class AccessPattern {
 public:
  AccessPattern(const Context& context, const Cluster& cluster);

  std::vector<Axis> axes;
  std::vector<MemoryAccess> accesses;
  std::vector<Arithmetic> arithmetic;
  double rows, columns;
  double visited_columns;  ///< Fewer than `columns` where rows have ranges.
  bool has_long_index;     ///< Whether the elements may be too many to count in 32 bits.
  /// Where a reduction's rows make up several axes, the length of the innermost that is not short. For results of
  /// [n, 500], the rows come in n *runs* of 500.
  std::optional<ir::Size> row_run;
  /// What happens once for each row: its instructions, its bytes, and whether it loads.
  double row_instructions = 0, row_bytes = 0;
  bool row_loads = false;

  /// A size at the symbols' typical values. Those are made odd, so that the number looks no better aligned than the
  /// size is known to be.
  double number(const ir::Size& size) const { return static_cast<double>(evaluate(size, 0)); }
  /// The lengths, up to `longest`, of the axes whose step is `unit`, such as 3 for an image's colours. One thread can
  /// take such an axis whole.
  std::vector<int> short_axes(const ir::Size& unit, int longest) const;
  /// The length of the innermost axis that is not short, among `total` steps of `unit` elements. Only axes that some
  /// view recovers from the index by a division count: for `x + bias` with x of [n, 100] it is 100, and `x + 1` has
  /// none.
  std::optional<ir::Size> inner_axis(const ir::Size& total, const ir::Size& unit = 1) const;
  /// The code size of one element, in instructions.
  int64_t code() const { return code_; }
  /// Equal for clusters that look alike to a schedule, at about the same sizes.
  std::string signature() const;

 private:
  int64_t evaluate(const ir::Size& size, int64_t index) const;
  void find_axes(const ir::Sizes& boundaries, const ir::Size& domain);
  void add_reads(const Survey& survey, Phases phase);
  void join_neighbours();
  void add_work(const std::vector<std::pair<const Survey*, Phases>>& surveys);
  void add_store(ir::Value v, Phases phase, double elements);
  void add_row_item(const Cluster& cluster, const Item& item);
  void follow_ranges(const ir::Size& start);
  std::array<double, most_axes> strides_of(const ir::Size& position) const;

  const ir::Graph& graph_;
  ir::Sizes divisors_;
  int64_t code_ = 0;
};

/// The least power of two that is at least `value`, within the bounds.
int power_of_two(int64_t value, int low, int high);

}  // namespace tfc::compiler
