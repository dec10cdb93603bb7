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
    bool has_example = true;  ///< Otherwise any number holds its place in the call.
  };
  /// `declared` has one for each parameter of a closure, and otherwise one for each of the call's values.
  void prepare(const Call& example, const std::vector<Declared>& declared, const SizeRanges& ranges) const;

 private:
  class Invocation;

  detail::Function traces_;
  mutable Watch watch_;
};

/// From a size, or a pair of the least and the most.
SizeRange size_range(const std::string& name, const Value& value);

}  // namespace tfc::script
