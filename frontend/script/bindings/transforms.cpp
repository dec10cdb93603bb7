#include <algorithm>

#include "frontend/script/bindings/groups.h"
#include "frontend/script/containers.h"
#include "frontend/script/eval/jit_function.h"
#include "frontend/script/nest.h"
#include "tfc/transforms.h"

namespace tfc::script {
namespace {

/// A transformed function. Arguments by keyword pass it by, and are neither differentiated nor mapped.
class Wrapper final : public Transformed {
 public:
  using Apply = Value (*)(const Value& function, const Values& arguments, const Values& options);

  Wrapper(Value function, Apply apply, Values options = {})
      : Transformed(std::move(function)), apply_(apply), options_(std::move(options)) {}

  Value call(const Call& call) const override {
    return apply_(call.keywords.empty() ? function_ : make<WithKeywords>(function_, call), call.positional, options_);
  }

  int references_to(const Scope& scope) const override {
    int count = Transformed::references_to(scope);
    for (const Value& option : options_)
      if (option.object().use_count() == 1) count += option.object()->references_to(scope);
    return count;
  }

 private:
  class WithKeywords final : public Transformed {
   public:
    WithKeywords(Value function, const Call& call) : Transformed(std::move(function)), keywords_(call.keywords) {}
    Value call(const Call& call) const override { return function_(Call{call.positional, keywords_}); }

   private:
    decltype(Call::keywords) keywords_;
  };

  Apply apply_;
  Values options_;
};

Value apply_value_and_grad(const Value& function, const Values& arguments, const Values& options) {
  const Value& argnums = options[0];
  std::vector<int64_t> chosen = argnums.integers();
  for (int64_t& number : chosen) number = checked_position(number, std::ssize(arguments), "list of arguments");
  FlatCall flat(function, arguments);
  std::vector<bool> wanted;
  for (const int owner : flat.owners()) wanted.push_back(std::ranges::count(chosen, owner) > 0);
  const Tensors all = detail::value_and_grad(flat, flat.leaves(), wanted, CallSite::current());

  Tensors spread = flat.leaves();
  for (size_t i = 0, next = flat.result_count(); i < spread.size(); ++i)
    if (wanted[i]) spread[i] = all[next++];
  const Values per_argument = flat.arguments_with(spread).items();
  Values gradients;
  for (const int64_t number : chosen) gradients.push_back(per_argument[number]);
  return tuple_of({flat.result_with(all), argnums.is_sequence() ? tuple_of(gradients) : gradients[0]});
}

Value apply_grad(const Value& function, const Values& arguments, const Values& options) {
  return apply_value_and_grad(function, arguments, options).items()[1];
}

Value apply_vmap(const Value& function, const Values& arguments, const Values& options) {
  const Values axes = options[0].is_sequence() ? options[0].items() : Values(arguments.size(), options[0]);
  if (axes.size() != arguments.size()) fail("vmap has {} in_axes, but got {} arguments", axes.size(), arguments.size());
  FlatCall flat(function, arguments);
  VmapOptions per_leaf{{}, options[1].small_integer()};
  for (const int owner : flat.owners()) per_leaf.in_axes.push_back(axes[owner].optional_integer());
  return flat.result_with(detail::vmap(flat, flat.leaves(), per_leaf, CallSite::current()));
}

Value apply_checkpoint(const Value& function, const Values& arguments, const Values&) {
  FlatCall flat(function, arguments);
  return flat.result_with(detail::checkpoint(flat, flat.leaves(), CallSite::current()));
}

Value apply_custom_grad(const Value& function, const Values& arguments, const Values& options) {
  const auto flat = std::make_shared<FlatCall>(function, arguments);
  const auto rule = [flat, script_rule = options[0]](const Tensors& in, const Tensors& out, const Tensors& cotangents) {
    const Value inputs = flat->arguments_with(in);
    const Value given = script_rule({inputs, flat->result_with(out), flat->result_with(cotangents)});
    const Values per_argument = given.is_sequence() ? given.items() : Values{given}, each_input = inputs.items();
    if (per_argument.size() != each_input.size())
      fail("a gradient rule gives a cotangent or None for each of {} arguments, but gave {}", each_input.size(),
           per_argument.size());
    Tensors leaves;
    for (size_t i = 0; i < each_input.size(); ++i) {
      const Tensors part =
          per_argument[i].is_none() ? Tensors(flatten(each_input[i]).size()) : flatten(per_argument[i]);
      leaves.insert(leaves.end(), part.begin(), part.end());
    }
    return leaves;
  };
  return flat->result_with(custom_grad(*flat, rule, flat->leaves()));
}

Value call_grad(Args a) {
  if (a[0].is_callable()) return make<Wrapper>(a[0], apply_grad, Values{a[1]});
  if (a[1].is_number()) fail("grad needs a function, or a traced value and what to differentiate it for");
  return unflatten(a[1], grad(a[0].tensor(), flatten(a[1])));
}

/// A tuple holds the arguments, and anything else is the only one.
bool is_argument_tuple(const Value& x) { return x.is_sequence() && x.as<Sequence>()->is_tuple(); }

FlatCall flat_call(const Value& function, const Value& x) {
  return {function, is_argument_tuple(x) ? x.items() : Values{x}};
}

Value call_vjp(Args a) {
  FlatCall flat = flat_call(a[0], a[1]);
  const auto [results, cotangents] = vjp(flat, flat.leaves(), flatten(a[2]));
  return tuple_of({flat.result_with(results), unflatten(a[1], cotangents)});
}

Value call_jvp(Args a) {
  FlatCall flat = flat_call(a[0], a[1]);
  const auto [results, tangents] = jvp(flat, flat.leaves(), flatten(a[2]));
  return tuple_of({flat.result_with(results), flat.result_with(tangents)});
}

const Binding transforms_functions[] = {
    {"jit(f)", "A function like f that is traced at its first call, and compiled.",
     [](Args a) -> Value { return make<JitFunction>(a[0]); }},
    {"grad(f, argnums=0)", "A function that gives f's gradient. Inside jit, grad(y, x) is that of sum(y) for a nest x.",
     call_grad},
    {"value_and_grad(f, argnums=0)", "A function that gives f's result and the gradient of its first tensor.",
     [](Args a) -> Value { return make<Wrapper>(a[0], apply_value_and_grad, Values{a[1]}); }},
    {"vjp(f, x, cotangent)", "f(x), and the cotangent of x for this one of f(x). A tuple x holds several arguments.",
     call_vjp},
    {"jvp(f, x, tangent)", "f(x), and its derivative along the tangent. A tuple x holds several arguments.", call_jvp},
    {"vmap(f, in_axes=0, out_axis=0)",
     "A function that applies f to each slice of its arguments; an axis of None passes one whole.",
     [](Args a) -> Value { return make<Wrapper>(a[0], apply_vmap, Values{a[1], a[2]}); }},
    {"checkpoint(f)", "A function like f whose gradient computes f's intermediate values again.",
     [](Args a) -> Value { return make<Wrapper>(a[0], apply_checkpoint); }},
    {"custom_grad(f, rule)",
     "A function like f, with rule(arguments, result, cotangent) giving each argument's cotangent.",
     [](Args a) -> Value { return make<Wrapper>(a[0], apply_custom_grad, Values{a[1]}); }},
    {"stop_gradient(x)", "The same nest, through which no gradient flows.",
     [](Args a) -> Value {
       Tensors leaves = flatten(a[0]);
       for (Tensor& leaf : leaves) leaf = stop_gradient(leaf);
       return unflatten(a[0], leaves);
     }},
    {"is_tracing()", "Whether this runs inside jit.", [](Args) -> Value { return is_tracing(); }},
};

}  // namespace

void add_transforms(Library& library) { library.add("transforms", transforms_functions); }

}  // namespace tfc::script
