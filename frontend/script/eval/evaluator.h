#pragma once

// This folder runs a syntax tree: a tree-walking evaluator, its scopes and closures, and `jit` for script functions. It
// is a part of the script language, and may use what frontend/script/session.h says.

#include "frontend/script/eval/join.h"

namespace tfc::script {

/// Runs one call of a function, or a script's top level. Control flow on host values happens, and control flow on
/// traced values is recorded.
class Evaluator {
 public:
  Evaluator(std::shared_ptr<const SyntaxTree> tree, std::shared_ptr<Scope> scope, const FunctionCode* function)
      : tree_(std::move(tree)), scope_(std::move(scope)), function_(function) {}

  Value run_function();
  /// Gives the value of a last statement that is an expression.
  Value run_script();

 private:
  /// How a statement ended.
  enum class Flow : uint8_t {
    onward,      ///< The next statement runs.
    unwinding,   ///< Statements are skipped up to `destination_`, by a jump that the host knows is taken.
    path_ended,  ///< This path has ended in a traced jump. Other paths go on where they merge.
  };

  /// A function body, loop, round, traced branch or `with` that is open around the current statement.
  struct Construct {
    std::optional<syntax::Jump::To> target_of{};  ///< The kind of jump that goes to its end.
    /// Whether what runs inside it now runs only on some paths, so that a jump out of it has to be traced.
    bool is_conditional = false;
    bool is_kernel = false;
    /// Records a jump to the construct's end in the trace.
    std::optional<FunctionRef<void()>> leave{};
  };
  /// Keeps a Construct in `open_` while it lives.
  class Opened;

  // expressions.cpp
  Value evaluate(const Expression& expression);
  Value evaluate_or_none(const Expression* expression) { return expression ? evaluate(*expression) : Value(); }
  Values evaluate_items(const Expressions& items);

  Value evaluate(const syntax::Dict& dict);
  Value evaluate(const syntax::Formatted& text);
  Value evaluate(const syntax::Comparison& comparison);
  Value evaluate(const syntax::Logical& logical);
  Value evaluate(const syntax::Conditional& conditional);
  Value evaluate(const syntax::Call& call);
  Value evaluate(const syntax::Comprehension& comprehension);
  Value collect(const syntax::Comprehension& comprehension);
  /// Where the last clause is a range, `foresee` is first told how often `body` will run, so that it can fail early.
  void run_clauses(std::span<const syntax::Comprehension::Clause> clauses, FunctionRef<void()> body,
                   FunctionRef<void(int64_t)> foresee);
  /// False only if each callee is known to be pure, so that `a and f(b)` may run it whatever `a` is.
  bool may_have_effects(const Expressions& callees);
  /// `then() if condition else otherwise()`, for a traced condition.
  Value choose(const Value& condition, FunctionRef<Value()> then, FunctionRef<Value()> otherwise);
  Value make_closure(const FunctionCode& code);

  // assignment.cpp
  /// A target whose object and index have been evaluated.
  struct Place {
    const Expression& target;
    Value object{}, index{};
    std::unique_ptr<Place> outer{};  ///< Where the object came from.
  };
  Place locate(const Expression& target);
  Value load(const Place& place);
  void store(const Place& place, const Value& value);
  void assign(const Expression& target, const Value& value);
  void unpack(const syntax::Sequence& targets, const Value& value);
  void update(const syntax::Update& update);
  void remove(const Expression& target);
  Scope* declared_scope(Symbol name) const;
  Slot& slot_to_assign(Symbol name, const Value& stored = {});

  // statements.cpp
  Value evaluate_last(const syntax::Evaluate& statement);
  Flow run(const Block& block);
  Flow run(const Statement& statement);
  void run(const syntax::Define& definition);
  void run(const syntax::Assert& assertion);
  void run(const syntax::Import& import);
  Flow run(const syntax::With& with);

  // control_flow.cpp
  Flow run(const syntax::Jump& jump);
  Flow run(const syntax::Branch& branch);
  Flow run(const syntax::For& loop);
  Flow run(const syntax::While& loop);
  Flow run_round(const Block& body);
  /// Runs `body`, whose end is the target of jumps of the kind `to`. `is_used` says whether it has such a jump that may
  /// be traced, and `slots` gives what the paths must then merge.
  Flow with_exit(syntax::Jump::To to, bool is_used, FunctionRef<NamedSlots()> slots, FunctionRef<Flow()> body);
  void traced_round(LoopJoin& top, FunctionRef<Flow()> body);
  Flow traced_while(const syntax::While& loop, const Value& first_condition);
  NamedSlots slots_of(const Effects& effects);

  std::shared_ptr<const SyntaxTree> tree_;
  std::shared_ptr<Scope> scope_;
  const FunctionCode* function_;  ///< Null at a script's top level, and in a comprehension.
  Slot result_;
  std::vector<Construct*> open_;  ///< The innermost last.
  const Construct* destination_ = nullptr;
};

class Evaluator::Opened {
 public:
  Opened(Evaluator& evaluator, Construct& construct) : open_(evaluator.open_) { open_.push_back(&construct); }
  ~Opened() { open_.pop_back(); }
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;

 private:
  std::vector<Construct*>& open_;
};

/// A traced value as the condition of a branch or loop.
Tensor condition_of(const Value& value);

}  // namespace tfc::script
