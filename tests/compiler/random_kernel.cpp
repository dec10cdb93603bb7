// A generator of random kernels without races, on which the back ends are compared with `sim`.

#include <random>

#include "tests/compiler/kernels.h"

namespace tfc::test {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

/// Adds random statements to a kernel. It never multiplies floats, so no fused multiply-add can change a result.
///
/// `converged` says that all threads of a group reach the code being added, which may therefore hold a barrier.
class RandomKernel {
 public:
  RandomKernel(KernelBuilder& builder, int64_t groups, uint64_t seed)
      : b_(builder), random_(seed), group_size_(builder.kernel.group_size), threads_(groups * group_size_) {
    for (DType dtype : dtypes)
      inputs_.push_back(b_.buffer(Column::of(dtype, input_size, [&](int64_t) { return below(80) - 30; })));
    thread_ = b_.id(Op::thread_id);
    global_ = b_.global_id();
    local_ = b_.scratch(Op::local_buffer, i32, one_of({4, 400}));
    for (int i = 0; i < 4; ++i) b_.store(local_, b_.number(i), b_.with(Op::add, global_, i));
    in_scope_ = {thread_, global_, b_.id(Op::lane_id), b_.id(Op::subgroup_id), b_.id(Op::group_id)};
    statements(24, 0, true);
  }

 private:
  static constexpr DType dtypes[] = {i32, i64, u32, f32, f64, u8, i16, bool_};
  static constexpr int64_t input_size = 8192;
  static constexpr int max_stride = 5;

  int below(size_t bound) { return static_cast<int>(random_() % bound); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  DType any_dtype() { return dtypes[below(below(2) ? 2 : std::size(dtypes))]; }
  /// A value in scope, most often one of the last four.
  Value recent() { return in_scope_[in_scope_.size() - 1 - below(below(2) ? in_scope_.size() : 4)]; }
  Value any(DType dtype) { return below(6) == 0 ? b_.integer(dtype, below(40) - 3) : b_.cast(recent(), dtype); }
  Value small(int mask) { return b_.with(Op::bit_and, any(i32), mask); }
  Value same_in_group() { return b_.with(Op::rem, b_.with(Op::add, b_.id(Op::group_id), below(5)), 4); }
  Value condition() {
    const Value left = any(any_dtype());
    if (b_.dtype(left) == bool_) return left;
    return b_.apply(one_of({Op::lt, Op::le, Op::ne}), {left, any(b_.dtype(left))});
  }
  Value mask() { return below(2) ? b_.truth(true) : condition(); }

  void statements(int count, int depth, bool converged) {
    for (int i = 0; i < count; ++i) {
      // Choices from 11 on are control flow, which nests at most three deep.
      const int choice = below(depth < 3 ? 14 : 11);
      if (choice < 4) in_scope_.push_back(arithmetic());
      if (choice == 4 || choice == 5) load();
      if (choice == 6 || choice == 7) store();
      if (choice == 8) use_local();
      if (choice == 9) atomic_update();
      if (choice == 10 && converged) communicate();
      if (choice == 11) branch(depth, converged);
      if (choice > 11) repeat(depth, converged);
    }
    store();
  }

  Value arithmetic() {
    const DType dtype = any_dtype();
    const Value x = any(dtype), y = any(dtype);
    if (below(6) == 0) return b_.select(condition(), x, y);
    if (dtype == bool_) return b_.apply(one_of({Op::bit_and, Op::bit_xor}), x, y);
    if (is_float(dtype)) return b_.apply(one_of({Op::add, Op::sub, Op::min, Op::max}), x, y);
    if (below(2)) return b_.apply(one_of({Op::add, Op::add, Op::sub, Op::mul, Op::min, Op::max, Op::bit_xor}), x, y);
    const Op op = one_of({Op::mul, Op::shl, Op::shr, Op::quot, Op::rem});
    if (op != Op::quot && op != Op::rem) return b_.with(op, x, op == Op::mul ? below(7) - 2 : below(6));
    return below(2) ? b_.with(op, x, 1 + below(50)) : b_.apply(op, x, b_.cast(b_.with(Op::add, small(31), 1), dtype));
  }

  /// An index that differs in each thread: a multiple of `count` below `threads_ * count * max_stride`.
  Value own_index(int count) {
    const int64_t stride = count * one_of({1, 1, 1, -1, 2, 3, -2, max_stride});
    const Value index = b_.times(b_.cast(global_, one_of({i32, i64})), stride);
    return stride < 0 ? b_.with(Op::sub, index, stride * (threads_ - 1)) : index;
  }

  void load() {
    const Value buffer = inputs_[below(inputs_.size())];
    const int count = one_of({1, 1, 2, 4});
    Value index = own_index(count), holds = mask();
    if (below(3) > 0) {
      const Value place =
          below(2) ? any(one_of({i32, i64})) : b_.with(one_of({Op::rem, Op::min, Op::quot}), global_, 40);
      index = b_.times(place, count);
      holds = b_.apply(Op::bit_and, holds, b_.with(Op::lt, b_.cast(place, u64), input_size / count - 1));
    }
    const KernelBuilder::Access how{holds, int64_t{count} * below(2)};
    in_scope_ = ir::joined(in_scope_,
                           count == 1 ? Values{b_.load(buffer, index, how)} : b_.load_wide(buffer, index, count, how));
  }

  void store() {
    const DType dtype = b_.dtype(recent());
    Values values(one_of({1, 1, 2, 4}));
    for (Value& value : values) value = any(dtype);
    const Value buffer = b_.buffer(Column::zeros(dtype, threads_ * std::ssize(values) * max_stride));
    if (below(6) > 0) {
      b_.store(buffer, own_index(static_cast<int>(values.size())), values, {mask()});
    } else {
      // One thread of each group writes that group's element.
      b_.store(buffer, b_.id(Op::group_id), {values[0]}, {b_.with(Op::eq, thread_, below(group_size_))});
    }
  }

  void use_local() {
    const auto index = [&] { return below(2) ? small(3) : b_.number(below(4)); };
    b_.store(local_, index(), {any(i32)}, {mask()});
    in_scope_.push_back(b_.load(local_, index(), {mask()}));
  }

  void atomic_update() {
    const DType dtype = one_of({i32, u8, i64});
    const auto what = one_of({ir::Atomic::add, ir::Atomic::min, ir::Atomic::max, ir::Atomic::bit_xor});
    const Value value = any(dtype);
    b_.atomic(what, b_.buffer(Column::zeros(dtype, 8)), small(7), value, value, {mask()});
  }

  /// Passes values between threads: by a ballot, by a shuffle, or through group memory.
  void communicate() {
    const int width = b_.kernel.subgroup_size, choice = below(4);
    const Value x = recent();
    if (choice == 0) {
      in_scope_.push_back(b_.ballot(condition()));
      return;
    }
    if (choice == 1 && group_size_ % width == 0) {
      const Value lane = one_of({any(i32), b_.with(Op::bit_xor, b_.id(Op::lane_id), below(32)), same_in_group()});
      in_scope_.push_back(b_.shuffle(x, b_.with(Op::bit_and, lane, width - 1)));
      return;
    }
    const Value shared = b_.scratch(Op::group_buffer, b_.dtype(x), group_size_);
    b_.store(shared, thread_, x);
    b_.barrier();
    in_scope_.push_back(b_.load(shared, b_.with(Op::rem, below(2) ? small(255) : same_in_group(), group_size_)));
    b_.barrier();
  }

  /// Adds some statements in a scope of their own, and gives one result with the dtype of each example.
  Values block(const Values& params, const Values& examples, int depth, bool converged) {
    const Values outer = in_scope_;
    in_scope_ = ir::joined(in_scope_, params);
    statements(1 + below(5), depth + 1, converged);
    Values results;
    for (Value example : examples) results.push_back(any(b_.dtype(example)));
    in_scope_ = outer;
    return results;
  }

  void branch(int depth, bool converged) {
    const bool is_uniform = below(2);
    const Value holds = is_uniform ? b_.with(Op::lt, same_in_group(), 2) : condition();
    const Values examples{recent(), recent()};
    const auto side = [&] { return block({}, examples, depth, converged && is_uniform); };
    const Values results = b_.cond(holds, side, side);
    in_scope_ = ir::joined(in_scope_, results);
  }

  void repeat(int depth, bool converged) {
    const bool is_uniform = below(2);
    const Value limit = is_uniform ? same_in_group() : b_.with(Op::sub, small(3), below(2));
    const Values initial{recent(), recent(), b_.truth(true), global_};
    const auto body = [&](Value round, const Values& carries) {
      Values next = block(ir::joined({round}, carries), carries, depth, converged && is_uniform);
      next[3] = b_.with(Op::add, carries[3], 3);
      return ir::joined({is_uniform || below(2) ? b_.truth(true) : next[2]}, next);
    };
    const Values results = b_.loop(limit, is_uniform ? b_.truth(true) : mask(), initial, body, one_of({0, 0, 2}));
    in_scope_ = ir::joined(in_scope_, results);
  }

  KernelBuilder& b_;
  std::mt19937_64 random_;
  int group_size_;
  int64_t threads_;
  Values inputs_, in_scope_;
  Value thread_, global_, local_;
};

}  // namespace

void build_random_kernel(KernelBuilder& builder, int64_t groups, uint64_t seed) { RandomKernel(builder, groups, seed); }

}  // namespace tfc::test
