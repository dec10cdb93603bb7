// The structs are declared here, from DLPack's documentation, so that building needs no header of its own.

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/state.h"
#include "runtime/cuda/cuda_driver.h"
#include "runtime/memory/array.h"
#include "runtime/support/fail.h"
#include "tfc/interop.h"

namespace tfc {
namespace {

enum class DeviceType : int32_t { cpu = 1, cuda = 2, cuda_host = 3, cuda_managed = 13 };
enum class TypeCode : uint8_t { integer = 0, unsigned_integer = 1, real = 2, bfloat = 4, complex = 5, boolean = 6 };
constexpr uint32_t major_version = 1;
constexpr uint64_t read_only_flag = 1, copied_flag = 2;

/// DLTensor
struct Description {
  void* data;
  DeviceType device_type;
  int32_t device_index;
  int32_t rank;
  TypeCode code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
};

/// DLManagedTensor
struct Legacy {
  Description tensor;
  void* context;
  void (*deleter)(Legacy*);
};

/// DLManagedTensorVersioned
struct Versioned {
  uint32_t major = major_version, minor = 0;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags = read_only_flag;
  Description tensor;
};

TypeCode code_of(DType dtype) {
  if (is_complex(dtype)) return TypeCode::complex;
  if (is_float(dtype)) return dtype == bf16 ? TypeCode::bfloat : TypeCode::real;
  if (dtype == bool_) return TypeCode::boolean;
  return is_signed(dtype) ? TypeCode::integer : TypeCode::unsigned_integer;
}

/// Whether a stride that matters is negative. That of an axis of one element, or of an empty tensor, is never used.
bool runs_backwards(const rt::Array& array) {
  for (int axis = 0; axis < array.rank(); ++axis)
    if (array.strides[axis] < 0 && array.shape[axis] > 1) return array.numel() > 0;
  return false;
}

/// What a consumer holds, by way of `managed`.
template <class Managed>
struct Export {
  rt::Array array;
  Managed managed{};

  static void release(Managed* managed) {
    std::shared_ptr<const Export> self(static_cast<Export*>(managed->context));
    // The consumer may have queued reads on any stream, and tfc would overwrite the memory as soon as it had it back.
    const Device device = self->array.driver().device();
    if (device.kind == Device::Kind::cuda) rt::release_after_all_streams(device.index, std::move(self));
  }
};

template <class Managed>
Managed* exported(const Tensor& x, Location where) {
  const CallSite at(where);
  if (x.is_number()) fail("a plain number has no memory; give it a dtype with astype");
  rt::Array array = detail::array_of(x);
  // DLPack allows negative strides, but PyTorch aborts on one.
  const bool is_copied = runs_backwards(array);
  if (is_copied) outside_trace([&] { array = detail::array_of(detail::contiguous(x)); });
  for (int64_t& stride : array.strides) stride = std::abs(stride);
  const Device device = array.driver().device();
  if (device.kind == Device::Kind::cuda) rt::join_cuda_stream(device.index);

  auto* held = new Export<Managed>{std::move(array)};
  Managed& managed = held->managed;
  managed.context = held;
  managed.deleter = Export<Managed>::release;
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (is_copied) managed.flags |= copied_flag;
  }
  managed.tensor = {.data = held->array.data,
                    .device_type = device.kind == Device::Kind::cuda ? DeviceType::cuda : DeviceType::cpu,
                    .device_index = device.index,
                    .rank = x.rank(),
                    .code = code_of(x.dtype()),
                    .bits = static_cast<uint8_t>(8 * size_of(x.dtype())),
                    .lanes = 1,
                    .shape = held->array.shape.data(),
                    .strides = held->array.strides.data()};
  return &managed;
}

/// For CUDA's managed memory DLPack prescribes device 0, whichever GPU it is for, so the driver is asked. A producer
/// that names another device all the same is believed.
int gpu_of_managed(const Description& tensor) {
  if (tensor.device_index != 0) return tensor.device_index;
  return rt::gpu_of_address(tensor.data).value_or(0);
}

Device device_of(const Description& tensor) {
  switch (tensor.device_type) {
    case DeviceType::cpu:
    case DeviceType::cuda_host: return Device::Kind::cpu;
    case DeviceType::cuda: return {Device::Kind::cuda, tensor.device_index};
    case DeviceType::cuda_managed: return {Device::Kind::cuda, gpu_of_managed(tensor)};
  }
  fail("tfc runs on CPUs and CUDA, but got a DLPack tensor of device type {}", static_cast<int>(tensor.device_type));
}

template <class Managed>
Tensor imported(Managed* managed, Location where) {
  const CallSite at(where);
  if (!managed) fail("from_dlpack got a null pointer");
  const std::shared_ptr<Managed> owner(managed, [](Managed* self) {
    if (self->deleter) self->deleter(self);
  });
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->major != major_version) fail("tfc reads DLPack 1.x, but got {}.{}", managed->major, managed->minor);
  }
  const Description& tensor = managed->tensor;
  const DType* dtype = std::ranges::find_if(dtypes_with_complex, [&](DType candidate) {
    return code_of(candidate) == tensor.code && 8 * size_of(candidate) == tensor.bits && tensor.lanes == 1;
  });
  if (dtype == std::end(dtypes_with_complex))
    fail("tfc has no dtype for DLPack's type code {} with {} bits and {} lanes", static_cast<int>(tensor.code),
         tensor.bits, tensor.lanes);
  if (tensor.rank < 0 || tensor.rank > rt::most_axes)
    fail("a tensor has at most {} axes, but this one has {}", rt::most_axes, tensor.rank);
  BorrowOptions options{.device = device_of(tensor), .on_release = [owner] {}};
  if (tensor.strides) options.strides.assign(tensor.strides, tensor.strides + tensor.rank);
  return borrow(static_cast<const char*>(tensor.data) + tensor.byte_offset, *dtype,
                {tensor.shape, tensor.shape + tensor.rank}, std::move(options));
}

}  // namespace

DLManagedTensorVersioned* to_dlpack(const Tensor& x, Location where) {
  return reinterpret_cast<DLManagedTensorVersioned*>(exported<Versioned>(x, where));
}

DLManagedTensor* to_legacy_dlpack(const Tensor& x, Location where) {
  return reinterpret_cast<DLManagedTensor*>(exported<Legacy>(x, where));
}

Tensor from_dlpack(DLManagedTensorVersioned* managed, Location where) {
  return imported(reinterpret_cast<Versioned*>(managed), where);
}

Tensor from_dlpack(DLManagedTensor* managed, Location where) {
  return imported(reinterpret_cast<Legacy*>(managed), where);
}

}  // namespace tfc
