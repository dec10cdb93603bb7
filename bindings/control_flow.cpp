#include "tfc/control_flow.h"
#include "bindings/groups.h"
#include "frontend/script/values/containers.h"
#include "frontend/script/values/nest.h"

namespace tfc::script {
namespace {

/// `with region(name):`
class ProfilerRegion final : public Object {
 public:
  explicit ProfilerRegion(std::string name) : name_(std::move(name)) {}

  std::string type_name() const override { return "region"; }
  void enter(FunctionRef<void(const Value&)> body) const override {
    region(name_, [&] { body({}); });
  }

 private:
  std::string name_;
};

/// The leaves of `given`, which must be a nest like `model`.
Tensors leaves_like(const Value& model, const Value& given, std::string_view what) {
  const Value value = in_order_of(model, given);
  if (form_of(model, all_leaves) != form_of(value, all_leaves))
    fail("{} must have one form, but got {} and {}", what, summary(model), summary(value));
  return flatten(value, all_leaves);
}

Value range_of(Args a, bool stays_loop) {
  const Value step = a[2].is_none() ? 1 : a[2];
  return a[1].is_none() ? make<Range>(0, a[0], step, stays_loop) : make<Range>(a[0], a[1], step, stays_loop);
}

/// Serves both `loop(start, stop, step)` and `loop(count, carry, body)`.
Value call_loop(Args a) {
  if (!a[2].is_callable()) return range_of(a, /*stays_loop=*/true);
  const Value& initial = a[1];
  const Value& body = a[2];
  const auto round = [&](const Tensor& i, const Tensors& carry) {
    const TracedRegion region;
    return leaves_like(initial, body({i, unflatten(initial, carry, all_leaves)}), "what a loop carries");
  };
  return unflatten(initial, detail::loop(a[0].tensor(), flatten(initial, all_leaves), round), all_leaves);
}

Value call_while_loop(const Value& condition, const Value& initial, const Value& body,
                      const OptionalTensor& max_steps) {
  const auto nest = [&](const Tensors& carry) { return unflatten(initial, carry, all_leaves); };
  const auto test = [&](const Tensors& carry) { return condition({nest(carry)}).tensor(); };
  const auto round = [&](const Tensors& carry) {
    const TracedRegion region;
    return leaves_like(initial, body({nest(carry)}), "what a loop carries");
  };
  return nest(detail::while_loop(test, flatten(initial, all_leaves), round, {max_steps}, CallSite::current()));
}

Value call_cond(const Tensor& condition, const Value& then, const Value& otherwise) {
  std::optional<Value> first;
  const auto trace = [&](const Value& side) {
    const TracedRegion region;
    const Value result = side(Values());
    if (!first) first = result;
    return leaves_like(*first, result, "the results of cond");
  };
  const Tensors leaves = detail::cond(condition, [&] { return trace(then); }, [&] { return trace(otherwise); });
  return unflatten(first.value_or(Value()), leaves, all_leaves);
}

Value call_tabulate(const Shape& shape, const Value& f) {
  Value result;
  const auto element = [&](const Tensors& index) {
    result = f(values_of(index));
    return flatten(result, all_leaves);
  };
  const Tensors leaves = tabulate_many(shape, element);
  return unflatten(result, leaves, all_leaves);
}

Value call_foreach(const Value& given_lists, const Value& body) {
  std::vector<Tensors> lists;
  for (const Value& list : given_lists.items()) lists.push_back(list.tensors());
  bool several = false;
  const std::vector<Tensors> results = foreach (lists, [&](const Tensors& members, const Tensor& k) {
    Values arguments = values_of(members);
    arguments.emplace_back(k);
    const Value result = body(arguments);
    several = result.is_sequence();
    return flatten(result);
  });
  return several || results.size() != 1 ? tuple_of({results.begin(), results.end()}) : results[0];
}

const Binding control_flow_functions[] = {
    {"range(start: Integer, stop: Integer | None=None, step: Integer | None=None) -> Iterable[Any]",
     "Integers from start, or 0, up to stop. With a traced bound, a loop in the IR.",
     [](Args a) -> Value { return range_of(a, /*stays_loop=*/false); }},
    {"loop(start: Integer, stop=None, step=None)",
     "A range that stays a loop inside jit. Also loop(count, carry, lambda i, carry: ...).", call_loop},
    {"unroll(count) -> Iterable[int]", "A range that the host runs through while tracing, also where count is a size.",
     [](int64_t count) { return make<Range>(0, count, 1, false); }},
    {"while_loop(condition: Function, carry: Nest, body: Function, max_steps=None)",
     "carry = body(carry) while condition(carry), for at most max_steps rounds.", call_while_loop},
    {"cond(condition, then: Function, otherwise: Function)", "then() or otherwise().", call_cond},
    {"tabulate(shape, f: Function)", "The tensor whose element at each index is f(i, j, ...). f may give a nest.",
     call_tabulate},
    {"foreach(lists: Sequence[Sequence[TensorLike]], body: Function)",
     "Applies body(a, b, ..., k) to member k of every list, flattened, for all k at once.", call_foreach},
    {"check(condition, message, *values: TensorLike)",
     "Fails when the program runs if any element is false. Each {} takes one of two integers.",
     [](const Tensor& condition, const std::string& message, const Tensors& values) {
       check(condition, message, values);
     }},
    {"region(name)", "For `with`: names the kernels inside, for the profiler.",
     [](const std::string& name) { return make<ProfilerRegion>(name); }},
};

}  // namespace

void add_control_flow(Library& library) { library.add("control flow", control_flow_functions); }

}  // namespace tfc::script
