#pragma once

#include "frontend/script/eval/closure.h"
#include "frontend/script/eval/watch.h"

namespace tfc::script {

/// A function made from another, such as `grad(f)`.
class Transformed : public Object {
 public:
  explicit Transformed(Value function);

  std::string type_name() const override { return "function"; }
  std::string repr() const override { return function_.repr(); }
  std::string help() const override;
  bool is_callable() const override { return true; }
  int references_to(const Scope& scope) const override;

 protected:
  Value function_;
};

/// `jit(f)`
class JitFunction final : public Transformed {
 public:
  using Transformed::Transformed;

  /// Null if it wraps something other than a `def` or `lambda`.
  const Closure* closure() const { return function_.as<Closure>(); }
  Value call(const Call& call) const override;
  std::span<const Binding> methods() const override;
  void forget_traces() const { traces_.clear(); }

  /// What `prepare` knows of an argument besides its example.
  struct Declared {
    std::optional<Spec> spec{};
    bool has_example = true;  ///< If false, the call has a number there as a placeholder.
  };
  /// Compiles for these ranges of sizes. `declared` has an entry for each parameter if the function is a Closure, and
  /// otherwise for each of the example's values.
  void prepare(const Call& example, const std::vector<Declared>& declared, const SizeRanges& ranges) const;

 private:
  class Invocation;

  detail::Function traces_;
  mutable Watch watch_;
};

/// The range for the size `name`, from one integer or a pair such as [1, 64].
SizeRange size_range(const std::string& name, const Value& value);

}  // namespace tfc::script
