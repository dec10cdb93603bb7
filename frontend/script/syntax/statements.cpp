// Statements, and what each may do to names and to the flow.

#include <algorithm>

#include "frontend/script/syntax/parser.h"

namespace tfc::script::syntax {

void Parser::statement(Block& into) {
  const Location where = peek().where;
  if (at("def") || at("@")) return definition(into);
  if (at("if")) return branch(into);
  if (accept("with")) return with(into, where);
  if (accept("for")) {
    auto& node = add<For>(where);
    node.target = targets();
    expect("in");
    node.source = expressions();
    node.body = loop_body(into, node.target);
    return into.statements.push_back(&node);
  }
  if (accept("while")) {
    auto& node = add<While>(where);
    node.condition = expression();
    node.body = loop_body(into, nullptr);
    return into.statements.push_back(&node);
  }
  do {
    simple_statement(into);
  } while (accept(";") && peek().kind != Token::Kind::newline);
  if (!accept(Token::Kind::newline)) expected("the end of the line");
}

void Parser::simple_statement(Block& into) {
  const Location where = peek().where;
  if (accept("pass")) return;
  if (at("return") || at("break") || at("continue")) return jump(into);
  if (at("global") || at("nonlocal")) return declaration();
  if (at("import") || at("from")) return import(into);
  if (accept("assert")) {
    auto& node = add<Assert>(where);
    node.condition = expression();
    if (accept(",")) node.message = expression();
    return into.statements.push_back(&node);
  }
  if (accept("del")) {
    auto& node = add<Remove>(where);
    do {
      node.targets.push_back(postfix());
      note_target(*node.targets.back(), into.effects);
    } while (accept(","));
    return into.statements.push_back(&node);
  }
  assignment(into);
}

void Parser::assignment(Block& into) {
  const Expression* value = expressions();
  const Location first = value->where, caret = peek().where;
  const std::string_view next = peek().kind == Token::Kind::symbol ? peek().spelling : "";
  // The operator of `+=` and its kin.
  const OperatorInfo* info = next.ends_with('=') ? find_operator(next.substr(0, next.size() - 1)) : nullptr;
  if (next == "=") {
    auto& node = add<Assign>(caret);
    // In `a = b = c`, each expression that an `=` follows is a target.
    while (accept("=")) {
      node.targets.push_back(value);
      note_target(*value, into.effects);
      value = expressions();
    }
    node.value = value;
    node.where = span(first, caret);
    into.statements.push_back(&node);
  } else if (info) {
    if (value->as<Sequence>()) throw Error(fmt::format("'{}' takes one target", next), first);
    note_target(*value, into.effects);
    auto& node = add<Update>(take().where);
    node.op = info->op;
    node.target = value;
    node.value = expressions();
    node.where = span(first, caret);
    into.statements.push_back(&node);
  } else {
    auto& node = add<Evaluate>(first);
    node.value = value;
    into.statements.push_back(&node);
  }
}

/// Fails unless `target` can be assigned to, and adds the names that this changes to `effects`.
void Parser::note_target(const Expression& target, Effects& effects) {
  if (const Name* name = target.as<Name>()) {
    effects.bound.insert(name->symbol);
  } else if (const Sequence* sequence = target.as<Sequence>()) {
    int stars = 0;
    for (const Expression* item : sequence->items) {
      const Starred* rest = item->as<Starred>();
      if (rest) ++stars;
      if (stars > 1) throw Error("only one target may have a '*'", item->where);
      note_target(rest ? *rest->value : *item, effects);
    }
  } else if (const Subscript* subscript = target.as<Subscript>()) {
    while (const Subscript* outer = subscript->object->as<Subscript>()) subscript = outer;
    if (const Name* root = subscript->object->as<Name>()) effects.indexed.insert(root->symbol);
  } else if (!target.as<Attribute>()) {
    throw Error("this cannot be assigned to", target.where);
  }
}

void Parser::jump(Block& into) {
  const Token& word = take();
  auto& node = add<Jump>(word.where);
  if (word.spelling == "return") {
    if (!function_) throw Error("'return' is outside a function", word.where);
    node.to = Jump::To::caller;
    if (at_expression()) node.value = expressions();
    into.effects.returns = true;
    function_->returns_early |= open_blocks_ > 1;
  } else {
    if (!in_loop_) throw Error(fmt::format("'{}' is outside a loop", word.spelling), word.where);
    if (word.spelling == "break") {
      node.to = Jump::To::loop_end;
      into.effects.breaks = true;
    } else {
      node.to = Jump::To::round_end;
      into.effects.continues = true;
    }
  }
  into.statements.push_back(&node);
}

void Parser::declaration() {
  const Token& word = take();
  if (!function_) throw Error(fmt::format("'{}' is outside a function", word.spelling), word.where);
  Symbols& declared = word.spelling == "global" ? function_->globals : function_->nonlocals;
  do {
    declared.insert(name());
  } while (accept(","));
}

void Parser::import(Block& into) {
  const bool picks_names = take().spelling == "from";
  do {
    auto& node = add<Import>(peek().where);
    node.module = name();
    if (picks_names) {
      expect("import");
      const bool bracketed = accept("(");
      if (bracketed || !accept("*")) {
        do {
          const Symbol picked = name();
          node.entries.push_back({picked, accept("as") ? name() : picked});
        } while (accept(",") && !at(")"));
      }
      if (bracketed) expect(")");
    } else {
      node.entries.push_back({nullptr, accept("as") ? name() : node.module});
    }
    for (const Import::Entry& entry : node.entries) into.effects.bound.insert(entry.as);
    into.statements.push_back(&node);
  } while (!picks_names && accept(","));
}

Block Parser::block() {
  const Nesting nesting(*this);
  expect(":");
  Block body;
  ++open_blocks_;
  if (accept(Token::Kind::newline)) {
    if (!accept(Token::Kind::indent)) expected("an indented block");
    while (!accept(Token::Kind::dedent)) statement(body);
  } else {
    statement(body);
  }
  --open_blocks_;
  return body;
}

Block Parser::loop_body(Block& around, const Expression* target) {
  const bool outer = std::exchange(in_loop_, true);
  Block body = block();
  in_loop_ = outer;
  if (at("else")) throw Error("a loop cannot have an 'else' in a script", peek().where);
  if (target) note_target(*target, body.effects);
  // The body's `break` and `continue` end at this loop, so they are no effects of the block around it.
  around.effects.include(
      {.bound = body.effects.bound, .indexed = body.effects.indexed, .returns = body.effects.returns});
  return body;
}

void Parser::branch(Block& into) {
  auto& node = add<Branch>(take().where);
  node.condition = expression();
  node.then = block();
  if (at("elif")) {
    const Nesting nesting(*this);
    branch(node.otherwise);
  } else if (accept("else")) {
    node.otherwise = block();
  }
  node.effects = node.then.effects;
  node.effects.include(node.otherwise.effects);
  into.effects.include(node.effects);
  into.statements.push_back(&node);
}

void Parser::with(Block& into, Location where) {
  auto& node = add<With>(where);
  node.context = expression();
  if (accept("as")) {
    node.target = postfix();
    note_target(*node.target, into.effects);
  }
  if (accept(",")) {
    const Nesting nesting(*this);
    with(node.body, where);
  } else {
    node.body = block();
  }
  into.effects.include(node.body.effects);
  into.statements.push_back(&node);
}

void Parser::definition(Block& into) {
  auto& node = add<Define>(peek().where);
  while (accept("@")) {
    node.decorators.push_back(expression());
    if (!accept(Token::Kind::newline)) expected("the end of the line");
  }
  expect("def");
  auto& code = add<FunctionCode>(peek().where);
  node.name = name();
  code.signature.name = node.name;
  expect("(");
  parameters(code, ")");
  take();
  if (accept("->")) expression();  // The result's annotation is ignored.

  const std::tuple outer(function_, open_blocks_, in_loop_);
  std::tie(function_, open_blocks_, in_loop_) = std::tuple(&code, 0, false);
  const auto names_before = std::ssize(names_);
  code.body = block();
  code.mentions = {names_.begin() + names_before, names_.end()};
  std::tie(function_, open_blocks_, in_loop_) = outer;

  for (const Symbol bound : code.body.effects.bound)
    if (!code.globals.contains(bound) && !code.nonlocals.contains(bound)) code.locals.insert(bound);
  const Evaluate* first = code.body.statements.empty() ? nullptr : code.body.statements[0]->as<Evaluate>();
  if (const Constant* text = first ? first->value->as<Constant>() : nullptr) code.documentation = text->value.str();
  node.code = &code;
  into.effects.bound.insert(node.name);
  into.statements.push_back(&node);
}

void Parser::parameters(FunctionCode& code, std::string_view closer) {
  using Kind = Signature::Parameter::Kind;
  Kind next_kind = Kind::plain;
  while (!at(closer)) {
    Kind kind = next_kind;
    if (accept("**")) {
      kind = Kind::keyword_rest;
    } else if (accept("*")) {
      if (next_kind != Kind::plain) expected("one '*' at most");
      next_kind = Kind::keyword_only;
      if (accept(",")) continue;  // A bare `*`.
      kind = Kind::rest;
    }
    const Location where = peek().where;
    const Symbol parameter = name();
    if (!code.locals.insert(parameter).second)
      throw Error(fmt::format("two parameters are named '{}'", parameter), where);
    code.parameters.push_back(parameter);
    code.signature.parameters.push_back({parameter, kind});
    const bool is_lambda = closer != ")";
    const bool is_starred = kind != next_kind;
    code.annotations.push_back(!is_lambda && accept(":") ? expression() : nullptr);
    code.defaults.push_back(!is_starred && accept("=") ? expression() : nullptr);
    const bool more = accept(",") && kind != Kind::keyword_rest;
    if (!more && !at(closer)) expected(fmt::format("',' or '{}'", closer));
  }
}

const Expression* Parser::lambda() {
  const Nesting nesting(*this);
  auto& node = add<Lambda>(take().where);
  auto& code = add<FunctionCode>(node.where);
  code.signature.name = "lambda";
  parameters(code, ":");
  take();
  auto& result = add<Jump>(peek().where);
  result.to = Jump::To::caller;
  const auto names_before = std::ssize(names_);
  result.value = expression();
  code.mentions = {names_.begin() + names_before, names_.end()};
  code.body.statements = {&result};
  node.code = &code;
  node.where = span(node.where);
  return &node;
}

}  // namespace tfc::script::syntax
