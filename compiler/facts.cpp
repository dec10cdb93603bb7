#include "compiler/facts.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace tfc::compiler {
namespace {

/// The ends of the length classes. The last is the most that 32-bit indices are used for.
constexpr int64_t class_ends[] = {16, 1 << 8, 1 << 12, 1 << 16, 1 << 20, 1 << 24, 1 << 28, 1 << 30, int64_t{1} << 60};

/// Narrower products are not worth a variant for each alignment.
constexpr int64_t shortest_aligned_width = 1 << 12;
/// Up to here, the classes of a feature axis span a factor of 2.
constexpr int64_t longest_feature = 1 << 12;

/// The widest access of a GPU's thread.
constexpr int gpu_access_bytes = 16;

bool is_aligned(const rt::Array& array, bool is_gpu) {
  return !is_gpu || reinterpret_cast<uintptr_t>(array.data) % gpu_access_bytes == 0;
}

/// The divisors that are worth a variant, since rows of such a length allow vector accesses.
int64_t useful_divisor(int64_t value) {
  if (value % 16 == 0) return 16;
  return value % 4 == 0 ? 4 : 1;
}

/// 1000 gives 768.
int64_t with_two_leading_bits(int64_t value) {
  const int dropped = std::max(static_cast<int>(std::bit_width(static_cast<uint64_t>(value))) - 2, 0);
  return value >> dropped << dropped;
}

/// For each symbol, whether any value's shape depends on it.
std::vector<bool> symbols_in_shapes(const ir::Graph& graph) {
  std::vector<bool> in_shape(graph.symbols.size());
  const auto mark = [&](int id) {
    in_shape[id] = true;
    return false;
  };
  for (const ir::Node& node : graph.nodes)
    for (const ir::Size& size : node.type.shape) size.any_symbol(mark);
  return in_shape;
}

/// The symbol that is the length of a row, if the type has two or more axes.
std::optional<int> row_length_symbol(const ir::Type& type) {
  if (type.rank() < 2) return std::nullopt;
  return type.shape.back().as_symbol();
}

/// A chain needs a product, and a second product or a reduction.
bool may_have_chain(const ir::Graph& graph) {
  const auto products = std::ranges::count(graph.nodes, ir::Op::contract, &ir::Node::op);
  const auto reductions = std::ranges::count(graph.nodes, ir::Op::reduce, &ir::Node::op);
  return products > 0 && products + reductions >= 2;
}

LayoutFact::Stride stride_class(int64_t stride, DType dtype, bool is_gpu) {
  using enum LayoutFact::Stride;
  if (stride == 0) return zero;
  if (stride == 1) return one;
  const bool keeps_alignment = is_gpu && stride * size_of(dtype) % gpu_access_bytes == 0;
  return keeps_alignment ? multiple_of_16_bytes : any;
}

}  // namespace

std::string to_string(const Facts& facts) {
  std::string text;
  for (size_t i = 0; i < facts.sizes.size(); ++i)
    if (const SizeFact& fact = facts.sizes[i]; fact.is_known())
      text += fmt::format("s{}:{}..{}/{}~{} ", i, fact.range.min, fact.range.max, fact.divisor, fact.typical);
  for (const LayoutFact& layout : facts.layouts) {
    text += layout.is_aligned ? 'a' : 'u';
    for (LayoutFact::Stride stride : layout.strides) text += std::to_string(static_cast<int>(stride));
  }
  return text;
}

SizeClassifier::SizeClassifier(const Program& program)
    : is_inner_(program.graph.symbols.size()),
      is_width_(is_inner_.size()),
      is_feature_(is_inner_.size()),
      follows_calls_(!program.deterministic) {
  const std::vector<bool> in_shape = symbols_in_shapes(program.graph);
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const ir::Sizes& shape = program.graph.shape(program.graph.root().params[i]);
    for (size_t axis = 1; axis < shape.size(); ++axis)
      if (const auto symbol = shape[axis].as_symbol()) is_inner_[*symbol] = true;
    for (int symbol : program.inputs[i].symbols)
      if (symbol != Input::no_symbol && in_shape[symbol]) symbols_.push_back(symbol);
  }
  // A number that becomes an inner axis, as in reshape(x, {-1, k}).
  std::vector<bool> is_number(is_inner_.size());
  for (const Input& input : program.inputs)
    if (input.is_number && !input.symbols.empty()) is_number[input.symbols[0]] = true;
  for (const ir::Node& node : program.graph.nodes) {
    const std::optional<int> symbol = row_length_symbol(node.type);
    if (symbol && is_number[*symbol]) is_inner_[*symbol] = true;
  }
  // In `x @ w.T`, the outer axis of w becomes the inner one of the result.
  for (const ir::Node& node : program.graph.nodes) {
    if (node.op != ir::Op::contract) continue;
    if (const auto symbol = node.type.shape.back().as_symbol()) is_width_[*symbol] = true;
  }
  // A chain pads its operands' rows to the longest that their class allows, so those need narrow classes.
  if (!may_have_chain(program.graph)) return;
  for (ir::Value v : program.graph.root().params)
    if (const auto symbol = row_length_symbol(program.graph.type(v))) is_feature_[*symbol] = true;
}

SizeFact SizeClassifier::classify(int symbol, int64_t value) const {
  if (value < 0) return {};
  if (is_inner_[symbol] && value <= longest_short_axis) return {{value, value}};
  const int64_t* end = std::ranges::lower_bound(class_ends, value);
  if (end == std::end(class_ends)) return {};
  const bool aligns = is_inner_[symbol] || (is_width_[symbol] && value > shortest_aligned_width);
  const int64_t divisor = aligns ? useful_divisor(value) : 1;
  int64_t least = 0;
  int64_t most = *end;
  if (end == class_ends) {
    if (is_inner_[symbol]) least = longest_short_axis + 1;
  } else if (is_feature_[symbol] && value <= longest_feature) {
    most = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value)));
    least = most / 2 + 1;
  } else {
    least = end[-1] + 1;
  }
  // Two leading bits are close enough, and let runs with like sizes share the disk cache.
  const int64_t typical = follows_calls_ ? std::max(with_two_leading_bits(value), least) : 0;
  return {{least, most}, divisor, typical};
}

bool has_plain_layout(const rt::Array& array, bool is_gpu) {
  return is_aligned(array, is_gpu) && array.is_contiguous();
}

LayoutFact layout_of(const rt::Array& array, bool is_gpu) {
  LayoutFact layout{.is_aligned = is_aligned(array, is_gpu)};
  if (array.is_contiguous()) return layout;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const int64_t stride = array.shape[axis] == 1 ? 0 : array.strides[axis];
    layout.strides.push_back(stride_class(stride, array.dtype, is_gpu));
  }
  return layout;
}

bool LayoutFact::admits(const rt::Array& array, bool is_gpu) const {
  if (is_plain()) return has_plain_layout(array, is_gpu);
  const bool takes_any = !is_aligned && std::ranges::count(strides, Stride::any) == array.rank();
  return takes_any || *this == layout_of(array, is_gpu);
}

Facts dense_facts(const Program& program) {
  return {std::vector<SizeFact>(program.graph.symbols.size()), std::vector<LayoutFact>(program.inputs.size())};
}

Facts general_facts(const Program& program) {
  Facts facts = dense_facts(program);
  for (size_t i = 0; i < program.inputs.size(); ++i)
    if (!program.inputs[i].is_number)
      facts.layouts[i] = {std::vector(program.graph.rank(program.graph.root().params[i]), LayoutFact::Stride::any),
                          false};
  return facts;
}

Facts facts_for(const Program& program, std::span<const int64_t> symbols, int64_t largest_constant) {
  Facts facts = dense_facts(program);
  const SizeClassifier classifier(program);
  for (int symbol : classifier.symbols()) {
    const int64_t value = symbols[symbol];
    facts.sizes[symbol] =
        value >= 0 && value <= largest_constant ? SizeFact{{value, value}} : classifier.classify(symbol, value);
  }
  return facts;
}

}  // namespace tfc::compiler
