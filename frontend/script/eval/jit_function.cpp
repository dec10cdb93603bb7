#include "frontend/script/eval/jit_function.h"

#include "frontend/script/values/nest.h"

namespace tfc::script {

Transformed::Transformed(Value function) : function_(std::move(function)) {
  if (!function_.is_callable()) fail("expected a function, but got {}", summary(function_));
}

std::string Transformed::help() const { return function_.object() ? function_.object()->help() : repr(); }

int Transformed::references_to(const Scope& scope) const {
  return function_.object().use_count() == 1 ? function_.object()->references_to(scope) : 0;
}

/// A call as the tracer sees it: a key, and a flat list of tensors.
class JitFunction::Invocation {
 public:
  Invocation(const JitFunction& function, const Call& call)
      : function_(function), call_(call), closure_(function.closure()) {
    // Defaults count as arguments too, so that a call which spells them out shares the trace of one that does not.
    arguments_ = closure_ ? closure_->signature().bind(call) : call.positional;
    if (!closure_) {
      for (const auto& [keyword, value] : call.keywords) {
        key.add(std::string_view(keyword));
        arguments_.push_back(value);
      }
    }
    for (size_t i = 0; i < arguments_.size(); ++i) {
      starts_.push_back(leaves.size());
      flatten(arguments_[i], kinds_of(i), key, leaves);
    }
  }

  /// Where the argument is among the leaves, if it is just one of them.
  std::optional<size_t> leaf_of(size_t argument) const {
    const size_t end = argument + 1 < starts_.size() ? starts_[argument + 1] : leaves.size();
    return end == starts_[argument] + 1 ? std::optional(starts_[argument]) : std::nullopt;
  }

  /// Runs the function on these in place of the leaves.
  detail::Results operator()(const Tensors& traced) const {
    Values given;
    for (size_t i = 0; i < arguments_.size(); ++i)
      given.push_back(unflatten(arguments_[i], std::span(traced).subspan(starts_[i]), kinds_of(i)));
    auto result = std::make_shared<Value>();
    function_.watch_.record(
        [&] { *result = closure_ ? closure_->call_bound(given) : function_.function_(call_.with_values(given)); });
    return {flatten(*result, result_leaves), result};
  }

  Key key;
  Tensors leaves;

 private:
  LeafKinds kinds_of(size_t i) const {
    return closure_ && closure_->annotations()[i].is_static ? LeafKinds() : argument_leaves;
  }

  const JitFunction& function_;
  const Call& call_;
  const Closure* closure_;
  Values arguments_;
  std::vector<size_t> starts_;  ///< For each argument, where its leaves begin.
};

Value JitFunction::call(const Call& call) const {
  if (is_tracing()) return function_(call);
  if (watch_.reset_if_outdated()) traces_.clear();
  const Invocation invocation(*this, call);
  const detail::Results results = traces_.call(invocation.key, invocation.leaves, invocation, CallSite::current());
  return unflatten(*static_cast<const Value*>(results.structure.get()), results.leaves, result_leaves);
}

void JitFunction::prepare(const Call& example, const std::vector<Declared>& declared, const SizeRanges& ranges) const {
  if (watch_.reset_if_outdated()) traces_.clear();
  const Invocation invocation(*this, example);
  Tensors examples = invocation.leaves;
  std::vector<std::optional<Spec>> specs(examples.size());
  for (size_t i = 0; i < declared.size(); ++i) {
    const std::optional<size_t> leaf = invocation.leaf_of(i);
    if (!leaf) continue;
    specs[*leaf] = declared[i].spec;
    if (!declared[i].has_example) examples[*leaf] = Tensor();
  }
  traces_.prepare(invocation.key, examples, specs, ranges, invocation, CallSite::current());
}

}  // namespace tfc::script
