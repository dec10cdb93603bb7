// Loads, stores and atomics. How the index varies from lane to lane decides between a scalar access, whole vectors
// (window.h), and a gather or scatter. A wide access has several *neighbours*: consecutive elements for each lane.

#include <llvm/IR/Module.h>

#include "compiler/backend/llvm/arithmetic.h"
#include "compiler/backend/llvm/widened.h"
#include "compiler/backend/llvm/window.h"
#include "compiler/ir/kernel_access.h"

namespace tfc::cpu {
namespace {

class AccessEmitter {
 public:
  using Atomic = ir::Atomic;
  using Op = ir::Op;
  using Order = ir::Order;
  using Unroll = LaneBuilder::Unroll;
  using Value = llvm::Value;

  AccessEmitter(LaneBuilder& builder, WidenedValues& values, ir::Value v)
      : b_(builder),
        values_(values),
        v_(v),
        node_(values.graph[v]),
        access_(values.graph, v),
        element_(builder.type_of(access_.dtype == bool_ ? u8 : access_.dtype)),
        alignment_(size_of(access_.dtype)),
        is_private_(values.graph[access_.buffer].op == Op::local_buffer ||
                    values.graph[access_.buffer].op == Op::group_buffer),
        is_ordered_(access_.order != Order::plain && !is_private_) {}

  void emit() {
    if (node_.op == Op::prefetch) return prefetch();
    if (node_.op == Op::atomic) return atomic();
    const LlvmValues loaded = values_.is_interleaved(access_.buffer) ? interleaved() : not_interleaved();
    for (size_t i = 0; i < loaded.size(); ++i)
      values_.set(node_.op == Op::load ? v_ : ir::Graph::result(v_, static_cast<int>(i)), from_memory(loaded[i]));
  }

 private:
  static constexpr int cache_line = 64, most_prefetched_lines = 16, zero_bytes = 1024;

  bool stores() const { return node_.op == Op::store; }
  Value* mask() const { return values_.mask(access_.mask); }
  Value* from_memory(Value* x) { return access_.dtype == bool_ ? b_.CreateIsNotNull(x) : x; }
  Value* to_memory(Value* x) {
    return access_.dtype == bool_ ? b_.CreateZExt(x, x->getType()->getWithNewBitWidth(8)) : x;
  }
  /// The value to store in one neighbour, as a scalar if it is uniform.
  Value* operand(int64_t which) { return to_memory(values_.narrowest(node_.args[3 + which])); }

  Value* advance(Value* address, int64_t elements) {
    return elements == 0 ? address : b_.CreateConstGEP1_64(element_, address, elements);
  }
  /// The buffer or the index may be a vector. The offset is added to a scalar, so that it becomes part of the
  /// instruction.
  Value* address(Value* buffer, Value* index, int64_t offset) {
    if (index->getType()->isVectorTy()) return b_.CreateGEP(element_, advance(buffer, offset), index);
    return advance(b_.CreateGEP(element_, buffer, index), offset);
  }
  /// The address of one neighbour in each lane, or only in the lane that is given.
  Value* addresses(int64_t neighbour, Value* lane = nullptr) {
    const auto pick = [&](Value* x) { return lane ? b_.in_lane(x, lane) : x; };
    Value* index = pick(values_.narrowest(access_.index));
    const int64_t offset = access_.offset + neighbour;
    if (!values_.is_interleaved(access_.buffer)) return address(pick(values_.narrowest(access_.buffer)), index, offset);
    Value* lanes = b_.CreateZExt(lane ? lane : b_.ramp(b_.getInt32(0), 1),
                                 lane ? index->getType() : b_.vector_of(index->getType()->getScalarType()));
    Value* rows = b_.CreateMul(index, llvm::ConstantInt::get(index->getType(), b_.width));
    return address(values_.first(access_.buffer), b_.CreateAdd(lane ? rows : b_.spread(rows), lanes),
                   offset * b_.width);
  }

  /// Collects what `access` loads, if anything, for each neighbour.
  LlvmValues each_neighbour(FunctionRef<Value*(int64_t)> access) const {
    LlvmValues loaded;
    for (int64_t i = 0; i < access_.count; ++i) {
      Value* value = access(i);
      if (!stores()) loaded.push_back(value);
    }
    return loaded;
  }

  LlvmValues interleaved() {
    if (values_.uniformity.is_uniform(access_.index)) return in_row(values_.first(access_.index));
    // An index that may vary is often the same in all lanes, such as the height of each thread's stack. Test for that.
    Value *lanes = mask(), *each = values_.vector(access_.index);
    each = b_.CreateSelect(lanes, each, b_.zeros(each->getType()->getScalarType()));
    Value* last_lane = b_.getIntN(b_.width, uint64_t{1} << (b_.width - 1));
    Value* first = b_.in_lane(each, b_.lowest_lane(b_.CreateOr(b_.bits_of(lanes), last_lane)));
    Value* any_lane_differs = b_.any(b_.both(lanes, b_.CreateICmpNE(each, b_.spread(first))));
    return b_.choose(any_lane_differs, [&] { return scattered(); }, [&] { return in_row(first); });
  }

  /// Accesses an interleaved buffer at an index that all lanes share. Their elements then form one vector, a *row*.
  LlvmValues in_row(Value* index) {
    Value* row = b_.CreateGEP(b_.vector_of(element_), values_.first(access_.buffer), index);
    return each_neighbour([&](int64_t i) -> Value* {
      Window window(b_, element_, advance(row, (access_.offset + i) * b_.width), 1, 1);
      // The row exists if any lane reaches it, and whole rows can live in registers.
      Value* own = values_.vector(access_.mask);
      if (!stores()) return window.load(LaneBuilder::is_true(own) ? own : mask())[0];
      if (LaneBuilder::is_true(own) && !LaneBuilder::is_true(b_.active)) {
        window.store({b_.CreateSelect(b_.active, b_.spread(operand(i)), window.load(own)[0])}, own);
      } else {
        window.store({b_.spread(operand(i))}, mask());
      }
      return nullptr;
    });
  }

  LlvmValues not_interleaved() {
    const ir::Variation index = values_.uniformity[access_.index];
    if (!values_.uniformity.is_uniform(access_.buffer) || (is_ordered_ && !index.is_uniform())) return scattered();
    const bool is_near =
        index.stride == 0 || Window::is_dense(index.stride, access_.count) || Window::is_dense(index.stride, 1);
    if (index.kind == ir::Variation::Kind::varying || !is_near) return scattered();
    if (index.is_strided()) return strided(values_.first(access_.index), index.stride);

    // The index is strided in most vectors, as a clamped one is. Test whether it is in this one.
    Value* each = values_.vector(access_.index);
    Value* first = b_.in_lane(each, b_.getInt32(0));
    Value* any_lane_differs = b_.any(b_.both(mask(), b_.CreateICmpNE(each, b_.ramp(first, index.stride))));
    return b_.choose(any_lane_differs, [&] { return scattered(); }, [&] { return strided(first, index.stride); });
  }

  LlvmValues strided(Value* first_index, int64_t stride) {
    Value* first = address(values_.first(access_.buffer), first_index, access_.offset);
    if (stride == 0) return at_one_place(first);
    // If all lanes agree on the mask, a branch is cheaper than masked accesses.
    const bool lanes_agree = values_.uniformity.is_uniform(access_.mask) && LaneBuilder::is_true(b_.active);
    if (!lanes_agree || llvm::isa<llvm::Constant>(mask())) return through_windows(first, stride, mask());
    Value* wanted = values_.first(access_.mask);
    // Cheaper still is to read zeros from elsewhere, since all loads of a row then share one choice of address.
    const int64_t end = (access_.offset + stride * b_.width + access_.count) * size_of(access_.dtype);
    if (!stores() && stride > 0 && access_.offset >= 0 && end <= zero_bytes) {
      Value* row = b_.CreateSelect(wanted, address(values_.first(access_.buffer), first_index, 0), zero_memory());
      return through_windows(advance(row, access_.offset), stride, b_.active);
    }
    return b_.when(wanted, [&] { return through_windows(first, stride, b_.active); });
  }

  Value* zero_memory() {
    llvm::Module& module = *b_.GetInsertBlock()->getModule();
    llvm::Type* type = llvm::ArrayType::get(b_.getInt8Ty(), zero_bytes);
    return module.getOrInsertGlobal("tfc.zeros", type, [&] {
      auto* zeros = new llvm::GlobalVariable(module, type, true, llvm::GlobalValue::PrivateLinkage,
                                             llvm::Constant::getNullValue(type), "tfc.zeros");
      zeros->setAlignment(llvm::Align(cache_line));
      return zeros;
    });
  }

  LlvmValues through_windows(Value* first, int64_t stride, Value* lanes) {
    // Where the neighbours of several lanes overlap, each has a window of its own.
    const int64_t together = Window::is_dense(stride, access_.count) ? access_.count : 1;
    LlvmValues loaded;
    for (int64_t i = 0; i < access_.count; i += together) {
      Window window(b_, element_, advance(first, i), stride, together);
      if (stores()) {
        LlvmValues neighbours;
        for (int64_t k = 0; k < together; ++k) neighbours.push_back(b_.spread(operand(i + k)));
        window.store(neighbours, lanes);
      } else {
        loaded = ir::joined(loaded, window.load(lanes));
      }
    }
    return loaded;
  }

  LlvmValues at_one_place(Value* first) {
    const bool all_agree = values_.uniformity.is_uniform(access_.mask);
    Value* lanes = mask();
    LlvmValues loaded = b_.when(all_agree ? values_.first(access_.mask) : b_.any(lanes), [&] {
      Value* writer = stores() ? b_.lowest_lane(b_.bits_of(lanes)) : nullptr;
      return each_neighbour([&](int64_t i) { return one_element(advance(first, i), i, writer); });
    });
    for (Value*& value : loaded) {
      if (!values_.uniformity.is_uniform(v_)) value = b_.spread(value);
      if (!all_agree) value = b_.CreateSelect(lanes, value, b_.zeros(element_));
    }
    return loaded;
  }

  LlvmValues scattered() {
    Value* lanes = mask();
    if (b_.features.has_neon && !is_ordered_) return lane_by_lane(lanes);
    return each_neighbour([&](int64_t i) -> Value* {
      if (is_ordered_)
        return b_.each_lane(lanes, stores() ? nullptr : element_, Unroll::no,
                            [&](Value* lane) { return one_element(addresses(i, lane), i, lane); });
      if (stores()) return b_.CreateMaskedScatter(b_.spread(operand(i)), addresses(i), alignment_, lanes);
      return b_.CreateMaskedGather(b_.vector_of(element_), addresses(i), alignment_, lanes, b_.zeros(element_));
    });
  }

  /// A gather or scatter for a processor that has neither, where LLVM would branch on each lane's mask. Most masks turn
  /// out to be full. Otherwise the lanes outside the mask read zeros from elsewhere, or write where nobody reads.
  LlvmValues lane_by_lane(Value* lanes) {
    const auto access = [&](Value* known_lanes, bool diverts) {
      return each_neighbour([&](int64_t i) {
        return b_.each_lane(known_lanes, stores() ? nullptr : element_, Unroll::yes, [&](Value* lane) {
          Value* place = addresses(i, lane);
          if (diverts)
            place = b_.CreateSelect(b_.in_lane(lanes, lane), place, stores() ? b_.discard_slot() : zero_memory());
          return one_element(place, i, lane);
        });
      });
    };
    if (llvm::isa<llvm::Constant>(lanes)) return access(lanes, false);
    Value* all = b_.spread(b_.getTrue());
    return b_.choose(
        b_.any(b_.CreateNot(lanes)), [&] { return access(all, true); }, [&] { return access(all, false); },
        LaneBuilder::Odds::unlikely);
  }

  llvm::AtomicOrdering ordering() const {
    using enum llvm::AtomicOrdering;
    const bool acquires = access_.order == Order::acquire || access_.order == Order::acquire_release;
    const bool releases = access_.order == Order::release || access_.order == Order::acquire_release;
    if (node_.op == Op::atomic && acquires && releases) return AcquireRelease;
    if (acquires && !stores()) return Acquire;
    return releases && (stores() || node_.op == Op::atomic) ? Release : Monotonic;
  }

  Value* one_element(Value* place, int64_t neighbour, Value* lane) {
    if (stores()) {
      llvm::StoreInst* store = b_.CreateAlignedStore(b_.in_lane(operand(neighbour), lane), place, alignment_);
      if (is_ordered_) store->setAtomic(ordering());
      return nullptr;
    }
    llvm::LoadInst* load = b_.CreateAlignedLoad(element_, place, alignment_);
    if (is_ordered_) load->setAtomic(ordering());
    return load;
  }

  void prefetch() {
    Value* first = addresses(0, b_.getInt32(0));
    const int64_t bytes = std::min<int64_t>(access_.count * size_of(access_.dtype), most_prefetched_lines * cache_line);
    constexpr int for_reading = 0, into_all_caches = 3, data_cache = 1;
    for (int64_t byte = 0; byte < bytes; byte += cache_line)
      b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {first->getType()},
                         {b_.CreateConstGEP1_64(b_.getInt8Ty(), first, byte), b_.getInt32(for_reading),
                          b_.getInt32(into_all_caches), b_.getInt32(data_cache)});
  }

  Value* as_word(Value* x) { return b_.CreateBitCast(x, b_.getIntNTy(8 * size_of(access_.dtype))); }

  /// What an atomic puts in place of `old`.
  Value* updated(Value* old, Value* value, Value* expected) {
    const DType dtype = access_.dtype;
    if (access_.atomic == Atomic::exchange) return value;
    if (access_.atomic == Atomic::compare_exchange)
      return b_.CreateSelect(b_.CreateICmpEQ(as_word(old), as_word(expected)), value, old);
    const auto combine = [&](DType as, Value* x, Value* y) {
      return emit_elementwise(b_, op_of(access_.atomic), as, as, {x, y});
    };
    if (!is_half(dtype)) return combine(dtype == bool_ ? u8 : dtype, old, value);
    const auto widen = [&](Value* x) { return emit_elementwise(b_, Op::cast, dtype, f32, {x}); };
    return emit_elementwise(b_, Op::cast, f32, dtype, {combine(f32, widen(old), widen(value))});
  }

  Value* update_atomically(Value* place, Value* value, Value* expected) {
    const auto compare_exchange = [&](Value* old, Value* replacement) {
      return b_.CreateAtomicCmpXchg(place, as_word(old), as_word(replacement), alignment_, ordering(),
                                    llvm::AtomicCmpXchgInst::getStrongestFailureOrdering(ordering()));
    };
    const auto found_by = [&](Value* attempt) { return b_.CreateBitCast(b_.CreateExtractValue(attempt, 0), element_); };
    if (access_.atomic == Atomic::compare_exchange) return found_by(compare_exchange(expected, value));
    if (!is_float(access_.dtype) || access_.atomic == Atomic::exchange) {
      using enum llvm::AtomicRMWInst::BinOp;
      const bool has_sign = is_signed(access_.dtype);
      // In the order of ir::Atomic.
      const llvm::AtomicRMWInst::BinOp ops[] = {Xchg, Add, has_sign ? Min : UMin, has_sign ? Max : UMax, And, Or, Xor};
      return b_.CreateAtomicRMW(ops[static_cast<int>(access_.atomic)], place, value, alignment_, ordering());
    }

    llvm::LoadInst* seen = b_.CreateAlignedLoad(element_, place, alignment_);
    seen->setAtomic(llvm::AtomicOrdering::Monotonic);
    llvm::BasicBlock *before = b_.GetInsertBlock(), *retry = b_.enter_block("retry");
    llvm::PHINode* old = b_.phi_from(seen, before);
    Value* attempt = compare_exchange(old, updated(old, value, expected));
    old->addIncoming(found_by(attempt), b_.GetInsertBlock());
    llvm::BasicBlock* done = b_.new_block("updated");
    b_.CreateCondBr(b_.CreateExtractValue(attempt, 1), done, retry);
    b_.SetInsertPoint(done);
    return old;
  }

  // One worker runs a whole group, so the group's own memory needs no lock.
  void atomic() {
    const bool is_uncontended = is_private_ || access_.order == Order::plain;
    Value *lanes = mask(), *values = operand(0), *expected = operand(1);
    const auto update = [&](Value* lane) {
      Value *place = addresses(0, lane), *value = b_.in_lane(values, lane), *wanted = b_.in_lane(expected, lane);
      if (!is_uncontended) return update_atomically(place, value, wanted);
      Value* old = b_.CreateAlignedLoad(element_, place, alignment_);
      b_.CreateAlignedStore(updated(old, value, wanted), place, alignment_);
      return old;
    };
    const auto unrolled = [&](Value* mask) { return LlvmValues{b_.each_lane(mask, element_, Unroll::yes, update)}; };
    const auto looped = [&] { return LlvmValues{b_.each_lane(lanes, element_, Unroll::no, update)}; };
    LlvmValues old;
    if (is_uncontended && (llvm::isa<llvm::Constant>(lanes) || b_.width == 1)) {
      old = unrolled(lanes);
    } else if (is_uncontended) {
      // The loop takes three times as long, and most masks are full.
      Value* all = b_.spread(b_.getTrue());
      old = b_.choose(b_.any(b_.CreateNot(lanes)), looped, [&] { return unrolled(all); });
    } else {
      old = looped();
    }
    values_.set(v_, from_memory(old[0]));
  }

  LaneBuilder& b_;
  WidenedValues& values_;
  ir::Value v_;
  const ir::Node& node_;
  ir::Access access_;
  llvm::Type* element_;
  llvm::Align alignment_;
  bool is_private_;
  bool is_ordered_;
};

}  // namespace

void emit_access(LaneBuilder& b, WidenedValues& values, ir::Value v) { AccessEmitter(b, values, v).emit(); }

}  // namespace tfc::cpu
