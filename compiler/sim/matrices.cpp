// What tensor cores compute, and which lane holds which element. With g = lane / 4 and t = lane % 4:
//
//   sum i          row g + 8 * (i / 2 % 2), column 8 * (i / 4) + 2 * t + i % 2
//   left word i    row g + 8 * (i % 2), word t + 4 * (i / 2) of the depth
//   right word i   column g, word t + 4 * i of the depth

#include <algorithm>
#include <cstring>

#include "compiler/ir/tile_ops.h"
#include "compiler/sim/simulation.h"
#include "runtime/support/fail.h"

namespace tfc::sim {
namespace {

using ir::Op;

/// The rows of a left operand or the columns of a right one, each with its elements along the depth.
using Vectors = std::vector<std::vector<double>>;

double field_of(DType fields, Bits word, int64_t which) {
  constexpr Bits bits_of_tf32 = 0xffffe000;
  if (fields == f32) return to_double(f32, word & bits_of_tf32);
  return to_double(fields, normalize(fields, word >> (8 * size_of(fields) * which)));
}

void append_fields(std::vector<double>& vector, DType fields, Bits word) {
  for (int64_t which = 0; which < 4 / size_of(fields); ++which) vector.push_back(field_of(fields, word, which));
}

Bits plus_product(DType accumulator, Bits sum, const std::vector<double>& row, const std::vector<double>& column) {
  double total = to_double(accumulator, sum);
  for (size_t k = 0; k < row.size(); ++k) total += row[k] * column[k];
  return accumulator == f32 ? from_double(f32, total) : normalize(i32, static_cast<int64_t>(total));
}

int row_of_sum(int lane, int64_t i) { return lane / 4 + 8 * static_cast<int>(i / 2 % 2); }
int64_t column_of_sum(int lane, int64_t i) { return 8 * (i / 4) + int64_t{2} * (lane % 4) + i % 2; }

}  // namespace

// Tensor cores see an ordinary write to group memory only after a proxy fence, by the writer or by the reader.
void Simulation::require_fence(const Subgroup& s, const Instruction& instruction, const Touch& write) {
  if (write.time == 0 || program_.instructions[write.instruction].node->op == Op::tensor_copy) return;
  const bool by_reader = write.time < s.fenced && ordering_.happens_before(write.thread, write.time, s.seen_at_fence);
  const bool by_writer =
      write.thread < first_copier && write.time < s.group->subgroups[write.thread % group_size_ / most_lanes].fenced;
  if (!by_reader && !by_writer)
    report(instruction, fmt::format("tensor cores read what {} wrote, with no proxy fence between the two",
                                    name_of_thread(write.thread)));
}

Bits Simulation::read_word(Subgroup& s, const Instruction& instruction, const Viewpoint& from, Scratch& scratch,
                           int64_t word) {
  if (!scratch.written[4 * word] && failure_.token == 0)
    report(instruction, fmt::format("{} reads word {} of a buffer where nothing has been written",
                                    name_of_thread(from.thread), word));
  Cell& cell = scratch.history.at(4 * word);
  require_order(instruction, cell.write, from);
  if (instruction.node->op != Op::load_fragments) require_fence(s, instruction, cell.write);
  note_read(cell, {ordering_.now(), from.thread, index_of(instruction)}, from);
  return read_element(u32, scratch.data.data(), word);
}

void Simulation::load_fragments(Subgroup& s, const Instruction& instruction) {
  std::array<std::array<Bits, ir::chunk_words>, most_lanes> rows{};
  for (int lane = 0; lane < most_lanes; ++lane) {
    const auto first = static_cast<int64_t>(input(s, instruction, 1)[lane]);
    Scratch& scratch = group_words(s, instruction, lane, first, ir::chunk_words, ir::chunk_words);
    for (int64_t word = 0; word < ir::chunk_words; ++word)
      rows[lane][word] = read_word(s, instruction, viewpoint(s, lane), scratch, first + word);
  }
  const bool transposes = instruction.node->ints[0] != 0;
  for (int matrix = 0; matrix < 4; ++matrix) {
    for (int lane = 0; lane < most_lanes; ++lane) {
      const int g = lane / 4, t = lane % 4;
      const auto half = [&](int row) { return rows[8 * matrix + row][g / 2] >> (16 * (g % 2)) & 0xffff; };
      s.registers[instruction.outputs[matrix]][lane] =
          transposes ? half(2 * t) | half(2 * t + 1) << 16 : rows[8 * matrix + g][t];
    }
  }
}

void Simulation::mma(Subgroup& s, const Instruction& instruction) {
  const ir::MatrixOp op(*instruction.node);
  Vectors rows(16), columns(8);
  for (int word = 0; word < 8; ++word) {
    for (int row = 0; row < 16; ++row)
      append_fields(rows[row], op.left_fields(), input(s, instruction, row / 8 + word / 4 * 2)[row % 8 * 4 + word % 4]);
    for (int column = 0; column < 8; ++column)
      append_fields(columns[column], op.right_fields(), input(s, instruction, 4 + word / 4)[column * 4 + word % 4]);
  }
  for (int i = 0; i < 4; ++i)
    for (int lane = 0; lane < most_lanes; ++lane)
      s.registers[instruction.outputs[i]][lane] =
          plus_product(op.accumulator(), input(s, instruction, op.first_sum() + i)[lane], rows[row_of_sum(lane, i)],
                       columns[column_of_sum(lane, i)]);
}

void Simulation::warpgroup_mma(Subgroup& s, const Instruction& instruction) {
  const ir::WarpgroupMmaOp op(*instruction.node);
  const Viewpoint from = viewpoint(s, 0);
  // `count` rows or columns from `first` on, of the tile that an operand names.
  const auto read = [&](size_t operand, DType fields, bool is_depth_major, int64_t first, int64_t count) {
    const Lanes& indices = input(s, instruction, operand);
    if (std::ranges::count(indices, indices[0]) != most_lanes) report(instruction, "the lanes name different tiles");
    const auto start = static_cast<int64_t>(indices[0]);
    const int64_t lines = (first + count + ir::panel_lines - 1) / ir::panel_lines * ir::panel_lines;
    Scratch& scratch = group_words(s, instruction, 0, start, lines * ir::line_words, ir::swizzle_words);
    const auto word_at = [&](int64_t line, int64_t word) {
      return read_word(s, instruction, from, scratch, ir::swizzled(start + line * ir::line_words + word));
    };
    Vectors vectors(count);
    if (is_depth_major) {
      for (int64_t i = 0; i < count; ++i)
        for (int64_t word = 0; word < ir::line_words; ++word)
          append_fields(vectors[i], fields, word_at(first + i, word));
      return vectors;
    }
    // Otherwise a line holds one step of the depth, and each of its words two neighbouring rows or columns.
    for (int64_t i = 0; i < count; i += 2) {
      const int64_t within = (first + i) % ir::panel_lines;
      for (int64_t k = 0; k < ir::panel_lines; ++k) {
        const Bits pair = word_at(first + i - within + k, within / 2);
        for (int which : {0, 1}) vectors[i + which].push_back(field_of(fields, pair, which));
      }
    }
    return vectors;
  };

  const Vectors columns = read(2, op.right_fields(), op.is_right_depth_major(), 0, op.columns());
  const int64_t each = op.columns() / 2, first_row = int64_t{16} * (s.index % 4);
  for (int64_t panel = 0; panel < op.panels(); ++panel) {
    const Vectors rows = read(1, op.left_fields(), op.is_left_depth_major(), panel * ir::panel_lines + first_row, 16);
    for (int64_t i = 0; i < each; ++i)
      for (int lane = 0; lane < most_lanes; ++lane)
        s.registers[instruction.outputs[panel * each + i]][lane] =
            plus_product(op.accumulator(), input(s, instruction, op.first_sum() + panel * each + i)[lane],
                         rows[row_of_sum(lane, i)], columns[column_of_sum(lane, i)]);
  }
}

Vectors Simulation::read_lines(Subgroup& s, const Instruction& instruction, size_t operand, int64_t lines,
                               int64_t first, int64_t count, int64_t length) {
  const Lanes& indices = input(s, instruction, operand);
  if (std::ranges::count(indices, indices[0]) != most_lanes) report(instruction, "the lanes name different tiles");
  const auto start = static_cast<int64_t>(indices[0]);
  const int64_t words = length / 2, last_panel = (words - 1) / ir::line_words;
  Scratch& scratch =
      group_words(s, instruction, 0, start, (last_panel * lines + first + count) * ir::line_words, ir::swizzle_words);
  const Viewpoint from = viewpoint(s, 0);
  Vectors vectors(count);
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t word = 0; word < words; ++word) {
      const int64_t line = word / ir::line_words * lines + first + i;
      const int64_t place = ir::swizzled(start + line * ir::line_words + word % ir::line_words);
      append_fields(vectors[i], ir::MatrixOp(*instruction.node).left_fields(),
                    read_word(s, instruction, from, scratch, place));
    }
  }
  return vectors;
}

void Simulation::warpgroup_dots(Subgroup& s, const Instruction& instruction) {
  const ir::WarpgroupDotsOp op(*instruction.node);
  const int64_t depth = op.slices() * ir::halves_per_slice;
  const Vectors rows = read_lines(s, instruction, 1, op.left_lines(), int64_t{16} * (s.index % 4), 16, depth);
  const Vectors columns = read_lines(s, instruction, 2, op.columns(), 0, op.columns(), depth);
  for (int i = 0; i < op.node.results; ++i)
    for (int lane = 0; lane < most_lanes; ++lane)
      s.registers[instruction.outputs[i]][lane] =
          plus_product(f32, 0, rows[row_of_sum(lane, i)], columns[column_of_sum(lane, i)]);
}

void Simulation::warpgroup_weigh(Subgroup& s, const Instruction& instruction) {
  const ir::WarpgroupWeighOp op(*instruction.node);
  Vectors rows(16), columns(op.columns());
  for (const std::vector<double>& line : read_lines(s, instruction, 1, op.depth(), 0, op.depth(), op.columns()))
    for (size_t column = 0; column < line.size(); ++column) columns[column].push_back(line[column]);
  for (int64_t word = 0; word < op.depth() / 2; ++word)
    for (int row = 0; row < 16; ++row)
      append_fields(rows[row], op.left_fields(),
                    input(s, instruction, op.first_word + word / 4 * 2 + row / 8)[row % 8 * 4 + word % 4]);
  for (int i = 0; i < op.node.results; ++i)
    for (int lane = 0; lane < most_lanes; ++lane)
      s.registers[instruction.outputs[i]][lane] =
          plus_product(f32, input(s, instruction, op.first_sum() + i)[lane], rows[row_of_sum(lane, i)],
                       columns[column_of_sum(lane, i)]);
}

void Simulation::execute_matrix_op(Subgroup& s, const Instruction& instruction) {
  require_all_lanes(s, instruction);
  const Op op = instruction.node->op;
  const int threads = op == Op::load_fragments || op == Op::mma ? most_lanes : ir::warpgroup_threads;
  if (program_.kernel.subgroup_size != most_lanes || group_size_ % threads != 0)
    report(instruction,
           fmt::format("{} needs subgroups of 32 lanes, in whole sets of {} threads", info(op).name, threads));
  if (op == Op::load_fragments) load_fragments(s, instruction);
  if (op == Op::mma) mma(s, instruction);
  if (op == Op::warpgroup_mma) warpgroup_mma(s, instruction);
  if (op == Op::warpgroup_dots) warpgroup_dots(s, instruction);
  if (op == Op::warpgroup_weigh) warpgroup_weigh(s, instruction);
}

}  // namespace tfc::sim
