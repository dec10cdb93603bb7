#include "frontend/script/values/containers.h"

#include <algorithm>

#include "frontend/dsl/control/rebinding.h"
#include "frontend/dsl/trace/sizes.h"
#include "frontend/script/aliases/staleness.h"
#include "frontend/script/eval/watch.h"
#include "frontend/script/values/bounds.h"
#include "tfc/jit.h"

namespace tfc::script {
namespace {

thread_local Serial region_start = 0;

/// Whether it is a traced integer whose value does not follow from the arguments' sizes.
bool is_known_only_when_run(const Value& index) {
  if (!index.is_tensor()) return false;
  const Tensor x = index.tensor();
  if (!x.is_traced() || !is_integer(x.dtype()) || x.rank() > 0) return false;
  const auto known = detail::known_integer(x);
  return !known || !detail::example_of(*known);
}
thread_local Serial oldest_changed = 0;

ItemKey key_of_position(int64_t position) { return only_length + 1 + position; }

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

Progression progression(Integer start, Integer stop, int64_t step) {
  const Integer distance = step > 0 ? stop - start : start - stop;
  const Integer stride = step > 0 ? step : -Integer{step};
  const Integer count = std::clamp<Integer>((distance + stride - 1) / stride, 0, INT64_MAX);
  return {static_cast<int64_t>(start), step, static_cast<int64_t>(count)};
}

}  // namespace

int64_t checked_position(const Value& index, int64_t size, std::string_view what) {
  if (is_known_only_when_run(index))
    fail(
        "a {} is indexed while tracing, but this index depends on data or on the counter of a `loop`; count with "
        "`range`, or `stack` the items into one tensor",
        what);
  const int64_t position = index.integer();
  if (position < -size || position >= size)
    fail("index {} is out of range for a {} of length {}", position, what, size);
  return position < 0 ? position + size : position;
}

Text::Text(std::string text) : text_(std::move(text)) {
  check_text_size(text_.size());
  character_count_ = std::count_if(text_.begin(), text_.end(), starts_character);
}

std::string Text::repr() const {
  const char quote = text_.find('\'') != std::string::npos && text_.find('"') == std::string::npos ? '"' : '\'';
  std::string out(1, quote);
  for (const char c : text_) {
    if (const size_t special = std::string_view("\n\t\r").find(c); special != std::string::npos) {
      out += {'\\', "ntr"[special]};
    } else if (c >= 0 && c < ' ') {
      out += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      if (c == quote || c == '\\') out += '\\';
      out += c;
    }
  }
  return out + quote;
}

std::string_view Text::character(int64_t position) const {
  if (character_count_ == text_.size()) return std::string_view(text_).substr(position, 1);
  std::call_once(has_starts_, [&] {
    for (size_t i = 0; i <= text_.size(); ++i)
      if (starts_character(text_.c_str()[i])) starts_.push_back(i);
  });
  return std::string_view(text_).substr(starts_[position], starts_[position + 1] - starts_[position]);
}

void Text::each(FunctionRef<bool(const Value&)> visit) const {
  for (int64_t i = 0; i < character_count_; ++i)
    if (!visit(std::string(character(i)))) return;
}

Value Text::item(const Value& index) const {
  const SliceValue* slice = index.as<SliceValue>();
  if (!slice) return std::string(character(checked_position(index, character_count_, "str")));
  const Progression picked = slice->positions(character_count_);
  std::string part;
  for (int64_t i = 0; i < picked.count; ++i) part += character(picked[i]);
  return part;
}

Mutable::Mutable() : was_made_in_trace_(is_tracing()) {}

void Mutable::begin_change(ItemKey item, const Value& stored) {
  if (refusal_) fail("this {} cannot be changed here: {}", type_name(), refusal_);
  if (TracedRegion::began_after(serial()))
    fail("a {} from outside a traced branch or loop cannot be changed inside it in this way; use a variable",
         type_name());
  note_change(*this, item, stored);
  ++version_;
  oldest_changed = std::min(oldest_changed, serial());
}

void Mutable::begin_read(ItemKey item) const {
  note_read(*this, item);
  if (Watch::is_recording()) Watch::note(*this);
}

Serial oldest_changed_in(FunctionRef<void()> body) {
  const Serial outer = std::exchange(oldest_changed, UINT64_MAX);
  body();
  const Serial inner = oldest_changed;
  oldest_changed = std::min(outer, inner);
  return inner;
}

TracedRegion::TracedRegion() : ScopedChange(region_start, next_serial()) { detail::TracedBody::leave_to_interpreter(); }

bool TracedRegion::began_after(Serial serial) { return serial < region_start; }

const Values& Sequence::items() const {
  begin_read();
  return items_;
}

int64_t Sequence::size() const {
  begin_read(only_length);
  return std::ssize(items_);
}

const Value& Sequence::at(int64_t position) const {
  begin_read(key_of_position(position));
  return items_[position];
}

Values& Sequence::change(ItemKey item, const Value& stored) {
  if (is_tuple_) fail("a tuple cannot be changed");
  // Such a change may move items, and marks of staleness go by position. So no item may be stale.
  if (item == all_items) begin_read();
  begin_change(item, stored);
  return items_;
}

void Sequence::append(const Value& item) {
  check_item_count(items_.size() + 1);
  change(only_length, item).push_back(item);
}

void Sequence::insert(int64_t position, const Value& source) {
  if (const Sequence* other = source.as<Sequence>()) check_item_count(items_.size() + other->items_.size());
  Values more = source.items();
  check_item_count(items_.size() + more.size());
  const int64_t size = std::ssize(items_);
  position = std::clamp<int64_t>(position < 0 ? position + size : position, 0, size);
  const ItemKey changed = position == size ? only_length : all_items;
  // Only a trace needs to be told of each value that is stored.
  if (is_tracing())
    for (const Value& item : more) begin_change(changed, item);
  change(changed).insert(items_.begin() + position, std::move_iterator(more.begin()), std::move_iterator(more.end()));
}

std::string Sequence::repr() const {
  const ValueDepth depth;
  std::string out;
  for (const Value& item : items()) {
    out += (out.empty() ? "" : ", ") + item.repr();
    check_text_size(out.size());
  }
  return is_tuple_ ? "(" + out + (items_.size() == 1 ? ",)" : ")") : "[" + out + "]";
}

void Sequence::each(FunctionRef<bool(const Value&)> visit) const {
  // The visitor may change the list, so this holds neither an iterator nor a reference into it.
  for (int64_t i = 0; i < size(); ++i)
    if (!visit(Value(at(i)))) return;
}

Value Sequence::item(const Value& index) const {
  const SliceValue* slice = index.as<SliceValue>();
  if (!slice) return at(checked_position(index, size(), type_name()));
  const Progression picked = slice->positions(size());
  Values part;
  for (int64_t i = 0; i < picked.count; ++i) part.push_back(at(picked[i]));
  return with_parts(std::move(part));
}

void Sequence::set_item(const Value& index, const Value& value) {
  const SliceValue* slice = index.as<SliceValue>();
  if (!slice) {
    const int64_t position = checked_position(index, size(), type_name());
    change(key_of_position(position), value)[position] = value;
    return;
  }
  const Values given = value.items();
  const Progression picked = slice->positions(std::ssize(items_));
  Values& items = change(all_items, value);
  if (picked.step == 1) {
    check_item_count(items.size() + given.size() - picked.count);
    const auto first = items.begin() + picked.start;
    items.insert(items.erase(first, first + picked.count), given.begin(), given.end());
    return;
  }
  if (picked.count != given.size()) fail("a slice of {} items cannot take {}", picked.count, given.size());
  for (int64_t i = 0; i < picked.count; ++i) items[picked[i]] = given[i];
}

void Sequence::erase(const Value& index) {
  const auto* slice = index.as<SliceValue>();
  const Progression picked = slice ? slice->positions(std::ssize(items_))
                                   : Progression{checked_position(index, std::ssize(items_), type_name()), 1, 1};
  Values& items = change();
  if (picked.count == 0) return;
  const int64_t first = std::min(picked[0], picked[picked.count - 1]);
  const int64_t last = std::max(picked[0], picked[picked.count - 1]);
  int64_t kept = first;
  for (int64_t i = first; i < std::ssize(items); ++i)
    if (i > last || (i - first) % picked.step != 0) items[kept++] = std::move(items[i]);
  items.resize(kept);
}

int Sequence::references_to(const Scope& scope) const {
  int count = 0;
  for (const Value& item : items_)
    if (item.is_callable() && item.object().use_count() == 1) count += item.object()->references_to(scope);
  return count;
}

Range::Range(Value start, Value stop, Value step, bool stays_loop)
    : start(std::move(start)), stop(std::move(stop)), step(std::move(step)), stays_loop_(stays_loop) {
  for (const Value* bound : {&this->start, &this->stop, &this->step})
    if (!bound->is_integer() && !bound->is_tensor()) fail("a range needs integers, but got {}", bound->type_name());
  if (!this->step.is_traced() && this->step.integer() == 0) fail("the step of a range cannot be 0");
}

bool Range::is_traced() const {
  return start.is_traced() || stop.is_traced() || step.is_traced() || (stays_loop_ && is_tracing());
}

Progression Range::positions() const {
  if (step.integer() == 0) fail("the step of a range cannot be 0");
  return progression(start.integer(), stop.integer(), step.integer());
}

std::string Range::repr() const {
  return fmt::format("range({}, {}{})", start.repr(), stop.repr(), step.is(1) ? "" : ", " + step.repr());
}

void Range::each(FunctionRef<bool(const Value&)> visit) const {
  const Progression all = positions();
  for (int64_t i = 0; i < all.count; ++i)
    if (!visit(all[i])) return;
}

Value Range::item(const Value& index) const {
  const Progression all = positions();
  const SliceValue* slice = index.as<SliceValue>();
  if (!slice) return all[checked_position(index, all.count, "range")];
  const Progression picked = slice->positions(all.count);
  return make<Range>(all[picked.start], all[picked[picked.count]], Integer{all.step} * picked.step, stays_loop_);
}

Progression SliceValue::positions(int64_t size) const {
  const int64_t stride = step.is_none() ? 1 : step.integer();
  if (stride == 0) fail("the step of a slice cannot be 0");
  const int64_t low = stride > 0 ? 0 : -1;
  const int64_t high = stride > 0 ? size : size - 1;
  const auto bound = [&](const Value& given, int64_t otherwise) {
    if (given.is_none()) return otherwise;
    const int64_t position = given.integer();
    return std::clamp(position < 0 ? position + size : position, low, high);
  };
  return progression(bound(start, stride > 0 ? low : high), bound(stop, stride > 0 ? high : low), stride);
}

Value ellipsis_value() {
  static const Value only = make<EllipsisValue>();
  return only;
}

Value list_of(Values items) { return make<Sequence>(std::move(items), false); }

Value tuple_of(Values items) { return make<Sequence>(std::move(items), true); }

}  // namespace tfc::script
