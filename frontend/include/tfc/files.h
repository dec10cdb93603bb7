#pragma once

// Tensors in files. The extension names the format, in either case:
//
//   .npy                   one tensor
//   .npz, .safetensors     named tensors
//   .index.json            named tensors in shards of .safetensors, for loading only
//   .csv, .tsv             a table of numbers: a matrix of the default float, or of i64 if every cell is an integer
//   .png                   u8 or u16 pixels, [height, width] or [height, width, channels]; floats are saved from [0, 1]
//   .jpg, .jpeg            u8 pixels, [height, width] or [height, width, 3], for loading only
//   .wav                   samples from -1 to 1, [frames] or [frames, channels], for loading only
//   .mtx                   a Matrix Market matrix, for loading only; `sparse::load` reads a sparse one
//   IDX, as MNIST has it   one tensor, for loading only, and known by its contents
//
// A file that is gzipped loads as what it holds. Loaded tensors own their memory, so the file may change afterwards.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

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

/// What is not given is found from the file.
struct TableFileOptions {
  /// Only these, in this order. Without a header, the columns are named "0", "1" and so on.
  std::optional<std::vector<std::string>> columns{};
  std::optional<char> separator{};  ///< A space stands for any number of spaces and tabs.
  std::optional<bool> header{};     ///< Whether the table's first row has the names.
};

/// Each column is a vector of i64, u64, f64 or bool. Missing cells are NaN, which makes their column f64. ISO dates are
/// seconds since 1970. Text is i64 codes in order of first appearance, and -1 where it is missing.
struct TableFile {
  std::vector<std::string> names;  ///< In order.
  NamedTensors columns;
  std::map<std::string, std::vector<std::string>> labels;  ///< For each column of text, the word of each code.

  /// Fails if there is no such column.
  Tensor operator[](const std::string& name) const;
};
/// Reads text with separators, such as CSV, whatever its extension.
TableFile load_table(const std::string& path, const TableFileOptions& options = {},
                     Location where = Location::current());

struct SoundFile {
  Tensor samples;  ///< As `load` gives them.
  int64_t rate;    ///< Frames in a second.
};
/// Reads a WAV file, whatever its extension. The dtype is a float, and by default the default one.
SoundFile load_sound(const std::string& path, std::optional<DType> dtype = {}, Location where = Location::current());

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
