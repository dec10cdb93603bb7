#pragma once

// A *team* is the threads that work on one matrix of a batch. It is one group, or several, which can then wait for each
// other only at the end of a launch.
// Matrices stay in the device's memory, where a cache holds a small one, so no size has to be known while tracing.

#include <functional>
#include <vector>

#include "tfc/dsl.h"

namespace tfc::lib::dense {

/// The blocked algorithms take this many columns at a time.
int panel_width();
/// Whether one panel spans both sides. Then the whole factorisation is one group's work.
bool is_one_panel(const Tensor& matrices);

/// The columns `first` to `end`. The last panel's end may lie past the matrix, where slices stop by themselves.
struct Panel {
  Tensor first;
  Tensor end;
  bool is_only;  ///< Then there is nothing before or after it.
};
enum class Direction : bool { forward, backward };
/// A host loop over the panels of `count` columns of these matrices.
void for_each_panel(const Tensor& matrices, const Dim& count, Direction direction,
                    FunctionRef<void(const Panel&)> body);

/// Threads in a group that works down the columns of these matrices.
int team_size(const Tensor& matrices);

struct TeamShape {
  int size;      ///< Threads in a group.
  Tensor parts;  ///< Groups in the team.
};
/// A team whose groups share the rows of a matrix, a subgroup to a row.
TeamShape groups_for_rows(const Dim& rows);

class Team {
 public:
  using Body = FunctionRef<void(const Tensor&)>;

  /// `parts` groups of `size` threads share each matrix.
  Team(const Thread& thread, int size, const Tensor& parts);

  /// Its place in the batch.
  const Tensor& matrix() const { return matrix_; }

  /// Runs `body(i)` for each i of the range, in one of the team's threads. Neighbours go to neighbouring lanes.
  void each(const Tensor& first, const Tensor& end, Body body) const;
  /// The same with a whole subgroup for each i, whose lanes may then share an inner range through the next two.
  void each_by_subgroup(const Tensor& first, const Tensor& end, Body body) const;
  void each_lane(const Tensor& first, const Tensor& end, Body body) const;
  Tensor sum_by_lanes(const Tensor& first, const Tensor& end, DType dtype,
                      FunctionRef<Tensor(const Tensor&)> term) const;
  void in_first_lane(FunctionRef<void()> body) const;

  // These need a team of one group, all of whose threads must reach them.

  Tensor sum(const Tensor& first, const Tensor& end, DType dtype, FunctionRef<Tensor(const Tensor&)> term) const;
  /// Combines a real value of each thread, as `subgroup_reduce` does.
  Tensor reduce(const Tensor& value, const char* op) const;
  void in_first_thread(FunctionRef<void()> body) const;

 private:
  Thread thread_;
  int size_;
  int lanes_;
  Tensor parts_;
  Tensor part_;
  Tensor matrix_;
};

/// A kernel with a team for each of `count` matrices.
void launch_teams(const char* name, const Dim& count, int size, const Tensor& parts,
                  FunctionRef<void(const Team&)> body);

/// A part of one step of an algorithm. It sees all that earlier phases wrote.
struct Phase {
  enum class RunsOn : bool { one_group, many_groups };

  const char* name;
  RunsOn runs_on;
  std::function<void(const Team&, const Tensor& step)> run;
};
/// Runs all phases for each column of the square matrices. Matrices of one panel take one launch, with barriers between
/// the phases. Larger ones take a launch for each phase and step.
void run_steps(const char* name, const Tensor& matrices, const std::vector<Phase>& phases);

}  // namespace tfc::lib::dense
