#include <algorithm>
#include <chrono>
#include <cmath>
#include <complex>

#include "bindings/groups.h"
#include "frontend/script/values/bounds.h"
#include "frontend/script/values/dict.h"
#include "frontend/script/values/nest.h"
#include "frontend/script/values/tensor_value.h"
#include "runtime/support/interrupt.h"
#include "tfc/jit.h"

namespace tfc::script {
namespace {

struct Tolerance {
  double relative = 0, absolute = 0;
};

/// A few roundings' worth, for each dtype.
Tolerance usual_tolerance(DType dtype) {
  if (dtype == f16) return {1e-3, 1e-5};
  if (dtype == bf16) return {1.6e-2, 1e-5};
  if (dtype == f32) return {1e-5, 1e-6};
  return dtype == f64 ? Tolerance{1e-9, 1e-12} : Tolerance{};
}

/// The caller's rtol and atol, with the dtype's usual one in place of None.
Tolerance tolerance_for(DType dtype, const Value& relative, const Value& absolute) {
  Tolerance tolerance = usual_tolerance(dtype);
  if (!relative.is_none()) tolerance.relative = relative.real();
  if (!absolute.is_none()) tolerance.absolute = absolute.real();
  return tolerance;
}

/// Equality under which NaN equals NaN.
bool is_same_float(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

/// " at [1, 2]", for a position in row-major order.
std::string position_text(int64_t flat, const std::vector<int64_t>& shape) {
  std::string text;
  for (auto size = shape.rbegin(); size != shape.rend(); ++size) {
    text = fmt::format("{}{}{}", flat % *size, text.empty() ? "" : ", ", text);
    flat /= *size;
  }
  return shape.empty() ? "" : fmt::format(" at [{}]", text);
}

template <class T>
void compare_elements(const Tensor& got, const Tensor& want, FunctionRef<bool(T, T)> agree) {
  const std::vector<T> ours = got.to_vector<T>(), theirs = want.to_vector<T>();
  const auto wanted = [&](size_t i) { return theirs[want.rank() == 0 ? 0 : i]; };
  const auto shown = [&](T x) {
    if constexpr (ComplexNumber<T>) {
      return to_string(Tensor(x));
    } else {
      return got.dtype() == f32 ? fmt::format("{}", static_cast<float>(x)) : fmt::format("{}", x);
    }
  };
  int64_t first = 0, wrong = 0;
  for (int64_t i = std::ssize(ours) - 1; i >= 0; --i) {
    if (agree(ours[i], wanted(i))) continue;
    first = i;
    ++wrong;
  }
  if (wrong == 0) return;
  fail("got {}{}, but wanted {}{}", shown(ours[first]), position_text(first, got.sizes()), shown(wanted(first)),
       ours.size() > 1 ? fmt::format("; {} of {} elements differ", wrong, ours.size()) : "");
}

void compare_complex(const Tensor& got, const Value& want_value, const Value& relative, const Value& absolute) {
  using Complex = std::complex<double>;
  const Tensor want = array(literal_of(want_value), got.dtype());
  const bool is_one_number = want_value.is_number() || (want_value.is_tensor() && want_value.tensor().is_number());
  if (!is_one_number && got.sizes() != want.sizes()) fail("got {}, but wanted {}", describe(got), describe(want));
  const Tolerance tolerance = tolerance_for(got.is_weak() ? default_float() : real_of(got.dtype()), relative, absolute);
  compare_elements<Complex>(got, want, [&](Complex a, Complex b) {
    if (is_same_float(a.real(), b.real()) && is_same_float(a.imag(), b.imag())) return true;
    return std::isfinite(std::abs(b)) && std::abs(a - b) <= tolerance.absolute + tolerance.relative * std::abs(b);
  });
}

void compare_tensors(const Value& got_value, const Value& want_value, const Value& relative, const Value& absolute) {
  const Tensor got = got_value.tensor();
  if (got.is_traced() || want_value.is_traced()) fail("traced values cannot be compared on the host; use assert");
  if (is_complex(got.dtype())) return compare_complex(got, want_value, relative, absolute);
  // Plain numbers are compared as f64 if either is a float, but with the tolerance of the default float.
  const bool is_plain_float = got.is_weak() && (is_float(got.dtype()) || want_value.kind() == Value::Kind::real);
  const DType dtype = is_plain_float ? f64 : got.dtype();
  const Tensor want = want_value.is_tensor() ? want_value.tensor() : array(literal_of(want_value), dtype);
  if (!want_value.is_number() && got.sizes() != want.sizes())
    fail("got {}, but wanted {}", describe(got), describe(want));

  const Tolerance tolerance = tolerance_for(is_plain_float ? default_float() : dtype, relative, absolute);
  // Casting 1.5 to an integer would make it equal to 1.
  const DType common = !is_float(dtype) && is_float(want.dtype()) ? f64 : dtype;
  const Tensor cast = want.astype(common);
  if (!is_float(common) && tolerance.relative == 0 && tolerance.absolute == 0) {
    if (dtype == u64) return compare_elements<uint64_t>(got, cast, std::equal_to<>());
    return compare_elements<int64_t>(got, cast, std::equal_to<>());
  }
  compare_elements<double>(got, cast, [&](double a, double b) {
    if (!std::isfinite(a) || !std::isfinite(b)) return is_same_float(a, b);
    return std::abs(a - b) <= tolerance.absolute + tolerance.relative * std::abs(b);
  });
}

void compare(const Value& got, const Value& want, const Value& relative, const Value& absolute) {
  if (got.is_tensor() || got.is_number()) return compare_tensors(got, want, relative, absolute);
  const ValueDepth depth;
  if (!got.is_sequence() && !got.as<Dict>()) {
    if (!got.is(want)) fail("got {}, but wanted {}", got.repr(), want.repr());
    return;
  }
  const Values ours = got.items(), theirs = want.items();
  if (ours.size() != theirs.size()) fail("got {} items, but wanted {}", ours.size(), theirs.size());
  for (size_t i = 0; i < ours.size(); ++i) {
    // The items of a dict are its keys, by which both sides are then indexed.
    const auto part = [&](const Value& nest, const Value& item) {
      return got.is_sequence() ? item : nest.object()->item(ours[i]);
    };
    compare(part(got, ours[i]), part(want, theirs[i]), relative, absolute);
  }
}

Value assert_fails(const Value& f, const std::string& wanted) {
  if (!f.is_callable()) f.mismatch("a function");
  try {
    f(Values());
    synchronize();
  } catch (const Error& error) {
    if (std::string_view(error.message()).find(wanted) != std::string::npos) return error.what();
    fail("wanted an error that mentions '{}', but got: {}", wanted, error.what());
  }
  fail("wanted an error{}, but there was none", wanted.empty() ? "" : fmt::format(" that mentions '{}'", wanted));
}

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Value timeit(const Value& f, double seconds) {
  const auto time_once = [&] {
    rt::throw_if_interrupted();
    const double start = seconds_now();
    const Value result = f(Values());
    synchronize();
    each_leaf(result, [](const Value& leaf) {
      if (leaf.is_tensor() && leaf.tensor().device() != default_device()) synchronize(leaf.tensor().device());
    });
    return seconds_now() - start;
  };
  if (is_tracing()) fail("timeit cannot run inside jit");
  time_once();  // This one compiles.
  std::vector<double> times;
  constexpr size_t fewest_runs = 3;
  const double end = seconds_now() + seconds;
  while (times.size() < fewest_runs || (seconds_now() < end && times.size() < most_items)) times.push_back(time_once());
  std::ranges::sort(times);
  return times[times.size() / 2];
}

Value call_counters() {
  const Counters now = counters();
  return dict_of({{"traces", now.traces},
                  {"plans", now.plans},
                  {"compiles", now.compiles},
                  {"launches", now.launches},
                  {"system_allocations", now.system_allocations},
                  {"bytes_in_use", now.bytes_in_use},
                  {"peak_bytes", now.peak_bytes}});
}

const Binding testing_functions[] = {
    {"assert_close(got: Nest, want: Nest, rtol: float | None=None, atol: float | None=None)",
     "Fails unless shapes agree and |got - want| <= atol + rtol * |want|. NaN equals NaN.",
     [](const Value& got, const Value& want, const Value& rtol, const Value& atol) { compare(got, want, rtol, atol); }},
    {"assert_equal(got: Nest, want: Nest)", "Fails unless shapes and values agree. NaN equals NaN.",
     [](const Value& got, const Value& want) { compare(got, want, 0, 0); }},
    {"assert_fails(f: Function, text=\"\") -> str",
     "Fails unless f() ends in an error that mentions the text. Gives the whole message.", assert_fails},
    {"counters() -> dict[str, int]", "This process's traces, plans, compiles, launches and memory so far, as a dict.",
     call_counters},
    {"trim_memory()", "Gives the system the memory that is pooled for later calls, and returns its bytes.",
     []() { return trim_memory(); }},
    {"timeit(f: Function, seconds=0.2) -> float",
     "The median seconds of f(), waiting for the device, over about this much time.", timeit},
    {"time()", "Seconds on a steady clock.", []() { return seconds_now(); }},
};

}  // namespace

void add_testing(Library& library) { library.add("testing", testing_functions); }

}  // namespace tfc::script
