#include "frontend/script/syntax/parser.h"

#include "frontend/script/syntax/source.h"
#include "frontend/script/values/bounds.h"

namespace tfc::script {

void Effects::include(const Effects& inner) {
  bound.insert(inner.bound.begin(), inner.bound.end());
  indexed.insert(inner.indexed.begin(), inner.indexed.end());
  breaks |= inner.breaks;
  continues |= inner.continues;
  returns |= inner.returns;
}

std::shared_ptr<const SyntaxTree> parse(const Source& source) {
  auto tree = std::make_shared<SyntaxTree>();
  tree->body = syntax::Parser(tokenize(source.name, source.text, source.is_python), *tree).file();
  return tree;
}

namespace syntax {

Parser::Nesting::Nesting(Parser& parser) : parser_(parser) {
  if (parser.depth_ == most_syntax_depth)
    throw Error(fmt::format("the script nests more than {} deep", most_syntax_depth), parser.peek().where);
  check_stack();
  ++parser.depth_;
}

Block Parser::file() {
  Block body;
  while (peek().kind != Token::Kind::end) statement(body);
  return body;
}

bool Parser::at(std::string_view spelling, size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == Token::Kind::symbol || token.kind == Token::Kind::keyword) && token.spelling == spelling;
}

bool Parser::accept(std::string_view spelling) { return at(spelling) && accept(peek().kind); }

bool Parser::accept(Token::Kind kind) {
  if (peek().kind != kind) return false;
  take();
  return true;
}

void Parser::expect(std::string_view spelling) {
  if (!accept(spelling)) expected(fmt::format("'{}'", spelling));
}

Symbol Parser::name() {
  if (peek().kind != Token::Kind::name) expected("a name");
  return names_.emplace_back(intern(take().spelling));
}

void Parser::expected(std::string_view what) const {
  const Token& token = peek();
  if (at("class") || at("try") || at("except") || at("raise") || at("yield"))
    throw Error(fmt::format("scripts have no '{}'", token.spelling), token.where);
  std::string found = fmt::format("'{:.40}'", token.spelling);
  switch (token.kind) {
    case Token::Kind::newline: found = "the end of the line"; break;
    case Token::Kind::indent: found = "an indented line"; break;
    case Token::Kind::text:
    case Token::Kind::format_text: found = "a string"; break;
    case Token::Kind::dedent:
    case Token::Kind::end: {
      size_t ahead = 0;
      while (peek(ahead).kind == Token::Kind::dedent) ++ahead;
      if (peek(ahead).kind == Token::Kind::end)
        throw Error(fmt::format("expected {}, but nothing follows", what), token.where);
      found = "the end of the block";
      break;
    }
    default: break;
  }
  throw Error(fmt::format("expected {}, but found {}", what, found), token.where);
}

Location Parser::span(Location first, Location caret) const {
  const Location last = tokens_[next_ - 1].where;
  if (caret && caret.line != first.line) first = caret;
  first.column = caret ? caret.column : first.begin;
  first.end = last.line == first.line ? last.end : INT32_MAX;
  return first;
}

}  // namespace syntax
}  // namespace tfc::script
