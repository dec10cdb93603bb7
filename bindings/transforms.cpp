#include <algorithm>

#include "bindings/groups.h"
#include "bindings/jagged_rules.h"
#include "bindings/sparse_value.h"
#include "frontend/script/eval/jit_function.h"
#include "frontend/script/eval/kept_function.h"
#include "frontend/script/values/containers.h"
#include "frontend/script/values/nest.h"
#include "tfc/transforms.h"

namespace tfc::script {
namespace {

/// What `grad(f)`, `vmap(f)` and their like give. A call runs `apply` on the function, the positional arguments and the
/// transform's options. Keyword arguments go straight to the function, and are neither differentiated nor mapped.
class TransformResult final : public Transformed {
 public:
  using Apply = Value (*)(const Value& function, const Values& arguments, const Values& options);

  TransformResult(Value function, Apply apply, Values options = {})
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

/// Appends for each leaf whether it is part of a sparse matrix's pattern. Such a leaf is not differentiated, and the
/// matrix's gradient shares it. The first leaf of a sparse matrix is its values.
void mark_patterns(const Value& nest, std::vector<bool>& marks) {
  const std::optional<Values> parts = parts_of(nest);
  if (nest.as<SparseValue>()) {
    marks.push_back(false);
    marks.resize(marks.size() + flatten(nest).size() - 1, true);
  } else if (parts) {
    for (const Value& part : *parts) mark_patterns(part, marks);
  } else {
    marks.resize(marks.size() + flatten(nest).size(), false);
  }
}

/// The arguments that `argnums` names.
class ChosenArguments {
 public:
  ChosenArguments(const FlatCall& flat, const Value& argnums, const Values& arguments)
      : flat_(flat), argnums_(argnums), numbers_(argnums.integers()) {
    for (int64_t& number : numbers_) number = checked_position(number, std::ssize(arguments), "list of arguments");
    std::vector<bool> is_pattern;
    for (const Value& argument : arguments) mark_patterns(argument, is_pattern);
    for (const int owner : flat.owners())
      wanted.push_back(std::ranges::count(numbers_, owner) > 0 && !is_pattern[wanted.size()]);
  }

  std::vector<bool> wanted;  ///< For each leaf of all arguments, whether it is differentiated.

  /// The chosen arguments, with these tensors in place of the wanted leaves. It is a tuple if `argnums` is a sequence.
  Value with_leaves(std::span<const Tensor> leaves) const {
    Tensors spread = flat_.leaves();
    for (size_t i = 0, next = 0; i < spread.size(); ++i)
      if (wanted[i]) spread[i] = leaves[next++];
    const Values per_argument = flat_.arguments_with(spread).items();
    Values own;
    for (const int64_t number : numbers_) own.push_back(per_argument[number]);
    return argnums_.is_sequence() ? tuple_of(own) : own[0];
  }

 private:
  const FlatCall& flat_;
  Value argnums_;
  std::vector<int64_t> numbers_;
};

Value apply_value_and_grad(const Value& function, const Values& arguments, const Values& options) {
  FlatCall flat(function, arguments);
  const ChosenArguments chosen(flat, options[0], arguments);
  const Tensors all = detail::value_and_grad(flat, flat.leaves(), chosen.wanted, CallSite::current());
  return tuple_of({flat.result_with(all), chosen.with_leaves(std::span(all).subspan(flat.result_count()))});
}

/// The nest with `replacement()` for each tensor.
Value with_tensors_replaced(const Value& nest, FunctionRef<Value()> replacement) {
  if (nest.is_tensor() || nest.is_number()) return replacement();
  std::optional<Values> parts = parts_of(nest);
  if (!parts) return nest;
  for (Value& part : *parts) part = with_tensors_replaced(part, replacement);
  return nest.object()->with_parts(std::move(*parts));
}

template <detail::Mode mode>
Value apply_jacobian(const Value& function, const Values& arguments, const Values& options) {
  FlatCall flat(function, arguments);
  const ChosenArguments chosen(flat, options[0], arguments);
  const Tensors blocks = detail::jacobian(flat, flat.leaves(), chosen.wanted, mode, CallSite::current());
  if (blocks.empty()) fail("a Jacobian needs a tensor among the chosen arguments, and one among the results");
  const size_t blocks_per_result = blocks.size() / flat.result_count();
  size_t next = 0;
  return with_tensors_replaced(flat.result_with(blocks), [&] {
    return chosen.with_leaves(std::span(blocks).subspan(blocks_per_result * next++));
  });
}

Value jacobian_of(const Value& function, const Value& argnums, detail::Mode mode) {
  using enum detail::Mode;
  return make<TransformResult>(function, mode == forward ? apply_jacobian<forward> : apply_jacobian<reverse>,
                               Values{argnums});
}

Value apply_grad(const Value& function, const Values& arguments, const Values& options) {
  return apply_value_and_grad(function, arguments, options).items()[1];
}

/// Appends an axis for each leaf of the nest. `axes` is one for all of them, or a nest of the same form.
void add_axes(const Value& nest, const Value& axes, std::vector<std::optional<int>>& per_leaf) {
  if (!axes.object() || axes.is_tensor())
    return per_leaf.resize(per_leaf.size() + flatten(nest).size(), axes.optional_integer());
  const std::optional<Values> own = in_order_of(nest, axes).object()->parts();
  const std::optional<Values> parts = parts_of(nest);
  if (!own || !parts || own->size() != parts->size())
    fail("vmap has the in_axes {} for {}, which has another form", axes.repr(), summary(nest));
  for (size_t i = 0; i < parts->size(); ++i) add_axes((*parts)[i], (*own)[i], per_leaf);
}

Value apply_vmap(const Value& function, const Values& arguments, const Values& options) {
  const Values axes = options[0].is_sequence() ? options[0].items() : Values(arguments.size(), options[0]);
  if (axes.size() != arguments.size()) fail("vmap has {} in_axes, but got {} arguments", axes.size(), arguments.size());
  FlatCall flat(function, arguments);
  VmapOptions per_leaf{{}, options[1].small_integer()};
  for (size_t i = 0; i < axes.size(); ++i) add_axes(arguments[i], axes[i], per_leaf.in_axes);
  return flat.result_with(detail::vmap(flat, flat.leaves(), per_leaf, CallSite::current()));
}

Value apply_checkpoint(const Value& function, const Values& arguments, const Values&) {
  FlatCall flat(function, arguments);
  return flat.result_with(detail::checkpoint(flat, flat.leaves(), CallSite::current()));
}

/// From a cotangent or None for each argument, makes a cotangent or an undefined tensor for each leaf.
Tensors leaves_of_cotangents(const Value& given, const Values& arguments) {
  const Values per_argument = given.is_sequence() ? given.items() : Values{given};
  if (per_argument.size() != arguments.size())
    fail("a gradient rule gives a cotangent or None for each of {} arguments, but gave {}", arguments.size(),
         per_argument.size());
  Tensors leaves;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Tensors part = per_argument[i].is_none() ? Tensors(flatten(arguments[i]).size())
                                                   : flatten(in_order_of(arguments[i], per_argument[i]));
    leaves.insert(leaves.end(), part.begin(), part.end());
  }
  return leaves;
}

/// `custom_grad` and `custom_jvp`. The traced values that the rule captures become further inputs, after the arguments'
/// leaves. They get no cotangent.
template <detail::Mode mode>
Value apply_with_rule(const Value& function, const Values& arguments, const Values& options) {
  const auto flat = std::make_shared<FlatCall>(function, arguments);
  if (!is_tracing()) return flat->result_with((*flat)(flat->leaves()));
  Tensors inputs = flat->leaves();
  const KeptFunction kept(options[0], inputs);
  const auto rule = [flat, kept](const Tensors& in, const Tensors& out, const Tensors& vectors) {
    const bool is_forward = mode == detail::Mode::forward;
    const Value own = flat->arguments_with(in);
    const Value given = kept.restored(in)(
        {own, flat->result_with(out), is_forward ? flat->arguments_with(vectors) : flat->result_with(vectors)});
    if (is_forward) return flatten(in_order_of(flat->result_with(out), given));
    Tensors leaves = leaves_of_cotangents(given, own.items());
    leaves.resize(leaves.size() + in.size() - flat->leaves().size());
    return leaves;
  };
  return flat->result_with(mode == detail::Mode::forward ? custom_jvp(*flat, rule, inputs)
                                                         : custom_grad(*flat, rule, inputs));
}

Value call_grad(const Value& f, const Value& argnums) {
  if (f.is_callable()) return make<TransformResult>(f, apply_grad, Values{argnums});
  if (argnums.is_number()) fail("grad needs a function, or a traced value and what to differentiate it for");
  return unflatten(argnums, grad(f.tensor(), flatten(argnums)));
}

/// A tuple holds the arguments, and anything else is the only one.
FlatCall flat_call(const Value& function, const Value& x) { return {function, is_tuple(x) ? x.items() : Values{x}}; }

Value call_vjp(const Value& f, const Value& x, const Value& cotangent) {
  FlatCall flat = flat_call(f, x);
  // The cotangent's dicts may have another order than the result's, which is known only once f has run.
  const auto in_cotangents_order = [&](const Tensors& leaves) {
    const Tensors own = flat(leaves);
    return flatten(in_order_of(cotangent, flat.result_with(own)));
  };
  const auto [reordered, cotangents] = vjp(in_cotangents_order, flat.leaves(), flatten(cotangent));
  const Value form = flat.result_with(reordered);
  const Tensors results = flatten(in_order_of(form, unflatten(in_order_of(cotangent, form), reordered)));
  return tuple_of({flat.result_with(results), unflatten(x, cotangents)});
}

Value call_jvp(const Value& f, const Value& x, const Value& tangent) {
  FlatCall flat = flat_call(f, x);
  const auto [results, tangents] = jvp(flat, flat.leaves(), flatten(in_order_of(x, tangent)));
  return tuple_of({flat.result_with(results), flat.result_with(tangents)});
}

const Binding transforms_functions[] = {
    {"jit(f: Function) -> Function", "A function like f that is traced at its first call, and compiled.",
     [](const Value& f) { return make<JitFunction>(f); }},
    {"grad(f, argnums=0)", "A function that gives f's gradient. Inside jit, grad(y, x) is that of sum(y) for a nest x.",
     call_grad},
    {"value_and_grad(f: Function, argnums: Integers=0) -> Function",
     "A function that gives f's result and the gradient of its first tensor.",
     [](const Value& f, const Value& argnums) {
       return make<TransformResult>(f, apply_value_and_grad, Values{argnums});
     }},
    {"vjp(f: Function, x: Nest, cotangent: Nest) -> tuple[Any, Any]",
     "f(x), and the cotangent of x for this one of f(x). A tuple x holds several arguments.", call_vjp},
    {"jvp(f: Function, x: Nest, tangent: Nest) -> tuple[Any, Any]",
     "f(x), and its derivative along the tangent. A tuple x holds several arguments.", call_jvp},
    {"vmap(f: Function, in_axes: Nest=0, out_axis: int=0) -> Function",
     "A function that applies f to each slice of its arguments; an axis of None passes one whole.",
     [](const Value& f, const Value& in_axes, const Value& out_axis) {
       return make<TransformResult>(f, apply_vmap, Values{in_axes, out_axis});
     }},
    {"checkpoint(f: Function) -> Function", "A function like f whose gradient computes f's intermediate values again.",
     [](const Value& f) { return make<TransformResult>(f, apply_checkpoint); }},
    {"custom_grad(f: Function, rule: Function) -> Function",
     "A function like f, with rule(arguments, result, cotangent) giving each argument's cotangent.",
     [](const Value& f, const Value& rule) {
       return make<TransformResult>(f, apply_with_rule<detail::Mode::reverse>, Values{rule});
     }},
    {"custom_jvp(f: Function, rule: Function) -> Function",
     "A function like f, with rule(arguments, result, tangents) giving the result's tangent, for both modes.",
     [](const Value& f, const Value& rule) {
       return make<TransformResult>(f, apply_with_rule<detail::Mode::forward>, Values{rule});
     }},
    {"jacfwd(f: Function, argnums: Integers=0) -> Function",
     "A function that gives f's Jacobian by forward mode, with the result's axes first.",
     [](const Value& f, const Value& argnums) { return jacobian_of(f, argnums, detail::Mode::forward); }},
    {"jacrev(f: Function, argnums: Integers=0) -> Function",
     "A function that gives f's Jacobian by reverse mode, with the result's axes first.",
     [](const Value& f, const Value& argnums) { return jacobian_of(f, argnums, detail::Mode::reverse); }},
    {"hessian(f: Function, argnums: Integers=0) -> Function", "A function that gives f's second derivatives.",
     [](const Value& f, const Value& argnums) {
       return jacobian_of(jacobian_of(f, argnums, detail::Mode::reverse), argnums, detail::Mode::forward);
     }},
    {"stop_gradient(x: Nest)", "The same nest, through which no gradient flows.",
     [](const Value& x) {
       Tensors leaves = flatten(x);
       for (Tensor& leaf : leaves) leaf = stop_gradient(leaf);
       return unflatten(x, leaves);
     },
     each_entry},
    {"is_tracing()", "Whether this runs inside jit.", []() { return is_tracing(); }},
};

}  // namespace

void add_transforms(Library& library) { library.add("transforms", transforms_functions); }

}  // namespace tfc::script
