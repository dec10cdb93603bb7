#include "frontend/dsl/trace/trace.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/rewriter.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/split_complex.h"
#include "tfc/complex.h"

namespace tfc::detail {
namespace {

constexpr const char* escaped_value =
    "a traced value is used outside the compiled function that made it; return it, or assign it to a variable";

constexpr int most_nodes = 1'000'000;
constexpr size_t most_nesting = 200;

/// A collective under `vmap` passes, since batching has moved it out of the region by now.
void refuse_collectives_in_threads(const ir::Graph& graph) {
  using Kind = ir::Region::Kind;
  for (const ir::Node& node : graph.nodes) {
    if (node.op != Op::collective) continue;
    for (ir::RegionId id = node.parent; id > 0; id = graph.regions[id].parent)
      if (graph.regions[id].kind == Kind::thread || graph.regions[id].kind == Kind::member)
        throw Error(
            "a collective is a step of the whole process, so it cannot be inside a kernel, tabulate, foreach, "
            "map_rows or a combiner",
            node.where);
  }
}

}  // namespace

std::vector<Trace::Axis> Trace::axes_of(std::span<const int64_t> shape) {
  std::vector<Axis> axes;
  for (const int64_t length : shape) axes.push_back({.length = length, .has_symbol = length != 1});
  return axes;
}

Trace::Trace(Device device, bool pinned) : outer_(std::exchange(current(), this)), device_(device), pinned_(pinned) {
  program_.deterministic = is_deterministic();
}

Trace::~Trace() { current() = outer_; }

Trace*& Trace::current() {
  thread_local Trace* trace = nullptr;
  return trace;
}

Trace& Trace::required(std::string_view what) {
  if (!current()) fail("{} can only be used inside a compiled function", what);
  return *current();
}

Trace& Trace::of_traced_value() {
  if (!current()) fail("{}", escaped_value);
  return *current();
}

Size Trace::new_symbol(ir::Range range, const Axis& example) {
  const int id = static_cast<int>(program_.graph.symbols.size());
  examples_[id] = example.length;
  if (!example.name.empty()) symbol_names_[id] = example.name;
  return builder_.new_symbol(range, example.length);
}

Value Trace::add_input(ir::Type type, compiler::Input input, Source source) {
  program_.inputs.push_back(std::move(input));
  sources_.push_back(std::move(source));
  return builder_.param(0, std::move(type));
}

Value Trace::symbolic_input(DType dtype, std::span<const Axis> axes, Source source) {
  ir::Type type{dtype};
  compiler::Input input;
  for (const Axis& axis : axes) {
    type.shape.push_back(axis.has_symbol ? new_symbol(any_size, axis) : Size(axis.length));
    input.symbols.push_back(type.shape.back().as_symbol().value_or(compiler::Input::no_symbol));
  }
  return add_input(std::move(type), std::move(input), std::move(source));
}

Value Trace::frozen_input(const Tensor& x) {
  // The owner of live memory, such as NumPy, goes on writing it, so the trace captures a copy.
  if (array_of(x).storage->is_live()) {
    live_captures_.push_back(x);
    return frozen_input(make_tensor(array_of(x).lasting()));
  }
  const rt::Array& array = array_of(x);
  return add_input({array.dtype, {array.shape.begin(), array.shape.end()}},
                   {.symbols = std::vector<int>(array.rank(), compiler::Input::no_symbol),
                    .is_constant = !array.storage->borrowed()},
                   {.frozen = x});
}

Tensor Trace::tensor_argument(DType dtype, std::span<const Axis> axes) {
  return wrap(symbolic_input(dtype, axes, {}), false);
}

Tensor Trace::argument(const Tensor& example) {
  if (!example.is_number()) return tensor_argument(example.dtype(), axes_of(array_of(example).shape));
  if (is_complex(example.dtype())) {
    const Tensor real_part = argument(0.0);
    return make_complex(real_part, argument(0.0));
  }
  if (example.dtype() != i64) return wrap(add_input({example.dtype()}, {.is_number = true}, {}), true);
  return integer_argument({static_cast<int64_t>(Access::state(example).number)});
}

Tensor Trace::integer_argument(const Axis& example) {
  const Size symbol = new_symbol({}, example);
  add_input({i64}, {.is_number = true, .symbols = {symbol.as_symbol().value_or(0)}}, {});
  return wrap(builder_.size(symbol), true);
}

Tensor Trace::embed(rt::Array data) { return wrap(frozen_input(make_tensor(std::move(data))), false); }

void Trace::adopt_device(Device device) {
  if (pinned_ && device != device_)
    fail("a function's tensors must be on one device, but some are on {} and some on {}; move them with `to`",
         device_.name(), device.name());
  device_ = device;
  pinned_ = true;
}

const std::shared_ptr<Cell>& Trace::local_cell(const std::shared_ptr<Cell>& cell) {
  if (cell->trace == serial_) return cell;
  if (cell->trace != 0) fail("a variable is used outside the compiled function that made it");
  if (const auto found = local_cells_.find(cell.get()); found != local_cells_.end()) return found->second;
  const std::shared_lock lock(cell->mutex);
  adopt_device(cell->array.driver().device());
  const auto assumed = assumed_axes_.find(cell.get());
  const std::vector<Axis> axes = assumed == assumed_axes_.end() ? axes_of(cell->array.shape) : assumed->second;
  const Value held = symbolic_input(cell->array.dtype, axes, {.variable = cell});
  return local_cells_[cell.get()] = std::make_shared<Cell>(Cell{.birth = 0,
                                                                .is_parameter = cell->is_parameter,
                                                                .trace = serial_,
                                                                .value = wrap(held, false),
                                                                .anchors = {held}});
}

const ir::Type& Trace::type_of(const TensorState& state) const {
  if (state.trace != serial_) fail("{}", escaped_value);
  return program_.graph.type(state.value);
}

Value Trace::value_of(const Tensor& x) {
  const TensorState& state = Access::state(x);
  if (state.kind == TensorState::Kind::number && is_complex(state.dtype))
    return builder_.add(
        {Op::make_complex, {c128}, {builder_.constant(f64, state.number), builder_.constant(f64, state.imaginary)}});
  if (state.kind == TensorState::Kind::number) return builder_.constant(state.dtype, state.number);
  if (state.kind == TensorState::Kind::array) {
    if (const auto found = frozen_.find(&state); found != frozen_.end()) return found->second;
    adopt_device(x.device());
    return frozen_[&state] = frozen_input(x);
  }
  type_of(state);  // Fails if another trace made it.
  if (!builder_.is_open(program_.graph[state.value].parent))
    fail("a traced value is used outside the loop, branch or kernel that made it; assign it to a variable there");
  return state.value;
}

Tensor Trace::wrap(Value value, bool weak) {
  if (value >= most_nodes)
    fail("a function may trace at most {} ops; keep a long loop a loop, with `loop`", most_nodes);
  if (builder_.depth() > most_nesting) fail("traced branches and loops nest more than {} deep", most_nesting);
  const ir::Node& node = program_.graph[value];
  if (node.type.rank() > rt::most_axes)
    fail("a tensor has at most {} axes, but got {}", rt::most_axes, node.type.rank());
  if (weak && node.op == Op::constant && !is_complex(node.type.dtype))
    return make_number(node.type.dtype, node.ints[0]);
  return Access::tensor(
      {.kind = TensorState::Kind::traced, .dtype = node.type.dtype, .weak = weak, .trace = serial_, .value = value});
}

Size Trace::resolve(const Size& size) const {
  if (replacements_.empty()) return size;
  if (const auto symbol = size.as_symbol()) {
    const auto found = replacements_.find(*symbol);
    return found == replacements_.end() ? size : found->second;
  }
  if (!size.any_symbol([&](int id) { return replacements_.contains(id); })) return size;
  return size.substitute([&](const ir::Atom& symbol) {
    const auto found = replacements_.find(symbol.id);
    return found == replacements_.end() ? std::nullopt : std::optional(found->second);
  });
}

std::optional<int64_t> Trace::example(const Size& size) const {
  if (size.any_symbol([&](int id) { return !examples_.contains(id); })) return std::nullopt;
  return size.evaluate([&](int id) { return examples_.at(id); });
}

bool Trace::replace(const Size& symbol, const Size& replacement) {
  const auto id = symbol.as_symbol();
  if (!id || (replacement.has_symbol(*id) && replacement != symbol)) return false;
  if (!replacement.is_constant() && replacement.range().min < symbol.range().min) return false;
  replacements_[*id] = replacement;
  for (auto& [other, size] : replacements_)
    if (other != *id && size.has_symbol(*id)) size = resolve(size);
  return true;
}

void Trace::add_guard(const compiler::Guard& guard) {
  guards_.add(guard);
  const Size &a = guard.a, &b = guard.b;
  if (guard.holds && guard.relation == Relation::equal) {
    // Replace the later symbol if that is possible, and else the other side.
    const bool a_is_later = a.as_symbol() > b.as_symbol();
    const Size& later = a_is_later ? a : b;
    const Size& earlier = a_is_later ? b : a;
    if (!replace(later, earlier)) replace(earlier, later);
  } else if (const auto id = b.as_symbol(); id && guard.holds && a == 0) {
    // After `0 <= s`, use the same symbol with a range that starts at 0.
    replace(b, Size::symbol(*id));
  }
}

compiler::Program Trace::finish(Values results) {
  ir::Graph& graph = program_.graph;
  for (size_t i = 0; i < sources_.size(); ++i) {
    Source& source = sources_[i];
    if (source.frozen.defined() && source.frozen.device() != device_)
      source.frozen = make_tensor(array_of(source.frozen).copy_to(rt::driver_for(device_)));
    if (!source.variable) continue;
    const Value held = value_of(local_cells_.at(source.variable.get())->value);
    if (held == graph.root().params[i]) continue;
    program_.inputs[i].new_value = static_cast<int>(results.size());
    results.push_back(held);
  }
  graph.root().results = std::move(results);
  compiler::Program done{ir::simplify(graph, replacements_), program_.inputs, guards_.all(), program_.deterministic};
  done.graph.rules.clear();
  if (collectives > 0) refuse_collectives_in_threads(done.graph);
  ir::split_complex(done);
  return done;
}

ir::Builder& builder() { return Trace::current()->builder(); }
Value value_of(const Tensor& x) { return Trace::current()->value_of(x); }
Tensor wrap(Value value, bool weak) { return Trace::current()->wrap(value, weak); }

Values values_of(const Tensors& tensors) {
  Values values;
  values.reserve(tensors.size());
  for (const Tensor& x : tensors) values.push_back(value_of(x));
  return values;
}

Tensors wrap(const Values& values) {
  Tensors tensors;
  for (Value v : values) tensors.push_back(wrap(v));
  return tensors;
}

}  // namespace tfc::detail
