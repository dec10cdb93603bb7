#include "frontend/script/values/dict.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "frontend/script/syntax/source.h"
#include "frontend/script/values/bounds.h"
#include "frontend/script/values/nest.h"
#include "runtime/support/interrupt.h"

namespace tfc::script {
namespace {

std::optional<Integer> whole_number(const Value& key) {
  if (key.is_integer()) return key.wide_integer();
  if (!key.is_number() || !(std::abs(key.real()) < 0x1p127) || key.real() != std::trunc(key.real())) return {};
  return static_cast<Integer>(key.real());
}

/// Never 0. Neighbouring integers get neighbouring hashes, which keeps a dict of them in the cache as it fills.
uint64_t key_hash(const Value& key) {
  constexpr uint64_t top_bit = uint64_t{1} << 63;
  if (const auto whole = whole_number(key))
    return top_bit | (static_cast<uint64_t>(*whole) + static_cast<uint64_t>(*whole >> 63));
  if (key.is_text()) return top_bit | std::hash<std::string>()(key.text());
  const Sequence* tuple = key.as<Sequence>();
  if (key.is_tensor() || key.as<Dict>() || (tuple && !tuple->is_tuple()))
    fail("a {} cannot be a key of a dict", key.type_name());
  if (!tuple) return top_bit | std::hash<std::string>()(form_of(key, {}));
  const ValueDepth depth;
  rt::throw_if_interrupted();
  Key hashes;
  for (const Value& part : tuple->items()) hashes.add(key_hash(part));
  return top_bit | std::hash<std::string>()(hashes.bytes());
}

bool is_same_key(const Value& a, const Value& b) {
  if (const auto x = whole_number(a), y = whole_number(b); x || y) return x == y;
  if (a.is_text() || b.is_text()) return a.is(b);
  const Sequence *left = a.as<Sequence>(), *right = b.as<Sequence>();
  if (left && right) return std::ranges::equal(left->items(), right->items(), is_same_key);
  return form_of(a, {}) == form_of(b, {});
}

/// The same key with each whole number as an int, so that equal keys such as (1.0, True) and (1, 1) look alike.
Value canonical_key(const Value& key) {
  if (const auto whole = whole_number(key)) return *whole;
  if (!key.is_sequence()) return key;
  Values parts = key.items();
  for (Value& part : parts) part = canonical_key(part);
  return tuple_of(std::move(parts));
}

/// CPython's probe sequence. The hash's high bits are mixed in step by step, and after that every place is reached.
class Probe {
 public:
  Probe(uint64_t hash, size_t places) : place_(hash), unused_bits_(hash), mask_(places - 1) {}

  size_t place() const { return place_ & mask_; }
  void advance() {
    unused_bits_ >>= 5;
    place_ = 5 * place_ + 1 + unused_bits_;
  }

 private:
  uint64_t place_, unused_bits_, mask_;
};

}  // namespace

size_t Dict::place_of(const Value& key, uint64_t hash) const {
  std::optional<size_t> first_erased;
  for (Probe probe(hash, table_.size());; probe.advance()) {
    if (table_[probe.place()] == vacant) return first_erased.value_or(probe.place());
    const Record& record = record_at(table_[probe.place()]);
    if (record.hash == hash && is_same_key(record.entry.first, key)) return probe.place();
    if (record.hash == 0 && !first_erased) first_erased = probe.place();
  }
}

void Dict::rebuild() {
  std::vector<int32_t> table(std::bit_ceil(2 * size_ + 8), vacant);
  int32_t kept = 0;
  for (Record& record : pages_ | std::views::join) {
    if (record.hash == 0) continue;
    Probe probe(record.hash, table.size());
    while (table[probe.place()] != vacant) probe.advance();
    table[probe.place()] = kept;
    record_at(kept++) = std::move(record);
  }
  pages_.resize((kept + page_size - 1) / page_size);
  if (kept % page_size != 0) pages_.back().resize(kept % page_size);
  record_count_ = kept;
  table_ = std::move(table);
}

size_t Dict::size() const {
  begin_read(only_length);
  return size_;
}

const Value* Dict::find(const Value& key) const {
  const uint64_t hash = key_hash(key);
  begin_read(hash);
  const size_t place = place_of(key, hash);
  return is_taken(place) ? &record_at(table_[place]).entry.second : nullptr;
}

bool Dict::contains(const Value& key) const {
  begin_read(only_length);
  return is_taken(place_of(key, key_hash(key)));
}

void Dict::set_item(const Value& key, const Value& value) {
  const uint64_t hash = key_hash(key);
  Record added{{key, value}, hash};
  const bool is_two_thirds_full = 3 * record_count_ >= 2 * table_.size();
  if (is_two_thirds_full) rebuild();
  const size_t place = place_of(added.entry.first, hash);
  begin_change(hash, value);
  if (is_taken(place)) {
    record_at(table_[place]).entry.second = std::move(added.entry.second);
    return;
  }
  check_item_count(size_ + 1);
  begin_change(only_length);
  pages_.resize(record_count_ / page_size + 1);
  pages_.back().push_back(std::move(added));
  table_[place] = static_cast<int32_t>(record_count_++);
  ++size_;
}

void Dict::erase(const Value& key) {
  item(key);  // Fails if the key is missing.
  begin_change();
  record_at(table_[place_of(key, key_hash(key))]) = {};
  --size_;
  const bool is_mostly_erased = 2 * size_ < record_count_;
  if (is_mostly_erased) rebuild();
}

void Dict::clear() {
  begin_change();
  pages_.clear();
  size_ = 0;
  rebuild();
}

Value Dict::item(const Value& key) const {
  if (const Value* found = find(key)) return *found;
  if (!key.is_text()) fail("the dict has no key {}", key.repr());
  std::vector<std::string> names;
  for (const Entry& entry : entries()) names.push_back(entry.first.str());
  fail("the dict has no key {}{}", key.repr(), suggestion(key.text(), names));
}

std::string Dict::repr() const {
  const ValueDepth depth;
  std::string out;
  for (const auto& [key, value] : entries()) {
    out += fmt::format("{}{}: {}", out.empty() ? "" : ", ", key.repr(), value.repr());
    check_text_size(out.size());
  }
  return "{" + out + "}";
}

void Dict::each(FunctionRef<bool(const Value&)> visit) const {
  // The visitor may change the dict.
  Values keys;
  keys.reserve(size_);
  for (const Entry& entry : entries(only_length)) keys.push_back(entry.first);
  list_of(std::move(keys)).each(visit);
}

std::optional<Values> Dict::parts() const {
  Values values;
  values.reserve(size_);
  for (const Entry& entry : entries()) values.push_back(entry.second);
  return values;
}

Value Dict::with_parts(Values parts) const {
  auto dict = std::make_shared<Dict>();
  auto part = parts.begin();
  for (const Entry& entry : entries()) dict->set_item(entry.first, *part++);
  return dict;
}

void Dict::add_to_key(Key& key) const {
  for (const Entry& entry : entries()) key.add(std::string_view(form_of(canonical_key(entry.first), {})));
}

Value dict_of(const std::vector<std::pair<Value, Value>>& entries) {
  auto dict = std::make_shared<Dict>();
  for (const auto& [key, value] : entries) dict->set_item(key, value);
  return dict;
}

}  // namespace tfc::script
