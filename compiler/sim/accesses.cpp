// Loads, stores and atomics, and all that can be wrong with them.

#include <algorithm>
#include <cstring>

#include "compiler/sim/launch.h"
#include "runtime/fail.h"

namespace tfc::sim {
namespace {

using ir::Atomic;
using ir::Op;
using ir::Order;

const char* verb_of(const Instruction& instruction) {
  const Op op = instruction.node->op;
  return op == Op::store ? "writes" : op == Op::atomic ? "updates" : "reads";
}

Bits updated(const ir::Access& access, Bits old, Bits value, Bits expected) {
  if (access.atomic == Atomic::exchange) return value;
  if (access.atomic == Atomic::compare_exchange) return old == expected ? value : old;
  return evaluate(op_of(access.atomic), access.dtype, access.dtype, old, value);
}

}  // namespace

Bits Launch::view_of(uint64_t address, bool is_written) {
  const auto [entry, is_new] = view_at_address_.try_emplace(address, views_.size());
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a kernel's arguments are addresses as integers.
  if (is_new) views_.push_back({View::Space::device, heap_.find(address), reinterpret_cast<std::byte*>(address)});
  if (const Block* block = views_[entry->second].block; block && is_written) histories_.try_emplace(block);
  return entry->second;
}

Launch::Place Launch::locate(Subgroup& s, const Instruction& instruction, int lane) {
  const ir::Access& access = program_.accesses[instruction.target];
  const View& view = views_[input(s, instruction, 0)[lane]];
  const auto index = static_cast<int64_t>(input(s, instruction, 1)[lane]);
  const int width = size_of(access.dtype);
  const auto complain = [&](const std::string& problem) {
    report(instruction, fmt::format("{} {} {} {}", name_of_thread(s.first_thread + lane), verb_of(instruction),
                                    fmt::format("element {}", index + access.offset), problem));
  };

  // The buffer starts at byte `start` of the block, and may reach bytes [low, high) of it.
  Block* block = view.block;
  History* history = nullptr;
  int64_t start = 0, low = 0, high = 0;
  if (view.space == View::Space::group) {
    Scratch& scratch = s.group->buffers[view.buffer];
    block = &scratch.block;
    history = &scratch.history;
    high = block->bytes;
  } else if (view.space == View::Space::local) {
    block = &s.buffers[view.buffer].block;
    const int64_t each = block->bytes / program_.kernel.subgroup_size;
    start = low = lane * each;
    high = low + each;
  } else if (block) {
    start = view.data - block->data;
    high = block->bytes;
    if (const auto found = histories_.find(block); found != histories_.end()) history = &found->second;
  } else if (view.data) {
    return {view.data + (index + access.offset) * width, nullptr, nullptr, 0};
  }

  const __int128_t reached = start + (static_cast<__int128_t>(index) + access.offset) * width;
  if (reached < low || reached + access.count * width > high)
    complain(fmt::format("of a buffer of {}, which is out of bounds", (high - start) / width));
  const auto offset = static_cast<int64_t>(reached);
  if (view.space != View::Space::local) {
    if ((offset & (access.count * width - 1)) != 0)
      complain(fmt::format("in an access of {} bytes, which is misaligned", access.count * width));
    if (access.alignment > 1 && (offset - access.offset * width) % (access.alignment * width) != 0)
      complain(fmt::format("with a false claim that it is aligned to {} elements", access.alignment));
  }
  uint8_t* written = block->written.data() + offset;
  // Once a check has failed, launches skip writes, and that failure is the one to report.
  if (instruction.node->op != Op::store && std::memchr(written, 0, access.count * width) && failure_.token == 0)
    complain("of a buffer where nothing has been written");
  return {block->data + offset, written, history, offset};
}

Viewpoint Launch::viewpoint(const Subgroup& s, int lane) const {
  const auto group_begin = static_cast<ThreadId>(s.group->index * group_size_);
  return {s.first_thread + lane,
          s.first_thread,
          s.first_thread + static_cast<ThreadId>(std::bit_width(s.lanes)),
          group_begin,
          group_begin + group_size_,
          s.synced,
          s.group->synced,
          s.knowledge[lane]};
}

void Launch::check_races(const Place& place, const Instruction& instruction, const Viewpoint& from, bool writes) {
  const ir::Access& access = program_.accesses[instruction.target];
  const Touch touch{ordering_.now(), from.thread, static_cast<int32_t>(&instruction - program_.instructions.data()),
                    instruction.node->op == Op::atomic || access.order != Order::plain};
  const auto check = [&](const Touch& earlier) {
    if (earlier.time == 0 || (earlier.is_atomic && touch.is_atomic) ||
        ordering_.happens_before(earlier.thread, earlier.time, from) || failure_.token != 0)
      return;
    const Instruction& other = program_.instructions[earlier.instruction];
    const Location where = other.node->where;
    report(instruction, fmt::format("race: {} {} an element that {} {}{}, and nothing orders the two",
                                    name_of_thread(from.thread), verb_of(instruction), name_of_thread(earlier.thread),
                                    verb_of(other), where ? fmt::format(" at {}:{}", where.file, where.line) : ""));
  };

  History& history = *place.history;
  history.admit(size_of(access.dtype));
  for (int64_t byte = 0; byte < access.count * size_of(access.dtype); byte += history.cell_bytes()) {
    Cell& cell = history.at(place.offset + byte);
    check(cell.write);
    if (writes) {
      for (const Touch& read : cell.reads) check(read);
      cell.write = touch;
    } else {
      const Touch& first = cell.reads[0];
      const bool replaces_first =
          first.time == 0 || first.thread == from.thread || from.has_met(first.thread, first.time);
      cell.reads[replaces_first ? 0 : 1] = touch;
    }
  }
}

void Launch::access(Subgroup& s, const Instruction& instruction) {
  const ir::Access& access = program_.accesses[instruction.target];
  const Op op = instruction.node->op;
  const DType dtype = access.dtype;
  const bool writes = op == Op::store || op == Op::atomic;
  const bool acquires = access.order == Order::acquire || access.order == Order::acquire_release;
  const bool releases = access.order == Order::release || access.order == Order::acquire_release;
  for (Register output : instruction.outputs) s.registers[output].fill(0);

  bool changed = false;
  const std::byte* last_address = nullptr;
  const auto access_lane = [&](int lane) {
    if (!input(s, instruction, 2)[lane]) return;
    const Place place = locate(s, instruction, lane);
    last_address = std::max<const std::byte*>(last_address, place.data);
    if (acquires && op != Op::store)
      s.knowledge[lane] = ordering_.join(s.knowledge[lane], ordering_.published_at(place.data));
    if (place.history) check_races(place, instruction, viewpoint(s, lane), writes);

    for (int i = 0; i < access.count; ++i) {
      const Bits old = read_element(dtype, place.data, i);
      if (op != Op::store && !instruction.outputs.empty()) s.registers[instruction.outputs[i]][lane] = old;
      if (!writes) continue;
      Bits value = input(s, instruction, 3 + i)[lane];
      if (op == Op::atomic) value = updated(access, old, value, input(s, instruction, 4)[lane]);
      write_element(dtype, place.data, i, value);
      changed |= value != old;
    }
    if (!writes) return;
    if (place.written) std::memset(place.written, 1, access.count * size_of(dtype));
    if (releases) {
      ordering_.release(place.data, viewpoint(s, lane), op == Op::atomic);
    } else if (op == Op::store) {
      ordering_.overwrite(place.data);
    }
  };
  // No kernel may count on the order in which lanes that meet at one word take their turns.
  const Mask later = writes ? ~Mask{0} << random_() % most_lanes : 0;
  for_lanes(s.active & later, access_lane);
  for_lanes(s.active & ~later, access_lane);

  if (changed) {
    note_progress();
  } else if (last_address && op != Op::store && (op == Op::atomic || access.order != Order::plain)) {
    note_poll(s, instruction, last_address);
  }
}

}  // namespace tfc::sim
