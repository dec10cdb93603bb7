// Per-thread programs on one CPU thread, against the same loops in plain C++. Each line gives tfc's time over C++'s.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

#include "tfc/tfc.h"

using namespace tfc;

namespace {

using Floats = std::vector<float>;
using Integers = std::vector<int32_t>;

double best_seconds(FunctionRef<void()> run) {
  double best = INFINITY;
  for (int i = 0; i < 9; ++i) {
    const auto start = std::chrono::steady_clock::now();
    run();
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

void report(const char* name, FunctionRef<Tensor()> ours, FunctionRef<Floats()> plain) {
  const Tensor want = array(plain());
  if (!(max(abs(reshape(ours(), {-1}) - want)) <= 1e-4 * max(abs(want))).item<bool>())
    throw Error(std::string(name) + " is wrong");
  const double our_time = best_seconds([&] { ours(); }), plain_time = best_seconds([&] { plain(); });
  std::printf("%s %.2f   # %.2f ms and %.2f ms\n", name, our_time / plain_time, our_time * 1e3, plain_time * 1e3);
}

/// The densities and then the pressure forces of particles that are sorted by cell.
void sph(int n) {
  const int side = static_cast<int>(std::cbrt(n / 8.0)) + 2;
  const Tensor unsorted = rand({n, 3}, {.seed = 1}) * (side - 2.01) + 1;
  const Tensor keys = sum(floor(unsorted).astype(i32) * array({side * side, side, 1}, i32), {.axis = 1});
  const Tensor points = unsorted[argsort(keys)], cells = sort(keys);
  const Tensor starts = offsets_from_lengths(bincount(cells, {.length = side * side * side})).astype(i32);

  const auto step = jit([&](const Tensor& x, const Tensor& cell, const Tensor& start) {
    const auto for_neighbours = [&](const Tensor& i, FunctionRef<void(const Tensor&)> visit) {
      for_(9, [&](const Tensor& k) {
        const Tensor row = cell[i] + (floor_divide(k, 3) - 1) * side * side + (k % 3 - 1) * side;
        for_(start[row - 1], start[row + 2], visit);
      });
    };
    const Tensor density = tabulate({x.size(0)}, [&](const Tensor& i) -> Tensor {
      const Variable total = variable(0.0);
      for_neighbours(i, [&](const Tensor& j) {
        const Tensor near = 1 - sum(square(x[i] - x[j]));
        if_(near > 0, [&] { total += near * near * near; });
      });
      return total;
    });
    return tabulate({x.size(0)}, [&](const Tensor& i) -> Tensor {
      const Variable force = variable(zeros({3}));
      for_neighbours(i, [&](const Tensor& j) {
        const Tensor apart = x[i] - x[j], squared = sum(square(apart));
        if_((squared < 1) & (squared > 0), [&] {
          const Tensor distance = sqrt(squared);
          force += (density[i] + density[j]) * square(1 - distance) / distance * apart;
        });
      });
      return force;
    });
  });

  const Floats x = points.to_vector<float>();
  const Integers cell = cells.to_vector<int32_t>(), start = starts.to_vector<int32_t>();
  const auto for_neighbours = [&](size_t i, auto visit) {
    for (int k = 0; k < 9; ++k) {
      const int row = cell[i] + (k / 3 - 1) * side * side + (k % 3 - 1) * side;
      for (size_t j = start[row - 1], end = start[row + 2]; j < end; ++j) {
        const float apart[] = {x[3 * i] - x[3 * j], x[3 * i + 1] - x[3 * j + 1], x[3 * i + 2] - x[3 * j + 2]};
        visit(j, apart, apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2]);
      }
    }
  };
  const auto plain = [&] {
    Floats density(n), forces(x.size());
    for (size_t i = 0; i < density.size(); ++i) {
      float total = 0;
      for_neighbours(i, [&](size_t, const float*, float squared) {
        if (const float near = 1 - squared; near > 0) total += near * near * near;
      });
      density[i] = total;
    }
    for (size_t i = 0; i < density.size(); ++i) {
      float force[3] = {};
      for_neighbours(i, [&](size_t j, const float* apart, float squared) {
        if (squared >= 1 || squared <= 0) return;
        const float distance = std::sqrt(squared);
        const float push = (density[i] + density[j]) * (1 - distance) * (1 - distance) / distance;
        for (int axis = 0; axis < 3; ++axis) force[axis] += push * apart[axis];
      });
      std::ranges::copy(force, &forces[3 * i]);
    }
    return forces;
  };
  report("sph", [&] { return step(points, cells, starts); }, plain);
}

/// Barnes and Hut's sum on a line, over a binary tree whose node k has the children 2k and 2k + 1.
void tree_walk(int n) {
  int leaves = 1;
  while (leaves < n) leaves *= 2;
  Floats centre(2 * static_cast<size_t>(leaves)), width(centre.size());
  std::ranges::copy(sort(randn({leaves}, {.seed = 1})).to_vector<float>(), &centre[leaves]);
  for (size_t k = leaves - 1; k > 0; --k) {
    centre[k] = (centre[2 * k] + centre[2 * k + 1]) / 2;
    width[k] = centre[2 * k + 1] - centre[2 * k] + std::max(width[2 * k], width[2 * k + 1]);
  }
  const Tensor centres = array(centre), widths = array(width), queries = randn({n}, {.seed = 2});

  const auto walk = jit([&](const Tensor& q) {
    return tabulate({q.size(0)}, [&](const Tensor& i) -> Tensor {
      const Variable stack = variable(ones({32}, i32)), top = variable(ones({}, i32)), total = variable(0.0);
      while_([&] { return top > 0; },
             [&] {
               top -= 1;
               const Tensor node = stack[top], distance = abs(q[i] - centres[node]);
               const auto open = [&] {
                 stack[top] = 2 * node;
                 stack[top + 1] = 2 * node + 1;
                 top += 2;
               };
               if_(widths[node] > distance, open, [&] { total += 1 / (1 + distance); });
             });
      return total;
    });
  });

  const Floats q = queries.to_vector<float>();
  const auto plain = [&] {
    Floats totals(n);
    for (int i = 0; i < n; ++i) {
      int stack[32] = {1}, top = 1;
      float total = 0;
      while (top > 0) {
        const int node = stack[--top];
        const float distance = std::abs(q[i] - centre[node]);
        if (width[node] > distance) {
          stack[top++] = 2 * node;
          stack[top++] = 2 * node + 1;
        } else {
          total += 1 / (1 + distance);
        }
      }
      totals[i] = total;
    }
    return totals;
  };
  report("tree_walk", [&] { return walk(queries); }, plain);
}

/// A matrix in compressed rows, times a vector.
void sparse_rows(int n) {
  const Tensor starts = offsets_from_lengths(randint(1, 40, {n}, {.seed = 1}));
  const int64_t entries = starts[-1].item<int64_t>();
  const Tensor columns = randint(0, n, {entries}, {.seed = 2}).astype(i32);
  const Tensor values = randn({entries}, {.seed = 3}), vector = randn({n}, {.seed = 4});
  const auto product = jit([](const Tensor& start, const Tensor& column, const Tensor& value, const Tensor& x) {
    return tabulate({start.size(0) - 1}, [&](const Tensor& i) -> Tensor {
      const Variable total = variable(0.0);
      for_(start[i], start[i + 1], [&](const Tensor& k) { total += value[k] * x[column[k]]; });
      return total;
    });
  });

  const auto start = starts.to_vector<int64_t>();
  const Integers column = columns.to_vector<int32_t>();
  const Floats value = values.to_vector<float>(), x = vector.to_vector<float>();
  const auto plain = [&] {
    Floats totals(n);
    for (int i = 0; i < n; ++i) {
      float total = 0;
      for (int64_t k = start[i]; k < start[i + 1]; ++k) total += value[k] * x[column[k]];
      totals[i] = total;
    }
    return totals;
  };
  report("sparse_rows", [&] { return product(starts, columns, values, vector); }, plain);
}

}  // namespace

int main(int count, char** words) try {
  set_thread_count(1);
  const int n = count > 1 ? std::stoi(words[1]) : 50'000;
  sph(n);
  tree_walk(n);
  sparse_rows(n);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
