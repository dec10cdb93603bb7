// Chains: matrix products that are fused with the work between them, as in flash attention. See docs/products.md.

#include <fmt/core.h>

#include "tests/compiler/schedule/work.h"
#include "tfc/export.h"
#include "tfc/tfc.h"

namespace tfc::test {
namespace {

Tensor scores_of(const Tensors& in) { return matmul(in[0], swapaxes(in[1], -1, -2)); }

Tensors queries_keys_values(int rows, int columns, int depth = 24, DType dtype = f32) {
  return {scrambled({2, rows, depth}).astype(dtype), sin(scrambled({2, columns, depth}) * 9).astype(dtype),
          scrambled({2, columns, 16}).astype(dtype)};
}

Tensors causal_attention(const Tensors& in) { return {attention(in[0], in[1], in[2], {.causal = true, .scale = 1})}; }

Tensors attention_gradients(const Tensors& in) { return grad(sum(square(causal_attention(in)[0])), in); }

}  // namespace

TEST_CASE("attention is one launch that moves only its operands and its result") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("parts=1, chains");
  const auto [rows, columns] = GENERATE(table<int, int>({{70, 70}, {5, 131}, {67, 33}}));
  check_one_pass(causal_attention, queries_keys_values(rows, columns), "chain: *online*");
}

TEST_CASE("a transpose of a chain's result is part of its kernel") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("parts=1, chains");
  const auto program = [](const Tensors& in) { return Tensors{swapaxes(causal_attention(in)[0], 1, 2) * 2}; };
  check_one_pass(program, {scrambled({2, 3, 37, 8}), scrambled({2, 3, 37, 8}), scrambled({2, 3, 37, 16})}, "chain: *");
}

TEST_CASE("the gradient of attention stores no scores, and repeats bit for bit") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("parts=1, chains");
  const Tensors inputs = queries_keys_values(260, 260, 8);
  const Work work = run_checked(attention_gradients, inputs);
  CHECK(work.launches_of("chain: *") == 3);
  const int64_t score_bytes = int64_t{2} * 260 * 260 * size_of(f32);
  CHECK(work.bytes < 2 * score_bytes);  // Storing the scores would take a write and a read.
  const Tensors first = jit(attention_gradients)(inputs), second = jit(attention_gradients)(inputs);
  for (size_t i = 0; i < first.size(); ++i) CHECK_EQUAL(first[i], second[i]);
}

TEST_CASE("chains of halves run on both kinds of tensor cores") {
  ON_COMPILED_DEVICES();
  if (on(Device::Kind::cpu)) return;
  const std::string unit = GENERATE(as<std::string>(), "warp", "warpgroup");
  const DType half = GENERATE(f16, bf16);
  const ScheduleRule rule(unit + "_chain, chains");
  const Tensors inputs = queries_keys_values(70, 150, 80, half);
  Tensors wide, got;
  for (const Tensor& x : inputs) wide.push_back(x.astype(f32));
  const Work work = work_of([&] { got = jit(causal_attention)(inputs); });
  CHECK(work.launches_of(fmt::format("chain: *by {}s*", unit)) == 1);
  CHECK_CLOSE(got[0].astype(f32), causal_attention(wide)[0], {0, half == f16 ? 1e-3 : 8e-3});
}

TEST_CASE("one query against a long cache is split over the keys") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("chains");
  const Work work = run_checked(causal_attention, queries_keys_values(2, 6000));
  CHECK(work.launches_of("chain: sum of its parts") == 1);
}

TEST_CASE("a chain skips the columns that a mask on positions hides") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("chains");
  // The hidden values are NaN. Multiplying them by weights of 0 would give NaN, so a finite result shows that their
  // tiles were skipped.
  Tensors inputs = queries_keys_values(40, 700);
  inputs[2] = where(expand_dims(arange(700), 1) < 400, inputs[2], NAN);
  const int which = GENERATE(0, 1, 2, 3);
  const auto program = [&](const Tensors& in) {
    const Tensor i = expand_dims(arange(in[0].size(1)), 1), j = arange(in[1].size(1));
    // 90, but known only at run time.
    const Tensor length = (in[0][0][0][0] * 0).astype(i64) + 90;
    const Tensor masks[] = {j <= i, abs(i - j) < 9, j < length, (j < 30) | (floor_divide(j, 8) <= i - 20)};
    return matmul(softmax(where(masks[which], scores_of(in), -INFINITY)), in[2]);
  };
  CAPTURE(which);
  CHECK(all(isfinite(jit(program)(inputs))).item<bool>());
}

TEST_CASE("explain says why a large product is no part of a chain") {
  const auto program = [](const Tensor& x) { return matmul(sin(cumsum(scores_of({x, x}), {.axis = 1})), x); };
  CHECK_THAT(explain(entry("f", program, {spec(f32, {512, 16})})),
             mentions("no part of a chain: a chain of products cannot hold the scan"));
}

TEST_CASE("a matrix times a vector fuses with the norm before it and the gate after it") {
  ON_COMPILED_DEVICES();
  const ScheduleRule rule("one_pass");
  const auto program = [](const Tensors& in) {
    const Tensors halves = split(matmul(in[0], rms_norm(in[1])), 2);
    return Tensors{silu(halves[0]) * halves[1]};
  };
  check_one_pass(program, {scrambled({74, 200}), scrambled({200})}, "* reduction: *");
}

}  // namespace tfc::test
