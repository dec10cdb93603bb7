#include "compiler/transform/protect_variables.h"

#include <unordered_set>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "compiler/transform/guard_reads.h"

namespace tfc::compiler {
namespace {

using namespace ir;

class Protector final : public Rewriter {
 public:
  Protector(const Specialised& program, Builder& builder) : Rewriter(program.graph, builder), program_(program) {}

  void run() {
    std::vector<size_t> overwritten;
    for (size_t i = 0; i < program_.parameters.size(); ++i) {
      if (program_.parameters[i].new_value < 0 || changes_shape(program_, i)) continue;
      const Value old = source_.root().params[i], next = source_.root().results[program_.parameters[i].new_value];
      if (!claim_updates(old, next) && !claim_member(old, next)) overwritten.push_back(i);
    }
    rewrite_graph();
    if (overwritten.empty()) return;
    const Value is_healthy = healthy();
    for (size_t i : overwritten) {
      Value& next = b_.graph().root().results[program_.parameters[i].new_value];
      const CallSite at(b_.graph()[next].where, CallSite::Override{});
      b_.label = b_.graph()[next].label;
      next = b_.select(is_healthy, next, (*this)(as_read(i)));
    }
  }

 private:
  Value healthy() { return b_.add({.op = Op::healthy, .type = {bool_}}); }

  /// The parameter as the program reads it: through its `strided` view, if it has one.
  Value as_read(size_t parameter) const {
    const Value raw = source_.root().params[parameter];
    if (program_.parameters[parameter].is_plain) return raw;
    for (Value v : source_.root().nodes)
      if (source_[v].op == Op::strided && source_[v].args[0] == raw) return v;
    return raw;
  }

  /// Whether `next` comes from `old` by scatters and launches alone, which it then records. Skipping those when a check
  /// has failed is cheaper than a select over the whole variable.
  bool claim_updates(Value old, Value next) {
    Values updates;
    for (next = storage_of(source_, next); next != old; next = storage_of(source_, next)) {
      const Value op = source_.producer(next);
      const Node& node = source_[op];
      const bool is_scatter = node.op == Op::scatter && bounds_of(node) != Bounds::error_unless_zero;
      if (!is_scatter && node.op != Op::launch) return false;
      updates.push_back(op);
      next = node.args[is_scatter ? 0 : next - op];
    }
    updates_.insert(updates.begin(), updates.end());
    return true;
  }

  /// Whether `next` is what a foreach makes of its member `old`, which it then records. The select between the two goes
  /// into the foreach's body.
  bool claim_member(Value old, Value next) {
    next = storage_of(source_, next);
    const Value op = source_.producer(next);
    const Node& node = source_[op];
    if (node.op != Op::foreach) return false;
    const int64_t count = ForeachOp(node).members();
    int64_t member = next - op - 1;
    const Values& results = source_.region_of(op).results;
    for (size_t result = 0; result < results.size(); ++result) {
      const int64_t given = source_.rank(results[result]) > 0 ? count : 1;
      if (member >= given) {
        member -= given;
        continue;
      }
      for (size_t list = 0; given == count && list * count < node.args.size(); ++list)
        if (storage_of(source_, node.args[list * count + member]) == old)
          return fallback_lists_[op].try_emplace(result, list).first->second == list;
      break;
    }
    return false;
  }

  void rewrite(Value old) override {
    if (const auto kept = fallback_lists_.find(old); kept != fallback_lists_.end())
      return protect_members(old, kept->second);
    // A read of what was just written must not be the first to find that its index is bad.
    if (source_[old].op == Op::gather && updates_.contains(source_.producer(storage_of(source_, source_[old].args[0]))))
      return bind(old, b_.add(with_separate_check(old)));
    if (!updates_.contains(old)) return copy(old);
    if (source_[old].op == Op::scatter) return protect_scatter(old);
    copy(old);
    // A launch with this further attribute runs only while healthy: see LaunchOp::needs_health.
    const Value launch = b_.graph().producer((*this)(Graph::result(old, 0)));
    b_.graph().nodes[launch].ints.push_back(1);
  }

  /// Adds a check of all the indices of a gather or scatter, and returns the op in a form that cannot fail.
  Node with_separate_check(Value old) {
    Node node = translate(old);
    if (bounds_of(node) != Bounds::error) return node;
    const IndexedOp op(node);
    const OutOfRange bad = out_of_range(b_, b_.shape(op.table()), op.indices(), op.mask());
    b_.add({Op::check, Type::nothing(), {b_.apply(Op::bit_not, bad.fails), bad.index, bad.size}, {check_of(node)}});
    set_bounds(node, Bounds::drop);
    return node;
  }

  void protect_scatter(Value old) {
    Node node = with_separate_check(old);
    Value& mask = node.args[ScatterOp(node).mask_operand_index()];
    mask = b_.apply(Op::bit_and, mask, healthy());
    bind(old, b_.add(std::move(node)));
  }

  void protect_members(Value old, const std::unordered_map<size_t, size_t>& lists) {
    const Value is_healthy = healthy();
    Node node = translate(old);
    node.regions = {copy_region(source_[old].regions[0])};
    b_.reopen(node.regions[0]);
    const Region& body = b_.graph().regions[node.regions[0]];
    Values results = body.results;
    for (size_t i = 0; i < results.size(); ++i)
      if (lists.contains(i)) results[i] = b_.select(is_healthy, results[i], body.params[lists.at(i)]);
    b_.close(std::move(results));
    bind(source_.results(old), b_.add(std::move(node), translate_types(source_.results(old))));
  }

  const Specialised& program_;
  std::unordered_set<Value> updates_;
  /// For each foreach, maps a result of its body to the list whose member is kept instead when a check has failed.
  std::unordered_map<Value, std::unordered_map<size_t, size_t>> fallback_lists_;
};

}  // namespace

bool changes_shape(const Specialised& program, size_t parameter) {
  const Graph& graph = program.graph;
  const int result = program.parameters[parameter].new_value;
  return result >= 0 && graph.type(graph.root().results[result]) != graph.type(graph.root().params[parameter]);
}

Graph protect_variables(const Specialised& program) {
  Graph safe = with_tables_of(program.graph);
  Builder builder(safe);
  Protector(program, builder).run();
  return safe;
}

}  // namespace tfc::compiler
