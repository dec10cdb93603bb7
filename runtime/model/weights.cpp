#include "runtime/model/weights.h"

#include <algorithm>

#include "runtime/device/cpu_driver.h"
#include "runtime/mapped/mapped_safetensors.h"
#include "runtime/support/fail.h"

namespace tfc::rt {
namespace {

void check_entry(const MappedTensor& entry, const Manifest::Stored& record) {
  const bool is_pairs = record.dtype == c128;
  const DType dtype = is_pairs ? f64 : record.dtype;
  std::vector<int64_t> shape = record.shape;
  if (record.is_resizable) std::copy_n(entry.shape.begin(), std::min(shape.size(), entry.shape.size()), shape.begin());
  if (is_pairs) shape.push_back(2);
  if (entry.dtype != dtype || entry.shape != shape)
    fail("'{}' must be {}, but is {}", record.key, describe(dtype, shape),
         entry.dtype ? describe(*entry.dtype, entry.shape) : entry.type);

  const std::span bytes(entry.data.get(), entry.bytes);
  if (dtype == bool_ && std::ranges::any_of(bytes, [](std::byte value) { return value > std::byte{1}; }))
    fail("'{}' has a bool that is neither 0 nor 1", record.key);
}

Array mapped_array(const MappedTensor& entry, const Manifest::Stored& record) {
  Driver& host = cpu_driver(Device::Kind::cpu);
  std::vector<int64_t> shape = entry.shape;
  shape.resize(record.shape.size());
  // The format lets an entry start anywhere, and kernels need elements that are aligned.
  if (reinterpret_cast<uintptr_t>(entry.data.get()) % size_of(record.dtype) != 0) {
    Array copy = Array::allocate(host, record.dtype, std::move(shape));
    host.copy(copy.data, entry.data.get(), entry.bytes);
    return copy;
  }
  auto storage = std::make_shared<Storage>(host, entry.data.get(), [keeps_mapped = entry.data] {});
  std::vector<int64_t> strides = contiguous_strides(shape);
  return {std::move(storage), entry.data.get(), record.dtype, std::move(shape), std::move(strides)};
}

}  // namespace

std::vector<Array> map_weights(const std::string& path, const std::vector<Manifest::Stored>& records) {
  const MappedSafetensors file = map_safetensors(path);
  std::vector<Array> arrays;
  try {
    for (const Manifest::Stored& record : records) {
      const auto entry = file.tensors.find(record.key);
      if (entry == file.tensors.end()) fail("it lacks '{}'", record.key);
      check_entry(entry->second, record);
      arrays.push_back(mapped_array(entry->second, record));
    }
  } catch (const Error& error) {
    fail("'{}' does not have this model's weights: {}", path, error.message());
  }
  return arrays;
}

}  // namespace tfc::rt
