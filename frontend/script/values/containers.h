#pragma once

// Python's own types: str, list, tuple, range and slice.

#include <mutex>

#include "frontend/script/values/value.h"
#include "runtime/support/scoped_change.h"

namespace tfc::script {

/// UTF-8, indexed by character.
class Text final : public Object {
 public:
  explicit Text(std::string text);

  const std::string& text() const { return text_; }
  /// A view into the text.
  std::string_view character(int64_t position) const;

  std::string type_name() const override { return "str"; }
  std::string repr() const override;
  bool truth() const override { return !text_.empty(); }
  std::span<const Binding> methods() const override;
  Value length() const override { return character_count_; }
  void each(FunctionRef<bool(const Value&)> visit) const override;
  Value item(const Value& index) const override;
  void add_to_key(Key& key) const override { key.add(std::string_view(text_)); }

 private:
  std::string text_;
  int64_t character_count_ = 0;
  mutable std::once_flag has_starts_;
  mutable std::vector<uint32_t> starts_;  ///< Of the characters, once text that is not ASCII has been indexed.
};

/// Which item of a list or dict is read or changed: one of the two below, or a number made from its position or key.
using ItemKey = uint64_t;
inline constexpr ItemKey all_items = 0;
/// Stands for the length of a list or the set of a dict's keys, apart from the items' values.
inline constexpr ItemKey only_length = 1;

/// An object that changes in place. `jit` watches its version.
class Mutable : public Object, public std::enable_shared_from_this<Mutable> {
 public:
  Mutable();
  uint64_t version() const { return version_; }
  bool was_made_in_trace() const { return was_made_in_trace_; }
  /// Makes each change an error, for a copy whose original would miss it. `advice` must live as long as the process.
  void refuse_changes(const char* advice) { refusal_ = advice; }

 protected:
  /// Fails under traced control flow that began after the object was made, since the host cannot follow its paths.
  void begin_change(ItemKey item = all_items, const Value& stored = {});
  /// Fails if traced control flow has left the item stale.
  void begin_read(ItemKey item = all_items) const;

 private:
  uint64_t version_ = 0;
  bool was_made_in_trace_;
  const char* refusal_ = nullptr;
};

/// Runs `body`, and gives the least serial of the lists and dicts that it changed.
Serial oldest_changed_in(FunctionRef<void()> body);

/// While it lives, a traced branch or loop body is open.
class TracedRegion : ScopedChange<Serial> {
 public:
  TracedRegion();

  /// Whether the innermost open region began after the object with this serial was made.
  static bool began_after(Serial serial);
};

/// A list or a tuple.
class Sequence final : public Mutable {
 public:
  Sequence(Values items, bool is_tuple) : items_(std::move(items)), is_tuple_(is_tuple) {}

  bool is_tuple() const { return is_tuple_; }
  const Values& items() const;
  /// The items, for a caller that is about to write `stored` to this one of them.
  Values& change(ItemKey item = all_items, const Value& stored = {});
  void append(const Value& item);
  /// Puts all that iterating over `source` gives before a position, which is kept within the list.
  void insert(int64_t position, const Value& source);
  /// An item or a slice.
  void erase(const Value& index);

  std::string type_name() const override { return is_tuple_ ? "tuple" : "list"; }
  std::string repr() const override;
  bool truth() const override { return size() > 0; }
  std::span<const Binding> methods() const override;
  Value length() const override { return size(); }
  void each(FunctionRef<bool(const Value&)> visit) const override;
  Value item(const Value& index) const override;
  void set_item(const Value& index, const Value& value) override;
  std::optional<Values> parts() const override { return items(); }
  Value with_parts(Values parts) const override { return make<Sequence>(std::move(parts), is_tuple_); }
  void add_to_key(Key& key) const override { key.add(is_tuple_); }
  int references_to(const Scope& scope) const override;

 private:
  int64_t size() const;
  const Value& at(int64_t position) const;

  Values items_;
  bool is_tuple_;
};

inline bool is_tuple(const Value& value) {
  const Sequence* sequence = value.as<Sequence>();
  return sequence && sequence->is_tuple();
}

/// The positions start, start + step, ..., `count` of them.
struct Progression {
  int64_t start, step, count;

  int64_t operator[](int64_t i) const { return static_cast<int64_t>(start + Integer{i} * step); }
};

/// `range`, and `loop`, which stays a loop inside `jit` although the host knows its bounds.
class Range final : public Object {
 public:
  Range(Value start, Value stop, Value step, bool stays_loop);

  bool is_traced() const;
  Progression positions() const;

  std::string type_name() const override { return "range"; }
  std::string repr() const override;
  bool truth() const override { return positions().count > 0; }
  Value length() const override { return positions().count; }
  void each(FunctionRef<bool(const Value&)> visit) const override;
  Value item(const Value& index) const override;

  const Value start, stop, step;

 private:
  bool stays_loop_;
};

/// `start:stop:step`
class SliceValue final : public Object {
 public:
  SliceValue(Value start, Value stop, Value step)
      : start(std::move(start)), stop(std::move(stop)), step(std::move(step)) {}

  /// What it picks from a sequence of this size.
  Progression positions(int64_t size) const;

  std::string type_name() const override { return "slice"; }

  const Value start, stop, step;
};

/// `...`
class EllipsisValue final : public Object {
 public:
  std::string type_name() const override { return "ellipsis"; }
};

/// A negative index counts from the end. `what` is the sequence's type.
int64_t checked_position(const Value& index, int64_t size, std::string_view what);

}  // namespace tfc::script
