// Reads what text.cpp prints. Nodes are added as they stand, with nothing folded, merged or moved.

#include <charconv>
#include <climits>
#include <unordered_map>

#include "compiler/ir/text.h"
#include "compiler/ir/verify.h"
#include "runtime/support/fail.h"
#include "runtime/support/text_reader.h"

namespace tfc::ir {
namespace {

/// Far above what the compiler makes. They keep a damaged text from exhausting memory or the stack.
constexpr int deepest_nesting = 512, most_rules = 1 << 20;

class Parser {
 public:
  Parser(std::string_view text, std::string_view subject, Graph& graph) : in(text, subject), graph_(graph) {
    in.expect(subject);
    in.expect("version");
    if (const int64_t version = in.integer(); version != text_version)
      in.refuse(fmt::format("it has version {}, but this tfc reads version {}", version, text_version));
  }

  TextReader in;

  int64_t setting(std::string_view name) {
    in.expect(name);
    return in.integer();
  }

  void read_rest() {
    while (in.accept("symbol")) {
      const auto id = static_cast<int>(graph_.symbols.size());
      if (!in.at_numbered('s') || in.numbered(INT_MAX) != id) in.refuse(fmt::format("expected s{}", id));
      const Range range{setting("from"), setting("to")};
      graph_.symbols.push_back({Size::symbol(id, range), no_value, setting("typical")});
    }
    while (in.accept("check")) graph_.checks.push_back({in.quoted(), in.location()});
    if (in.accept("rules")) graph_.rules.resize(in.count(most_rules), missing_rule);
    for (int place = 0; in.accept("text"); ++place)
      if (graph_.texts.intern(in.quoted()) != place) in.refuse("this text is there twice");
    read_region(0, 0);
    in.expect_end();
  }

 private:
  struct Definition {
    int name;
    Type type;
  };

  static Values missing_rule(Builder&, const Values&, const Values&, const Values&) {
    fail("a custom gradient is code, which a graph that was read from text does not have");
  }

  /// Items between commas, up to the closing character.
  void read_list(char closing, FunctionRef<void()> item) {
    if (in.accept(closing)) return;
    do {
      item();
    } while (in.accept(','));
    in.expect(closing);
  }

  void limit_nesting(int depth) const {
    if (depth > deepest_nesting) in.refuse(fmt::format("it nests more than {} deep", deepest_nesting));
  }

  Size read_atom(int depth) {
    if (in.at_numbered('s')) {
      const int id = in.numbered(INT_MAX);
      if (id >= std::ssize(graph_.symbols)) in.refuse(fmt::format("s{} is not declared", id));
      return graph_.symbols[id].size;
    }
    using enum Atom::Kind;
    for (const auto& [name, kind] : {std::pair{"div", div}, {"mod", mod}, {"min", min}, {"max", max}}) {
      if (!in.accept(name)) continue;
      in.expect('(');
      const Size a = read_size(depth + 1);
      in.expect(',');
      const Size b = read_size(depth + 1);
      in.expect(')');
      return Atom::make(kind, a, b);
    }
    return in.integer();
  }

  Size read_size(int depth) {
    limit_nesting(depth);
    std::vector<Product> products;
    for (bool subtracts = false;; subtracts = in.accept('-')) {
      uint64_t coefficient = subtracts ? -1 : 1;
      std::vector<AtomRef> atoms;
      do {
        const Size factor = read_atom(depth);
        if (factor.is_constant()) {
          coefficient *= factor.constant();
        } else {
          atoms.push_back(factor.products()[0].atoms[0]);
        }
      } while (in.accept('*'));
      products.push_back({static_cast<int64_t>(coefficient), std::move(atoms)});
      if (in.peek() != '-' && !in.accept('+')) return Size::sum(0, std::move(products));
    }
  }

  Sizes read_sizes() {
    Sizes sizes;
    if (in.accept('[')) read_list(']', [&] { sizes.push_back(read_size(0)); });
    return sizes;
  }

  int read_name() {
    in.expect('%');
    return in.count(INT_MAX);
  }

  Definition read_definition() {
    const int name = read_name();
    in.expect(':');
    const Type::Kind kind = in.accept('*') ? Type::Kind::buffer : Type::Kind::tensor;
    return {name, {in.dtype(), read_sizes(), kind}};
  }

  Values read_uses() {
    Values values;
    if (!in.accept('(')) return values;
    read_list(')', [&] {
      const int name = read_name();
      if (!values_.contains(name)) in.refuse(fmt::format("%{} is not defined", name));
      values.push_back(values_[name]);
    });
    return values;
  }

  Op read_op() {
    const std::string_view word = in.word();
    const std::optional<Op> op = parse_op(word);
    if (!op) in.refuse(fmt::format("there is no op '{}'", word));
    return *op;
  }

  int64_t read_attribute(DType dtype) {
    if (in.at_integer()) return in.integer();
    if (in.peek() != '"') return static_cast<int64_t>(read_op());
    const std::string text = in.quoted();
    // Narrower floats are printed as the shortest text for an f32, which must not be rounded twice.
    double wide = 0;
    float narrow = 0;
    const char *begin = text.data(), *end = begin + text.size();
    const auto [rest, error] = dtype == f64 ? std::from_chars(begin, end, wide) : std::from_chars(begin, end, narrow);
    if (error != std::errc() || rest != end) in.refuse(fmt::format("{} is no {}", quote(text), name_of(dtype)));
    return static_cast<int64_t>(from_double(dtype, dtype == f64 ? wide : narrow));
  }

  Value append(Node node, Values& list) {
    list.push_back(graph_.size());
    graph_.nodes.push_back(std::move(node));
    return list.back();
  }

  void define(int name, Value v) {
    if (!values_.emplace(name, v).second) in.refuse(fmt::format("%{} is defined twice", name));
  }

  void read_node(RegionId parent, int depth) {
    std::optional<Definition> own;
    std::vector<Definition> results;
    if (in.peek() == '%') own = read_definition();
    if (!own && in.accept('(')) read_list(')', [&] { results.push_back(read_definition()); });
    if (own || !results.empty()) in.expect('=');

    Node node{.op = read_op(), .type = own ? own->type : Type::nothing(), .args = read_uses(), .parent = parent};
    if (in.accept('<')) read_list('>', [&] { node.ints.push_back(read_attribute(node.type.dtype)); });
    node.sizes = read_sizes();
    node.results = static_cast<int>(results.size());
    if (in.accept('#')) node.label = in.count(INT_MAX);
    node.where = in.location();
    while (in.peek() == '{') {
      node.regions.push_back(static_cast<RegionId>(graph_.regions.size()));
      graph_.regions.push_back({kind_of_region(node.op), parent});
      read_region(node.regions.back(), depth + 1);
    }
    in.expect(';');

    Values& list = graph_.regions[parent].nodes;
    const Value v = append(node, list);
    if (own) define(own->name, v);
    graph_.note_definitions(v);
    for (int i = 0; i < node.results; ++i) {
      const Node result{.op = Op::result,
                        .type = results[i].type,
                        .args = {v},
                        .ints = {i},
                        .parent = parent,
                        .where = node.where,
                        .label = node.label};
      define(results[i].name, append(result, list));
    }
  }

  static Region::Kind kind_of_region(Op op) {
    using enum Region::Kind;
    switch (op) {
      case Op::cond: return branch;
      case Op::loop: return loop;
      case Op::foreach:
      case Op::map_rows: return member;
      default: return thread;
    }
  }

  void read_region(RegionId id, int depth) {
    limit_nesting(depth);
    Region& region = graph_.regions[id];
    in.expect('{');
    if (in.accept('|'))
      read_list('|', [&] {
        const Definition param = read_definition();
        define(param.name, append({.op = Op::param, .type = param.type, .parent = id}, region.params));
      });
    while (in.peek() != '}' && in.peek_word() != "yield") read_node(id, depth);
    if (in.accept("yield")) region.results = read_uses();
    in.expect('}');
  }

  Graph& graph_;
  std::unordered_map<int, Value> values_;
};

}  // namespace

Graph parse_graph(std::string_view text) {
  Graph graph;
  Parser(text, "graph", graph).read_rest();
  verify(graph);
  return graph;
}

Kernel parse_kernel(std::string_view text) {
  Kernel kernel;
  Parser parser(text, "kernel", kernel.body);
  for (const auto& [name, field] : {std::pair{"group", &kernel.group_size},
                                    {"subgroup", &kernel.subgroup_size},
                                    {"occupancy", &kernel.groups_per_processor}}) {
    parser.in.expect(name);
    *field = parser.in.count(INT_MAX);
  }
  kernel.is_disjoint = parser.in.accept("disjoint");
  if (parser.in.accept("name")) kernel.name = parser.in.quoted();
  parser.read_rest();
  verify(kernel);
  return kernel;
}

}  // namespace tfc::ir
