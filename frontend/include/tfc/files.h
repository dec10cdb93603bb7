#pragma once

// Tensors in files. The extension names the format, in either case:
//
//   .npy                   one tensor
//   .npz, .safetensors     named tensors
//   .csv, .tsv             a table of numbers: a matrix of f32, or of i64 if every cell is an integer
//   .png                   u8 or u16 pixels, [height, width] or [height, width, channels]; floats are saved from [0, 1]
//   IDX, as MNIST has it   one tensor, for loading only, and known by its contents
//
// A file that is gzipped loads as what it holds.

#include <map>

#include "tfc/tensor.h"

namespace tfc {

using NamedTensors = std::map<std::string, Tensor>;

/// These load to the default device.
Tensor load(const std::string& path, Location where = Location::current());
/// With f64, a table keeps all its digits.
Tensor load(const std::string& path, DType dtype, Location where = Location::current());
NamedTensors load_named(const std::string& path, Location where = Location::current());

/// Whether the extension is that of a format for `load_named`.
bool holds_named_tensors(const std::string& path);

/// The file is replaced only once the new one is whole.
void save(const std::string& path, const Operand& x);
void save(const std::string& path, const NamedTensors& tensors, Location where = Location::current());

}  // namespace tfc
