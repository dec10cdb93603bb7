// A graph for Graphviz: a box for each op, and a frame around each region.

#include "compiler/ir/op_views.h"
#include "compiler/ir/text.h"
#include "runtime/support/fail.h"

namespace tfc::ir {
namespace {

/// Only op names, types and numbers, so that nothing in it needs quoting.
std::string label_of(const Graph& graph, Value v) {
  const Node& node = graph[v];
  std::string label(info(node.op).name);
  if (node.op == Op::constant) label = element_to_string(node.type.dtype, node.ints[0]);
  if (node.op == Op::size) label = to_string(node.sizes[0]);
  if ((node.op == Op::reduce || node.op == Op::scan) && node.regions.empty())
    label.append(" ") += info(FoldOp(node).combiner()).name;
  for (Value value : graph.outputs(v)) label += "\\n" + to_string(graph.type(value));
  if (node.where) label += fmt::format("\\nline {}", node.where.line);
  return label;
}

struct DotWriter {
  const Graph& graph;
  std::string boxes{};
  std::string arrows{};  ///< Apart, since an arrow inside a frame would pull both its ends into it.

  void write_region(const Region& region) {
    for (Value v : region.params) boxes += fmt::format("  n{} [label=\"{}\", shape=ellipse];\n", v, label_of(graph, v));
    for (Value v : region.nodes) {
      if (graph[v].op == Op::result) continue;
      boxes += fmt::format("  n{} [label=\"{}\"];\n", v, label_of(graph, v));
      graph.for_each_use(v, [&](Value used) { arrows += fmt::format("  n{} -> n{};\n", graph.producer(used), v); });
      for (RegionId inner : graph[v].regions) {
        boxes += fmt::format("  subgraph cluster{} {{\n  label=\"{}\";\n", inner, info(graph[v].op).name);
        write_region(graph.regions[inner]);
        boxes += "  }\n";
        for (Value given : graph.regions[inner].results)
          arrows += fmt::format("  n{} -> n{} [style=dashed];\n", graph.producer(given), v);
      }
    }
  }
};

}  // namespace

std::string to_dot(const Graph& graph) {
  DotWriter writer{graph};
  writer.write_region(graph.root());
  const Values& results = graph.root().results;
  for (size_t i = 0; i < results.size(); ++i) {
    writer.boxes += fmt::format("  result{0} [label=\"result {0}\", shape=ellipse];\n", i);
    writer.arrows += fmt::format("  n{} -> result{};\n", graph.producer(results[i]), i);
  }
  return "digraph tfc {\n  node [shape=box];\n" + writer.boxes + writer.arrows + "}\n";
}

}  // namespace tfc::ir
