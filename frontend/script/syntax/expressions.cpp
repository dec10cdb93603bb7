// Operators, from the loosest to the tightest.

#include "frontend/script/syntax/parser.h"

namespace tfc::script::syntax {

bool Parser::at_expression() const {
  switch (peek().kind) {
    case Token::Kind::name:
    case Token::Kind::number:
    case Token::Kind::text:
    case Token::Kind::format_text: return true;
    default: break;
  }
  for (const char* opener : {"(", "[", "{", "-", "+", "~", "*", "...", "not", "lambda", "None", "True", "False"})
    if (at(opener)) return true;
  return false;
}

const Expression* Parser::expressions() { return tuple_from(starred(), &Parser::starred); }

const Expression* Parser::targets() { return tuple_from(target(), &Parser::target); }

const Expression* Parser::tuple_from(const Expression* first, const Expression* (Parser::*item)()) {
  if (!at(",")) return first;
  auto& tuple = add<Sequence>(first->where);
  tuple.is_tuple = true;
  tuple.items = {first};
  while (accept(",") && (at_expression() || (item == &Parser::index && at(":"))))
    tuple.items.push_back((this->*item)());
  tuple.where = span(first->where);
  return &tuple;
}

const Expression* Parser::starred() { return at("*") ? target() : expression(); }

const Expression* Parser::target() {
  if (!at("*")) return infix();
  auto& node = add<Starred>(take().where);
  node.value = infix();
  return &node;
}

const Expression* Parser::expression() {
  if (at("lambda")) return lambda();
  const Expression* value = logical(false);
  if (!at("if")) return value;
  const Nesting nesting(*this);
  auto& node = add<Conditional>(take().where);
  node.then = value;
  node.condition = logical(false);
  expect("else");
  node.otherwise = expression();
  node.where = span(value->where, node.where);
  return &node;
}

const Expression* Parser::logical(bool is_and) {
  const auto operand = [&] { return is_and ? negation() : logical(true); };
  const Expression* left = operand();
  while (at(is_and ? "and" : "or")) {
    auto& node = add<Logical>(take().where);
    const auto earlier = std::ssize(callees_);
    node.is_and = is_and;
    node.left = left;
    node.right = operand();
    node.right_callees.assign(callees_.begin() + earlier, callees_.end());
    node.where = span(left->where, node.where);
    left = &node;
  }
  return left;
}

const Expression* Parser::negation() {
  if (!at("not")) return comparison();
  const Nesting nesting(*this);
  auto& node = add<Prefix>(take().where);
  node.op = PrefixOperator::logical_not;
  node.operand = negation();
  node.where = span(node.where);
  return &node;
}

std::optional<Operator> Parser::comparison_operator() {
  if (accept("in")) return Operator::in;
  if (accept("is")) return accept("not") ? Operator::is_not : Operator::is;
  if (at("not") && at("in", 1)) {
    next_ += 2;
    return Operator::not_in;
  }
  const OperatorInfo* info = peek().kind == Token::Kind::symbol ? find_operator(peek().spelling) : nullptr;
  if (!info || info->precedence > 0) return {};
  take();
  return info->op;
}

const Expression* Parser::comparison() {
  const Expression* first = infix();
  const Location caret = peek().where;
  std::optional<Operator> op = comparison_operator();
  if (!op) return first;
  auto& node = add<Comparison>(caret);
  node.operands = {first};
  for (; op; op = comparison_operator()) {
    node.ops.push_back(*op);
    node.operands.push_back(infix());
  }
  node.where = span(first->where, caret);
  return &node;
}

const Expression* Parser::infix(int least_precedence) {
  const Location start = peek().where;
  const Expression* left = prefix();
  while (peek().kind == Token::Kind::symbol) {
    const OperatorInfo* info = find_operator(peek().spelling);
    if (!info || info->precedence < least_precedence) break;
    auto& node = add<Infix>(take().where);
    node.op = info->op;
    node.left = left;
    if (info->op == Operator::power) {  // It groups to the right.
      const Nesting nesting(*this);
      node.right = infix(info->precedence);
    } else {
      node.right = infix(info->precedence + 1);
    }
    node.where = span(start, node.where);
    left = &node;
  }
  return left;
}

const Expression* Parser::prefix() {
  if (!at("-") && !at("+") && !at("~")) return postfix();
  const Nesting nesting(*this);
  auto& node = add<Prefix>(peek().where);
  node.op = PrefixOperator::invert;
  if (at("-")) node.op = PrefixOperator::minus;
  if (at("+")) node.op = PrefixOperator::plus;
  take();
  node.operand = infix(info_of(Operator::power).precedence);
  node.where = span(node.where);
  return &node;
}

const Expression* Parser::postfix() {
  const Location start = peek().where;
  const Expression* value = atom();
  while (true) {
    const Location caret = peek().where;
    if (accept("(")) {
      value = call(value);
    } else if (accept("[")) {
      const Nesting nesting(*this);
      auto& node = add<Subscript>(caret);
      node.object = value;
      node.index = at("]") ? constant(tuple_of({}), caret) : tuple_from(index(), &Parser::index);
      expect("]");
      node.where = span(start, caret);
      value = &node;
    } else if (accept(".")) {
      auto& node = add<Attribute>(peek().where);
      node.object = value;
      node.name = name();
      node.where = span(start, node.where);
      value = &node;
    } else {
      return value;
    }
  }
}

const Expression* Parser::call(const Expression* callee) {
  const Nesting nesting(*this);
  auto& node = add<Call>(callee->where);
  node.callee = callee;
  callees_.push_back(callee);
  while (!at(")")) {
    if (accept("**")) {
      node.keywords.emplace_back(nullptr, expression());
    } else if (peek().kind == Token::Kind::name && at("=", 1)) {
      const Symbol keyword = name();
      take();
      node.keywords.emplace_back(keyword, expression());
    } else {
      const Expression* argument = starred();
      if (!node.keywords.empty()) throw Error("an argument by position cannot follow one by keyword", argument->where);
      node.positional.push_back(at("for") ? comprehension(nullptr, argument) : argument);
    }
    if (!at(")") && !accept(",")) expected("',' or ')'");
  }
  take();
  node.where = span(callee->where, callee->where);
  return &node;
}

const Expression* Parser::index() {
  const Location first = peek().where;
  const Expression* start = at(":") ? nullptr : starred();
  if (!accept(":")) return start;
  auto& node = add<Slice>(first);
  node.start = start;
  if (at_expression()) node.stop = expression();
  if (accept(":") && at_expression()) node.step = expression();
  node.where = span(first);
  return &node;
}

}  // namespace tfc::script::syntax
