#include "runtime/files/tables/vocabulary.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "runtime/support/fail.h"

namespace tfc::files {
namespace {

uint32_t hash_of_word(std::string_view word) { return static_cast<uint32_t>(std::hash<std::string_view>()(word)); }

}  // namespace

std::optional<int64_t> Vocabulary::find(std::string_view word) const {
  if (slots_.empty()) return std::nullopt;
  const uint32_t hash = hash_of_word(word);
  for (size_t place = hash;; ++place) {
    const Slot slot = slots_[place & (slots_.size() - 1)];
    if (slot.code == vacant) return std::nullopt;
    if (slot.hash == hash && words_[slot.code] == word) return slot.code;
  }
}

int64_t Vocabulary::add(std::string_view word) {
  if (words_.size() == vacant) fail("a column has more than {} different words", vacant);
  if (2 * words_.size() >= slots_.size()) {
    std::vector<Slot> old(std::max<size_t>(2 * slots_.size(), 16));
    old.swap(slots_);
    for (const Slot slot : old)
      if (slot.code != vacant) insert(slot);
  }
  insert({hash_of_word(word), static_cast<uint32_t>(words_.size())});
  words_.emplace_back(word);
  return std::ssize(words_) - 1;
}

void Vocabulary::insert(Slot slot) {
  size_t place = slot.hash;
  while (slots_[place & (slots_.size() - 1)].code != vacant) ++place;
  slots_[place & (slots_.size() - 1)] = slot;
}

std::vector<std::string> Vocabulary::take_words() && {
  slots_ = std::vector<Slot>();
  return std::move(words_);
}

}  // namespace tfc::files
