// One launch for all members of a foreach, such as an optimizer's step over all parameters. Members are cut into chunks
// of one size, and a group takes one chunk. A table says which member that belongs to, and where the member's buffers
// are. With chunks of 2048, and members of 5000 and 100 elements:
//
//   first chunk   0      3     4
//   length        5000   100   0
//   buffers       a      b     0        and so on, for each list of operands and of results

#include <algorithm>
#include <bit>

#include "compiler/ir/op_views.h"
#include "compiler/schedule/cooperation.h"
#include "compiler/schedule/families.h"
#include "runtime/device/driver.h"

namespace tfc::compiler {
namespace {

using namespace ir;

/// For each vector that the body gives, the result of the first member; and for each scalar, its one result.
Values first_results(const Graph& graph, Value op) {
  Values firsts;
  Value next = Graph::result(op, 0);
  for (Value v : graph.region_of(op).results) {
    firsts.push_back(next);
    next += graph.rank(v) > 0 ? static_cast<Value>(ForeachOp(graph[op]).members()) : 1;
  }
  return firsts;
}

class ForeachWriter {
 public:
  ForeachWriter(const Context& context, const Cluster& cluster)
      : graph_(context.graph),
        op_(cluster.op()),
        node_(graph_[op_]),
        body_(graph_.region_of(op_)),
        count_(ForeachOp(node_).members()),
        threads_(context.target.is_gpu ? 256 : context.target.subgroup_size),
        e_(context, threads_) {
    int narrowest = 4;
    for (Value v : body_.params) narrowest = std::min(narrowest, std::max(size_of(graph_.dtype(v)), 2));
    vector_ = context.target.is_gpu ? widest_access_bytes / narrowest : 1;
    for (Value v : body_.nodes)
      if (graph_[v].op == Op::reduce) reductions_.push_back(v);
    unroll_ = reductions_.empty() ? 1 : 4;
    constexpr int64_t cpu_chunk = 1 << 14;
    const int vectors_per_thread = reductions_.empty() ? 2 : 16;
    chunk_ = context.target.is_gpu ? int64_t{threads_} * vector_ * vectors_per_thread : cpu_chunk;
  }

  Launch write() {
    const Values firsts = first_results(graph_, op_);
    fill_table(firsts);
    const Size group = e_.group(groups_), member = find_member(group);
    const auto entry = [&](int64_t column, int64_t ahead = 0) {
      return e_.load(table_, member + column * (count_ + 1) + ahead);
    };
    const Size first_chunk = e_.symbol(entry(0), {0, groups_.range().max}),
               chunks = e_.symbol(entry(0, 1), {0, groups_.range().max}) - first_chunk;
    const Size length = e_.symbol(entry(1), {0, longest_});
    e_.bind(node_.sizes[0], entry(1));
    int64_t column = 2;
    const auto next_buffer = [&](Value v) {
      return Buffer{e_.b.add({Op::buffer_at, Type::buffer(graph_.dtype(v)), {entry(column++)}}), length};
    };
    std::vector<Buffer> inputs, outputs;
    for (Value v : head(body_.params, body_.params.size() - 1)) inputs.push_back(next_buffer(v));
    for (Value v : body_.results) outputs.push_back(graph_.rank(v) > 0 ? next_buffer(v) : Buffer{});
    e_.enter(body_, inputs);
    e_.count_with(body_.params.back(), member);

    const Folds folds(e_, reductions_);
    const Size chunk = e_.trusted(group - first_chunk, ceil_div(longest_, chunk_) + 1).index;
    const auto step = [&](const Points& points, const Values& totals) {
      const Values next = folds.empty() ? totals : folds(totals, folds.inputs(points));
      std::vector<Values> values(outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i)
        for (const Point& point : graph_.rank(body_.results[i]) > 0 ? points : Points{})
          values[i].push_back(e_.at(body_.results[i], point.index));
      for (size_t i = 0; i < outputs.size(); ++i)
        for (size_t k = 0; k < values[i].size(); ++k) e_.store(outputs[i], points[k], values[i][k]);
      return next;
    };
    const Values totals =
        sweep(e_, {length, chunk * chunk_, chunk_, e_.thread(), threads_, vector_, unroll_}, folds.identities(), step);
    const auto store_scalars = [&](Value mask) {
      for (size_t i = 0; i < firsts.size(); ++i)
        if (graph_.rank(body_.results[i]) == 0)
          e_.store(e_.tensor(firsts[i]), {member, e_.both(mask, e_.equal(e_.thread(), 0))}, e_.at(body_.results[i], 0));
    };
    if (folds.empty()) {
      store_scalars(e_.equal(chunk, 0));
    } else {
      const std::vector<Buffer> partial = publish(combine_neighbours(e_, totals, threads_, folds), group);
      const Value is_last = count_ <= rt::counter_count
                                ? arrives_last(e_, member, chunks)
                                : arrives_last(e_, e_.scratch(i32, count_, true), member, chunks);
      e_.b.when(is_last, [&] {
        folds.provide(0, collect(folds, partial, first_chunk, chunks));
        store_scalars(no_value);
      });
    }
    return e_.finish(groups_, "foreach");
  }

 private:
  /// Columns of count + 1 entries: each member's first chunk, its length, and its buffers.
  void fill_table(const Values& firsts) {
    std::vector<KernelArgument> starts{{KernelArgument::Kind::size}}, rest;
    const auto add_column = [&](FunctionRef<KernelArgument(int)> of_member) {
      for (int k = 0; k < count_; ++k) rest.push_back(of_member(k));
      rest.push_back({KernelArgument::Kind::size});
    };

    add_column([&](int k) {
      const Size& length = graph_.shape(node_.args[k])[0];
      const Size chunks = max(ceil_div(length, chunk_), 1);
      starts.push_back({KernelArgument::Kind::running_sum, no_value, chunks});
      groups_ = groups_ + chunks;
      longest_ = std::max(longest_, std::min(length.range().max, int64_t{1} << 60));
      return KernelArgument{KernelArgument::Kind::size, no_value, length};
    });
    for (int64_t first = 0; first < std::ssize(node_.args); first += count_)
      add_column([&](int k) { return KernelArgument{KernelArgument::Kind::tensor, node_.args[first + k]}; });
    for (size_t i = 0; i < firsts.size(); ++i)
      if (graph_.rank(body_.results[i]) > 0)
        add_column([&](int k) { return KernelArgument{KernelArgument::Kind::tensor, firsts[i] + k}; });
    table_ = e_.table(joined(starts, rest));
  }

  /// A binary search for the last member that starts at or before the chunk.
  Size find_member(const Size& chunk) {
    Value low = e_.b.integer(i32, 0);
    for (int64_t step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(count_))); step > 0; step /= 2) {
      const Value next =
          e_.b.apply(Op::min, e_.b.apply(Op::add, low, e_.b.integer(i32, step)), e_.b.integer(i32, count_));
      low = e_.b.select(e_.b.apply(Op::le, e_.load(table_, e_.index(next, count_ + 1)), e_.number(chunk, i64)), next,
                        low);
    }
    return e_.index(low, count_);
  }

  std::vector<Buffer> publish(const Values& totals, const Size& group) {
    std::vector<Buffer> partial;
    for (Value v : totals) {
      partial.push_back(e_.scratch(e_.b.dtype(v), groups_));
      e_.store(partial.back(), {group, e_.equal(e_.thread(), 0)}, v);
    }
    return partial;
  }

  /// Combines the totals that a member's `count` chunks have published.
  Values collect(const Folds& folds, const std::vector<Buffer>& partial, const Size& first, const Size& count) {
    const auto step = [&](const Points& points, const Values& totals) {
      Values loaded;
      for (const Buffer& buffer : partial) loaded.push_back(e_.load(buffer, points[0].index, points[0].mask));
      return folds(totals, e_.select(points[0].mask, loaded, folds.identities()));
    };
    return combine_neighbours(e_, sweep(e_, {groups_, first, count, e_.thread(), threads_}, folds.identities(), step),
                              threads_, folds);
  }

  const Graph& graph_;
  Value op_;
  const Node& node_;
  const Region& body_;
  int64_t count_;
  int threads_, vector_ = 1, unroll_ = 1;
  ElementEmitter e_;
  Values reductions_;
  int64_t chunk_ = 1, longest_ = 0;
  Size groups_ = 0;
  Buffer table_{};
};

Launches emit_foreach(const Problem& problem, const Config&) {
  return one_launch(ForeachWriter(problem.context, problem.cluster).write());
}

}  // namespace

const Family foreach_family{"foreach", {}, only_candidate<foreach_family>, unknown_usage, emit_foreach};

Values member_donors(const Graph& graph, const Cluster& cluster, Value stored) {
  const Node& node = graph[cluster.op()];
  const Values firsts = first_results(graph, cluster.op());
  const size_t result = std::ranges::upper_bound(firsts, stored) - firsts.begin() - 1;
  Values donors;
  if (graph.rank(graph.region_of(cluster.op()).results[result]) == 0) return donors;
  for (size_t i = stored - firsts[result]; i < node.args.size(); i += ForeachOp(node).members()) {
    // Another member, or the body by index, may read the same buffer.
    const Value read = storage_of(graph, node.args[i]);
    if (size_of(graph.dtype(read)) == size_of(graph.dtype(stored)) &&
        std::ranges::count(cluster.shared_reads, read) == 0)
      donors.push_back(read);
  }
  return donors;
}

}  // namespace tfc::compiler
