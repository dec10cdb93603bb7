#include "frontend/script/eval/closure.h"

#include <algorithm>

#include "frontend/script/eval/evaluator.h"
#include "frontend/script/syntax/source.h"
#include "frontend/script/values/tensor_value.h"

namespace tfc::script {

Closure::Closure(std::shared_ptr<const SyntaxTree> tree, const FunctionCode& code, std::shared_ptr<Scope> scope,
                 Signature signature, std::vector<Annotation> annotations)
    : tree_(std::move(tree)),
      code_(code),
      scope_(std::move(scope)),
      signature_(std::move(signature)),
      annotations_(std::move(annotations)) {}

Value Closure::call_bound(Values arguments) const {
  return Scope::nested(scope_, &code_.globals, [&](const std::shared_ptr<Scope>& scope) {
    for (const Symbol name : code_.locals) scope->declare(name);
    conform_arguments(arguments, *scope);
    for (size_t i = 0; i < arguments.size(); ++i) scope->declare(code_.parameters[i]).set(std::move(arguments[i]));
    return Evaluator(tree_, scope, &code_).run_function();
  });
}

std::map<Symbol, Value> Closure::outer_values() const {
  std::map<Symbol, Value> values;
  for (const Symbol name : code_.mentions) {
    if (code_.locals.contains(name) || code_.globals.contains(name) || code_.nonlocals.contains(name)) continue;
    if (const Value* value = scope_->try_read(name)) values.emplace(name, *value);
  }
  return values;
}

Value Closure::with_values(const std::map<Symbol, Value>& values) const {
  const auto scope = std::make_shared<Scope>(scope_);
  for (const auto& [name, value] : values) scope->declare(name).set(value);
  return make<Closure>(tree_, code_, scope, signature_, annotations_);
}

void Closure::conform_arguments(Values& arguments, Scope& scope) const {
  Tensors tensors;
  std::vector<std::optional<Spec>> specs;
  std::vector<Value*> annotated;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!annotations_[i].spec || arguments[i].is_none()) continue;
    if (!arguments[i].is_tensor() && !arguments[i].is_number())
      fail("{} needs a tensor for '{}', but got {}", signature_.name, code_.parameters[i], summary(arguments[i]));
    tensors.push_back(arguments[i].tensor());
    specs.push_back(annotations_[i].spec);
    annotated.push_back(&arguments[i]);
  }
  if (specs.empty()) return;
  for (const auto& [name, size] : detail::conform(tensors, specs)) scope.declare(intern(name)).set(size);
  for (size_t i = 0; i < tensors.size(); ++i)
    if (!annotated[i]->as<VariableValue>()) *annotated[i] = tensors[i];
}

std::string Closure::help() const {
  const std::string line = source_line(code_.where);
  const std::string head = line.substr(std::min<size_t>(code_.where.begin - 1, line.size()));
  return code_.documentation.empty() ? head : head + "\n    " + code_.documentation;
}

}  // namespace tfc::script
