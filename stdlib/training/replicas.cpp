#include "stdlib/training/replicas.h"

#include <functional>
#include <numeric>

#include "stdlib/support.h"

namespace tfc::lib {
namespace {

int64_t element_count(const std::vector<int64_t>& shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

Shape shape_of(const std::vector<int64_t>& sizes) { return {sizes.begin(), sizes.end()}; }

}  // namespace

void copy_from_first_rank(const Parameters& parameters) {
  std::vector<Variable> variables;
  for (const Parameters::Entry& entry : parameters.entries()) variables.push_back(entry.parameter);
  for (const auto& [name, buffer] : parameters.buffers()) variables.push_back(buffer);
  // One at a time, so that a large model is never in memory twice.
  for (const Variable& cell : variables) cell.assign(distributed::broadcast(cell.value()));
}

RowGradient sum_over_ranks(const RowGradient& gradient, const Dim& table_length) {
  const Dim count = gradient.rows.size(0);
  const Tensor places = arange(as_size(distributed::all_reduce(count, {"max"})));
  const Tensor rows = where(places < count, take(gradient.rows, places, {.mode = "drop"}), table_length);
  const Tensor values = take(gradient.values, places, {.mode = "drop"});
  const Tensors all = distributed::all_gather(Tensors{rows, values});
  return {all[0], all[1]};
}

Sharding Sharding::of(const std::vector<int64_t>& whole, bool keeps_rows) {
  std::vector<int64_t> shard = keeps_rows && !whole.empty() ? whole : std::vector{element_count(whole)};
  shard[0] = (shard[0] + distributed::size() - 1) / distributed::size();
  return {whole, shard};
}

Tensor Sharding::padded(const Tensor& x) const {
  const int64_t missing = element_count(shard) * distributed::size() - element_count(whole);
  const Tensor flat = reshape(x, {element_count(whole)});
  Shape all = shape_of(shard);
  all[0] = shard[0] * distributed::size();
  return reshape(missing == 0 ? flat : pad(flat, {{0, missing}}), all);
}

Tensor Sharding::unpadded(const Tensor& all) const {
  return reshape(flatten(all)[slice(0, element_count(whole))], shape_of(whole));
}

Tensor Sharding::own_shard(const Tensor& x) const {
  Shape stack = shape_of(shard);
  stack.insert(stack.begin(), distributed::size());
  return reshape(padded(x), stack)[distributed::rank_value()];
}

Tensor Sharding::own_rows(const Tensor& rows) const {
  const Tensor places = rows - distributed::rank_value() * shard[0];
  return where(places >= 0 && places < shard[0] && rows < whole[0], places, shard[0]);
}

}  // namespace tfc::lib
