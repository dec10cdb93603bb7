#pragma once

// A .safetensors file is the length of a JSON header in 8 bytes, the header, and the tensors' little-endian bytes.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tfc/dtype.h"

namespace tfc::rt {

struct SafetensorsEntry {
  std::string name;
  std::string type;            ///< As the file spells it: "F32".
  std::optional<DType> dtype;  ///< None for a type that tfc lacks, such as F8_E4M3.
  std::vector<int64_t> shape;
  size_t offset = 0;  ///< From the start of the file.
  size_t bytes = 0;
};

struct SafetensorsHeader {
  static constexpr size_t length_bytes = 8;
  static constexpr size_t most_bytes = size_t{16} << 20;
  static constexpr const char* metadata_key = "__metadata__";

  std::vector<SafetensorsEntry> entries;  ///< In the order of their bytes.
  std::map<std::string, std::string> metadata;
};

/// "F32" for f32.
std::string safetensors_type(DType dtype);

/// How many bytes come before the tensors, from a file's first 8, or all of a shorter one.
size_t safetensors_header_end(std::string_view start, size_t file_size);

/// `start` holds the file's bytes up to `safetensors_header_end` at least.
/// Checks that every entry lies in the file, and that they cover it without overlap.
/// A failure gives the reason alone, and the caller names the file.
SafetensorsHeader parse_safetensors_header(std::string_view start, size_t file_size);

}  // namespace tfc::rt
