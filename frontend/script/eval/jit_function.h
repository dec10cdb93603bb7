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
  void forget_traces() const { traces_.clear(); }

 private:
  detail::Function traces_;
  mutable Watch watch_;
};

}  // namespace tfc::script
