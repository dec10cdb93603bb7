// Philox, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", and the generator that numbers its
// streams.

#include "stdlib/random/stream.h"

#include <map>
#include <mutex>

#include "stdlib/support.h"
#include "tfc/random.h"

namespace tfc {
namespace {

using namespace lib;

Block philox_rounds(Block x, Tensor key0, Tensor key1) {
  constexpr int rounds = 10;
  constexpr uint32_t multiplier0 = 0xD2511F53;
  constexpr uint32_t multiplier1 = 0xCD9E8D57;
  constexpr uint32_t key_step0 = 0x9E3779B9;
  constexpr uint32_t key_step1 = 0xBB67AE85;
  for (int i = 0; i < rounds; ++i) {
    x = Block{mulhi(x[2], multiplier1) ^ x[1] ^ key0, x[2] * multiplier1, mulhi(x[0], multiplier0) ^ x[3] ^ key1,
              x[0] * multiplier0};
    key0 += key_step0;
    key1 += key_step1;
  }
  return x;
}

Tensor low_half(const Tensor& x) { return x.astype(u32); }
Tensor high_half(const Tensor& x) { return (x >> 32).astype(u32); }

struct Generators {
  std::mutex mutex;
  uint64_t seed = 0;
  std::map<std::string, Variable> by_device;

  Tensor first_state(Device device) const { return array(std::vector<uint64_t>{seed, 0}).to(device); }
};

Generators& generators() {
  static auto* const all = new Generators;  // Never destroyed: its memory belongs to devices that may go first.
  return *all;
}

}  // namespace

Variable generator_state(Device device) {
  Generators& all = generators();
  const std::scoped_lock lock(all.mutex);
  Variable& state = all.by_device[device.name()];
  if (!state.defined()) outside_trace([&] { state = variable(all.first_state(device)); });
  return state;
}

void manual_seed(uint64_t seed) {
  require(!is_tracing(), "manual_seed cannot be called inside jit; pass a seed to the random function instead");
  Generators& all = generators();
  const std::scoped_lock lock(all.mutex);
  all.seed = seed;
  for (const auto& [device, state] : all.by_device) state.assign(all.first_state(Device(std::string_view(device))));
}

lib::Stream::Stream(const Tensor& seed) : number_(zeros({}, u64)) {
  if (seed.defined()) {
    require(is_integer(seed.dtype()) && seed.rank() == 0, "a seed must be one integer, but got {}", describe(seed));
    seed_ = seed.astype(u64);
    return;
  }
  const auto count_draw = [](const Tensor& state) { return state + arange(2, u64); };
  const Tensors ticket = take_ticket(generator_state(number_.device()), count_draw);
  seed_ = ticket[0][0];
  // The state is the same on all ranks, so that one checkpoint serves any number of them. Each numbers its streams from
  // a start of its own.
  constexpr int64_t streams_per_process = int64_t{1} << 44;
  number_ = ticket[0][1] + (distributed::process_number() * streams_per_process).astype(u64);
  // Under `vmap` or in a thread, the ticket goes on with a pair for each level: the index of the slice or thread, and
  // its count of draws. The shared stream's block at that index seeds a generator of that slice's or thread's own.
  for (size_t i = 1; i < ticket.size(); i += 2) {
    const Block own = at(ticket[i]);
    seed_ = joined(own[0], own[1]);
    number_ = joined(own[2], own[3]) + ticket[i + 1];
  }
}

lib::Block lib::Stream::at(const Tensor& position) const {
  return philox_rounds({low_half(position), high_half(position), low_half(number_), high_half(number_)},
                       low_half(seed_), high_half(seed_));
}

Tensor lib::joined(const Tensor& low, const Tensor& high) { return (high.astype(u64) << 32) | low.astype(u64); }

Tensor philox(const Operand& counter, const Tensor& key) {
  return fused(Key("philox"), counter.where, {counter, key}, [](const Tensors& in) {
    const auto holds = [](const Tensor& x, int words) {
      return x.dtype() == u32 && x.rank() > 0 && static_size(x, -1) == words;
    };
    require(holds(in[0], 4) && holds(in[1], 2), "philox needs u32[..., 4] and u32[..., 2], but got {} and {}",
            describe(in[0]), describe(in[1]));
    const Tensors x = unstack(in[0], {.axis = -1});
    const Tensors keys = unstack(in[1], {.axis = -1});
    const Block block = philox_rounds({x[0], x[1], x[2], x[3]}, keys[0], keys[1]);
    return stack(Tensors(block.begin(), block.end()), {.axis = -1});
  });
}

Tensor pcg(const Operand& x) {
  return fused(Key("pcg"), x.where, {x}, [](const Tensors& in) {
    require(is_integer(in[0].dtype()), "pcg needs integers, but got {}", describe(in[0]));
    const Tensor state = in[0].astype(u32) * 747796405U + 2891336453U;
    const Tensor word = (state ^ (state >> ((state >> 28) + 4))) * 277803737U;
    return word ^ (word >> 22);
  });
}

}  // namespace tfc
