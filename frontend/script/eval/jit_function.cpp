#include "frontend/script/eval/jit_function.h"

#include "frontend/script/nest.h"

namespace tfc::script {

Transformed::Transformed(Value function) : function_(std::move(function)) {
  if (!function_.is_callable()) fail("expected a function, but got {}", summary(function_));
}

std::string Transformed::help() const { return function_.object() ? function_.object()->help() : repr(); }

int Transformed::references_to(const Scope& scope) const {
  return function_.object().use_count() == 1 ? function_.object()->references_to(scope) : 0;
}

Value JitFunction::call(const Call& call) const {
  if (is_tracing()) return function_(call);
  if (watch_.reset_if_stale()) traces_.clear();

  // A script's function takes its defaults as arguments too, so it matters not whether a call spells them out.
  const Closure* own = closure();
  Key key;
  Values arguments = own ? own->signature().bind(call) : call.positional;
  if (!own) {
    for (const auto& [keyword, value] : call.keywords) {
      key.add(std::string_view(keyword));
      arguments.push_back(value);
    }
  }
  const auto kinds_of = [&](size_t i) {
    return own && own->annotations()[i].is_static ? LeafKinds() : argument_leaves;
  };
  Tensors leaves;
  std::vector<size_t> starts;
  for (size_t i = 0; i < arguments.size(); ++i) {
    starts.push_back(leaves.size());
    flatten(arguments[i], kinds_of(i), key, leaves);
  }

  const auto trace = [&](const Tensors& traced) -> detail::Results {
    Values given;
    for (size_t i = 0; i < arguments.size(); ++i)
      given.push_back(unflatten(arguments[i], std::span(traced).subspan(starts[i]), kinds_of(i)));
    auto result = std::make_shared<Value>();
    watch_.record([&] { *result = own ? own->call_bound(given) : function_(call.with_values(given)); });
    return {flatten(*result, result_leaves), result};
  };
  const detail::Results results = traces_.call(key, leaves, trace, CallSite::current());
  return unflatten(*static_cast<const Value*>(results.structure.get()), results.leaves, result_leaves);
}

}  // namespace tfc::script
