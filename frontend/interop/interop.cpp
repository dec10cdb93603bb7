// frontend/interop/ moves tensors between tfc and the world around it: a caller's memory and streams here, DLPack in
// dlpack.cpp, and files in files.cpp. <tfc/interop.h> and <tfc/files.h> declare it all. The folder may use frontend/,
// compiler/ and runtime/.

#include "tfc/interop.h"

#include "frontend/dsl/trace/state.h"
#include "runtime/cuda/cuda_driver.h"

namespace tfc {
namespace {

int gpu_index(Device device) {
  if (device.kind != Device::Kind::cuda) fail("only a cuda device has streams, but got {}", device.name());
  return device.index;
}

}  // namespace

Variable borrow_variable(void* data, DType dtype, std::vector<int64_t> shape, BorrowOptions options, Location where) {
  const CallSite at(where);
  rt::Array array = detail::array_of(borrow(data, dtype, std::move(shape), std::move(options)));
  if (!array.is_contiguous()) fail("borrow_variable needs contiguous, row-major memory");
  return detail::Access::variable({.birth = detail::next_serial(), .array = std::move(array), .is_lent = true});
}

Memory memory_of(const Tensor& x, Location where) {
  const CallSite at(where);
  if (x.is_number()) fail("a plain number has no memory; give it a dtype with astype");
  const rt::Array& array = detail::array_of(x);
  return {array.data, array.strides};
}

void use_stream(void* stream, Device device, Location where) {
  const CallSite at(where);
  rt::use_cuda_stream(gpu_index(device), stream);
}

void use_own_stream(Device device, Location where) {
  const CallSite at(where);
  rt::use_cuda_stream(gpu_index(device), std::nullopt);
}

}  // namespace tfc
