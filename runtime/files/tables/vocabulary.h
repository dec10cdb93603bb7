#pragma once

// Numbers the distinct words of a column, in order of first appearance.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tfc::files {

/// A column of users may have millions of words, so finding one is all cache misses. A flat table takes two, and
/// the linked nodes of `std::unordered_map` take several more.
class Vocabulary {
 public:
  std::optional<int64_t> find(std::string_view word) const;
  /// Gives the code of a word that it does not have yet.
  int64_t add(std::string_view word);

  /// By their codes.
  const std::vector<std::string>& words() const { return words_; }
  std::vector<std::string> take_words() &&;

 private:
  static constexpr uint32_t vacant = UINT32_MAX;
  struct Slot {
    uint32_t hash = 0, code = vacant;
  };

  void insert(Slot slot);

  std::vector<std::string> words_;
  /// A hash table with linear probing. Its size is a power of two, and it is at most half full.
  std::vector<Slot> slots_;
};

}  // namespace tfc::files
