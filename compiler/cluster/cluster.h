#pragma once

// compiler/cluster describes what one kernel computes, and leaves open which thread does what. It may use shape/, ir/,
// transform/, autodiff/, the headers about programs and targets in compiler/, and runtime/.
//
//   cluster.h          a cluster: the ops of one kernel, or one step of the host
//   context.h          the program, the target, and which values have buffers
//   survey.h           what one element of an op reads and computes
//   access_pattern.h   the same for a whole cluster, as strides along its axes, for the cost model
//
// For each region that the host runs, fusion makes a Block of clusters, in the order in which they run. The softmax
// `e = exp(x - max(x)); y = e / sum(e)` along the rows of [n, 100] can be one cluster of three items:
//
//   reduction [n, 100]     phase 0: max     phase 1: sum     phase 2: y     reads x; stores y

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
  /// In a reduction cluster, whether the op runs for each element of a row or once for the row. A reduction along the
  /// rows has the level `element`, since it visits every element.
  Level level = Level::element;
  /// How many passes over the row come before it.
  int phase = 0;
  /// For work on a chain's results: how many batch axes come after the rows in this op's own shape. That is 1 if the
  /// chain gives [batch, heads, rows, width], and the op has [batch, rows, heads, width].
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
  /// It has rows * columns elements. A reduction or scan runs along the columns; a pointwise cluster has one row.
  ir::Size rows = 1;
  ir::Size columns = 1;
  ir::Values reads{};       ///< Buffers from outside, apart from those in `overwrites`.
  ir::Values uses{};        ///< Host values and definitions of symbols.
  ir::Values overwrites{};  ///< The operands whose buffers become its results.
  ir::Values stores{};
  ir::Values shared_reads{};    ///< Those that a foreach reads for more than one purpose.
  std::vector<Block> blocks{};  ///< The branches of a cond, or the body of a loop.
  /// For `tfc explain`: values that it computes, each with the reason why a user of the value did not join it.
  std::vector<std::pair<ir::Value, std::string>> refusals{};
  bool can_fail = false;
  bool needs_health = false;  ///< It uses Op::healthy, so it must run after all earlier clusters that can fail.
  bool communicates = false;  ///< It is a collective, or control flow around one.

  /// A result may take an operand's buffer, so no element may be computed again once it is stored.
  bool may_work_in_place = false;

  /// The op that started the cluster.
  ir::Value op() const { return items[0].op; }
  ir::Values ops() const;
  int phases() const;
  /// The length of the reductions that are nested in its items, if it has any. See Placement::nested.
  std::optional<ir::Size> nested_axis() const;
  /// About how many instructions one element takes.
  int64_t cost() const;
};

size_t scanned_axis(const ir::Graph& graph, ir::Value scan);
/// How far apart the elements of a scanned row are.
ir::Size elements_after_axis(const ir::Graph& graph, ir::Value scan);

/// Whether the item is a reduction that the cluster's threads compute together. The opposite is a short reduction that
/// each thread runs for its own element.
bool is_total(const ir::Graph& graph, const Cluster& cluster, const Item& item);
/// The reductions of one phase, or of all phases for -1. Those along the rows have the level `element`, and those down
/// the columns the level `column`.
ir::Values reductions_of(const ir::Graph& graph, const Cluster& cluster, int phase = -1,
                         Item::Level level = Item::Level::element);
/// A contraction has one, or two with the same left operand.
ir::Values products_of(const ir::Graph& graph, const Cluster& cluster);
/// Whether its reductions visit only a range of each row.
bool has_range(const ir::Graph& graph, const Cluster& cluster);

/// Converts the number of a chain's row to its number in an item with this Item::axes_after_rows.
ir::Size row_in_order(const ir::Sizes& pair_shape, int axes_after_rows, const ir::Size& row);

/// The values that an op gives.
ir::Values values_of(const ir::Graph& graph, ir::Value op);

/// The buffers among the cluster's reads that `stored` may overwrite in place. That is safe where each thread reads
/// only the element that it then writes, as in `y = x + 1`, and not in `y = x.T`.
ir::Values donors_for(const ir::Graph& graph, const Cluster& cluster, ir::Value stored);

std::string to_string(const Context& context, const Block& block);

}  // namespace tfc::compiler
