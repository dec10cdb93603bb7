#pragma once

#include <unordered_map>

#include "compiler/program.h"

namespace tfc::detail {

/// A trace's guards, without repeats. Of guards that differ only in a constant it keeps the strongest: `x[0]`, `x[1]`
/// and `x[2]` need `1 <= n`, `2 <= n` and `3 <= n`, and only the last stays.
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
