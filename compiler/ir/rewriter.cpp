#include "compiler/ir/rewriter.h"

#include "runtime/support/scoped_change.h"

namespace tfc::ir {

Value Rewriter::operator()(Value old) const {
  const auto found = values_.find(old);
  return found == values_.end() ? old : found->second;
}

Values Rewriter::operator()(const Values& old) const {
  Values values = old;
  for (Value& v : values) v = (*this)(v);
  return values;
}

Size Rewriter::operator()(const Size& old) const {
  if (const auto symbol = old.as_symbol()) {
    const auto found = symbols_.find(*symbol);
    return found == symbols_.end() ? old : found->second;
  }
  if (!old.any_symbol([&](int id) { return symbols_.contains(id); })) return old;
  return old.substitute([&](const Atom& symbol) {
    const auto found = symbols_.find(symbol.id);
    return found == symbols_.end() ? std::nullopt : std::optional(found->second);
  });
}

Sizes Rewriter::operator()(const Sizes& old) const {
  Sizes sizes = old;
  for (Size& size : sizes) size = (*this)(size);
  return sizes;
}

void Rewriter::bind(const Values& old, const Values& replacements) {
  for (size_t i = 0; i < old.size(); ++i) bind(old[i], replacements[i]);
}

Values Rewriter::inline_region(const Region& region, const Values& params) {
  bind(region.params, params);
  for (Value v : region.nodes) {
    if (source_[v].op == Op::result) continue;
    const CallSite at(source_[v].where, CallSite::Override{});
    const ScopedChange label(b_.label, source_[v].label), origin(b_.origin, source_[v].origin);
    rewrite(v);
  }
  return (*this)(region.results);
}

void Rewriter::rewrite_graph() {
  Values params;
  for (Value v : source_.root().params) params.push_back(b_.param((*this)(source_.type(v))));
  b_.graph().root().results = inline_region(source_.root(), params);
}

Node Rewriter::translate(Value old) const {
  const Node& node = source_[old];
  return {node.op, (*this)(node.type), (*this)(node.args), node.ints, (*this)(node.sizes), {}, node.results};
}

std::vector<Type> Rewriter::translate_types(const Values& old) const {
  std::vector<Type> types = source_.types(old);
  for (Type& type : types) type = (*this)(type);
  return types;
}

Size Rewriter::renew_symbol(const Size& old) {
  const int id = old.as_symbol().value_or(0);
  symbols_[id] = b_.new_symbol(old.range(), source_.symbols[id].typical);
  return symbols_[id];
}

void Rewriter::bind_to_result(const Size& old) {
  const int id = old.as_symbol().value_or(0);
  const Symbol symbol = source_.symbols[id];
  bind_symbol(id, b_.read_size((*this)(symbol.definition), old.range(), symbol.typical));
}

RegionId Rewriter::copy_region(RegionId old) {
  const Region& region = source_.regions[old];
  b_.open(region.kind);
  Values params;
  for (Value v : region.params) params.push_back(b_.param((*this)(source_.type(v))));
  return b_.close(inline_region(region, params));
}

void Rewriter::copy(Value old) {
  const Node& original = source_[old];
  if (original.op == Op::read_size) {
    const int id = original.sizes[0].as_symbol().value_or(0);
    const Symbol symbol = source_.symbols[id];
    const Value value = (*this)(original.args[0]);
    // A name for an unwieldy size stays a name. Were it written out, the sizes that use it would grow at each pass.
    const bool is_name = source_[original.args[0]].op == Op::size && !b_.graph().constant(value);
    return bind_symbol(id, is_name ? b_.name_size(value, symbol.size.range(), symbol.typical)
                                   : b_.read_size(value, symbol.size.range(), symbol.typical));
  }
  if (original.op == Op::cond)
    for (const Size& symbol : original.sizes) renew_symbol(symbol);
  Node node = translate(old);
  for (RegionId region : original.regions) node.regions.push_back(copy_region(region));
  if (original.results == 0) return bind(old, b_.add(std::move(node)));
  const Values results = source_.results(old);
  bind(results, b_.add(std::move(node), translate_types(results)));
}

Graph with_tables_of(const Graph& graph) {
  Graph copy{.level = graph.level,
             .symbols = graph.symbols,
             .checks = graph.checks,
             .texts = graph.texts,
             .rules = graph.rules,
             .origins = graph.origins};
  for (Symbol& symbol : copy.symbols) symbol.definition = no_value;
  return copy;
}

}  // namespace tfc::ir
