// The maths functions of the back ends: their errors against long double, and when a kernel calls them out of line.
// `test-compiler "[errors]"` tries more arguments, and prints the f64 figures of docs/numerics.md.

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <random>

#include "compiler/backend/cuda/cuda_backend.h"
#include "tests/compiler/kernels.h"
#include "tests/support/catch.h"

namespace tfc::test {
namespace {

using ir::Op;
using Long = long double;

struct Function {
  Op op;
  Long (*exact)(Long, Long);
  double bound;  ///< In units in the last place.
};

/// sin(pi x). It subtracts the nearest whole number first, which is exact, so that a large x loses no accuracy.
Long sine_of_half_turns(Long x) {
  const Long whole = std::nearbyint(x);
  return std::sin(std::numbers::pi_v<Long> * (x - whole)) * (std::fmod(whole, 2) == 0 ? 1 : -1);
}

#define UNARY(name, bound) {Op::name, [](Long x, Long) { return std::name(x); }, bound}
#define BINARY(name, bound) {Op::name, [](Long x, Long y) { return std::name(x, y); }, bound}
const Function functions[] = {
    UNARY(exp, 2),
    UNARY(exp2, 2),
    UNARY(expm1, 2),
    UNARY(log, 2),
    UNARY(log2, 2),
    UNARY(log10, 3),
    UNARY(log1p, 2),
    UNARY(sin, 2),
    UNARY(cos, 2),
    UNARY(tan, 4),
    UNARY(asin, 3),
    UNARY(acos, 2),
    UNARY(atan, 3),
    UNARY(sinh, 2),
    UNARY(cosh, 2),
    UNARY(tanh, 3),
    UNARY(asinh, 3),
    UNARY(acosh, 3),
    UNARY(atanh, 3),
    UNARY(erf, 3),
    UNARY(cbrt, 1),
    BINARY(atan2, 3),
    BINARY(hypot, 2),
    // glibc's powl is wrong for -inf to the power of -2^63.
    {Op::pow, [](Long x, Long y) -> Long { return std::isinf(x) ? std::pow(double(x), double(y)) : std::pow(x, y); },
     2},
    {Op::rsqrt, [](Long x, Long) { return 1 / std::sqrt(x); }, 2},
    {Op::sinpi, [](Long x, Long) { return sine_of_half_turns(x); }, 2},
    {Op::cospi, [](Long x, Long) { return sine_of_half_turns(0.5L - std::abs(std::remainder(x, 2.0L))); }, 2},
};

/// All pairs of awkward values, and then random ones from the ranges where functions change their method.
Columns arguments(Op op, DType dtype, int64_t count) {
  std::mt19937_64 random(1);
  const auto between = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  const double range = dtype == f32 ? 105 : 750;  // A little past where exp underflows to 0.
  const auto draw = [&](int64_t) {
    switch (random() % 7) {
      case 0: return to_double(dtype, normalize(dtype, random()));
      case 1: return between(-1, 1);
      case 2: return between(-7, 7);
      case 3: return between(-range, range);
      case 4: return std::ldexp(between(-1, 1), static_cast<int>(between(-30, 30)));
      case 5: return 1 + std::ldexp(between(-1, 1), static_cast<int>(between(-30, 0)));
      default: return std::round(std::exp2(between(0, 24))) * std::numbers::pi / 2;
    }
  };
  Columns columns{Column::of(dtype, count, draw), Column::of(dtype, count, draw)};
  // Most random powers would overflow or underflow, so every other exponent is chosen to keep the result in range.
  if (op == Op::pow) {
    for (int64_t i = 0; i < count; i += 2)
      columns[1].bits[i] = from_double(dtype, between(-range, range) / std::log(std::abs(columns[0][i])));
  }
  const std::vector<Bits> awkward = awkward_values(dtype);
  for (size_t i = 0; i < awkward.size() * awkward.size(); ++i) {
    columns[0].bits[i] = awkward[i % awkward.size()];
    columns[1].bits[i] = awkward[i / awkward.size()];
  }
  return columns;
}

double error_in_ulps(Op op, DType dtype, double x, double y, double got, Long exact) {
  const double rounded = to_double(dtype, from_double(dtype, static_cast<double>(exact)));
  if (std::isnan(rounded) || std::isnan(got)) return std::isnan(rounded) && std::isnan(got) ? 0 : INFINITY;
  if (exact == 0) {
    const Bits defined = evaluate(op, dtype, dtype, from_double(dtype, x), from_double(dtype, y));
    return from_double(dtype, got) == defined ? 0 : INFINITY;
  }
  if (std::isinf(rounded) && got == rounded) return 0;
  const int min_exponent = dtype == f32 ? -126 : -1022;
  const int fraction_bits = dtype == f32 ? 23 : 52;
  const int exponent = std::clamp(std::ilogb(exact), min_exponent, 1023);
  return static_cast<double>(std::ldexp(std::abs(got - exact), fraction_bits - exponent));
}

struct Worst {
  double error = 0, x = 0, y = 0, got = 0;
  std::string processor{};
};

Worst measure(const Function& function, DType dtype, int64_t count) {
  const Columns given = arguments(function.op, dtype, count);
  std::vector<Long> exact(count);
  for (int64_t i = 0; i < count; ++i) exact[i] = function.exact(given[0][i], given[1][i]);
  Worst worst;
  for (const cpu::Processor& processor : runnable_processors()) {
    KernelBuilder b(processor.lanes, processor.lanes);
    const ir::Value thread = b.global_id();
    const ir::Values operands{b.load(b.buffer(given[0]), thread), b.load(b.buffer(given[1]), thread)};
    b.store(b.buffer(Column::zeros(dtype, count)), thread,
            b.apply(function.op, ir::head(operands, info(function.op).operands)));
    const Column got = b.run_on_cpu(count / processor.lanes, processor)[2];
    for (int64_t i = 0; i < count; ++i) {
      const double error = error_in_ulps(function.op, dtype, given[0][i], given[1][i], got[i], exact[i]);
      if (error > worst.error) worst = {error, given[0][i], given[1][i], got[i], processor.name};
    }
  }
  return worst;
}

void check_bounds(int64_t count, bool prints) {
  for (const Function& function : functions) {
    for (DType dtype : {f32, f64}) {
      const Worst worst = measure(function, dtype, count);
      const std::string call = fmt::format("{} {}({}, {}) = {} on {}", name_of(dtype), info(function.op).name, worst.x,
                                           worst.y, worst.got, worst.processor);
      if (prints) fmt::print("{:.2f} ulp at {}\n", worst.error, call);
      CAPTURE(call);
      CHECK(worst.error <= function.bound);
    }
  }
}

TEST_CASE("the CPU's functions stay within their bounds") { check_bounds(1 << 13, false); }

TEST_CASE("the errors of the CPU's functions", "[.errors]") { check_bounds(1 << 19, true); }

/// In `use_often`, use u of thread t writes element `t * slots_per_thread + u`.
constexpr int slots_per_thread = 127;

/// Applies the op `uses` times, each to its own vector of arguments, with one lane inactive. In the first use all lanes
/// have the same operands, and in the next two one operand is a constant.
void use_often(KernelBuilder& b, Op op, const Columns& given, int uses) {
  const DType dtype = given[0].dtype;
  const ir::Value x = b.buffer(given[0]), y = b.buffer(given[1]), thread = b.id(Op::thread_id);
  const ir::Value out = b.buffer(Column::zeros(dtype, std::ssize(given[0].bits)));
  b.when(b.with(Op::ne, thread, 0), [&] {
    for (int use = 0; use < uses; ++use) {
      const ir::Value place = b.with(Op::add, b.times(thread, slots_per_thread), use);
      const ir::Value source = use == 0 ? b.number(2000) : place;
      ir::Values operands{b.load(x, source), b.load(y, source)};
      if (use == 1 || use == 2) operands[use - 1] = b.real(dtype, 0.3);
      b.store(out, place, b.apply(op, ir::head(operands, info(op).operands)));
    }
  });
}

TEST_CASE("a kernel with many uses of a function calls one copy, which gives the bits of an inlined one") {
  const auto [op, dtype] =
      GENERATE(table<Op, DType>({{Op::sin, f32}, {Op::sin, f64}, {Op::exp, f32}, {Op::pow, f32}, {Op::fmod, f32}}));
  const Columns given = arguments(op, dtype, 1 << 11);
  constexpr int few = 4, many = 100;
  for (const cpu::Processor& processor : runnable_processors()) {
    CAPTURE(info(op).name, name_of(dtype), processor.name);
    KernelBuilder inlining(processor.lanes, processor.lanes), calling(processor.lanes, processor.lanes);
    use_often(inlining, op, given, few);
    use_often(calling, op, given, many);
    const std::string callee = fmt::format("@tfc_{}_", info(op).name);
    CHECK_THAT(cpu::compile(inlining.kernel, processor, cpu::Output::llvm), !mentions(callee));
    CHECK_THAT(cpu::compile(calling.kernel, processor, cpu::Output::llvm), mentions(callee));

    // Only the first few uses are in both kernels.
    Column called = calling.run_on_cpu(1, processor)[2];
    for (size_t i = 0; i < called.bits.size(); ++i)
      if (i % slots_per_thread >= few) called.bits[i] = 0;
    CHECK(difference({called}, {inlining.run_on_cpu(1, processor)[2]}) == "");
  }
}

TEST_CASE("a GPU's kernel calls a function out of line only if it is long and has many uses") {
  const auto source_of = [](Op op, int uses) {
    KernelBuilder b(16, 16);
    use_often(b, op, arguments(op, f32, 1 << 11), uses);
    return cuda::emit_source(b.kernel);
  };
  CHECK_THAT(source_of(Op::sin, 32), !mentions("__noinline__"));
  CHECK_THAT(source_of(Op::exp, 100), !mentions("__noinline__"));
  const std::string source = source_of(Op::pow, 100);
  CHECK_THAT(source, mentions("__noinline__ f32 pow_f32(f32 x, f32 y)"));
  CHECK_THAT(source, mentions("powf("));
  CHECK(source.find("powf(") == source.rfind("powf("));
  if (cuda::has_nvrtc()) CHECK_NOTHROW(cuda::compile(source, 90));
}

TEST_CASE("results that a float holds exactly come out exactly") {
  struct Case {
    Op op;
    double x, y, want;
  };
  std::vector<Case> cases{{Op::exp, 0, 0, 1}, {Op::cos, 0, 0, 1},   {Op::cosh, 0, 0, 1},    {Op::tanh, 30, 0, 1},
                          {Op::erf, 6, 0, 1}, {Op::hypot, 3, 4, 5}, {Op::sinpi, 0.5, 0, 1}, {Op::pow, -2, 3, -8}};
  for (double n = 1; n <= 10; ++n) {
    const double two = std::exp2(n), ten = std::pow(10, n);
    cases.insert(cases.end(), {{Op::exp2, n, 0, two},
                               {Op::log2, two, 0, n},
                               {Op::log10, ten, 0, n},
                               {Op::pow, 10, n, ten},
                               {Op::pow, n, 2, n * n},
                               {Op::pow, n * n, 0.5, n},
                               {Op::cbrt, n * n * n, 0, n},
                               {Op::rsqrt, two * two, 0, 1 / two}});
  }
  const DType dtype = GENERATE(f32, f64);
  for (const cpu::Processor& processor : runnable_processors()) {
    KernelBuilder b(processor.lanes, processor.lanes);
    const int64_t count = std::ssize(cases);
    const ir::Value i = b.with(Op::min, b.global_id(), count - 1);
    const ir::Values operands{b.load(b.buffer(Column::of(dtype, count, [&](int64_t k) { return cases[k].x; })), i),
                              b.load(b.buffer(Column::of(dtype, count, [&](int64_t k) { return cases[k].y; })), i)};
    const ir::Value out = b.buffer(Column::zeros(dtype, count));
    const ir::Value op =
        b.load(b.buffer(Column::of(i32, count, [&](int64_t k) { return static_cast<int>(cases[k].op); })), i);
    for (const Function& function : functions)
      if (std::ranges::any_of(cases, [&](const Case& each) { return each.op == function.op; }))
        b.store(out, i, {b.apply(function.op, ir::head(operands, info(function.op).operands))},
                {b.with(Op::eq, op, static_cast<int>(function.op))});
    const Column got = b.run_on_cpu(count / processor.lanes + 1, processor)[2];
    for (int64_t k = 0; k < count; ++k) {
      CAPTURE(processor.name, name_of(dtype), info(cases[k].op).name, cases[k].x, cases[k].y);
      CHECK(got[k] == cases[k].want);
    }
  }
}

}  // namespace
}  // namespace tfc::test
