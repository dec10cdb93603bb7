// Finds the scalars that the Plan computes in its own registers, so that using them needs no kernel and no wait for the
// device. In `for i in range(n): y = y + (2 * i < n)`, those are `i`, `2 * i` and the comparison.

#include <algorithm>

#include "compiler/fusion/placement.h"
#include "compiler/ir/op_views.h"

namespace tfc::compiler {
namespace {

using namespace ir;

class HostValues {
 public:
  explicit HostValues(const Specialised& program)
      : on_host(program.graph.size()), graph_(program.graph), seen_(graph_.size()) {
    for (size_t i = 0; i < program.parameters.size(); ++i)
      on_host[graph_.root().params[i]] = program.parameters[i].is_number;
    visit(graph_.root());
  }

  std::vector<bool> on_host;

 private:
  bool fits_register(Value v) const {
    return graph_.rank(v) == 0 && (graph_.dtype(v) == i64 || graph_.dtype(v) == bool_);
  }

  bool host_computes(const Node& node) const {
    switch (node.op) {
      case Op::neg:
      case Op::abs:
      case Op::add:
      case Op::sub:
      case Op::mul:
      case Op::floor_div:
      case Op::mod:
      case Op::min:
      case Op::max:
      case Op::eq:
      case Op::ne:
      case Op::lt:
      case Op::le:
      case Op::select:
      case Op::cast: return true;
      case Op::bit_not:
      case Op::bit_and:
      case Op::bit_or:
      case Op::bit_xor: return node.type.dtype == bool_;
      default: return false;
    }
  }

  void visit(const Region& region) {
    for (Value v : region.nodes) {
      const Node& node = graph_[v];
      if (node.op == Op::loop) {
        visit_loop(v);
      } else if (node.op == Op::cond) {
        for (int side : {0, 1}) visit(graph_.region_of(v, side));
        for (int i = 0; i < node.results; ++i)
          on_host[Graph::result(v, i)] =
              on_host[graph_.region_of(v, 0).results[i]] && on_host[graph_.region_of(v, 1).results[i]];
      } else if (node.op == Op::constant || node.op == Op::size) {
        on_host[v] = true;
      } else if (node.op != Op::result) {
        const auto is_usable = [&](Value x) {
          return on_host[x] && (fits_register(x) || (node.op == Op::cast && is_signed(graph_.dtype(x))));
        };
        on_host[v] = fits_register(v) && host_computes(node) && std::ranges::all_of(node.args, is_usable);
      }
    }
  }

  /// Takes each carry to stay on the host until a round shows that it does not.
  void visit_loop(Value v) {
    const Node& node = graph_[v];
    const Region& body = graph_.region_of(v);
    on_host[body.params[0]] = true;
    for (int i = 0; i < node.results; ++i)
      on_host[body.params[i + 1]] = on_host[LoopOp(node).initial(i)] && (!seen_[v] || on_host[body.params[i + 1]]);
    seen_[v] = true;
    for (bool changed = true; changed;) {
      visit(body);
      changed = false;
      for (int i = 0; i < node.results; ++i) {
        const bool stays = on_host[body.params[i + 1]] && on_host[body.results[i + 1]];
        changed |= stays != on_host[body.params[i + 1]];
        on_host[body.params[i + 1]] = on_host[Graph::result(v, i)] = stays;
      }
    }
  }

  const Graph& graph_;
  std::vector<bool> seen_;  ///< Loops. A carry that has left the host does not return when an outer loop looks again.
};

}  // namespace

std::vector<bool> host_values(const Specialised& program) { return HostValues(program).on_host; }

}  // namespace tfc::compiler
