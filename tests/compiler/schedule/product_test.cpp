// Each family of products, at sizes that leave partial tiles. The operands are small whole numbers, so every order of
// summation gives the same bits.

#include <fmt/core.h>

#include "compiler/compile.h"
#include "frontend/export/traced_entry.h"
#include "tests/compiler/schedule/work.h"
#include "tfc/export.h"
#include "tfc/nn.h"
#include "tfc/random.h"

namespace tfc::test {
namespace {

/// From -2 to 2. Bytes are scaled to cover most of their range.
Tensor whole_numbers(const Shape& shape, DType dtype) {
  const Tensor numbers = floor(scrambled(shape) * 2 + 0.5);
  if (dtype == u8) return (numbers * 60 + 120).astype(dtype);
  if (dtype == i8) return (numbers * 60).astype(dtype);
  return numbers.astype(dtype);
}

/// Like `run_checked`, but the results must be equal. `interp` would take too long for all of a GPU's variants, so
/// their reference is the CPU, and only the CPU's is `interp`.
Work run_exactly(const Program& program, const Tensors& inputs) {
  const auto compiled = jit(program);
  Tensors results;
  const Work work = work_of([&] { results = compiled(inputs); });
  const char* reference = on(Device::Kind::cpu) ? "interp" : "cpu";
  const DeviceScope on_reference(reference);
  Tensors moved;
  for (const Tensor& x : inputs) moved.push_back(x.to(reference));
  const Tensors expected = jit(program)(moved);
  for (size_t i = 0; i < results.size(); ++i) CHECK_EQUAL(results[i].to(reference), expected[i]);
  return work;
}

bool has_schedule(const Work& work, const std::string& pattern) {
  return std::ranges::any_of(work.schedules, [&](const std::string& schedule) { return matches(schedule, pattern); });
}

Tensor transposed_if(bool transposes, const Tensor& x) { return transposes ? swapaxes(x, -1, -2) : x; }

}  // namespace

/// Runs the rest of the test on each GPU device, once for each kind of tensor core instruction. It defines `unit` as
/// "warp" or "warpgroup", and `family` as the name of that unit's schedules.
#define ON_TENSOR_CORES(family)                                              \
  ON_COMPILED_DEVICES();                                                     \
  if (on(Device::Kind::cpu)) return;                                         \
  const std::string unit = GENERATE(as<std::string>(), "warp", "warpgroup"); \
  const std::string family = unit + "_product";                              \
  CAPTURE(unit)

TEST_CASE("tensor cores sum the rows and columns of their result in the product's kernel") {
  ON_TENSOR_CORES(family);
  // Widths that give a thread 8 elements and 1, and a row that is shorter than a subgroup and one that is longer.
  const auto [width, dtype] = GENERATE(table<int, DType>({{72, bf16}, {131, bf16}, {200, i8}}));
  const int columns = GENERATE(64, 128);
  CAPTURE(width, columns);
  const auto program = [](const Tensors& in) {
    const Tensor y = maximum(matmul(in[0], in[1], {.dtype = is_float(in[0].dtype()) ? f32 : i32}), -3);
    return Tensors{sum(y, {.axis = 2}), argmax(y, {.axis = 2}), sum(y, {.axis = {0, 1}})};
  };
  const ScheduleRule rule(fmt::format("{} columns={}, one_pass", family, columns));
  const Work work = run_exactly(program, {whole_numbers({2, 150, 48}, dtype), whole_numbers({2, 48, width}, dtype)});
  CHECK(has_schedule(work, "row totals"));
  CHECK(has_schedule(work, "column totals"));
  CHECK(!has_schedule(work, "*reduction*"));
}

TEST_CASE("a linear layer's weight gets its gradient with no transpose") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) { return Tensors{grad(sum(linear(in[0], in[1]) * in[2]), in[1])}; };
  const Work work = run_checked(program, {scrambled({40, 70}), scrambled({130, 70}), scrambled({40, 130})});
  CHECK_SCHEDULES(work, "contraction: *");
}

TEST_CASE("a convolution of one pixel sums each channel over all its images, as batch norm does") {
  ON_TENSOR_CORES(family);
  const auto program = [](const Tensors& in) {
    const Tensor y = conv2d(sign(conv2d(in[0], in[2], {}, {.padding = 1})), in[1]).astype(f32);
    const Tensor centred = y - sum(y, {.axis = {0, 2, 3}, .keepdims = true});
    return Tensors{conv2d(sign(centred).astype(bf16), in[2], {}, {.padding = 1})};
  };
  const ScheduleRule rule(family + ", one_pass");
  const Work work = run_exactly(program, {whole_numbers({2, 64, 12, 12}, bf16), whole_numbers({64, 64, 1, 1}, bf16),
                                          whole_numbers({64, 64, 3, 3}, bf16)});
  CHECK(has_schedule(work, "column totals"));
}

TEST_CASE("a softmax of a product keeps all its reductions in one kernel of its own") {
  ON_COMPILED_DEVICES();
  const auto program = jit([](const Tensor& a, const Tensor& b) { return softmax(matmul(a, b)); });
  const Tensor a = whole_numbers({300, 64}, bf16), b = whole_numbers({64, 200}, bf16);
  CHECK(!has_schedule(work_of([&] { program(a, b); }), "row totals"));
}

TEST_CASE("a matrix that a loop multiplies by gets its gradient from one product") {
  ON_COMPILED_DEVICES();
  static constexpr int rounds = 5;
  const auto gradients = [](bool is_unrolled) -> Program {
    return [is_unrolled](const Tensors& in) {
      const auto round = [&](const Tensor& h) { return sin(matmul(h, in[1]) + matmul(h * h, in[2].T())) + in[2][0]; };
      if (is_unrolled) {
        Tensor h = in[0];
        for (int i = 0; i < rounds; ++i) h = round(h);
        return grad(sum(h), {in[1], in[2]});
      }
      Variable h = variable(in[0]);
      for_(rounds, [&](const Tensor&) { h.assign(round(h)); });
      return grad(sum(Tensor(h)), {in[1], in[2]});
    };
  };
  const Tensors inputs{scrambled({24, 96}), scrambled({96, 96}) / 16, scrambled({96, 96}) / 24};
  const Tensors expected = jit(gradients(true))(inputs);
  Tensors got;
  const Work work = work_of([&] { got = jit(gradients(false))(inputs); });
  for (size_t i = 0; i < got.size(); ++i) CHECK_CLOSE(got[i], expected[i], {1e-4, 1e-4});
  // Each round has two products forward, two that recompute them, and two for the cotangent of h. After the loop, each
  // matrix's gradient takes one.
  CHECK(work.launches_of("contraction: tiles*") == 6 * rounds + 2);
}

TEST_CASE("a product whose kernel comes out flawed loses to the next candidate") {
  const compiler::TargetInfo target = compiler::parse_target("cuda:sm_90");
  const Entry square = entry("square", [](const Tensor& a) { return matmul(a, a); }, {spec(bf16, {4096, 4096})});
  const detail::SizedTrace traced = detail::trace_entry(square, target, {}).parts.front().trace;
  const compiler::Facts facts = facts_for(traced.program, traced.symbols, 1 << 20);
  // Reports the first `flaws` attempts as flawed, as NVRTC does for a kernel that spills registers.
  const auto chosen_after = [&](int flaws) {
    const auto find_flaws = [&](const ir::SharedKernels& kernels) { return std::vector(kernels.size(), flaws-- > 0); };
    return to_string(compile_around_flaws(traced.program, facts, target, {}, find_flaws).choices.at(0)->chosen.config);
  };
  const compiler::Compiled plain = compile(traced.program, facts, target, {.keeps_alternatives = true});
  const auto& ranked = plain.choices.at(0)->alternatives;
  CHECK(chosen_after(0) == to_string(ranked.at(0).config));
  CHECK(chosen_after(1) == to_string(ranked.at(1).config));
}

TEST_CASE("a CPU takes a filter that is larger than its windows in the order in which it is stored") {
  const DeviceScope on_cpu("cpu");
  const auto program = [](const Tensors& in) { return Tensors{conv2d(in[0], in[1], {}, {.padding = 1})}; };
  run_checked(program, {whole_numbers({1, 24, 5, 5}, f32), whole_numbers({48, 24, 3, 3}, f32)});
  const auto layer = [](const Tensor& x, const Tensor& w) { return conv2d(x, w, {}, {.padding = 1}); };
  const Entry small = entry("small", layer, {spec(f32, {1, 24, 5, 5}), spec(f32, {48, 24, 3, 3})});
  CHECK_THAT(emit(small, "fused"), mentions("25, 24, 3, 3] = transpose"));
}

TEST_CASE("a CPU packs constant weights in the first call, for all later ones") {
  const DeviceScope on_cpu("cpu");
  const auto [dtype, result] = GENERATE(table<DType, DType>({{f32, f32}, {bf16, f32}, {f64, f64}, {i8, i32}}));
  const int depth = GENERATE(75, 4200);
  CAPTURE(name_of(dtype), depth);
  const auto layer = [sums = result](const Tensor& x, const Tensor& w) { return matmul(x, w.T(), {.dtype = sums}); };
  const ScheduleRule rule("cpu_product keeps_vectors=1");
  // The second weights may be allocated at the address of the first, and must still be packed anew.
  for (const int sign : {1, -1}) {
    const Tensor w = whole_numbers({83, depth}, dtype) * sign;
    const auto with_constant = jit([&](const Tensor& x) { return layer(x, w); });
    int64_t packings = 0;
    for (const int rows : {40, 40, 200}) {
      const Tensor x = whole_numbers({rows, depth}, dtype);
      Tensor got;
      packings += work_of([&] { got = with_constant(x); }).launches_of("packing*");
      CHECK_EQUAL(got, jit(layer)(x, w));
    }
    CHECK(packings == 1);
  }
}

TEST_CASE("weights that can change are packed at every call") {
  const DeviceScope on_cpu("cpu");
  const ScheduleRule rule("cpu_product keeps_vectors=1");
  constexpr int side = 64;
  std::vector<float> memory(size_t{side} * side);
  const Tensor borrowed = borrow(memory.data(), f32, {side, side});
  const Variable assigned = variable(zeros({side, side}));
  const auto layers = jit([&](const Tensor& x) { return matmul(x, borrowed) + matmul(x, assigned); });
  for (const int value : {1, 2}) {
    std::ranges::fill(memory, value);
    assigned.assign(full({side, side}, 10.0 * value));
    CHECK_EQUAL(layers(ones({24, side})), full({24, side}, 11.0 * value * side));
  }
}

TEST_CASE("a CPU's product agrees with interp in each layout and dtype") {
  const DeviceScope on_cpu("cpu");
  const auto [from, to] = GENERATE(table<DType, DType>({{f32, f32}, {f64, f64}, {bf16, f32}, {i8, i32}, {u8, i32}}));
  const auto [knobs, transposes_left, transposes_right] =
      GENERATE(table<std::string, bool, bool>({{"swaps=0 packs_broadcast=1 packs_vectors=1", true, true},
                                               {"swaps=0", false, false},
                                               {"swaps=1", false, true}}));
  CAPTURE(name_of(from), knobs);
  const ScheduleRule rule(knobs);
  const auto program = [to, transposes_left, transposes_right](const Tensors& in) {
    return Tensors{
        matmul(transposed_if(transposes_left, in[0]), transposed_if(transposes_right, in[1]), {.dtype = to})};
  };
  const Tensor a = transposed_if(transposes_left, whole_numbers({19, 263}, from));
  const Tensor b = transposed_if(transposes_right, whole_numbers({263, 37}, from));
  CHECK_SCHEDULES(run_checked(program, {a, b}),
                  from == i8 || from == u8 ? "contraction: *, by dot products of *" : "contraction: *");
}

TEST_CASE("tensor cores multiply each dtype in each layout") {
  ON_TENSOR_CORES(family);
  const auto [from, to] = GENERATE(table<DType, DType>({{bf16, f32}, {f16, f32}, {i8, i32}, {f32, f32}}));
  const auto [transposes_left, transposes_right] = GENERATE(table<bool, bool>({{false, false}, {true, true}}));
  CAPTURE(name_of(from), transposes_left);
  const ScheduleRule rule(family + " parts=1");
  const auto program = [to, transposes_left, transposes_right](const Tensors& in) {
    return Tensors{matmul(transposed_if(transposes_left, in[0]), transposed_if(transposes_right, in[1]),
                          {.allow_tf32 = true, .dtype = to})};
  };
  const Tensor a = transposed_if(transposes_left, whole_numbers({80, 144}, from));
  const Tensor b = transposed_if(transposes_right, whole_numbers({144, 112}, from));
  const Work work = run_exactly(program, {a, b});
  const std::string format = from == f32 ? "tf32" : std::string(name_of(from));
  CHECK(matches(work.schedules.back(), "contraction: tiles of *, by " + unit + "s on " + format));
  // Tensor cores take only halves in either layout. For any other dtype, one more launch transposes an operand.
  CHECK(work.launches == (is_half(from) ? 1 : 2));
}

TEST_CASE("tensor cores multiply unsigned bytes by signed ones") {
  ON_TENSOR_CORES(family);
  const ScheduleRule rule(family);
  const auto program = [](const Tensors& in) { return Tensors{matmul(in[0], transpose(in[1]), {.dtype = i32})}; };
  CHECK(has_schedule(run_exactly(program, {whole_numbers({40, 160}, u8), whole_numbers({72, 160}, i8)}), "* on u8*"));
}

TEST_CASE("tensor cores are right at each tile size, with several pipeline stages and several tiles") {
  ON_TENSOR_CORES(family);
  const auto [rows, columns] =
      GENERATE(table<int, int>({{64, 64}, {64, 256}, {128, 64}, {128, 128}, {128, 256}, {256, 64}, {256, 128}}));
  const std::string tile = fmt::format("{} rows={} columns={} parts=1", family, rows, columns);
  // Prefer a candidate with warpgroups that only run the epilogue, where the family has one.
  const int finishers = rows == columns ? 2 : 1;
  const ScheduleRule rule(fmt::format("{} finishers={}, {}", tile, finishers, tile));
  const auto program = [](const Tensors& in) { return Tensors{relu(matmul(in[0], in[1]) + in[2])}; };
  const Work work = run_exactly(program, {whole_numbers({3 * rows + 9, 200}, bf16),
                                          whole_numbers({200, columns + 8}, bf16), whole_numbers({columns + 8}, bf16)});
  CHECK_SCHEDULES(work, fmt::format("contraction: tiles of {} by {}, by {}s on bf16", rows, columns, unit));
}

TEST_CASE("odd sizes and unaligned operands are packed, or pass through registers") {
  ON_TENSOR_CORES(family);
  const bool packs = GENERATE(false, true);
  const ScheduleRule rule(family +
                          (packs ? " parts=1 packs_left=1 packs_right=1" : " parts=1 packs_left=0 packs_right=0"));
  const auto program = [](const Tensors& in) { return Tensors{matmul(in[0][{slice(), slice(1, none)}], in[1])}; };
  const Work work = run_exactly(program, {whole_numbers({67, 132}, f16), whole_numbers({131, 77}, f16)});
  CHECK(matches(work.schedules.back(), "*by " + unit + "s on f16"));
  CHECK(work.launches == (packs ? 3 : 1));
}

TEST_CASE("a batch may be transposed or broadcast") {
  ON_TENSOR_CORES(family);
  const ScheduleRule rule(family + " parts=1");
  const auto program = [](const Tensors& in) {
    return Tensors{matmul(swapaxes(in[0], 1, 2), swapaxes(in[1], -1, -2))};
  };
  const Work work = run_exactly(program, {whole_numbers({2, 70, 3, 40}, bf16), whole_numbers({3, 72, 40}, bf16)});
  CHECK_SCHEDULES(work, "*by " + unit + "s on bf16");
}

TEST_CASE("a small result of a long sum is split along the depth") {
  ON_COMPILED_DEVICES();
  const std::string family = GENERATE(as<std::string>(), "gpu_product", "warp_product", "warpgroup_product");
  if (on(Device::Kind::cpu) && family != "gpu_product") return;
  std::string rule_text;
  for (const int parts : {2, 3, 4, 8, 9, 18}) rule_text += family + " parts=" + std::to_string(parts) + ", ";
  const ScheduleRule rule(rule_text + family);
  const auto program = [](const Tensors& in) { return Tensors{matmul(transpose(in[0]), in[1], {.dtype = f32}) * 2}; };
  const Work work = run_exactly(program, {whole_numbers({4600, 24}, bf16), whole_numbers({4600, 40}, bf16)});
  CHECK_SCHEDULES(work, "contraction: *, depth in * parts", "contraction: sum of its parts");
}

TEST_CASE("several lanes share the many parts of one sum") {
  ON_COMPILED_DEVICES();
  if (on(Device::Kind::cpu)) return;
  const auto program = [](const Tensors& in) { return Tensors{matmul(transpose(in[0]), in[0]) + in[1]}; };
  const ScheduleRule rule("gpu_product rows=16 columns=16");
  const Work work = run_exactly(program, {whole_numbers({8960, 7}, f32), whole_numbers({7, 7}, f32)});
  CHECK_SCHEDULES(work, "contraction: *, depth in * parts", "contraction: sum of its parts");
}

TEST_CASE("a gated layer's two products share one kernel and their left operand") {
  ON_TENSOR_CORES(family);
  const ScheduleRule rule(family + " parts=1");
  const auto program = [](const Tensors& in) {
    const Tensor gate = matmul(in[0], in[1]);
    return Tensors{relu(gate) * matmul(in[0], in[2]), gate};
  };
  const Tensors inputs{whole_numbers({100, 72}, bf16), whole_numbers({72, 136}, bf16), -whole_numbers({72, 136}, bf16)};
  const Work work = run_exactly(program, inputs);
  CHECK_SCHEDULES(work, "contraction: tiles of * of two products, by " + unit + "s on bf16");
  const int64_t result_bytes = int64_t{100} * 136 * size_of(bf16);
  CHECK(work.bytes == bytes_of(inputs) + 2 * result_bytes);
}

TEST_CASE("weights of eight and four bits are widened on their way to the tensor cores") {
  ON_TENSOR_CORES(family);
  const ScheduleRule rule(family + " parts=1 packs_right=0");
  const auto of_bytes = [](const Tensors& in) { return Tensors{linear(in[0], in[1].astype(bf16) * 0.25)}; };
  const auto of_nibbles = [](const Tensors& in) {
    const Tensor pairs = stack({in[1] & 15, in[1] >> 4}, {.axis = -1});
    return Tensors{linear(in[0], reshape(pairs, {in[1].size(0), -1}).astype(bf16) - 8)};
  };
  const Tensor x = whole_numbers({16, 128}, bf16);
  CHECK(run_exactly(of_bytes, {x, whole_numbers({96, 128}, i8)}).launches == 1);
  CHECK(run_exactly(of_nibbles, {x, whole_numbers({96, 64}, u8)}).launches == 1);
}

TEST_CASE("a product of depth 0 is zeros") {
  ON_TENSOR_CORES(family);
  const ScheduleRule rule(family);
  const auto up_to_depth = jit([](const Tensor& a, const Tensor& b, const Tensor& depth) {
    return matmul(a[{slice(), slice(none, depth)}], b[slice(none, depth)]) + 1;
  });
  const Tensor a = whole_numbers({70, 64}, bf16), b = whole_numbers({64, 72}, bf16);
  CHECK_EQUAL(up_to_depth(a, b, array(int64_t{0})), ones({70, 72}, bf16));
  CHECK_EQUAL(up_to_depth(a, b, array(int64_t{64})), matmul(a, b) + 1);
}

TEST_CASE("a thread without tensor cores keeps eight by eight sums") {
  ON_COMPILED_DEVICES();
  if (on(Device::Kind::cpu)) return;
  const bool transposes = GENERATE(false, true);
  const ScheduleRule rule("gpu_product rows=128 columns=128 parts=1");
  const auto program = [transposes](const Tensors& in) {
    return Tensors{matmul(transposed_if(transposes, in[0]), transposed_if(transposes, in[1]))};
  };
  const Work work = run_exactly(program, {transposed_if(transposes, whole_numbers({131, 37}, f32)),
                                          transposed_if(transposes, whole_numbers({37, 140}, f32))});
  CHECK_SCHEDULES(work, "contraction: tiles of 128 by 128");
}

TEST_CASE("a convolution and its gradients store no window") {
  ON_COMPILED_DEVICES();
  const std::string family = GENERATE(as<std::string>(), "gpu_product", "warp_product", "warpgroup_product");
  if (on(Device::Kind::cpu) && family != "gpu_product") return;
  const auto [channels, stride] = GENERATE(table<int, int>({{16, 1}, {3, 2}}));
  CAPTURE(family, channels);
  const ScheduleRule rule(family);
  const auto program = [stride](const Tensors& in) {
    const Tensor y = conv2d(in[0], in[1], {}, {.stride = stride, .padding = 2});
    const Tensors gradients = grad(sum(y.astype(f32) * sign(stop_gradient(y))), in);
    return Tensors{y, gradients[0], gradients[1]};
  };
  const Tensors inputs{whole_numbers({2, channels, 11, 12}, f16), whole_numbers({8, channels, 5, 5}, f16)};
  const Work work = run_exactly(program, inputs);
  const int64_t window_bytes = 5 * 5 * bytes_of({inputs[0]}) / (int64_t{stride} * stride);
  for (size_t i = 0; i < work.schedules.size(); ++i)
    if (!matches(work.schedules[i], "contraction*")) CHECK(work.bytes_by_kernel[i] < window_bytes);
}

TEST_CASE("the layers between two convolutions keep their channels last") {
  ON_COMPILED_DEVICES();
  const auto network = [](int layers) -> Program {
    return [layers](const Tensors& in) {
      Tensor x = conv2d(in[0], in[1], {}, {.padding = 1});
      for (int i = 0; i < layers; ++i) x = conv2d(sign(x + 1), in[1], {}, {.padding = 1});
      return Tensors{conv2d(max_pool2d(sign(x), 3, {.stride = 2, .padding = 1}), in[1], {}, {.padding = 1})};
    };
  };
  const Tensors inputs{whole_numbers({2, 32, 24, 24}, f16), whole_numbers({32, 32, 3, 3}, f16)};
  const ScheduleRule rule("warpgroup_product parts=1");
  const Work shallow = run_exactly(network(1), inputs), deep = run_exactly(network(3), inputs);
  // A CPU also writes each image with its padding.
  CHECK(deep.launches - shallow.launches == (on(Device::Kind::cpu) ? 4 : 2));
}

TEST_CASE("a depthwise convolution is one stencil") {
  ON_COMPILED_DEVICES();
  const auto program = [](const Tensors& in) { return Tensors{conv2d(in[0], in[1], {}, {.padding = 1, .groups = 6})}; };
  CHECK_SCHEDULES(run_checked(program, {whole_numbers({2, 6, 17, 40}, f32), whole_numbers({6, 1, 3, 3}, f32)}),
                  "pointwise*");
}

}  // namespace tfc::test
