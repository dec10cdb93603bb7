#include "tfc/diagnose.h"

#include <cmath>

#include "compiler/target.h"
#include "frontend/report/profile_table.h"
#include "tests/support/test.h"

using namespace tfc;
using test::mentions;

namespace {

struct NanChecking {
  NanChecking() { set_check_nan(true); }
  ~NanChecking() { set_check_nan(false); }
};

std::string line(int number) { return "diagnose_test.cpp:" + std::to_string(number) + ": error: "; }

}  // namespace

TEST_CASE("the NaN check names the op that makes one") {
  ON_EACH_DEVICE();
  const int first = __LINE__;
  const auto f = jit([](const Tensor& x) {
    const Tensor root = sqrt(x);
    const Tensor ratio = x / x;
    return sum(exp(transpose(reshape(root + ratio, {2, -1}))));
  });
  const auto run = [&](float last) { return f(array({1.0f, 2.0f, 3.0f, last})).item<float>(); };
  CHECK(std::isnan(run(-1)));
  const NanChecking checking;
  CHECK_THROWS_WITH(run(-1), mentions(line(first + 2) + "sqrt made a NaN"));
  CHECK_THROWS_WITH(run(0), mentions(line(first + 3) + "div made a NaN"));
  CHECK(std::isnan(run(NAN)));
  CHECK(std::isfinite(run(4)));
}

TEST_CASE("the NaN check ignores values that `where` discards") {
  ON_EACH_DEVICE();
  const NanChecking checking;
  const auto root = [](const Tensor& x, const Tensor& least) { return sum(where(x > least, sqrt(x), 0)); };
  const Tensor x = array({4.0, -1.0});
  CHECK_CLOSE(jit(root)(x, 0.0), 2);
  CHECK_CLOSE(grad(root)(x, 0.0), array({0.25, 0.0}));
  CHECK_THROWS_WITH(jit(root)(x, -5.0).item<float>(), mentions("sqrt made a NaN"));
}

TEST_CASE("the NaN check sees into sums, products, loops and threads") {
  ON_EACH_DEVICE();
  const NanChecking checking;
  const Tensor both = array({INFINITY, -INFINITY});
  CHECK_THROWS_WITH(sum(both).item<float>(), mentions(line(__LINE__) + "reduce made a NaN"));
  CHECK_THROWS_WITH(matmul(ones({2, 2}), both).to_vector<float>(), mentions("made a NaN"));
  const auto logs =
      jit([](const Tensor& x) { return loop(5, x, [](const Tensor&, const Tensor& v) { return log(v); }); });
  CHECK_THROWS_WITH(logs(full({2}, 9.0)).to_vector<float>(), mentions("log made a NaN"));
  CHECK_THROWS_WITH(tabulate({3}, [](const Tensor& i) { return acos(i.astype(f32)); }).to_vector<float>(),
                    mentions("acos made a NaN"));
}

TEST_CASE("a region that an exception leaves names nothing after it") {
  const test::DeviceScope cpu("cpu");
  const Tensor x = ones({1000});
  const Profile profile;
  jit([](const Tensor& v) {
    CHECK_THROWS(region("abandoned", [] { throw std::bad_cast(); }));
    return v * v;
  })(x);
  CHECK_THAT(profile.report(), mentions("diagnose_test.cpp:") && !mentions("abandoned"));
}

TEST_CASE("a profile counts launches by kernel and by region") {
  ON_EACH_DEVICE();
  if (test::on(Device::Kind::interp)) return;
  const Tensor x = ones({1000});
  const auto f = jit([](Tensor v) {
    region("inner", [&] { v = v * v; });
    return v;
  });
  const Profile profile;
  CHECK_THROWS_WITH(Profile(), mentions("already"));
  region("outer", [&] {
    for (int i = 0; i < 7; ++i) f(x);
  });
  CHECK_THAT(profile.report(),
             mentions(" 7 ") && mentions("diagnose_test.cpp:") && mentions("  outer\n") && mentions("  outer/inner\n"));
}

TEST_CASE("a profile has one row for equal kernels") {
  const test::DeviceScope cpu("cpu");
  const Tensor x = ones({8, 64}), w = ones({64, 64});
  const auto model = jit([](Tensor v, const Tensor& weights) {
    for (int layer = 0; layer < 5; ++layer) region("layer" + std::to_string(layer), [&] { v = matmul(v, weights); });
    return v;
  });
  const Profile profile;
  model(x, w);
  const std::string report = profile.report();
  CHECK_THAT(report, mentions("  in layer0 and 4 more\n") && mentions("  layer4\n"));
  CHECK_THAT(report, mentions("diagnose_test.cpp"));
  CHECK(report.find("diagnose_test.cpp") == report.rfind("diagnose_test.cpp"));
}

TEST_CASE("a profile shows each kernel's share of the resource that limits it") {
  const Device device = Device::Kind::sim;
  const compiler::Machine& machine = compiler::target_for(device).machine;
  const auto kernel = [&](const char* name, int code, double memory_share, double flop_share) {
    constexpr int launches = 3;
    constexpr double seconds = 1.0;
    const double bytes = memory_share * machine.memory_rate, flops = flop_share * machine.flop_rate;
    return rt::Timings::Kernel{{name}, launches, seconds, bytes, flops, device, code};
  };
  const std::string table = detail::profile_table(
      {{kernel("copy", 0, 0.8, 0.1), kernel("product", 1, 0.1, 0.25), kernel("copy", 0, 0.4, 0.1)}});
  CHECK_THAT(table,
             mentions(" 60% memory  copy") && mentions(" 25% peak    product") && mentions(" 48% memory  (all)"));
  CHECK_THAT(table, mentions("66.7%         6 "));
}
