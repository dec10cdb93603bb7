// The fuzzer drops statements that fail, so these make sure that it still tries everything, and can see a fault.

#include <algorithm>
#include <set>

#include "tests/support/test.h"
#include "tools/fuzz/program.h"

namespace tfc::test {

TEST_CASE("every rule makes it into some program") {
  for (const fuzz::RuleGroup& group : fuzz::rule_groups()) {
    const fuzz::Options options{.elements = 100, .groups = {std::string(group.name)}};
    std::set<const fuzz::Rule*> seen{nullptr};
    for (uint64_t seed = 0; seed < 300 && seen.size() <= group.rules.size(); ++seed)
      for (const fuzz::Statement& statement : fuzz::generate(seed, options).statements) seen.insert(statement.rule);
    for (const fuzz::Rule& rule : group.rules) {
      CAPTURE(std::string(rule.text));
      CHECK(seen.contains(&rule));
    }
  }
}

TEST_CASE("a planted fault is found, and shrunk to its statement") {
  const DeviceScope interp("interp");
  const fuzz::Rule faulty{"a*", fuzz::Rounding::none, "full([3], is_tracing(), f32)"};
  fuzz::Program program = fuzz::generate(3, {.elements = 100, .groups = {"elementwise"}});
  program.use = fuzz::Use::plain;
  const auto fails = [](const fuzz::Program& p) {
    return fuzz::run_script(fuzz::script_of(p).value_or("")).has_value();
  };
  REQUIRE(!fails(program));

  const int last = static_cast<int>(program.statements.size()) - 1;
  program.statements.push_back({&faulty, std::string(faulty.text), {last}});
  program.outputs.push_back(last + 1);
  REQUIRE(fails(program));
  const fuzz::Program smallest = fuzz::shrink(program, fails);
  REQUIRE(smallest.statements.size() == 2);
  CHECK(smallest.statements[1].rule == &faulty);
}

TEST_CASE("a wrong gradient is found by finite differences") {
  const DeviceScope interp("interp");
  const fuzz::Rule faulty{"f*", fuzz::Rounding::sums, "$a * stop_gradient($a)"};
  const fuzz::Statement input = fuzz::simple_input({f64, {{{3}, {4}}}}, fuzz::Use::gradient, 1);
  const fuzz::Program program{fuzz::Use::gradient, {input, {&faulty, std::string(faulty.text), {0}}}, {1}};
  CHECK_THAT(fuzz::run_script(fuzz::script_of(program).value_or("")).value_or(""), mentions("assert_close(slope"));
}

}  // namespace tfc::test
