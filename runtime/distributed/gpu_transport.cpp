// NCCL works on a stream of its own, so that kernels go on while a collective is under way. Events order the two.

#include <array>
#include <cstdlib>

#include "runtime/cuda/cuda_driver.h"
#include "runtime/distributed/nccl.h"
#include "runtime/distributed/transport.h"
#include "runtime/support/fail.h"
#include "runtime/threads/threads.h"

namespace tfc::rt {
namespace {

constexpr unsigned stream_without_default_sync = 1;
/// CUDA clamps this to the highest priority, so that NCCL's few blocks do not wait behind a large kernel's.
constexpr int highest_priority = -1000;

nccl::Type nccl_type(DType dtype) {
  switch (dtype) {
    case i8: return nccl::int8;
    case u8: return nccl::uint8;
    case i32: return nccl::int32;
    case u32: return nccl::uint32;
    case i64: return nccl::int64;
    case u64: return nccl::uint64;
    case f16: return nccl::float16;
    case bf16: return nccl::bfloat16;
    case f32: return nccl::float32;
    case f64: return nccl::float64;
    default: fail("NCCL cannot reduce {}", name_of(dtype));
  }
}

class GpuTransport final : public Transport {
 public:
  GpuTransport(MpiConnection& mpi, int gpu) : mpi_(mpi), gpu_(gpu) {
    if (!nccl_.library.usable()) fail("collectives on a GPU need NCCL 2.14 or later: {}", nccl_.library.problem());
    cu::Status (*create_stream)(cu::Stream*, unsigned flags, int priority) =
        SharedLibrary("libcuda.so.1")["cuStreamCreateWithPriority"];
    with_cuda_context(gpu_, [&] {
      cu::check(create_stream(&stream_, stream_without_default_sync, highest_priority), "create a stream for NCCL");
      for (cu::Event& event : events_) event = cu::new_event(cu::event_without_timing);
    });
  }

  const char* name() const override { return "NCCL"; }

  int64_t start(const Collective& collective) override {
    order_cuda_stream(gpu_, stream_);
    with_cuda_context(gpu_, [&] {
      if (!communicator_) connect();
      for (const Payload& payload : collective.payloads) clear_if_unreached(collective.form, payload);
      // A group is one launch, however many tensors it has.
      check(nccl_.begin_group());
      for (const Payload& payload : collective.payloads)
        if (payload.elements() > 0) enqueue(collective.form, payload);
      check(nccl_.end_group());
      cu::check(cu::api().record_event(event_of(++tickets_), stream_), "record an event");
    });
    return tickets_;
  }

  // An event that has been used again marks a later collective, and waiting for that is safe too.
  void join(int64_t ticket) override { queue_after_cuda_event(gpu_, event_of(ticket)); }

  // It fails only once CUDA has shut down or the GPU has faulted, and then no work runs any more.
  void finish() noexcept override try {
    with_cuda_context(gpu_, [&] { cu::api().wait_for_stream(stream_); });
  } catch (const Error&) {
    return;
  }

 private:
  cu::Event event_of(int64_t ticket) const { return events_[ticket % events_.size()]; }

  void check(nccl::Status status) const {
    if (status != 0) fail("NCCL failed: {}: {}", nccl_.error_string(status), nccl_.last_error(communicator_));
  }

  void connect() {
    nccl::UniqueId id{};
    without_signals([&] {
      // Every rank gets the id even if making it has failed, so that none is left waiting.
      nccl::Status status = mpi_.rank() == 0 ? nccl_.new_id(&id) : 0;
      mpi_.exchange({CollectiveKind::broadcast, &status, &status, 1, i32});
      check(status);
      mpi_.exchange({CollectiveKind::broadcast, &id, &id, sizeof id, u8});
      check(nccl_.connect(&communicator_, mpi_.size(), id, mpi_.rank()));
    });
    // In a program that has only the runtime, CUDA's own exit handlers would otherwise run first.
    static GpuTransport* const connected = this;
    std::atexit([] { connected->finish(); });
  }

  void clear_if_unreached(const CollectiveForm& form, const Payload& payload) const {
    if (form.gives_zeros(mpi_.rank()) && payload.bytes() > 0)
      cu::check(cu::api().fill(payload.result, 0, payload.bytes(), stream_), "clear memory");
  }

  void enqueue(const CollectiveForm& form, const Payload& payload) const {
    const auto* in = static_cast<const std::byte*>(payload.operand);
    auto* out = static_cast<std::byte*>(payload.result);
    const size_t count = reduces(form.kind) ? payload.elements() : payload.bytes();
    const nccl::Type type = reduces(form.kind) ? nccl_type(payload.dtype) : nccl::uint8;
    const nccl::Op op = form.reduction == Reduction::add   ? nccl::sum
                        : form.reduction == Reduction::min ? nccl::min
                                                           : nccl::max;
    const int root = static_cast<int>(form.peer);
    const auto swap = [&](const std::byte* sent, int destination, std::byte* received, int source) {
      if (destination >= 0) check(nccl_.send(sent, count, type, destination, communicator_, stream_));
      if (source >= 0) check(nccl_.receive(received, count, type, source, communicator_, stream_));
    };
    switch (form.kind) {
      case CollectiveKind::all_reduce: return check(nccl_.all_reduce(in, out, count, type, op, communicator_, stream_));
      case CollectiveKind::reduce: return check(nccl_.reduce(in, out, count, type, op, root, communicator_, stream_));
      case CollectiveKind::broadcast: return check(nccl_.broadcast(in, out, count, type, root, communicator_, stream_));
      case CollectiveKind::all_gather: return check(nccl_.all_gather(in, out, count, type, communicator_, stream_));
      case CollectiveKind::reduce_scatter:
        return check(nccl_.reduce_scatter(in, out, count, type, op, communicator_, stream_));
      case CollectiveKind::all_to_all:
        for (int other = 0; other < mpi_.size(); ++other) swap(in + other * count, other, out + other * count, other);
        return;
      case CollectiveKind::rotate:
      case CollectiveKind::shift: return swap(in, form.destination(mpi_.rank()), out, form.source(mpi_.rank()));
    }
  }

  MpiConnection& mpi_;
  int gpu_;
  const nccl::Api nccl_{};
  nccl::Communicator communicator_ = nullptr;
  cu::Stream stream_ = nullptr;
  std::array<cu::Event, 64> events_{};
  int64_t tickets_ = 0;
};

}  // namespace

std::unique_ptr<Transport> make_gpu_transport(MpiConnection& mpi, int gpu) {
  return std::make_unique<GpuTransport>(mpi, gpu);
}

}  // namespace tfc::rt
