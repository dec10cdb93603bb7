#include "compiler/schedule/config.h"

#include <fmt/core.h>

#include <sstream>
#include "compiler/ir/op_views.h"

namespace tfc::compiler {

Problem::Problem(const Context& shared, const Cluster& scheduled, const TargetInfo& device)
    : context(shared), graph(shared.graph), target(device), cluster(scheduled), pattern(shared, scheduled) {
  for (ir::Value product : products_of(graph, cluster)) {
    const ir::ContractOp op(graph[product]);
    if (operands.empty()) operands.push_back(operand_layout(context, op.left(), true));
    operands.push_back(operand_layout(context, op.right(), false));
  }
  if (cluster.kind == Cluster::Kind::chain) chain.emplace(context, cluster.op());
}

std::string to_string(const Config& config) {
  std::string text = config.family->name;
  for (size_t i = 0; i < config.family->knobs.size(); ++i)
    text += fmt::format(" {}={}", config.family->knobs[i], config.values.at(i));
  return text;
}

bool matches(const Config& config, std::string_view pattern) {
  const std::string text = ' ' + to_string(config) + ' ';
  std::istringstream words{std::string(pattern)};
  for (std::string word; words >> word;)
    if (text.find(' ' + word + ' ') == std::string::npos) return false;
  return true;
}

std::vector<int> powers_of_two(int least, double most) {
  std::vector<int> all;
  for (int64_t value = least; static_cast<double>(value) <= most && value <= INT32_MAX; value *= 2)
    all.push_back(static_cast<int>(value));
  return all;
}

Launches one_launch(Launch launch) {
  Launches launches;
  launches.push_back(std::move(launch));
  return launches;
}

}  // namespace tfc::compiler
