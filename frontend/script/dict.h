#pragma once

#include <deque>
#include <ranges>

#include "frontend/script/containers.h"

namespace tfc::script {

/// Keeps the order of insertion. Numbers that are equal are one key, whatever their types.
class Dict final : public Mutable {
 public:
  using Entry = std::pair<Value, Value>;

  size_t size() const { return size_; }
  auto entries() const { return records_ | std::views::filter(&Record::hash) | std::views::transform(&Record::entry); }
  const Value* find(const Value& key) const;
  void erase(const Value& key);
  void clear();

  std::string type_name() const override { return "dict"; }
  std::string repr() const override;
  bool truth() const override { return size_ > 0; }
  std::span<const Binding> methods() const override;
  Value length() const override { return size_; }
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
  static constexpr int32_t vacant = -1;

  /// The place in the table that leads to this key, or else the one where it would go.
  size_t place_of(const Value& key, uint64_t hash) const;
  bool is_taken(size_t place) const { return table_[place] != vacant && records_[table_[place]].hash != 0; }
  /// Drops the erased records, and sizes the table for those that are left.
  void rebuild();

  // A dict of the most items fits in 1 GB this way, and as a map of nodes it would not.
  std::deque<Record> records_;
  std::vector<int32_t> table_ = std::vector<int32_t>(8, vacant);  ///< Of positions in `records_`.
  size_t size_ = 0;
};

}  // namespace tfc::script
