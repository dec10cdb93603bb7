#include "frontend/dsl/control/rebinding.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "runtime/support/fail.h"

namespace tfc::detail {

std::atomic<uint32_t> body_clock{1};
std::atomic<int> open_bodies{0};

namespace {

thread_local TracedBody* innermost_body = nullptr;

constexpr const char* rebinding_advice = "make it a `variable`, and change that with `.assign`";

/// Numbers the source locations of bodies, since a handle has no room for a Location and may outlive the trace.
class BodyPlaces {
 public:
  uint32_t number_of(Location where) {
    const std::lock_guard lock(mutex_);
    const std::tuple key(where.file, where.line, where.column);
    if (const auto found = numbers_.find(key); found != numbers_.end()) return found->second;
    places_.push_back(where);
    return numbers_[key] = static_cast<uint32_t>(places_.size()) - 1;
  }

  Location operator[](uint32_t number) {
    const std::lock_guard lock(mutex_);
    return places_[number];
  }

 private:
  std::mutex mutex_;
  std::vector<Location> places_;
  std::map<std::tuple<const char*, int, int>, uint32_t> numbers_;
};

BodyPlaces& body_places() {
  static auto& places = *new BodyPlaces;
  return places;
}

}  // namespace

TracedBody::TracedBody(Kind kind)
    : kind_(kind),
      place_(body_places().number_of(CallSite::current())),
      start_(++body_clock),
      outer_(std::exchange(innermost_body, this)) {
  ++open_bodies;
}

TracedBody::~TracedBody() {
  innermost_body = outer_;
  --open_bodies;
}

void TracedBody::check_next_round() const {
  if (rebinds_what_it_read_ && !is_interpreted_)
    fail(
        "this traced loop reads a Tensor or Variable from outside and then rebinds it, as `=` and `+=` do, which the "
        "next round would not see; {}",
        rebinding_advice);
}

void TracedBody::leave_to_interpreter() {
  if (innermost_body) innermost_body->is_interpreted_ = true;
}

bool HandleHistory::is_stale() const {
  for (const TracedBody* body = innermost_body; body; body = body->outer_)
    if (body->start_ == rebound_in_) return false;
  return rebound_in_ != 0;
}

void HandleHistory::note_use() const {
  if (is_stale())
    throw Error(fmt::format("this traced branch or loop rebinds a Tensor or Variable from outside, as `=` and `+=` do, "
                            "and that is used outside it; {}",
                            rebinding_advice),
                body_places()[body_place_]);
  if (innermost_body) last_read_.store(innermost_body->start_, std::memory_order_relaxed);
}

/// A copy of a stale handle is stale too. It may never be used, as when a whole nest is copied to be filled anew.
void HandleHistory::note_copy(const HandleHistory& from) noexcept {
  if (from.is_stale()) {
    rebound_in_ = from.rebound_in_;
    body_place_ = from.body_place_;
  } else if (innermost_body) {
    from.last_read_.store(innermost_body->start_, std::memory_order_relaxed);
  }
}

/// The handle is losing its value. Marks each open loop that has read that value, if the value is from before the loop.
void HandleHistory::note_change() const noexcept {
  const uint32_t has_value_since = is_stale() ? born_ : std::max(born_, rebound_in_);
  const uint32_t last_read = last_read_.exchange(0, std::memory_order_relaxed);
  for (TracedBody* body = innermost_body; body && has_value_since < body->start_; body = body->outer_)
    if (body->kind_ == TracedBody::Kind::loop && last_read >= body->start_) body->rebinds_what_it_read_ = true;
}

void HandleHistory::note_rebinding(const HandleHistory& from, bool is_other_value) noexcept {
  if (!is_other_value && !is_stale() && !from.is_stale()) return;
  note_change();
  const bool is_from_outside = innermost_body && born_ < innermost_body->start_;
  rebound_in_ = is_from_outside ? innermost_body->start_ : 0;
  body_place_ = is_from_outside ? innermost_body->place_ : 0;
  note_copy(from);
}

void replace_unwatched(Tensor& held, Tensor value) {
  const Tensor old = std::move(held);  // Destroying an empty handle does not count as a change.
  std::destroy_at(&held);
  std::construct_at(&held, std::move(value));
}

}  // namespace tfc::detail
