#include "frontend/script/eval/kept_function.h"

#include <algorithm>

#include "frontend/script/values/nest.h"

namespace tfc::script {

KeptFunction::KeptFunction(Value value, Tensors& leaves, std::set<const Closure*> callers) : value_(std::move(value)) {
  const Closure* closure = value_.as<Closure>();
  if (!closure) {
    const Tensors own = flatten(value_, {});
    if (std::ranges::none_of(own, &Tensor::is_traced)) return;
    first_leaf_ = leaves.size();
    leaves.insert(leaves.end(), own.begin(), own.end());
    return;
  }
  // A helper from before the trace has no traced values.
  if (!callers.empty() && !closure->was_made_in_trace()) return;
  const bool is_recursive = !callers.insert(closure).second;
  if (is_recursive) return;
  for (const auto& [name, used] : closure->outer_values()) {
    names_.push_back(name);
    parts_.push_back({used, leaves, callers});
  }
}

Value KeptFunction::restored(std::span<const Tensor> leaves) const {
  if (first_leaf_) return unflatten(value_, leaves.subspan(*first_leaf_), {});
  if (names_.empty()) return value_;
  std::map<Symbol, Value> values;
  for (size_t i = 0; i < names_.size(); ++i) values.emplace(names_[i], parts_[i].restored(leaves));
  return value_.as<Closure>()->with_values(values);
}

}  // namespace tfc::script
