#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <utility>
#include <vector>

#include "runtime/distributed/transfers.h"
#include "runtime/memory/array.h"
#include "runtime/plan/plan.h"
#include "runtime/support/fail.h"

namespace tfc::rt {

/// Which buffer each of a Plan's slots refers to during one call. A buffer is freed when its last slot lets go of it.
class SlotTable {
 public:
  struct Buffer {
    std::shared_ptr<Storage> storage;
    std::byte* data = nullptr;
    bool writable = false;
    int references = 0;    ///< How many slots refer to it.
    int64_t transfer = 0;  ///< The ticket of the last collective that used it, or 0.
  };

  SlotTable(int slots, Transfers& transfers, std::pmr::memory_resource* memory)
      : transfers_(transfers), buffer_of_slot_(slots, none, memory), buffers_(slots + 1, memory), unused_(memory) {
    unused_.reserve(buffers_.size());
    for (int i = slots; i >= 0; --i) unused_.push_back(i);
  }

  bool is_empty(Term slot) const { return buffer_of_slot_[slot.value] == none; }

  /// The slot's buffer. Work that is queued from now on follows any collective that is still using it.
  Buffer& buffer(Term slot) {
    if (is_empty(slot)) fail("the plan uses slot {} while it is empty", slot.value);
    Buffer& found = buffers_[buffer_of_slot_[slot.value]];
    if (found.transfer != 0) transfers_.join(std::exchange(found.transfer, 0));
    return found;
  }

  bool is_free_to_write(Term slot) { return buffer(slot).writable && buffer(slot).references == 1; }

  /// Whether any slot refers to a buffer that starts at `data`.
  bool is_in_use(const std::byte* data) const {
    for (const Buffer& other : buffers_)
      if (other.references > 0 && other.data == data) return true;
    return false;
  }

  /// Gives the slot a buffer that no other slot refers to.
  void place(Term slot, Buffer contents) {
    release(slot);
    buffer_of_slot_[slot.value] = unused_.back();
    unused_.pop_back();
    contents.references = 1;
    buffer(slot) = std::move(contents);
  }

  void share(Term slot, Term from) {
    if (slot == from) return;
    ++buffer(from).references;
    release(slot);
    buffer_of_slot_[slot.value] = buffer_of_slot_[from.value];
  }

  void release(Term slot) {
    const int index = std::exchange(buffer_of_slot_[slot.value], none);
    if (index == none) return;
    --buffers_[index].references;
    if (buffers_[index].references > 0) return;
    buffers_[index].storage.reset();
    unused_.push_back(index);
  }

  /// Notes that a collective is using the slot's buffer, so that the next use joins it.
  void set_transfer(Term slot, int64_t ticket) { buffers_[buffer_of_slot_[slot.value]].transfer = ticket; }

 private:
  static constexpr int none = -1;

  Transfers& transfers_;
  std::pmr::vector<int> buffer_of_slot_;  ///< An index into `buffers_`, or `none`.
  std::pmr::vector<Buffer> buffers_;
  std::pmr::vector<int> unused_;  ///< The entries of `buffers_` that no slot refers to.
};

}  // namespace tfc::rt
