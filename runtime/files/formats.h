#pragma once

// Array files, as bytes in memory. A reader fails with the reason alone, and its caller names the file.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tfc/dtype.h"

namespace tfc::files {

/// Part of a shared buffer, so that the arrays of a file need no copies.
class Bytes {
 public:
  Bytes(std::string bytes = "") : owner_(std::make_shared<const std::string>(std::move(bytes))), view_(*owner_) {}

  std::string_view view() const { return view_; }
  size_t size() const { return view_.size(); }
  /// Fails, naming `what`, if the buffer ends too soon.
  Bytes part(size_t offset, size_t count, std::string_view what) const;
  uint64_t little_endian(size_t offset, int bytes) const;

 private:
  std::shared_ptr<const std::string> owner_;
  std::string_view view_;
};

/// Row-major, in the host's byte order, and perhaps not aligned.
struct HostArray {
  DType dtype = f32;
  std::vector<int64_t> shape;
  Bytes data;
};
using HostArrays = std::map<std::string, HostArray>;

/// Reverses the bytes of each element.
std::string swap_bytes(std::string_view data, int element_size);
/// The array at `offset`, whose bools are made 0 or 1.
HostArray array_at(const Bytes& file, size_t offset, DType dtype, std::vector<int64_t> shape, bool big_endian);

inline constexpr size_t most_header_bytes = size_t{16} << 20;
/// Fails past what compressed data may expand to: 256 MiB, and 100 times its own size on top.
void check_expansion(size_t compressed, unsigned __int128 expanded);
size_t expansion_limit(size_t compressed);

bool is_gzipped(const Bytes& file);
Bytes gunzip(const Bytes& file);

bool is_idx(const Bytes& file);
HostArray read_idx(const Bytes& file);

HostArray read_npy(const Bytes& file);
std::string write_npy(const HostArray& array);

HostArrays read_npz(const Bytes& file);
std::string write_npz(const HostArrays& arrays);

HostArrays read_safetensors(const Bytes& file);
std::string write_safetensors(const HostArrays& arrays);

struct Table {
  HostArray array;
  std::vector<std::string> warnings{};  ///< Each names a way in which the file may have been misread, and the remedy.
};
/// Finds the separator itself, and passes over a title, a header and empty rows. Without a dtype, it gives i64 if every
/// cell is an integer, and otherwise `usual_float`.
Table read_table(const Bytes& file, std::optional<DType> dtype = std::nullopt, DType usual_float = f32);
std::string write_table(const HostArray& array, char separator);

struct MatrixMarket {
  int64_t height, width;
  /// Of f64 or i64, with both halves of a symmetric matrix. A vector, or for a dense file [width, height].
  HostArray values{};
  std::optional<HostArray> imaginary{};
  /// The i32 rows and columns of the values, counted from 0, unless the file is dense.
  std::optional<std::pair<HostArray, HostArray>> places{};
};
MatrixMarket read_matrix_market(const Bytes& file);

HostArray read_png(const Bytes& file);
std::string write_png(const HostArray& image);

}  // namespace tfc::files
