// What the threads of a kernel do together. Scans and reductions are no ops of their own, but made of shuffles.

#include <map>

#include "frontend/dsl/trace/promotion.h"
#include "tfc/dsl.h"

namespace tfc {
namespace {

using namespace detail;

const Scopes::ThreadBody& enclosing_kernel(std::string_view what, const Tensor& operand = 0) {
  const Scopes::ThreadBody* body = is_tracing() ? Trace::current()->scopes().innermost_thread() : nullptr;
  if (!body || !body->is_kernel) fail("{} can only be used inside a kernel", what);
  if (operand.rank() != 0) fail("{} needs a scalar, but got {}", what, describe(operand));
  return *body;
}

void wait_at(Op op, Location where) {
  const CallSite at(where);
  enclosing_kernel(ir::info(op).name);
  builder().add({.op = op, .type = ir::Type::nothing()});
}

Tensor position(Op op) { return wrap(builder().add({.op = op, .type = {i32}})); }

Tensor combine(const std::string& op, const Tensor& a, const Tensor& b) {
  static const std::map<std::string, Tensor (*)(const Operand&, const Operand&)> ops = {
      {"add", add},         {"mul", multiply},  {"min", minimum},    {"max", maximum},
      {"and", bitwise_and}, {"or", bitwise_or}, {"xor", bitwise_xor}};
  const auto found = ops.find(op);
  if (found == ops.end()) fail("a subgroup combines by add, mul, min, max, and, or or xor, but got \"{}\"", op);
  return found->second(a, b);
}

}  // namespace

void barrier(Location where) { wait_at(Op::barrier, where); }
void subgroup_barrier(Location where) { wait_at(Op::subgroup_barrier, where); }

Tensor subgroup_shuffle(const Operand& value, const Tensor& lane) {
  const CallSite at(value.where);
  enclosing_kernel("subgroup_shuffle", value);
  if (!is_integer(lane.dtype()) || lane.rank() != 0) fail("a lane must be an integer, but got {}", describe(lane));
  const Tensor x = settled(value), source = converted(lane, {i32}) & (target().subgroup_size - 1);
  return wrap(builder().add({Op::shuffle, {x.dtype()}, {value_of(x), value_of(source)}}));
}

Tensor subgroup_ballot(const Operand& condition) {
  const CallSite at(condition.where);
  enclosing_kernel("subgroup_ballot", condition);
  return wrap(builder().add({Op::ballot, {u32}, {value_of(converted(condition, {bool_}))}}));
}

Tensor subgroup_match(const Operand& value, int bits) {
  const CallSite at(value.where);
  enclosing_kernel("subgroup_match", value);
  const int width = 8 * size_of(value.dtype());
  if (!is_integer(value.dtype()) || bits < 0 || bits > width)
    fail("subgroup_match needs an integer with at least {} bits, but got {}", bits, describe(value));
  const int compared = bits == 0 ? width : bits;
  const auto match = [](const Tensor& word, int count) {
    return wrap(builder().add({Op::match, {u32}, {value_of(word.astype(u32))}, {count}}));
  };
  return compared <= 32 ? match(value, compared) : match(value, 32) & match(value >> 32, compared - 32);
}

Tensor subgroup_scan(const Operand& value, const std::string& op) {
  const CallSite at(value.where);
  const int lanes = std::min(target().subgroup_size, enclosing_kernel("subgroup_scan", value).group_size);
  const Tensor lane = position(Op::lane_id);
  Tensor total = settled(value);
  combine(op, total, total);  // Checks the name where there is only one lane.
  for (int distance = 1; distance < lanes; distance *= 2)
    total = where(lane >= distance, combine(op, subgroup_shuffle(total, maximum(lane - distance, 0)), total), total);
  return total;
}

Tensor subgroup_reduce(const Operand& value, const std::string& op) {
  const CallSite at(value.where);
  const int threads = enclosing_kernel("subgroup_reduce", value).group_size, lanes = target().subgroup_size;
  // If the last subgroup is partial, take the scan's value in the last lane that exists. Otherwise use a butterfly.
  if (threads % lanes != 0)
    return subgroup_shuffle(subgroup_scan(value, op), minimum(threads - position(Op::subgroup_id) * lanes, lanes) - 1);
  Tensor total = settled(value);
  for (int distance = lanes / 2; distance > 0; distance /= 2)
    total = combine(op, total, subgroup_shuffle(total, position(Op::lane_id) ^ distance));
  return total;
}

}  // namespace tfc
