#include "compiler/jit_program.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "compiler/interp/interp.h"
#include "compiler/ir/collective_op.h"
#include "compiler/kernel_cache.h"
#include "compiler/plan_cache.h"
#include "compiler/transform/guard_reads.h"
#include "compiler/transform/simplify.h"
#include "compiler/tuning.h"
#include "runtime/distributed/world.h"
#include "runtime/profile/counters.h"
#include "runtime/support/interrupt.h"
#include "runtime/threads/threads.h"

namespace tfc::compiler {

class JitProgram::Variants {
 public:
  Variants(Program traced, Device device, int64_t largest_constant)
      : program(std::move(traced)),
        device_(device),
        is_gpu_(target_for(device).is_gpu),
        // Which sizes are constants depends on earlier calls, and may change the order of a sum.
        largest_constant_(program.deterministic ? -1 : largest_constant),
        classifier_(program),
        first_values_(program.graph.symbols.size()),
        varies_(first_values_.size()) {
    if (device.kind != Device::Kind::interp) return;
    const bool has_kernels = std::ranges::count(program.graph.nodes, ir::Op::launch, &ir::Node::op) > 0;
    if (!has_kernels) interpreted_ = ir::simplify(ir::guard_reads(program.graph));
  }

  ~Variants() {
    const Variant* variant = newest_;
    while (variant) {
      const Variant* older = variant->older;
      delete variant;
      variant = older;
    }
  }

  std::vector<rt::Result> run(std::span<const rt::Argument> arguments, std::span<const int64_t> symbols) {
    if (device_.kind == Device::Kind::interp) return interpret(arguments, symbols);
    return executable_for(arguments, symbols).run(arguments);
  }

  void prepare(const std::vector<Facts>& variants, std::span<const rt::Argument> constants) {
    if (interpreted_) return;
    for (const Facts& facts : variants) {
      rt::throw_if_interrupted();
      prepared_.emplace_back(facts, build(facts, std::nullopt));
      if (device_.kind == Device::Kind::cpu) prepared_.back().second->make_kept_buffers(constants);
    }
  }

  const Program program;

 private:
  /// Past this many, new variants know nothing about sizes, and past twice as many nothing at all.
  static constexpr int most_variants = 32;

  struct Variant {
    Facts facts;
    bool takes_any_sizes, takes_any_layouts;
    std::unique_ptr<rt::Executable> executable;
    const Variant* older;
  };

  std::vector<rt::Result> interpret(std::span<const rt::Argument> arguments, std::span<const int64_t> symbols) {
    std::vector<rt::Result> results;
    if (interpreted_) {
      const auto run = [&] {
        for (rt::Array& array : interp::run(*interpreted_, arguments, {symbols.begin(), symbols.end()}))
          results.push_back({std::move(array)});
        if (communicates_) rt::world::meet(rt::world::end_of_function);
      };
      if (communicates_) {
        rt::world::together(run);
      } else {
        run();
      }
      return results;
    }
    // The interpreter has no threads, so a program with a user's kernel runs on the simulator.
    rt::Driver& simulator = rt::driver_for(Device::Kind::sim);
    std::vector<rt::Array> copies(arguments.size());
    std::vector<rt::Argument> moved(arguments.begin(), arguments.end());
    for (size_t i = 0; i < moved.size(); ++i) {
      if (!moved[i].array) continue;
      copies[i] = moved[i].array->copy_to(simulator);
      moved[i].array = &copies[i];
    }
    results = executable_for(moved, symbols).run(moved);
    simulator.synchronize();
    for (rt::Result& result : results) result.array = result.array.copy_to(rt::driver_for(device_));
    return results;
  }

  /// Whether the call falls in the very classes that the variant was compiled for. That is stricter than `admits`: a
  /// length that 16 divides gets a variant of its own, though one that assumes no divisor would be correct for it.
  bool fits(const Variant& variant, std::span<const rt::Argument> arguments, std::span<const int64_t> symbols) const {
    for (int symbol : classifier_.symbols()) {
      const SizeFact& fact = variant.facts.sizes[symbol];
      if (fact.is_constant()) {
        if (fact.range.min != symbols[symbol]) return false;
      } else if (!variant.takes_any_sizes && fact != classifier_.classify(symbol, symbols[symbol])) {
        return false;
      }
    }
    if (variant.takes_any_layouts) return true;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const LayoutFact& layout = variant.facts.layouts[i];
      const rt::Array* array = arguments[i].array;
      if (!array) continue;
      const bool matches = layout.is_plain() ? has_plain_layout(*array, is_gpu_) : layout == layout_of(*array, is_gpu_);
      if (!matches) return false;
    }
    return true;
  }

  /// The oldest variant that fits, since later ones are more general.
  const Variant* find(std::span<const rt::Argument> arguments, std::span<const int64_t> symbols) const {
    const Variant* oldest = nullptr;
    for (const Variant* variant = newest_; variant; variant = variant->older)
      if (fits(*variant, arguments, symbols)) oldest = variant;
    return oldest;
  }

  /// The facts for a new variant. It also records which sizes have changed since the first call.
  Facts facts_of(std::span<const rt::Argument> arguments, std::span<const int64_t> symbols) {
    if (count_ >= 2 * most_variants) return general_facts(program);
    Facts facts = dense_facts(program);
    for (size_t i = 0; i < arguments.size(); ++i)
      if (arguments[i].array) facts.layouts[i] = layout_of(*arguments[i].array, is_gpu_);
    if (count_ >= most_variants) return facts;
    for (int symbol : classifier_.symbols()) {
      const int64_t value = symbols[symbol];
      if (count_ == 0) first_values_[symbol] = value;
      if (value != first_values_[symbol]) varies_[symbol] = true;
      const bool is_constant = !varies_[symbol] && value >= 0 && value <= largest_constant_;
      facts.sizes[symbol] = is_constant ? SizeFact{{value, value}} : classifier_.classify(symbol, value);
    }
    return facts;
  }

  /// Tuning times candidates on the `arguments`. Without any, or if other ranks would have to take part, it takes the
  /// winners of earlier runs.
  std::unique_ptr<rt::Executable> build(const Facts& facts,
                                        std::optional<std::span<const rt::Argument>> arguments) const {
    rt::live_counters.plans += 1;
    const Device device = device_.kind == Device::Kind::interp ? Device::Kind::sim : device_;
    std::unique_ptr<rt::Executable> executable;
    rt::with_ample_stack([&] {
      const TargetInfo& target = target_for(device);
      Compiled compiled;
      if (!uses_tuning(program) || target.backend == TargetInfo::Backend::sim) {
        compiled = compile_or_recall(program, facts, device);
      } else if (arguments && !communicates_) {
        compiled = compile(program, facts, target, tune(program, facts, device, *arguments));
      } else {
        compiled = compile(program, facts, target, {.recalls_winners = true});
      }
      executable = std::make_unique<rt::Executable>(std::move(compiled.plan), load_kernels(compiled.kernels, device),
                                                    rt::driver_for(device));
    });
    return executable;
  }

  bool admits(const Facts& facts, std::span<const rt::Argument> arguments, std::span<const int64_t> symbols) const {
    for (const int symbol : classifier_.symbols())
      if (!facts.sizes[symbol].admits(symbols[symbol])) return false;
    for (size_t i = 0; i < arguments.size(); ++i)
      if (arguments[i].array && !facts.layouts[i].admits(*arguments[i].array, is_gpu_)) return false;
    return true;
  }

  const rt::Executable& executable_for(std::span<const rt::Argument> arguments, std::span<const int64_t> symbols) {
    for (const auto& [facts, executable] : prepared_)
      if (admits(facts, arguments, symbols)) return *executable;
    return *variant_for(arguments, symbols).executable;
  }

  const Variant& variant_for(std::span<const rt::Argument> arguments, std::span<const int64_t> symbols) {
    if (const Variant* known = find(arguments, symbols)) return *known;
    const std::lock_guard lock(mutex_);
    if (const Variant* known = find(arguments, symbols)) return *known;
    Facts facts = facts_of(arguments, symbols);
    std::unique_ptr<rt::Executable> executable = build(facts, arguments);
    const Variant* variant = new Variant{std::move(facts), count_ >= most_variants, count_ >= 2 * most_variants,
                                         std::move(executable), newest_};
    ++count_;
    newest_ = variant;
    return *variant;
  }

  Device device_;
  bool is_gpu_;
  bool communicates_ = ir::communicates(program.graph);
  int64_t largest_constant_;
  SizeClassifier classifier_;
  std::optional<ir::Graph> interpreted_;  ///< Only on `interp`, for a program without kernels.
  std::vector<std::pair<Facts, std::unique_ptr<rt::Executable>>> prepared_;
  /// A list that only grows at its head, so that calls can read it without a lock.
  std::atomic<const Variant*> newest_ = nullptr;
  std::mutex mutex_;
  int count_ = 0;
  std::vector<int64_t> first_values_;  ///< Each symbol's value in the first call.
  std::vector<bool> varies_;           ///< Whether a later call has given it another.
};

JitProgram::JitProgram(Program program, Device device, int64_t largest_constant)
    : variants_(std::make_unique<Variants>(std::move(program), device, largest_constant)) {}

JitProgram::~JitProgram() = default;

const Program& JitProgram::program() const { return variants_->program; }

std::vector<rt::Result> JitProgram::run(std::span<const rt::Argument> arguments,
                                        std::span<const int64_t> symbols) const {
  return variants_->run(arguments, symbols);
}

void JitProgram::prepare(const std::vector<Facts>& variants, std::span<const rt::Argument> constants) const {
  variants_->prepare(variants, constants);
}

}  // namespace tfc::compiler
