#pragma once

// A cluster is what one kernel computes, or one step of the host; a group is only ever a block of threads. Fusion
// makes, for each region that the host runs, a Block of clusters in the order in which they run.

#include "compiler/cluster/survey.h"

namespace tfc::compiler {

/// A realised op within its cluster.
struct Item {
  enum class Level : uint8_t {
    element,
    row,
    column,  ///< A reduction across the cluster's rows. Its survey goes through the elements in the cluster's order.
  };

  ir::Value op;
  Survey survey{};
  /// In a reduction, whether it runs for each element of a row or once for the row. Reductions count as the first.
  Level level = Level::element;
  /// How many passes over the row come before it.
  int phase = 0;
  /// After a chain, how many axes of the batch come after the rows in its own order, as in [batch, rows, heads, width].
  int axes_after_rows = 0;
};

inline constexpr int most_phases = 8;

struct Cluster;
using Block = std::vector<Cluster>;

struct Cluster {
  enum class Kind : uint8_t {
    host,  ///< Arithmetic on registers, a check of them, or the reading of a size.
    cond,
    loop,
    allocation,
    pointwise,
    reduction,
    scan,
    scatter,
    contraction,
    chain,  ///< Its columns are those of its first product, or 1.
    launch,
    foreach,
    collective,
    agreement,  ///< The ranks learn whether any has failed. It has no op.
  };

  Kind kind;
  std::vector<Item> items{};
  ir::Size rows = 1;
  ir::Size columns = 1;
  ir::Values reads{};       ///< Buffers from outside, apart from those in `overwrites`.
  ir::Values uses{};        ///< Host values and definitions of symbols.
  ir::Values overwrites{};  ///< The operands whose buffers become its results.
  ir::Values stores{};
  ir::Values shared_reads{};  ///< Those that a foreach reads for more than one purpose.
  std::vector<Block> blocks{};
  /// Why users of these values of its own did not join it.
  std::vector<std::pair<ir::Value, std::string>> refusals{};
  bool can_fail = false;
  bool needs_health = false;
  bool communicates = false;  ///< It is a collective, or control flow around one.

  /// A result may take an operand's buffer, so no element may be computed again once it is stored.
  bool may_work_in_place = false;

  ir::Value op() const { return items[0].op; }
  ir::Values ops() const;
  int phases() const;
  std::optional<ir::Size> nested_axis() const;
  /// Of one element.
  int64_t cost() const;
};

size_t scanned_axis(const ir::Graph& graph, ir::Value scan);
/// How far apart the elements of a scanned row are.
ir::Size elements_after_axis(const ir::Graph& graph, ir::Value scan);

/// Whether it is a reduction that the cluster's threads share out, and not one that each runs for its own element.
bool is_total(const ir::Graph& graph, const Cluster& cluster, const Item& item);
/// The reductions along the rows, or down the columns, of one phase or of all for -1.
ir::Values reductions_of(const ir::Graph& graph, const Cluster& cluster, int phase = -1,
                         Item::Level level = Item::Level::element);
/// A contraction has one, or two with the same left operand.
ir::Values products_of(const ir::Graph& graph, const Cluster& cluster);
bool has_range(const ir::Graph& graph, const Cluster& cluster);

/// Where a chain's row stands in the order of an item with so many `axes_after_rows`.
ir::Size row_in_order(const ir::Sizes& pair_shape, int axes_after_rows, const ir::Size& row);

/// The values that an op gives.
ir::Values values_of(const ir::Graph& graph, ir::Value op);

/// Those of its reads whose buffer `stored` may take, since each thread reads an element only before it writes that
/// one.
ir::Values donors_for(const ir::Graph& graph, const Cluster& cluster, ir::Value stored);

std::string to_string(const Context& context, const Block& block);

}  // namespace tfc::compiler
