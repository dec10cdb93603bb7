#include "runtime/device/hosted_call.h"

#include "runtime/cuda/cuda_driver.h"

namespace tfc::rt {
namespace {

thread_local const HostedCall* open_call = nullptr;
std::recursive_mutex gpu_turn;

}  // namespace

HostedCall::HostedCall(Device device, void* stream, Allocator allocator)
    : device_(device), allocator_(allocator), outer_(open_call) {
  if (device.kind == Device::Kind::cuda) {
    turn_ = std::unique_lock(gpu_turn);
    is_captured_ = begin_hosted_work(device.index, stream);
  }
  open_call = this;
}

HostedCall::~HostedCall() {
  if (device_.kind == Device::Kind::cuda) end_hosted_work(device_.index);
  open_call = outer_;
}

const HostedCall* HostedCall::current() { return open_call; }

std::shared_ptr<Storage> HostedCall::allocate(DType dtype, size_t bytes) const {
  return allocator_(dtype, static_cast<int64_t>((bytes + size_of(dtype) - 1) / size_of(dtype)));
}

}  // namespace tfc::rt
