// `interp` is the reference for all other devices, so here it is compared with literal values.

#include "compiler/interp/interp.h"

#include "compiler/ir/builder.h"
#include "compiler/ir/verify.h"
#include "tests/support/catch.h"

namespace tfc::test {
namespace {

using namespace ir;
using Numbers = std::vector<double>;

struct Interpreted {
  Graph graph;
  Builder b{graph};
  Value yes = b.truth(true);

  Value vector(const Numbers& numbers, DType dtype = i64) {
    Values parts;
    for (double number : numbers) parts.push_back(b.full({dtype, {1}}, number));
    return b.concat(parts, 0);
  }
  /// 0, 1, 2 and so on.
  Value matrix(int rows, int columns) { return b.reshape(b.iota({rows * columns}, 0), {rows, columns}); }
  Value number(int64_t value) { return b.integer(i64, value); }

  Numbers run(Value result, std::span<const rt::Argument> arguments = {}, std::vector<int64_t> symbols = {}) {
    graph.root().results = {result};
    verify(graph);
    const rt::Array array = interp::run(graph, arguments, std::move(symbols))[0];
    Numbers numbers;
    for (int64_t i = 0; i < array.numel(); ++i)
      numbers.push_back(to_double(array.dtype, read_element(array.dtype, array.data, i)));
    return numbers;
  }
};

TEST_CASE_METHOD(Interpreted, "interp takes strided arrays, numbers and symbols") {
  const Size n = b.new_symbol({0, 9}, 1);
  const Value x = b.param({u8, {n}}), factor = b.param({f32});
  rt::Array array = rt::Array::allocate(rt::driver_for(Device::Kind::interp), u8, {5});
  array.driver().upload(array.data, "\1\2\3\4\5", 5);
  // A view of the elements 5, 3 and 1.
  array = {array.storage, array.data + 4, u8, {3}, {-2}};
  const rt::Argument arguments[] = {{&array}, {nullptr, from_double(f64, 0.5)}};
  CHECK(run(b.apply(Op::mul, b.cast(x, f32), factor), arguments, {3}) == Numbers{2.5, 1.5, 0.5});
}

TEST_CASE_METHOD(Interpreted, "interp transposes, slices, pads, rolls and concatenates") {
  const Value x = matrix(2, 3);
  CHECK(run(b.transpose(b.reshape(matrix(2, 4), {2, 2, 2}), {1, 2, 0})) == Numbers{0, 4, 1, 5, 2, 6, 3, 7});
  CHECK(run(b.slice(x, 1, 2, 2, -2)) == Numbers{2, 0, 5, 3});
  CHECK(run(b.pad(vector({1, 2}), number(9), 0, 1, 5, 2)) == Numbers{9, 1, 9, 2, 9});
  CHECK(run(b.add({Op::roll, b.type(x), {x}, {1}, {1}})) == Numbers{2, 0, 1, 5, 3, 4});
  CHECK(run(b.concat({x, b.iota({2, 1}, 0)}, 1)) == Numbers{0, 1, 2, 0, 3, 4, 5, 1});
  CHECK(run(b.slice(x, 0, 0, 0)).empty());
}

TEST_CASE_METHOD(Interpreted, "interp's gather and scatter follow their rule for indices out of range") {
  const Value x = matrix(3, 2), index = vector({-1, 7, 2}), updates = vector({1, 0, 5});
  const int64_t check = b.new_check("index {} of {}");
  CHECK(run(b.gather(x, {index}, yes, Bounds::drop)) == Numbers{4, 5, 0, 0, 4, 5});
  CHECK(run(b.gather(x, {index, number(1)}, vector({1, 0, 0}, bool_), Bounds::error, check)) == Numbers{5, 0, 0});
  const auto scattered = [&](Atomic how, Bounds bounds) {
    return run(b.scatter(vector({10, 20, 30}), updates, {index}, yes, how, false, bounds, check));
  };
  CHECK(scattered(Atomic::exchange, Bounds::drop) == Numbers{10, 20, 5});
  CHECK(scattered(Atomic::add, Bounds::error_unless_zero) == Numbers{10, 20, 36});
  CHECK_THROWS_WITH(run(b.gather(x, {number(-4)}, yes, Bounds::error, check)), mentions("index -4 of 3"));
}

TEST_CASE_METHOD(Interpreted, "interp's checks raise at the first failure") {
  const int64_t check = b.new_check("got {} and {}");
  SECTION("check") {
    b.add({Op::check, Type::nothing(), {vector({1, 0, 0}, bool_), vector({4, 5, 6}), number(8)}, {check}});
  }
  SECTION("guard") { b.add({Op::guard, {bool_, {3}}, {yes, vector({-1, 0, 0}, i32), vector({4, 5, 6}), number(8)}}); }
  CHECK_THROWS_WITH(run(yes), mentions("got 5 and 8"));
}

TEST_CASE_METHOD(Interpreted, "interp rounds sums once") {
  const Value x = vector({0x1p24, 1, 1}, f32);
  CHECK(run(b.reduce(Op::add, x)) == Numbers{0x1p24 + 2});
  CHECK(run(b.scan(Op::add, x)) == Numbers{0x1p24, 0x1p24, 0x1p24 + 2});
  CHECK(run(b.contract(b.reshape(x, {1, 3}), b.full({f32, {3, 1}}, 1))) == Numbers{0x1p24 + 2});
  CHECK(run(b.contract(b.reshape(matrix(2, 2), {2, 1, 2}), b.reshape(matrix(4, 2), {2, 2, 2}))) ==
        Numbers{2, 3, 26, 31});
}

TEST_CASE_METHOD(Interpreted, "interp reduces over ranges, and scans with a combiner region") {
  const Node ranged{Op::reduce, {}, {matrix(2, 3), number(0), number(1), vector({3, 1})}, {static_cast<int>(Op::add)}};
  CHECK(run(b.add(ranged, {{i64, {2}}})[0]) == Numbers{3, 0});
  b.open(Region::Kind::thread);
  const Value earlier = b.param({i64}), later = b.param({i64});
  const RegionId last_set = b.close({b.select(b.cast(later, bool_), later, earlier)});
  const Node scan{Op::scan, {}, {vector({3, 0, 5, 0}), number(0)}, {static_cast<int>(Op::param)}, {}, {last_set}};
  CHECK(run(b.add(scan, {{i64, {4}}})[0]) == Numbers{3, 3, 5, 5});
}

TEST_CASE_METHOD(Interpreted, "interp runs loops inside a tabulate") {
  const Value x = vector({1, 2});
  b.open(Region::Kind::thread);
  const Value i = b.param({i64});
  const RegionId body = b.close(b.repeat(i, {x}, [&](Value, const Values& carries) {
    return Values{b.apply(Op::add, b.apply(Op::mul, carries[0], x), x)};
  }));
  CHECK(run(b.add({Op::tabulate, {}, {}, {}, {3}, {body}}, {{i64, {3, 2}}})[0]) == Numbers{1, 2, 2, 6, 3, 14});
}

TEST_CASE_METHOD(Interpreted, "interp takes sizes from data, and from the members of a foreach") {
  CHECK(run(b.iota({b.read_size(b.reduce(Op::max, vector({1, 3})), {0, 9}, 1)}, 0)) == Numbers{0, 1, 2});
  const Values members{vector({1, 2}), vector({3, 4, 5})};
  const Size length = b.new_symbol({0, 9}, 1);
  b.open(Region::Kind::member);
  const Value member = b.param({i64, {length}}), place = b.param({i64});
  const RegionId body = b.close({b.apply(Op::add, member, place), b.reduce(Op::add, member)});
  const Values results = b.add({Op::foreach, {}, members, {2}, {length}, {body}}, {{i64, {2}}, {i64, {3}}, {i64, {2}}});
  CHECK(run(b.concat(results, 0)) == Numbers{1, 2, 4, 5, 6, 3, 12});
}

}  // namespace
}  // namespace tfc::test
