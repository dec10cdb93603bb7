#pragma once

// Where names live.

#include "frontend/script/syntax/tree.h"
#include "tfc/jit.h"

namespace tfc::script {

class Session;

/// What one name holds in one scope.
struct Slot {
  std::optional<Value> value;
  std::string why_unset{};  ///< Completes "'x' has no value here: ...".
  /// A flag that a read of the slot sets, until the slot is assigned. It tells a loop whether its body reads the value
  /// that a round starts with.
  std::shared_ptr<bool> carry_is_read{};

  void set(Value given) {
    value = std::move(given);
    why_unset.clear();
    carry_is_read.reset();
  }
};

/// The names of one call of a function, of a comprehension, or of a whole script.
class Scope : public std::enable_shared_from_this<Scope> {
 public:
  /// The top-level scope of a script.
  explicit Scope(Session& session) : session_(session) {}
  /// `globals` are the names that the scope's function declares `global`.
  explicit Scope(std::shared_ptr<Scope> parent, const Symbols* globals = nullptr)
      : session_(parent->session_), parent_(std::move(parent)), globals_(globals) {}

  Session& session() const { return session_; }
  Serial serial() const { return serial_; }
  bool was_made_in_trace() const { return was_made_in_trace_; }
  Scope* parent() const { return parent_.get(); }
  Scope& root() { return parent_ ? parent_->root() : *this; }
  const std::map<Symbol, Slot>& slots() const { return slots_; }

  /// The name's slot in this very scope, which is added if it is new. Slots never move.
  Slot& declare(Symbol name) { return slots_[name]; }
  Slot* find(Symbol name);

  /// Looks outwards, and last in the library.
  const Value& read(Symbol name);
  /// The same, but null where `read` would fail.
  const Value* try_read(Symbol name);
  /// All that `read` would find.
  std::vector<std::string> visible_names() const;

  /// Runs `body` in a new scope. A function that was defined there refers to the scope, and the scope to the function,
  /// so however `body` ends, this breaks that reference cycle once nothing else refers to either.
  static Value nested(std::shared_ptr<Scope> parent, const Symbols* globals,
                      FunctionRef<Value(const std::shared_ptr<Scope>&)> body);
  void clear() { slots_.clear(); }

 private:
  static void release(const std::shared_ptr<Scope>& scope);
  /// Where a name that is not its own is looked for next.
  Scope& outer_for(Symbol name) { return globals_ && globals_->contains(name) ? root() : *parent_; }

  Session& session_;
  std::shared_ptr<Scope> parent_;
  const Symbols* globals_ = nullptr;
  std::map<Symbol, Slot> slots_;
  Serial serial_ = next_serial();
  bool was_made_in_trace_ = is_tracing();
};

}  // namespace tfc::script
