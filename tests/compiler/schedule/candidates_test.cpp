// Every candidate schedule must be right, since which one wins depends on the shape and the machine. These tests force
// the candidates that small inputs would not choose, and check some of the choices and estimates.

#include <fmt/core.h>

#include <regex>
#include <set>

#include "compiler/ir/text.h"
#include "compiler/schedule/estimate.h"
#include "runtime/profile/counters.h"
#include "tests/compiler/schedule/work.h"
#include "tfc/export.h"
#include "tfc/nn.h"

namespace tfc::test {
namespace {

bool has_gpu_schedules() { return !on(Device::Kind::cpu); }

Tensors centred_with_column_sums(const Tensors& in) {
  const Tensor centred = in[0] - mean(in[0], {.axis = 1, .keepdims = true});
  return {centred, sum(centred * in[0], {.axis = 0})};
}

/// The kernels of a function, compiled for a target that need not be present.
std::vector<ir::Kernel> kernels_for(const std::string& target, const Program& program, const std::vector<Spec>& specs) {
  const std::string text = emit({"f", specs, program}, "kernel", {.target = target});
  std::vector<ir::Kernel> kernels;
  for (size_t first = text.find("kernel version"); first != std::string::npos;) {
    const size_t next = text.find("kernel version", first + 1);
    kernels.push_back(ir::parse_kernel(text.substr(first, next - first)));
    first = next;
  }
  return kernels;
}

}  // namespace

TEST_CASE("narrow rows go through group memory in whole vectors") {
  ON_COMPILED_DEVICES();
  if (!has_gpu_schedules()) return;
  const ScheduleRule rule("staged=1");
  for (const int columns : {10, 33}) {
    CAPTURE(columns);
    const Tensor x = scrambled({301, columns});
    check_one_pass([](const Tensors& in) { return Tensors{softmax(in[0])}; }, {x}, "row reduction: *, staged");
    check_one_pass([](const Tensors& in) { return Tensors{cumsum(in[0], {.axis = 1})}; }, {x},
                   "scan: a thread a row, staged");
  }
}

TEST_CASE("a scan down a few long columns goes in chunks") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule(has_gpu_schedules() ? fmt::format("chunk_scan groups={}", 16 * target().processors)
                                              : "chunk_scan");
  const auto program = [](const Tensors& in) { return Tensors{cumsum(in[0], {.axis = 0})}; };
  for (const int columns : {3, 37}) {
    CAPTURE(columns);
    const Work work = run_checked(program, {(scrambled({1003, columns}) * 100).astype(i64)});
    CHECK_SCHEDULES(work, "scan: totals of chunks", "scan: chunks of rows side by side");
    CHECK(work.launches == 2);
  }
}

TEST_CASE("a transpose's tile spans a short side whole") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) { return Tensors{in[0].T() * 2}; };
  {
    const ScheduleRule rule("transpose rows=19, transpose");
    check_one_pass(program, {scrambled({701, 19})}, "transpose");
  }
  const ScheduleRule rule("transpose columns=19, transpose");
  check_one_pass(program, {scrambled({19, 701})}, "transpose");
}

TEST_CASE("a CPU's transpose is right with whole tiles along either side, both or neither") {
  const DeviceScope on_cpu("cpu");
  const ScheduleRule rule("transpose rows=32");
  const auto program = [](const Tensors& in) { return Tensors{in[0] + in[1].T()}; };
  for (const int rows : {7, 33, 64}) {
    for (const int columns : {17, 48, 71}) {
      CAPTURE(rows, columns);
      check_one_pass(program, {scrambled({rows, columns}), scrambled({columns, rows})}, "transpose");
    }
  }
}

TEST_CASE("a CPU's transpose loads its inner tiles without masks, and masks off no whole vector") {
  const auto program = [](const Tensors& in) { return Tensors{in[0] + in[1].T()}; };
  constexpr int lanes = 16;
  for (const auto& [rows, columns] : {std::pair(700, 700), {1999, 1999}, {30000, 33}}) {
    CAPTURE(rows, columns);
    const ir::Kernel kernel =
        kernels_for("cpu:x86-64-v4", program, {spec(f32, {rows, columns}), spec(f32, {columns, rows})}).at(0);
    const ir::Graph& body = kernel.body;
    int unmasked_loads = 0;
    std::set<ir::Value> masks;
    for (ir::Value v = 0; v < body.size(); ++v) {
      if (body[v].op != ir::Op::load) continue;
      const ir::Value mask = body[v].args[2];
      if (body.constant(mask)) ++unmasked_loads;
      masks.insert(mask);
    }
    // The copy takes a block of as many vectors as there are lanes, which would otherwise have a mask each.
    CHECK(unmasked_loads >= lanes);
    CHECK(masks.size() < lanes);
  }
}

TEST_CASE("work between two transposes needs neither") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) { return Tensors{(tanh(in[0].T()) * in[1].T()).T()}; };
  check_one_pass(program, {scrambled({259, 301}), scrambled({259, 301})}, "pointwise*");
  CHECK_THAT(emit({"f", {spec(f32, {259, 301}), spec(f32, {259, 301})}, program}, "fused"), !mentions("transpose"));
}

TEST_CASE("sums down the columns are right where the last tile overlaps the one before") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("columns row_unroll=4, columns");
  const auto program = [](const Tensors& in) { return Tensors{sum(in[0], {.axis = 0}), argmax(in[0], {.axis = 0})}; };
  for (const int columns : {17, 33, 100, 131}) {
    CAPTURE(columns);
    check_one_pass(program, {scrambled({203, columns})}, "*column reduction: *");
  }
}

TEST_CASE("a thread whose total is partial does not index with it") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("columns threads_per_row=16, columns");
  const auto program = [](const Tensors& in) {
    return Tensors{take_along_axis(in[0], argmax(in[0], {.axis = 0, .keepdims = true}), {.axis = 0})};
  };
  // Most threads of a column get no element, and keep an index that is out of range.
  CHECK_SCHEDULES(run_checked(program, {scrambled({9, 8})}), "column reduction: *");
}

TEST_CASE("only one group of a split row reads the elements after its last vector") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("rows threads_per_row=1 vector=4 unroll=2");
  const auto halved_until_small = [](const Tensors& in) {
    const auto is_large = [](const Tensors& now) { return any(now[0] > 1); };
    return while_loop(is_large, in, [](const Tensors& now) { return Tensors{now[0] >> 1}; });
  };
  const Work work = run_checked(halved_until_small, {(arange(69) % 17).astype(i32)});
  CHECK(work.launches == 5);
}

TEST_CASE("random candidates agree with the reference") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule(fmt::format("random {} one_pass", GENERATE(range(0, 6))));
  const auto standardised = [](const Tensors& in) {
    return Tensors{(in[0] - mean(in[0], {.axis = 0})) * rsqrt(var(in[0], {.axis = 0}))};
  };
  const auto differences = [](const Tensors& in) {
    return Tensors{cumsum(in[0][slice(1)] - in[0][slice(0, -1)], {.axis = 0})};
  };
  for (const Program& program : std::vector<Program>{centred_with_column_sums, standardised, differences})
    run_checked(program, {scrambled({131, 36})});
}

TEST_CASE("a row sum beside many column sums fits each GPU's group memory") {
  const auto program = [](const Tensors& in) {
    Tensors sums{sum(in[0], {.axis = 1})};
    for (int k = 1; k <= 30; ++k) sums.push_back(sum(in[0] * k + k, {.axis = 0}));
    return sums;
  };
  for (const char* target : {"cuda:sm_75", "cuda:sm_86", "cuda:sm_90"}) {
    CAPTURE(target);
    const std::vector<ir::Kernel> kernels = kernels_for(target, program, {spec(f32, {100000, 4096})});
    CHECK(kernels.size() < 10);
    for (const ir::Kernel& kernel : kernels) CHECK(kernel.group_bytes() <= compiler::parse_target(target).group_memory);
  }
}

TEST_CASE("a GPU's thread starts all its loads before it divides") {
  const ScheduleRule rule("pointwise vector=1 unroll=4");
  const Entry ratio{
      "f", {spec(f32, {1 << 20}), spec(f32, {1 << 20})}, [](const Tensors& in) { return Tensors{in[0] / in[1]}; }};
  const std::string kernel = emit(ratio, "kernel", {.target = "cuda"});
  const std::string source = emit(ratio, "cuda", {.target = "cuda"});
  REQUIRE_THAT(kernel, mentions("= load(") && mentions("= div("));
  REQUIRE_THAT(source, mentions("asm volatile") && mentions(" / "));
  CHECK(kernel.rfind("= load(") < kernel.find("= div("));
  CHECK(source.rfind("asm volatile") < source.find(" / "));
}

TEST_CASE("the length of a slice between bounds that data decide is a symbol") {
  const auto corner = [](const Tensors& in) { return Tensors{2 * in[0][{slice(), slice(in[1][0], in[1][1])}]}; };
  const std::string text = emit({"f", {spec(f32, {64, 64}), spec(i64, {2})}, corner}, "fused");
  // The size algebra can cancel a division by a symbol, but not by a longer expression.
  CHECK(std::regex_search(text, std::regex(R"(f32\[64, s\d+\] = slice)")));
}

TEST_CASE("a CPU's product packs an operand whose rows would share a set of the cache") {
  const auto product = [](const Tensors& in) { return Tensors{matmul(in[0], in[1])}; };
  const std::string text = explain({"f", {spec(f32, {32, 2048}), spec(f32, {2048, 2048})}, product});
  CHECK(text.find("packs_vectors=1") != std::string::npos);
}

TEST_CASE("a CPU adds narrow rows whole to a large table, and to copies of a small one") {
  const auto schedule_for = [](int64_t table_rows) {
    const auto add = [](const Tensors& in) { return Tensors{scatter(in[0], in[1], in[2], {.op = "add"})}; };
    return explain({"f", {spec(f32, {table_rows, 3}), spec(i64, {1'000'000}), spec(f32, {1'000'000, 3})}, add});
  };
  CHECK_THAT(schedule_for(500'000), mentions("ordered_scatter"));
  CHECK_THAT(schedule_for(100), mentions("private_scatter"));
}

TEST_CASE("a tabulate that stacks entries with shared work is one kernel") {
  const auto running_roots = [](const Tensors& in) {
    return Tensors{tabulate({in[0].size(0)}, [&](const Tensor& i) {
      Tensors entries{in[0][{i, 0}]};
      for (int k = 1; k < 32; ++k) entries.push_back(sqrt(entries.back() * entries.back() + in[0][{i, k}]));
      return stack(entries);
    })};
  };
  CHECK(run_checked(running_roots, {ones({1000, 32})}).launches == 1);
}

TEST_CASE("argmax carries its indices in 32 bits only where they fit") {
  const auto index_dtype = [](int64_t length) {
    const auto program = [](const Tensors& in) { return Tensors{argmax(in[0])}; };
    const std::string text = emit({"f", {spec(u8, {length})}, program}, "fused");
    // The index is the last result of the reduce.
    const size_t last_type = text.rfind(": ", text.find(") = reduce(")) + 2;
    return text.substr(last_type, 3);
  };
  CHECK(index_dtype(1000) == "i32");
  CHECK(index_dtype(int64_t{1} << 31) == "i64");
}

TEST_CASE("equal layers are scheduled and compiled once") {
  const auto kernels_of = [](int layers) {
    const auto model = jit([=](Tensor x, const Tensor& w) {
      for (int layer = 0; layer < layers; ++layer) x = softmax(matmul(x, w)) + x;
      return x;
    });
    const Tensor x = scrambled({24, 40}), w = scrambled({40, 40});
    const int64_t before = rt::live_counters.planned_kernels;
    model(x, w);
    return rt::live_counters.planned_kernels - before;
  };
  CHECK(kernels_of(30) == kernels_of(4));
}

TEST_CASE("an estimate names the resource that takes longest") {
  const compiler::TargetInfo h100 = compiler::parse_target("cuda:sm_90");
  const auto estimated = [&](const compiler::Usage& usage) { return compiler::estimate({&usage, 1}, h100); };
  const compiler::Usage copy{.groups = 65536, .threads = 256, .bytes = 1 << 29, .instructions = 20, .waits = 1};
  CHECK(estimated(copy).limit == std::string("memory"));
  CHECK(estimated(copy).seconds > copy.bytes / h100.machine.memory_rate);
  CHECK(estimated(copy).seconds < 1.2 * copy.bytes / h100.machine.memory_rate);

  compiler::Usage much_arithmetic = copy;
  much_arithmetic.instructions = 2000;
  CHECK(estimated(much_arithmetic).limit == std::string("arithmetic"));

  compiler::Usage one_group = copy;
  one_group.groups = 1;
  one_group.waits = 65536;
  CHECK(estimated(one_group).limit == std::string("latency"));
  CHECK(estimated(one_group).occupancy < 0.01);
  CHECK(to_string(compiler::parse_usage(to_string(one_group))) == to_string(one_group));
}

}  // namespace tfc::test
