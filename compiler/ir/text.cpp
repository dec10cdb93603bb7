// The printer. A node reads: results = op(operands) <ints> [sizes] #label @location, and then its regions.

#include "compiler/ir/text.h"

#include <algorithm>
#include <cmath>

#include "runtime/support/fail.h"
#include "runtime/support/text_reader.h"

namespace tfc::ir {
namespace {

void append_sizes(std::string& text, const Sizes& sizes) {
  text += '[';
  for (size_t i = 0; i < sizes.size(); ++i) text.append(i > 0 ? ", " : "") += to_string(sizes[i]);
  text += ']';
}

class Printer {
 public:
  Printer(const Graph& graph, PrintOptions options, std::string header)
      : graph_(graph), options_(options), numbers_(graph.size(), -1), text_(std::move(header)) {}

  void print_tables() {
    for (const Symbol& symbol : graph_.symbols)
      text_ += fmt::format("symbol {} from {} to {} typical {}\n", to_string(symbol.size), symbol.size.range().min,
                           symbol.size.range().max, symbol.typical);
    for (const rt::Check& check : graph_.checks) {
      text_ += "check " + quote(check.message);
      print_location(check.where);
      text_ += '\n';
    }
    if (!graph_.rules.empty()) text_ += fmt::format("rules {}\n", graph_.rules.size());
  }

  std::string print_body() {
    // Only labels and launches name texts.
    if (options_.locations || std::ranges::any_of(graph_.nodes, [](const Node& node) { return node.op == Op::launch; }))
      for (const std::string& text : graph_.texts.all()) text_ += "text " + quote(text) + '\n';
    print_region(graph_.root(), 0);
    text_ += '\n';
    return std::move(text_);
  }

 private:
  void print_use(Value v) {
    const bool is_defined = v >= 0 && v < graph_.size() && numbers_[v] >= 0;
    text_.append("%") += is_defined ? std::to_string(numbers_[v]) : "?";
  }

  void print_uses(const Values& values) {
    text_ += '(';
    for (size_t i = 0; i < values.size(); ++i) {
      if (i > 0) text_ += ", ";
      print_use(values[i]);
    }
    text_ += ')';
  }

  void print_definitions(const Values& values) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (i > 0) text_ += ", ";
      numbers_[values[i]] = options_.keeps_ids ? values[i] : next_number_++;
      print_use(values[i]);
      text_.append(": ") += to_string(graph_.type(values[i]));
    }
  }

  void print_location(Location where) {
    if (options_.locations && where) text_.append(" ") += location_text(where);
  }

  void print_ints(const Node& node) {
    if (node.ints.empty()) return;
    text_ += " <";
    const DType dtype = node.type.dtype;
    // A NaN is printed as its bits, since "nan" would lose its payload.
    if (node.op == Op::constant && is_float(dtype) && !std::isnan(to_double(dtype, node.ints[0]))) {
      text_ += quote(element_to_string(dtype, node.ints[0]));
    } else if (node.op == Op::reduce || node.op == Op::scan) {
      text_ += info(static_cast<Op>(node.ints[0])).name;
    } else {
      text_ += std::to_string(node.ints[0]);
    }
    for (size_t i = 1; i < node.ints.size(); ++i) text_.append(", ") += std::to_string(node.ints[i]);
    text_ += '>';
  }

  void print_node(Value v, size_t depth) {
    const Node& node = graph_[v];
    text_.append(2 * depth, ' ');
    if (node.results > 0) {
      text_ += '(';
      print_definitions(graph_.results(v));
      text_ += ") = ";
    } else if (node.type.kind != Type::Kind::none) {
      print_definitions({v});
      text_ += " = ";
    }
    text_ += info(node.op).name;
    if (!node.args.empty()) print_uses(node.args);
    print_ints(node);
    if (!node.sizes.empty()) {
      text_ += ' ';
      append_sizes(text_, node.sizes);
    }
    if (options_.locations && node.label >= 0) text_ += " #" + std::to_string(node.label);
    print_location(node.where);
    for (RegionId region : node.regions) {
      text_ += ' ';
      print_region(graph_.regions[region], depth);
    }
    text_ += ";\n";
  }

  void print_region(const Region& region, size_t depth) {
    text_ += '{';
    if (!region.params.empty()) {
      text_ += " |";
      print_definitions(region.params);
      text_ += '|';
    }
    text_ += '\n';
    for (Value v : region.nodes)
      if (graph_[v].op != Op::result) print_node(v, depth + 1);
    if (!region.results.empty()) {
      text_.append(2 * depth + 2, ' ') += "yield";
      print_uses(region.results);
      text_ += '\n';
    }
    text_.append(2 * depth, ' ') += '}';
  }

  const Graph& graph_;
  PrintOptions options_;
  std::vector<int> numbers_;
  int next_number_ = 0;
  std::string text_;
};

}  // namespace

std::string to_string(const Type& type) {
  if (type.kind == Type::Kind::none) return "none";
  std::string text = type.kind == Type::Kind::buffer ? "*" : "";
  text += name_of(type.dtype);
  if (type.rank() > 0) append_sizes(text, type.shape);
  return text;
}

std::string to_string(const Graph& graph, PrintOptions options) {
  Printer printer(graph, options, fmt::format("graph version {}\n", text_version));
  printer.print_tables();
  return printer.print_body();
}

std::string to_string(const Kernel& kernel, PrintOptions options) {
  std::string header = fmt::format("kernel version {} group {} subgroup {} occupancy {}\n", text_version,
                                   kernel.group_size, kernel.subgroup_size, kernel.groups_per_processor);
  if (kernel.is_disjoint) header += "disjoint\n";
  if (options.locations) header += "name " + quote(kernel.name) + '\n';
  return Printer(kernel.body, options, std::move(header)).print_body();
}

}  // namespace tfc::ir
