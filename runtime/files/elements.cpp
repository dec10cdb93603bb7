#include "runtime/files/elements.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

namespace tfc::files {
namespace {

constexpr size_t piece_bytes = size_t{4} << 20;

void read_piece(const Input& file, const StoredArray& stored, size_t first, char* to, size_t count) {
  file.read(stored.offset + first, to, count);
  if (stored.is_big_endian) swap_bytes(to, count, size_of(real_of(stored.dtype)));
  if (stored.dtype == bool_) std::transform(to, to + count, to, [](char truth) { return truth != 0; });
}

rt::Array read_column_major(const Input& file, const StoredArray& stored) {
  const rt::Array array = host_array(stored.dtype, stored.shape);
  const int size = size_of(array.dtype);
  const size_t bytes = array.bytes();
  std::string piece;
  std::vector<int64_t> index(array.rank());
  int64_t to = 0;
  for (size_t first = 0; first < bytes; first += piece_bytes) {
    piece.resize(std::min(piece_bytes, bytes - first));
    read_piece(file, stored, first, piece.data(), piece.size());
    for (size_t from = 0; from < piece.size(); from += size) {
      std::memcpy(array.data + to * size, &piece[from], size);
      // Step to the next element in column-major order: the first axis counts fastest.
      for (int axis = 0; axis < array.rank(); ++axis) {
        to += array.strides[axis];
        if (++index[axis] < array.shape[axis]) break;
        to -= std::exchange(index[axis], 0) * array.strides[axis];
      }
    }
  }
  return array;
}

/// Cuts along the first axis, and along later ones while a single row is too large.
void add_pieces(const rt::Array& array, std::vector<rt::Array>& pieces) {
  // A strided window on a GPU is downloaded with all that lies between its elements, so each piece could cost as much
  // as the whole.
  const bool can_cut = array.is_contiguous() || array.driver().has_host_memory();
  if (array.bytes() <= piece_bytes || !can_cut) return pieces.push_back(array);

  const int64_t row_count = array.shape[0];
  const int64_t rows_per_piece = std::max<int64_t>(piece_bytes / (array.bytes() / row_count), 1);
  for (int64_t row = 0; row < row_count; row += rows_per_piece) {
    rt::Array rows = array;
    rows.data += row * array.strides[0] * size_of(array.dtype);
    rows.shape[0] = std::min(rows_per_piece, row_count - row);
    if (rows.shape[0] == 1) {
      rows.shape.erase(rows.shape.begin());
      rows.strides.erase(rows.strides.begin());
    }
    add_pieces(rows, pieces);
  }
}

}  // namespace

rt::Array read_elements(const Input& file, const StoredArray& stored, rt::Driver& driver) {
  const size_t bytes = rt::checked_bytes(stored.dtype, stored.shape);
  file.require(stored.offset, bytes, rt::describe(stored.dtype, stored.shape));
  if (stored.is_column_major) {
    const rt::Array array = read_column_major(file, stored);
    return &array.driver() == &driver ? array : array.copy_to(driver);
  }

  const rt::Array array = rt::Array::allocate(driver, stored.dtype, stored.shape);
  // `sim` has host memory too, but must see which bytes have been written.
  const bool is_direct = driver.has_host_memory() && driver.device().kind != Device::Kind::sim;
  std::string staged(is_direct ? 0 : std::min(piece_bytes, bytes), '\0');
  for (size_t first = 0; first < bytes; first += piece_bytes) {
    const size_t count = std::min(piece_bytes, bytes - first);
    if (is_direct) {
      read_piece(file, stored, first, reinterpret_cast<char*>(array.data + first), count);
    } else {
      read_piece(file, stored, first, staged.data(), count);
      driver.upload(array.data + first, staged.data(), count);
    }
  }
  return array;
}

ArrayPieces::ArrayPieces(const rt::Array& array) {
  // A check that failed while the array was computed must stop the save.
  array.driver().synchronize();
  if (array.bytes() > 0) add_pieces(array, pieces_);
}

std::string_view ArrayPieces::next() {
  if (position_ == pieces_.size()) return {};
  const rt::Array& piece = pieces_[position_++];
  if (piece.is_contiguous() && piece.driver().has_host_memory())
    return {reinterpret_cast<const char*>(piece.data), piece.bytes()};
  staged_.resize(piece.bytes());
  piece.download(staged_.data());
  return staged_;
}

void write_elements(const rt::Array& array, Output& file) {
  ArrayPieces pieces(array);
  for (std::string_view piece = pieces.next(); !piece.empty(); piece = pieces.next()) file.write(piece);
}

rt::Array host_array(DType dtype, std::vector<int64_t> shape) {
  return rt::Array::allocate(rt::driver_for(Device::Kind::cpu), dtype, std::move(shape));
}

rt::Array borrowed_array(const void* data, DType dtype, std::vector<int64_t> shape) {
  auto storage = std::make_shared<rt::Storage>(rt::driver_for(Device::Kind::cpu), const_cast<void*>(data), nullptr);
  std::byte* first = storage->data();
  std::vector<int64_t> strides = rt::contiguous_strides(shape);
  return {std::move(storage), first, dtype, std::move(shape), std::move(strides)};
}

}  // namespace tfc::files
