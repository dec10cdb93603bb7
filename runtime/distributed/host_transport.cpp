#include <algorithm>
#include <cstring>
#include <map>

#include "runtime/distributed/transport.h"
#include "runtime/memory/element.h"

namespace tfc::rt {
namespace {

/// Copying this much takes less time than a message between machines does.
constexpr size_t most_packed_bytes = 64 << 10;

class HostTransport final : public Transport {
 public:
  HostTransport(MpiConnection& mpi, Driver& driver) : mpi_(mpi), driver_(driver) {}

  const char* name() const override { return "MPI"; }

  int64_t start(const Collective& collective) override {
    const CollectiveForm& form = collective.form;
    std::map<DType, std::vector<const Payload*>> small;
    for (const Payload& payload : collective.payloads) {
      if (driver_.device().kind == Device::Kind::sim || (reduces(form.kind) && is_half(payload.dtype))) {
        exchange_copies(form, payload);
      } else if (works_in_place(form.kind) && collective.payloads.size() > 1 && payload.bytes() <= most_packed_bytes) {
        small[payload.dtype].push_back(&payload);
      } else {
        exchange(form, payload);
      }
    }
    for (const auto& [dtype, payloads] : small) exchange_packed(form, dtype, payloads);
    return 0;
  }

 private:
  void exchange(const CollectiveForm& form, const Payload& payload) const {
    if (payload.elements() == 0) return;
    const int rank = mpi_.rank();
    mpi_.exchange({form.kind, payload.operand, payload.result, static_cast<int>(payload.elements()), payload.dtype,
                   form.reduction, static_cast<int>(form.peer), form.destination(rank), form.source(rank)});
    if (form.gives_zeros(rank)) std::memset(payload.result, 0, payload.bytes());
  }

  void exchange_packed(const CollectiveForm& form, DType dtype, const std::vector<const Payload*>& payloads) const {
    std::vector<std::byte> packed;
    for (const Payload* payload : payloads) {
      const auto* first = static_cast<const std::byte*>(payload->operand);
      packed.insert(packed.end(), first, first + payload->bytes());
    }
    exchange(form, {packed.data(), packed.data(), dtype, {std::ssize(packed) / size_of(dtype)}});
    const std::byte* next = packed.data();
    for (const Payload* payload : payloads) {
      std::copy_n(next, payload->bytes(), static_cast<std::byte*>(payload->result));
      next += payload->bytes();
    }
  }

  /// Goes through copies on the host, for two reasons. `sim` tracks which bytes are written, and so must see a download
  /// and an upload. And `sim` and `interp` run the Graph made for a GPU, which adds 16-bit floats: NCCL can, but MPI
  /// needs them as f32.
  void exchange_copies(const CollectiveForm& form, const Payload& payload) const {
    const DType dtype = payload.dtype;
    const DType sent = reduces(form.kind) && is_half(dtype) ? f32 : dtype;
    std::vector<std::byte> operand(payload.bytes() * (takes_stack(form.kind) ? form.ranks : 1));
    driver_.download(operand.data(), payload.operand, operand.size());
    operand = converted(std::move(operand), dtype, sent);
    std::vector<std::byte> result(payload.elements() * size_of(sent) * (gives_stack(form.kind) ? form.ranks : 1));
    exchange(form, {operand.data(), result.data(), sent, payload.block});
    result = converted(std::move(result), sent, dtype);
    driver_.upload(payload.result, result.data(), result.size());
  }

  static std::vector<std::byte> converted(std::vector<std::byte> elements, DType from, DType to) {
    if (from == to) return elements;
    const int64_t count = std::ssize(elements) / size_of(from);
    std::vector<std::byte> result(count * size_of(to));
    for (int64_t i = 0; i < count; ++i)
      write_element(to, result.data(), i, convert(from, to, read_element(from, elements.data(), i)));
    return result;
  }

  MpiConnection& mpi_;
  Driver& driver_;
};

}  // namespace

std::unique_ptr<Transport> make_host_transport(MpiConnection& mpi, Driver& driver) {
  return std::make_unique<HostTransport>(mpi, driver);
}

}  // namespace tfc::rt
