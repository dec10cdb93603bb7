#include "tests/compiler/schedule/work.h"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>

#include "compiler/schedule/schedule.h"
#include "runtime/profile/profiler.h"
#include "tfc/diagnose.h"

namespace tfc::test {

ScheduleRule::ScheduleRule(std::string rule) : outer_(compiler::schedule_rule()) {
  compiler::set_schedule_rule(std::move(rule));
}

ScheduleRule::~ScheduleRule() { compiler::set_schedule_rule(outer_); }

int64_t Work::launches_of(const std::string& pattern) const {
  int64_t count = 0;
  for (size_t i = 0; i < schedules.size(); ++i)
    if (matches(schedules[i], pattern)) count += launches_by_kernel[i];
  return count;
}

Work work_of(FunctionRef<void()> call) {
  const Profile profile;
  call();
  Work work;
  for (const rt::Timings::Kernel& kernel : rt::timings().kernels) {
    work.schedules.push_back(kernel.info.schedule);
    work.launches += kernel.launches;
    work.launches_by_kernel.push_back(kernel.launches);
    work.bytes_by_kernel.push_back(static_cast<int64_t>(kernel.bytes));
    work.bytes += work.bytes_by_kernel.back();
  }
  return work;
}

Work run_checked(const Program& program, const Tensors& inputs) {
  Tensors copies;
  for (const Tensor& x : inputs) copies.push_back(x.to("interp"));
  Tensors want;
  {
    const DeviceScope reference("interp");
    want = jit(program)(copies);
  }
  Tensors got;
  Work work = work_of([&] { got = jit(program)(inputs); });
  work.least_bytes = bytes_of(inputs) + bytes_of(got);
  for (size_t i = 0; i < want.size(); ++i) {
    CAPTURE(i);
    CHECK_CLOSE(got[i], want[i].to(default_device()), {1e-4, 1e-4});
  }
  return work;
}

void check_one_pass(const Program& program, const Tensors& inputs, const std::string& schedule) {
  const Work work = run_checked(program, inputs);
  CHECK_SCHEDULES(work, schedule);
  CHECK(work.launches == 1);
  CHECK(work.bytes == work.least_bytes);
}

int64_t bytes_of(const Tensors& tensors) {
  int64_t bytes = 0;
  for (const Tensor& x : tensors) bytes += x.numel().item<int64_t>() * size_of(x.dtype());
  return bytes;
}

bool matches(const std::string& schedule, const std::string& pattern) {
  return fnmatch(pattern.c_str(), schedule.c_str(), 0) == 0;
}

std::string schedule_mismatch(const Work& work, const std::vector<std::string>& patterns) {
  if (std::ranges::equal(work.schedules, patterns, matches)) return "";
  return fmt::format("got {}, but wanted {}", work.schedules, patterns);
}

}  // namespace tfc::test
