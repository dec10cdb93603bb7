// From a call to the trace that serves it.

#include <algorithm>
#include <atomic>
#include <iterator>
#include <mutex>
#include <utility>

#include "compiler/tuning.h"
#include "frontend/jit/prepare.h"
#include "frontend/jit/trace_table.h"
#include "runtime/distributed/world.h"
#include "runtime/profile/counters.h"
#include "tfc/diagnose.h"
#include "tfc/transforms.h"

namespace tfc {
namespace detail {
namespace {

std::atomic<bool> deterministic_mode{false}, nan_mode{false};
std::atomic<DType> float_by_default{f32};

/// Adds the dtypes and ranks to `signature`, and with `marks_ones` which sizes are 1. Every call does this, so each
/// argument is packed into one word. Its first byte tells an array from a number and from an undefined argument.
void describe_arguments(const Tensors& arguments, bool marks_ones, Key& signature) {
  constexpr uint8_t number_tag = 64, undefined_tag = 128;
  for (const Tensor& x : arguments) {
    if (!x.defined()) {
      signature.add(undefined_tag);
    } else if (x.is_number()) {
      signature.add(static_cast<uint8_t>(number_tag + static_cast<int>(x.dtype())));
    } else {
      // A leading 1, which gives the rank, and then a bit for each axis: [5, 1, 3] is 0b1010.
      const rt::Array& array = Access::state(x).array;
      uint64_t ones = 1;
      for (int64_t size : array.shape) ones = 2 * ones + (marks_ones && size == 1);
      signature.add(ones << 8 | static_cast<uint64_t>(array.dtype));
    }
  }
}

/// All that decides a trace, apart from its guards.
Key signature_of(Key key, const Tensors& arguments, Device device, bool marks_ones) {
  describe_arguments(arguments, marks_ones, key);
  const int device_bits = device.index << 8 | static_cast<int>(device.kind) << 2;
  const int mode_bits = static_cast<int>(default_float() == f64) << 7 | static_cast<int>(nan_mode) << 1 |
                        static_cast<int>(is_deterministic());
  key.add(device_bits | mode_bits);
  return key;
}

bool is_array(const Tensor& x) { return x.defined() && !x.is_number(); }

/// The device that the arrays among the arguments share, or none if there are no arrays.
std::optional<Device> device_of_arguments(const Tensors& arguments) {
  const rt::Driver* driver = nullptr;
  for (const Tensor& x : arguments) {
    if (!is_array(x)) continue;
    const rt::Array& array = array_of(x);
    if (driver && driver != &array.driver())
      fail("operands must be on one device, but got {} and {}; move them with `to`", driver->device().name(),
           x.device().name());
    driver = &array.driver();
  }
  return driver ? std::optional(driver->device()) : std::nullopt;
}

/// `communicates` tells whether any trace of the function has had a collective. If so the other ranks are in it too,
/// and must hear of an error.
std::shared_ptr<const Traced> trace_call(Device device, bool pinned, const Tensors& arguments, Function::Body body,
                                         Caller caller, std::atomic<bool>& communicates) {
  rt::live_counters.traces += 1;
  const rt::PassTimer timer;
  Trace trace(device, pinned);
  Tensors traced;
  for (const Tensor& x : arguments) traced.push_back(x.defined() ? trace.argument(x) : x);
  try {
    auto done = std::make_shared<const Traced>(trace, body(traced), caller);
    if (trace.collectives > 0 && caller != Caller::library) communicates = true;
    return done;
  } catch (...) {
    if (trace.collectives > 0 || communicates) rt::world::share_exception();
    throw;
  }
}

/// What `prepare` has made. The latest traces come first.
class PreparedTraces {
 public:
  bool is_empty() const { return is_empty_; }

  std::optional<Results> run(const std::string& signature, const Tensors& arguments) const {
    if (const std::shared_ptr<const Traces> traces = find(signature))
      for (const auto& traced : *traces)
        if (auto results = traced->run(arguments)) return results;
    return std::nullopt;
  }

  void add(const std::string& signature, std::vector<std::shared_ptr<const Traced>> traces) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const Traces>& known = by_signature_[signature];
    if (known) std::ranges::remove_copy_if(*known, std::back_inserter(traces), &Traced::is_stale);
    known = std::make_shared<const Traces>(std::move(traces));
    is_empty_ = false;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    by_signature_.clear();
    is_empty_ = true;
  }

 private:
  using Traces = std::vector<std::shared_ptr<const Traced>>;

  std::shared_ptr<const Traces> find(const std::string& signature) const {
    const std::lock_guard lock(mutex_);
    const auto found = by_signature_.find(signature);
    return found == by_signature_.end() ? nullptr : found->second;
  }

  std::atomic<bool> is_empty_ = true;
  mutable std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Traces>> by_signature_;
};

}  // namespace

bool checks_nan() { return nan_mode; }

struct Function::State {
  Caller caller = Caller::user;
  std::atomic<bool> communicates = false;
  PreparedTraces prepared;
  TraceTable traces;
};

Function::Function() : state_(std::make_shared<State>()) {}

void Function::clear() const {
  state_->prepared.clear();
  state_->traces.clear();
}

Results Function::call(const Key& key, const Tensors& arguments, Body body, Location where) const {
  if (is_tracing()) return body(arguments);
  const CallingSite site(where);
  const std::optional<Device> given = device_of_arguments(arguments);
  const Device device = given ? *given : default_device();
  if (!state_->prepared.is_empty())
    if (auto results = state_->prepared.run(signature_of(key, arguments, device, false).bytes(), arguments))
      return std::move(*results);

  const Key signature = signature_of(key, arguments, device, true);
  if (auto results = state_->traces.run(signature.bytes(), arguments)) return std::move(*results);

  const auto traced = trace_call(
      device, given.has_value(), arguments, [&](const Tensors& in) { return site.call(body, in); }, state_->caller,
      state_->communicates);
  state_->traces.add(signature.bytes(), arguments, traced);
  auto results = traced->run(arguments);
  if (!results) fail("a variable that a function uses was changed or destroyed while the function was being traced");
  return std::move(*results);
}

void Function::prepare(const Key& key, const Tensors& examples, const std::vector<std::optional<Spec>>& specs,
                       const SizeRanges& ranges, Body body, Location where) const {
  const CallingSite site(where);
  if (is_tracing()) fail("prepare compiles a function for later calls, so use it outside `jit`");
  Prepared prepared = prepare_traces(examples, specs, ranges, device_of_arguments(examples), [&](const Tensors& in) {
    rt::live_counters.traces += 1;
    Results results = site.call(body, in);
    if (Trace::current()->collectives > 0) state_->communicates = true;
    return results;
  });
  const Device device = std::ranges::any_of(prepared.placeholders, is_array) ? prepared.device : default_device();
  state_->prepared.add(signature_of(key, prepared.placeholders, device, false).bytes(), std::move(prepared.traces));
}

}  // namespace detail

void outside_trace(FunctionRef<void()> body) {
  struct Pause {
    detail::Trace* open = std::exchange(detail::Trace::current(), nullptr);
    ~Pause() { detail::Trace::current() = open; }
  };
  const Pause pause;
  body();
}

Tensors traced_call(const Tensors& arguments, FlatFunction body, Location where) {
  if (is_tracing()) return body(arguments);
  const detail::Function once;
  detail::Access::state(once).caller = detail::Caller::once;
  return once.call({}, arguments, [&](const Tensors& in) { return detail::Results{body(in)}; }, where).leaves;
}

bool is_tracing() { return detail::Trace::current() != nullptr; }
void set_deterministic(bool deterministic) { detail::deterministic_mode = deterministic; }
void set_check_nan(bool check) { detail::nan_mode = check; }
bool is_deterministic() { return detail::deterministic_mode; }

DType default_float() { return detail::float_by_default; }

void set_default_float(DType dtype, Location where) {
  const CallSite site(where);
  if (dtype != f32 && dtype != f64) fail("the default float is f32 or f64, but got {}", name_of(dtype));
  if (is_tracing()) fail("the default float is part of a trace's signature, so set it outside `jit`");
  detail::float_by_default = dtype;
}

void set_tuning(bool tuning) { compiler::set_tuning(tuning); }

bool is_tuning() { return compiler::is_tuning(); }

void Key::add(const Variable& variable) { add(variable.defined() ? detail::Access::cell(variable)->birth : 0); }

Tensors fused_many(const Key& key, Location where, const Tensors& arguments,
                   FunctionRef<Tensors(const Tensors&)> body) {
  const CallSite at(where);
  if (is_tracing()) return body(arguments);
  // It is never destroyed, since its arrays may outlive the drivers' last use at exit.
  static const detail::Function& library = *[] {
    const auto* function = new detail::Function;
    detail::Access::state(*function).caller = detail::Caller::library;
    return function;
  }();
  return library.call(key, arguments, [&](const Tensors& in) { return detail::Results{body(in)}; }, where).leaves;
}

Tensor fused(const Key& key, Location where, const Tensors& arguments, FunctionRef<Tensor(const Tensors&)> body) {
  const CallSite at(where);
  if (is_tracing()) return body(arguments);
  return fused_many(key, where, arguments, [&](const Tensors& in) { return Tensors{body(in)}; })[0];
}

}  // namespace tfc
