#pragma once

// The pointer inside a Tensor or a Variable. A traced body runs once on the host, so C++'s `=` on a handle from outside
// it happens once, whatever path or number of rounds the program takes. Handles keep enough history to make that an
// error where it matters. frontend/dsl/control/rebinding.h has the rules.

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

namespace tfc::detail {

/// Ticks whenever a traced branch or loop body opens, on any thread.
extern std::atomic<uint32_t> body_clock;
/// How many are open. With none, handles have nothing to note.
extern std::atomic<int> open_bodies;

/// When a handle was made, read and rebound, relative to the traced bodies that were open.
class HandleHistory {
 public:
  void start() { born_ = body_clock.load(std::memory_order_relaxed); }
  void copy(const HandleHistory& from) noexcept {
    if (from.born_ != 0) start();
    if (from.is_watched()) note_copy(from);
  }
  void assign(const HandleHistory& from, bool is_other_value) noexcept {
    if (born_ == 0) return copy(from);
    if (is_watched() || from.is_watched()) note_rebinding(from, is_other_value);
  }
  /// Assigning a container, such as a vector of tensors, ends its handles' lives in place of rebinding them.
  void end() const noexcept {
    if (last_read_.load(std::memory_order_relaxed) != 0 && is_watched()) note_change();
  }
  /// Fails if the value is one that only some paths or rounds would have.
  void use() const {
    if (is_watched()) note_use();
  }

 private:
  bool is_watched() const { return rebound_in_ != 0 || open_bodies.load(std::memory_order_relaxed) != 0; }
  /// Whether its value comes from a rebinding in a body that has since closed.
  bool is_stale() const;
  void note_copy(const HandleHistory& from) noexcept;
  void note_rebinding(const HandleHistory& from, bool is_other_value) noexcept;
  void note_change() const noexcept;
  void note_use() const;

  // All but the last are times on the body clock, or 0 for never.
  uint32_t born_ = 0;  ///< When it first had a value.
  mutable std::atomic<uint32_t> last_read_ = 0;
  uint32_t rebound_in_ = 0;  ///< The start of the body that gave it its value, if it is from outside that body.
  uint32_t body_place_ = 0;  ///< Where that body is in the source, as a number.
};

template <class T>
class Handle {
 public:
  Handle() = default;
  explicit Handle(std::shared_ptr<T> pointer) : pointer_(std::move(pointer)) { history_.start(); }
  Handle(const Handle& other) noexcept : pointer_(other.pointer_) { history_.copy(other.history_); }
  Handle(Handle&& other) noexcept : pointer_(std::move(other.pointer_)) { history_.copy(other.history_); }
  ~Handle() {
    if (pointer_) history_.end();
  }

  Handle& operator=(Handle other) noexcept {
    history_.assign(other.history_, pointer_ != other.pointer_);
    pointer_ = std::move(other.pointer_);
    return *this;
  }

  /// The pointer, for code that reads the value. Unlike `get`, it records the read, and fails on a stale handle.
  const std::shared_ptr<T>& use() const {
    history_.use();
    return pointer_;
  }
  T* get() const { return pointer_.get(); }
  T* operator->() const { return get(); }
  explicit operator bool() const { return pointer_ != nullptr; }

 private:
  std::shared_ptr<T> pointer_;
  HandleHistory history_;
};

}  // namespace tfc::detail
