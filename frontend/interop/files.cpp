// Picks a format by a file's name, and turns arrays into tensors. The formats themselves are in runtime/files/.

#include "tfc/files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontend/dsl/trace/state.h"
#include "frontend/dsl/trace/trace.h"
#include "runtime/files/elements.h"
#include "runtime/files/formats.h"
#include "runtime/memory/array.h"
#include "runtime/support/fail.h"
#include "tfc/complex.h"
#include "tfc/creation.h"
#include "tfc/elementwise.h"
#include "tfc/function_ref.h"
#include "tfc/warning.h"

namespace tfc {
namespace {

using namespace files;

/// With its dot and in lower case, or "" if there is none.
std::string extension_of(std::string path) {
  for (char& c : path) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));

  const size_t dot = path.find_last_of("./");
  return dot == std::string::npos || path[dot] == '/' ? "" : path.substr(dot);
}

/// The same, but it looks past ".gz": "x.npy.gz" gives ".npy".
std::string inner_extension(const std::string& path) {
  return extension_of(extension_of(path) == ".gz" ? path.substr(0, path.size() - 3) : path);
}

bool is_shard_index(const std::string& path) {
  return extension_of(path) == ".json" && extension_of(path.substr(0, path.rfind('.'))) == ".index";
}

bool is_table(const std::string& extension) { return extension == ".csv" || extension == ".tsv"; }

bool is_picture(const std::string& extension) {
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

/// Runs `work`, and puts the file's name before its errors.
void on_file(const char* verb, const std::string& path, Location where, FunctionRef<void()> work) {
  const CallSite site(where);
  try {
    work();
  } catch (const Error& error) {
    // A check that failed on the device earlier, and surfaces now, is not about the file.
    if (error.where() != CallSite::current()) throw;
    fail("cannot {} '{}': {}", verb, path, error.message());
  }
}

Input contents_of(const std::string& path) {
  const Input file = Input::open(path);
  return is_gzipped(file) && extension_of(path) != ".safetensors" ? Input(gunzip(file.whole())) : file;
}

/// A trace keeps its constants on the CPU until it knows its device.
rt::Driver& loading_driver() { return rt::driver_for(is_tracing() ? Device() : default_device()); }

Tensor to_tensor(rt::Array array) {
  if (&array.driver() != &loading_driver()) array = array.copy_to(loading_driver());
  return is_tracing() ? detail::Trace::current()->embed(std::move(array)) : detail::make_tensor(std::move(array));
}

Tensor to_tensor(const HostArray& array) { return from_host(array.data.view().data(), array.dtype, array.shape); }

/// A tensor that fails when it is used, so that the rest of its file can serve.
Tensor refused_tensor(const std::string& path, const Entry& entry) {
  const char* refusal = intern(fmt::format("cannot load '{}': in '{}': {}", path, entry.name, entry.refusal));
  return detail::Access::tensor({.kind = detail::TensorState::Kind::array, .dtype = u8, .refusal = refusal});
}

/// The tensor's own memory, unless it is a plain number.
rt::Array to_array(const Tensor& x) {
  if (x.is_traced()) fail("a traced value has no data yet; save it outside jit");
  const DType dtype = result_type({x});
  if (!x.is_number() && x.dtype() == dtype) return detail::array_of(x);
  const rt::Array array = host_array(dtype, x.sizes());
  x.read(dtype, array.data, array.numel());
  return array;
}

HostArray to_host(const rt::Array& array) {
  std::string data(array.bytes(), '\0');
  array.download(data.data());
  return {array.dtype, array.shape, std::move(data)};
}

Tensor read_one(const Input& file, const std::string& extension) {
  if (extension == ".npy") return to_tensor(read_npy(file, loading_driver()));
  // Collections of pictures often have a few under the other format's name.
  if (is_picture(extension) && is_jpeg(file)) return to_tensor(read_jpeg(file.whole()));
  if (is_picture(extension) && is_png(file)) return to_tensor(read_png(file.whole()));
  if (is_picture(extension)) fail("it is neither a PNG nor a JPEG file");
  if (is_idx(file)) return to_tensor(read_idx(file, loading_driver()));
  fail(
      "it is not an IDX file, nor named .npy, .npz, .safetensors, .csv, .tsv, .mtx, .png, .jpg or .wav; load_table "
      "reads a table of any name");
}

void write_one(const rt::Array& array, const std::string& extension, Output& file) {
  if (extension == ".npy") return write_npy(array, file);
  if (is_table(extension)) return file.write(write_table(to_host(array), extension == ".csv" ? ',' : '\t'));
  if (extension == ".png") return file.write(write_png(to_host(array)));
  fail("one tensor goes to .npy, .csv, .tsv or .png, and named ones to .npz or .safetensors");
}

void read_named(const std::string& path, EntryVisitor visit) {
  if (is_shard_index(path)) return read_shards(path, loading_driver(), visit);
  if (inner_extension(path) == ".npz") return read_npz(contents_of(path), loading_driver(), visit);
  if (inner_extension(path) == ".safetensors") return read_safetensors(contents_of(path), loading_driver(), visit);
  fail("named tensors come from .npz, .safetensors or .index.json");
}

NamedTensors load_entries(const std::string& path, std::optional<DType> dtype, Location where) {
  NamedTensors tensors;
  on_file("load", path, where, [&] {
    read_named(path, [&](const Entry& entry) {
      if (entry.array.storage) {
        tensors[entry.name] = to_tensor(entry.array).astype(dtype.value_or(entry.array.dtype));
      } else {
        tensors[entry.name] = refused_tensor(path, entry);
      }
    });
  });
  return tensors;
}

Tensor load_as_stored(const std::string& path, Location where) {
  Tensor tensor;
  on_file("load", path, where, [&] {
    if (holds_named_tensors(path)) fail("it holds named tensors; use load_named");
    tensor = read_one(contents_of(path), inner_extension(path));
  });
  return tensor;
}

/// Each source line warns only once, so all the warnings go into one message.
void warn_of_misreading(const std::string& path, const std::vector<std::string>& warnings, Location where) {
  const CallSite site(where);
  if (!warnings.empty()) warn(fmt::format("'{}' may be misread: {}", path, fmt::join(warnings, ". Also, ")));
}

/// Text has no dtype of its own, so its cells go straight to the one that is wanted.
Tensor load_as_table(const std::string& path, std::optional<DType> dtype, Location where) {
  Tensor tensor;
  std::vector<std::string> warnings;
  on_file("load", path, where, [&] {
    const Table table = read_table(contents_of(path), dtype, default_float());
    tensor = to_tensor(table.array);
    warnings = table.warnings;
  });
  warn_of_misreading(path, warnings, where);
  return tensor;
}

Tensor values_in(const MatrixMarket& matrix, std::optional<DType> dtype) {
  const Tensor stored = to_tensor(matrix.values);
  if (!matrix.imaginary) return stored.astype(dtype.value_or(is_float(stored.dtype()) ? default_float() : i64));
  if (dtype && !is_complex(*dtype)) fail("it holds complex numbers, which need c64 or c128, not {}", name_of(*dtype));
  return make_complex(stored, to_tensor(*matrix.imaginary)).astype(dtype.value_or(complex_of(default_float())));
}

Tensor load_dense_matrix(const std::string& path, std::optional<DType> dtype, Location where) {
  const MatrixFile file = load_matrix_market(path, dtype, where);
  if (file.is_sparse()) on_file("load", path, where, [] { fail("it holds a sparse matrix; use sparse::load"); });
  return file.values;
}

}  // namespace

Tensor TableFile::operator[](const std::string& name) const {
  if (!columns.contains(name))
    fail("the table has no column '{}'; its columns are '{}'", name, fmt::join(names, "', '"));
  return columns.at(name);
}

TableFile load_table(const std::string& path, const TableFileOptions& options, Location where) {
  TableFile table;
  std::vector<std::string> warnings;
  on_file("load", path, where, [&] {
    Columns read = read_columns(contents_of(path), {options.columns, options.separator, options.header});
    for (Column& column : read.columns) {
      table.names.push_back(column.name);
      table.columns[column.name] = to_tensor(std::move(column.values));
      if (column.labels) table.labels[column.name] = std::move(*column.labels);
    }
    warnings = std::move(read.warnings);
  });
  warn_of_misreading(path, warnings, where);
  return table;
}

SoundFile load_sound(const std::string& path, std::optional<DType> dtype, Location where) {
  SoundFile file{};
  on_file("load", path, where, [&] {
    const DType wanted = dtype.value_or(default_float());
    if (!is_float(wanted)) fail("its samples load as floats from -1 to 1, which {} cannot hold", name_of(wanted));
    const Sound sound = read_wav(contents_of(path), wanted == f64 ? f64 : f32);
    file = {to_tensor(sound.samples).astype(wanted), sound.rate};
  });
  return file;
}

bool is_matrix_market(const std::string& path) { return inner_extension(path) == ".mtx"; }

MatrixFile load_matrix_market(const std::string& path, std::optional<DType> dtype, Location where) {
  MatrixFile file;
  on_file("load", path, where, [&] {
    const MatrixMarket matrix = read_matrix_market(contents_of(path).whole());
    file = {{matrix.height, matrix.width}, values_in(matrix, dtype)};
    if (matrix.places) {
      file.rows = to_tensor(matrix.places->first);
      file.columns = to_tensor(matrix.places->second);
    } else {
      file.values = file.values.T();
    }
  });
  return file;
}

bool holds_named_tensors(const std::string& path) {
  return inner_extension(path) == ".npz" || inner_extension(path) == ".safetensors" || is_shard_index(path);
}

Tensor load(const std::string& path, Location where) {
  if (is_table(inner_extension(path))) return load_as_table(path, std::nullopt, where);
  if (is_matrix_market(path)) return load_dense_matrix(path, std::nullopt, where);
  if (inner_extension(path) == ".wav") return load_sound(path, std::nullopt, where).samples;
  return load_as_stored(path, where);
}

Tensor load(const std::string& path, DType dtype, Location where) {
  if (is_table(inner_extension(path))) return load_as_table(path, dtype, where);
  if (is_matrix_market(path)) return load_dense_matrix(path, dtype, where);
  if (inner_extension(path) == ".wav") return load_sound(path, dtype, where).samples;
  return load_as_stored(path, where).astype(dtype, where);
}

NamedTensors load_named(const std::string& path, Location where) { return load_entries(path, std::nullopt, where); }

NamedTensors load_named(const std::string& path, DType dtype, Location where) {
  return load_entries(path, dtype, where);
}

void save(const std::string& path, const Operand& x) {
  on_file("save", path, x.where, [&] {
    const rt::Array array = to_array(x);
    stream_file(path, [&](Output& file) { write_one(array, extension_of(path), file); });
  });
}

void save(const std::string& path, const NamedTensors& tensors, Location where) {
  on_file("save", path, where, [&] {
    const std::string extension = extension_of(path);
    if (extension != ".npz" && extension != ".safetensors") fail("named tensors go to .npz or .safetensors");
    NamedArrays arrays;
    for (const auto& [name, tensor] : tensors) arrays[name] = to_array(tensor);
    stream_file(path, [&](Output& file) {
      if (extension == ".npz") return write_npz(arrays, file);
      write_safetensors(arrays, file);
    });
  });
}

}  // namespace tfc
