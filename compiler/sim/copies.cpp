// Asynchronous copies into group memory, and the mbarriers that tell when they have landed.
//
// A copy's bytes arrive at once, but count as in flight until something has waited for them. So each use without a
// wait is reported, where a GPU would only now and then read stale data.

#include <algorithm>
#include <cstring>

#include "compiler/ir/tile_ops.h"
#include "compiler/sim/simulation.h"
#include "runtime/support/fail.h"

namespace tfc::sim {

using ir::Op;

Simulation::Scratch& Simulation::group_words(Subgroup& s, const Instruction& instruction, int lane, int64_t first,
                                             int64_t count, int64_t alignment) {
  Scratch& scratch = s.group->buffers[views_[input(s, instruction, 0)[lane]].buffer];
  const int64_t size = std::ssize(scratch.data) / 4;
  if (first < 0 || first + count > size || first % alignment != 0)
    report(instruction,
           fmt::format("{} takes {} words at {} of a buffer of {}, which is {}", name_of_thread(s.first_thread + lane),
                       count, first, size, first % alignment != 0 ? "misaligned" : "out of bounds"));
  scratch.history.admit(4);
  return scratch;
}

Simulation::Copy Simulation::start_copy(Subgroup& s, const Instruction& instruction, int lane, int64_t words,
                                        int64_t alignment) {
  const auto first = static_cast<int64_t>(input(s, instruction, 1)[lane]);
  Scratch& to = group_words(s, instruction, lane, first, words, alignment);
  const Viewpoint from = viewpoint(s, lane);
  for (int64_t byte = 4 * first; byte < 4 * (first + words); byte += 4) {
    Cell& cell = to.history.at(byte);
    for (const Touch& earlier : {cell.write, cell.reads[0], cell.reads[1]}) require_order(instruction, earlier, from);
    cell = {.write = {in_flight, from.thread, index_of(instruction)}, .reads = {}};
  }
  std::fill_n(to.written.begin() + 4 * first, 4 * words, 1);
  return {&to, first, words, from.thread, s.committed_batches};
}

void Simulation::land(const Copy& copy, ThreadId by) {
  for (int64_t word = copy.first; word < copy.first + copy.words; ++word) {
    Touch& write = copy.to->history.at(4 * word).write;
    write.time = ordering_.now();
    write.thread = by;
  }
}

void Simulation::read_device(const Instruction& instruction, const Block* block, const std::byte* from, int64_t bytes,
                             std::byte* to) const {
  if (block) {
    const int64_t offset = from - block->data;
    if (offset < 0 || offset + bytes > block->bytes)
      report(instruction, fmt::format("a copy reads byte {} of a buffer of {}, which is out of bounds",
                                      offset < 0 ? offset : offset + bytes - 1, block->bytes));
    if (std::count(&block->written[offset], &block->written[offset] + bytes, 0) > 0 && failure_.token == 0)
      report(instruction, "a copy reads a buffer where nothing has been written");
  }
  std::memcpy(to, from, bytes);
}

void Simulation::copy_async(Subgroup& s, const Instruction& instruction) {
  constexpr int64_t bytes = 4 * ir::chunk_words;
  const ir::AsyncCopyOp op(*instruction.node);
  const int64_t width = size_of(program_.kernel.body.dtype(op.source()));
  for_lanes(s.active, [&](int lane) {
    const Copy& copy = s.copies.emplace_back(start_copy(s, instruction, lane, ir::chunk_words, ir::chunk_words));
    std::byte* to = copy.to->data.data() + 4 * copy.first;
    std::memset(to, 0, bytes);
    if (!input(s, instruction, 2)[lane]) return;
    const View& source = views_[input(s, instruction, 3)[lane]];
    const std::byte* from =
        source.data + (static_cast<int64_t>(input(s, instruction, 4)[lane]) + op.source_offset()) * width;
    if (reinterpret_cast<uintptr_t>(from) % bytes != 0) report(instruction, "a copy of 16 bytes is misaligned");
    read_device(instruction, source.block, from, bytes, to);
  });
}

void Simulation::wait_copies(Subgroup& s, const Instruction& instruction) {
  require_all_lanes(s, instruction);
  std::erase_if(s.copies, [&](const Copy& copy) {
    const bool is_due = copy.batch < s.committed_batches - instruction.node->ints[0];
    if (is_due) land(copy, copy.thread);
    return is_due;
  });
}

void Simulation::tensor_copy(Subgroup& s, const Instruction& instruction, int lane) {
  const ir::TensorCopyOp op(*instruction.node);
  std::array<uint64_t, rt::TensorMap::words> words{};
  for (size_t i = 0; i < words.size(); ++i) words[i] = constants_[~instruction.inputs[3] + i][0];
  const auto map = std::bit_cast<rt::TensorMap>(words);
  if (map.lines != op.lines() || map.rank != std::ssize(op.coordinates()))
    report(instruction, "a tensor copy does not agree with its map");
  const auto coordinate = [&](int64_t axis) {
    return static_cast<int64_t>(input(s, instruction, ir::TensorCopyOp::first_coordinate + axis)[lane]);
  };
  if (coordinate(0) * map.element_bytes % 16 != 0) report(instruction, "a tensor copy starts on a misaligned element");

  const Copy copy = start_copy(s, instruction, lane, map.lines * ir::line_words, ir::swizzle_words);
  mbarrier_at(s, instruction, 4, lane).copies.push_back(copy);
  const Block* block = heap_.find(reinterpret_cast<uint64_t>(map.data));
  for (int64_t line = 0; line < map.lines; ++line) {
    const auto* from = static_cast<const std::byte*>(map.data);
    bool exists = true;
    for (int64_t axis = 1; axis < map.rank; ++axis) {
      const int64_t index = coordinate(axis) + (axis == 1 ? line : 0);
      exists &= index >= 0 && index < map.extents[axis];
      if (exists) from += index * map.strides[axis];
    }
    std::array<std::byte, 4 * ir::line_words> bytes{};
    const int64_t begin = std::max<int64_t>(coordinate(0), 0);
    const int64_t end = std::min(coordinate(0) + std::ssize(bytes) / map.element_bytes, map.extents[0]);
    if (exists && begin < end)
      read_device(instruction, block, from + begin * map.element_bytes, (end - begin) * map.element_bytes,
                  &bytes[(begin - coordinate(0)) * map.element_bytes]);
    for (int64_t word = 0; word < ir::line_words; word += ir::chunk_words)
      std::memcpy(&copy.to->data[4 * ir::swizzled(copy.first + line * ir::line_words + word)], &bytes[4 * word],
                  4 * ir::chunk_words);
  }
}

Simulation::Mbarrier& Simulation::mbarrier_at(Subgroup& s, const Instruction& instruction, size_t operand, int lane) {
  const int buffer = views_[input(s, instruction, operand)[lane]].buffer;
  const auto index = static_cast<int64_t>(input(s, instruction, operand + 1)[lane]);
  if (index < 0 || index >= std::ssize(s.group->buffers[buffer].data) / 8)
    report(instruction, fmt::format("mbarrier {} is out of bounds", index));
  Mbarrier& mbarrier = s.group->mbarriers[{buffer, index}];
  if (instruction.node->op == Op::mbarrier_init) return mbarrier;
  if (mbarrier.arrivals == 0) report(instruction, fmt::format("mbarrier {} has not been initialised", index));
  require_order(instruction, mbarrier.initialised, viewpoint(s, lane));
  return mbarrier;
}

void Simulation::arrive_at(Subgroup& s, Mbarrier& mbarrier, int lane) {
  ordering_.release(&mbarrier, viewpoint(s, lane), true);
  if (++mbarrier.arrived < mbarrier.arrivals) return;
  for (const Copy& copy : std::exchange(mbarrier.copies, {})) land(copy, mbarrier.copier);
  ordering_.release(&mbarrier, {.thread = mbarrier.copier}, true);
  mbarrier.completed = ordering_.published_at(&mbarrier);
  mbarrier.arrived = 0;
  ++mbarrier.phase;
  note_progress();
  for (Subgroup* waiting : std::exchange(s.group->blocked, {})) woken_.push_back(waiting);
}

bool Simulation::passes_mbarrier(Subgroup& s, const Instruction& instruction) {
  bool passes = true;
  for_lanes(s.active, [&](int lane) {
    const Mbarrier& mbarrier = mbarrier_at(s, instruction, 0, lane);
    if (static_cast<Bits>(mbarrier.phase % 2) == input(s, instruction, 2)[lane]) {
      passes = false;
    } else {
      s.knowledge[lane] = ordering_.join(s.knowledge[lane], mbarrier.completed);
    }
  });
  return passes;
}

void Simulation::execute_copy_op(Subgroup& s, const Instruction& instruction) {
  const auto where_masked = [&](auto visit) {
    for_lanes(s.active, [&](int lane) {
      if (input(s, instruction, 2)[lane]) visit(lane);
    });
  };
  switch (instruction.node->op) {
    case Op::copy_async: return copy_async(s, instruction);
    case Op::commit_copies:
      require_all_lanes(s, instruction);
      ++s.committed_batches;
      return;
    case Op::wait_copies: return wait_copies(s, instruction);
    case Op::tensor_copy: return where_masked([&](int lane) { tensor_copy(s, instruction, lane); });
    case Op::mbarrier_init:
      return where_masked([&](int lane) {
        Mbarrier& mbarrier = mbarrier_at(s, instruction, 0, lane);
        mbarrier = {.arrivals = instruction.node->ints[0],
                    .initialised = {ordering_.now(), s.first_thread + lane, index_of(instruction)},
                    .copier = first_copier + static_cast<ThreadId>(s.group->mbarriers.size())};
        ordering_.overwrite(&mbarrier);
      });
    case Op::mbarrier_arrive:
      return where_masked([&](int lane) { arrive_at(s, mbarrier_at(s, instruction, 0, lane), lane); });
    case Op::mbarrier_track:
      return where_masked([&](int lane) {
        Mbarrier& mbarrier = mbarrier_at(s, instruction, 0, lane);
        const auto is_own = [&](const Copy& copy) { return copy.thread == s.first_thread + lane; };
        std::ranges::copy_if(s.copies, std::back_inserter(mbarrier.copies), is_own);
        std::erase_if(s.copies, is_own);
      });
    default:  // The proxy fence.
      s.fenced = ordering_.tick();
      s.seen_at_fence = viewpoint(s, std::countr_zero(s.active));
  }
}

}  // namespace tfc::sim
