#pragma once

#include "frontend/script/eval/scope.h"
#include "tfc/jit.h"

namespace tfc::script {

/// A script's function, with the scope that it was defined in.
class Closure final : public Object {
 public:
  /// What stands after a parameter's colon: a type such as `f32[n, 3]`, or `static`.
  struct Annotation {
    std::optional<Spec> spec{};
    bool is_static = false;
  };

  Closure(std::shared_ptr<const SyntaxTree> tree, const FunctionCode& code, std::shared_ptr<Scope> scope,
          Signature signature, std::vector<Annotation> annotations);

  const Signature& signature() const { return signature_; }
  const std::vector<Annotation>& annotations() const { return annotations_; }
  Location where() const { return code_.where; }
  /// Calls the function with one value for each parameter, as `Signature::bind` gives them.
  Value call_bound(Values arguments) const;

  /// The function's free names that have values now, with those values.
  std::map<Symbol, Value> outer_values() const;
  /// The same function, for which these names have these values.
  Value with_values(const std::map<Symbol, Value>& values) const;
  bool was_made_in_trace() const { return scope_->was_made_in_trace(); }

  std::string type_name() const override { return "function"; }
  std::string repr() const override { return fmt::format("<function {}>", signature_.name); }
  std::string help() const override;
  bool is_callable() const override { return true; }
  Value call(const Call& call) const override { return call_bound(signature_.bind(call)); }
  int references_to(const Scope& scope) const override { return scope_.get() == &scope; }

 private:
  /// Checks the arguments against their annotations, and gives the sizes' names their values.
  void conform_arguments(Values& arguments, Scope& scope) const;

  std::shared_ptr<const SyntaxTree> tree_;
  const FunctionCode& code_;
  std::shared_ptr<Scope> scope_;
  Signature signature_;
  std::vector<Annotation> annotations_;
};

}  // namespace tfc::script
