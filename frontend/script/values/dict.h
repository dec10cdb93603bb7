#pragma once

#include <ranges>

#include "frontend/script/values/containers.h"

namespace tfc::script {

/// Python's dict, built as CPython's is: records in the order of insertion, and an open-addressing table of their
/// positions. Numbers that are equal are one key, whatever their types.
class Dict : public Mutable {
 public:
  using Entry = std::pair<Value, Value>;

  size_t size() const;
  /// With `only_length`, the caller looks at the keys alone.
  auto entries(ItemKey read = all_items) const {
    begin_read(read);
    return pages_ | std::views::join | std::views::filter(&Record::hash) | std::views::transform(&Record::entry);
  }
  const Value* find(const Value& key) const;
  bool contains(const Value& key) const;
  void erase(const Value& key);
  void clear();

  std::string type_name() const override { return "dict"; }
  std::string repr() const override;
  bool truth() const override { return size() > 0; }
  std::span<const Binding> methods() const override;
  Value length() const override { return size(); }
  void each(FunctionRef<bool(const Value&)> visit) const override;
  Value item(const Value& key) const override;
  void set_item(const Value& key, const Value& value) override;
  std::optional<Values> parts() const override;
  Value with_parts(Values parts) const override;
  void add_to_key(Key& key) const override;

 private:
  struct Record {
    Entry entry;
    uint64_t hash = 0;  ///< 0 once it is erased.
  };
  static constexpr int32_t vacant = -1, page_size = 4096;

  Record& record_at(int32_t position) { return pages_[position / page_size][position % page_size]; }
  const Record& record_at(int32_t position) const { return pages_[position / page_size][position % page_size]; }

  /// The place in the table that leads to this key, or else the one where it would go.
  size_t place_of(const Value& key, uint64_t hash) const;
  bool is_taken(size_t place) const { return table_[place] != vacant && record_at(table_[place]).hash != 0; }
  /// Drops the erased records, and sizes the table for those that are left.
  void rebuild();

  // The records lie in pages. One array would pass 1 GB as it doubled towards `most_items`, and a deque would take 600
  // bytes for a single record.
  std::vector<std::vector<Record>> pages_;
  std::vector<int32_t> table_ = std::vector<int32_t>(8, vacant);  ///< Of the records' positions.
  size_t record_count_ = 0;                                       ///< Erased records included.
  size_t size_ = 0;
};

}  // namespace tfc::script
