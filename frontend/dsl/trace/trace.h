#pragma once

// frontend/dsl/ implements the C++ DSL that frontend/include/tfc declares. Inside `jit` its ops add nodes to a Graph.
// Outside, each op compiles itself as a small program, through `fused`. It may use frontend/, compiler/ and runtime/.
//
//   trace/        The open trace, what stands behind Tensor and Variable, sizes and dtype promotion
//   ops/          Operations on whole tensors
//   control/      Branches, loops and other ops with a body, and how assignments in those become SSA
//   kernels/      Code that runs once for each thread: users' kernels and `tabulate`
//   transforms/   Gradients, `vmap` and custom derivatives
//   distributed/  Ranks and collectives

#include <unordered_map>
#include <unordered_set>

#include "compiler/target.h"
#include "frontend/dsl/control/scopes.h"
#include "frontend/dsl/trace/guard_set.h"

namespace tfc::detail {

using Relation = compiler::Guard::Relation;

/// The largest size that is compiled in as a constant for as long as it stays the same from call to call. One compiled
/// library function serves all its callers, whose sizes differ, so it gets only those that decide what lives in
/// registers.
inline constexpr int64_t largest_constant_for_users = 4096;
inline constexpr int64_t largest_constant_for_library = 4;

/// The recording of one call. While it lives, it is its thread's current trace.
///
/// Sizes are symbols, and the trace knows their values in the call that is being traced. Where it lets those decide
/// something, it leaves a guard, and a later call that fails the guard is traced anew.
class Trace {
 public:
  /// What a parameter is bound to in each call: the next argument, a frozen array, or a variable.
  struct Source {
    Tensor frozen{};
    std::shared_ptr<Cell> variable{};
  };

  /// An axis of an input, or an integer argument.
  struct Axis {
    int64_t length;          ///< In the call that is being traced.
    std::string name{};      ///< The user's, if it has one.
    bool has_symbol = true;  ///< Otherwise the trace holds for this length alone.
  };

  /// The axes of an argument in an ordinary call. A length of 1 broadcasts, so it gets no symbol.
  static std::vector<Axis> axes_of(std::span<const int64_t> shape);

  /// Unless the device is `pinned`, the first tensor that the function captures decides it.
  Trace(Device device, bool pinned);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  static Trace*& current();
  /// Fails, naming `what`, outside a trace.
  static Trace& required(std::string_view what);
  /// The same, for a use of a traced value.
  static Trace& of_traced_value();

  ir::Builder& builder() { return builder_; }
  Scopes& scopes() { return scopes_; }
  uint64_t serial() const { return serial_; }
  Device device() const { return device_; }
  /// Fails if the trace is already bound to another device.
  void adopt_device(Device device);
  /// What the function is compiled for: its device, unless another target has been set.
  const compiler::TargetInfo& target() const { return target_ ? *target_ : compiler::target_for(device_); }
  void set_target(const compiler::TargetInfo& target) { target_ = &target; }
  bool is_ahead_of_time() const { return target_ != nullptr; }

  bool uses_world = false;  ///< Whether the function has asked for its rank or their number, as each collective does.
  int64_t collectives = 0;  ///< How many it has traced.
  const std::vector<Source>& sources() const { return sources_; }

  /// A parameter for a number or an array like this one.
  Tensor argument(const Tensor& example);
  Tensor tensor_argument(DType dtype, std::span<const Axis> axes);
  Tensor integer_argument(const Axis& example);
  /// Traces as if the variable had these axes. It must not have been used yet.
  void assume_axes(const Cell& variable, std::vector<Axis> axes) { assumed_axes_[&variable] = std::move(axes); }
  /// The name of each symbol whose Axis had one.
  const std::map<int, std::string>& symbol_names() const { return symbol_names_; }
  /// Host data, which moves to the function's device when the trace is done.
  Tensor embed(rt::Array data);
  /// The local cell that stands for a variable in this trace.
  const std::shared_ptr<Cell>& local_cell(const std::shared_ptr<Cell>& cell);

  /// The Graph's value for a tensor. A number becomes a constant, and an array a captured input.
  Value value_of(const Tensor& x);
  /// The reverse. A weak constant comes back as a plain number.
  Tensor wrap(Value value, bool weak);
  /// A traced tensor's type. Fails if another trace made it.
  const ir::Type& type_of(const TensorState& state) const;

  /// Applies what the guards have shown. After a guard `s1 == s0`, it turns `s1 + 2` into `s0 + 2`.
  Size resolve(const Size& size) const;
  /// Its value in this call, unless it depends on data.
  std::optional<int64_t> example(const Size& size) const;
  void add_guard(const compiler::Guard& guard);
  /// The symbols of sizes that have grown too long to write out. See `shortened_size`.
  std::unordered_set<int> symbols_of_long_sizes;
  /// The values that were read from variables. `grad` does not warn if one of these goes unused.
  std::unordered_set<Value> variable_reads;

  /// Ends the recording. The program gives `results`, and then the new values of the variables that were assigned.
  compiler::Program finish(Values results);

 private:
  Size new_symbol(ir::Range range, const Axis& example);
  Value add_input(ir::Type type, compiler::Input input, Source source);
  Value symbolic_input(DType dtype, std::span<const Axis> axes, Source source);
  Value frozen_input(const Tensor& x);
  /// Has `resolve` replace the symbol from now on. False if it is not a symbol, if the replacement contains it, or if
  /// that would lose its lower bound.
  bool replace(const Size& symbol, const Size& replacement);

  Trace* outer_;
  uint64_t serial_ = next_serial();
  Device device_;
  bool pinned_;
  const compiler::TargetInfo* target_ = nullptr;
  compiler::Program program_;
  ir::Builder builder_{program_.graph, {.keep_floats = true}};
  Scopes scopes_;
  GuardSet guards_;
  std::vector<Source> sources_;
  std::unordered_map<const TensorState*, Value> frozen_;
  Tensors
      live_captures_;  ///< Tensors that were captured by copy. While they live, no other takes their key in `frozen_`.
  std::unordered_map<const Cell*, std::shared_ptr<Cell>> local_cells_;
  std::unordered_map<const Cell*, std::vector<Axis>> assumed_axes_;
  std::unordered_map<int, int64_t> examples_;
  std::map<int, std::string> symbol_names_;
  std::unordered_map<int, Size> replacements_;
};

// Shorthands for the current trace.

ir::Builder& builder();
Value value_of(const Tensor& x);
Values values_of(const Tensors& tensors);
Tensor wrap(Value value, bool weak = false);
Tensors wrap(const Values& values);

}  // namespace tfc::detail
