#include "tfc/export.h"

#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/support/test.h"

using namespace tfc;
using test::mentions;

TEST_CASE("a C++ function is exported with its state") {
  const Variable total = variable(zeros({3})), calls = variable(zeros({}, i64));
  const auto add = [&](const Tensor& rows, const Tensor& scale) {
    total.assign(total + scale * sum(rows, {.axis = 0}));
    calls.assign(calls + 1);
    return std::tuple{total.value(), rows * 2};
  };
  const std::vector<Entry> entries{entry("add", add, {{f32, {"n", 3}, "rows"}, spec(f32)}),
                                   entry("reset", [&] { total.assign(0); })};
  std::string folder = std::filesystem::temp_directory_path() / "tfc-XXXXXX";
  REQUIRE(mkdtemp(folder.data()));
  save_compiled(folder + "/sums.o", entries, {.state = {{"total", total}}});
  std::ostringstream header;
  header << std::ifstream(folder + "/sums.h").rdbuf();
  CHECK(std::filesystem::remove_all(folder) == 3);
  CHECK_THAT(header.str(), mentions("sums_add(tfc_model* model, int64_t n, const float* rows, float argument2, "
                                    "float* result1, float* result2)") &&
                               mentions("sums_reset(tfc_model* model)") && mentions("\"total\": f32[3]") &&
                               mentions("\"unnamed.0\": i64[]"));
  CHECK_EQUAL(total, 0);
}

TEST_CASE("a function is traced for the target, and not for the device") {
  bool is_for_gpu = false;
  const Entry probe = entry("probe", [&] { is_for_gpu = target().kind == Target::Kind::gpu; });
  emit(probe, "graph", {.target = "cuda"});
  CHECK(is_for_gpu);
  emit(probe, "graph");
  CHECK(!is_for_gpu);
}
