#pragma once

// runtime/mapped/ maps the tensors of a .safetensors file into memory, without reading them. It is apart from
// runtime/files/, which it may not use, since programs that were compiled ahead of time load their weights with it and
// do not link the libraries for other formats. It may use the rest of runtime/.

#include <cstddef>
#include <map>
#include <memory>
#include <string>

#include "runtime/mapped/safetensors_header.h"

namespace tfc::rt {

struct MappedTensor : SafetensorsEntry {
  /// Any one of these keeps the whole mapping alive. A write goes to a private copy of its page, and never to the file.
  /// The address is only as aligned as `offset` is, and bools are as the file has them.
  std::shared_ptr<std::byte> data;
};

struct MappedSafetensors {
  std::map<std::string, MappedTensor> tensors;
  std::map<std::string, std::string> metadata;
};

/// Fails, naming the file, if it is missing, cut off or damaged.
///
/// The file may be deleted or renamed over, as `save` does, while it is mapped. It must not be rewritten in place: its
/// pages would change, and reading past a new end raises SIGBUS.
MappedSafetensors map_safetensors(const std::string& path);

}  // namespace tfc::rt
