#pragma once

#include <memory>
#include <vector>

#include "runtime/distributed/transport.h"
#include "runtime/memory/array.h"

namespace tfc::rt {

/// The collectives that one run of a Plan has started on a GPU, and that its kernels do not wait for yet. Their memory
/// must not go back to the pool until they do.
class Transfers {
 public:
  void add(Transport& transport, int64_t ticket, std::vector<std::shared_ptr<Storage>> memory) {
    transport_ = &transport;
    open_.push_back({ticket, std::move(memory)});
    if (open_.size() > most_open) join(open_.front().ticket);
  }

  /// Makes later work wait for this one and those before it.
  void join(int64_t ticket) {
    if (open_.empty() || open_.front().ticket > ticket) return;
    transport_->join(ticket);
    std::erase_if(open_, [&](const Open& earlier) { return earlier.ticket <= ticket; });
  }

  void join_all() {
    if (!open_.empty()) join(open_.back().ticket);
  }

 private:
  /// A loop may start any number whose results nothing uses.
  static constexpr size_t most_open = 32;

  struct Open {
    int64_t ticket;
    std::vector<std::shared_ptr<Storage>> memory;
  };

  Transport* transport_ = nullptr;
  std::vector<Open> open_;
};

}  // namespace tfc::rt
