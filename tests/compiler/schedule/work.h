#pragma once

// Right results do not show that a schedule ran, since a plainer one gives them too. So these tests also state what was
// launched:
//
//   const Work work = run_checked(program, inputs);
//   CHECK_SCHEDULES(work, "row reduction: * threads a row, 2 passes");
//   CHECK(work.bytes == work.least_bytes);

#include <cstdint>
#include <string>
#include <vector>

#include "tests/compiler/programs.h"
#include "tfc/function_ref.h"

namespace tfc::test {

/// What one call launched, as the profiler counts it.
struct Work {
  std::vector<std::string> schedules;  ///< Each kernel's description, in the order of first launches.
  std::vector<int64_t> bytes_by_kernel, launches_by_kernel;
  int64_t launches = 0;
  int64_t bytes = 0;        ///< The memory traffic: the bytes of the buffers that each launch reads and writes.
  int64_t least_bytes = 0;  ///< The bytes of the inputs and the results. Only `run_checked` sets it.

  /// Counts the launches of the kernels whose schedules match.
  int64_t launches_of(const std::string& pattern) const;
};

/// While it lives, clusters get the best candidate that matches the rule, as `set_schedule_rule` describes. Inputs that
/// are small enough for a test would not always gain from the schedule under test.
class ScheduleRule {
 public:
  explicit ScheduleRule(std::string rule);
  ~ScheduleRule();
  ScheduleRule(const ScheduleRule&) = delete;
  ScheduleRule& operator=(const ScheduleRule&) = delete;

 private:
  std::string outer_;
};

/// Runs `call` under the profiler.
Work work_of(FunctionRef<void()> call);
/// Runs the program on the default device under the profiler, and checks its results against `interp`.
Work run_checked(const Program& program, const Tensors& inputs);

int64_t bytes_of(const Tensors& tensors);

/// A `*` in the pattern stands for any text, such as numbers that depend on the machine or on tuning.
bool matches(const std::string& schedule, const std::string& pattern);
/// Empty if the schedules match the patterns one to one, and else both lists.
std::string schedule_mismatch(const Work& work, const std::vector<std::string>& patterns);

/// Checks the results, and that one launch of this schedule read each input and wrote each result once.
void check_one_pass(const Program& program, const Tensors& inputs, const std::string& schedule);

/// `sim` takes a GPU's schedules.
inline const char* on_cpu_or_gpu(const char* for_cpu, const char* for_gpu) {
  return on(Device::Kind::cpu) ? for_cpu : for_gpu;
}

}  // namespace tfc::test

/// (work, pattern...), with a pattern for each kernel.
#define CHECK_SCHEDULES(work, ...) CHECK(tfc::test::schedule_mismatch(work, {__VA_ARGS__}) == "")
