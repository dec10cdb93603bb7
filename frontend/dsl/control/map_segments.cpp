// A function of each row of jagged tensors, as one op with a region.

#include <algorithm>

#include "compiler/ir/op_views.h"
#include "compiler/ir/rewriter.h"
#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/dsl.h"

namespace tfc {
namespace {

using namespace detail;

using ir::MapRowsOp;

/// The arguments that have the same offsets, and so share a symbol for a row's length.
struct RowGroup {
  Value offsets;
  Size length, total;
  size_t first_argument;
};

class SegmentMapper {
 public:
  SegmentMapper(const Tensors& values, const Tensors& offsets) : b_(builder()), graph_(b_.graph()) {
    const auto first_jagged = std::ranges::find_if(offsets, &Tensor::defined);
    if (first_jagged == offsets.end()) fail("map_rows needs a jagged argument");
    if (b_.is_inside(ir::Region::Kind::thread)) fail("map_rows cannot run inside a thread");
    rows_ = sizes_of(*first_jagged)[0] - 1;
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i].rank() == 0) continue;
      const Size count = offsets[i].defined() ? sizes_of(offsets[i])[0] - 1 : sizes_of(values[i])[0];
      require(count, Relation::equal, rows_, [&] {
        return fmt::format("map_rows needs as many rows in each argument, but got {} and {}", describe(Sizes{rows_}),
                           describe(Sizes{count}));
      });
      operands_.push_back(value_of(values[i]));
      kinds_.push_back(offsets[i].defined() ? group_for(value_of(offsets[i]), sizes_of(values[i])[0], i)
                                            : MapRowsOp::dense);
    }
  }

  /// Traces f, with one row in the place of each argument that is not a scalar.
  void trace(FlatFunction f, Tensors arguments, const CallingSite& site) {
    Tensor number;
    const auto trace_row = [&] {
      size_t next = 0;
      for (Tensor& x : arguments) {
        if (x.rank() == 0) continue;
        Sizes shape = ir::tail(sizes_of(x), 1);
        const int64_t kind = kinds_[next++];
        if (kind != MapRowsOp::dense) shape.insert(shape.begin(), groups_[kind].length);
        x = wrap(b_.param({x.dtype(), shape}));
      }
      number = wrap(b_.param({i64}));
      return settled_values(site.call(f, arguments));
    };
    const auto [region, assigned] = Trace::current()->scopes().function(trace_row, [&] { return number; });
    if (!assigned.empty()) fail("the function of map_rows cannot assign an outer variable");
    region_ = region;
    join_equal_lengths();
  }

  MappedSegments finish() {
    ir::Node node{.op = Op::map_rows, .ints = {std::ssize(groups_)}, .regions = {region_}};
    for (const RowGroup& group : groups_) {
      node.args.push_back(group.offsets);
      node.sizes.push_back(group.length);
    }
    for (const RowGroup& group : groups_) node.sizes.push_back(group.total);
    node.args = ir::joined(std::move(node.args), operands_);
    node.ints = ir::joined(std::move(node.ints), kinds_);

    MappedSegments mapped;
    std::vector<ir::Type> types;
    for (Value result : graph_.regions[region_].results) {
      Sizes shape = b_.shape(result);
      const auto group = std::ranges::find(groups_, shape.empty() ? Size(0) : shape[0], &RowGroup::length);
      const bool is_jagged = group != groups_.end();
      if (is_jagged) shape.erase(shape.begin());
      if (std::ranges::any_of(shape, [&](const Size& size) { return differs_by_row(size); }))
        fail("each result of map_rows needs fixed sizes, or a row's length first and then fixed sizes, but got {}",
             tfc::describe(wrap(result)));
      types.push_back({b_.dtype(result), ir::joined({is_jagged ? group->total : rows_}, shape)});
      node.ints.push_back(is_jagged ? group - groups_.begin() : MapRowsOp::dense);
      mapped.like.push_back(is_jagged ? std::optional(group->first_argument) : std::nullopt);
    }
    mapped.values = wrap(b_.add(std::move(node), types));
    return mapped;
  }

 private:
  int64_t group_for(Value offsets, const Size& total, size_t argument) {
    const auto is_same = [&](const RowGroup& group) { return group.offsets == offsets && group.total == total; };
    if (std::ranges::none_of(groups_, is_same)) {
      const int64_t typical = graph_.typical(total) / std::max<int64_t>(graph_.typical(rows_), 1);
      groups_.push_back({offsets, b_.new_symbol(any_size, std::max<int64_t>(typical, 1)), total, argument});
    }
    return std::ranges::find_if(groups_, is_same) - groups_.begin();
  }

  bool differs_by_row(const Size& size) const {
    const auto is_in_it = [&](const RowGroup& group) { return size.has_symbol(group.length.as_symbol().value_or(0)); };
    return std::ranges::any_of(groups_, is_in_it) || graph_.home_of(size) >= region_;
  }

  /// Where the function always needs two lengths to be equal, they become one, and the offsets are checked once.
  void join_equal_lengths() {
    for (size_t i = 0; i < graph_.regions[region_].nodes.size(); ++i) {
      const ir::Node& node = graph_[graph_.regions[region_].nodes[i]];
      if (node.op != Op::check || graph_[node.args[0]].op != Op::eq) continue;
      const auto group_of = [&](Value x) {
        return std::ranges::find(groups_, graph_.as_size(x).value_or(0), &RowGroup::length) - groups_.begin();
      };
      const auto [kept, gone] =
          std::minmax({group_of(graph_[node.args[0]].args[0]), group_of(graph_[node.args[0]].args[1])});
      if (gone == std::ssize(groups_) || kept == gone) continue;
      join(kept, gone);
      return join_equal_lengths();
    }
  }

  /// Checks that two groups have equal offsets, and copies the region with the length of `kept` for that of `gone`.
  void join(int64_t kept, int64_t gone) {
    const RowGroup &own = groups_[kept], &other = groups_[gone];
    const Tensor offsets = wrap(own.offsets);
    check(offsets == wrap(other.offsets), "jagged operands differ in row {}",
          {maximum(arange(offsets.size(0)) - 1, 0)});
    require(own.total, Relation::equal, other.total, [&] {
      return fmt::format("jagged operands have {} and {} entries", describe(Sizes{own.total}),
                         describe(Sizes{other.total}));
    });
    ir::Rewriter copier(graph_, b_);
    copier.bind_symbol(other.length.as_symbol().value_or(0), own.length);
    const ir::Region& region = graph_.regions[region_];
    b_.open(ir::Region::Kind::member);
    Values params;
    for (Value v : region.params) params.push_back(b_.param(copier(graph_.type(v))));
    region_ = b_.close(copier.inline_region(region, params));
    groups_.erase(groups_.begin() + gone);
    for (int64_t& kind : kinds_) {
      if (kind == gone) {
        kind = kept;
      } else if (kind > gone) {
        --kind;
      }
    }
  }

  ir::Builder& b_;
  const ir::Graph& graph_;
  Size rows_;
  std::vector<RowGroup> groups_;
  Values operands_;
  std::vector<int64_t> kinds_;  ///< For each operand, the index of its group, or `MapRowsOp::dense`.
  ir::RegionId region_ = 0;
};

}  // namespace

MappedSegments map_segments(FlatFunction f, const Tensors& values, const Tensors& offsets, Location where) {
  const CallingSite site(where);
  SegmentMapper mapper(values, offsets);
  mapper.trace(f, values, site);
  return mapper.finish();
}

}  // namespace tfc
