// A C++ assignment to a Tensor rebinds the handle, which a trace cannot record. In a traced branch or loop it must
// either work or be an error, and never be silently lost.

#include "tests/support/test.h"

namespace tfc::test {
namespace {

template <class T>
concept Assignable = requires(T&& target) { std::forward<T>(target) = Tensor(1); };

/// Traces `body` with a condition and a count that are unknown.
Tensor traced(FunctionRef<Tensor(const Tensor& holds, const Tensor& count)> body) {
  return jit([&](const Tensor& x) { return body(x < 0, x); })(full({}, 3));
}

auto names_line(int line) { return mentions("rebinding_test.cpp:" + std::to_string(line) + ": error: this traced "); }

}  // namespace

TEST_CASE("chained subscripts write to their tensor or variable") {
  ON_EACH_DEVICE();
  const auto fill = [](auto& m) {
    m[1][0][1] = 1.F;
    m[slice(0, 1)][0][array({1, 0})][0] = array({2.F, 3.F});
    m[0][0] = m[0][1];
  };
  const Tensor want = array({{{2.0, 3.0}, {2.0, 3.0}}, {{0.0, 1.0}, {0.0, 0.0}}});
  Tensor tensor = zeros({2, 2, 2});
  const Tensor copy = tensor;
  fill(tensor);
  CHECK_EQUAL(tensor, want);
  CHECK_EQUAL(copy, 0);
  for (const bool is_compiled : {false, true}) {
    const Variable cell = variable(copy);
    if (is_compiled) {
      jit([&] { fill(cell); })();
    } else {
      fill(cell);
    }
    CHECK_EQUAL(cell, want);
  }

  const Variable shared = variable(zeros({2, 4}, i32));
  kernel(2, 4, [&](const Thread& t) { shared[t.group][t.thread] = t.thread + 1; });
  CHECK_EQUAL(shared, array({{1, 2, 3, 4}, {1, 2, 3, 4}}, i32));
}

TEST_CASE("an assignment to a temporary does not compile") {
  STATIC_REQUIRE(Assignable<Tensor&>);
  STATIC_REQUIRE(Assignable<decltype(std::declval<Tensor&>()[0][0])>);
  STATIC_REQUIRE(!Assignable<decltype(std::declval<const Tensor&>()[0])>);
  STATIC_REQUIRE(!Assignable<decltype(std::declval<Tensor&>().T()[0])>);
  STATIC_REQUIRE(!Assignable<decltype(std::declval<Variable&>().value()[0])>);
}

TEST_CASE("a handle that a branch or loop rebinds cannot be used after it") {
  const auto in_branch = [](const Tensor& holds, const Tensor&) {
    Tensor hit = 0.F;
    if_(holds, [&] { hit = 1.F; });
    return hit;
  };
  CHECK_THROWS_WITH(traced(in_branch), names_line(__LINE__ - 3));
  const auto in_other_side = [](const Tensor& holds, const Tensor& count) {
    Tensor x = count;
    return cond(holds, [&] { return x = count + 1; }, [&] { return x; });
  };
  CHECK_THROWS_WITH(traced(in_other_side), names_line(__LINE__ - 2));
  const auto by_subscript = [](const Tensor&, const Tensor& count) {
    Tensors all{zeros({2})};
    for_(count, [&](const Tensor&) { all[0][1] = 1; });
    return all[0];
  };
  CHECK_THROWS_WITH(traced(by_subscript), names_line(__LINE__ - 3));
  const auto a_variable = [](const Tensor& holds, const Tensor&) -> Tensor {
    Variable v = variable(0);
    if_(holds, [&] { v = variable(1); });
    return v + 1;
  };
  CHECK_THROWS_WITH(traced(a_variable), names_line(__LINE__ - 3));
}

TEST_CASE("a loop cannot rebind a handle that its next round would read") {
  const auto counting = [](const Tensor&, const Tensor& count) -> Tensor {
    const Variable total = variable(0);
    Tensor n = 0;
    for_(count, [&](const Tensor&) { total.assign(total + (n += 1)); });
    return total;
  };
  CHECK_THROWS_WITH(traced(counting), names_line(__LINE__ - 3));
  const auto swapping = [](const Tensor&, const Tensor& count) {
    Variable a = variable(0), b = variable(1);
    for_(count, [&](const Tensor&) { std::swap(a, b); });
    return count;
  };
  CHECK_THROWS_WITH(traced(swapping), names_line(__LINE__ - 3));
  const auto whole_vector = [](const Tensor&, const Tensor& count) {
    Tensors state{count};
    for_(count, [&](const Tensor&) { state = Tensors{state[0] + 1}; });
    return state[0];
  };
  CHECK_THROWS_WITH(traced(whole_vector), names_line(__LINE__ - 3));
  const auto endless = [](const Tensor&, const Tensor& count) {
    Tensor n = 0;
    while_([&] { return n < count; }, [&] { n += 1; });
    return count;
  };
  CHECK_THROWS_WITH(traced(endless), names_line(__LINE__ - 3));
}

TEST_CASE("a handle from outside can serve a body as scratch") {
  ON_EACH_DEVICE();
  const auto scratch = [](const Tensor&, const Tensor& count) {
    const Variable total = variable(0);
    Tensor term = 0, goes_on = true;
    for_(count, [&](const Tensor& i) {
      term = i;
      term += 10;
      Tensor own = term;
      own *= 2;
      if_(i > 0, [&] { total.assign(total + own + term); });
    });
    while_([&] { return goes_on; },
           [&] {
             total.assign(total + 7);
             goes_on = total < 80;
           });
    term = total;
    return term;
  };
  CHECK_EQUAL(traced(scratch), 83);

  Tensor on_host = 0;
  for_(3, [&](const Tensor&) { on_host += 1; });
  CHECK_EQUAL(on_host, 3);
}

}  // namespace tfc::test
