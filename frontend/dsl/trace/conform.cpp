// Checks arguments against their annotations.

#include "frontend/dsl/trace/promotion.h"

namespace tfc {
namespace {

using namespace detail;

std::string to_string(const Spec& spec) {
  std::string sizes;
  for (const Spec::Size& size : spec.shape)
    sizes += (sizes.empty() ? "" : ", ") + (size.name.empty() ? std::to_string(size.fixed) : size.name);
  return fmt::format("{}[{}]", name_of(spec.dtype), sizes);
}

}  // namespace

std::map<std::string, Dim> detail::conform(Tensors& tensors, const std::vector<std::optional<Spec>>& specs,
                                           Location where) {
  const CallSite at(where);
  if (tensors.size() != specs.size())
    fail("the function has {} specs, but got {} tensors", specs.size(), tensors.size());
  std::map<std::string, Size> named;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::optional<Spec>& given = specs[i];
    if (!given) continue;
    const Spec& spec = *given;
    Tensor& x = tensors[i];
    std::string detail;
    const auto message = [&] {
      return fmt::format("argument {} must be {}{}, but got {}",
                         spec.name.empty() ? std::to_string(i + 1) : "`" + spec.name + "`", to_string(spec), detail,
                         describe(x));
    };
    const bool is_fitting_number =
        x.is_weak() && spec.shape.empty() && join(element_type(x), {spec.dtype}) == ElementType{spec.dtype};
    if (is_fitting_number) {
      // An i64 stays a size, which the host knows.
      if (spec.dtype != i64 || x.dtype() != i64) x = x.astype(spec.dtype);
      continue;
    }
    if (!x.defined() || x.is_weak() || x.dtype() != spec.dtype || x.rank() != static_cast<int>(spec.shape.size()))
      throw Error(message());
    for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
      const auto& [fixed, name] = spec.shape[axis];
      const Size size = sizes_of(x)[axis];
      const Size wanted = name.empty() ? Size(fixed) : named.try_emplace(name, size).first->second;
      detail = name.empty() ? "" : fmt::format(" with {} = {}", name, example_of(wanted).value_or(0));
      require(size, Relation::equal, wanted, message);
    }
  }
  std::map<std::string, Dim> sizes;
  for (const auto& [name, size] : named) sizes.emplace(name, to_dim(size));
  return sizes;
}

}  // namespace tfc
