// The kernels that go through a batch. Their *items* are the elements, or the rows, of all members, numbered in order.
// Each subgroup takes a piece with an equal number of items. It searches for the member where its piece starts, and
// then walks along rows with its lanes side by side. A *run* is the part of a piece that lies in one member.

#include "stdlib/ragged/layout.h"
#include "stdlib/support.h"

namespace tfc {
namespace {

using namespace lib;

/// A lane issues its loads from this many rows together, which hides their latency.
constexpr int rows_at_once = 8;

/// The last member that has at most `position` items before it. Each lane tests one of the candidates.
Tensor member_at(const Tensor& before, const Tensor& position, const Tensor& lane) {
  const Variable low = variable(zeros({}, i64));
  const Variable high = variable(full({}, before.size(0) - 1, i64));
  while_([&] { return high - low > 1; },
         [&] {
           const Tensor step = ceil_divide(high - low, target().subgroup_size);
           const Tensor candidate = low + lane * step;
           const Tensor reached = candidate < high && before[minimum(candidate, high)] <= position;
           low.assign(low + (maximum(popcount(subgroup_ballot(reached)).astype(i64), 1) - 1) * step);
           high.assign(minimum(low + step, high));
         });
  return low;
}

/// Takes a lane, a member's number, and a range of that member's items.
using Run = FunctionRef<void(const Tensor& lane, const Tensor& k, const Tensor& begin, const Tensor& end)>;

/// Runs over `total` items, of which `before[k]` precede member k, in pieces of at most `piece`.
void for_each_run(const Tensor& before, const Tensor& total, int piece, const RaggedMapOptions& options, Run run) {
  const int lanes = target().subgroup_size;
  const int subgroups = on_gpu() ? tuned("ragged_subgroups", 4) : 1;
  const int threads = lanes * subgroups;
  const Tensor groups = maximum(ceil_divide(total, piece * subgroups), 1);

  const auto body = [&](const Thread& t) {
    if (options.fits) {
      for_(t.group * threads + t.thread, before.size(0) - 1, groups * threads,
           [&](const Tensor& k) { check(options.fits(k), options.misfit, {k}); });
    }
    const Tensor first = (t.group * subgroups + (subgroups == 1 ? Tensor(0) : t.subgroup)) * piece;
    const Tensor last = minimum(first + piece, total);
    const Variable next = variable(member_at(before, first, t.lane));
    while_([&] { return first < last && before[next] < last; },
           [&] {
             const Tensor k = next;
             const Tensor begin = maximum(first - before[k], 0);
             const Tensor end = minimum(last, before[k + 1]) - before[k];
             if_(options.fits ? begin < end && options.fits(k) : begin < end, [&] { run(t.lane, k, begin, end); });
             next.assign(k + 1);
           });
  };
  kernel(groups, threads, body, {.name = "ragged", .unchecked = options.unchecked});
}

/// One of a lane's columns. Past the end it is the last one again, so that it can be read without a branch.
struct Column {
  Tensor index;
  Tensor exists;
};

/// Calls `body` on this lane's columns in [begin, end), `at_once` at a time.
void each_column(const Tensor& lane, const Tensor& begin, const Tensor& end, int at_once,
                 FunctionRef<void(const std::vector<Column>&)> body) {
  const int lanes = target().subgroup_size;
  const auto round = [&](const Tensor& first, int count, bool is_whole) {
    std::vector<Column> columns;
    for (int u = 0; u < count; ++u) {
      const Tensor j = first + lane + u * lanes;
      columns.push_back(is_whole ? Column{j, true} : Column{minimum(j, end - 1), j < end});
    }
    body(columns);
  };
  const Tensor rest = end - (end - begin) % (at_once * lanes);
  for_(begin, rest, at_once * lanes, [&](const Tensor& first) { round(first, at_once, true); });
  const int in_the_rest = on_gpu() ? std::min(at_once, 4) : 1;
  for_(rest, end, in_the_rest * lanes, [&](const Tensor& first) { round(first, in_the_rest, false); });
}

/// Writes f of each element of x to the same element of `to`. If x is held by the same variable, this is in place.
void map_into(const Ragged& to, const Ragged& x, RowFunction f, const RaggedMapOptions& options) {
  const Variable out = to.cell().value();
  const int piece = on_gpu() ? tuned("ragged_piece", 1 << 10) : 1 << 16;

  const auto run = [&](const Tensor& lane, const Tensor& k, const Tensor& begin, const Tensor& end) {
    const RaggedMember from = x.member(k);
    const Placement place(to.layout(), k);
    for_(floor_divide(begin, from.columns), ceil_divide(end, from.columns), 1, [&](const Tensor& i) {
      const ElementFunction each = f(k, i);
      const auto write = [&](const Tensor& j, const Tensor& value) {
        out[place.address(i, j)] = value.astype(out.dtype());
      };
      const Tensor left = maximum(begin - i * from.columns, 0);
      const Tensor right = minimum(end - i * from.columns, from.columns);
      const int at_once = on_gpu() ? tuned("ragged_columns", 8) : 4;
      each_column(lane, left, right, at_once, [&](const std::vector<Column>& columns) {
        Tensors results;
        for (const Column& j : columns) results.push_back(each(j.index, from(i, j.index)));
        // Lanes past the end have read the last element, which its own lane must not have written yet.
        subgroup_barrier();
        for (size_t u = 0; u < columns.size(); ++u)
          if_(columns[u].exists, [&] { write(columns[u].index, results[u]); });
      });
    });
  };
  for_each_run(x.layout().elements_before, x.layout().element_count, piece, options, run);
}

Tensor mapped(const Ragged& x, RowFunction f, const RaggedMapOptions& options) {
  // A packed batch is updated in a copy of its buffer, and that copy vanishes if nothing else needs the old values.
  if (x.layout().packed) {
    const Ragged copy = variable(x);
    map_into(copy, copy, f, options);
    return copy.buffer();
  }
  const Ragged result(variable(empty({x.layout().element_count}, x.dtype())), packed_like(x.layout()));
  map_into(result, x, f, options);
  return result.buffer();
}

Tensor row_sums(const Ragged& x, RowFunction f, const RaggedMapOptions& options) {
  const Layout& layout = x.layout();
  const DType wide = accumulator_of(x.dtype());
  const Variable out = variable(empty({layout.row_count}, x.dtype()));
  const auto run = [&](const Tensor& lane, const Tensor& k, const Tensor& begin, const Tensor& end) {
    const RaggedMember from = x.member(k);
    for_(begin, end, rows_at_once, [&](const Tensor& first) {
      // Past the end, the last row is simply summed again.
      const auto row = [&](int r) { return minimum(first + r, end - 1); };
      std::vector<ElementFunction> each;
      std::vector<Variable> sums;
      unroll(rows_at_once, [&](int r) {
        each.push_back(f(k, row(r)));
        sums.push_back(variable(zeros({}, wide)));
      });
      const int at_once = on_gpu() ? tuned("ragged_row_columns", 1) : 1;
      each_column(lane, zeros({}, i64), from.columns, at_once, [&](const std::vector<Column>& columns) {
        unroll(rows_at_once, [&](int r) {
          for (const Column& j : columns)
            sums[r].assign(sums[r] + where(j.exists, each[r](j.index, from(row(r), j.index)).astype(wide), 0));
        });
      });
      unroll(rows_at_once, [&](int r) {
        const Tensor total = subgroup_reduce(sums[r]).astype(x.dtype());
        if_(lane == 0 && first + r < end, [&] { out[layout.rows_before[k] + first + r] = total; });
      });
    });
  };
  const int piece = (on_gpu() ? tuned("ragged_rows", 4) : 32) * rows_at_once;
  for_each_run(layout.rows_before, layout.row_count, piece, options, run);
  return out;
}

using Traversal = Tensor (*)(const Ragged&, RowFunction, const RaggedMapOptions&);

Tensor traverse(Traversal traversal, const Ragged& x, RowFunction f, const RaggedMapOptions& options, Location at) {
  const CallSite site(at);
  return traced_on(at, x.value(), [&](const Ragged& in) {
    check_capacity(in.layout(), in.buffer().size(0));
    return traversal(in, f, options);
  })[0];
}

}  // namespace

Ragged ragged_map(const Ragged& x, RowFunction f, const RaggedMapOptions& options, Location where) {
  return {traverse(mapped, x, f, options, where), packed_like(x.layout())};
}

Ragged ragged_row_sums(const Ragged& x, RowFunction f, const RaggedMapOptions& options, Location where) {
  return {traverse(row_sums, x, f, options, where), row_vectors_of(x.layout())};
}

void Ragged::assign(const Ragged& values, Location where) const {
  const CallSite site(where);
  if (!cell_) throw Error("only a ragged batch whose buffer is a variable can be assigned");
  require(values.rank() == rank() && values.dtype() == dtype(),
          "members of {} and rank {} cannot be assigned ones of {} and rank {}", name_of(dtype()), rank(),
          name_of(values.dtype()), values.rank());
  traced_on(where, std::pair{*this, values.value()}, [](const std::pair<Ragged, Ragged>& in) {
    const Layout& to = in.first.layout_;
    const Layout& from = in.second.layout_;
    const Variable cell = in.first.cell_.value();
    check_capacity(to, cell.size(0));
    check(to.rows.size(0) == from.rows.size(0), "a batch of {} members cannot be assigned {}",
          {to.rows.size(0), from.rows.size(0)});
    check(to.rows == from.rows && to.columns == from.columns, "member {} is assigned a value of another shape",
          {arange(to.rows.size(0))});
    if (to.packed && from.packed) {
      cell.assign(in.second.buffer());
    } else {
      const auto same = [](const Tensor&, const Tensor&) -> ElementFunction {
        return [](const Tensor&, const Tensor& element) { return element; };
      };
      map_into(in.first, in.second, same, {});
    }
    return Tensors{};
  });
}

}  // namespace tfc
