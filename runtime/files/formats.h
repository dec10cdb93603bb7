#pragma once

// runtime/files/ reads and writes the formats of array files, and tables/ within it CSV and the like. It may use all of
// runtime/. No other folder of the runtime may use it, so that programs that were compiled ahead of time need none of
// its libraries.
//
// A reader or writer fails with the reason alone, and its caller names the file.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/files/bytes.h"
#include "runtime/files/input.h"
#include "runtime/files/output.h"
#include "runtime/memory/array.h"
#include "tfc/dtype.h"
#include "tfc/error.h"
#include "tfc/function_ref.h"

namespace tfc::files {

/// Row-major, in the host's byte order.
struct HostArray {
  DType dtype = f32;
  std::vector<int64_t> shape;
  Bytes data;
};

/// On any device, with any strides.
using NamedArrays = std::map<std::string, rt::Array>;

/// One of a file's named tensors.
struct Entry {
  std::string name;
  rt::Array array{};
  std::string refusal{};  ///< If there is no array, because tfc lacks its type: the reason.
};
/// Gets each entry as soon as it is read, and so may convert it before the next one takes memory.
using EntryVisitor = FunctionRef<void(Entry)>;

/// The file is sound, but holds elements that are not tfc's.
class UnknownType : public Error {
 public:
  using Error::Error;
};

bool is_gzipped(const Input& file);
Bytes gunzip(const Bytes& file);

bool is_idx(const Input& file);
rt::Array read_idx(const Input& file, rt::Driver& driver);

rt::Array read_npy(const Input& file, rt::Driver& driver);
/// What comes before the elements.
std::string npy_header(const rt::Array& array);
void write_npy(const rt::Array& array, Output& file);

void read_npz(const Input& file, rt::Driver& driver, EntryVisitor visit);
void write_npz(const NamedArrays& arrays, Output& file);

void read_safetensors(const Input& file, rt::Driver& driver, EntryVisitor visit);
/// `index_path` names a file such as model.safetensors.index.json, which lists the shard of each tensor.
void read_shards(const std::string& index_path, rt::Driver& driver, EntryVisitor visit);
/// The names of the tensors that such a file lists, by their shards.
std::map<std::string, std::vector<std::string>> read_shard_index(const Input& file);

using Metadata = std::map<std::string, std::string>;
/// A tensor whose byte count is a multiple of 64 starts at a multiple of 64 in the file. The format allows no gaps, so
/// any other is sure only of the largest power of two that divides its byte count.
void write_safetensors(const NamedArrays& arrays, Output& file, const Metadata& metadata = {});
/// The same in place of the file at `path`, with its name in errors.
void save_safetensors(const std::string& path, const NamedArrays& arrays, const Metadata& metadata = {});

struct Table {
  rt::Array array;                      ///< On the CPU.
  std::vector<std::string> warnings{};  ///< Each names a way in which the file may have been misread, and the remedy.
};
/// Finds the separator itself, and passes over a title, a header and empty rows. Without a dtype, it gives i64 if every
/// cell is an integer, and otherwise `usual_float`.
Table read_table(const Input& file, std::optional<DType> dtype = std::nullopt, DType usual_float = f32);
std::string write_table(const HostArray& array, char separator);

struct Column {
  std::string name;
  rt::Array values;                                  ///< On the CPU.
  std::optional<std::vector<std::string>> labels{};  ///< For a column of text, the word of each code.
};
struct Columns {
  std::vector<Column> columns;
  std::vector<std::string> warnings{};
};
/// What is not given is found from the file.
struct ColumnOptions {
  std::optional<std::vector<std::string>> names{};
  std::optional<char> separator{};
  std::optional<bool> has_header{};
};
Columns read_columns(const Input& file, const ColumnOptions& options = {});

struct MatrixMarket {
  int64_t height, width;
  /// Of f64 or i64, with both halves of a symmetric matrix. A vector, or for a dense file [width, height].
  HostArray values{};
  std::optional<HostArray> imaginary{};
  /// The i32 rows and columns of the values, counted from 0, unless the file is dense.
  std::optional<std::pair<HostArray, HostArray>> places{};
};
MatrixMarket read_matrix_market(const Bytes& file);

bool is_png(const Input& file);
HostArray read_png(const Bytes& file);
std::string write_png(const HostArray& image);

bool is_jpeg(const Input& file);
/// u8 on the CPU: [height, width] if it is grey, and otherwise [height, width, 3].
rt::Array read_jpeg(const Bytes& file);

struct Sound {
  rt::Array samples;  ///< On the CPU: [frames], or [frames, channels] if there are several.
  int64_t rate;
};
/// `dtype` is f32 or f64.
Sound read_wav(const Input& file, DType dtype);

}  // namespace tfc::files
