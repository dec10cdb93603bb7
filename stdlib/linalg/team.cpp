#include "stdlib/linalg/team.h"

#include <string_view>

#include "stdlib/linalg/batches.h"
#include "stdlib/support.h"

namespace tfc::lib::dense {
namespace {

/// The loop itself is the same in all threads, so that a CPU keeps its counter in a scalar.
void strided(const Tensor& first, const Tensor& end, const Tensor& stride, const Tensor& own, Team::Body body) {
  for_(first, end, stride, [&](const Tensor& base) {
    const Tensor i = base + own;
    if_(i < end, [&] { body(i); });
  });
}

/// `total(x)`, for a sum across threads. Those take only real values, so a complex x is summed part by part.
Tensor part_by_part(const Tensor& x, FunctionRef<Tensor(const Tensor&)> total) {
  if (!is_complex(x.dtype())) return total(x);
  const Tensor real_total = total(real(x));
  return make_complex(real_total, total(imag(x)));
}

}  // namespace

int panel_width() { return tuned("linalg_panel", 64); }

bool is_one_panel(const Tensor& matrices) {
  return is_at_most(matrices, -2, panel_width()) && is_at_most(matrices, -1, panel_width());
}

void for_each_panel(const Tensor& matrices, const Dim& count, Direction direction,
                    FunctionRef<void(const Panel&)> body) {
  if (is_at_most(matrices, -2, panel_width()) || is_at_most(matrices, -1, panel_width())) {
    body({.first = 0, .end = count, .is_only = true});
    return;
  }
  const int width = panel_width();
  const Tensor panels = ceil_divide(count, width);
  for_(panels, [&](const Tensor& round) {
    const Tensor first = width * (direction == Direction::forward ? round : panels - 1 - round);
    body({.first = first, .end = first + width, .is_only = false});
  });
}

int team_size(const Tensor& matrices) {
  const int lanes = target().subgroup_size;
  if (!on_gpu()) return lanes;
  if (is_at_most(matrices, -2, 32)) return lanes;
  if (is_at_most(matrices, -2, 64)) return tuned("linalg_middle_threads", 64);
  return is_at_most(matrices, -2, 256) ? 256 : tuned("linalg_large_threads", 1024);
}

TeamShape groups_for_rows(const Dim& rows) {
  const int lanes = target().subgroup_size;
  const int rows_per_group = on_gpu() ? 4 : 128;
  return {on_gpu() ? rows_per_group * lanes : lanes, maximum(ceil_divide(rows, rows_per_group), 1)};
}

Team::Team(const Thread& thread, int size, const Tensor& parts)
    : thread_(thread),
      size_(size),
      lanes_(target().subgroup_size),
      parts_(parts),
      part_(thread.group % parts),
      matrix_(floor_divide(thread.group, parts)) {}

void Team::each(const Tensor& first, const Tensor& end, Body body) const {
  strided(first + part_ * size_, end, parts_ * size_, thread_.thread, body);
}

void Team::each_by_subgroup(const Tensor& first, const Tensor& end, Body body) const {
  const int subgroups = size_ / lanes_;
  const Tensor own = subgroups == 1 ? part_ : part_ * subgroups + thread_.subgroup;
  for_(first + own, end, parts_ * subgroups, body);
}

void Team::each_lane(const Tensor& first, const Tensor& end, Body body) const {
  strided(first, end, lanes_, thread_.lane, body);
}

Tensor Team::sum_by_lanes(const Tensor& first, const Tensor& end, DType dtype,
                          FunctionRef<Tensor(const Tensor&)> term) const {
  const Variable own = variable(zeros({}, dtype));
  each_lane(first, end, [&](const Tensor& i) { own += term(i); });
  return part_by_part(own, [](const Tensor& part) { return subgroup_reduce(part); });
}

void Team::in_first_lane(FunctionRef<void()> body) const { if_(thread_.lane == 0, body); }

Tensor Team::sum(const Tensor& first, const Tensor& end, DType dtype, FunctionRef<Tensor(const Tensor&)> term) const {
  const Variable own = variable(zeros({}, dtype));
  each(first, end, [&](const Tensor& i) { own += term(i); });
  return part_by_part(own, [&](const Tensor& part) { return reduce(part, "add"); });
}

Tensor Team::reduce(const Tensor& value, const char* op) const {
  const Tensor of_subgroup = subgroup_reduce(value, op);
  const int subgroups = size_ / lanes_;
  if (subgroups == 1) return of_subgroup;
  const Variable totals = group_buffer({subgroups}, value.dtype());
  in_first_lane([&] { totals[thread_.subgroup] = of_subgroup; });
  barrier();
  // Spare lanes repeat a total, which only a sum would notice.
  const Tensor repeated = totals[thread_.lane % subgroups];
  const Tensor own = std::string_view(op) == "add" ? where(thread_.lane < subgroups, repeated, 0) : repeated;
  const Tensor total = subgroup_reduce(own, op);
  barrier();
  return total;
}

void Team::in_first_thread(FunctionRef<void()> body) const { if_(thread_.thread == 0, body); }

void launch_teams(const char* name, const Dim& count, int size, const Tensor& parts,
                  FunctionRef<void(const Team&)> body) {
  const KernelOptions options{.name = name, .unchecked = true};
  kernel(count * parts, size, [&](const Thread& thread) { body(Team(thread, size, parts)); }, options);
}

void run_steps(const char* name, const Tensor& matrices, const std::vector<Phase>& phases) {
  const Dim count = matrices.size(0);
  const Dim side = matrices.size(-1);
  if (is_one_panel(matrices)) {
    launch_teams(name, count, team_size(matrices), 1, [&](const Team& team) {
      for_(side, [&](const Tensor& step) {
        for (const Phase& phase : phases) {
          phase.run(team, step);
          barrier();
        }
      });
    });
    return;
  }
  for_(side, [&](const Tensor& step) {
    for (const Phase& phase : phases) {
      const bool is_shared = phase.runs_on == Phase::RunsOn::many_groups;
      const TeamShape groups = is_shared ? groups_for_rows(side) : TeamShape{team_size(matrices), 1};
      launch_teams(phase.name, count, groups.size, groups.parts, [&](const Team& team) { phase.run(team, step); });
    }
  });
}

}  // namespace tfc::lib::dense
