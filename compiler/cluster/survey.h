#pragma once

// What one element of an op reads and computes, as maps from that element's index. For `sum(exp(x - m), axis=1)`, with
// x of [n, 100] and m of [n, 1], and the index i running through the n * 100 terms:
//
//   reads  x at i, and m at i / 100
//   work   sub and exp at i
//   divisors 100

#include "compiler/cluster/context.h"

namespace tfc::compiler {

struct Survey {
  struct Read {
    ir::Value value;
    /// In terms of `index`. Where data decide it, a stand-in that jumps about as the place of those data moves.
    ir::Size position;
    bool is_exact;       ///< False if the position also depends on data, on a mask or on a loop's round.
    bool is_indirect;    ///< Whether it waits for another read.
    double repeats = 1;  ///< For each element, with a guess for the rounds of loops.
    ir::Value transpose = ir::no_value;  ///< The one of `transposes` through which it is read, if any.
    bool is_picked = false;              ///< Whether a gather picks it as a single element, and not in a block.
  };
  struct Work {
    ir::Value value;
    ir::Size position;
    double instructions;  ///< As they run.
    int64_t flops;        ///< Operations on floats. A multiply-add is two, and any function one.
  };

  ir::Size domain;  ///< How many elements: for a reduction, those of its input.
  ir::Size index;
  std::vector<Read> reads{};
  std::vector<Work> work{};
  ir::Values transposes{};                ///< Views with another innermost axis, at the element's own position.
  ir::Sizes divisors{};                   ///< Of the index.
  std::optional<ir::Size> range_start{};  ///< Of a reduction over ranges, as a Read's position is given.
  /// The reductions that a subgroup computes together inside this op, and their rows.
  std::vector<std::pair<ir::Value, ir::Size>> nested{};
  std::optional<ir::Size> nested_axis{};  ///< Their length.
  int64_t cost = 0;                       ///< All instructions as they run, those of loads and indices too.
  int64_t instructions = 0;               ///< As they stand in the code.
  double combiner_cost = 0;               ///< Of a reduction or scan.
  bool can_fail = false;
  bool needs_health = false;

  bool is_at_own_position(const Read& read, const ir::Graph& graph) const {
    return read.is_exact && read.position == index && graph.type(read.value).numel() == domain;
  }
};

/// Of an op as its own kernel computes it. The operands of a product or a chain have no repeats. A scatter reads
/// itself, where it updates.
Survey survey(const Context& context, ir::Value op);
/// Of an operand as its user sees it.
Survey survey_operand(const Context& context, ir::Value operand);
/// Of a reduction, with the index running through the transpose of its input.
Survey survey_transposed(const Context& context, ir::Value reduce);

/// Of an op whose elements are [outer, second, first, inner], with the index running through [outer, first, second,
/// inner].
Survey survey_swapped(const Context& context, ir::Value op, const ir::Sizes& outer_first_second_inner);

/// The axis of a transpose or strided view along which its operand's elements are neighbours, or -1.
int contiguous_axis(const ir::Graph& graph, ir::Value view);

}  // namespace tfc::compiler
