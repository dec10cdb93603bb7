// A round that comes after the last one needed changes nothing. So a GPU can run several between two tests by the host,
// and still gives what a test at every round would.

#include "stdlib/sparse/krylov.h"

#include <utility>

#include "stdlib/support.h"

namespace tfc::lib {
namespace {

Tensor inner_product(const Tensor& a, const Tensor& b) { return sum(conj(a) * b); }
Tensor real_product(const Tensor& a, const Tensor& b) {
  return sum(is_complex(a.dtype()) ? real(a) * real(b) + imag(a) * imag(b) : a * b);
}
Tensor squared_length(const Tensor& x) { return real_product(x, x); }

/// What both methods carry from round to round.
struct Progress {
  Tensor x;
  Tensor residual;
  Tensor error;  ///< The residual's squared norm.
  Tensor steps;
  Tensor has_broken_down;

  /// `goal` is the error at which the method has converged. This is false for an error that is NaN.
  Tensor goes_on(const Tensor& goal) const { return error > goal && !has_broken_down; }

  /// Moves on to the next iterate if the method `is_sound` and has not ended.
  Progress advanced(const Tensor& goal, const Tensor& is_sound, const Tensor& next_x,
                    const Tensor& next_residual) const {
    const Tensor is_active = goes_on(goal);
    const Tensor moves = is_active && is_sound;
    const Tensor kept_residual = where(moves, next_residual, residual);
    return {where(moves, next_x, x), kept_residual, where(moves, squared_length(kept_residual), error),
            steps + moves.astype(i64), has_broken_down || (is_active && !is_sound)};
  }

  template <class F>
  void fields(F&& f) {
    f(x);
    f(residual);
    f(error);
    f(steps);
    f(has_broken_down);
  }
};

Progress first_iterate(const KrylovProblem& problem) {
  const bool has_guess = problem.x0.defined();
  const Tensor x = has_guess ? problem.x0 : zeros_like(problem.b);
  const Tensor residual = has_guess ? problem.b - problem.multiply(x) : problem.b;
  return {x, residual, squared_length(residual), zeros({}, i64), zeros({}, bool_)};
}

Tensor goal_of(const KrylovProblem& problem) {
  const Tensor size = squared_length(problem.b);
  return size * square(problem.rtol).astype(size.dtype());
}

/// A method's state: the progress, and the tensors of its own.
using KrylovState = std::pair<Progress, Tensors>;

KrylovResult iterate(const KrylovProblem& problem, const Tensor& goal, const KrylovState& initial,
                     FunctionRef<KrylovState(const KrylovState&)> round) {
  const auto goes_on = [&](const KrylovState& state) { return state.first.goes_on(goal); };
  Progress last;
  if (on_gpu() && !is_in_thread()) {
    // The host waits for the GPU only after a stretch of rounds, since a wait costs as much as a round of a small
    // system. A stretch is a quarter of the rounds so far, so that waits and wasted rounds both stay few.
    constexpr int shortest_stretch = 8;
    constexpr int longest_stretch = 64;
    using Counted = std::pair<Tensor, KrylovState>;  // The rounds so far, and the state.
    const auto stretch = [&](const Counted& now) {
      const Tensor wanted = clip(floor_divide(now.first, 4), shortest_stretch, longest_stretch);
      const Tensor rounds = minimum(wanted, problem.max_steps - now.first);
      return Counted{now.first + rounds,
                     loop(rounds, now.second, [&](const Tensor&, const KrylovState& state) { return round(state); })};
    };
    const auto has_more = [&](const Counted& now) { return now.first < problem.max_steps && goes_on(now.second); };
    last = while_loop(has_more, Counted{0, initial}, stretch).second.first;
  } else {
    last = while_loop(goes_on, initial, round, {.max_steps = problem.max_steps}).first;
  }
  return {last.x, last.steps, last.error <= goal, isfinite(last.error), last.has_broken_down};
}

}  // namespace

Tensor scale_of(const Tensor& x) {
  const Tensor largest = reduce(flatten(abs(x)), 0, maximum);
  return where(largest == 0, 1, largest);
}

KrylovResult conjugate_gradients(const KrylovProblem& problem) {
  const Tensor goal = goal_of(problem);
  const auto round = [&](const KrylovState& state) {
    const Progress& now = state.first;
    const Tensor& last_direction = state.second[0];
    const Tensor& last_weight = state.second[1];
    const Tensor preconditioned = problem.precondition ? problem.precondition(now.residual) : now.residual;
    const Tensor weight = problem.precondition ? real_product(now.residual, preconditioned) : now.error;
    const Tensor direction = preconditioned + weight / last_weight * last_direction;
    const Tensor image = problem.multiply(direction);
    const Tensor curvature = real_product(direction, image);
    const Tensor step = weight / curvature;
    // A NaN is let through, so that it shows in the result.
    const Tensor is_definite = !(curvature <= 0 || weight <= 0);
    return KrylovState{now.advanced(goal, is_definite, now.x + step * direction, now.residual - step * image),
                       {direction, weight}};
  };
  const Progress start = first_iterate(problem);
  return iterate(problem, goal, {start, {zeros_like(problem.b), ones_like(start.error)}}, round);
}

KrylovResult stabilised_biconjugate_gradients(const KrylovProblem& problem) {
  const Tensor goal = goal_of(problem);
  const Progress start = first_iterate(problem);
  const auto preconditioned = [&](const Tensor& x) { return problem.precondition ? problem.precondition(x) : x; };
  // The method squares products with the matrix, which would overflow if that has very large entries.
  // So it works on `a / gain`.
  const Tensor gain = scale_of(problem.multiply(preconditioned(problem.b)));
  const auto scaled_preconditioned = [&](const Tensor& x) { return preconditioned(x) * (1 / gain); };
  const double epsilon = start.error.dtype() == f64 ? 0x1p-52 : 0x1p-23;

  const auto round = [&](const KrylovState& state) {
    const Progress& now = state.first;
    const Tensor& last_shadow = state.second[0];
    const Tensor& last_direction = state.second[1];
    const Tensor& last_ratio = state.second[2];
    // The method restarts once the residual is orthogonal to the shadow residual, as soon happens for a b with few
    // nonzero entries.
    const Tensor overlap = inner_product(last_shadow, now.residual);
    const Tensor is_orthogonal = abs(overlap) <= epsilon * sqrt(squared_length(last_shadow)) * sqrt(now.error);
    const Tensor restarts = is_orthogonal || !isfinite(last_ratio);
    const Tensor shadow = where(restarts, now.residual, last_shadow);
    const Tensor weight = where(restarts, now.error, overlap);
    const Tensor direction = where(restarts, now.residual, now.residual + weight * last_ratio * last_direction);

    const Tensor first_move = scaled_preconditioned(direction);
    const Tensor first_image = problem.multiply(first_move);
    const Tensor projection = inner_product(shadow, first_image);
    const Tensor first_step = weight / projection;
    const Tensor halfway = now.residual - first_step * first_image;

    const Tensor second_move = scaled_preconditioned(halfway);
    const Tensor second_image = problem.multiply(second_move);
    const Tensor size = squared_length(second_image);
    const Tensor second_step = where(size == 0, 0, inner_product(second_image, halfway) / size);

    const Tensor x = now.x + first_step * first_move + second_step * second_move;
    return KrylovState{now.advanced(goal, projection != 0, x, halfway - second_step * second_image),
                       {shadow, direction - second_step * first_image, first_step / second_step / weight}};
  };
  const Tensors own{start.residual, zeros_like(problem.b), zeros({}, problem.b.dtype())};
  return iterate(problem, goal, {start, own}, round);
}

}  // namespace tfc::lib
