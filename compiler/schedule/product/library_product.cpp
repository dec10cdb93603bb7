#include "compiler/schedule/product/library_product.h"

#include <algorithm>
#include <cmath>

#include "compiler/schedule/families.h"
#include "compiler/schedule/product/product.h"
#include "compiler/schedule/schedule.h"

namespace tfc::compiler {
namespace {

using namespace ir;

Configs library_candidates(const Problem& problem) {
  const DType dtype = problem.graph.dtype(problem.cluster.op());
  const auto is_matrix = [&](const OperandLayout& operand) {
    if (!operand.stored || problem.graph.dtype(operand.stored->source) != dtype) return false;
    const AffineView& view = operand.stored->view;
    const size_t batch = view.shape.size() - 2;
    return AffineView{head(view.shape, batch), head(view.strides, batch)}.coalesced().shape.size() <= 1;
  };
  const bool suits = problem.target.backend == TargetInfo::Backend::cuda && is_float(dtype) &&
                     problem.operands.size() == 2 && std::ranges::all_of(problem.operands, is_matrix);
  return suits ? Configs{{&library_product_family}} : Configs{};
}

/// The library is taken to have the right kernel for each shape, with tiles of at least 64 by 64.
Usages library_usage(const Problem& problem, const Config&) {
  const Graph& graph = problem.graph;
  const Machine& machine = problem.target.machine;
  const Value contract = problem.cluster.op();
  const ProductSizes sizes(graph, contract);
  const DType dtype = graph.dtype(contract);
  const auto number = [&](const Size& size) { return std::max(problem.pattern.number(size), 1.0); };
  const auto padded = [&](const Size& size, double unit) { return std::ceil(number(size) / unit) * unit; };
  const double flops = 2 * number(sizes.batch) * padded(sizes.m, 64) * padded(sizes.n, 64) * padded(sizes.k, 32);

  // A call keeps the host busy for longer than a launch, and no CUDA graph replays it.
  constexpr double waits_of_a_call = 24;
  constexpr double subgroups = 32;  // For each processor.
  constexpr double share_of_peak = 0.72, share_of_tensor_peak = 0.86, unaligned_slowdown = 3;
  Usage usage{.groups = machine.processors, .threads = 32 * subgroups, .last_waits = waits_of_a_call, .chains = 4};
  for (const Value matrix : {contract, problem.operands[0].stored->source, problem.operands[1].stored->source})
    usage.bytes += number(graph.type(matrix).numel()) * size_of(dtype);
  double flops_per_subgroup = flops / (machine.processors * subgroups);
  if (is_half(dtype) || matrix_fields(graph, contract, problem.target)) {
    const bool is_aligned =
        std::ranges::all_of(problem.operands, &OperandLayout::comes_in_chunks) && divides(16 / size_of(dtype), sizes.n);
    usage.matrix_flops =
        flops_per_subgroup * size_of(dtype) / 2 * (is_aligned ? 1 : unaligned_slowdown) / share_of_tensor_peak;
  } else {
    usage.instructions = flops_per_subgroup / (2 * 32 * share_of_peak);
  }
  if (problem.cluster.items.size() == 1) return {usage};
  const Cluster rest = after_product(problem.cluster);
  const std::vector<Candidate> ranked = rank_candidates(Problem(problem.context, rest, problem.target));
  return joined({usage}, ranked.at(0).usage);
}

}  // namespace

Cluster after_product(const Cluster& cluster) {
  Cluster rest = cluster;
  rest.kind = Cluster::Kind::pointwise;
  rest.items.erase(rest.items.begin());
  std::erase(rest.stores, cluster.op());
  const auto is_unread = [&](Value v) {
    return std::ranges::none_of(rest.items, [&](const Item& item) {
      return std::ranges::count(item.survey.reads, v, &Survey::Read::value) > 0;
    });
  };
  rest.reads.push_back(cluster.op());
  std::erase_if(rest.reads, is_unread);
  return rest;
}

/// It emits nothing, since the call is a step of the Plan.
const Family library_product_family{"library", {}, library_candidates, library_usage, nullptr};

}  // namespace tfc::compiler
