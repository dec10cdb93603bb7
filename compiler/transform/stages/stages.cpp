#include "compiler/transform/stages/stages.h"

#include <algorithm>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"
#include "compiler/transform/stages/stage_run.h"

namespace tfc::ir {
namespace {

/// Copies every op, and meanwhile gathers a run. Once something else needs one of its values, the run ends, and its
/// kernel takes the place of those copies. So no op of a run can depend on the run by way of another kernel.
class StageLauncher final : public Rewriter {
 public:
  StageLauncher(const Graph& source, Builder& builder, const compiler::TargetInfo& target)
      : Rewriter(source, builder), target_(target), users_(users_in(source)) {}

 private:
  void rewrite(Value old) override {
    const Node& node = source_[old];
    if (!b_.is_on_host()) return copy(old);
    const bool joins_run = is_stage(node) ? add_stage(old) : add_member(old);
    if (!joins_run && (uses_run(node) || !node.regions.empty())) end_run();
    copy(old);
    const bool ends_region = old == source_.producer(source_.regions[node.parent].nodes.back());
    if (ends_region) end_run();
  }

  bool uses_run(const Node& node) const {
    return std::ranges::any_of(node.args, [&](Value x) { return run_.members.contains(x); });
  }

  /// The op's axes as each of its operands in the run has them, if they agree.
  std::optional<RowAxes> axes_from_operands(Value op) const {
    std::optional<RowAxes> agreed;
    for (const Value operand : source_[op].args) {
      const auto member = run_.members.find(operand);
      if (member == run_.members.end()) continue;
      const std::optional<RowAxes> own = row_axes_through(source_, op, operand, member->second);
      if (!own || (agreed && own != agreed)) return {};
      agreed = own;
    }
    return agreed;
  }

  bool add_member(Value op) {
    const std::optional<RowAxes> axes = axes_from_operands(op);
    if (axes) run_.members[op] = *axes;
    return axes.has_value();
  }

  /// Adds a marked concat to the run, or starts a new run with it. Returns false if it cannot be a stage, as when its
  /// row does not fit in group memory.
  bool add_stage(Value op) {
    const Sizes& shape = source_.shape(op);
    const int row_axis = axis_of(source_[op]);
    if (!shape[row_axis].is_constant() || source_.type(op).numel() == 0) return false;
    StageRun alone{.stages = {{op}}};
    RowAxes& axes = alone.members[op];
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const bool tells_rows_apart = axis != row_axis && shape[axis] != 1;
      axes.push_back(tells_rows_apart ? static_cast<int>(alone.rows.size()) : within_row);
      if (tells_rows_apart) alone.rows.push_back(shape[axis]);
    }
    if (!fits(alone)) return false;

    const bool agrees =
        !run_.stages.empty() && run_.rows == alone.rows && (!uses_run(source_[op]) || axes_from_operands(op) == axes);
    if (agrees) {
      StageRun longer = run_;
      longer.members[op] = axes;
      if (!is_sibling(longer.stages.back().back(), op)) longer.stages.emplace_back();
      longer.stages.back().push_back(op);
      if (fits(longer)) {
        run_ = std::move(longer);
        return true;
      }
      // A stage's siblings start the next run with it.
      alone.stages = {longer.stages.back()};
      for (const Value sibling : head(alone.stages[0], alone.stages[0].size() - 1)) {
        alone.members.insert(run_.members.extract(sibling));
        std::erase(run_.stages.back(), sibling);
      }
      if (run_.stages.back().empty()) run_.stages.pop_back();
      if (!fits(alone)) return false;
    }
    end_run();
    run_ = std::move(alone);
    return true;
  }

  /// Whether two concats belong to one Stage: they have one form, follow each other directly, and are independent.
  bool is_sibling(Value earlier, Value op) const {
    const Node &a = source_[earlier], &b = source_[op];
    return earlier + 1 == op && a.type.shape == b.type.shape && a.ints == b.ints && a.args.size() == b.args.size() &&
           std::ranges::count(b.args, earlier) == 0;
  }

  /// Whether one row fits in group memory, with an eighth of that left for padding.
  bool fits(const StageRun& run) const { return row_bytes(source_, run) <= target_.group_memory * 7 / 8; }

  /// The parts of a first stage share their arithmetic, so the kernel must do it. An op that is broadcast stays
  /// outside, where it runs once.
  std::set<Value> prologue_of(const StageRun& run) const {
    std::set<Value> prologue, pending;
    for (const auto& [member, axes] : run.members)
      pending.insert(source_[member].args.begin(), source_[member].args.end());
    const auto is_inside = [&](Value user) { return run.members.contains(user) || prologue.contains(user); };
    // Visit values in descending order, so that a value's users are decided before it.
    while (!pending.empty()) {
      const Value v = pending.extract(std::prev(pending.end())).value();
      const Node& node = source_[v];
      const bool is_plain = is_arithmetic(node.op) || (is_affine_view(node.op) && node.op != Op::broadcast);
      if (run.members.contains(v) || !is_plain || !std::ranges::all_of(users_[v], is_inside)) continue;
      prologue.insert(v);
      pending.insert(node.args.begin(), node.args.end());
    }
    return prologue;
  }

  void end_run() {
    StageRun run = std::exchange(run_, {});
    for (const auto& [member, axes] : run.members)
      if (std::ranges::any_of(users_[member], [&](Value user) { return !run.members.contains(user); }))
        run.exits.push_back(member);
    if (run.exits.empty()) return;
    run.prologue = prologue_of(run);
    const CallSite at(source_[run.stages[0][0]].where, CallSite::Override{});
    bind(run.exits, launch_run(source_, run, target_, *this, b_));
  }

  const compiler::TargetInfo& target_;
  std::vector<Values> users_;
  StageRun run_;
};

}  // namespace

std::optional<Graph> launch_stages(const Graph& graph, const compiler::TargetInfo& target) {
  if (std::ranges::none_of(graph.nodes, is_stage)) return std::nullopt;
  return rewritten<StageLauncher>(graph, target);
}

}  // namespace tfc::ir
