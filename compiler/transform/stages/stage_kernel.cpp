// Writes the thread's program for a run of stages.

#include <algorithm>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"
#include "compiler/transform/size_ops.h"
#include "compiler/transform/stages/stage_layout.h"

namespace tfc::ir {
namespace {

/// Symbols from here on stand for a thread's integers, and are in no graph.
constexpr int first_thread_symbol = 1 << 28;

class StageWriter {
 public:
  StageWriter(const Graph& graph, const StageRun& run, const compiler::TargetInfo& target, const Rewriter& copies,
              Builder& builder)
      : graph_(graph), run_(run), layout_(graph, run, target), copies_(copies), b_(builder) {}

  Values launch() {
    Values outputs, refs;
    for (const Value exit : run_.exits) outputs.push_back(b_.add({Op::empty, copies_(graph_.type(exit))}));
    const Sizes rows = copies_(run_.rows);
    Sizes grid = layout_.wraps ? Sizes{product(rows)} : rows;
    if (!grid.empty()) grid.back() = ceil_div(grid.back(), layout_.tile);

    b_.open(Region::Kind::thread);
    for (size_t i = 0; i < outputs.size(); ++i) {
      refs.push_back(b_.add({Op::ref, Type::buffer(b_.dtype(outputs[i]), b_.shape(outputs[i])), {outputs[i]}}));
      refs_[run_.exits[i]] = refs.back();
    }
    for (const Type& type : layout_.buffers) buffers_.push_back(b_.add({Op::group_buffer, type}));
    thread_ = named(b_.add({Op::thread_id, {i32}}), layout_.threads);
    group_index_ = unflatten(named(b_.add({Op::group_id, {i64}}), product(grid)), grid);
    for (const StageStep& step : layout_.steps) {
      write_step(step);
      if (step.is_stage && &step != &layout_.steps.back()) barrier();
    }
    const Node node{.op = Op::launch,
                    .args = joined({b_.size(product(grid))}, outputs),
                    .ints = {layout_.threads, compiler::tuned("stage_groups", 0), b_.graph().texts.intern("stages")},
                    .regions = {b_.close(refs)}};
    return b_.add(node, b_.types(outputs));
  }

 private:
  /// A symbol for an integer that is below `extent`.
  Size named(Value integer, const Size& extent) {
    const int id = first_thread_symbol + static_cast<int>(integers_.size());
    integers_[id] = b_.cast(integer, i64);
    return Size::index(id, extent);
  }

  /// Only the host can define a symbol, so a size that has the thread's own becomes arithmetic.
  Value number(const Size& size) {
    return as_tensor(b_, size, [&](int id) { return integers_.contains(id) ? integers_.at(id) : no_value; });
  }

  Value is_below(const Size& a, const Size& bound) { return b_.apply(Op::lt, number(a), number(bound)); }
  void barrier() { b_.add({Op::barrier, Type::nothing()}); }

  void write_step(const StageStep& step) {
    const int64_t items = layout_.items(step), rounds = (items + layout_.threads - 1) / layout_.threads;
    if (step.is_in_place) return write_in_place(step, rounds);
    const auto write_item = [&](const Size& item) {
      b_.when(is_below(item, items), [&] {
        if (step.is_stage) {
          store_parts(step, item, compute_parts(step, item));
        } else {
          write_exits(step, item);
        }
      });
    };
    if (rounds == 1) return write_item(thread_);
    b_.repeat(b_.integer(i32, rounds), {}, [&](Value round, const Values&) {
      write_item(named(round, rounds) * layout_.threads + thread_);
      return Values();
    });
  }

  void write_in_place(const StageStep& step, int64_t rounds) {
    const auto item_of = [&](int64_t round) { return round * layout_.threads + thread_; };
    const auto is_real = [&](int64_t round) { return is_below(item_of(round), layout_.items(step)); };
    const auto zeros = [&] {
      Values all;
      for (const Value v : step.values) all.insert(all.end(), graph_[v].args.size(), b_.constant(graph_.dtype(v), 0));
      return all;
    };
    std::vector<Values> held;
    for (int64_t round = 0; round < rounds; ++round)
      held.push_back(b_.cond(is_real(round), [&] { return compute_parts(step, item_of(round)); }, zeros));
    if (std::ranges::any_of(step.values, [&](Value v) { return layout_.places.contains(v); })) barrier();
    for (int64_t round = 0; round < rounds; ++round)
      b_.when(is_real(round), [&] { store_parts(step, item_of(round), held[round]); });
  }

  /// Makes the item's row the present one, and returns the item's index within the tile.
  Sizes begin_item(const StageStep& step, const Size& item) {
    known_.clear();
    known_outside_.clear();
    const Sizes index = layout_.index_of(item, step.shape, step.axes);
    row_ = group_index_;
    is_inside_ = b_.truth(true);
    if (row_.empty()) return index;
    const Sizes rows = copies_(run_.rows);
    const Size extent = layout_.wraps ? product(rows) : rows.back();
    row_.back() =
        row_.back() * layout_.tile + index[std::ranges::find(step.axes, layout_.last_row_axis) - step.axes.begin()];
    if (!divides(layout_.tile, extent)) {
      is_inside_ = is_below(row_.back(), extent);
      // Positions simplify only if the row counts as in range. Each access that depends on it is masked.
      row_.back() = named(number(row_.back()), extent);
      masked_symbol_ = row_.back().as_symbol();
    }
    if (layout_.wraps) row_ = unflatten(row_.back(), rows);
    return index;
  }

  /// Each part of the first value, then of the second, and so on.
  Values compute_parts(const StageStep& step, const Size& item) {
    const Sizes index = begin_item(step, item);
    Values parts;
    for (const Value v : step.values)
      for (const Value part : graph_[v].args) parts.push_back(element({part, index}, step.axes));
    return parts;
  }

  void store_parts(const StageStep& step, const Size& item, const Values& parts) {
    const Sizes first = begin_item(step, item);
    const int axis = axis_of(graph_[step.values[0]]);
    const size_t count = parts.size() / step.values.size();
    for (size_t k = 0; k < count; ++k) {
      Sizes index = first;
      index[axis] = first[axis] + step.shape[axis] * static_cast<int64_t>(k);
      for (size_t i = 0; i < step.values.size(); ++i) {
        const Element stored{step.values[i], index};
        known_[stored.value].emplace_back(index, parts[i * count + k]);
        if (layout_.places.contains(stored.value))
          b_.add({Op::write,
                  Type::nothing(),
                  {buffer_of(stored), parts[i * count + k], number(position_of(stored))},
                  plain_access()});
      }
      for (const Value exit : step.direct_exits) write_exit({exit, index}, step.axes);
    }
  }

  void write_exits(const StageStep& step, const Size& item) {
    const Sizes index = begin_item(step, item);
    for (const Value exit : step.values) write_exit({exit, index}, step.axes);
  }

  void write_exit(const Element& exit, const RowAxes& axes) {
    Values index;
    for (const Size& i : in_whole(exit.index, axes)) index.push_back(number(i));
    b_.put(refs_.at(exit.value), element(exit, axes), index, is_inside_, Atomic::exchange, Sharing::none,
           Bounds::trusted);
  }

  static std::vector<int64_t> plain_access() {
    return {static_cast<int64_t>(Bounds::trusted), -1, static_cast<int64_t>(Order::plain)};
  }
  Value buffer_of(const Element& staged) const { return buffers_[layout_.places.at(staged.value).buffer]; }

  Size position_of(const Element& staged) const {
    const Size position = layout_.position_of(staged.index, graph_.shape(staged.value), run_.members.at(staged.value));
    return layout_.places.at(staged.value).padded(position);
  }

  /// The index in the whole tensor, from one within the tile.
  Sizes in_whole(Sizes index, const RowAxes& axes) const {
    for (size_t axis = 0; axis < index.size(); ++axis)
      if (axes[axis] != within_row) index[axis] = row_[axes[axis]];
    return index;
  }

  Value element(const Element& wanted, const RowAxes& axes) {
    if (graph_.rank(wanted.value) == 0) return copies_(wanted.value);
    for (const auto& [index, value] : known_[wanted.value])
      if (index == wanted.index) return value;
    const Value value = compute(wanted, axes);
    known_[wanted.value].emplace_back(wanted.index, value);
    return value;
  }

  Value compute(const Element& wanted, const RowAxes& axes) {
    const Node& node = graph_[wanted.value];
    if (layout_.places.contains(wanted.value))
      return b_.add({Op::read, {node.type.dtype}, {buffer_of(wanted), number(position_of(wanted))}, plain_access()});
    if (!run_.members.contains(wanted.value))
      return from_outside(wanted.value, flatten(in_whole(wanted.index, axes), copies_(node.type.shape)));

    const std::vector<Element> sources = sources_of(graph_, wanted, axes);
    const auto source = [&](size_t i) {
      const auto member = run_.members.find(sources[i].value);
      return element(sources[i], member == run_.members.end() ? axes : member->second);
    };
    if (is_arithmetic(node.op)) {
      Values operands;
      for (size_t i = 0; i < sources.size(); ++i) operands.push_back(source(i));
      return b_.add({node.op, {node.type.dtype}, operands, node.ints});
    }
    if (node.op == Op::concat) return chosen_part(node, wanted.index[axis_of(node)], source);
    if (node.op != Op::pad) return source(0);
    Value is_covered = b_.truth(true);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (axes[axis] != within_row) continue;
      const Value is_same =
          b_.apply(Op::eq, number(sources[0].index[axis] + node.sizes[axis]), number(wanted.index[axis]));
      is_covered = b_.apply(Op::bit_and, is_covered, is_same);
    }
    return b_.select(is_covered, source(0), source(1));
  }

  /// An element, by its row-major position, of a value that is no member of the run.
  Value from_outside(Value v, const Size& position) {
    const Node& node = graph_[v];
    if (node.type.rank() == 0) return copies_(v);
    const bool is_stored = b_.graph()[b_.graph().producer(copies_(v))].op == Op::launch;
    if (is_affine_view(node.op) && !is_stored) {
      const AffineView view = affine_view(graph_, v);
      const AffineView copy{copies_(view.shape), copies_(view.strides), copies_(view.offset)};
      return from_outside(node.args[0], copy.coalesced()(position));
    }
    for (const auto& [known_position, value] : known_outside_[v])
      if (known_position == position) return value;
    Value value = no_value;
    if (!is_stored && (run_.prologue.contains(v) || is_unpacking(v))) {
      Values operands;
      for (const Value x : node.args) operands.push_back(from_outside(x, position));
      value = b_.add({node.op, {node.type.dtype}, operands, node.ints});
    } else {
      const Size count = copies_(node.type.numel());
      // What all rows share, such as a twiddle, is read the same way past the last of them.
      const Value mask = masked_symbol_ && position.has_symbol(*masked_symbol_) ? is_inside_ : b_.truth(true);
      value = b_.gather(b_.reshape(copies_(v), {count}), {number(position)}, mask, Bounds::trusted);
    }
    known_outside_[v].emplace_back(position, value);
    return value;
  }

  /// Whether it takes a part out of a word, such as a c64's. One load of the word serves all of its parts.
  bool is_unpacking(Value v) const {
    const Node& node = graph_[v];
    const bool narrows = node.op == Op::cast && is_integer(node.type.dtype) && graph_.dtype(node.args[0]) == u64;
    return narrows || node.op == Op::bitcast || (node.op == Op::shr && graph_.constant(node.args[1]));
  }

  /// The concat's element at `position` along its axis. Only the parts that the position can lie in are computed.
  Value chosen_part(const Node& concat, const Size& position, FunctionRef<Value(size_t)> part) {
    Value chosen = no_value;
    Size start = 0;
    for (size_t i = 0; i < concat.args.size(); ++i) {
      const Size end = start + graph_.shape(concat.args[i])[axis_of(concat)];
      if (!proves_at_most(end, position)) {
        if (chosen == no_value) {
          chosen = part(i);
        } else if (!proves_at_most(position + 1, start)) {
          chosen = b_.select(is_below(position, start), chosen, part(i));
        }
      }
      start = end;
    }
    return chosen == no_value ? part(concat.args.size() - 1) : chosen;
  }

  const Graph& graph_;
  const StageRun& run_;
  const StageLayout layout_;
  const Rewriter& copies_;
  Builder& b_;
  std::map<Value, Value> refs_;
  std::map<int, Value> integers_;  ///< By their symbols.
  Values buffers_;
  Size thread_;
  Sizes group_index_;  ///< The group's index along each axis of rows, counting tiles along the last.

  // Of the present item.
  Sizes row_;
  Value is_inside_ = no_value;        ///< Whether the row exists: the last tile may reach past the rows.
  std::optional<int> masked_symbol_;  ///< The symbol for the row's number, if it may not exist.
  std::map<Value, std::vector<std::pair<Sizes, Value>>> known_;
  std::map<Value, std::vector<std::pair<Size, Value>>> known_outside_;
};

}  // namespace

Values launch_run(const Graph& graph, const StageRun& run, const compiler::TargetInfo& target, const Rewriter& copies,
                  Builder& builder) {
  return StageWriter(graph, run, target, copies, builder).launch();
}

}  // namespace tfc::ir
