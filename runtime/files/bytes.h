#pragma once

// Bytes in memory, and the limit on how far compressed data may expand.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace tfc::files {

/// A buffer that its copies share.
class Bytes {
 public:
  Bytes(std::string bytes = "") : owner_(std::make_shared<const std::string>(std::move(bytes))) {}

  std::string_view view() const { return *owner_; }
  size_t size() const { return owner_->size(); }

 private:
  std::shared_ptr<const std::string> owner_;
};

/// Reverses the bytes of each element.
void swap_bytes(char* data, size_t size, int element_size);

/// Fails past what compressed data may expand to: 256 MiB, and 100 times its own size on top.
void check_expansion(size_t compressed, unsigned __int128 expanded);
size_t expansion_limit(size_t compressed);

}  // namespace tfc::files
