#pragma once

// What one element of an op reads and computes, with each position as a function of that element's index. Fusion
// checks its legality against this, and the cost model counts from it. For `sum(exp(x - m), axis=1)`, with x of
// [n, 100] and m of [n, 1], and the index i running through the n * 100 terms:
//
//   reads      x at i, and m at i / 100
//   work       sub and exp at i
//   divisors   100

#include "compiler/cluster/context.h"

namespace tfc::compiler {

struct Survey {
  struct Read {
    ir::Value value;
    /// In terms of `index`. Where data decide it, as in `table[ids[i]]`, this is an approximation with a large stride.
    ir::Size position;
    bool is_exact;       ///< False if the position also depends on data, on a mask or on a loop's round.
    bool is_indirect;    ///< Whether the position comes from another read.
    double repeats = 1;  ///< For each element, with a guess for the rounds of loops.
    ir::Value transpose = ir::no_value;  ///< The one of `transposes` through which it is read, if any.
    bool is_picked = false;              ///< Whether a gather picks it as a single element, and not in a block.
  };
  struct Work {
    ir::Value value;
    ir::Size position;
    double instructions;  ///< Executed, so with the rounds of loops.
    int64_t flops;        ///< Operations on floats. A multiply-add is two, and any function one.
  };

  ir::Size domain;  ///< How many elements: for a reduction, those of its input.
  ir::Size index;   ///< The symbol that runs through them.
  std::vector<Read> reads{};
  std::vector<Work> work{};
  ir::Values transposes{};                ///< Views with another innermost axis, at the element's own position.
  ir::Sizes divisors{};                   ///< What views divide the index by. Each marks the end of an axis.
  std::optional<ir::Size> range_start{};  ///< Of a reduction over ranges: a row's first column, in terms of `index`.
  /// The reductions that a subgroup computes together inside this op, and their rows.
  std::vector<std::pair<ir::Value, ir::Size>> nested{};
  std::optional<ir::Size> nested_axis{};  ///< Their length.
  int64_t cost = 0;                       ///< Instructions executed, those of loads and indices included.
  int64_t instructions = 0;               ///< The code size.
  double combiner_cost = 0;               ///< Of a reduction or scan.
  bool can_fail = false;
  bool needs_health = false;  ///< Whether it uses Op::healthy.

  bool is_at_own_position(const Read& read, const ir::Graph& graph) const {
    return read.is_exact && read.position == index && graph.type(read.value).numel() == domain;
  }
};

/// Surveys an op as its own kernel computes it. The operands of a product or a chain are listed with 0 repeats, since
/// their schedules count them. A scatter's update is listed as a read of the scatter itself.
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
