// Names, literals, and what stands in brackets.

#include "frontend/script/syntax/parser.h"

namespace tfc::script::syntax {
namespace {

/// The place that `text` ends at, if it begins at `start`.
Location after(Location start, std::string_view text) {
  for (const char c : text) {
    start.line += c == '\n';
    start.column = c == '\n' ? 1 : start.column + 1;
  }
  start.begin = start.column;
  start.end = start.column + 1;
  return start;
}

/// The position of the first character of `text` that is among `wanted`, and outside all brackets and quotes.
size_t find_outside(std::string_view text, std::string_view wanted) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (depth == 0 && wanted.find(c) != std::string::npos) return i;
    if (c == '\'' || c == '"') {
      i = text.find(c, i + 1);
      if (i == std::string::npos) break;
    }
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') --depth;
  }
  return std::string::npos;
}

}  // namespace

const Expression* Parser::constant(Value value, Location where) {
  auto& node = add<Constant>(where);
  node.value = std::move(value);
  return &node;
}

const Expression* Parser::atom() {
  const Token& token = peek();
  if (token.kind == Token::Kind::text || token.kind == Token::Kind::format_text) return strings();
  if (token.kind == Token::Kind::name) {
    auto& node = add<Name>(token.where);
    node.symbol = name();
    return &node;
  }
  if (accept(Token::Kind::number)) return constant(number_of(token), token.where);
  if (accept("None")) return constant({}, token.where);
  if (accept("True") || accept("False")) return constant(token.spelling == "True", token.where);
  if (accept("...")) return constant(ellipsis_value(), token.where);
  if (accept("(") || accept("[")) return bracketed(token.where, token.spelling == "(");
  if (accept("{")) return braced(token.where);
  expected("an expression");
}

const Expression* Parser::bracketed(Location open, bool is_tuple) {
  const Nesting nesting(*this);
  const std::string_view closer = is_tuple ? ")" : "]";
  Expressions items;
  while (!at(closer)) {
    const Expression* item = starred();
    const bool is_parenthesized = is_tuple && at(closer);  // `(x)` is x, and no tuple.
    if (items.empty() && (at("for") || is_parenthesized)) {
      if (at("for")) item = comprehension(nullptr, item);
      expect(closer);
      return item;
    }
    items.push_back(item);
    if (!at(closer) && !accept(",")) expected(fmt::format("',' or '{}'", closer));
  }
  take();
  auto& node = add<Sequence>(span(open));
  node.items = std::move(items);
  node.is_tuple = is_tuple;
  return &node;
}

const Expression* Parser::braced(Location open) {
  const Nesting nesting(*this);
  auto& node = add<Dict>(open);
  while (!at("}")) {
    const Expression* key = accept("**") ? nullptr : expression();
    if (key && !accept(":")) expected("':', since scripts have dicts but no sets");
    const Expression* value = expression();
    if (key && node.entries.empty() && at("for")) {
      const Expression* all = comprehension(key, value);
      expect("}");
      return all;
    }
    node.entries.emplace_back(key, value);
    if (!at("}") && !accept(",")) expected("',' or '}'");
  }
  take();
  node.where = span(open);
  return &node;
}

const Expression* Parser::comprehension(const Expression* key, const Expression* value) {
  auto& node = add<Comprehension>(value->where);
  node.key = key;
  node.value = value;
  while (at("for") || at("if")) {
    const Expression* target = take().spelling == "for" ? targets() : nullptr;
    if (target) {
      Effects own;  // The target is checked, but its names are local to the comprehension.
      note_target(*target, own);
      expect("in");
    }
    node.clauses.push_back({target, logical(false)});
  }
  node.where = span(value->where);
  return &node;
}

/// Neighbouring string literals, joined. Without an f-string's field among them, they are a constant.
const Expression* Parser::strings() {
  auto& node = add<Formatted>(peek().where);
  node.fields.emplace_back();
  while (peek().kind == Token::Kind::text || peek().kind == Token::Kind::format_text) {
    const Token token = take();
    if (token.kind == Token::Kind::format_text) {
      format_fields(token.spelling, token.where, token.raw, node);
    } else {
      node.fields.back().before += token.raw ? std::string(token.spelling) : unescape(token.spelling, token.where);
    }
  }
  node.where = span(node.where);
  return node.fields.size() == 1 ? constant(node.fields[0].before, node.where) : &node;
}

void Parser::format_fields(std::string_view text, Location start, bool raw, Formatted& into) {
  const auto skip = [&](size_t count) {
    start = after(start, text.substr(0, count));
    text.remove_prefix(count);
  };
  while (!text.empty()) {
    const std::string_view plain = text.substr(0, text.find_first_of("{}"));
    std::string& before = into.fields.back().before;
    before += raw ? std::string(plain) : unescape(plain, start);
    skip(plain.size());
    if (text.starts_with("{{") || text.starts_with("}}")) {
      before += text[0];
      skip(2);
    } else if (!text.empty()) {
      const size_t length = text[0] == '{' ? find_outside(text.substr(1), "}") : std::string::npos;
      if (length == std::string::npos)
        throw Error(fmt::format("this '{}' has no partner; write it twice", text[0]), start);
      skip(1);
      Formatted::Field field = format_field(text.substr(0, length), start);
      field.before = before + field.before;
      into.fields.back() = std::move(field);
      into.fields.emplace_back();
      skip(length + 1);
    }
  }
}

/// Parses what stands between an f-string's braces, such as `x=!r:>{width}`.
Formatted::Field Parser::format_field(std::string_view text, Location start) {
  const Nesting nesting(*this);
  Formatted::Field field;
  std::string_view code = text.substr(0, find_outside(text, ":"));
  if (code.size() < text.size()) {
    auto& format = add<Formatted>(start);
    format.fields.emplace_back();
    format_fields(text.substr(code.size() + 1), after(start, text.substr(0, code.size() + 1)), true, format);
    field.format = &format;
  }
  field.as_repr = code.ends_with("!r");
  if (field.as_repr || code.ends_with("!s")) code.remove_suffix(2);
  if (code.ends_with('=')) {
    field.before = code;
    field.as_repr |= !field.format;
    code.remove_suffix(1);
  }
  Parser inner(tokenize_expression(code, start), tree_);
  inner.depth_ = depth_;
  field.value = inner.expressions();
  if (inner.peek().kind != Token::Kind::end) inner.expected("'}'");
  return field;
}

}  // namespace tfc::script::syntax
