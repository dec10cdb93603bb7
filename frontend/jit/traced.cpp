#include "frontend/jit/traced.h"

#include <algorithm>
#include <memory_resource>

#include "compiler/transform/nan_checks.h"
#include "frontend/dsl/trace/promotion.h"

namespace tfc::detail {
namespace {

/// Locks the variables of a call: exclusively those that it assigns, and shared the rest. Every call locks in the order
/// of their addresses, so that two calls cannot deadlock.
class CellLocks {
 public:
  using Use = Traced::VariableUse;

  /// Puts each variable into `cells`, at the index of its input. One that has been destroyed stays null.
  CellLocks(std::span<const Use> uses, std::span<std::shared_ptr<Cell>> cells) : uses_(uses), cells_(cells) {
    for (const Use& use : uses_) {
      std::shared_ptr<Cell>& cell = cells_[use.input];
      cell = use.cell.lock();
      if (!cell) continue;
      if (use.is_assigned) {
        cell->mutex.lock();
      } else {
        cell->mutex.lock_shared();
      }
    }
  }
  ~CellLocks() {
    for (const Use& use : uses_) {
      const std::shared_ptr<Cell>& cell = cells_[use.input];
      if (!cell) continue;
      if (use.is_assigned) {
        cell->mutex.unlock();
      } else {
        cell->mutex.unlock_shared();
      }
    }
  }

 private:
  std::span<const Use> uses_;
  std::span<std::shared_ptr<Cell>> cells_;
};

/// Whether the call may overwrite x. It may not if x is also passed as another argument.
bool is_donated_once(const Tensor& x, const Tensors& all) {
  return Access::state(x).donated && is_sole_owner(array_of(x)) &&
         std::ranges::count_if(all, [&](const Tensor& other) { return x.is(other); }) == 1;
}

int64_t evaluated(const Size& size, std::span<const int64_t> symbols) {
  return size.evaluate([&](int id) { return symbols[id]; });
}

}  // namespace

Traced::Traced(Trace& trace, Results results, Caller caller) : structure_(std::move(results.structure)) {
  Values computed;
  for (const Tensor& x : results.leaves) {
    Output& output = outputs_.emplace_back();
    const std::optional<Size> size = x.is_weak() && x.is_traced() ? known_integer(x) : std::nullopt;
    if (size && example_of(*size)) {
      output.size = size;
    } else if (x.defined() && !x.is_number()) {
      output.result = static_cast<int>(computed.size());
      computed.push_back(value_of(settled(x)));
    } else {
      if (x.defined()) Access::state(x);  // Fails now, and not at each use, if control flow has left it stale.
      output.known = x;
    }
  }
  compiler::Program program = trace.finish(std::move(computed));
  if (checks_nan()) program.graph = ir::with_nan_checks(program.graph);
  if (caller == Caller::library) {
    for (rt::Check& check : program.graph.checks) check.where = {};
    for (ir::Node& node : program.graph.nodes) node.where = {};
  }
  for (size_t i = 0; i < trace.sources().size(); ++i) {
    const Trace::Source& source = trace.sources()[i];
    if (source.frozen.defined() || source.variable) captures_.push_back(source.frozen);
    if (source.variable) variables_.push_back({source.variable, i, program.inputs[i].new_value >= 0});
    // The signature of an ordinary call tells which of its arguments' sizes are 1.
    if (source.frozen.defined() || (!source.variable && caller != Caller::preparer)) continue;
    const Sizes& shape = program.graph.shape(program.graph.root().params[i]);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const bool has_symbol = program.inputs[i].symbols[axis] != compiler::Input::no_symbol;
      if (!has_symbol && shape[axis] == 1) unit_axes_.emplace_back(i, axis);
      if (has_symbol && caller != Caller::preparer) other_axes_.emplace_back(i, axis);
    }
  }
  std::ranges::sort(variables_, std::owner_less<>(), &VariableUse::cell);
  code_ = std::make_unique<compiler::JitProgram>(
      std::move(program), trace.device(),
      caller == Caller::user ? largest_constant_for_users : largest_constant_for_library);
}

bool Traced::is_stale() const {
  return std::ranges::any_of(variables_, [](const VariableUse& use) { return use.cell.expired(); });
}

bool Traced::fits(std::span<const rt::Argument> arguments, std::span<int64_t> symbols) const {
  for (const auto& [input, axis] : unit_axes_)
    if (arguments[input].array->shape[axis] != 1) return false;
  for (const auto& [input, axis] : other_axes_)
    if (arguments[input].array->shape[axis] == 1) return false;

  const compiler::Program& program = code_->program();
  for (size_t i = 0; i < arguments.size(); ++i) {
    const rt::Array* array = arguments[i].array;
    for (size_t axis = 0; axis < program.inputs[i].symbols.size(); ++axis)
      if (const int symbol = program.inputs[i].symbols[axis]; symbol != compiler::Input::no_symbol)
        symbols[symbol] = array ? array->shape[axis] : static_cast<int64_t>(arguments[i].number);
  }
  return std::ranges::all_of(program.guards, [&](const compiler::Guard& guard) {
    const int64_t a = evaluated(guard.a, symbols), b = evaluated(guard.b, symbols);
    return compiler::Guard::compare(a, guard.relation, b) == guard.holds;
  });
}

std::optional<Results> Traced::run(const Tensors& given) const {
  std::array<std::byte, 2048> stack_memory;
  std::pmr::monotonic_buffer_resource memory(stack_memory.data(), stack_memory.size());
  const compiler::Program& program = code_->program();
  std::pmr::vector<rt::Argument> arguments(&memory);
  arguments.reserve(program.inputs.size());
  for (const Tensor& x : given) {
    if (!x.defined()) continue;
    const TensorState& state = Access::state(x);
    if (x.is_number()) {
      arguments.push_back({.number = state.number});
      if (is_complex(state.dtype)) arguments.push_back({.number = state.imaginary});
    } else {
      arguments.push_back({.array = &state.array, .writable = is_donated_once(x, given)});
    }
  }
  std::pmr::vector<std::shared_ptr<Cell>> cells(program.inputs.size(), &memory);
  const CellLocks locks(variables_, cells);
  for (const Tensor& frozen : captures_) {
    if (frozen.defined()) {
      arguments.push_back({&array_of(frozen)});
      continue;
    }
    const auto& cell = cells[arguments.size()];
    if (!cell) return std::nullopt;
    const int new_value = program.inputs[arguments.size()].new_value;
    const bool writable = new_value >= 0 && (cell->is_lent || is_sole_owner(cell->array));
    arguments.push_back({.array = &cell->array, .writable = writable, .result = cell->is_lent ? new_value : -1});
  }

  // Compiled code sees complex arrays under a real dtype.
  std::vector<rt::Array> real_forms(program.complex_inputs.size());
  for (size_t i = 0; i < real_forms.size(); ++i) {
    const rt::Array*& array = arguments[program.complex_inputs[i].place].array;
    real_forms[i] = rt::with_real_dtype(*array);
    array = &real_forms[i];
  }

  std::pmr::vector<int64_t> symbols(program.graph.symbols.size(), &memory);
  if (!fits(arguments, symbols)) return std::nullopt;

  std::vector<rt::Result> computed = code_->run(arguments, symbols);
  rt::deliver(arguments, computed);
  for (const auto& [place, dtype] : program.complex_results)
    computed[place].array = rt::with_complex_dtype(std::move(computed[place].array), dtype);
  for (rt::Result& result : computed)
    if (result.array.storage && result.array.storage->is_live()) result.array = result.array.lasting();

  // The call has succeeded, so variables get their new values, and donated arguments are used up.
  for (size_t i = 0; i < cells.size(); ++i)
    if (const int result = program.inputs[i].new_value; result >= 0)
      cells[i]->array = std::move(computed[result].array);
  for (const Tensor& x : given)
    if (x.defined() && Access::state(x).donated) Access::state(x).array.storage.reset();

  Results results{{}, structure_};
  results.leaves.reserve(outputs_.size());
  for (const Output& output : outputs_) {
    if (output.result >= 0) {
      results.leaves.push_back(make_tensor(std::move(computed[output.result].array)));
    } else if (output.size) {
      results.leaves.emplace_back(evaluated(*output.size, symbols));
    } else {
      results.leaves.push_back(output.known);
    }
  }
  return results;
}

}  // namespace tfc::detail
