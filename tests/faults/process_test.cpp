// tfc survives what a host program may do: throw in a trace, run out of memory, fork, and change the locale.

#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <locale>
#include <sstream>

#include "tests/support/test.h"
#include "tfc/export.h"
#include "tfc/files.h"

using namespace tfc;
using test::mentions;

TEST_CASE("an exception that leaves a trace half done changes nothing") {
  ON_EACH_DEVICE();
  const Variable total = variable(zeros({2}));
  bool throws = true;
  const auto f = jit([&](const Tensor& x) {
    total.assign(total + x);
    for_(3, [&](const Tensor& i) {
      if_(i > 0, [&] {
        const auto element = [&](const Tensor& j) {
          if (throws) throw std::bad_cast();
          return x[j];
        };
        total.assign(total + tabulate({2}, element));
      });
    });
  });
  CHECK_THROWS_AS(f(ones({2})), std::bad_cast);
  CHECK(!is_tracing());
  CHECK_EQUAL(total, 0);
  throws = false;
  f(ones({2}));
  CHECK_EQUAL(total, 3);
}

TEST_CASE("memory that runs out is an error, and the next call works") {
  ON_EACH_DEVICE();
  const auto f = jit([](const Tensor& n) { return cumsum(ones({n})); });
  CHECK_THROWS_WITH(f(int64_t{1} << 46), mentions("out of memory") && mentions("process_test.cpp"));
  CHECK_EQUAL(f(2), array({1.0, 2.0}));
}

TEST_CASE("a forked child can run and compile, and so can its parent") {
  const test::DeviceScope on_cpu("cpu");
  const auto total = [](double scale) { return jit([=] { return sum(full({1 << 20}, scale)); })().item<double>(); };
  const Tensor large = ones({1 << 20});
  CHECK_EQUAL(sum(large), 1 << 20);
  const pid_t child = fork();
  if (child == 0) {
    const bool runs = sum(large).item<int>() == 1 << 20;
    const bool compiles = total(2) == 2 << 20;
    _exit(runs && compiles ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(total(4) == 4 << 20);
}

TEST_CASE("a locale with decimal commas changes no text and no value") {
  struct Continental : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const Tensor x = array({{1234.5, 0.25}});
  const std::string path = std::filesystem::temp_directory_path() / ("tfc-" + std::to_string(getpid()) + ".csv");
  const auto texts = [&] {
    save(path, x);
    std::ostringstream stream;
    stream << load(path) * 1000.5 << emit(entry("f", [&] { return sin(x * 1234.5); }), "cuda", {.target = "cuda"});
    std::filesystem::remove(path);
    return stream.str();
  };
  const std::string plain = texts();
  const std::locale before = std::locale::global(std::locale(std::locale(), new Continental));
  // C's locale can only be one that is installed. test_system.py makes one, and names it in the environment.
  std::setlocale(LC_ALL, "");
  const std::string continental = texts();
  std::locale::global(before);
  CHECK(continental == plain);
}
