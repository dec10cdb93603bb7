// A subscript does one of two things to each axis. A *window* is a slice, or a single position that the host knows, and
// becomes a view. *Picks* are positions in a tensor, as in NumPy's advanced indexing, and need a gather or a scatter.
//
//   x[2, 1:5, ids]      axis 0: a window of one entry, which is dropped;  axis 1: a window;  axis 2: picks

#include "frontend/dsl/ops/subscripts.h"

#include <algorithm>
#include <utility>

#include "frontend/dsl/kernels/thread_slices.h"
#include "frontend/dsl/ops/gather.h"
#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/dsl.h"

namespace tfc {
namespace detail {
namespace {

using Kind = Index::Kind;

bool is_mask(const Index& index) { return index.kind == Kind::tensor && index.tensor.dtype() == bool_; }

/// Whether a mask has no entries along an axis where the tensor has some. As in NumPy, it then selects nothing.
bool is_emptier(const Size& own, const Size& covered) {
  // Test this call's sizes first, so that only a trace with such a mask gets the guard.
  return example_of(own) == 0 && example_of(covered) != 0 && decide(own, Relation::equal, 0) == true;
}

/// Fails unless the mask fits. Tells whether it has the very shape of the axes that it covers.
bool require_mask_fits(const Tensor& x, const Tensor& mask, size_t first_axis) {
  const Sizes covered = ir::part(sizes_of(x), first_axis, mask.rank());
  Sizes compared = sizes_of(mask);
  for (size_t axis = 0; axis < compared.size(); ++axis)
    if (is_emptier(compared[axis], covered[axis])) compared[axis] = covered[axis];
  const bool is_whole = compared == sizes_of(mask);
  require_shape(compared, covered, [&] {
    return fmt::format("a mask needs the shape of the axes that it covers, but got {}", describe({x, mask}));
  });
  return is_whole;
}

/// How many entries `[start:stop]` takes off the ends, if it is as many at any length, as with `[1:-2]`.
std::optional<int64_t> entries_trimmed(const std::optional<Size>& start, const std::optional<Size>& stop) {
  if (start && !(start->is_constant() && start->constant() >= 0)) return {};
  if (stop && !(stop->is_constant() && stop->constant() < 0)) return {};
  return start.value_or(0).constant() - stop.value_or(0).constant();
}

/// What the indices do to one axis: take a window of it, or pick from it.
struct Selection {
  Size start = 0;
  Size count = 1;
  int64_t step = 1;
  bool drops = false;  ///< A window of one entry, whose axis is not in the result.
  Tensor picks{};
  Tensor thread_start{};  ///< In place of `start`, for a window that differs from thread to thread.
};

/// The indices, resolved against a tensor's shape. New axes count as axes of size 1 that the tensor has.
class Subscript {
 public:
  Subscript(const Tensor& x, const Indices& indices) : x_(x), own_(sizes_of(x)) {
    int used = 0, ellipses = 0;
    for (const Index& index : indices.entries) {
      if (is_mask(index)) {
        used += index.tensor.rank();
        has_arrays_ = true;
      } else if (index.kind == Kind::tensor) {
        ++used;
        has_arrays_ |= index.tensor.rank() > 0;
      } else if (index.kind == Kind::slice) {
        ++used;
      } else if (index.kind == Kind::ellipsis) {
        ++ellipses;
      }
    }
    if (used > x.rank()) fail("{} has {} axes, but got {} indices", tfc::describe(x), x.rank(), used);
    if (ellipses > 1) fail("indices can have only one ellipsis");
    for (const Index& index : indices.entries) add(index, x.rank() - used);
    while (next_ < own_.size()) add_whole();
  }

  /// Slices the windows. If there are picks, it then moves their axes to the front and gathers.
  Tensor read() const {
    Tensor y = shape_ == own_ ? x_ : reshape_view(x_, shape_);
    if (has_thread_windows()) return gather(y, indices(), {}, checked_bounds());
    Sizes kept;
    std::vector<int64_t> picked, others;
    Tensors picks;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      const Selection& s = axes_[axis];
      if (s.picks.defined()) {
        picked.push_back(std::ssize(kept));
        kept.push_back(shape_[axis]);
        picks.push_back(s.picks);
        continue;
      }
      y = slice_view(y, static_cast<int>(axis), s.start, s.count, s.step);
      if (s.drops) continue;
      others.push_back(std::ssize(kept));
      kept.push_back(s.count);
    }
    if (kept.size() < axes_.size()) y = reshape_view(y, kept);
    if (picks.empty()) return y;
    y = gather(transpose_view(y, ir::joined(picked, others)), picks, {}, checked_bounds());
    const int picked_rank = y.rank() - static_cast<int>(others.size());
    for (int moved = 0; moved < place_of_picks(); ++moved) y = moveaxis(y, picked_rank + moved, moved);
    return y;
  }

  /// A write as `where(inside the windows, padded values, x)`. That is elementwise, so it fuses with what computes the
  /// values. There must be no picks.
  Tensor select(const Tensor& values) const {
    ir::Builder& b = builder();
    Sizes window;
    for (const Selection& s : axes_) window.push_back(s.count);
    Value placed = value_of(reshape_view(fitted(values, result_shape({})), window));
    Value inside = b.broadcast(b.truth(true), window);
    for (size_t axis = 0; axis < axes_.size(); ++axis)
      for (Value* v : {&placed, &inside})
        *v = b.pad(*v, b.constant(b.dtype(*v), 0), static_cast<int>(axis), axes_[axis].start, shape_[axis],
                   axes_[axis].step);
    return wrap(b.select(b.reshape(inside, own_), b.reshape(placed, own_), value_of(x_)));
  }

  /// A write as a scatter.
  Tensor scatter(const Tensor& values) const {
    const Tensors at = indices();
    const Tensor typed = fitted(values, result_shape(picked_shape()));
    if (at.empty()) return reshape_view(typed, own_);
    const BoundsCheck bounds = has_picks() ? checked_bounds() : BoundsCheck{ir::Bounds::trusted};
    return reshape_view(
        scatter_values(reshape_view(x_, shape_), at, {}, typed, ir::Atomic::exchange, !has_arrays_, bounds), own_);
  }

  bool has_picks() const {
    return has_thread_windows() || std::ranges::any_of(axes_, [](const Selection& s) { return s.picks.defined(); });
  }
  bool starts_with_window() const { return axes_.empty() || !axes_[0].drops; }

 private:
  bool has_thread_windows() const {
    return std::ranges::any_of(axes_, [](const Selection& s) { return s.thread_start.defined(); });
  }

  Sizes picked_shape() const {
    Tensors picks;
    for (const Selection& s : axes_)
      if (s.picks.defined()) picks.push_back(s.picks);
    return broadcast_sizes("indexing", picks);
  }

  /// The index tensors for a gather or scatter: one for each axis, up to the last that is not taken whole.
  Tensors indices() const {
    const Sizes picked = picked_shape(), shape = result_shape(picked);
    size_t indexed = axes_.size();
    while (indexed > 0 && is_whole(indexed - 1)) --indexed;
    if (indexed == 0) return {};

    const Sizes positions = ir::head(shape, shape.size() - (axes_.size() - indexed));
    const Sizes after_picks(positions.size() - picked.size() - place_of_picks(), 1);
    Tensors all;
    int windows = 0;
    for (const Selection& s : ir::head(axes_, indexed)) {
      if (s.picks.defined()) {
        all.push_back(s.picks.rank() == 0 ? s.picks
                                          : reshape_view(s.picks, ir::joined(sizes_of(s.picks), after_picks)));
      } else if (s.drops) {
        all.push_back(to_dim(s.start));
      } else {
        const int along = windows + (windows < place_of_picks() ? 0 : static_cast<int>(picked.size()));
        const Tensor start = s.thread_start.defined() ? s.thread_start : Tensor(to_dim(s.start));
        all.push_back(start + wrap(builder().iota(positions, along)) * s.step);
        ++windows;
      }
    }
    return all;
  }

  /// A slice whose bounds differ by thread. Its length must be the same in all threads, so it cannot be clamped to the
  /// axis, and must lie within it.
  void add_thread_slice(const Slice& slice) {
    const Size span = max(distance_between(slice.start, slice.stop) * (slice.step > 0 ? 1 : -1), 0);
    const Size count = floor_div(span - 1, std::abs(slice.step)) + 1;
    const Tensor start = as_index(slice.start);
    const Tensor lowest = slice.step > 0 ? start : start + to_dim(count - 1) * slice.step;
    check(lowest >= 0, "a thread's slice must lie within its axis, but reaches {}", {lowest});
    add_axis({.count = count, .step = slice.step, .thread_start = start});
  }

  /// An ellipsis stands for `unnamed` axes.
  void add(const Index& index, int unnamed) {
    if (index.kind == Kind::newaxis) {
      shape_.emplace_back(1);
      axes_.emplace_back();
    } else if (index.kind == Kind::ellipsis) {
      ellipsis_at_ = axes_.size();
      for (int i = 0; i < unnamed; ++i) add_whole();
    } else if (index.kind == Kind::slice) {
      add_slice(index.slice);
    } else if (is_mask(index)) {
      add_mask(index.tensor);
    } else {
      add_position(index.tensor);
    }
  }

  void add_axis(Selection selection) {
    shape_.push_back(own_[next_++]);
    axes_.push_back(std::move(selection));
  }

  void add_whole() { add_axis({.count = own_[next_]}); }

  void add_mask(const Tensor& mask) {
    if (mask.rank() == 0) {
      // It covers no axis, and adds one that has an entry if it is true.
      shape_.emplace_back(1);
      axes_.push_back({.picks = nonzero(flatten(mask))[0]});
      return;
    }
    require_mask_fits(x_, mask, next_);
    for (const Tensor& positions : nonzero(mask)) add_axis({.picks = positions});
  }

  void add_position(const Tensor& index) {
    const Size& length = own_[next_];
    // As in NumPy, an integer beside an index array is a pick too, which matters for the order of the result's axes.
    const std::optional<Size> at = has_arrays_ ? std::nullopt : known_integer(index);
    if (at) {
      if (decide(*at, Relation::at_most, length - 1) == true && decide(-length, Relation::at_most, *at) == true)
        return add_axis({.start = *at + length * is_less(*at, 0), .drops = true});
      // In a trace, `where` or a branch may yet keep it from being read.
      if (!is_tracing()) fail("index {} is out of range for size {}", at->constant(), length.constant());
    }
    add_axis({.picks = index});
  }

  void add_slice(const Slice& slice) {
    const Size& length = own_[next_];
    const int64_t step = slice.step;
    if (step == 0 || step == INT64_MIN) fail("a slice's step cannot be {}", step);
    if (differs_by_thread(slice.start) || differs_by_thread(slice.stop)) return add_thread_slice(slice);
    const Size low = step > 0 ? 0 : -1, high = step > 0 ? length : length - 1;
    const auto position = [&](const Tensor& given) -> std::optional<Size> {
      if (!given.defined()) return {};
      // Past any length, and yet far enough from the limits that sums of bounds do not wrap.
      constexpr int64_t farthest = int64_t{1} << 61;
      const Size at = to_integer(given, "a slice's bound");
      return at.is_constant() ? std::clamp(at.constant(), -farthest, farthest) : at;
    };
    const auto bound = [&](const std::optional<Size>& at, const Size& otherwise) {
      if (!at) return otherwise;
      // Deciding the sign now leaves sizes that the algebra can match with others.
      const auto is_negative = decide(*at, Relation::at_most, -1);
      if (is_negative) return *is_negative ? max(*at + length, low) : min(*at, high);
      return clamp(*at + length * is_less(*at, 0), low, high);
    };
    const auto from = position(slice.start), to = position(slice.stop);
    const Size start = bound(from, step > 0 ? low : high), stop = bound(to, step > 0 ? high : low);
    // Every slice that only trims the ends gets its length in one form, so that the algebra can add up the trimmings of
    // a chain such as `x[1:][:-2]`.
    const auto trimmed = step > 0 ? entries_trimmed(from, to) : std::nullopt;
    Size span = trimmed ? length - min(length, *trimmed) : max(step > 0 ? stop - start : start - stop, 0);
    const bool depends_on_data = (from && !example_of(*from)) || (to && !example_of(*to));
    if (depends_on_data) {
      // Guess the length, for the choice of schedules. Bounds that move with a loop's counter are often a fixed
      // distance apart. Others are taken to keep half of the axis.
      const Size distance = from && to && step > 0 ? *to - *from : Size(0);
      const bool is_window = distance.is_constant() && distance.constant() > 0;
      span = is_window ? named_length(min(span, distance), min(length, distance))
                       : named_length(span, ceil_div(length, 2));
    }
    span = shortened_size(span);
    add_axis({shortened_size(start), std::abs(step) == 1 ? span : floor_div(span - 1, std::abs(step)) + 1, step});
  }

  bool is_whole(size_t axis) const {
    const Selection& s = axes_[axis];
    return !s.picks.defined() && !s.thread_start.defined() && !s.drops && s.start == 0 && s.step == 1 &&
           s.count == shape_[axis];
  }

  /// The axis of the result at which the picks' axes start. As in NumPy, picks on neighbouring axes stay in place, as
  /// in `x[:, i, j]`. If a window or an ellipsis lies between them, as in `x[:, i, :, j]`, they go to the front.
  int place_of_picks() const {
    int windows = 0;
    std::optional<int> place;
    bool follows_ellipsis = false;
    for (const Selection& s : axes_) {
      follows_ellipsis |= place.has_value() && ellipsis_at_ == &s - axes_.data();
      if (s.picks.defined() && (follows_ellipsis || place.value_or(windows) != windows)) return 0;
      if (s.picks.defined()) place = windows;
      windows += !s.picks.defined() && !s.drops;
    }
    return place.value_or(0);
  }

  Sizes result_shape(const Sizes& picked) const {
    Sizes shape;
    for (const Selection& s : axes_)
      if (!s.picks.defined() && !s.drops) shape.push_back(s.count);
    shape.insert(shape.begin() + place_of_picks(), picked.begin(), picked.end());
    return shape;
  }

  Tensor fitted(const Tensor& values, const Sizes& shape) const {
    Tensor typed = stored_as("an assignment", values, x_.dtype());
    while (typed.rank() > static_cast<int>(shape.size()) && sizes_of(typed)[0] == 1) typed = squeeze(typed, {0});
    return broadcast_view("an assignment", typed, shape);
  }

  const Tensor& x_;
  const Sizes own_;                    ///< The shape of x.
  size_t next_ = 0;                    ///< The first axis of x that no index has taken yet.
  bool has_arrays_ = false;            ///< Whether any index is a mask or has an axis.
  Sizes shape_;                        ///< The shape of x, with a 1 for each new axis.
  std::optional<size_t> ellipsis_at_;  ///< Among `axes_`, also if it stands for none of them.
  std::vector<Selection> axes_;        ///< One for each axis of `shape_`.
};

/// `x[mask] = scalar` as a `where`, which needs no positions, and so does not wait for the device to count them. Gives
/// an undefined tensor for any other assignment.
Tensor filled_under_mask(const Tensor& x, const Indices& indices, const Tensor& values) {
  if (indices.entries.size() != 1 || !is_mask(indices.entries[0])) return {};
  const Tensor& mask = indices.entries[0].tensor;
  if (mask.rank() > x.rank() || values.rank() > x.rank() - mask.rank()) return {};
  if (!require_mask_fits(x, mask, 0)) return {};
  return where(reshape_view(mask, ir::joined(sizes_of(mask), Sizes(x.rank() - mask.rank(), 1))),
               broadcast_view("an assignment", stored_as("an assignment", values, x.dtype()), sizes_of(x)), x);
}

}  // namespace

Tensor with_traced_indices(Key key, const Indices& indices, const Tensors& operands,
                           FunctionRef<Tensor(const Indices&, const Tensors&)> body) {
  if (is_tracing()) return body(indices, operands);
  Tensors arguments = operands;
  for (const Index& index : indices.entries) {
    key.add(index.kind);
    key.add(index.slice.step);
    arguments.insert(arguments.end(), {index.tensor, index.slice.start, index.slice.stop});
  }
  return fused(key, indices.where, arguments, [&](const Tensors& in) {
    Indices traced = indices;
    size_t next = operands.size();
    for (Index& index : traced.entries)
      for (Tensor* part : {&index.tensor, &index.slice.start, &index.slice.stop}) *part = in[next++];
    return body(traced, in);
  });
}

Tensor scatter_at(const Tensor& x, const Indices& indices, const Tensor& values) {
  const Tensor filled = filled_under_mask(x, indices, values);
  return filled.defined() ? filled : Subscript(x, indices).scatter(values);
}

/// It moves the array into a variable for the write, since a write to a variable happens in place, and either whole or
/// not at all.
bool set_in_place(Tensor& x, const Indices& indices, const Tensor& values) {
  if (is_tracing()) return false;
  const bool owns_its_memory =
      Access::is_only_handle(x) && Access::state(x).kind == TensorState::Kind::array && is_sole_owner(array_of(x));
  if (!owns_its_memory || &values == &x || std::ranges::any_of(indices.entries, is_mask)) return false;
  // With an operand on another device, the usual way has the better message.
  if (!values.is_number() && values.device() != x.device()) return false;
  const CallSite at(indices.where);
  thread_local const Variable holder = Access::variable({.birth = next_serial()});
  const Key key("set_in_place", holder, x.dtype(), x.rank(), x.device().name());
  rt::Array& held = Access::cell(holder)->array;
  held = std::exchange(Access::state(x).array, {});
  const auto give_back = [&](rt::Array* array) { Access::state(x).array = std::exchange(*array, {}); };
  const std::unique_ptr<rt::Array, decltype(give_back)> loan(&held, give_back);
  with_traced_indices(key, indices, {values}, [&](const Indices& traced, const Tensors& in) {
    holder.assign(scatter_at(holder.value(), traced, in[0]));
    return Tensor();
  });
  return true;
}

}  // namespace detail

using namespace detail;

Tensor Tensor::operator[](const Indices& indices) const& {
  const CallSite at(indices.where);
  const bool is_view = std::ranges::all_of(indices.entries, [](const Index& index) {
    return index.kind != Kind::tensor || (index.tensor.is_number() && is_integer(index.tensor.dtype()));
  });
  if (is_view) return Subscript(*this, indices).read();
  return with_traced_indices("index", indices, {*this},
                             [](const Indices& traced, const Tensors& in) { return Subscript(in[0], traced).read(); });
}

IndexedTensor Tensor::operator[](const Indices& indices) & { return {*this, indices}; }

Tensor with_set(const Tensor& x, const Indices& indices, const Tensor& values) {
  const CallSite at(indices.where);
  return with_traced_indices("with_set", indices, {x, values}, [](const Indices& traced, const Tensors& in) {
    if (Trace::current()->scopes().kernel())
      fail("a kernel can write only variables and buffers, but this is a plain tensor; make it with `variable`");
    if (Tensor filled = filled_under_mask(in[0], traced, in[1]); filled.defined()) return filled;
    const Subscript subscript(in[0], traced);
    const bool is_elementwise = !subscript.has_picks() && subscript.starts_with_window();
    return is_elementwise ? subscript.select(in[1]) : subscript.scatter(in[1]);
  });
}

IndexedTensor::IndexedTensor(Tensor& whole, const Indices& indices)
    : Tensor(std::as_const(whole)[indices]), whole_(&whole), indices_(indices) {}

IndexedTensor IndexedTensor::operator[](const Indices& indices) && {
  IndexedTensor part(*this, indices);
  part.outer_ = this;
  return part;
}

// NOLINTNEXTLINE(misc-unconventional-assign-operator): as in the header.
void IndexedTensor::operator=(const Tensor& values) && {
  if (outer_) {
    std::move(*outer_) = with_set(*whole_, indices_, values);
    return;
  }
  // What was read would keep the write from happening in place.
  if (&values != this) Tensor::operator=({});
  if (!set_in_place(*whole_, indices_, values)) *whole_ = with_set(*whole_, indices_, values);
}

}  // namespace tfc
