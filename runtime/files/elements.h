#pragma once

// Moves an array's elements between a file and a device, with at most a few megabytes in between.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/files/input.h"
#include "runtime/files/output.h"
#include "runtime/memory/array.h"

namespace tfc::files {

/// Where and how a file holds an array.
struct StoredArray {
  DType dtype;
  std::vector<int64_t> shape;
  size_t offset;
  bool is_big_endian = false;
  bool is_column_major = false;
};

/// A contiguous array that owns its memory, so nothing that happens to the file later can change it. Its bools are made
/// 0 or 1. The file is read from front to back.
rt::Array read_elements(const Input& file, const StoredArray& stored, rt::Driver& driver);

/// Gives an array's bytes in row-major order, a piece at a time.
class ArrayPieces {
 public:
  explicit ArrayPieces(const rt::Array& array);
  /// Empty at the end. Valid until the next call.
  std::string_view next();

 private:
  std::vector<rt::Array> pieces_;
  size_t position_ = 0;
  std::string staged_;
};

void write_elements(const rt::Array& array, Output& file);

/// Contiguous and uninitialised, on the CPU.
rt::Array host_array(DType dtype, std::vector<int64_t> shape);
/// An array of bytes that the caller keeps alive, for saving them.
rt::Array borrowed_array(const void* data, DType dtype, std::vector<int64_t> shape);

}  // namespace tfc::files
