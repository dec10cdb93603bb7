#include "frontend/script/eval/evaluator.h"
#include "frontend/script/session.h"
#include "frontend/script/syntax/source.h"
#include "frontend/script/values/bounds.h"
#include "runtime/support/interrupt.h"
#include "tfc/control_flow.h"
#include "tfc/elementwise.h"

namespace tfc::script {
namespace {

template <class T>
const T& as(const Statement& statement) {
  return static_cast<const T&>(statement);
}

/// The text at `where`, as far as its first line goes.
std::string written(Location where) {
  constexpr int most_length = 200;
  const std::string line = source_line(where);
  return line.substr(std::min<size_t>(where.begin - 1, line.size()), std::min(where.end - where.begin, most_length));
}

}  // namespace

Value Evaluator::run_script() {
  const CallDepth depth;
  const std::vector<const Statement*>& statements = tree_->body.statements;
  for (const Statement* statement : statements) {
    const auto* last = statement == statements.back() ? statement->as<syntax::Evaluate>() : nullptr;
    if (last) return evaluate_last(*last);
    run(*statement);
  }
  return {};
}

Value Evaluator::evaluate_last(const syntax::Evaluate& statement) try {
  return evaluate(*statement.value);
} catch (const std::bad_alloc&) {
  throw Error("out of memory", statement.where);
}

Evaluator::Flow Evaluator::run(const Block& block) {
  rt::throw_if_interrupted();
  for (const Statement* statement : block.statements)
    if (const Flow flow = run(*statement); flow != Flow::onward) return flow;
  return Flow::onward;
}

Evaluator::Flow Evaluator::run(const Statement& statement) try {
  using Kind = Statement::Kind;
  const CallSite site(statement.where, CallSite::Override());
  check_stack();
  switch (statement.kind) {
    case Kind::expression: evaluate(*as<syntax::Evaluate>(statement).value); break;
    case Kind::assign: {
      const Value value = evaluate(*as<syntax::Assign>(statement).value);
      for (const Expression* target : as<syntax::Assign>(statement).targets) assign(*target, value);
      break;
    }
    case Kind::remove:
      for (const Expression* target : as<syntax::Remove>(statement).targets) remove(*target);
      break;
    case Kind::update: update(as<syntax::Update>(statement)); break;
    case Kind::define: run(as<syntax::Define>(statement)); break;
    case Kind::assertion: run(as<syntax::Assert>(statement)); break;
    case Kind::import: run(as<syntax::Import>(statement)); break;
    case Kind::jump: return run(as<syntax::Jump>(statement));
    case Kind::branch: return run(as<syntax::Branch>(statement));
    case Kind::for_loop: return run(as<syntax::For>(statement));
    case Kind::while_loop: return run(as<syntax::While>(statement));
    case Kind::with: return run(as<syntax::With>(statement));
  }
  return Flow::onward;
} catch (const std::bad_alloc&) {
  throw Error("out of memory", statement.where);
}

void Evaluator::run(const syntax::Define& definition) {
  const Values decorators = evaluate_items(definition.decorators);
  Value function = make_closure(*definition.code);
  for (auto decorator = decorators.rbegin(); decorator != decorators.rend(); ++decorator)
    function = (*decorator)({function});
  slot_to_assign(definition.name).set(function);
}

void Evaluator::run(const syntax::Assert& assertion) {
  const Value condition = evaluate(*assertion.condition);
  const Location where = assertion.condition->where;
  const CallSite site(where, CallSite::Override());
  if (!condition.is_traced() && condition.truth()) return;
  const std::string message =
      "assertion failed: " + (assertion.message ? evaluate(*assertion.message).str() : written(where));
  if (!condition.is_traced()) throw Error(message);
  const Tensor holds = condition.tensor();
  check(holds.dtype() == bool_ ? holds : holds != 0, message);
}

void Evaluator::run(const syntax::Import& import) {
  const Value module = scope_->session().import(import.module, import.where.file);
  for (const syntax::Import::Entry& entry : import.entries)
    slot_to_assign(entry.as).set(entry.name ? attribute_of(module, entry.name) : module);
  if (!import.entries.empty()) return;
  // from module import *
  for (const std::string& name : attribute_names(module))
    if (!name.starts_with('_')) slot_to_assign(intern(name)).set(attribute_of(module, name));
}

Evaluator::Flow Evaluator::run(const syntax::With& with) {
  const Value context = evaluate(*with.context);
  const CallSite site(with.context->where, CallSite::Override());
  Construct construct{.is_kernel = context.type_name() == "kernel"};
  const Opened opened(*this, construct);
  Flow flow = Flow::onward;
  context.expect<Object>("a kernel or a region after 'with'").enter([&](const Value& value) {
    const StalenessScope staleness;
    if (with.target) assign(*with.target, value);
    flow = run(with.body);
  });
  return flow;
}

}  // namespace tfc::script
