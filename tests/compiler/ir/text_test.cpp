#include "compiler/ir/text.h"

#include "tests/compiler/kernels.h"
#include "tests/support/catch.h"

namespace tfc::test {
namespace {

using namespace ir;

Graph varied_graph() {
  Graph graph;
  Builder b(graph);
  const CallSite at({"a \"quoted\"\nname.tfc", 3, 5, 4, 9});
  const Size n = b.new_symbol({0, Range::highest}, 100);
  const Value x = b.param({f32, {n, 3}}), index = b.param({i32, {n * n * 2 - min(n, 5) - 1}});
  b.label = graph.texts.intern("block");
  const Value picked = b.gather(x, {index}, b.truth(true), Bounds::error, b.new_check("index {} of {}"));
  const Size count = b.read_size(b.reduce(Op::max, index), {0, 1000}, 10);
  const Value sliced = b.slice(picked, 0, mod(n, 7), floor_div(count + 1, 2), -2);
  graph.root().results = b.repeat(b.size(n), {sliced}, [&](Value round, const Values& carries) {
    const auto grown = [&] { return Values{b.apply(Op::mul, carries[0], b.real(f32, 0.1))}; };
    return b.cond(b.apply(Op::lt, round, b.integer(i64, -4)), grown, [&] { return carries; });
  });
  return graph;
}

TEST_CASE("a graph's text reads back") {
  for (bool locations : {true, false}) {
    const std::string text = to_string(varied_graph(), {locations});
    CHECK(to_string(parse_graph(text), {locations}) == text);
    CHECK((text.find("name.tfc") != std::string::npos) == locations);
  }
}

TEST_CASE("a kernel's text reads back, and computes the same") {
  for (int seed = 0; seed < 5; ++seed) {
    KernelBuilder b(20, 8);
    build_random_kernel(b, 2, seed);
    b.kernel.is_disjoint = seed % 2 == 1;
    const std::string text = to_string(b.kernel);
    const Columns want = b.run_on_sim(2);
    b.kernel = parse_kernel(text);
    CHECK(to_string(b.kernel) == text);
    CHECK(difference(b.run_on_sim(2), want) == "");
  }
}

TEST_CASE("constants keep their bits") {
  for (DType dtype : all_dtypes) {
    for (Bits bits : joined(awkward_values(dtype), {normalize(dtype, ~Bits{2})})) {
      Graph graph;
      graph.root().results = {Builder(graph).constant(dtype, bits)};
      CHECK(parse_graph(to_string(graph)).constant(0) == bits);
    }
  }
}

TEST_CASE("a kernel's text without locations, which is its cache key, has its code but no name or line") {
  const auto key = [](const char* name, int line, int group_size, int64_t offset) {
    KernelBuilder b(group_size, 8);
    const CallSite at({name, line});
    b.kernel.name = name;
    b.label = b.graph().texts.intern(name);
    b.store(b.buffer(Column::zeros(i32, 1)), b.number(0), {b.global_id()}, {.offset = offset});
    return to_string(b.kernel, {.locations = false});
  };
  CHECK(key("a", 1, 8, 0) == key("b", 2, 8, 0));
  CHECK(key("a", 1, 8, 0) != key("a", 1, 16, 0));
  CHECK(key("a", 1, 8, 0) != key("a", 1, 8, 1));
}

TEST_CASE("a damaged text is refused") {
  CHECK_THROWS_WITH(parse_graph("graph version 99 {}"), mentions("version 99"));
  CHECK_THROWS_WITH(parse_graph("graph version 1 {\n%0: f32 = frob;}"), mentions("line 2: there is no op 'frob'"));
  CHECK_THROWS_WITH(parse_graph("graph version 1 { yield(%3) }"), mentions("%3 is not defined"));
  CHECK_THROWS_WITH(parse_graph("graph version 1 { |%0: f32[s2]| }"), mentions("s2 is not declared"));
  CHECK_THROWS_WITH(parse_graph(R"(graph version 1 check "" @"a\00b" {})"), mentions("holds a zero byte"));
  std::string deep = "graph version 1 {";
  for (int i = 0; i < 100000; ++i) deep += "cond {";
  CHECK_THROWS_WITH(parse_graph(deep), mentions("nests more than"));
}

TEST_CASE("a text with any one character changed is read or refused") {
  const std::string text = to_string(varied_graph(), {.locations = false});
  int refused = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    for (char replacement : {' ', '1'}) {
      try {
        parse_graph(std::string(text).replace(i, 1, 1, replacement));
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  CHECK(refused > std::ssize(text));
}

TEST_CASE("a Graphviz drawing has the ops, their regions and none of the user's text") {
  const std::string dot = to_dot(varied_graph());
  CHECK_THAT(dot, mentions("reduce max\\ni32") && mentions("subgraph cluster") && mentions("-> result0;"));
  CHECK_THAT(dot, !mentions("quoted"));
}

}  // namespace
}  // namespace tfc::test
