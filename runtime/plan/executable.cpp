#include "runtime/plan/executable.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory_resource>
#include <utility>

#include "runtime/device/hosted_call.h"
#include "runtime/distributed/collective_step.h"
#include "runtime/distributed/transfers.h"
#include "runtime/distributed/world.h"
#include "runtime/plan/failure_tokens.h"
#include "runtime/plan/plan_steps.h"
#include "runtime/plan/slot_table.h"
#include "runtime/profile/counters.h"
#include "runtime/profile/profiler.h"
#include "runtime/support/fail.h"
#include "runtime/support/interrupt.h"

namespace tfc::rt {
namespace {

std::atomic<uint64_t> next_serial{1};

/// Kernels may count on this alignment of every buffer that the Plan allocates.
constexpr uintptr_t buffer_alignment = 64;

/// Whether `contiguous` has a byte between the lowest and the highest address of `other`.
bool overlap(const Array& contiguous, const Array& other) {
  if (other.numel() == 0) return false;
  const std::byte *first = other.data, *last = other.data;
  for (int axis = 0; axis < other.rank(); ++axis) {
    const int64_t reach = other.strides[axis] * (other.shape[axis] - 1) * size_of(other.dtype);
    if (other.strides[axis] < 0) {
      first += reach;
    } else {
      last += reach;
    }
  }
  return first < contiguous.data + contiguous.bytes() && contiguous.data < last + size_of(other.dtype);
}

/// Whether the step is a `check` that always holds, and only supplies the error for an `allocate` after it.
bool is_out_of_memory_message(const Step& step) {
  return step.kind == StepKind::check && step.terms[0] == Term::number(1);
}

/// The slot that an output's buffer is allocated for, found by following `share` steps backwards.
Term origin_of(const Plan& plan, Term slot) {
  for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
    if (step->terms.empty() || step->terms[0] != slot) continue;
    if (step->kind == StepKind::allocate || step->kind == StepKind::reuse) break;
    if (step->kind == StepKind::share) slot = step->terms[1];
  }
  return slot;
}

}  // namespace

/// The state of one call, and the interpreter of its steps. plan.h lists the terms of each kind of step.
class Executable::Run {
 public:
  explicit Run(const Executable& executable)
      : executable_(executable),
        plan_(executable.plan_),
        driver_(executable.driver_),
        registers_(plan_.registers, &memory_),
        slots_(plan_.slots, transfers, &memory_),
        arguments_(&memory_),
        destinations_(&memory_) {
    if (executable.can_fail_on_device_)
      token_ = driver_.defers_failures() ? executable.token_for(CallSite::current()) : immediate_token;
  }

  /// If set, each launch is timed, and its seconds are added to its kernel's entry.
  std::vector<double>* stopwatch = nullptr;
  Transfers transfers;

  void bind(const Port& port, const Argument& argument) {
    if (!argument.array) return assign(port.place, static_cast<int64_t>(argument.number));
    const Array& array = *argument.array;
    for (size_t axis = 0; axis < port.shape.size(); ++axis) assign(port.shape[axis], array.shape[axis]);
    for (size_t axis = 0; axis < port.strides.size(); ++axis) assign(port.strides[axis], array.strides[axis]);
    slots_.place(port.place, {array.storage, array.data, argument.writable});
  }

  /// Lets a result be computed directly in the caller's memory, if that is aligned and overlaps no other argument.
  void offer_destination(const Argument& destination, std::span<const Argument> all) {
    if (reinterpret_cast<uintptr_t>(destination.array->data) % buffer_alignment != 0) return;
    for (const Argument& other : all)
      if (&other != &destination && other.array && overlap(*destination.array, *other.array)) return;
    destinations_.emplace_back(origin_of(plan_, plan_.outputs[destination.result].place), destination.array);
  }

  /// Has the results, and under capture all buffers, allocated by the host of the call.
  void use_memory_of(const HostedCall& host) {
    host_ = &host;
    for (const Port& port : plan_.outputs)
      if (port.place.kind == Term::Kind::slot) hosted_results_.emplace_back(origin_of(plan_, port.place), port.dtype);
  }

  Result collect(const Port& port) {
    if (port.place.kind != Term::Kind::slot) return {{}, static_cast<Bits>(value(port.place))};
    std::vector<int64_t> shape(port.shape.size());
    std::ranges::transform(port.shape, shape.begin(), [&](Term size) { return value(size); });
    auto strides = contiguous_strides(shape);
    const Buffer& from = buffer(port.place);
    return {{from.storage, from.data, port.dtype, std::move(shape), std::move(strides)}};
  }

  void execute(const std::vector<Step>& steps) {
    for (size_t i = 0; i < steps.size(); ++i) {
      if (i > 0 && steps[i].kind == StepKind::allocate && is_out_of_memory_message(steps[i - 1])) {
        allocate_or_raise(steps[i].terms, steps[i - 1].terms);
      } else {
        execute(steps[i]);
      }
    }
  }

  /// Runs only each `recall` with the branch after it, and the arithmetic that they may depend on.
  void make_kept_buffers(const std::vector<Step>& steps) {
    for (size_t i = 0; i < steps.size(); ++i) {
      if (is_arithmetic(steps[i].kind)) {
        execute(steps[i]);
      } else if (steps[i].kind == StepKind::recall && !slots_.is_empty(steps[i].terms[3])) {
        execute(steps[i]);
        execute(steps.at(++i));
      } else {
        make_kept_buffers(steps[i].body);
        make_kept_buffers(steps[i].otherwise);
      }
    }
  }

 private:
  using Buffer = SlotTable::Buffer;

  void execute(const Step& step) {
    const std::span<const Term> t = step.terms;
    switch (step.kind) {
      case StepKind::set: return assign(t[0], value(t[1]));
      case StepKind::add:
      case StepKind::mul:
      case StepKind::div:
      case StepKind::mod:
      case StepKind::min:
      case StepKind::max: return assign(t[0], arithmetic(step.kind, value(t[1]), value(t[2])));
      case StepKind::check:
        if (value(t[0]) == 0) raise(plan_.checks[t[1].value], values(t.subspan(2)));
        return;
      case StepKind::allocate: return allocate(t[0], bytes(t.subspan(1)), nullptr);
      case StepKind::reuse: return allocate(t[0], bytes(t.subspan(2)), &t[1]);
      case StepKind::own: return own(t[0], value(t[1]));
      case StepKind::share: return slots_.share(t[0], t[1]);
      case StepKind::release: return slots_.release(t[0]);
      case StepKind::zero: return driver_.zero(buffer(t[0]).data, value(t[1]));
      case StepKind::table: return table(t[0], t.subspan(1));
      case StepKind::read: return read(t[0], t[1], static_cast<DType>(t[2].value));
      case StepKind::wait: return driver_.synchronize();
      case StepKind::launch: return launch(t[0].value, value(t[1]), value(t[2]), t.subspan(3));
      case StepKind::multiply: return multiply(t);
      case StepKind::tensor_map: return tensor_map(t);
      case StepKind::recall: return recall(t[0], t[1], t[2].value, t[3]);
      case StepKind::keep: return keep(t[0], t[1].value, t[2]);
      case StepKind::collective: return collective(CollectiveStep::from_terms(t));
      case StepKind::agree: return agree();
      case StepKind::branch: return execute(value(t[0]) != 0 ? step.body : step.otherwise);
      case StepKind::repeat:
        while (value(t[0]) != 0) {
          throw_if_interrupted();
          execute(step.body);
        }
        return;
    }
  }

  int64_t value(Term term) const { return term.kind == Term::Kind::reg ? registers_[term.value] : term.value; }

  /// The term as a kernel's argument: a number, or the address of a buffer.
  uint64_t bits(Term term) {
    if (term.kind == Term::Kind::slot) return reinterpret_cast<uint64_t>(buffer(term).data);
    if (term.kind == Term::Kind::status) return reinterpret_cast<uint64_t>(driver_.status());
    return value(term);
  }

  std::vector<int64_t> values(std::span<const Term> terms) {
    std::vector<int64_t> all;
    all.reserve(terms.size());
    for (Term term : terms) all.push_back(static_cast<int64_t>(bits(term)));
    return all;
  }

  void assign(Term term, int64_t number) {
    if (term.kind == Term::Kind::reg) registers_[term.value] = number;
  }

  size_t bytes(std::span<const Term> factors) const {
    int64_t product = 1;
    for (Term factor : factors)
      if (value(factor) < 0 || __builtin_mul_overflow(product, value(factor), &product))
        fail("a tensor is too large to address");
    return product;
  }

  Buffer& buffer(Term slot) { return slots_.buffer(slot); }

  bool is_captured() const { return host_ && host_->is_captured(); }

  Buffer fresh(size_t bytes) {
    return whole_of(is_captured() ? host_->allocate(u8, bytes) : std::make_shared<Storage>(driver_, bytes));
  }

  static Buffer whole_of(std::shared_ptr<Storage> storage) {
    std::byte* data = storage->data();
    return {std::move(storage), data, true};
  }

  /// Takes the first that is available: the caller's memory for this result, the host framework's, the donor's buffer,
  /// or a new one.
  void allocate(Term slot, size_t bytes, const Term* donor) {
    for (const auto& [wanted_for, destination] : destinations_) {
      if (wanted_for == slot && destination->bytes() == bytes && !slots_.is_in_use(destination->data))
        return slots_.place(slot, {destination->storage, destination->data, true});
    }
    for (const auto& [wanted_for, dtype] : hosted_results_)
      if (wanted_for == slot) return slots_.place(slot, whole_of(host_->allocate(dtype, bytes)));
    if (donor && slots_.is_free_to_write(*donor)) return slots_.share(slot, *donor);
    slots_.place(slot, fresh(bytes));
  }

  void allocate_or_raise(std::span<const Term> allocation, std::span<const Term> check) {
    const size_t wanted = bytes(allocation.subspan(1));
    try {
      allocate(allocation[0], wanted, nullptr);
    } catch (const Error& error) {
      if (!std::string_view(error.message()).starts_with("out of memory")) throw;
      raise(plan_.checks[check[1].value], values(check.subspan(2)));
    }
  }

  void own(Term slot, size_t bytes) {
    if (slots_.is_free_to_write(slot)) return;
    Buffer copy = fresh(bytes);
    driver_.copy(copy.data, buffer(slot).data, bytes);
    slots_.place(slot, std::move(copy));
  }

  void table(Term slot, std::span<const Term> terms) {
    const std::vector<int64_t> entries = values(terms);
    slots_.place(slot, fresh(entries.size() * sizeof(int64_t)));
    driver_.upload(buffer(slot).data, entries.data(), entries.size() * sizeof(int64_t));
  }

  void recall(Term found, Term slot, int64_t kernel, Term constant) {
    const auto kept = executable_.kept_.recall(kernel, executable_.kernels_[kernel].get(), buffer(constant).data);
    assign(found, kept != nullptr);
    if (kept) slots_.place(slot, {kept, kept->data(), false});
  }

  void keep(Term slot, int64_t kernel, Term constant) {
    if (is_captured()) return;  // Its kernel has not run.
    const Buffer& source = buffer(constant);
    buffer(slot).writable = false;
    executable_.kept_.keep(kernel, {executable_.kernels_[kernel], source.storage, source.data, buffer(slot).storage});
  }

  void read(Term reg, Term slot, DType dtype) {
    uint64_t element = 0;
    driver_.download(&element, buffer(slot).data, size_of(dtype));
    assign(reg, static_cast<int64_t>(read_element(dtype, &element)));
  }

  uint64_t launch_argument(Term term, int64_t kernel) {
    if (term.kind != Term::Kind::token) return bits(term);
    return token_ == 0 ? 0 : token_ + kernel;
  }

  void launch(int64_t kernel, int64_t groups, int64_t work, std::span<const Term> terms) {
    if (groups <= 0) return;
    arguments_.resize(terms.size());
    for (size_t i = 0; i < terms.size(); ++i) arguments_[i] = launch_argument(terms[i], kernel);
    live_counters.launches.fetch_add(1, std::memory_order_relaxed);
    const KernelInfo& info = plan_.kernels[kernel];
    const std::shared_ptr<const LoadedKernel>& code = executable_.kernels_[kernel];
    observed({executable_.serial_, kernel, info, value(info.bytes), value(info.flops), &code}, [&] {
      driver_.launch(*code, groups, work, arguments_);
      return true;
    });
    if (!info.can_fail || driver_.defers_failures()) return;
    const Failure failure = std::exchange(*static_cast<Failure*>(driver_.status()), {});
    if (failure.token != 0) raise(plan_.checks.at(failure.check), failure.values);
  }

  void multiply(std::span<const Term> t) {
    const auto dtype = static_cast<DType>(t[2].value);
    const auto matrix = [&](std::span<const Term> m) -> MatrixProduct::Matrix {
      return {buffer(m[0]).data + value(m[1]) * size_of(dtype), value(m[2]), value(m[3]), value(m[4])};
    };
    const int64_t batch = value(t[4]), m = value(t[5]), n = value(t[6]), k = value(t[7]);
    const MatrixProduct product{
        dtype, value(t[3]) != 0, batch, m, n, k, matrix(t.subspan(8)), matrix(t.subspan(13)), buffer(t[1]).data};
    static const KernelInfo info{.name = "matmul", .schedule = "cuBLASLt"};
    const int64_t bytes = batch * (m * k + k * n + m * n) * size_of(dtype);
    bool done = false;
    const auto work = [&] {
      done = driver_.multiply(product);
      return done;
    };
    const bool names_fallback_kernel = t.size() > form_of(StepKind::multiply).terms.size();
    if (stopwatch && names_fallback_kernel) {
      stopwatch->at(t.back().value) += seconds_of(driver_.device(), work);
    } else {
      // The profiler tells a Plan's launches apart by kernel index. A library's product has none, and takes a negative.
      const int64_t id = -1 - t[0].value;
      observed({executable_.serial_, id, info, bytes, 2 * batch * m * n * k}, work);
    }
    live_counters.launches += done;
    assign(t[0], done);
  }

  void tensor_map(std::span<const Term> t) {
    const std::span<const Term> axes = t.subspan(terms_before_axes);
    TensorMap map{buffer(t[1]).data + value(t[2]), value(t[3]), value(t[4]), std::ssize(axes) / 2, {}, {}};
    for (int64_t axis = 0; axis < map.rank; ++axis) {
      map.extents[axis] = value(axes[2 * axis]);
      map.strides[axis] = value(axes[2 * axis + 1]);
      // No kernel copies from an empty tensor, and CUDA has no map for one.
      if (map.extents[axis] <= 0) return;
    }
    std::ranges::copy(driver_.encode(map), registers_.begin() + t[0].value);
  }

  void collective(const CollectiveStep& step) {
    const Location own_line = plan_.checks[step.check].where, where = own_line ? own_line : CallSite::current();
    const CallSite at(where, CallSite::Override{});
    if (is_captured()) fail("a CUDA graph cannot hold a collective");
    Collective exchange{step.form, {}};
    std::vector<std::shared_ptr<Storage>> memory;
    for (const auto& [operand, result, dtype, block] : step.tensors) {
      exchange.payloads.push_back({buffer(operand).data, buffer(result).data, dtype, values(block)});
      memory.insert(memory.end(), {buffer(operand).storage, buffer(result).storage});
    }
    // Once the ranks have met, the others count on this one, so it must not throw. Reading a simulated GPU's memory
    // raises any failed check, so those are raised first.
    if (driver_.has_host_memory()) driver_.raise_failures();
    Transport& transport = world::meet(exchange, driver_);
    if (is_observed_) return observe_collective(exchange, transport, step.check, where);

    const int64_t ticket = transport.start(exchange);
    if (ticket == 0) return;
    transfers.add(transport, ticket, std::move(memory));
    for (const CollectiveStep::Tensor& tensor : step.tensors)
      for (const Term slot : {tensor.operand, tensor.result}) slots_.set_transfer(slot, ticket);
  }

  void observe_collective(const Collective& exchange, Transport& transport, int64_t check, Location where) {
    const int64_t bytes = static_cast<int64_t>(exchange.bytes()) * exchange.form.blocks();
    const KernelInfo info{.name = fmt::format("{} of {} bytes", name_of(exchange.form.kind), bytes),
                          .schedule = transport.name(),
                          .lines = {where}};
    // In place of a kernel index: a number that differs for each collective and size, and from every launch's.
    const int64_t id = INT64_MIN + (check << 40) + bytes;
    observe(driver_, {executable_.serial_, id, info, bytes, 0}, [&] {
      transport.join(transport.start(exchange));
      return true;
    });
  }

  void agree() {
    driver_.raise_failures();
    world::meet(world::end_of_function);
  }

  /// Runs `work`, under the stopwatch or the profiler if either is on.
  template <class Work>
  void observed(const ObservedLaunch& launch, Work work) {
    if (stopwatch && launch.kernel >= 0) {
      stopwatch->at(launch.kernel) += seconds_of(driver_.device(), [&] { work(); });
      return;
    }
    if (is_observed_) return observe(driver_, launch, work);
    work();
  }

  const Executable& executable_;
  const Plan& plan_;
  Driver& driver_;
  bool is_observed_ = is_observed();
  int64_t token_ = 0;  ///< The failure token of kernel 0, or 0 if no kernel can fail.
  // Small calls are over in a microsecond, so their bookkeeping stays on the stack.
  std::array<std::byte, 4096> stack_memory_;
  std::pmr::monotonic_buffer_resource memory_{stack_memory_.data(), stack_memory_.size()};
  std::pmr::vector<int64_t> registers_;
  SlotTable slots_;
  std::pmr::vector<uint64_t> arguments_;  ///< Of the current launch.
  /// The slots of results that may be computed in the caller's memory, each with that memory.
  std::pmr::vector<std::pair<Term, const Array*>> destinations_;
  const HostedCall* host_ = nullptr;
  std::vector<std::pair<Term, DType>> hosted_results_;
};

Executable::Executable(Plan plan, std::vector<std::shared_ptr<const LoadedKernel>> kernels, Driver& driver)
    : plan_(std::move(plan)),
      kernels_(std::move(kernels)),
      driver_(driver),
      serial_(next_serial++),
      can_fail_on_device_(std::ranges::any_of(plan_.kernels, &KernelInfo::can_fail)),
      communicates_(communicates(plan_)) {}

std::vector<Result> Executable::run(std::span<const Argument> arguments) const {
  if (!communicates_) return run_steps(arguments);
  std::vector<Result> results;
  world::together([&] { results = run_steps(arguments); });
  return results;
}

std::vector<Result> Executable::run_steps(std::span<const Argument> arguments) const {
  Run run(*this);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (i < plan_.inputs.size()) run.bind(plan_.inputs[i], arguments[i]);
    if (arguments[i].result >= 0) run.offer_destination(arguments[i], arguments);
  }

  if (const HostedCall* host = HostedCall::current(); host && host->device() == driver_.device())
    run.use_memory_of(*host);

  const bool replayable = kernels_.size() > 1 && !is_observed();
  if (replayable) driver_.begin_run(serial_);
  const auto finish = [&] {
    if (replayable) driver_.end_run();
    run.transfers.join_all();
  };
  try {
    run.execute(plan_.steps);
  } catch (...) {
    finish();
    throw;
  }
  finish();

  std::vector<Result> results;
  results.reserve(plan_.outputs.size());
  for (const Port& port : plan_.outputs) results.push_back(run.collect(port));
  return results;
}

std::vector<double> Executable::time_kernels(std::span<const Argument> arguments) const {
  std::vector<double> seconds(kernels_.size());
  Run run(*this);
  run.stopwatch = &seconds;
  for (size_t i = 0; i < plan_.inputs.size(); ++i) run.bind(plan_.inputs[i], arguments[i]);
  run.execute(plan_.steps);
  return seconds;
}

void Executable::make_kept_buffers(std::span<const Argument> constants) const {
  Run run(*this);
  for (size_t i = 0; i < plan_.inputs.size(); ++i)
    if (constants[i].array) run.bind(plan_.inputs[i], constants[i]);
  run.make_kept_buffers(plan_.steps);
}

int64_t Executable::token_for(Location call) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [where, token] : tokens_)
    if (where == call) return token;
  const int64_t token = new_deferred_token(plan_.checks, call);
  tokens_.emplace_back(call, token);
  return token;
}

void raise(const Check& check, std::span<const int64_t> values) {
  std::string message = check.message;
  size_t position = 0;
  for (int64_t value : values) {
    position = message.find("{}", position);
    if (position == std::string::npos) break;
    message.replace(position, 2, std::to_string(value));
  }
  throw Error(message, check.where ? check.where : CallSite::current());
}

}  // namespace tfc::rt
