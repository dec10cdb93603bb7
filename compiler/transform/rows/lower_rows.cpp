#include "compiler/transform/rows/lower_rows.h"

#include "compiler/transform/batch.h"
#include "compiler/transform/rows/row_flattener.h"
#include "compiler/transform/rows/row_loop.h"
#include "runtime/support/scoped_change.h"

namespace tfc::ir {
namespace {

class RowLowerer final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(Value old) override {
    const Node& original = source_[old];
    if (original.op == Op::tabulate && is_in_row_) {
      const RegionId body = copy_region(original.regions[0]);
      return bind(source_.results(old), expand_tabulate(b_, b_.graph().regions[body], (*this)(original.sizes)));
    }
    if (original.op != Op::map_rows) return copy(old);
    Node node = translate(old);
    {
      const ScopedChange in_row(is_in_row_, true);
      node.regions = {copy_region(original.regions[0])};
    }
    RowFlattener flattener(b_, node);
    const Values results = source_.results(old);
    if (flattener.can_flatten()) return bind(results, flattener.results());
    bind(results, rows_one_by_one(b_, node, translate_types(results)));
  }

  bool is_in_row_ = false;
};

}  // namespace

Graph lower_rows(const Graph& graph) { return rewritten<RowLowerer>(graph); }

}  // namespace tfc::ir
