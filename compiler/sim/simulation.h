#pragma once

// One launch in progress. The lanes of a subgroup run in step under a mask, and subgroups take turns at random.

#include <bit>
#include <deque>
#include <map>
#include <random>
#include <span>
#include <string>

#include "compiler/sim/memory.h"
#include "compiler/sim/program.h"

namespace tfc::sim {

class Simulation {
 public:
  Simulation(const Program& program, std::span<const uint64_t> arguments, Heap& heap, const rt::Failure& failure,
             uint64_t seed);

  void run(int64_t groups);

 private:
  /// What a buffer's register stands for: its place in `views_`.
  struct View {
    enum class Space : uint8_t { device, group, local };

    Space space;
    Block* block = nullptr;     ///< Of device memory. Null for memory that the host has lent, whose end is unknown.
    std::byte* data = nullptr;  ///< Of device memory.
    int buffer = 0;             ///< Otherwise its place in the program's buffers.
  };

  /// A group's buffer, or one for each lane of a subgroup, end to end.
  struct Scratch {
    std::vector<std::byte> data;
    std::vector<uint8_t> written;
    History history;

    void reset(int64_t bytes);
  };

  /// An asynchronous copy into group memory that is in flight. It covers `words` 32-bit words from `first` on.
  struct Copy {
    Scratch* to;
    int64_t first, words;
    ThreadId thread;
    int64_t batch;  ///< How many batches its subgroup had committed before it.
  };

  /// The copies that an mbarrier tracks count as written by a fictitious thread, its `copier`. Only threads that wait
  /// at that mbarrier are ordered after it. Copiers' ids start here, above those of all real threads.
  static constexpr ThreadId first_copier = ~ThreadId{0} - 0xffff;

  struct Mbarrier {
    int64_t arrivals = 0, arrived = 0;
    int64_t phase = 0;
    Touch initialised{};
    ThreadId copier = first_copier;
    Knowledge completed = 0;  ///< What the ended phases have released.
    std::vector<Copy> copies{};
  };

  struct Group;

  struct Subgroup {
    Group* group = nullptr;
    int index = 0;
    ThreadId first_thread = 0;
    Mask lanes = 0;   ///< Those that exist. A group's last subgroup may be partial.
    Mask active = 0;  ///< Those that take the current path.
    /// For each open cond and loop: the lanes that entered it, and those that are left for its other side.
    std::vector<std::pair<Mask, Mask>> entered;
    int next = 0;     ///< The program counter.
    Time synced = 0;  ///< The time of its last subgroup barrier.
    std::array<Knowledge, most_lanes> knowledge{};
    std::vector<Lanes> registers;
    std::vector<Scratch> buffers;
    std::vector<const std::byte*> last_polled;  ///< For each access.
    std::vector<Copy> copies;
    int64_t committed_batches = 0;
    Time fenced = 0;  ///< Of its last proxy fence.
    Viewpoint seen_at_fence{};
  };

  struct Group {
    int64_t index = -1;  ///< Negative once there is no group left to start here.
    Time synced = 0;
    std::vector<Subgroup> subgroups;
    std::vector<Scratch> buffers;
    int finished = 0;  ///< How many subgroups have ended.
    int waiting = 0;   ///< How many are at a barrier.
    int barrier = 0;   ///< The instruction at which they wait.
    /// How often it has looked again at a word, since any thread last changed memory.
    int64_t idle_polls = 0;
    std::map<std::pair<int, int64_t>, Mbarrier> mbarriers;  ///< By buffer and index.
    std::vector<Subgroup*> blocked;                         ///< At an mbarrier.
  };

  enum class Stop : uint8_t { turn_over, at_barrier, at_mbarrier, finished };

  /// The memory that a buffer's register stands for, in one subgroup.
  struct Extent {
    std::byte* data = nullptr;   ///< Of the whole block.
    uint8_t* written = nullptr;  ///< Null for memory that the host has lent, of which nothing is known.
    History* history = nullptr;  ///< Null where no race is possible.
    int64_t start = 0;           ///< The buffer's first byte.
    int64_t bytes = 0;           ///< Of the block, or of one lane's part of it.
    bool is_local = false;
  };

  // scheduler.cpp
  void start(Group& group, int64_t index);
  void arrive(Subgroup& subgroup, Stop stop);
  void share_knowledge(std::span<Subgroup> subgroups);
  void note_progress();
  void note_poll(Subgroup& subgroup, const Instruction& instruction, const std::byte* address);
  std::string name_of_thread(ThreadId thread) const;
  [[noreturn]] void report(const Instruction& instruction, const std::string& problem) const;

  // execute.cpp
  /// Runs the subgroup until it must wait or has ended, or for `budget` memory accesses and loop rounds.
  Stop execute(Subgroup& subgroup, int budget);
  void execute_other(Subgroup& subgroup, const Instruction& instruction);
  void require_all_lanes(const Subgroup& subgroup, const Instruction& instruction) const;
  const Lanes& input(const Subgroup& subgroup, const Instruction& instruction, size_t which) const {
    const Register from = instruction.inputs[which];
    return from < 0 ? constants_[~from] : subgroup.registers[from];
  }

  // accesses.cpp
  Bits view_of(uint64_t address, bool is_written);
  void access(Subgroup& subgroup, const Instruction& instruction);
  template <class Word>
  void access_words(Subgroup& subgroup, const Instruction& instruction);
  Extent extent_of(Subgroup& subgroup, Bits view);
  int64_t locate(const Subgroup& subgroup, const Instruction& instruction, const Extent& extent, int lane) const;
  [[noreturn]] void report_access(const Subgroup& subgroup, const Instruction& instruction, int lane,
                                  const std::string& problem) const;
  Viewpoint viewpoint(const Subgroup& subgroup, int lane) const;
  void check_races(History& history, int64_t offset, const Instruction& instruction, const Viewpoint& from);
  [[noreturn]] void report_race(const Instruction& instruction, ThreadId thread, const Touch& earlier) const;
  void require_order(const Instruction& instruction, const Touch& earlier, const Viewpoint& from);
  static void note_read(Cell& cell, const Touch& read, const Viewpoint& from);
  int32_t index_of(const Instruction& instruction) const {
    return static_cast<int32_t>(&instruction - program_.instructions.data());
  }

  // copies.cpp
  void execute_copy_op(Subgroup& subgroup, const Instruction& instruction);
  /// The buffer that the instruction's first operand names, which must have these words.
  Scratch& group_words(Subgroup& subgroup, const Instruction& instruction, int lane, int64_t first, int64_t count,
                       int64_t alignment);
  Copy start_copy(Subgroup& subgroup, const Instruction& instruction, int lane, int64_t words, int64_t alignment);
  void land(const Copy& copy, ThreadId by);
  void read_device(const Instruction& instruction, const Block* block, const std::byte* from, int64_t bytes,
                   std::byte* to) const;
  void copy_async(Subgroup& subgroup, const Instruction& instruction);
  void wait_copies(Subgroup& subgroup, const Instruction& instruction);
  void tensor_copy(Subgroup& subgroup, const Instruction& instruction, int lane);
  Mbarrier& mbarrier_at(Subgroup& subgroup, const Instruction& instruction, size_t operand, int lane);
  void arrive_at(Subgroup& subgroup, Mbarrier& mbarrier, int lane);
  bool passes_mbarrier(Subgroup& subgroup, const Instruction& instruction);

  // matrices.cpp
  void execute_matrix_op(Subgroup& subgroup, const Instruction& instruction);
  Bits read_word(Subgroup& subgroup, const Instruction& instruction, const Viewpoint& from, Scratch& scratch,
                 int64_t word);
  void require_fence(const Subgroup& subgroup, const Instruction& instruction, const Touch& write);
  void load_fragments(Subgroup& subgroup, const Instruction& instruction);
  void mma(Subgroup& subgroup, const Instruction& instruction);
  void warpgroup_mma(Subgroup& subgroup, const Instruction& instruction);
  void warpgroup_dots(Subgroup& subgroup, const Instruction& instruction);
  void warpgroup_weigh(Subgroup& subgroup, const Instruction& instruction);
  /// The first `length` fields of each of `count` lines, in panels of `lines`, of the tile that an operand names.
  std::vector<std::vector<double>> read_lines(Subgroup& subgroup, const Instruction& instruction, size_t operand,
                                              int64_t lines, int64_t first, int64_t count, int64_t length);

  const Program& program_;
  const int group_size_;
  Heap& heap_;
  const rt::Failure& failure_;
  std::minstd_rand random_;
  Ordering ordering_;
  std::vector<Lanes> constants_;
  std::vector<View> views_;
  std::unordered_map<uint64_t, Bits> view_at_address_;
  /// Of the blocks that the launch may write.
  std::unordered_map<const Block*, History> histories_;
  std::deque<Group> resident_;
  std::vector<Subgroup*> runnable_;
  std::vector<Subgroup*> woken_;  ///< Since the running subgroup began its turn.
};

/// Calls `visit` with each lane in the mask.
template <class Visit>
void for_lanes(Mask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

}  // namespace tfc::sim
