// Sums of floats are kept in a wider type and rounded once, so that they are a fair reference for any order of adding.

#include "compiler/interp/ops.h"
#include "compiler/ir/op_views.h"
#include "runtime/support/interrupt.h"

namespace tfc::interp {
namespace {

using ir::Op;

/// The running combination of a reduce's or scan's inputs.
class Accumulator {
 public:
  Accumulator(const Call& call, Combiner region)
      : call_(call), region_(region), op_(ir::FoldOp(call.node).combiner()), count_(call.node.results) {}

  void restart() {
    totals_ = ir::part(call_.args, count_, count_);
    sums_.clear();
    for (const Tensor& identity : totals_) sums_.push_back(to_double(identity.dtype(), identity[0]));
  }

  void take(int64_t position) {
    for (size_t i = 0; i < count_; ++i) {
      const DType dtype = call_.args[i].dtype();
      const Bits next = call_.args[i][position];
      if (op_ == Op::param) {
        totals_.push_back(Tensor::scalar(dtype, next));
      } else if (op_ == Op::add && is_float(dtype)) {
        sums_[i] += to_double(dtype, next);
        totals_[i].set(0, from_double(dtype, static_cast<double>(sums_[i])));
      } else {
        totals_[i].set(0, evaluate(op_, dtype, dtype, totals_[i][0], next));
      }
    }
    if (op_ == Op::param) totals_ = region_(totals_);
  }

  void write(Tensors& results, int64_t position) const {
    for (size_t i = 0; i < count_; ++i) results[i].set(position, totals_[i][0]);
  }

 private:
  const Call& call_;
  Combiner region_;
  Op op_;  ///< Op::param if the combiner is a region, and not a single op.
  size_t count_;
  Tensors totals_;
  std::vector<long double> sums_;
};

/// Fills `result` with the products of the matrices, as numbers of type T.
template <class T>
void multiply(const Call& call, Tensor& result, FunctionRef<T(Bits)> widen, FunctionRef<Bits(T)> round) {
  const Tensor &a = call.args[0], &b = call.args[1];
  const int64_t m = call.shape.end()[-2], n = call.shape.back(), depth = a.shape().back();
  std::vector<T> right(b.numel());
  for (int64_t i = 0; i < b.numel(); ++i) right[i] = widen(b[i]);
  for (int64_t row = 0; row * n < result.numel(); ++row) {
    rt::throw_if_interrupted();
    std::vector<T> sums(n);
    for (int64_t k = 0; k < depth; ++k) {
      const T left = widen(a[row * depth + k]);
      const T* right_row = &right.at((row / m * depth + k) * n);
      for (int64_t column = 0; column < n; ++column) sums[column] += left * right_row[column];
    }
    for (int64_t column = 0; column < n; ++column) result.set(row * n + column, round(sums[column]));
  }
}

}  // namespace

int64_t Call::common_numel(size_t first) const {
  for (size_t i = first; i < args.size(); ++i)
    if (!args[i].shape().empty()) return args[i].numel();
  return 1;
}

Tensor elementwise(const Call& call) {
  // With fewer than three operands, some of these repeat, and `evaluate` ignores them.
  const Tensor &a = call.args[0], &b = call.args[call.args.size() / 2], &c = call.args.back();
  Tensor result = call.new_result();
  for (int64_t i = 0; i < result.numel(); ++i)
    result.set(i, evaluate(call.node.op, c.dtype(), result.dtype(), a[i], b[i], c[i]));
  return result;
}

Tensor contract(const Call& call) {
  Tensor result = call.new_result();
  const DType from = call.args[0].dtype(), to = result.dtype();
  if (is_float(from)) {
    multiply<double>(
        call, result, [&](Bits x) { return to_double(from, x); }, [&](double x) { return from_double(to, x); });
  } else {
    multiply<Bits>(call, result, [](Bits x) { return x; }, [&](Bits x) { return convert(u64, to, x); });
  }
  return result;
}

Tensors accumulate(const Call& call, Combiner region) {
  const size_t count = call.node.results;
  const bool is_scan = call.node.op == Op::scan, has_range = call.args.size() > 2 * count;
  const Shape& shape = call.args[0].shape();
  const Shape rows = ir::head(shape, shape.size() - 1);
  const int64_t length = shape.back();
  Tensors results;
  for (size_t i = 0; i < count; ++i) results.push_back(Tensor::filled(call.args[i].dtype(), is_scan ? shape : rows));

  Accumulator accumulator(call, region);
  for_each_index(rows, [&](int64_t row, const Shape&) {
    const int64_t begin = has_range ? call.args[2 * count].integer(row) : 0;
    const int64_t end = has_range ? call.args[2 * count + 1].integer(row) : length;
    accumulator.restart();
    for (int64_t k = begin; k < end; ++k) {
      accumulator.take(row * length + k);
      if (is_scan) accumulator.write(results, row * length + k);
    }
    if (!is_scan) accumulator.write(results, row);
  });
  return results;
}

}  // namespace tfc::interp
