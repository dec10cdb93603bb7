#include "compiler/plan/lower.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/ir/affine_view.h"
#include "compiler/ir/collective_op.h"
#include "compiler/ir/op_views.h"
#include "compiler/plan/plan_writer.h"
#include "compiler/schedule/families.h"
#include "compiler/schedule/product/library_product.h"
#include "compiler/schedule/stencil.h"
#include "compiler/transform/protect_variables.h"
#include "runtime/device/driver.h"
#include "runtime/distributed/collective_step.h"

namespace tfc::compiler {
namespace {

using namespace ir;
using Kind = Cluster::Kind;
using rt::StepKind;
using rt::Term;

class Lowering {
 public:
  Lowering(const Context& context, Scheduler& scheduler)
      : context_(context), scheduler_(scheduler), graph_(context.graph), on_host_(context.placement.on_host) {}

  Compiled run(const Block& block) {
    const Region& root = graph_.root();
    for (size_t i = 0; i < root.params.size(); ++i) {
      const Parameter& parameter = context_.program.parameters[i];
      add_input(root.params[i], parameter);
      if (parameter.new_value >= 0) old_values_[storage_of(graph_, root.results[parameter.new_value])] = root.params[i];
      if (changes_shape(context_.program, i)) held_to_the_end_.push_back(root.params[i]);
    }
    lower_block(
        block, tensors_among(root.params), root.results,
        [&] {
          if (context_.target.is_gpu && !held_to_the_end_.empty()) w_.step(StepKind::wait, {});
          for (Value v : root.results) w_.plan.outputs.push_back({graph_.dtype(v), slot(v), sizes(graph_.shape(v))});
        },
        true);
    w_.plan.checks = graph_.checks;
    return {std::move(w_.plan), std::move(kernels_), std::move(choices_)};
  }

 private:
  Term slot(Value v) const { return slots_.at(storage_of(graph_, v)); }
  Term new_slot_for(Value v) {
    slots_[v] = w_.new_slot();
    return slots_[v];
  }
  Term new_register_for(Value v) {
    registers_[v] = w_.new_register();
    return registers_[v];
  }
  Term host(Value v) {
    if (graph_[v].op == Op::constant) return Term::number(graph_[v].ints[0]);
    return graph_[v].op == Op::size ? w_.size(graph_[v].sizes[0]) : registers_.at(v);
  }
  std::vector<Term> sizes(const Sizes& all) {
    std::vector<Term> terms;
    for (const Size& size : all) terms.push_back(w_.size(size));
    return terms;
  }
  Term bytes(Value v) { return w_.size(graph_.type(v).numel() * size_of(graph_.dtype(v))); }
  Values tensors_among(Values values) const {
    std::erase_if(values, [&](Value v) { return on_host_[v]; });
    return values;
  }

  /// An integer or truth value, from the device if need be.
  Term scalar(Value v) {
    if (on_host_[v]) return host(v);
    const Term result = w_.new_register();
    w_.step(StepKind::read, {result, slot(v), Term::number(static_cast<int64_t>(graph_.dtype(v)))});
    return result;
  }

  /// For a size of an input, which is a constant or a multiple of one symbol: gives the term in which the caller passes
  /// it, and binds the symbol.
  Term bind_size(const Size& size, Term given = Term::number(0)) {
    if (size.is_constant()) return Term::number(size.constant());
    const Product& multiple = size.products()[0];
    if (given.kind != Term::Kind::reg) given = w_.new_register();
    w_.bind(Size(multiple.atoms[0]), w_.apply(StepKind::div, given, Term::number(multiple.coefficient)));
    return given;
  }

  void add_input(Value v, const Parameter& parameter) {
    rt::Port port{graph_.dtype(v), parameter.is_number ? new_register_for(v) : new_slot_for(v)};
    for (const Size& size : parameter.sizes) {
      if (parameter.is_number) {
        bind_size(size, port.place);
      } else {
        port.shape.push_back(bind_size(size));
      }
    }
    for (const Size& stride : parameter.strides) port.strides.push_back(bind_size(stride));
    w_.plan.inputs.push_back(std::move(port));
  }

  void release(Value v) {
    w_.step(StepKind::release, {slots_.at(v)});
    // The other branch of a cond may still need the slot of a value from outside.
    if (!borrowed_.contains(v)) w_.recycle(slots_.at(v));
  }

  /// A call that fails must leave its variables as they were. So this extends the life of each old value past the last
  /// cluster that can fail, and an earlier write then goes to a new buffer.
  void hold_old_values(const Block& block, int last_failure, std::unordered_map<Value, int>& last_use) {
    // A GPU's writes wait for its own checks, but know nothing of another rank's.
    const bool fails_at_once = !context_.target.is_gpu || std::ranges::any_of(block, &Cluster::communicates);
    for (const auto& [next, old] : old_values_) {
      int& last = last_use[old];
      if (fails_at_once) {
        last = std::max(last, last_failure);
      } else if (last >= 0 && last < last_failure && block[last].kind != Kind::launch) {
        held_to_the_end_.push_back(old);
      }
    }
    for (Value old : held_to_the_end_) last_use[old] = static_cast<int>(block.size());
  }

  /// Lowers the clusters, and releases each buffer after its last use. The block owns the buffers that it is `given`
  /// and those that it stores. Its `results` live until `hand_over` has passed them on.
  void lower_block(const Block& block, const Values& given, const Values& results, FunctionRef<void()> hand_over,
                   bool is_root = false) {
    const int end = static_cast<int>(block.size());
    std::unordered_map<Value, int> last_use;
    for (Value v : given) last_use[v] = -1;
    int last_failure = -1;
    for (int i = 0; i < end; ++i) {
      for (Value v : block[i].stores) last_use[v] = i;
      for (Value v : joined(block[i].reads, block[i].overwrites))
        if (last_use.contains(v)) last_use[v] = i;
      if (block[i].can_fail) last_failure = i;
    }
    for (Value v : results)
      if (last_use.contains(storage_of(graph_, v))) last_use[storage_of(graph_, v)] = end;
    if (is_root) hold_old_values(block, last_failure, last_use);

    // dying[i + 1] has the buffers whose last use is cluster i, where -1 is the block's start and `end` its hand-over.
    std::vector<Values> dying(end + 2);
    for (const auto& [v, last] : last_use) dying[last + 1].push_back(v);
    for (Values& values : dying) std::ranges::sort(values);
    for (int i = -1; i <= end; ++i) {
      if (i == end) hand_over();
      if (i >= 0 && i < end) lower_cluster(block[i], dying[i + 1]);
      if (i < end || !is_root)
        for (Value v : dying[i + 1]) release(v);
    }
  }

  /// `dying` has the buffers that this cluster is the last to use. Those that it releases early are taken out of the
  /// list.
  void lower_cluster(const Cluster& cluster, Values& dying) {
    if (cluster.kind == Kind::agreement) return w_.step(StepKind::agree, {});
    const CallSite site(graph_[cluster.op()].where, CallSite::Override{});
    switch (cluster.kind) {
      case Kind::collective: return lower_collective(cluster.op(), dying);
      case Kind::host: return lower_host(cluster.op());
      case Kind::cond: return lower_cond(cluster, dying);
      case Kind::loop: return lower_loop(cluster, dying);
      case Kind::allocation: return lower_empty(cluster.op());
      default: break;
    }
    for (size_t i = 0; i < cluster.overwrites.size(); ++i)
      w_.step(StepKind::share, {new_slot_for(cluster.stores[i]), slot(cluster.overwrites[i])});
    for (Value v : cluster.overwrites)
      if (std::ranges::count(cluster.reads, v) == 0 && std::erase(dying, v) > 0) release(v);
    for (size_t i = 0; i < cluster.overwrites.size(); ++i)
      w_.step(StepKind::own, {slot(cluster.stores[i]), bytes(cluster.stores[i])});
    const bool reuses = cluster.overwrites.empty() && allocate_stores(cluster, dying);
    launch(cluster, !reuses);
  }

  void lower_collective(Value v, const Values& dying) {
    const Node& node = graph_[v];
    rt::CollectiveStep step{collective_check(node), collective_form(node)};
    Values operands;
    for (Value x : node.args) operands.push_back(storage_of(graph_, x));
    for (int i = 0; i < node.results; ++i) {
      const Value x = operands[i], result = Graph::result(v, i);
      const bool donates = works_in_place(step.form.kind) && !context_.parameter(x) &&
                           std::ranges::count(dying, x) > 0 && std::ranges::count(operands, x) == 1;
      allocate(result, donates ? x : no_value);
      const Type block = block_type(step.form, graph_.type(node.args[i]));
      step.tensors.push_back({slot(x), slot(result), block.dtype, sizes(block.shape)});
    }
    w_.step(StepKind::collective, step.terms());
  }

  void lower_empty(Value v) {
    sizes(graph_.shape(v));  // So that no arithmetic comes between the two steps.
    for (const int64_t advice : graph_[v].ints)
      w_.step(StepKind::check, {Term::number(1), Term::number(advice), bytes(v)});
    allocate(v);
  }

  void allocate(Value v, Value donor = no_value) {
    std::vector<Term> terms{new_slot_for(v)};
    if (donor != no_value) terms.push_back(slot(donor));
    terms.push_back(Term::number(size_of(graph_.dtype(v))));
    w_.step(donor == no_value ? StepKind::allocate : StepKind::reuse, joined(terms, sizes(graph_.shape(v))));
  }

  /// Gives each result a new buffer, or that of a dying operand. The new value of a variable has the first pick of its
  /// own old buffer. Returns whether any result may have taken an operand's buffer.
  bool allocate_stores(const Cluster& cluster, const Values& dying) {
    std::unordered_set<Value> available(dying.begin(), dying.end());
    std::unordered_map<Value, Value> chosen;
    const auto find_donors = cluster.kind == Kind::foreach ? member_donors : donors_for;
    for (const bool only_own : {true, false}) {
      for (Value v : cluster.stores) {
        const auto old = old_values_.find(v);
        for (Value donor : find_donors(graph_, cluster, v)) {
          const Parameter* parameter = context_.parameter(donor);
          const bool is_own_old_value = old != old_values_.end() && old->second == donor;
          const bool is_variable = parameter && parameter->new_value >= 0;
          const bool fits = (only_own ? is_own_old_value : !is_variable) && (!parameter || parameter->is_plain);
          if (!fits || chosen.contains(v) || !available.contains(donor)) continue;
          available.erase(donor);
          chosen[v] = donor;
        }
      }
    }
    for (Value v : cluster.stores) allocate(v, chosen.contains(v) ? chosen[v] : no_value);
    return !chosen.empty();
  }

  /// The term that a launch passes for a kernel's argument. Buffers that are made for it are added to `temporary`.
  Term term_for(const KernelArgument& argument, const Launch& launch, std::vector<Term>& temporary) {
    switch (argument.kind) {
      case KernelArgument::Kind::tensor: return slot(argument.value);
      case KernelArgument::Kind::host_value: return host(argument.value);
      case KernelArgument::Kind::running_sum:
      case KernelArgument::Kind::size: return w_.size(argument.size);
      case KernelArgument::Kind::reciprocal: return w_.size(Atom::make(Atom::Kind::div, INT64_MAX, argument.size) + 1);
      case KernelArgument::Kind::inherited: return temporary.at(argument.value);
      case KernelArgument::Kind::status: return {Term::Kind::status};
      case KernelArgument::Kind::token: return {Term::Kind::token};
      default: break;
    }
    const Term buffer = temporary.emplace_back(w_.new_slot());
    if (argument.kind == KernelArgument::Kind::table) {
      std::vector<Term> terms{buffer};
      for (const KernelArgument& entry : launch.table) {
        const Term term = term_for(entry, launch, temporary);
        terms.push_back(entry.kind == KernelArgument::Kind::running_sum ? w_.apply(StepKind::add, terms.back(), term)
                                                                        : term);
      }
      w_.step(StepKind::table, std::move(terms));
    } else {
      w_.step(StepKind::allocate, {buffer, w_.size(argument.size)});
      if (argument.kind == KernelArgument::Kind::zeros) w_.step(StepKind::zero, {buffer, w_.size(argument.size)});
    }
    return buffer;
  }

  /// Schedules the cluster and writes its launches. `is_disjoint` says that no result shares a buffer with an operand.
  void launch(Cluster cluster, bool is_disjoint) {
    cluster.may_work_in_place = !is_disjoint;
    std::vector<Term> temporary;
    Scheduler::Scheduled scheduled = scheduler_.schedule(cluster);
    const auto launch_all = [&] {
      for (Launch& made : scheduled.launches) {
        if (made.runs_once) {
          launch_once(cluster, std::move(made), temporary);
        } else {
          launch(cluster, std::move(made), is_disjoint, temporary);
        }
      }
      release_all(temporary);
    };
    const size_t first = choices_.size();
    if (scheduled.prefers_library) {
      lower_library_product(cluster, launch_all);
    } else {
      launch_all();
    }
    std::fill(choices_.begin() + static_cast<ptrdiff_t>(first), choices_.end(), scheduled.choice);
  }

  /// For a launch that packs a constant: the first call runs it and keeps its buffer, and later calls recall that.
  void launch_once(const Cluster& cluster, Launch made, std::vector<Term>& temporary) {
    const Term constant =
        slot(std::ranges::find(made.arguments, KernelArgument::Kind::tensor, &KernelArgument::kind)->value);
    const Term kernel = Term::number(std::ssize(kernels_)), found = w_.new_register();
    std::vector<rt::Step> first_call = w_.block([&] {
      launch(cluster, std::move(made), true, temporary);
      w_.step(StepKind::keep, {temporary.back(), kernel, constant});
    });
    w_.step(StepKind::recall, {found, temporary.back(), kernel, constant});
    w_.add({StepKind::branch, {found}, {}, std::move(first_call)});
  }

  void release_all(const std::vector<Term>& temporary) {
    for (Term buffer : temporary) {
      w_.step(StepKind::release, {buffer});
      w_.recycle(buffer);
    }
  }

  void launch(const Cluster& cluster, Launch made, bool is_disjoint, std::vector<Term>& temporary) {
    made.kernel->is_disjoint = is_disjoint;
    rt::KernelInfo info = describe(context_, cluster, made);
    info.bytes = w_.size(made.bytes ? *made.bytes : bytes_moved(context_, cluster));
    info.flops = w_.size(made.bytes ? 0 : flops(context_, cluster));
    made.kernel->name = info.name;
    // Nothing says how long a user's kernel runs, so it is taken to be worth every thread.
    const bool is_opaque = cluster.kind == Kind::launch;
    const Term groups = is_opaque ? scalar(LaunchOp(graph_[cluster.op()]).groups()) : w_.size(made.groups);
    const Term steps = w_.size(made.bytes ? 0 : instructions(context_, cluster));
    const Term work = is_opaque ? Term::number(INT64_MAX) : w_.apply(StepKind::max, info.bytes, steps);
    std::vector<Term> terms{Term::number(std::ssize(kernels_)), groups, work};
    std::vector<Term> map_words;
    for (const TensorMapArgument& map : made.maps)
      map_words = joined(std::move(map_words), make_map(map, term_for(map.source, made, temporary)));
    for (const KernelArgument& argument : made.arguments)
      terms.push_back(argument.kind == KernelArgument::Kind::map_word ? map_words[argument.value]
                                                                      : term_for(argument, made, temporary));
    w_.step(StepKind::launch, std::move(terms));
    w_.plan.kernels.push_back(std::move(info));
    kernels_.push_back(std::move(made.kernel));
    choices_.emplace_back();
  }

  /// Writes the step that encodes a tensor map, and gives the registers of its words.
  std::vector<Term> make_map(const TensorMapArgument& map, Term source) {
    std::vector<Term> words(rt::TensorMap::words);
    for (Term& word : words) word = w_.new_register();
    std::vector<Term> terms{words[0], source, w_.size(map.offset), Term::number(map.element_bytes),
                            Term::number(map.lines)};
    for (size_t axis = 0; axis < map.extents.size(); ++axis)
      terms = joined(std::move(terms), sizes({map.extents[axis], map.strides[axis]}));
    w_.step(StepKind::tensor_map, std::move(terms));
    return words;
  }

  /// Calls the library for the product, and launches a kernel for the cluster's other items. `launch_generated` writes
  /// the steps that run if the library is missing or declines. The cluster's stores have their buffers already.
  void lower_library_product(const Cluster& cluster, FunctionRef<void()> launch_generated) {
    const Value v = cluster.op();
    const Node& node = graph_[v];
    const Cluster rest = after_product(cluster);
    const bool is_temporary = std::ranges::count(cluster.stores, v) == 0;
    // The other items work in place where they can, unless a result has already taken an operand's buffer.
    const auto in_place_result = std::ranges::find_if(rest.stores, [&](Value stored) {
      return is_temporary && !cluster.may_work_in_place && std::ranges::count(donors_for(graph_, rest, stored), v) > 0;
    });
    if (in_place_result != rest.stores.end()) {
      w_.step(StepKind::share, {new_slot_for(v), slot(*in_place_result)});
    } else if (is_temporary) {
      allocate(v);
    }

    const size_t batch = node.type.shape.size() - 2;
    const Term done = w_.new_register();
    std::vector<Term> terms = joined({done, slot(v), Term::number(static_cast<int64_t>(node.type.dtype)),
                                      Term::number(ContractOp(node).allows_tf32())},
                                     sizes({product(head(node.type.shape, batch)), node.type.shape[batch],
                                            node.type.shape.back(), graph_.shape(node.args[0]).back()}));
    for (size_t which : {0, 1}) {
      const auto [source, view] = operand_layout(context_, node.args[which], which == 0).stored.value();
      const Sizes outer = AffineView{head(view.shape, batch), head(view.strides, batch)}.coalesced().strides;
      terms.push_back(slot(source));
      terms =
          joined(terms, sizes({view.offset, outer.empty() ? 0 : outer[0], view.strides[batch], view.strides.back()}));
    }
    terms.push_back(Term::number(std::ssize(kernels_)));
    w_.step(StepKind::multiply, std::move(terms));
    rt::Step branch{StepKind::branch, {done}, {}, w_.block(launch_generated)};
    if (!rest.items.empty())
      branch.body = w_.block([&] { launch(rest, !cluster.may_work_in_place && in_place_result == rest.stores.end()); });
    w_.add(std::move(branch));
    if (is_temporary) release(v);
  }

  void lower_host(Value v) {
    const Node& node = graph_[v];
    if (node.op == Op::read_size) return w_.bind(node.sizes[0], scalar(node.args[0]));
    std::vector<Term> operands;
    for (Value x : node.args) operands.push_back(host(x));
    if (node.op != Op::check) {
      registers_[v] = w_.apply(node.op, node.type.dtype, operands);
      return;
    }
    operands.insert(operands.begin() + 1, Term::number(check_of(node)));
    w_.step(StepKind::check, std::move(operands));
  }

  /// A register or a slot for each.
  std::vector<Term> places_for(const Values& values) {
    std::vector<Term> places;
    for (Value v : values) places.push_back(on_host_[v] ? new_register_for(v) : new_slot_for(v));
    return places;
  }

  void assign_all(const std::vector<Term>& places, const Values& values) {
    for (size_t i = 0; i < places.size(); ++i) {
      const bool is_register = places[i].kind == Term::Kind::reg;
      w_.step(is_register ? StepKind::set : StepKind::share,
              {places[i], is_register ? host(values[i]) : slot(values[i])});
    }
  }

  void lower_cond(const Cluster& cluster, Values& dying) {
    const Value v = cluster.op();
    rt::Step step{StepKind::branch, {scalar(graph_[v].args[0])}};
    const std::vector<Term> results = places_for(graph_.results(v));
    for (size_t i = 0; i < graph_[v].sizes.size(); ++i) w_.bind(graph_[v].sizes[i], results[i]);
    // What dies here belongs to the branches, so that they can work in place.
    Values given = dying, newly_borrowed;
    std::erase_if(given, [&](Value x) { return graph_.producer(x) == v; });
    std::erase_if(dying, [&](Value x) { return graph_.producer(x) != v; });
    for (Value x : given)
      if (borrowed_.insert(x).second) newly_borrowed.push_back(x);
    for (int side : {0, 1}) {
      const Values& gives = graph_.region_of(v, side).results;
      std::vector<rt::Step>& branch = side == 0 ? step.body : step.otherwise;
      branch = w_.block([&] { lower_block(cluster.blocks[side], given, gives, [&] { assign_all(results, gives); }); });
    }
    for (Value x : newly_borrowed) w_.recycle(slots_.at(x));
    w_.add(std::move(step));
  }

  void lower_loop(const Cluster& cluster, Values& dying) {
    const Value v = cluster.op();
    const Node& node = graph_[v];
    const Region& body = graph_.region_of(v);
    const Term limit = scalar(LoopOp(node).limit());
    const Term round = new_register_for(body.params[0]);
    const Term again = w_.new_register();
    const auto decide = [&](Value go, Term next_round) {
      w_.step(StepKind::set, {again, scalar(go)});
      w_.step(StepKind::set, {round, next_round});
      w_.step(StepKind::min, {again, again, w_.apply(Op::lt, bool_, {round, limit})});
    };
    const std::vector<Term> carries = places_for(graph_.results(v));
    assign_all(carries, LoopOp(node).initials());
    decide(LoopOp(node).go(), Term::number(0));

    std::unordered_set<Value> captured;
    for (const Cluster& inner : cluster.blocks[0])
      for (Value x : joined(inner.reads, inner.overwrites)) captured.insert(x);
    for (Value x : body.results) captured.insert(storage_of(graph_, x));
    // An initial value that nothing else needs is released before the loop, so that the first round can work in place.
    for (Value x : LoopOp(node).initials()) {
      const Value initial = storage_of(graph_, x);
      if (captured.contains(initial) || std::ranges::count(dying, initial) == 0) continue;
      std::erase(dying, initial);
      release(initial);
    }

    const Values params = tail(body.params, 1);
    const auto take_carries = [&] {
      const std::vector<Term> now = places_for(params);
      for (size_t i = 0; i < now.size(); ++i) {
        w_.step(on_host_[params[i]] ? StepKind::set : StepKind::share, {now[i], carries[i]});
        if (!on_host_[params[i]]) w_.step(StepKind::release, {carries[i]});
      }
    };
    // A stencil's kernel runs several rounds a launch. The plain loop after it runs the rounds that are left over.
    if (std::optional<Stencil> stencil = schedule_stencil(context_, cluster)) {
      const auto next_round = [&] { return w_.apply(StepKind::add, round, Term::number(stencil->rounds)); };
      const auto decide_many = [&] { w_.step(StepKind::set, {again, w_.apply(Op::le, bool_, {next_round(), limit})}); };
      decide_many();
      w_.add({StepKind::repeat, {again}, w_.block([&] {
                take_carries();
                for (size_t i = 0; i < params.size(); ++i) w_.step(StepKind::allocate, {carries[i], bytes(params[i])});
                std::vector<Term> none;
                launch(stencil->cluster, std::move(stencil->launch), true, none);
                for (Value x : params) release(x);
                w_.step(StepKind::set, {round, next_round()});
                decide_many();
              })});
      decide(LoopOp(node).go(), round);
    }
    w_.add({StepKind::repeat, {again}, w_.block([&] {
              take_carries();
              lower_block(cluster.blocks[0], tensors_among(params), body.results, [&] {
                assign_all(carries, tail(body.results, 1));
                decide(body.results[0], w_.apply(StepKind::add, round, Term::number(1)));
              });
            })});
  }

  const Context& context_;
  Scheduler& scheduler_;
  const Graph& graph_;
  const std::vector<bool>& on_host_;
  PlanWriter w_;
  SharedKernels kernels_;
  std::vector<std::shared_ptr<const Choice>> choices_;
  std::unordered_map<Value, Term> slots_, registers_;
  std::unordered_map<Value, Value> old_values_;  ///< From a variable's new value to its parameter.
  /// The parameters of variables whose writes cannot wait for every check, so that the call's end must.
  Values held_to_the_end_;
  std::unordered_set<Value> borrowed_;  ///< Buffers from outside a cond that its branches release.
};

}  // namespace

Compiled lower(const Context& context, const Block& block, Scheduler& scheduler) {
  return Lowering(context, scheduler).run(block);
}

}  // namespace tfc::compiler
