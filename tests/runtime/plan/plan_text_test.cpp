#include "runtime/plan/plan.h"
#include "tests/support/catch.h"

namespace tfc::rt {
namespace {

using test::mentions;

const std::string example = R"(tfc_plan 1
registers 3
slots 2
input s0 f32[r0 3] strides [r1 1]
input r2 i64[]
output s1 f32[r0]
check 0 "index {} is \22bad\22\0a" @"a b.tfc":3:7
kernel 0 "sum" parameters 4 can_fail schedule "row" region "a/b" bytes r0 flops 12
  line @"a b.tfc":3
  note "used twice"
steps {
  check r2 0 r0 -9223372036854775808
  allocate s1 4 r0
  repeat r2 {
    branch r1 {
      launch 0 r0 r0 s0 s1 status token
    } else {
      wait
    }
    add r2 r2 -1
  }
}
)";

std::string replaced(std::string text, const std::string& old, const std::string& replacement) {
  return text.replace(text.find(old), old.size(), replacement);
}

TEST_CASE("a plan's text reads back") {
  const Plan plan = parse_plan(example);
  CHECK(to_string(plan) == example);
  CHECK(plan.checks[0].message == "index {} is \"bad\"\n");
  CHECK(plan.checks[0].where.column == 7);
  CHECK(plan.steps[2].body[0].otherwise[0].kind == StepKind::wait);
}

TEST_CASE("a damaged plan is refused") {
  for (size_t length = 0; length + 1 < example.size(); ++length)
    CHECK_THROWS_AS(parse_plan(example.substr(0, length)), Error);
  CHECK_THROWS_WITH(parse_plan(replaced(example, "plan 1", "plan 3")), mentions("version 3"));
  CHECK_THROWS_WITH(parse_plan(replaced(example, "allocate s1", "allocate s2")), mentions("term 0 of 'allocate'"));
  CHECK_THROWS_WITH(parse_plan(replaced(example, " token", "")), mentions("takes 4 arguments, but is given 3"));
  CHECK_THROWS_WITH(parse_plan(replaced(example, "wait", "jump")), mentions("line 18: expected a step"));
  CHECK_THROWS_WITH(parse_plan(replaced(example, "slots 2", "slots 99999999999")), mentions("from 0 to"));

  std::string deep = "tfc_plan 1 registers 1 slots 0 steps {";
  for (int i = 0; i < 100000; ++i) deep += "repeat r0 {";
  CHECK_THROWS_WITH(parse_plan(deep), mentions("nest more than"));
}

}  // namespace
}  // namespace tfc::rt
