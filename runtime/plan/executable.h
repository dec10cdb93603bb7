#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/memory/array.h"
#include "runtime/memory/element.h"
#include "runtime/plan/kept_buffers.h"
#include "runtime/plan/plan.h"

namespace tfc::rt {

struct Argument {
  const Array* array = nullptr;  ///< Null for a number.
  Bits number = 0;
  bool writable = false;  ///< The call may overwrite it: a variable, or a donated tensor.
  int result = -1;        ///< The result that belongs in this contiguous array. Such arguments may follow the inputs.
};

struct Result {
  Array array;  ///< Without storage for a number.
  Bits number = 0;
};

/// Moves the results that arguments ask for into those arguments, unless the call has already computed them there.
void deliver(std::span<const Argument> arguments, std::span<Result> results);

/// Something that can be called with the arguments it was made for.
class Callable {
 public:
  virtual ~Callable() = default;
  virtual std::vector<Result> run(std::span<const Argument> arguments) const = 0;
};

/// A Plan with its kernels, loaded on one device. Many threads may run it at once.
class Executable final : public Callable {
 public:
  Executable(Plan plan, std::vector<std::shared_ptr<const LoadedKernel>> kernels, Driver& driver);

  const Plan& plan() const { return plan_; }
  std::vector<Result> run(std::span<const Argument> arguments) const override;
  /// Runs it, waiting for each launch, and gives the seconds of each kernel. The results are dropped.
  std::vector<double> time_kernels(std::span<const Argument> arguments) const;

  /// Does now what the first call would do for `keep`. Only the arguments that are constants need arrays.
  void make_kept_buffers(std::span<const Argument> constants) const;

 private:
  class Run;

  std::vector<Result> run_steps(std::span<const Argument> arguments) const;

  /// The failure token (failure_tokens.h) for calls from one place. It is made at the first such call.
  int64_t token_for(Location call) const;

  Plan plan_;
  std::vector<std::shared_ptr<const LoadedKernel>> kernels_;
  Driver& driver_;
  uint64_t serial_;  ///< A number that no other Executable has.
  bool can_fail_on_device_ = false;
  bool communicates_ = false;
  mutable std::mutex mutex_;  ///< Guards `tokens_`.
  mutable std::vector<std::pair<Location, int64_t>> tokens_;
  mutable KeptBuffers kept_;
};

/// Throws the check's error, with `values` in its message.
[[noreturn]] void raise(const Check& check, std::span<const int64_t> values);

}  // namespace tfc::rt
