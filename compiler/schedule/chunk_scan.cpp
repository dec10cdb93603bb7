// A scan of a few long rows that lie side by side, in two launches. The first finds the total of each chunk of the
// rows. In the second, each group combines the totals before its chunk, and scans the chunk from there. That reads the
// input twice, but fills the machine at any shape, and adds in an order that timing does not change.

#include "compiler/schedule/families.h"
#include "compiler/schedule/scan_layout.h"

namespace tfc::compiler {
namespace {

using namespace ir;

struct Chunking {
  Chunking(const Cluster& cluster, const ScanLayout& layout)
      : threads_per_row(layout.threads / layout.width),
        round(int64_t{threads_per_row} * layout.depth),
        tiles(ceil_div(cluster.rows, layout.width)),
        chunks(max(min(floor_div(layout.groups, max(tiles, 1)), ceil_div(cluster.columns, round)), 1)),
        rounds(ceil_div(cluster.columns, chunks * round)) {}

  int threads_per_row;
  int64_t round;  ///< The columns that a group takes at a time.
  Size tiles;     ///< Of rows.
  Size chunks;
  Size rounds;  ///< In one chunk.
};

class ChunkWriter {
 public:
  ChunkWriter(const Problem& problem, const ScanLayout& layout, const Chunking& chunking, const Size& chunks)
      : cluster_(problem.cluster),
        layout_(layout),
        chunking_(chunking),
        e_(problem.context, layout.threads, cluster_.ops()),
        folds_(e_, {cluster_.op()}),
        grid_{chunks, chunking.tiles},
        rank_(floor_div(e_.thread(), layout.width)),
        row_{0, no_value} {
    const Sizes index = unflatten(e_.group(product(grid_)), grid_);
    chunk_ = e_.trusted(index[0], chunks).index;
    row_ = e_.bounded(e_.trusted(index[1], chunking.tiles).index * layout.width + mod(e_.thread(), layout.width),
                      cluster_.rows);
    if (chunking.threads_per_row <= 1) return;
    for (Value v : folds_.identities())
      memory_.push_back(e_.new_buffer(Op::group_buffer, e_.b.dtype(v), layout.threads));
  }

  /// Each thread takes one stretch of the chunk, so that a combiner gets its operands in order.
  Launch write_totals() {
    const Size stretch = chunking_.rounds * layout_.depth;
    const auto step = [&](const Points& columns, const Values& total) {
      return folds_(total, folds_.inputs(scan_positions(e_, cluster_, row_, columns)));
    };
    const Sweep loop{cluster_.columns, (chunk_ * chunking_.threads_per_row + rank_) * stretch, stretch, 0, 1, 1,
                     layout_.depth};
    const Values total = exchange(sweep(e_, loop, folds_.identities(), step), folds_.identities()).total;
    for (Value v : total) {
      const Buffer totals = e_.scratch(e_.b.dtype(v), totals_count());
      e_.store(totals, {chunk_ * cluster_.rows + row_.index, e_.both(row_.mask, e_.equal(rank_, 0))}, v);
    }
    return e_.finish(product(grid_), "scan: totals of chunks");
  }

  Launch write_scan() {
    const Values start = chunking_.chunks == 1 ? folds_.identities() : earlier_chunks();
    const auto scan_round = [&](const Size& i, const Values& carry) {
      const Size first = (chunk_ * chunking_.rounds + i) * chunking_.round + rank_ * layout_.depth;
      Points columns;
      for (int k = 0; k < layout_.depth; ++k) {
        const Point column = e_.bounded(first + k, cluster_.columns);
        if (e_.b.graph().constant(column.mask) != Bits{0}) columns.push_back(column);
      }
      const Points points = scan_positions(e_, cluster_, row_, columns);
      std::vector<Values> scanned;
      for (const Point& point : points)
        scanned.push_back(scanned.empty() ? folds_.inputs({point}) : folds_(scanned.back(), folds_.inputs({point})));
      const Exchanged found = exchange(scanned.back(), carry);
      for (size_t k = 0; k < points.size(); ++k) folds_.provide(points[k].index, folds_(found.before, scanned[k]));
      emit_items(e_, cluster_, points);
      return found.total;
    };
    e_.repeat(chunking_.rounds, start, scan_round);
    return e_.finish(product(grid_), "scan: chunks of rows side by side");
  }

 private:
  struct Exchanged {
    Values before, total;
  };

  /// The last chunk's total is of no use.
  Size totals_count() const { return (chunking_.chunks - 1) * cluster_.rows; }

  /// Scans the threads of a row through group memory. `before` combines `carry` with the values of the earlier threads,
  /// and `total` with those of all.
  Exchanged exchange(const Values& own, const Values& carry) {
    if (memory_.empty()) return {carry, folds_(carry, own)};
    for (size_t i = 0; i < own.size(); ++i) e_.store(memory_[i], {e_.thread(), no_value}, own[i]);
    e_.barrier();
    const size_t count = own.size();
    const auto step = [&](const Size& other, const Values& now) {
      Values held;
      for (const Buffer& buffer : memory_)
        held.push_back(e_.load(buffer, other * layout_.width + mod(e_.thread(), layout_.width)));
      const Values running = tail(now, count);
      return joined(e_.select(e_.equal(other, rank_), running, head(now, count)), folds_(running, held));
    };
    const Values found = e_.repeat(chunking_.threads_per_row, joined(carry, carry), step);
    e_.barrier();
    return {head(found, count), tail(found, count)};
  }

  /// The combination of the totals that the first launch has left for the chunks before this one.
  Values earlier_chunks() {
    std::vector<Buffer> totals;
    for (Value v : folds_.identities()) {
      const KernelArgument inherited{KernelArgument::Kind::inherited, static_cast<Value>(totals.size())};
      totals.push_back({e_.argument(inherited, Type::buffer(e_.b.dtype(v))), totals_count()});
    }
    const Size stretch = ceil_div(chunk_, chunking_.round) * layout_.depth;
    const auto step = [&](const Points& chunks, Values total) {
      for (const Point& chunk : chunks) {
        const Value mask = e_.both(e_.both(row_.mask, chunk.mask), e_.less(chunk.index, chunk_));
        Values loaded;
        for (const Buffer& buffer : totals)
          loaded.push_back(e_.load(buffer, chunk.index * cluster_.rows + row_.index, mask));
        total = folds_(total, e_.select(mask, loaded, folds_.identities()));
      }
      return total;
    };
    const Sweep loop{chunking_.chunks, rank_ * stretch, stretch, 0, 1, 1, layout_.depth};
    return exchange(sweep(e_, loop, folds_.identities(), step), folds_.identities()).total;
  }

  const Cluster& cluster_;
  ScanLayout layout_;
  const Chunking& chunking_;
  ElementEmitter e_;
  Folds folds_;
  Sizes grid_;
  Size rank_;  ///< This thread's, among those of its row.
  Size chunk_;
  Point row_;
  std::vector<Buffer> memory_;
};

Launches emit_chunk_scan(const Problem& problem, const Config& config) {
  const auto layout = config.as<ScanLayout>();
  const Chunking chunking(problem.cluster, layout);
  Launches launches;
  if (chunking.chunks != 1)
    launches.push_back(ChunkWriter(problem, layout, chunking, chunking.chunks - 1).write_totals());
  launches.push_back(ChunkWriter(problem, layout, chunking, chunking.chunks).write_scan());
  return launches;
}

}  // namespace

const Family chunk_scan_family{"chunk_scan", scan_knobs, chunk_scan_candidates, scan_usage, emit_chunk_scan};

}  // namespace tfc::compiler
