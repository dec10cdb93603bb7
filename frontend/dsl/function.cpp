// From a call to the trace that serves it.

#include <algorithm>
#include <atomic>
#include <memory_resource>
#include <mutex>
#include <utility>

#include "compiler/jit_program.h"
#include "compiler/transform/nan_checks.h"
#include "compiler/tuning.h"
#include "frontend/dsl/promotion.h"
#include "runtime/counters.h"
#include "tfc/diagnose.h"
#include "tfc/transforms.h"

namespace tfc {
namespace detail {
namespace {

std::atomic<bool> deterministic_mode{false}, nan_mode{false};
std::atomic<DType> float_by_default{f32};

enum class Caller : uint8_t {
  user,
  once,     ///< A transform or kernel outside `jit`, whose body is the user's.
  library,  ///< Its one trace serves calls from every line.
};

/// Holds the variables of a call: those that it assigns for itself alone. Every call takes them in the order of their
/// addresses, so that no two wait for each other.
class CellLocks {
 public:
  struct Use {
    std::weak_ptr<Cell> cell;
    size_t input;
    bool is_assigned;
  };

  /// `cells` gets each at its input. One that is gone stays null.
  CellLocks(std::span<const Use> uses, std::span<std::shared_ptr<Cell>> cells) : uses_(uses), cells_(cells) {
    for (const Use& use : uses_) {
      const auto& cell = cells_[use.input] = use.cell.lock();
      if (cell) use.is_assigned ? cell->mutex.lock() : cell->mutex.lock_shared();
    }
  }
  ~CellLocks() {
    for (const Use& use : uses_)
      if (const auto& cell = cells_[use.input]) use.is_assigned ? cell->mutex.unlock() : cell->mutex.unlock_shared();
  }

 private:
  std::span<const Use> uses_;
  std::span<std::shared_ptr<Cell>> cells_;
};

/// One trace, with what it captured.
class Traced {
 public:
  Traced(Device device, bool pinned, const Tensors& arguments, Function::Body body, Caller caller) {
    rt::live_counters.traces += 1;
    const rt::PassTimer timer;
    Trace trace(device, pinned);
    Tensors traced;
    for (const Tensor& x : arguments) traced.push_back(x.defined() ? trace.argument(x) : x);
    Results results = body(traced);
    structure_ = std::move(results.structure);

    Values computed;
    for (const Tensor& x : results.leaves) {
      Output& output = outputs_.emplace_back();
      if (const auto size = x.is_weak() && x.is_traced() ? known_integer(x) : std::nullopt; size && example_of(*size)) {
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
    if (nan_mode) program.graph = ir::with_nan_checks(program.graph);
    if (caller == Caller::library) {
      for (rt::Check& check : program.graph.checks) check.where = {};
      for (ir::Node& node : program.graph.nodes) node.where = {};
    }
    for (size_t i = 0; i < trace.sources().size(); ++i) {
      const Trace::Source& source = trace.sources()[i];
      if (source.frozen.defined() || source.variable) captures_.push_back(source.frozen);
      if (source.variable) variables_.push_back({source.variable, i, program.inputs[i].new_value >= 0});
    }
    std::ranges::sort(variables_, std::owner_less<>(), &CellLocks::Use::cell);
    program_ = std::make_unique<compiler::JitProgram>(
        std::move(program), trace.device(),
        caller == Caller::user ? largest_constant_for_users : largest_constant_for_library);
  }

  bool is_stale() const {
    return std::ranges::any_of(variables_, [](const CellLocks::Use& use) { return use.cell.expired(); });
  }

  /// Gives nothing if the call does not fit this trace.
  std::optional<Results> run(const Tensors& given) const {
    std::array<std::byte, 2048> stack_memory;
    std::pmr::monotonic_buffer_resource memory(stack_memory.data(), stack_memory.size());
    const compiler::Program& program = program_->program();
    std::pmr::vector<rt::Argument> arguments(&memory);
    arguments.reserve(program.inputs.size());
    for (const Tensor& x : given) {
      if (!x.defined()) continue;
      const TensorState& state = Access::state(x);
      arguments.push_back(x.is_number() ? rt::Argument{.number = state.number}
                                        : rt::Argument{&state.array, 0, is_donated_once(x, given)});
      if (x.is_number() && is_complex(state.dtype)) arguments.push_back({.number = state.imaginary});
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
      arguments.push_back({&cell->array, 0, new_value >= 0 && (cell->is_lent || is_sole_owner(cell->array)),
                           cell->is_lent ? new_value : -1});
    }

    std::vector<rt::Array> real_forms(program.complex_inputs.size());
    for (size_t i = 0; i < real_forms.size(); ++i) {
      const rt::Array*& array = arguments[program.complex_inputs[i].place].array;
      array = &(real_forms[i] = rt::with_real_dtype(*array));
    }

    std::pmr::vector<int64_t> symbols(program.graph.symbols.size(), &memory);
    const auto value = [&](const Size& size) { return size.evaluate([&](int id) { return symbols[id]; }); };
    for (size_t i = 0; i < arguments.size(); ++i) {
      const rt::Array* array = arguments[i].array;
      for (size_t axis = 0; axis < program.inputs[i].symbols.size(); ++axis) {
        const int symbol = program.inputs[i].symbols[axis];
        const int64_t size = array ? array->shape[axis] : static_cast<int64_t>(arguments[i].number);
        if (cells[i] && axis < cells[i]->array.rank() && (symbol == compiler::Input::no_symbol) != (size == 1))
          return std::nullopt;
        if (symbol != compiler::Input::no_symbol) symbols[symbol] = size;
      }
    }
    for (const compiler::Guard& guard : program.guards)
      if (compiler::Guard::compare(value(guard.a), guard.relation, value(guard.b)) != guard.holds) return std::nullopt;

    std::vector<rt::Result> computed = program_->run(arguments, symbols);
    rt::deliver(arguments, computed);
    for (const auto& [place, dtype] : program.complex_results)
      computed[place].array = rt::with_complex_dtype(std::move(computed[place].array), dtype);
    for (rt::Result& result : computed)
      if (result.array.storage && result.array.storage->is_live()) result.array = result.array.lasting();
    for (size_t i = 0; i < cells.size(); ++i)
      if (const int result = program.inputs[i].new_value; result >= 0)
        cells[i]->array = std::move(computed[result].array);
    for (const Tensor& x : given)
      if (x.defined() && Access::state(x).donated) Access::state(x).array.storage.reset();
    Results results{{}, structure_};
    results.leaves.reserve(outputs_.size());
    for (const Output& output : outputs_)
      results.leaves.push_back(output.result >= 0 ? make_tensor(std::move(computed[output.result].array))
                               : output.size      ? Tensor(value(*output.size))
                                                  : output.known);
    return results;
  }

 private:
  /// One of the three, or none for an undefined result.
  struct Output {
    int result = -1;
    std::optional<Size> size;
    Tensor known;
  };

  static bool is_donated_once(const Tensor& x, const Tensors& all) {
    return Access::state(x).donated && is_sole_owner(array_of(x)) &&
           std::ranges::count_if(all, [&](const Tensor& other) { return x.is(other); }) == 1;
  }

  Tensors captures_;  ///< For each input after the arguments, its frozen tensor, or none for a variable.
  std::vector<CellLocks::Use> variables_;  ///< Held weakly, since a cache must not keep a model alive.
  std::vector<Output> outputs_;
  std::shared_ptr<const void> structure_;
  std::unique_ptr<compiler::JitProgram> program_;
};

/// Adds what decides the trace to `signature`, and gives the device that the arguments are on.
std::optional<Device> describe_arguments(const Tensors& arguments, Key& signature) {
  const rt::Driver* driver = nullptr;
  for (const Tensor& x : arguments) {
    if (!x.defined() || x.is_number()) {
      signature.add(static_cast<uint8_t>(x.defined() ? 64 + static_cast<int>(x.dtype()) : 128));
      continue;
    }
    const rt::Array& array = array_of(x);
    if (driver && driver != &array.driver())
      fail("operands must be on one device, but got {} and {}; move them with `to`", driver->device().name(),
           x.device().name());
    driver = &array.driver();
    uint64_t ones = 1;
    for (int64_t size : array.shape) ones = 2 * ones + (size == 1);
    signature.add(ones << 8 | static_cast<uint64_t>(array.dtype));
  }
  return driver ? std::optional(driver->device()) : std::nullopt;
}

}  // namespace

struct Function::State {
  using Traces = std::shared_ptr<const std::vector<std::shared_ptr<const Traced>>>;

  Traces find(const std::string& signature) {
    const std::lock_guard lock(mutex);
    const auto found = traces.find(signature);
    return found == traces.end() ? nullptr : found->second;
  }

  void add(const std::string& signature, std::shared_ptr<const Traced> traced) {
    const std::lock_guard lock(mutex);
    if (traces.size() >= next_sweep) {
      std::erase_if(traces, [](const auto& entry) { return entry.second->back()->is_stale(); });
      next_sweep = 2 * traces.size() + 16;
    }
    Traces& list = traces[signature];
    auto longer = list ? *list : std::vector<std::shared_ptr<const Traced>>();
    std::erase_if(longer, [](const auto& old) { return old->is_stale(); });
    longer.push_back(std::move(traced));
    list = std::make_shared<const decltype(longer)>(std::move(longer));
  }

  Caller caller = Caller::user;
  std::mutex mutex;
  std::unordered_map<std::string, Traces> traces;
  size_t next_sweep = 16;
};

Function::Function() : state_(std::make_shared<State>()) {}

void Function::clear() const {
  const std::lock_guard lock(state_->mutex);
  state_->traces.clear();
}

Results Function::call(const Key& key, const Tensors& arguments, Body body, Location where) const {
  if (is_tracing()) return body(arguments);
  const CallingSite site(where);
  Key signature = key;
  const std::optional<Device> given = describe_arguments(arguments, signature);
  const Device device = given ? *given : default_device();
  signature.add(device.index << 8 | static_cast<int>(default_float() == f64) << 7 | static_cast<int>(device.kind) << 2 |
                static_cast<int>(nan_mode) << 1 | static_cast<int>(is_deterministic()));

  if (const State::Traces known = state_->find(signature.bytes()))
    for (const auto& traced : *known)
      if (auto results = traced->run(arguments)) return std::move(*results);

  const auto traced = std::make_shared<const Traced>(
      device, given.has_value(), arguments, [&](const Tensors& in) { return site.call(body, in); }, state_->caller);
  state_->add(signature.bytes(), traced);
  auto results = traced->run(arguments);
  if (!results) fail("a variable that a function uses was changed or destroyed while the function was being traced");
  return std::move(*results);
}

void outside_trace(FunctionRef<void()> body) {
  const std::unique_ptr<Trace, void (*)(Trace*)> paused(std::exchange(Trace::current(), nullptr),
                                                        [](Trace* trace) { Trace::current() = trace; });
  body();
}

Tensors traced_call(const Tensors& arguments, FlatFunction body, Location where) {
  if (is_tracing()) return body(arguments);
  const Function once;
  Access::state(once).caller = Caller::once;
  return once.call({}, arguments, [&](const Tensors& in) { return Results{body(in)}; }, where).leaves;
}

}  // namespace detail

bool is_tracing() { return detail::Trace::current() != nullptr; }
void set_deterministic(bool deterministic) { detail::deterministic_mode = deterministic; }
void set_check_nan(bool check) { detail::nan_mode = check; }
bool is_deterministic() { return detail::deterministic_mode; }

DType default_float() { return detail::float_by_default; }

void set_default_float(DType dtype, Location where) {
  const CallSite site(where);
  if (dtype != f32 && dtype != f64) fail("the default float is f32 or f64, but got {}", name_of(dtype));
  if (is_tracing()) fail("the default float is part of a trace's signature, so set it outside `jit`");
  detail::float_by_default = dtype;
}

void set_tuning(bool tuning) { compiler::set_tuning(tuning); }

bool is_tuning() { return compiler::is_tuning(); }

void Key::add(const Variable& variable) { add(variable.defined() ? detail::Access::cell(variable)->birth : 0); }

Tensors fused_many(const Key& key, Location where, const Tensors& arguments,
                   FunctionRef<Tensors(const Tensors&)> body) {
  const CallSite at(where);
  if (is_tracing()) return body(arguments);
  // It is never destroyed, since its arrays may outlive the drivers' last use at exit.
  static const detail::Function& library = *[] {
    const auto* function = new detail::Function;
    detail::Access::state(*function).caller = detail::Caller::library;
    return function;
  }();
  return library.call(key, arguments, [&](const Tensors& in) { return detail::Results{body(in)}; }, where).leaves;
}

Tensor fused(const Key& key, Location where, const Tensors& arguments, FunctionRef<Tensor(const Tensors&)> body) {
  const CallSite at(where);
  if (is_tracing()) return body(arguments);
  return fused_many(key, where, arguments, [&](const Tensors& in) { return Tensors{body(in)}; })[0];
}

}  // namespace tfc
