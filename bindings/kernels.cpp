#include "bindings/groups.h"
#include "bindings/record.h"
#include "frontend/script/values/tensor_value.h"
#include "tfc/kernel.h"

namespace tfc::script {
namespace {

/// `with kernel(...) as t:`
class KernelBlock final : public Object {
 public:
  /// The arguments are (groups, size, name, unchecked, groups_per_processor).
  explicit KernelBlock(Args a) : groups_(a[0].shape()), options_{a[2].text(), a[3].truth(), a[4].small_integer()} {
    size_ = a[1].small_integers();
  }

  std::string type_name() const override { return "kernel"; }

  void enter(FunctionRef<void(const Value&)> body) const override {
    const auto per_thread = [&](const Thread& t) {
      body(make<Record>("thread", Record::Fields{{"group", t.group},
                                                 {"thread", t.thread},
                                                 {"lane", t.lane},
                                                 {"subgroup", t.subgroup},
                                                 {"group_index", tuple_of(values_of(t.group_index))},
                                                 {"thread_index", tuple_of(values_of(t.thread_index))}}));
    };
    kernel(groups_, size_, per_thread, options_);
  }

 private:
  Shape groups_;
  std::vector<int> size_;
  KernelOptions options_;
};

Value call_target() {
  const Target t = target();
  return make<Record>("target", Record::Fields{{"kind", t.kind == Target::Kind::gpu ? "gpu" : "cpu"},
                                               {"subgroup_size", t.subgroup_size},
                                               {"max_group_size", t.max_group_size},
                                               {"group_memory", t.group_memory},
                                               {"processors", t.processors}});
}

template <Variable (*F)(const std::vector<int64_t>&, DType, Location)>
Variable buffer(const std::vector<int64_t>& shape, std::optional<DType> dtype) {
  return F(shape, dtype.value_or(default_float()), CallSite::current());
}

template <void (*F)(Location)>
void wait() {
  F(CallSite::current());
}

template <Tensor (*F)(const Variable&, const Indices&, const Tensor&)>
Tensor atomic(const Variable& buffer, const Value& index, const Tensor& value) {
  return F(buffer, indices_of(index), value);
}

template <Tensor (*F)(const Variable&, const Indices&)>
Tensor ordered_load(const Variable& buffer, const Value& index) {
  return F(buffer, indices_of(index));
}

template <void (*F)(const Variable&, const Indices&, const Tensor&)>
void ordered_store(const Variable& buffer, const Value& index, const Tensor& value) {
  F(buffer, indices_of(index), value);
}

template <Tensor (*F)(const Operand&, const std::string&)>
Tensor across_lanes(const Tensor& value, const std::string& op) {
  return F(value, op);
}

const Binding kernels_functions[] = {
    {"kernel(groups: Integers, size: Integers, *, name: str=\"kernel\", unchecked: bool=False, groups_per_processor: "
     "int=0)",
     "For `with ... as t`: runs the block once a thread, with t.group, t.thread, t.lane and t.subgroup.",
     [](Args a) -> Value { return make<KernelBlock>(a); }},
    {"target()", "What the code will run on: kind, subgroup_size, max_group_size, group_memory and processors.",
     call_target},
    {"group_buffer(shape, dtype=None)", "Unwritten memory that the group shares.", buffer<group_buffer>},
    {"local_buffer(shape, dtype=None)", "Unwritten memory of the thread's own.", buffer<local_buffer>},
    {"barrier()", "Waits for every thread of the group, and makes their writes visible.", wait<barrier>},
    {"subgroup_barrier()", "Waits for every lane of the subgroup, and makes their writes visible.",
     wait<subgroup_barrier>},
    {"atomic_add(buffer, index, value)", "Adds to an element, and gives its old value.", atomic<atomic_add>},
    {"atomic_min(buffer, index, value)", "Keeps the smaller, and gives the old value.", atomic<atomic_min>},
    {"atomic_max(buffer, index, value)", "Keeps the larger, and gives the old value.", atomic<atomic_max>},
    {"atomic_and(buffer, index, value)", "Clears bits, and gives the old value.", atomic<atomic_and>},
    {"atomic_or(buffer, index, value)", "Sets bits, and gives the old value.", atomic<atomic_or>},
    {"atomic_xor(buffer, index, value)", "Flips bits, and gives the old value.", atomic<atomic_xor>},
    {"atomic_exchange(buffer, index, value)", "Writes an element, and gives its old value.", atomic<atomic_exchange>},
    {"atomic_cas(buffer, index, expected, value)",
     "Writes an element if it has the expected bits, and gives its old value.",
     [](const Variable& buffer, const Value& index, const Tensor& expected, const Tensor& value) {
       return atomic_cas(buffer, indices_of(index), expected, value);
     }},
    {"load_acquire(buffer, index)", "A load that also sees all that the writer of a store_release saw.",
     ordered_load<load_acquire>},
    {"store_release(buffer, index, value)", "A store that publishes the thread's earlier writes.",
     ordered_store<store_release>},
    {"load_relaxed(buffer, index)", "A load that may race with store_relaxed, and orders nothing else.",
     ordered_load<load_relaxed>},
    {"store_relaxed(buffer, index, value)", "A store that may race with load_relaxed, and orders nothing else.",
     ordered_store<store_relaxed>},
    {"load_wide(x: TensorLike, chunk, count)",
     "Elements [chunk * count, (chunk + 1) * count) of a vector, in accesses of up to 16 bytes.",
     [](const Value& x, const Tensor& chunk, int count) {
       if (x.as<VariableValue>()) return load_wide(x.variable(), Operand(chunk), count);
       return load_wide(Operand(x.tensor()), chunk, count);
     }},
    {"store_wide(buffer, chunk, values)", "Writes a list of neighbouring elements in accesses of up to 16 bytes.",
     [](const Variable& buffer, const Tensor& chunk, const Tensors& values) { store_wide(buffer, chunk, values); }},
    {"prefetch(x, first, count)", "A hint that these elements of a vector will be read soon.",
     [](const Tensor& x, const Tensor& first, int count) { prefetch(x, first, count); }},
    {"subgroup_shuffle(value, lane)", "The value of another lane.",
     [](const Tensor& value, const Tensor& lane) { return subgroup_shuffle(value, lane); }},
    {"subgroup_ballot(condition)", "A u32 with a bit for each lane where the condition holds.", unary<subgroup_ballot>},
    {"subgroup_match(value, bits=0)", "A mask of the lanes whose value has the same low bits, by default all of them.",
     [](const Tensor& value, int bits) { return subgroup_match(value, bits); }},
    {"subgroup_reduce(value, op=\"add\")", "Combines all lanes. Other ops: mul, min, max, and, or, xor.",
     across_lanes<subgroup_reduce>},
    {"subgroup_scan(value, op=\"add\")", "Combines the lanes up to and including this one.",
     across_lanes<subgroup_scan>},
};

}  // namespace

void add_kernels(Library& library) { library.add("kernels", kernels_functions); }

}  // namespace tfc::script
