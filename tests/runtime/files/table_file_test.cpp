#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/catch.h"
#include "tfc/files.h"

namespace tfc::test {
namespace {

TEST_CASE("load_table gives columns in order, with their labels") {
  const TableFile table = load_table("tests/cases/tables/orders.csv", {.columns = {{"when", "kind", "price"}}});
  CHECK(table.names == std::vector<std::string>{"when", "kind", "price"});
  CHECK(table["kind"].to_vector<int64_t>() == std::vector<int64_t>{0, 1, 0});
  CHECK(table.labels.at("kind") == std::vector<std::string>{"book", "pen, red"});
  CHECK(std::isnan(table["price"].to_vector<double>()[1]));
  CHECK_THROWS_WITH(table["user"], mentions("no column 'user'"));
}

}  // namespace
}  // namespace tfc::test
