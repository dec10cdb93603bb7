#pragma once

#include <unordered_map>

#include "compiler/program.h"

namespace tfc::detail {

/// A trace's guards, each once. Of those that differ only in a constant, as `x[0]`, `x[1]` and so on leave them, it
/// keeps the one that implies the others.
class GuardSet {
 public:
  void add(const compiler::Guard& guard);
  const std::vector<compiler::Guard>& all() const { return guards_; }

 private:
  struct Hash {
    size_t operator()(const compiler::Guard& guard) const { return ir::hash_combine(guard.a.hash(), guard.b.hash()); }
  };

  std::vector<compiler::Guard> guards_;
  std::unordered_map<compiler::Guard, size_t, Hash> places_;  ///< By the guard without its constants.
};

}  // namespace tfc::detail
