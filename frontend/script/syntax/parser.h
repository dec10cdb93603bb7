#pragma once

// A recursive-descent parser for Python's grammar, as far as scripts have it.

#include "frontend/script/syntax/lexer.h"
#include "frontend/script/syntax/tree.h"

namespace tfc::script::syntax {

class Parser {
 public:
  Parser(std::vector<Token> tokens, SyntaxTree& tree) : tokens_(std::move(tokens)), tree_(tree) {}

  Block file();

 private:
  /// Counts one level of the grammar while it lives.
  class Nesting {
   public:
    explicit Nesting(Parser& parser);
    ~Nesting() { --parser_.depth_; }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;

   private:
    Parser& parser_;
  };

  // parser.cpp: tokens
  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }
  const Token& take() { return tokens_[next_ + 1 < tokens_.size() ? next_++ : next_]; }
  /// Whether that token is the keyword or symbol with this spelling.
  bool at(std::string_view spelling, size_t ahead = 0) const;
  bool accept(std::string_view spelling);
  bool accept(Token::Kind kind);
  void expect(std::string_view spelling);
  Symbol name();
  [[noreturn]] void expected(std::string_view what) const;
  /// From `first` to the last token taken, with the caret at `caret` if that is on the same line.
  Location span(Location first, Location caret = {}) const;

  template <class T>
  T& add(Location where) {
    Node& node = *tree_.nodes.emplace_back(new T());
    node.where = where;
    return static_cast<T&>(node);
  }

  // expressions.cpp
  bool at_expression() const;
  /// One expression, or a tuple of several with commas between them.
  const Expression* expressions();
  const Expression* targets();
  const Expression* tuple_from(const Expression* first, const Expression* (Parser::*item)());
  const Expression* starred();
  const Expression* target();
  const Expression* expression();
  const Expression* logical(bool is_and);
  const Expression* negation();
  const Expression* comparison();
  std::optional<Operator> comparison_operator();
  const Expression* infix(int least_precedence = 1);
  const Expression* prefix();
  const Expression* postfix();
  const Expression* call(const Expression* callee);
  const Expression* index();

  // atoms.cpp
  const Expression* atom();
  const Expression* constant(Value value, Location where);
  const Expression* bracketed(Location open, bool is_tuple);
  const Expression* braced(Location open);
  const Expression* comprehension(const Expression* key, const Expression* value);
  const Expression* strings();
  void format_fields(std::string_view text, Location start, bool raw, Formatted& into);
  Formatted::Field format_field(std::string_view text, Location start);

  // statements.cpp
  void statement(Block& into);
  void simple_statement(Block& into);
  void assignment(Block& into);
  void note_target(const Expression& target, Effects& effects);
  void jump(Block& into);
  void declaration();
  void import(Block& into);
  Block block();
  Block loop_body(Block& around, const Expression* target);
  void branch(Block& into);
  void with(Block& into, Location where);
  void definition(Block& into);
  void parameters(FunctionCode& code, std::string_view closer);
  const Expression* lambda();

  std::vector<Token> tokens_;
  SyntaxTree& tree_;
  size_t next_ = 0;
  int depth_ = 0;
  FunctionCode* function_ = nullptr;
  std::vector<Symbol> names_;  ///< Every name parsed so far, in order.
  int open_blocks_ = 0;        ///< In the innermost function, its body included.
  bool in_loop_ = false;
  Expressions callees_;  ///< Of every call so far.
};

}  // namespace tfc::script::syntax
