#include "compiler/transform/split_complex.h"

#include <algorithm>

#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/simplify.h"
#include "runtime/support/fail.h"

namespace tfc::ir {
namespace {

class ComplexSplitter final : public Rewriter {
 public:
  using Rewriter::Rewriter;

  void rewrite_program() {
    for (const Value param : source_.root().params) bind_parts(param, unpacked_param(source_.type(param)));
    Values results;
    inline_nodes(source_.root());
    for (const Value result : source_.root().results) results.push_back(packed(parts_of({result})));
    b_.graph().root().results = results;
  }

 private:
  bool is_split(Value old) const { return is_complex(source_.dtype(old)); }

  /// One new value for each real one, and two for each complex one.
  Values parts_of(const Values& old) const {
    Values parts;
    for (const Value v : old) {
      parts.push_back((*this)(v));
      if (is_split(v)) parts.push_back(imaginary_.at(v));
    }
    return parts;
  }

  std::vector<Type> part_types(const Values& old) const {
    std::vector<Type> types;
    for (const Value v : old) types.insert(types.end(), is_split(v) ? 2 : 1, part_type(source_.type(v)));
    return types;
  }

  Type part_type(const Type& old) const { return {real_of(old.dtype), (*this)(old.shape), old.kind}; }

  void bind_part(Value old, bool is_imaginary, Value part) {
    if (is_imaginary) {
      imaginary_[old] = part;
    } else {
      bind(old, part);
    }
  }
  void bind_parts(Value old, const Values& parts) { bind_parts(Values{old}, parts); }
  void bind_parts(const Values& old, const Values& parts) {
    for (auto next = parts.begin(); const Value v : old) {
      bind(v, *next++);
      if (is_split(v)) imaginary_[v] = *next++;
    }
  }

  Values unpacked_param(const Type& type) {
    if (type.dtype == c64) {
      const Value words = b_.param({u64, type.shape});
      const Value high = b_.apply(Op::shr, words, b_.integer(u64, 32));
      return {b_.bitcast(b_.cast(words, u32), f32), b_.bitcast(b_.cast(high, u32), f32)};
    }
    if (type.dtype != c128) return {b_.param(type)};
    const Value pairs = b_.param({f64, joined(type.shape, {2})});
    const auto part = [&](int which) { return b_.reshape(b_.slice(pairs, type.rank(), which, 1), type.shape); };
    return {part(0), part(1)};
  }

  Value packed(const Values& parts) {
    if (parts.size() == 1) return parts[0];
    if (b_.dtype(parts[0]) == f32) {
      // Packing before a reshape lets the kernel that makes the parts do it.
      const Node &real = b_.graph()[parts[0]], &imaginary = b_.graph()[parts[1]];
      if (real.op == Op::reshape && imaginary.op == Op::reshape &&
          b_.shape(real.args[0]) == b_.shape(imaginary.args[0]))
        return b_.reshape(packed({real.args[0], imaginary.args[0]}), real.type.shape);
      const auto word = [&](Value part) { return b_.cast(b_.bitcast(part, u32), u64); };
      const Value high = b_.apply(Op::shl, word(parts[1]), b_.integer(u64, 32));
      return b_.apply(Op::bit_or, word(parts[0]), high);
    }
    const Sizes column = joined(b_.shape(parts[0]), {1});
    return b_.concat({b_.reshape(parts[0], column), b_.reshape(parts[1], column)}, std::ssize(column) - 1);
  }

  void inline_nodes(const Region& region) { inline_region({.nodes = region.nodes}, {}); }

  void rewrite(Value old) override {
    const Node& node = source_[old];
    const bool touches_complex =
        std::ranges::any_of(joined(node.args, source_.outputs(old)), [&](Value v) { return is_split(v); });
    if (!node.regions.empty()) return rewrite_with_regions(old);
    if (!touches_complex) return copy(old);
    switch (node.op) {
      case Op::real_part: return bind(old, parts_of(node.args)[0]);
      case Op::imag_part: return bind(old, parts_of(node.args)[1]);
      case Op::make_complex: return bind_parts(old, {spread(node.args[0], old), spread(node.args[1], old)});
      case Op::constant:
        return bind_parts(old,
                          {b_.constant(real_of(node.type.dtype), node.ints[0]), b_.real(real_of(node.type.dtype), 0)});
      case Op::scatter:
      case Op::put:
      case Op::update:
        if (const auto how = static_cast<Atomic>(node.ints[2]); how != Atomic::add && how != Atomic::exchange)
          fail("complex numbers can be set or added to, but have no order or bits to combine");
        return repeat_for_each_part(old);
      default: return repeat_for_each_part(old);
    }
  }

  /// An operand of an elementwise op may be a scalar.
  Value spread(Value operand, Value op) { return b_.broadcast((*this)(operand), (*this)(source_.shape(op))); }

  /// Every other op on complex values is linear, or only moves them.
  void repeat_for_each_part(Value old) {
    const Values outputs = source_.outputs(old);
    for (const bool is_imaginary : {false, true}) {
      Node node = translate(old);
      node.type = part_type(source_.type(old));
      for (size_t i = 0; i < node.args.size(); ++i)
        if (const Value arg = source_[old].args[i]; is_imaginary && is_split(arg)) node.args[i] = imaginary_.at(arg);
      std::vector<Type> types;
      for (const Value result : source_.results(old)) types.push_back(part_type(source_.type(result)));
      const Values made = types.empty() ? Values{b_.add(std::move(node))} : b_.add(std::move(node), types);
      for (size_t i = 0; i < outputs.size(); ++i) bind_part(outputs[i], is_imaginary, made[i]);
    }
  }

  /// Operands, parameters and results correspond by their order, so each complex one becomes two neighbours.
  void rewrite_with_regions(Value old) {
    const Node& original = source_[old];
    if (original.op == Op::cond)
      for (const Size& symbol : original.sizes) renew_symbol(symbol);
    Node node = translate(old);
    node.args = parts_of(original.args);
    for (const RegionId id : original.regions) {
      const Region& region = source_.regions[id];
      b_.open(region.kind);
      Values params;
      for (const Type& type : part_types(region.params)) params.push_back(b_.param(type));
      bind_parts(region.params, params);
      inline_nodes(region);
      node.regions.push_back(b_.close(parts_of(region.results)));
    }
    const Values results = source_.results(old);
    if (original.op == Op::foreach) return add_foreach(old, std::move(node));
    if (original.op == Op::map_rows) node.ints = row_kinds(old);
    bind_parts(results, b_.add(std::move(node), part_types(results)));
  }

  std::vector<int64_t> row_kinds(Value old) const {
    const Node& node = source_[old];
    std::vector<int64_t> kinds{node.ints[0]};
    for (size_t next = 1; const Value v : joined(MapRowsOp(node).operands(), source_.results(old)))
      kinds.insert(kinds.end(), is_split(v) ? 2 : 1, node.ints[next++]);
    return kinds;
  }

  /// Here it is whole lists that correspond, so a complex one becomes a list of real parts and one of imaginary parts.
  void add_foreach(Value old, Node node) {
    const Node& original = source_[old];
    const size_t members = ForeachOp(original).members();
    node.args.clear();
    for (size_t first = 0; first < original.args.size(); first += members) {
      const Values list = part(original.args, first, members);
      node.args = joined(node.args, (*this)(list));
      if (is_split(list[0]))
        for (const Value member : list) node.args.push_back(imaginary_.at(member));
    }
    std::vector<std::pair<Value, bool>> sources;  // Of each new result: the old one, and whether it is imaginary.
    for (int next = 0; const Value given : source_.region_of(old).results) {
      const int count = source_.rank(given) == 0 ? 1 : static_cast<int>(members);
      for (int side = 0; side < (is_split(given) ? 2 : 1); ++side)
        for (int k = 0; k < count; ++k) sources.emplace_back(Graph::result(old, next + k), side == 1);
      next += count;
    }
    std::vector<Type> types;
    for (const auto& [result, is_imaginary] : sources) types.push_back(part_type(source_.type(result)));
    const Values made = b_.add(std::move(node), types);
    for (size_t i = 0; i < made.size(); ++i) bind_part(sources[i].first, sources[i].second, made[i]);
  }

  /// A complex value itself is bound to its real part.
  std::unordered_map<Value, Value> imaginary_;
};

}  // namespace

void split_complex(compiler::Program& program) {
  const Graph& graph = program.graph;
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return is_complex(node.type.dtype); })) return;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const DType dtype = graph.dtype(graph.root().params[i]);
    if (is_complex(dtype)) program.complex_inputs.push_back({i, dtype});
    if (dtype == c128) program.inputs[i].symbols.push_back(compiler::Input::no_symbol);
  }
  for (size_t i = 0; i < graph.root().results.size(); ++i)
    if (const DType dtype = graph.dtype(graph.root().results[i]); is_complex(dtype))
      program.complex_results.push_back({i, dtype});
  Graph split = with_tables_of(graph);
  Builder builder(split);
  ComplexSplitter(graph, builder).rewrite_program();
  program.graph = simplify(split);
}

}  // namespace tfc::ir
