// A dam breaks: a fluid of smoothed particles, in arrays that the host owns.  example-sph [STEPS]
// Writes sph.png, with four moments side by side.

#include <tfc/tfc.h>

#include <cstdio>
#include <string>

using namespace tfc;

// The unit of length is the distance over which particles feel each other, which is also the side of a cell.
constexpr int tank = 64, columns = 48, rows = 80, count = columns * rows;
constexpr double spacing = 0.5, gravity = 1, stiffness = 1500, viscosity = 6, dt = 0.004;

/// A neighbour's share of the density, from its distance.
Tensor weight(const Tensor& distance) { return pow(maximum(1 - distance, 0), 3); }

/// Particles by cell, so that those of three cells in a row are one range.
struct CellList {
  explicit CellList(const Tensor& x)
      : cell(sum((floor(x).astype(i32) + 1) * array({1, side}, i32), {.axis = 1})),
        order(argsort(cell)),
        start(offsets_from_lengths(bincount(cell, {.length = side * side}))) {}

  /// In a thread: visits the particles of the nine cells around particle i.
  void for_neighbours(const Tensor& i, FunctionRef<void(const Tensor&)> visit) const {
    for_(-1, 2, [&](const Tensor& row) {
      const Tensor middle = cell[i] + row * side;
      for_(start[middle - 1], start[middle + 2], [&](const Tensor& k) { visit(order[k]); });
    });
  }

  static constexpr int side = tank + 2;  // With a border of empty cells.
  Tensor cell, order, start;
};

Tensor accelerations(const Tensor& x, const Tensor& v) {
  const CellList cells(x);
  const Tensor density = tabulate({x.size(0)}, [&](const Tensor& i) -> Tensor {
    const Variable total = variable(0.0);
    cells.for_neighbours(i, [&](const Tensor& j) { total += weight(norm(x[i] - x[j])); });
    return total;
  });
  constexpr double rest_density = 1.6;  // That of the lattice at the start.
  const Tensor pressure = stiffness * maximum(density / rest_density - 1, 0);

  return tabulate({x.size(0)}, [&](const Tensor& i) -> Tensor {
    const Variable total = variable(array({0.0, -gravity}));
    cells.for_neighbours(i, [&](const Tensor& j) {
      const Tensor apart = x[i] - x[j], distance = norm(apart), nearness = maximum(1 - distance, 0);
      total += (pressure[i] + pressure[j]) * nearness * nearness * apart / (distance + 1e-6);
      total += viscosity * nearness * (v[j] - v[i]);
    });
    return total;
  });
}

/// Faster particles are lighter.
Tensor picture(const Tensor& x, const Tensor& v) {
  constexpr int pixels = 4 * tank;
  const Tensor speed = sqrt(sum(v * v, {.axis = 1, .keepdims = true}));
  const Tensor colours = minimum(array({0.1, 0.35, 0.9}) + speed / 14, 1);
  const Tensor dots = expand_dims((x * 4).astype(i64), 1) + array({{0, 0}, {0, 1}, {1, 0}, {1, 1}});
  const Tensors places{pixels - 1 - dots[{ellipsis, 1}], dots[{ellipsis, 0}]};
  return scatter(full({pixels, pixels + 4, 3}, 0.05), places, expand_dims(colours, 1));
}

alignas(64) float positions[count][2], velocities[count][2];

int main(int words, char** word) try {
  for (int i = 0; i < count; ++i) {
    const int row = i / columns, column = i % columns;
    positions[i][0] = static_cast<float>(spacing * (column + 1 + 0.1 * (row % 2)));
    positions[i][1] = static_cast<float>(spacing * (row + 1));
  }
  const Variable x = borrow_variable(positions, f32, {count, 2}), v = borrow_variable(velocities, f32, {count, 2});
  const auto advance = jit([&](const Tensor& steps) {
    for_(steps, [&](const Tensor&) {
      const Tensor moved = x + dt * (v + dt * accelerations(x, v)), inside = clip(moved, 0, tank - spacing);
      v.assign((inside - x) / dt);
      x.assign(inside);
    });
  });

  const int steps = words > 1 ? std::stoi(word[1]) : 4000;
  Tensors moments;
  for (int moment = 0; moment < 4; ++moment) {
    advance(steps / 4);
    moments.push_back(picture(x, v));
    double energy = 0, front = 0;
    for (int i = 0; i < count; ++i) {
      const float* speed = velocities[i];
      energy += gravity * positions[i][1] + (speed[0] * speed[0] + speed[1] * speed[1]) / 2;
      if (positions[i][0] > front) front = positions[i][0];
    }
    std::printf("front at %.2f, energy per particle %.2f\n", front, energy / count);
  }
  save("sph.png", concat(moments, {.axis = 1}));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
