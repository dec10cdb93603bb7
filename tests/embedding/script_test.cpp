#include "tfc/script.h"

#include <thread>

#include "tests/support/test.h"

using namespace tfc;
using test::mentions;

namespace {

constexpr const char* model_path = "tests/embedding/model.tfc";

}  // namespace

TEST_CASE("C++ calls a script's functions, and reaches its values") {
  ON_EACH_DEVICE();
  const Script script(model_path);
  const Tensor x = reshape(arange(6, f32), {2, 3});
  CHECK_EQUAL(script.call("predict", {x})[0], array({8, 26}, f32));
  script.variable("weights").assign(ones({3}));
  CHECK_EQUAL(script.tensor("weights"), 1);
  CHECK_EQUAL(grad([&](const Tensor& in) { return sum(script.call("predict", {in})[0]); })(x), ones({2, 3}));
  CHECK_THROWS_WITH(script.call("predcit"), mentions("script_test.cpp") && mentions("did you mean 'predict'?"));
  CHECK_THROWS_WITH(script.call("pick", {ones({2}), 7})[0].item<float>(), mentions("model.tfc:"));
}

TEST_CASE("many threads trace, compile and call at once") {
  ON_EACH_DEVICE();
  const Script script(model_path);
  const auto shared = jit([](const Tensor& x) { return sum(x * x); });
  std::vector<std::string> problems(16);
  {
    std::vector<std::jthread> threads;
    for (int t = 0; t < std::ssize(problems); ++t) {
      threads.emplace_back([&, t] {
        const auto own = jit([t](const Tensor& x) { return x + t % 4; });
        for (int n = 1; n < 12; ++n) {
          const int length = n + t, element = 1 + t % 4;
          problems[t] += test::difference(shared(own(ones({length}))), length * element * element);
          problems[t] += test::difference(script.call("predict", {ones({n, 3})})[0], 6);
        }
      });
    }
  }
  CHECK(problems == std::vector<std::string>(16));
}
