// Times tfc's all_reduce of f32 beside the same call made directly to MPI, or on a GPU to NCCL.
//
//   mpirun -n 2 build/tfc-all-reduce cpu|cuda

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "runtime/cuda/cuda_driver.h"
#include "runtime/distributed/mpi_plugin.h"
#include "runtime/distributed/nccl.h"
#include "tfc/tfc.h"

namespace {

using namespace tfc;
using DirectCall = std::function<void(const void* operand, void* result, int count)>;

/// The plug-in's `exchange` is MPI's own call, after one `switch`.
void exchange(const rt::MpiPlugin::Message& message) {
  static const rt::MpiPlugin& mpi = rt::load_mpi_plugin();
  if (const char* error = mpi.exchange(message)) throw Error(error);
}

DirectCall through_mpi() {
  return [](const void* operand, void* result, int count) {
    exchange({rt::CollectiveKind::all_reduce, operand, result, count, f32});
  };
}

/// With a communicator of its own, on tfc's stream, so that one wait serves both ways.
DirectCall through_nccl(int gpu) {
  static const rt::nccl::Api nccl;
  const auto check = [](rt::nccl::Status status) {
    if (status != 0) throw Error(nccl.error_string(status));
  };
  rt::nccl::UniqueId id{};
  rt::nccl::Communicator communicator = nullptr;
  rt::with_cuda_context(gpu, [&] {
    if (distributed::rank() == 0) check(nccl.new_id(&id));
    exchange({rt::CollectiveKind::broadcast, &id, &id, sizeof id, u8});
    check(nccl.connect(&communicator, distributed::size(), id, distributed::rank()));
  });
  const auto stream = static_cast<rt::cu::Stream>(rt::cuda_stream(gpu));
  return [=](const void* operand, void* result, int count) {
    rt::with_cuda_context(gpu, [&] {
      check(nccl.all_reduce(operand, result, count, rt::nccl::float32, rt::nccl::sum, communicator, stream));
    });
  };
}

double microseconds_of_call(int calls, FunctionRef<void()> call) {
  distributed::barrier();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) call();
  synchronize();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / calls;
}

void compare(const DirectCall& direct, int count, int calls) {
  constexpr size_t turns = 9;
  const auto compiled = jit([](const Tensor& x) { return distributed::all_reduce(x); });
  const Tensor operand = rand({count}), result = rand({count});
  void* destination = const_cast<void*>(memory_of(result).data);
  const void* data = memory_of(operand).data;
  std::vector<double> own, theirs;
  while (own.size() < turns) {
    own.push_back(microseconds_of_call(calls, [&] { compiled(operand); }));
    theirs.push_back(microseconds_of_call(calls, [&] { direct(data, destination, count); }));
  }
  std::ranges::sort(own);
  std::ranges::sort(theirs);
  if (distributed::rank() == 0)
    fmt::print("{:>9} bytes: tfc {:.1f} us, direct {:.1f} us\n", 4 * count, own[turns / 2], theirs[turns / 2]);
}

}  // namespace

int main(int count, char** words) try {
  set_default_device(count > 1 ? words[1] : "cpu");
  if (distributed::size() == 1) throw Error("start it with mpirun, on two ranks or more");
  const Device device = default_device();
  const bool is_gpu = device.kind == Device::Kind::cuda;
  const DirectCall direct = is_gpu ? through_nccl(device.index) : through_mpi();
  for (const int elements : {1, 1 << 10, 1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 23})
    compare(direct, elements, is_gpu || elements > 1 << 18 ? 5 : 200);
} catch (const Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
