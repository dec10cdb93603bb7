#pragma once

// This folder turns a script's text into the syntax tree below. It is a part of the script language, and may use what
// frontend/script/session.h says. A SyntaxTree owns every node, so that no destructor recurses.

#include <set>

#include "frontend/script/binding/signature.h"
#include "frontend/script/values/operators.h"

namespace tfc::script {

/// Interned, so that equal names are equal pointers.
using Symbol = const char*;
using Symbols = std::set<Symbol>;

struct Node {
  virtual ~Node() = default;

  template <class T>
  const T* as() const {
    return dynamic_cast<const T*>(this);
  }

  Location where;
};

struct Expression : Node {
  enum class Kind : uint8_t {
    constant,
    name,
    sequence,
    dict,
    formatted,
    prefix,
    infix,
    comparison,
    logical,
    conditional,
    call,
    attribute,
    subscript,
    slice,
    starred,
    lambda,
    comprehension
  };
  Kind kind;
};
using Expressions = std::vector<const Expression*>;

struct Statement : Node {
  enum class Kind : uint8_t {
    expression,
    assign,
    update,
    remove,
    define,
    jump,
    branch,
    for_loop,
    while_loop,
    with,
    assertion,
    import
  };
  Kind kind;
};

/// What statements may do, which tracing has to know before it runs them.
struct Effects {
  Symbols bound;    ///< Names that are assigned.
  Symbols indexed;  ///< Names with an item that is assigned.
  bool breaks = false, continues = false, returns = false;

  void include(const Effects& inner);
};

struct Block {
  std::vector<const Statement*> statements;
  Effects effects;
};

/// A `def` or a `lambda`.
struct FunctionCode : Node {
  Signature signature;  ///< Without the values of its defaults.
  std::vector<Symbol> parameters;
  Expressions defaults, annotations;  ///< For each parameter, or null.
  Block body;
  Symbols locals;
  Symbols globals, nonlocals;  ///< As declared.
  Symbols mentions;            ///< All names in its body.
  bool returns_early = false;  ///< Whether a `return` stands in an inner block, where it may be traced.
  std::string documentation;
};

namespace syntax {

template <class Base, Base::Kind K>
struct NodeOf : Base {
  NodeOf() { this->kind = K; }
};
template <Expression::Kind K>
using ExpressionOf = NodeOf<Expression, K>;
template <Statement::Kind K>
using StatementOf = NodeOf<Statement, K>;

struct Constant final : ExpressionOf<Expression::Kind::constant> {
  Value value;
};
struct Name final : ExpressionOf<Expression::Kind::name> {
  Symbol symbol;
};
struct Sequence final : ExpressionOf<Expression::Kind::sequence> {
  Expressions items;
  bool is_tuple;
};
struct Dict final : ExpressionOf<Expression::Kind::dict> {
  std::vector<std::pair<const Expression*, const Expression*>> entries;  ///< `**other` has no key.
};
struct Formatted final : ExpressionOf<Expression::Kind::formatted> {
  struct Field {
    std::string before;
    const Expression* value = nullptr;
    const Expression* format = nullptr;
    bool as_repr = false;
  };
  std::vector<Field> fields;
};
struct Prefix final : ExpressionOf<Expression::Kind::prefix> {
  PrefixOperator op;
  const Expression* operand;
};
struct Infix final : ExpressionOf<Expression::Kind::infix> {
  Operator op;
  const Expression *left, *right;
};
/// `a < b <= c`
struct Comparison final : ExpressionOf<Expression::Kind::comparison> {
  Expressions operands;
  std::vector<Operator> ops;
};
struct Logical final : ExpressionOf<Expression::Kind::logical> {
  bool is_and;
  const Expression *left, *right;
  Expressions right_callees;  ///< The functions that `right` calls. Only a call can have a side effect.
};
struct Conditional final : ExpressionOf<Expression::Kind::conditional> {
  const Expression *condition, *then, *otherwise;
};
struct Call final : ExpressionOf<Expression::Kind::call> {
  const Expression* callee;
  Expressions positional;
  std::vector<std::pair<Symbol, const Expression*>> keywords;  ///< `**other` has no name.
};
struct Attribute final : ExpressionOf<Expression::Kind::attribute> {
  const Expression* object;
  Symbol name;
};
struct Subscript final : ExpressionOf<Expression::Kind::subscript> {
  const Expression *object, *index;
};
struct Slice final : ExpressionOf<Expression::Kind::slice> {
  const Expression *start = nullptr, *stop = nullptr, *step = nullptr;
};
struct Starred final : ExpressionOf<Expression::Kind::starred> {
  const Expression* value;
};
struct Lambda final : ExpressionOf<Expression::Kind::lambda> {
  const FunctionCode* code;
};
struct Comprehension final : ExpressionOf<Expression::Kind::comprehension> {
  /// `for target in source`, or with no target `if source`.
  struct Clause {
    const Expression *target, *source;
  };
  const Expression *key = nullptr, *value;
  std::vector<Clause> clauses;
};

struct Evaluate final : StatementOf<Statement::Kind::expression> {
  const Expression* value;
};
struct Assign final : StatementOf<Statement::Kind::assign> {
  Expressions targets;
  const Expression* value;
};
/// `target += value`
struct Update final : StatementOf<Statement::Kind::update> {
  Operator op;
  const Expression *target, *value;
};
struct Remove final : StatementOf<Statement::Kind::remove> {
  Expressions targets;
};
struct Define final : StatementOf<Statement::Kind::define> {
  Symbol name;
  const FunctionCode* code;
  Expressions decorators;
};
struct Jump final : StatementOf<Statement::Kind::jump> {
  /// The targets of `break`, `continue` and `return`.
  enum class To : uint8_t { loop_end, round_end, caller };
  To to;
  const Expression* value = nullptr;
};
struct Branch final : StatementOf<Statement::Kind::branch> {
  const Expression* condition;
  Block then, otherwise;
  Effects effects;
};
struct For final : StatementOf<Statement::Kind::for_loop> {
  const Expression *target, *source;
  Block body;  ///< Its effects include binding the target.
};
struct While final : StatementOf<Statement::Kind::while_loop> {
  const Expression* condition;
  Block body;
};
struct With final : StatementOf<Statement::Kind::with> {
  const Expression *context, *target = nullptr;
  Block body;
};
struct Assert final : StatementOf<Statement::Kind::assertion> {
  const Expression *condition, *message = nullptr;
};
struct Import final : StatementOf<Statement::Kind::import> {
  struct Entry {
    Symbol name;  ///< Null for the module itself.
    Symbol as;
  };
  Symbol module;
  std::vector<Entry> entries;  ///< Empty for `*`.
};

}  // namespace syntax

struct SyntaxTree {
  Block body;
  std::vector<std::unique_ptr<Node>> nodes;
};

struct Source;
std::shared_ptr<const SyntaxTree> parse(const Source& source);

}  // namespace tfc::script
