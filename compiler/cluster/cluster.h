#pragma once

// A cluster is what one kernel computes, or one step of the host; a group is only ever a block of threads. Fusion
// makes, for each region that the host runs, a Block of clusters in the order in which they run.

#include "compiler/cluster/context.h"

namespace tfc::compiler {

/// What one element of a realised op takes, found by evaluating it at a symbolic index.
struct Survey {
  struct Read {
    ir::Value value;
    ir::Size position;  ///< In terms of `index`.
    bool is_exact;      ///< False if the position also depends on data or on a mask.
  };

  ir::Size domain;  ///< How many elements: for a reduction, those of its input.
  ir::Size index;
  std::vector<Read> reads{};
  ir::Values transposes{};                ///< Views with another innermost axis, at the element's own position.
  ir::Sizes divisors{};                   ///< Of the index.
  std::optional<ir::Size> nested_axis{};  ///< The length of the nested reductions in it.
  int64_t cost = 0;                       ///< Instructions as they run, with a guess for the rounds of each loop.
  int64_t instructions = 0;               ///< As they stand in the code.
  bool can_fail = false;
  bool needs_health = false;

  bool is_at_own_position(const Read& read, const ir::Graph& graph) const {
    return read.is_exact && read.position == index && graph.type(read.value).numel() == domain;
  }
};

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
};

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
    library_product,
    launch,
    foreach,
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
  bool can_fail = false;
  bool needs_health = false;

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

/// The values that an op gives.
ir::Values values_of(const ir::Graph& graph, ir::Value op);

/// Those of its reads whose buffer `stored` may take, since each thread reads an element only before it writes that
/// one.
ir::Values donors_for(const ir::Graph& graph, const Cluster& cluster, ir::Value stored);

std::string to_string(const Context& context, const Block& block);

}  // namespace tfc::compiler
