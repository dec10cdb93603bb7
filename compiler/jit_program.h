#pragma once

#include <memory>
#include <span>

#include "compiler/facts.h"
#include "runtime/plan/executable.h"

namespace tfc::compiler {

/// A Program on one device. It compiles a Plan for each set of facts about its arguments when it first meets that set.
/// Many threads may run it at once.
class JitProgram {
 public:
  /// Sizes up to `largest_constant` are compiled in for as long as they stay the same from call to call.
  JitProgram(Program program, Device device, int64_t largest_constant);
  ~JitProgram();

  const Program& program() const;
  /// `symbols` has the values that the arguments give to the program's symbols.
  std::vector<rt::Result> run(std::span<const rt::Argument> arguments, std::span<const int64_t> symbols) const;

  /// Compiles these variants now. On a CPU it also packs the constant weights, which a first call would otherwise do.
  /// `constants` has an entry for each input, with an array only for the constant ones. From then on a call runs the
  /// first of these variants whose facts it meets. Use it before any call.
  void prepare(const std::vector<Facts>& variants, std::span<const rt::Argument> constants) const;

 private:
  class Variants;
  std::unique_ptr<Variants> variants_;
};

}  // namespace tfc::compiler
