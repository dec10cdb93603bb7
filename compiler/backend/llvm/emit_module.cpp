// A kernel's entry point, its threads and its buffers.

#include "compiler/backend/llvm/emit_module.h"

#include <llvm/IR/Module.h>

#include <algorithm>
#include <map>

#include "compiler/backend/llvm/arithmetic.h"
#include "compiler/backend/llvm/control_flow.h"
#include "compiler/backend/llvm/dot.h"
#include "compiler/backend/llvm/interleave.h"
#include "compiler/backend/llvm/llvm_backend.h"
#include "compiler/backend/llvm/subgroups.h"
#include "compiler/backend/math/expand.h"
#include "compiler/ir/op_views.h"
#include "runtime/support/fail.h"

namespace tfc::cpu {
namespace {

using Arguments = ir::Uniformity::Arguments;
using Callees = std::map<math::Function, llvm::Function*>;

/// The parameters of an rt::CpuKernel::Entry.
constexpr unsigned arguments_parameter = 0, first_group_parameter = 1, end_group_parameter = 2, scratch_parameter = 3;

int lanes_of(const ir::Kernel& kernel) { return kernel.group_size == 1 ? 1 : kernel.subgroup_size; }

class KernelEmitter {
 public:
  using Op = ir::Op;

  KernelEmitter(const ir::Kernel& kernel, Arguments arguments, Callees callees, Features features,
                llvm::Function& function)
      : kernel_(kernel),
        graph_(kernel.body),
        callees_(std::move(callees)),
        function_(function),
        b_(function.getContext(), lanes_of(kernel), features),
        values_(kernel, arguments, b_),
        subgroups_(b_, arguments == Arguments::uniform ? function.getArg(scratch_parameter) : nullptr,
                   (kernel.group_size + b_.width - 1) / b_.width,
                   std::ranges::any_of(graph_.nodes, [](const ir::Node& node) { return node.op == Op::barrier; })) {}

  /// Gives the bytes of scratch memory that the kernel needs.
  int64_t emit_entry() {
    b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "entry", &function_));
    load_arguments();
    llvm::Value *first = function_.getArg(first_group_parameter), *end = function_.getArg(end_group_parameter);
    b_.when(b_.CreateICmpSLT(first, end), [&] {
      b_.count(first, end, [&](llvm::Value* group) { emit_group(group); });
      return LlvmValues{};
    });
    b_.CreateRetVoid();
    subgroups_.finish();
    return subgroups_.scratch_bytes();
  }

  /// Emits the root region as a function from its parameters to its one result.
  void emit_callee() {
    b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "entry", &function_));
    const ir::Region& root = graph_.root();
    for (size_t i = 0; i < root.params.size(); ++i) values_.set(root.params[i], function_.getArg(i));
    emit_region(root);
    b_.CreateRet(values_.vector(root.results[0]));
  }

 private:
  /// Up to this many bytes of local buffers are on the stack, where LLVM can turn them into registers.
  static constexpr int64_t most_stack_bytes = 4096;

  void load_arguments() {
    int64_t place = 0;
    for (ir::Value param : graph_.root().params) {
      const bool is_buffer = graph_.type(param).kind == ir::Type::Kind::buffer;
      llvm::Value* address = b_.CreateConstGEP1_64(b_.getInt64Ty(), function_.getArg(arguments_parameter), place++);
      values_.set(param, b_.CreateLoad(is_buffer ? b_.getPtrTy() : b_.type_of(graph_.dtype(param)), address));
    }
  }

  void emit_group(llvm::Value* group) {
    group_ = group;
    subgroups_.run([&] {
      if (kernel_.group_size % b_.width != 0)
        b_.active = b_.CreateICmpSLT(b_.ramp(first_thread(), 1), b_.spread(b_.getInt32(kernel_.group_size)));
      emit_region(graph_.root());
    });
  }

  llvm::Value* subgroup_id() { return b_.CreateTrunc(subgroups_.current(), b_.getInt32Ty()); }
  llvm::Value* first_thread() { return b_.CreateMul(subgroup_id(), b_.getInt32(b_.width)); }

  void emit_region(const ir::Region& region) {
    for (ir::Value v : region.nodes) emit_node(v);
  }

  void emit_node(ir::Value v) {
    const ir::Node& node = graph_[v];
    const auto emit_inner = [&](const ir::Region& region) { emit_region(region); };
    if (const auto callee = callees_.find(math::Function::of(node)); callee != callees_.end())
      return emit_call(v, *callee->second);
    if (is_elementwise(node.op)) return emit_arithmetic(v);
    switch (node.op) {
      case Op::constant: {
        llvm::Type* type = b_.type_of(node.type.dtype);
        llvm::Value* bits = b_.CreateTrunc(b_.getInt64(node.ints[0]), b_.getIntNTy(type->getPrimitiveSizeInBits()));
        return values_.set(v, b_.CreateBitCast(bits, type));
      }
      case Op::result:
      case Op::subgroup_barrier: return;
      case Op::barrier: return subgroups_.barrier();
      case Op::cond: return emit_cond(b_, values_, v, emit_inner);
      case Op::loop: return emit_loop(b_, values_, v, emit_inner);
      case Op::group_id: return values_.set(v, b_.CreateTrunc(group_, b_.type_of(node.type.dtype)));
      case Op::thread_id: return values_.set_first(v, first_thread());
      case Op::lane_id: return values_.set_first(v, b_.getInt32(0));
      case Op::subgroup_id: return values_.set(v, subgroup_id());
      case Op::group_buffer: return values_.set(v, subgroups_.reserve_for_group(bytes_of(node.type)));
      case Op::local_buffer: return emit_local_buffer(v);
      case Op::buffer_at: {
        llvm::Value* address = values_.narrowest(node.args[0]);
        return values_.set(v, b_.CreateIntToPtr(address, address->getType()->getWithNewType(b_.getPtrTy())));
      }
      case Op::ballot: return values_.set(v, b_.CreateZExt(b_.bits_of(values_.mask(node.args[0])), b_.getInt32Ty()));
      case Op::shuffle: return values_.set(v, shuffle(node.args[0], node.args[1]));
      case Op::pool: return emit_pool(v);
      case Op::dot: {
        const auto operand = [&](int which) { return values_.vector(node.args[which]); };
        return values_.set(v, emit_dot(b_, ir::field_dtype(node), operand(0), operand(1), operand(2)));
      }
      case Op::load:
      case Op::load_wide:
      case Op::store:
      case Op::atomic:
      case Op::prefetch: return emit_access(b_, values_, v);
      case Op::fail: return emit_failure(node.args);
      default: fail("a CPU kernel cannot hold the op {}", info(node.op).name);
    }
  }

  void emit_arithmetic(ir::Value v) {
    const ir::Node& node = graph_[v];
    const auto compute = [&](FunctionRef<llvm::Value*(ir::Value)> form) {
      LlvmValues operands;
      for (ir::Value arg : node.args) operands.push_back(form(arg));
      return emit_elementwise(b_, node.op, graph_.dtype(node.args.back()), node.type.dtype, operands);
    };
    if (values_.has_first(v)) values_.set_first(v, compute([&](ir::Value arg) { return values_.first(arg); }));
    if (values_.has_vector(v)) values_.set_vector(v, compute([&](ir::Value arg) { return values_.vector(arg); }));
  }

  void emit_call(ir::Value v, llvm::Function& callee) {
    LlvmValues operands;
    for (ir::Value arg : graph_[v].args) {
      llvm::Value* operand = values_.vector(arg);
      // The callee runs all lanes, and what an inactive one holds must not send it down a slow path.
      if (!LaneBuilder::is_true(b_.active) && !values_.uniformity.is_uniform(v))
        operand = b_.CreateSelect(b_.active, operand, llvm::ConstantFP::get(operand->getType(), 1));
      operands.push_back(operand);
    }
    values_.set(v, b_.CreateCall(&callee, operands));
  }

  static int64_t bytes_of(const ir::Type& buffer) { return buffer.numel().constant() * size_of(buffer.dtype); }

  void emit_local_buffer(ir::Value v) {
    const int64_t each = bytes_of(graph_.type(v)), bytes = each * b_.width;
    llvm::Value* memory = nullptr;
    if (!subgroups_.take_turns() && stack_bytes_ + bytes <= most_stack_bytes) {
      stack_bytes_ += bytes;
      llvm::IRBuilder<> entry(&function_.getEntryBlock(), function_.getEntryBlock().begin());
      llvm::AllocaInst* slot = entry.CreateAlloca(llvm::ArrayType::get(b_.getInt8Ty(), bytes));
      slot->setAlignment(llvm::Align(64));
      // Inactive lanes read the buffer too, and LLVM would treat what they read as undefined.
      entry.CreateMemSetInline(slot, slot->getAlign(), b_.getInt8(0), b_.getInt64(bytes));
      memory = slot;
    } else {
      memory = subgroups_.reserve_for_subgroup(bytes);
    }
    if (values_.is_interleaved(v)) return values_.set_first(v, memory);
    values_.set(v, b_.width == 1 ? memory : b_.CreatePtrAdd(memory, b_.ramp(b_.getInt64(0), each)));
  }

  llvm::Value* shuffle(ir::Value x, ir::Value from) {
    if (values_.uniformity.is_uniform(x)) return values_.first(x);
    llvm::Value* source = values_.vector(x);
    llvm::Value* lanes = b_.CreateAnd(values_.narrowest(from), b_.width - 1);
    if (values_.uniformity.is_uniform(from)) return b_.in_lane(source, lanes);
    if (llvm::isa<llvm::Constant>(lanes)) return b_.CreateShuffleVector(source, source, lanes);
    // LLVM turns these extracts and inserts into one permute instruction, but not on a mask.
    llvm::Value* words = graph_.dtype(x) == bool_ ? b_.CreateZExt(source, lanes->getType()) : source;
    llvm::Value* result = llvm::PoisonValue::get(words->getType());
    for (int lane = 0; lane < b_.width; ++lane)
      result = b_.CreateInsertElement(result, b_.in_lane(words, b_.CreateExtractElement(lanes, lane)), lane);
    return b_.CreateTruncOrBitCast(result, source->getType());
  }

  /// If all active lanes have the same key, the first of them gets the sums. Otherwise each lane keeps its own values.
  void emit_pool(ir::Value v) {
    const ir::Values& args = graph_[v].args;
    llvm::Value *keys = values_.vector(args[0]), *first = b_.lowest_lane(b_.bits_of(b_.active));
    llvm::Value* any_lane_differs =
        b_.any(b_.both(b_.active, b_.CreateICmpNE(keys, b_.spread(b_.in_lane(keys, first)))));
    const auto apart = [&] {
      LlvmValues own{b_.spread(b_.getTrue())};
      for (ir::Value x : ir::tail(args, 1)) own.push_back(values_.vector(x));
      return own;
    };
    const auto pooled = [&] {
      LlvmValues sums{b_.CreateICmpEQ(b_.ramp(b_.getInt32(0), 1), b_.spread(first))};
      for (ir::Value x : ir::tail(args, 1)) {
        llvm::Value* sum = b_.CreateSelect(b_.active, values_.vector(x), b_.zeros(b_.type_of(graph_.dtype(x))));
        for (int distance = b_.width / 2; distance > 0; distance /= 2) {
          std::vector<int> partners(b_.width);
          for (int lane = 0; lane < b_.width; ++lane) partners[lane] = lane ^ distance;
          sum = b_.CreateFAdd(sum, b_.CreateShuffleVector(sum, partners));
        }
        sums.push_back(sum);
      }
      return sums;
    };
    values_.unpack(graph_.results(v), b_.choose(any_lane_differs, apart, pooled));
  }

  /// The operands are the status buffer, a token, the condition, and three fields. The first thread to swap the token
  /// into the status stores the fields after it.
  void emit_failure(const ir::Values& args) {
    llvm::Value* failed = values_.mask(args[2]);
    const auto report = [&] {
      llvm::Value* lane = b_.lowest_lane(b_.bits_of(failed));
      const auto operand = [&](int which) { return b_.in_lane(values_.narrowest(args[which]), lane); };
      llvm::Value* status = operand(0);
      constexpr auto relaxed = llvm::AtomicOrdering::Monotonic;
      llvm::Value* claim = b_.CreateAtomicCmpXchg(status, b_.getInt64(0), operand(1), llvm::Align(8), relaxed, relaxed);
      return b_.when(b_.CreateExtractValue(claim, 1), [&] {
        for (int field = 1; field <= 3; ++field)
          b_.CreateStore(b_.CreateSExt(operand(2 + field), b_.getInt64Ty()),
                         b_.CreateConstGEP1_64(b_.getInt64Ty(), status, field));
        return LlvmValues{};
      });
    };
    b_.when(values_.uniformity.is_uniform(args[2]) ? values_.first(args[2]) : b_.any(failed), report,
            LaneBuilder::Odds::unlikely);
  }

  const ir::Kernel& kernel_;
  const ir::Graph& graph_;
  Callees callees_;
  llvm::Function& function_;
  LaneBuilder b_;
  WidenedValues values_;
  Subgroups subgroups_;
  llvm::Value* group_ = nullptr;
  int64_t stack_bytes_ = 0;
};

llvm::Function* add_callee(math::Function function, int lanes, Features features, llvm::Module& module) {
  ir::Kernel code{.group_size = lanes, .subgroup_size = lanes, .body = math::body_of(function)};
  interleave(code.body);
  LaneBuilder b(module.getContext(), lanes, features);
  llvm::Type* vector = b.vector_of(b.type_of(function.dtype));
  llvm::FunctionType* type =
      llvm::FunctionType::get(vector, std::vector(code.body.root().params.size(), vector), false);
  const std::string name = fmt::format("tfc_{}_{}", info(function.op).name, name_of(function.dtype));
  llvm::Function* callee = llvm::Function::Create(type, llvm::Function::InternalLinkage, name, module);
  callee->setDoesNotThrow();
  callee->setDoesNotAccessMemory();
  callee->setWillReturn();
  KernelEmitter(code, Arguments::varying, {}, features, *callee).emit_callee();
  return callee;
}

}  // namespace

void emit_module(const ir::Kernel& kernel, const std::set<math::Function>& outlined, Features features,
                 const std::string& entry, llvm::Module& module) {
  Callees callees;
  for (const math::Function& each : outlined) callees[each] = add_callee(each, lanes_of(kernel), features, module);

  llvm::IRBuilder<> b(module.getContext());
  llvm::Type *pointer = b.getPtrTy(), *number = b.getInt64Ty();
  llvm::Function* function =
      llvm::Function::Create(llvm::FunctionType::get(b.getVoidTy(), {pointer, number, number, pointer}, false),
                             llvm::Function::ExternalLinkage, entry, module);
  function->setDoesNotThrow();

  function->addParamAttr(scratch_parameter, llvm::Attribute::NoAlias);
  function->addParamAttr(scratch_parameter, llvm::Attribute::getWithAlignment(module.getContext(), llvm::Align(64)));

  const int64_t scratch_bytes =
      KernelEmitter(kernel, Arguments::uniform, std::move(callees), features, *function).emit_entry();
  module.insertGlobalVariable(new llvm::GlobalVariable(number, true, llvm::GlobalValue::ExternalLinkage,
                                                       b.getInt64(scratch_bytes), entry + scratch_suffix));
}

}  // namespace tfc::cpu
