#include "frontend/dsl/control/scopes.h"

#include <algorithm>

#include "frontend/dsl/control/path_sizes.h"
#include "frontend/dsl/control/rebinding.h"
#include "frontend/dsl/trace/parameters.h"
#include "frontend/dsl/trace/promotion.h"
#include "tfc/elementwise.h"

namespace tfc::detail {
namespace {

using RegionKind = ir::Region::Kind;

Scopes::CellRef new_flag() {
  return std::make_shared<Cell>(
      Cell{.birth = next_serial(), .trace = Trace::current()->serial(), .value = false, .is_flag = true});
}

/// Whether `value` can stand where `model` does, if need be after a plain number has taken its type.
bool fits(const Tensor& value, const Tensor& model) {
  if (value.is_weak()) return join(element_type(value), element_type(model)) == element_type(model);
  if (element_type(value) != element_type(model) || value.rank() != model.rank()) return false;
  const Sizes a = sizes_of(value), b = sizes_of(model);
  return std::ranges::equal(a, b, [](const Size& x, const Size& y) { return decide(x, Relation::equal, y) != false; });
}

/// A value that `fits`, with this type and shape. Zeros stand in for an undefined one.
Value fitted(const Tensor& value, ElementType type, const Sizes& shape) {
  if (value.defined() && !value.is_weak()) return value_of(value);
  ir::Builder& b = builder();
  return b.broadcast(value.defined() ? value_of(converted(value, type)) : b.constant(type.dtype, 0), shape);
}

/// The same, computed at the end of a closed region. Sizes that depend on data get a run-time check there.
Value fitted_in(ir::RegionId region, const Tensor& value, ElementType type, const Sizes& shape,
                FunctionRef<std::string()> mismatch) {
  builder().reopen(region);
  if (value.defined() && !value.is_weak()) require_shape(sizes_of(value), shape, mismatch);
  const Value result = fitted(value, type, shape);
  builder().unwind(builder().depth() - 1);
  return result;
}

std::string label_of(const Cell& cell) { return cell.name.value_or("a value"); }

/// Why the two paths' values cannot merge after a conditional, or "" if they can. `model` is the one whose type both
/// would take.
std::string clash_between(const Cell& cell, const Tensor& x, const Tensor& y, const Tensor& model) {
  // A number fills the other path's shape. After a path that has left, that shape may be a mere stand-in.
  const bool lacks_shape =
      (x.is_weak() || y.is_weak()) && (has_local_size(model) || (cell.fill_with_zeros && has_size_from_paths(model)));
  if (!lacks_shape && (fits(x, y) || fits(y, x))) return "";
  return fmt::format("{} is {} on one path of a conditional and {} on the other", label_of(cell), tfc::describe(x),
                     tfc::describe(y));
}

}  // namespace

/// Puts the scopes back as they were when an exception passes, so that the trace can go on.
class Scopes::Unwinder {
 public:
  explicit Unwinder(Scopes& scopes)
      : scopes_(scopes), depth_(scopes.scopes_.size()), exits_(scopes.exits_.size()), regions_(builder().depth()) {}
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder() {
    if (std::uncaught_exceptions() == exceptions_) return;
    while (scopes_.scopes_.size() > depth_) scopes_.close();
    scopes_.exits_.resize(exits_);
    builder().unwind(regions_);
  }

  size_t depth() const { return depth_; }

 private:
  Scopes& scopes_;
  size_t depth_, exits_, regions_;
  int exceptions_ = std::uncaught_exceptions();
};

void Scopes::touch(const CellRef& cell, bool is_written) {
  for (Scope& scope : scopes_) {
    if (scope.birth < cell->birth) continue;
    if (scope.thread) return;
    if (!scope.places.try_emplace(cell.get(), scope.changes.size()).second) continue;
    Change& change = scope.changes.emplace_back(Change{cell, {cell->value, cell->fault}});
    // A path sets a `fill_with_zeros` cell only once. So if a continuation sets it, its present value belongs to the
    // paths that have jumped, and is undefined in the continuation.
    if (is_written && cell->fill_with_zeros && scope.has_not_left != ir::no_value) replace_unwatched(cell->value, {});
    if (!scope.is_loop || !cell->value.defined()) continue;
    const Value param = builder().param(scope.region, {cell->value.dtype(), sizes_of(cell->value)});
    change.entry = wrap(param, cell->value.is_weak());
    // A path that has jumped starts no further round, so a flag is known to be false at the top of each.
    if (!cell->is_flag) replace_unwatched(cell->value, change.entry);
  }
}

Tensor Scopes::read(const CellRef& cell) {
  touch(cell, false);
  if (!cell->fault.empty()) throw Error(cell->fault);
  return cell->value;
}

void Scopes::write(const CellRef& cell, Tensor value) {
  if (const ThreadBody* thread = innermost_thread(); thread && thread->birth > cell->birth)
    fail("a thread cannot assign {} from outside its body as a whole; a kernel may write the elements of a variable",
         label_of(*cell));
  // Where paths meet, a parameter may have a shape that only a closed branch has seen.
  if (cell->is_parameter && value.defined() && !has_anchor(*cell, value)) value = as_assigned(*cell, value);
  touch(cell, true);
  replace_unwatched(cell->value, std::move(value));
  cell->fault.clear();
}

Scopes::Scope& Scopes::open(RegionKind kind) {
  return scopes_.emplace_back(Scope{next_serial(), builder().open(kind), kind == RegionKind::loop});
}

Scopes::Scope Scopes::close() {
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (Change& change : scope.changes) {
    change.after = {change.cell->value, std::exchange(change.cell->fault, change.before.fault)};
    replace_unwatched(change.cell->value, change.before.value);
  }
  builder().close({});
  return scope;
}

void Scopes::close_continuations(size_t depth) {
  while (scopes_.size() > depth) {
    const Scope continuation = close();
    open(RegionKind::branch);  // The paths that have jumped do nothing.
    const Scope skipped = close();
    merge(continuation.has_not_left, continuation, skipped, false);
  }
}

void Scopes::open_continuation() {
  std::vector<CellRef> flags;
  Tensor left = false;
  for (const Exit& exit : exits_) {
    if (exit.left->value.is_number() && !exit.left->value.item<bool>()) continue;
    flags.push_back(exit.left);
    left = left | exit.left->value;
  }
  if (flags.empty()) return;
  const Value has_not_left = value_of(!left);
  open(RegionKind::branch).has_not_left = has_not_left;
  // Inside the continuation, every flag is known to be false.
  for (const CellRef& flag : flags) write(flag, false);
}

void Scopes::block(FunctionRef<void(size_t)> body) { block(false, body); }

void Scopes::block(bool ends_round, FunctionRef<void(size_t)> body) {
  const Unwinder unwinder(*this);
  exits_.push_back({new_flag(), ends_round});
  body(exits_.size() - 1);
  const bool is_used = exits_.back().is_used;
  exits_.pop_back();
  // If nothing jumps to this exit, the open continuations belong to outer ones. They stay open, so that what the body
  // made stays valid after it.
  if (!is_used && scopes_.size() > unwinder.depth()) return;
  close_continuations(unwinder.depth());
  open_continuation();
}

void Scopes::leave(size_t exit) {
  exits_[exit].is_used = true;
  write(exits_[exit].left, true);
  open_continuation();
}

void Scopes::leave_loop(bool round_only) {
  const ThreadBody* thread = innermost_thread();
  for (size_t exit = exits_.size(); exit-- > 0;) {
    const bool is_outside_thread = thread && thread->birth > exits_[exit].left->birth;
    if (is_outside_thread) break;
    // The exit of a whole loop comes just before that of its round.
    if (exits_[exit].ends_round) return leave(round_only ? exit : exit - 1);
  }
  fail("`{}` needs a loop around it", round_only ? "continue" : "break");
}

void Scopes::branch(Value condition, FunctionRef<void()> then, FunctionRef<void()> otherwise, bool keep) {
  const Unwinder unwinder(*this);
  const auto trace_side = [&](FunctionRef<void()> body) {
    open(RegionKind::branch);
    {
      // Only a checkpoint sets `keep`. Its body always runs once, so it may rebind handles from outside.
      std::optional<TracedBody> watch;
      if (!keep) watch.emplace(TracedBody::Kind::branch);
      body();
    }
    close_continuations(unwinder.depth() + 1);
    return close();
  };
  const Scope first = trace_side(then);
  merge(condition, first, trace_side(otherwise), keep);
  open_continuation();
}

void Scopes::merge(Value condition, const Scope& then, const Scope& otherwise, bool keep) {
  ir::Builder& b = builder();
  std::vector<std::pair<CellRef, bool>> merged;  // For each result its cell, and whether it is weak.
  std::vector<ir::Type> types;
  PathSizes sizes;
  const auto merge_cell = [&](const Change& change) {
    const auto after = [&](const Scope& side) {
      const auto found = side.places.find(change.cell.get());
      return found == side.places.end() ? change.before : side.changes[found->second].after;
    };
    const Contents x = after(then), y = after(otherwise);
    if (x.is(change.before) && y.is(change.before)) return;
    const bool both = x.value.defined() && y.value.defined();
    const Tensor& model = !y.value.defined() || (both && fits(y.value, x.value)) ? x.value : y.value;
    std::string fault = both ? clash_between(*change.cell, x.value, y.value, model) : "";
    if (fault.empty()) fault = x.fault.empty() ? y.fault : x.fault;
    // A script's name may never be read again, so its error waits for a read.
    if (!fault.empty() && !change.cell->name) throw Error(fault);
    const bool is_defined_after = both || (change.cell->fill_with_zeros && model.defined());
    if (!fault.empty() || !is_defined_after) {
      write(change.cell, {});
      change.cell->fault = fault;
      return;
    }
    const PathSizes::Shapes shapes = sizes.merge(x.value, y.value, model);
    const auto mismatch = [&] {
      return label_of(*change.cell) +
             " has another shape on each path of a conditional; a size may differ only if data decide it inside a "
             "branch";
    };
    const Value first = fitted_in(then.region, x.value, element_type(model), shapes.then, mismatch);
    const Value second = fitted_in(otherwise.region, y.value, element_type(model), shapes.otherwise, mismatch);
    b.graph().regions[then.region].results.push_back(first);
    b.graph().regions[otherwise.region].results.push_back(second);
    types.push_back({model.dtype(), shapes.after});
    merged.emplace_back(change.cell, model.is_weak());
  };
  for (const Change& change : then.changes) merge_cell(change);
  for (const Change& change : otherwise.changes)
    if (!then.places.contains(change.cell.get())) merge_cell(change);

  ir::Node node{.op = Op::cond, .args = {condition}, .regions = {then.region, otherwise.region}};
  if (keep) node.ints = {1};
  const Values results = sizes.add(std::move(node), types);
  for (size_t i = 0; i < results.size(); ++i) write(merged[i].first, wrap(results[i], merged[i].second));
}

void Scopes::loop(Value limit, Value go, FunctionRef<void(Value)> body, FunctionRef<Tensor()> goes_on) {
  block(false, [&](size_t) {
    const size_t depth = scopes_.size();
    // Trace the body until the types of its carries no longer change.
    while (true) {
      open(RegionKind::loop);
      const Value round = builder().param(builder().type(limit));
      const CellRef again = new_flag();
      {
        const TracedBody watch(TracedBody::Kind::loop);
        block(true, [&](size_t) { body(round); });
        write(again, goes_on());
        watch.check_next_round();
      }
      close_continuations(depth + 1);
      const Value next = value_of(again->value);
      Scope scope = close();
      if (!promote_carries(scope)) return finish_loop(limit, go, next, scope);
    }
  });
}

bool Scopes::promote_carries(Scope& scope) {
  bool changed = false;
  for (const Change& change : scope.changes) {
    const Tensor &entry = change.entry, &after = change.after.value;
    const bool enters_as_number = entry.defined() && entry.is_weak();
    if (!enters_as_number || !after.defined()) continue;
    if (fits(after, entry) || has_local_size(after)) continue;
    const auto type = join(element_type(entry), element_type(after));
    if (!type) continue;
    const Value scalar = value_of(converted(change.before.value, *type));
    write(change.cell, wrap(builder().broadcast(scalar, sizes_of(after)), type->weak));
    changed = true;
  }
  return changed;
}

void Scopes::finish_loop(Value limit, Value go, Value goes_on, Scope& scope) {
  ir::Builder& b = builder();
  Values params = ir::head(b.graph().regions[scope.region].params, 1), initial, next;
  std::vector<const Change*> carried;
  for (Change& change : scope.changes) {
    const Tensor& after = change.after.value;
    // A `fill_with_zeros` cell that the body sets first enters the loop as zeros.
    if (!change.entry.defined() && change.cell->fill_with_zeros) {
      if (!after.defined() || has_local_size(after)) {
        write(change.cell, {});
        change.cell->fault =
            after.defined() ? label_of(*change.cell) + " cannot leave a traced loop, since data decide its size inside"
                            : change.after.fault;
        continue;
      }
      change.before.value = wrap(fitted({}, element_type(after), sizes_of(after)), after.is_weak());
      change.entry = wrap(b.param(scope.region, {after.dtype(), sizes_of(after)}), after.is_weak());
    }
    if (!change.entry.defined()) continue;
    const Value param = Access::state(change.entry).value;
    if (!after.defined() || !fits(after, change.entry)) {
      const std::string fault = fmt::format(
          "a loop must keep the type of what it carries, but {} enters as {} and leaves as {}", label_of(*change.cell),
          tfc::describe(change.entry), after.defined() ? tfc::describe(after) : "different types");
      if (!change.cell->name) throw Error(fault);
      write(change.cell, {});
      change.cell->fault = fault;
      change.after.value = change.entry;
    }
    params.push_back(param);
    initial.push_back(value_of(change.before.value));
    next.push_back(fitted_in(scope.region, after, element_type(change.entry), sizes_of(change.entry), [&] {
      return fmt::format("a loop must keep the shape of what it carries, but changes that of {}",
                         label_of(*change.cell));
    }));
    carried.push_back(&change);
  }
  ir::Region& region = b.graph().regions[scope.region];
  region.params = params;
  region.results = ir::joined({goes_on}, next);
  const Values results = b.add({.op = Op::loop, .args = ir::joined({limit, go}, initial), .regions = {scope.region}},
                               b.types(ir::tail(params, 1)));
  for (size_t i = 0; i < results.size(); ++i)
    if (next[i] != params[i + 1]) write(carried[i]->cell, wrap(results[i], carried[i]->entry.is_weak()));
}

ir::RegionId Scopes::thread(ThreadBody& thread, FunctionRef<Values()> body, std::optional<MemberIndex> index) {
  const Unwinder unwinder(*this);
  Scope& scope = open(RegionKind::thread);
  scope.member_index = index;
  scope.thread = &thread;
  thread.birth = scope.birth;
  thread.region = scope.region;
  Values results = body();
  take_shared_tickets(close());
  builder().graph().regions[thread.region].results = std::move(results);
  return thread.region;
}

std::pair<ir::RegionId, std::vector<Scopes::CellRef>> Scopes::function(FunctionRef<Values()> body, MemberIndex index) {
  const Unwinder unwinder(*this);
  open(RegionKind::member).member_index = index;
  Values results = body();
  if (scopes_.size() != unwinder.depth() + 1) fail("`break` and `continue` cannot leave a transformed function");
  std::vector<CellRef> assigned;
  for (const Change& change : scopes_.back().changes) {
    if (change.cell->value.is(change.before.value)) continue;
    assigned.push_back(change.cell);
    results.push_back(value_of(change.cell->value));
  }
  const Scope closed = close();
  builder().graph().regions[closed.region].results = std::move(results);
  take_shared_tickets(closed);
  return {closed.region, assigned};
}

Values Scopes::entries_of_open_loops(const Cell& cell) const {
  Values entries;
  for (const Scope& scope : scopes_)
    if (const auto place = scope.places.find(&cell); scope.is_loop && place != scope.places.end())
      entries.push_back(value_of(scope.changes[place->second].entry));
  return entries;
}

uint64_t Scopes::birth_in_frame() const {
  for (size_t i = scopes_.size(); i-- > 0;)
    if (scopes_[i].thread || builder().graph().regions[scopes_[i].region].kind == RegionKind::member)
      return scopes_[i].birth + 1;
  return 0;
}

Scopes::ThreadBody* Scopes::innermost_thread() const {
  for (size_t i = scopes_.size(); i-- > 0;)
    if (scopes_[i].thread) return scopes_[i].thread;
  return nullptr;
}

Scopes::ThreadBody* Scopes::kernel() const {
  for (const Scope& scope : scopes_)
    if (scope.thread && scope.thread->is_kernel) return scope.thread;
  return nullptr;
}

}  // namespace tfc::detail
