// The fuzzer drops statements that fail, so these make sure that it still tries everything, and can see a fault.

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tests/support/test.h"
#include "tools/fuzz/program.h"

namespace tfc::test {

TEST_CASE("every rule makes it into some program") {
  for (const fuzz::RuleGroup& group : fuzz::rule_groups()) {
    const fuzz::Options options{.elements = 100, .groups = {std::string(group.name)}};
    std::set<const fuzz::Rule*> seen{nullptr};
    for (uint64_t seed = 0; seed < 300 && seen.size() <= group.rules.size(); ++seed)
      for (const fuzz::Statement& statement : fuzz::generate(seed, options).program.statements)
        seen.insert(statement.rule);
    for (const fuzz::Rule& rule : group.rules) {
      CAPTURE(std::string(rule.text));
      CHECK(seen.contains(&rule));
    }
  }
}

TEST_CASE("long programs use every rule of their own, and most use a computed value twice") {
  std::set<const fuzz::Rule*> seen;
  int with_shared_values = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    const fuzz::Program program = fuzz::generate(seed, {.elements = 100, .is_long = true}).program;
    int length = 0;
    std::vector<int> users(program.statements.size());
    for (const fuzz::Statement& statement : program.statements) {
      seen.insert(statement.rule);
      length += statement.rule != nullptr;
      for (const int operand : std::set<int>(statement.operands.begin(), statement.operands.end()))
        users[operand] += program.statements[operand].rule != nullptr;
    }
    CHECK(length >= 10);
    CHECK(length <= 40);
    with_shared_values += std::ranges::max(users) > 1;
  }
  CHECK(with_shared_values >= 95);
  for (const fuzz::RuleGroup& group : fuzz::long_rule_groups()) {
    for (const fuzz::Rule& rule : group.rules) {
      CAPTURE(std::string(rule.text));
      CHECK(seen.contains(&rule));
    }
  }
}

namespace {

/// The error of a long program that applies one rule to an input, or "".
std::string failure_of_long_program(const fuzz::Rule& rule) {
  const DeviceScope interp("interp");
  fuzz::Program program{.outputs = {1}, .is_long = true};
  const fuzz::Statement input = fuzz::simple_input({f32, {{{100}, {101}}}}, program, 1);
  program.statements = {input, {&rule, std::string(rule.text), {0}}};
  const std::optional<std::string> script = fuzz::script_of(program);
  if (!script) return "the rule was refused";
  return fuzz::run_script(*script).value_or("");
}

}  // namespace

TEST_CASE("a long program's inputs show one rounding, and a false invariant fails even where interp agrees") {
  using fuzz::Rounding::none;
  CHECK(failure_of_long_program({"f*", none, "$a * 4 / 4 == $a", fuzz::Rule::invariant, 0}).empty());
  CHECK_THAT(failure_of_long_program({"f*", none, "$a * 3 / 3 == $a", fuzz::Rule::invariant, 0}),
             mentions("the invariant v1 is false"));
}

TEST_CASE("a long program allows a statement a few roundings, and no more") {
  using fuzz::Rounding::sums;
  CHECK(failure_of_long_program({"f*", sums, "$a + (2e-7 if is_tracing() else 0)", fuzz::Rule::unlimited, 1}).empty());
  CHECK_THAT(failure_of_long_program({"f*", sums, "$a + (2e-6 if is_tracing() else 0)", fuzz::Rule::unlimited, 1}),
             mentions("elements differ"));
}

TEST_CASE("a planted fault is found, and shrunk to its statement") {
  const DeviceScope interp("interp");
  const fuzz::Rule faulty{"a*", fuzz::Rounding::none, "full([3], is_tracing(), f32)"};
  fuzz::Program program = fuzz::generate(3, {.elements = 100, .groups = {"elementwise"}}).program;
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
  const fuzz::Statement input = fuzz::simple_input({f64, {{{3}, {4}}}}, {fuzz::Use::gradient}, 1);
  const fuzz::Program program{fuzz::Use::gradient, {input, {&faulty, std::string(faulty.text), {0}}}, {1}};
  CHECK_THAT(fuzz::run_script(fuzz::script_of(program).value_or("")).value_or(""), mentions("assert_close(slope"));
}

}  // namespace tfc::test
