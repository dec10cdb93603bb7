#include "compiler/backend/llvm/control_flow.h"

#include <algorithm>
#include <utility>

#include "compiler/backend/llvm/arithmetic.h"
#include "compiler/backend/math/expand.h"
#include "compiler/ir/op_views.h"

namespace tfc::cpu {
namespace {

/// Marks a branch that calls libm as unlikely. A call spills every vector register, and those spills then stay inside
/// the branch.
LaneBuilder::Odds odds_of(const ir::Graph& graph, const ir::Region& branch) {
  const bool calls =
      std::ranges::any_of(branch.nodes, [&](ir::Value v) { return math::is_library_function(graph[v].op); });
  return calls ? LaneBuilder::Odds::unlikely : LaneBuilder::Odds::even;
}

llvm::MDNode* unroll_hint(LaneBuilder& b, int64_t rounds) {
  llvm::LLVMContext& context = b.getContext();
  llvm::MDNode* count = llvm::MDNode::get(context, {llvm::MDString::get(context, "llvm.loop.unroll.count"),
                                                    llvm::ConstantAsMetadata::get(b.getInt32(rounds))});
  llvm::MDNode* loop = llvm::MDNode::getDistinct(context, {nullptr, count});
  loop->replaceOperandWith(0, loop);
  return loop;
}

/// The loop's state, which has a phi for each entry, is one list:
///
///   - the carries
///   - if lanes leave in different rounds, the results of those that have left
///   - whether to go on, as a scalar or a mask
class LoopEmitter {
 public:
  LoopEmitter(LaneBuilder& builder, WidenedValues& values, ir::Value v)
      : b_(builder),
        values_(values),
        node_(values.graph[v]),
        body_(values.graph.region_of(v)),
        carries_(ir::tail(body_.params, 1)),
        results_(values.graph.results(v)),
        diverges_(values.uniformity.diverges(v)) {}

  void emit(RegionEmitter emit_region) {
    llvm::Value* const outer = b_.active;
    const ir::Values initial = ir::LoopOp(node_).initials();
    llvm::Value* zero = llvm::ConstantInt::get(b_.type_of(values_.graph.dtype(node_.args[0])), 0);
    LlvmValues state = values_.pack(initial, carries_);
    const size_t carried = state.size();
    if (diverges_) state = ir::joined(state, values_.pack(initial, results_));
    state.push_back(goes_on(ir::LoopOp(node_).go(), zero));

    const auto rounds = [&] {
      llvm::BasicBlock *before = b_.GetInsertBlock(), *head = b_.enter_block("loop");
      llvm::PHINode* round = b_.phi_from(zero, before);
      LlvmValues current;
      for (llvm::Value* value : state) current.push_back(b_.phi_from(value, before));
      values_.set(body_.params[0], round);
      values_.unpack(carries_, current);
      if (diverges_) b_.active = current.back();
      emit_region(body_);

      LlvmValues next = next_values(ir::tail(current, carried));
      const bool has_sign = is_signed(values_.graph.dtype(node_.args[0]));
      llvm::Value* next_round = b_.CreateAdd(round, llvm::ConstantInt::get(zero->getType(), 1), "", true, has_sign);
      next.push_back(goes_on(body_.results[0], next_round));
      round->addIncoming(next_round, b_.GetInsertBlock());
      for (size_t i = 0; i < next.size(); ++i)
        llvm::cast<llvm::PHINode>(current[i])->addIncoming(next[i], b_.GetInsertBlock());
      branch_back(next.back(), head);
      return next;
    };
    const LlvmValues last = b_.choose(in_any_lane(state.back()), rounds, [&] { return state; });
    values_.unpack(results_, diverges_ ? ir::tail(last, carried) : last);
    b_.active = outer;
  }

 private:
  llvm::Value* in_any_lane(llvm::Value* go) { return diverges_ ? b_.any(go) : go; }

  llvm::Value* goes_on(ir::Value go, llvm::Value* round) {
    const ir::Value limit = node_.args[0];
    const auto is_below = [&](llvm::Value* a, llvm::Value* b) {
      return emit_elementwise(b_, ir::Op::lt, values_.graph.dtype(limit), bool_, {a, b});
    };
    if (!diverges_) return b_.both(values_.first(go), is_below(round, values_.first(limit)));
    if (values_.uniformity.is_uniform(limit))
      return b_.both(values_.mask(go), b_.spread(is_below(round, values_.first(limit))));
    return b_.both(values_.mask(go), is_below(b_.spread(round), values_.vector(limit)));
  }

  /// `kept` has the results so far.
  LlvmValues next_values(const LlvmValues& kept) {
    const ir::Values given = ir::tail(body_.results, 1);
    if (!diverges_) return values_.pack(given, carries_);
    LlvmValues carries, results;
    for (size_t i = 0; i < given.size(); ++i) {
      // A carry that is only a vector can hold its own result, which saves a register.
      const bool is_own_result = !values_.has_first(carries_[i]);
      results.push_back(
          b_.CreateSelect(b_.active, values_.vector(given[i]), is_own_result ? values_.vector(carries_[i]) : kept[i]));
      carries = ir::joined(carries, is_own_result ? LlvmValues{results[i]} : values_.pack({given[i]}, {carries_[i]}));
    }
    return ir::joined(carries, results);
  }

  void branch_back(llvm::Value* go, llvm::BasicBlock* head) {
    llvm::BasicBlock* after = b_.new_block("after");
    llvm::BranchInst* branch = b_.CreateCondBr(in_any_lane(go), head, after);
    if (const int unroll = ir::LoopOp(node_).unroll(); unroll > 1)
      branch->setMetadata(llvm::LLVMContext::MD_loop, unroll_hint(b_, unroll));
    b_.SetInsertPoint(after);
  }

  LaneBuilder& b_;
  WidenedValues& values_;
  const ir::Node& node_;
  const ir::Region& body_;
  ir::Values carries_, results_;
  bool diverges_;
};

}  // namespace

void emit_cond(LaneBuilder& b, WidenedValues& values, ir::Value v, RegionEmitter emit_region) {
  const ir::Graph& graph = values.graph;
  const ir::Value condition = graph[v].args[0];
  const ir::Values results = graph.results(v);
  const ir::Region &then = graph.region_of(v, 0), &otherwise = graph.region_of(v, 1);
  const auto run = [&](const ir::Region& branch) {
    emit_region(branch);
    return values.pack(branch.results, results);
  };
  if (!values.uniformity.diverges(v)) {
    const auto run_then = [&] { return run(then); };
    const auto run_otherwise = [&] { return run(otherwise); };
    values.unpack(results, b.choose(values.first(condition), run_then, run_otherwise, odds_of(graph, then)));
    return;
  }

  const auto run_masked = [&](const ir::Region& branch, llvm::Value* holds) {
    if (branch.nodes.empty()) return run(branch);
    llvm::Value* const outer = std::exchange(b.active, b.both(b.active, holds));
    LlvmValues given = b.when(b.any(b.active), [&] { return run(branch); }, odds_of(graph, branch));
    b.active = outer;
    return given;
  };
  llvm::Value* holds = values.vector(condition);
  const LlvmValues first = run_masked(then, holds), second = run_masked(otherwise, b.CreateNot(holds));
  for (size_t i = 0; i < results.size(); ++i) values.set(results[i], b.CreateSelect(holds, first[i], second[i]));
}

void emit_loop(LaneBuilder& b, WidenedValues& values, ir::Value v, RegionEmitter emit_region) {
  LoopEmitter(b, values, v).emit(emit_region);
}

}  // namespace tfc::cpu
