// Loads, stores and atomics, and all that can be wrong with them.

#include <algorithm>
#include <cstring>

#include "compiler/sim/simulation.h"
#include "runtime/support/fail.h"

namespace tfc::sim {
namespace {

using ir::Atomic;
using ir::Op;
using ir::Order;

const char* verb_of(const Instruction& instruction) {
  const Op op = instruction.node->op;
  const bool writes = op == Op::store || op == Op::copy_async || op == Op::tensor_copy || op == Op::mbarrier_init;
  if (writes) return "writes";
  return op == Op::atomic ? "updates" : "reads";
}

Bits updated(const ir::Access& access, Bits old, Bits value, Bits expected) {
  if (access.atomic == Atomic::exchange) return value;
  if (access.atomic == Atomic::compare_exchange) return old == expected ? value : old;
  return evaluate(op_of(access.atomic), access.dtype, access.dtype, old, value);
}

bool are_two_parameters(const ir::Graph& graph, ir::Value a, ir::Value b) {
  const auto is_parameter = [&](ir::Value v) { return graph[v].op == Op::param && graph[v].parent == 0; };
  return a != b && is_parameter(a) && is_parameter(b);
}

template <class Word>
Word word_at(const void* address) {
  Word word;
  std::memcpy(&word, address, sizeof word);
  return word;
}

template <class Word>
Bits to_bits(DType dtype, Word word) {
  if (dtype == bool_) return word != 0;
  return is_signed(dtype) ? static_cast<Bits>(static_cast<std::make_signed_t<Word>>(word)) : word;
}

}  // namespace

Bits Simulation::view_of(uint64_t address, bool is_written) {
  const auto [entry, is_new] = view_at_address_.try_emplace(address, views_.size());
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a kernel's arguments are addresses as integers.
  if (is_new) views_.push_back({View::Space::device, heap_.find(address), reinterpret_cast<std::byte*>(address)});
  if (const Block* block = views_[entry->second].block; block && is_written) histories_.try_emplace(block);
  return entry->second;
}

Simulation::Extent Simulation::extent_of(Subgroup& s, Bits place) {
  const View& view = views_[place];
  if (view.space != View::Space::device) {
    const bool is_local = view.space == View::Space::local;
    Scratch& scratch = (is_local ? s.buffers : s.group->buffers)[view.buffer];
    return {scratch.data.data(),
            scratch.written.data(),
            is_local ? nullptr : &scratch.history,
            0,
            std::ssize(scratch.data) / (is_local ? program_.kernel.subgroup_size : 1),
            is_local};
  }
  if (!view.block) return {.data = view.data};
  const auto found = histories_.find(view.block);
  return {view.block->data, view.block->written.data(), found == histories_.end() ? nullptr : &found->second,
          view.data - view.block->data, view.block->bytes};
}

void Simulation::report_access(const Subgroup& s, const Instruction& instruction, int lane,
                               const std::string& problem) const {
  const auto element =
      static_cast<int64_t>(input(s, instruction, 1)[lane] + program_.accesses[instruction.target].offset);
  report(instruction, fmt::format("{} {} element {} {}", name_of_thread(s.first_thread + lane), verb_of(instruction),
                                  element, problem));
}

// Gives the offset of the lane's first byte in the block, after checking its bounds and alignment.
inline int64_t Simulation::locate(const Subgroup& s, const Instruction& instruction, const Extent& extent,
                                  int lane) const {
  const ir::Access& access = program_.accesses[instruction.target];
  const int64_t width = size_of(access.dtype), bytes = access.count * width;
  const auto index = static_cast<int64_t>(input(s, instruction, 1)[lane]);
  const __int128_t reached = extent.start + (static_cast<__int128_t>(index) + access.offset) * width;
  const auto offset = static_cast<int64_t>(reached);
  const bool is_lent_by_host = extent.data && !extent.written;
  if (is_lent_by_host) return offset;
  if (reached < 0 || reached + bytes > extent.bytes)
    report_access(s, instruction, lane,
                  fmt::format("of a buffer of {}, which is out of bounds", (extent.bytes - extent.start) / width));
  if (extent.is_local) return lane * extent.bytes + offset;
  if ((offset & (bytes - 1)) != 0)
    report_access(s, instruction, lane, fmt::format("in an access of {} bytes, which is misaligned", bytes));
  if (access.alignment > 1 && (offset - access.offset * width) % (access.alignment * width) != 0)
    report_access(s, instruction, lane,
                  fmt::format("with a false claim that it is aligned to {} elements", access.alignment));
  return offset;
}

Viewpoint Simulation::viewpoint(const Subgroup& s, int lane) const {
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

void Simulation::report_race(const Instruction& instruction, ThreadId thread, const Touch& earlier) const {
  const Instruction& other = program_.instructions[earlier.instruction];
  const Location where = other.node->where;
  report(instruction, fmt::format("race: {} {} an element that {} {}{}, and nothing orders the two",
                                  name_of_thread(thread), verb_of(instruction), name_of_thread(earlier.thread),
                                  verb_of(other), where ? fmt::format(" at {}:{}", where.file, where.line) : ""));
}

void Simulation::require_order(const Instruction& instruction, const Touch& earlier, const Viewpoint& from) {
  if (earlier.time == 0 || failure_.token != 0) return;
  if (earlier.time == in_flight)
    report(instruction, fmt::format("{} {} an element that {} is copying, and nothing has waited for that copy",
                                    name_of_thread(from.thread), verb_of(instruction), name_of_thread(earlier.thread)));
  if (!ordering_.happens_before(earlier.thread, earlier.time, from)) report_race(instruction, from.thread, earlier);
}

void Simulation::note_read(Cell& cell, const Touch& read, const Viewpoint& from) {
  const Touch& first = cell.reads[0];
  const bool replaces_first = first.time == 0 || first.thread == from.thread || from.has_met(first.thread, first.time);
  cell.reads[replaces_first ? 0 : 1] = read;
}

inline void Simulation::check_races(History& history, int64_t offset, const Instruction& instruction,
                                    const Viewpoint& from) {
  const ir::Access& access = program_.accesses[instruction.target];
  const Op op = instruction.node->op;
  const Touch touch{ordering_.now(), from.thread, index_of(instruction),
                    op == Op::atomic || access.order != Order::plain};
  const auto check = [&](const Touch& earlier) {
    if (earlier.time == 0) return;
    const bool are_both_atomic = earlier.is_atomic && touch.is_atomic;
    if (!are_both_atomic) require_order(instruction, earlier, from);
    if (!program_.kernel.is_disjoint) return;
    const ir::Value earlier_buffer = program_.instructions[earlier.instruction].node->args[0];
    if (are_two_parameters(program_.kernel.body, access.buffer, earlier_buffer))
      report(instruction,
             "the kernel claims to be disjoint, but writes an element that it reaches through two buffers");
  };

  history.admit(size_of(access.dtype));
  for (int64_t byte = 0; byte < access.count * size_of(access.dtype); byte += history.cell_bytes()) {
    Cell& cell = history.at(offset + byte);
    check(cell.write);
    if (op == Op::store || op == Op::atomic) {
      for (const Touch& read : cell.reads) check(read);
      cell.write = touch;
    } else {
      note_read(cell, touch, from);
    }
  }
}

template <class Word>
void Simulation::access_words(Subgroup& s, const Instruction& instruction) {
  constexpr Word all_written = static_cast<Word>(0x0101010101010101);
  const ir::Access& access = program_.accesses[instruction.target];
  const Op op = instruction.node->op;
  const bool reads = op != Op::store, writes = op == Op::store || op == Op::atomic;
  const bool acquires = access.order == Order::acquire || access.order == Order::acquire_release;
  const bool releases = access.order == Order::release || access.order == Order::acquire_release;
  for (Register output : instruction.outputs) s.registers[output].fill(0);

  bool changed = false;
  const std::byte* last_address = nullptr;
  const Lanes &views = input(s, instruction, 0), &mask = input(s, instruction, 2);
  Bits view = ~Bits{0};
  Extent extent;
  const auto access_lane = [&](int lane) {
    if (!mask[lane]) return;
    if (views[lane] != view) {
      view = views[lane];
      extent = extent_of(s, view);
    }
    const int64_t first = locate(s, instruction, extent, lane);
    const std::byte* address = extent.data + first;
    last_address = std::max(last_address, address);
    if (acquires && reads) s.knowledge[lane] = ordering_.join(s.knowledge[lane], ordering_.published_at(address));
    if (extent.history) check_races(*extent.history, first, instruction, viewpoint(s, lane));

    for (int64_t i = 0, offset = first; i < access.count; ++i, offset += sizeof(Word)) {
      // Once a check has failed, launches skip writes, and that failure is the one to report.
      if (reads && extent.written && word_at<Word>(extent.written + offset) != all_written && failure_.token == 0)
        report_access(s, instruction, lane, "of a buffer where nothing has been written");
      const Bits old = to_bits(access.dtype, word_at<Word>(extent.data + offset));
      if (reads) s.registers[instruction.outputs[i]][lane] = old;
      if (!writes) continue;
      Bits value = input(s, instruction, 3 + i)[lane];
      if (op == Op::atomic) value = updated(access, old, value, input(s, instruction, 4)[lane]);
      std::memcpy(extent.data + offset, &value, sizeof(Word));
      if (extent.written) std::memcpy(extent.written + offset, &all_written, sizeof(Word));
      changed |= value != old;
    }
    if (writes && releases) {
      ordering_.release(address, viewpoint(s, lane), op == Op::atomic);
    } else if (op == Op::store) {
      ordering_.overwrite(address);
    }
  };
  // No kernel may count on the order in which lanes write the same word, so a write starts at a random lane.
  const Mask later = writes ? ~Mask{0} << random_() % most_lanes : 0;
  for (Mask lanes : {s.active & later, s.active & ~later}) for_lanes(lanes, access_lane);

  if (changed) {
    note_progress();
  } else if (last_address && reads && (op == Op::atomic || access.order != Order::plain)) {
    note_poll(s, instruction, last_address);
  }
}

void Simulation::access(Subgroup& s, const Instruction& instruction) {
  switch (size_of(program_.accesses[instruction.target].dtype)) {
    case 1: return access_words<uint8_t>(s, instruction);
    case 2: return access_words<uint16_t>(s, instruction);
    case 4: return access_words<uint32_t>(s, instruction);
    default: return access_words<uint64_t>(s, instruction);
  }
}

}  // namespace tfc::sim
