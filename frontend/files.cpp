#include "tfc/files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>
#include <vector>

#include "runtime/array.h"
#include "runtime/fail.h"
#include "runtime/files/disk.h"
#include "runtime/files/formats.h"
#include "tfc/complex.h"
#include "tfc/creation.h"
#include "tfc/elementwise.h"
#include "tfc/function_ref.h"
#include "tfc/warning.h"

namespace tfc {
namespace {

using namespace files;

/// In lower case.
std::string extension_of(std::string path) {
  for (char& c : path) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));

  const size_t dot = path.find_last_of("./");
  return dot == std::string::npos || path[dot] == '/' ? "" : path.substr(dot);
}

/// For "x.npy.gz", that of what is inside.
std::string inner_extension(const std::string& path) {
  return extension_of(extension_of(path) == ".gz" ? path.substr(0, path.size() - 3) : path);
}

bool is_table(const std::string& extension) { return extension == ".csv" || extension == ".tsv"; }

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

Bytes contents_of(const std::string& path) {
  const Bytes file = read_file(path);
  return is_gzipped(file) && extension_of(path) != ".safetensors" ? gunzip(file) : file;
}

Tensor to_tensor(const HostArray& array) { return from_host(array.data.view().data(), array.dtype, array.shape); }

HostArray to_array(const Tensor& x) {
  if (x.is_traced()) fail("a traced value has no data yet; save it outside jit");
  const DType dtype = result_type({x});
  std::string data(rt::checked_bytes(dtype, x.sizes()), '\0');
  x.read(dtype, data.data(), std::ssize(data) / size_of(dtype));
  return {dtype, x.sizes(), std::move(data)};
}

HostArray read_one(const Bytes& file, const std::string& extension) {
  if (extension == ".npy") return read_npy(file);
  if (extension == ".png") return read_png(file);
  if (is_idx(file)) return read_idx(file);
  fail("it is not an IDX file, nor named .npy, .npz, .safetensors, .csv, .tsv, .mtx or .png");
}

std::string write_one(const HostArray& array, const std::string& extension) {
  if (extension == ".npy") return write_npy(array);
  if (is_table(extension)) return write_table(array, extension == ".csv" ? ',' : '\t');
  if (extension == ".png") return write_png(array);
  fail("one tensor goes to .npy, .csv, .tsv or .png, and named ones to .npz or .safetensors");
}

Tensor load_as_stored(const std::string& path, Location where) {
  Tensor tensor;
  on_file("load", path, where, [&] {
    if (holds_named_tensors(path)) fail("it holds named tensors; use load_named");
    tensor = to_tensor(read_one(contents_of(path), inner_extension(path)));
  });
  return tensor;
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
  // A place warns only once, so all go into one message.
  const CallSite site(where);
  if (!warnings.empty()) warn(fmt::format("'{}' may be misread: {}", path, fmt::join(warnings, ". Also, ")));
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

bool is_matrix_market(const std::string& path) { return inner_extension(path) == ".mtx"; }

MatrixFile load_matrix_market(const std::string& path, std::optional<DType> dtype, Location where) {
  MatrixFile file;
  on_file("load", path, where, [&] {
    const MatrixMarket matrix = read_matrix_market(contents_of(path));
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
  return inner_extension(path) == ".npz" || inner_extension(path) == ".safetensors";
}

Tensor load(const std::string& path, Location where) {
  if (is_table(inner_extension(path))) return load_as_table(path, std::nullopt, where);
  if (is_matrix_market(path)) return load_dense_matrix(path, std::nullopt, where);
  return load_as_stored(path, where);
}

Tensor load(const std::string& path, DType dtype, Location where) {
  if (is_table(inner_extension(path))) return load_as_table(path, dtype, where);
  if (is_matrix_market(path)) return load_dense_matrix(path, dtype, where);
  return load_as_stored(path, where).astype(dtype, where);
}

NamedTensors load_named(const std::string& path, Location where) {
  NamedTensors tensors;
  on_file("load", path, where, [&] {
    if (!holds_named_tensors(path)) fail("named tensors come from .npz or .safetensors");
    const Bytes file = contents_of(path);
    for (const auto& [name, array] : inner_extension(path) == ".npz" ? read_npz(file) : read_safetensors(file))
      tensors[name] = to_tensor(array);
  });
  return tensors;
}

void save(const std::string& path, const Operand& x) {
  on_file("save", path, x.where, [&] { replace_file(path, write_one(to_array(x), extension_of(path))); });
}

void save(const std::string& path, const NamedTensors& tensors, Location where) {
  on_file("save", path, where, [&] {
    const std::string extension = extension_of(path);
    if (extension != ".npz" && extension != ".safetensors") fail("named tensors go to .npz or .safetensors");
    HostArrays arrays;
    for (const auto& [name, tensor] : tensors) arrays[name] = to_array(tensor);
    replace_file(path, extension == ".npz" ? write_npz(arrays) : write_safetensors(arrays));
  });
}

}  // namespace tfc
