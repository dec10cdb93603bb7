#pragma once

// Tensors in files. The extension names the format, in either case:
//
//   .npy                   one tensor
//   .npz, .safetensors     named tensors
//   .index.json            named tensors in shards of .safetensors, for loading only
//   .csv, .tsv             a table of numbers: a matrix of the default float, or of i64 if every cell is an integer
//   .png                   u8 or u16 pixels, [height, width] or [height, width, channels]; floats are saved from [0, 1]
//   .mtx                   a Matrix Market matrix, for loading only; `sparse::load` reads a sparse one
//   IDX, as MNIST has it   one tensor, for loading only, and known by its contents
//
// A file that is gzipped loads as what it holds. Loaded tensors own their memory, so the file may change afterwards.

#include <map>
#include <optional>
#include <string>

#include "tfc/tensor.h"

namespace tfc {

using NamedTensors = std::map<std::string, Tensor>;

/// These load to the default device.
Tensor load(const std::string& path, Location where = Location::current());
/// With f64, a table keeps all its digits.
Tensor load(const std::string& path, DType dtype, Location where = Location::current());
/// An entry of a type that tfc lacks, such as F8_E4M3, is in the map, and fails when it is used.
NamedTensors load_named(const std::string& path, Location where = Location::current());
/// Converts each tensor before it reads the next.
NamedTensors load_named(const std::string& path, DType dtype, Location where = Location::current());

/// What a Matrix Market file lists, with both halves of a symmetric matrix.
struct MatrixFile {
  Shape shape;
  Tensor values;  ///< A vector, or the whole matrix if the file is dense.
  Tensor rows{};  ///< This and `columns` count from 0.
  Tensor columns{};

  bool is_sparse() const { return rows.defined(); }
};
MatrixFile load_matrix_market(const std::string& path, std::optional<DType> dtype = {},
                              Location where = Location::current());
bool is_matrix_market(const std::string& path);

/// Whether the extension is that of a format for `load_named`.
bool holds_named_tensors(const std::string& path);

/// The file is replaced only once the new one is whole.
void save(const std::string& path, const Operand& x);
void save(const std::string& path, const NamedTensors& tensors, Location where = Location::current());

}  // namespace tfc
