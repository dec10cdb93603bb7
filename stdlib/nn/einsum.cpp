// Each pair of operands becomes one batched matrix product, so that the compiler's contraction schedules apply.

#include <algorithm>
#include <cctype>
#include <utility>

#include "stdlib/nn/contraction_order.h"
#include "stdlib/support.h"
#include "tfc/nn.h"
#include "tfc/sizes.h"

namespace tfc {
namespace {

using namespace lib;

/// A letter for each axis. Those that "..." stands for get the characters 1, 2, 3..., counted from the right.
using Labels = std::string;
constexpr int most_unnamed_axes = 31;
/// What a size counts as in the choice of an order, where nothing tells its value.
constexpr int64_t assumed_size = 1024;

struct Term {
  Tensor value;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels those_of(const Labels& labels, FunctionRef<bool(char)> wanted) {
  Labels chosen;
  for (const char label : labels)
    if (wanted(label)) chosen += label;
  return chosen;
}

Labels unnamed(int count) {
  require(count <= most_unnamed_axes, "einsum lets \"...\" stand for at most {} axes", most_unnamed_axes);
  Labels labels;
  for (int i = count; i > 0; --i) labels += static_cast<char>(i);
  return labels;
}

/// `unnamed_for(letters)` says how many axes "..." stands for.
Labels parse_labels(const std::string& text, FunctionRef<int(int)> unnamed_for) {
  Labels labels = text;
  const size_t dots = labels.find("...");
  if (dots != Labels::npos) labels.erase(dots, 3);
  for (const char label : labels)
    require(std::isalpha(static_cast<unsigned char>(label)) != 0,
            R"(einsum needs letters and at most one "..." in each part, but got "{}")", text);
  if (dots != Labels::npos) labels.insert(dots, unnamed(unnamed_for(static_cast<int>(labels.size()))));
  return labels;
}

Tensor arranged(const Term& term, const Labels& order) {
  std::vector<int> axes;
  for (const char label : order) axes.push_back(static_cast<int>(term.labels.find(label)));
  return transpose(term.value, axes);
}

Shape sizes_of(const Term& term, const Labels& labels) {
  Shape sizes;
  for (const char label : labels) sizes.push_back(term.value.size(static_cast<int>(term.labels.find(label))));
  return sizes;
}

/// A label that repeats picks the diagonal.
Term diagonals(Term term) {
  for (size_t first = 0; first < term.labels.size();) {
    const char label = term.labels[first];
    const size_t second = term.labels.find(label, first + 1);
    if (second == Labels::npos) {
      ++first;
      continue;
    }
    const Tensor square = moveaxis(moveaxis(term.value, static_cast<int>(first), 0), static_cast<int>(second), 1);
    check(square.size(0) == square.size(1), "einsum got the sizes {} and {} for one label",
          {square.size(0), square.size(1)});
    const Tensor i = arange(square.size(0));
    term.value = moveaxis(square[{i, i}], 0, static_cast<int>(first));
    term.labels.erase(second, 1);
  }
  return term;
}

std::string size_text(const Tensor& x, int axis) {
  const std::optional<int64_t> size = example_size(x, axis);
  return size ? std::to_string(*size) : "?";
}

/// Halves are widened, so that only the final result is rounded, and no order overflows where another does not.
DType partial_type(DType dtype) { return is_half(dtype) ? f32 : dtype; }

/// One place where a label occurs: an axis of an operand.
struct LabelUse {
  size_t term;
  int axis;
};

/// Checks that each label has one size. As in NumPy, an axis of size 1 broadcasts against any other, and is dropped
/// here. This runs before any product, so that what is an error does not depend on the order of the products.
void unify_sizes(std::vector<Term>& terms, const Tensors& operands) {
  std::map<char, LabelUse> full_size;  // The first use whose size is not 1, if there is one.
  const auto is_one = [&](const LabelUse& use) { return example_size(terms[use.term].value, use.axis) == 1; };
  for (size_t k = 0; k < terms.size(); ++k) {
    for (int axis = 0; axis < terms[k].value.rank(); ++axis) {
      const LabelUse use{k, axis};
      LabelUse& known = full_size.try_emplace(terms[k].labels[axis], use).first->second;
      if (is_one(known) && !is_one(use)) known = use;
    }
  }

  std::vector<Term> unified = terms;
  for (size_t k = 0; k < terms.size(); ++k) {
    for (int axis = terms[k].value.rank() - 1; axis >= 0; --axis) {
      const LabelUse& full = full_size.at(terms[k].labels[axis]);
      const Tensor& other = terms[full.term].value;
      if (is_one({k, axis}) && !is_one(full)) {
        unified[k].value = squeeze(unified[k].value, {.axis = axis});
        unified[k].labels.erase(axis, 1);
        continue;
      }
      check_equal_sizes(other.size(full.axis), terms[k].value.size(axis), [&] {
        return fmt::format("einsum got the sizes {} and {} for one label, in {} and {}", size_text(other, full.axis),
                           size_text(terms[k].value, axis), describe(operands[full.term]), describe(operands[k]));
      });
    }
  }
  terms = std::move(unified);
}

/// Sums over the labels that are not `needed`.
Term summed(const Term& term, const Labels& needed) {
  std::vector<int> axes;
  for (size_t axis = 0; axis < term.labels.size(); ++axis)
    if (!has(needed, term.labels[axis])) axes.push_back(static_cast<int>(axis));
  if (axes.empty()) return term;
  const DType dtype = partial_type(term.value.dtype());
  const Tensor total = sum(term.value.astype(dtype), {.axis = axes}).astype(dtype);
  return {total, those_of(term.labels, [&](char label) { return has(needed, label); })};
}

/// The product of two terms, summed over the labels that are not `needed`.
Term contracted(const Term& left, const Term& right, const Labels& needed, bool is_last) {
  const Term a = summed(left, needed + right.labels);
  const Term b = summed(right, needed + left.labels);
  const Labels batch = those_of(a.labels, [&](char label) { return has(b.labels, label) && has(needed, label); });
  const Labels inner = those_of(a.labels, [&](char label) { return !has(needed, label); });
  const Labels rows = those_of(a.labels, [&](char label) { return !has(b.labels, label); });
  const Labels columns = those_of(b.labels, [&](char label) { return !has(a.labels, label); });

  const auto as_matrices = [&](const Term& term, const Labels& down, const Labels& across) {
    Shape shape = sizes_of(term, batch);
    shape.emplace_back(product(sizes_of(term, down)));
    shape.emplace_back(product(sizes_of(term, across)));
    return reshape(arranged(term, batch + down + across), shape);
  };
  const Tensor x = as_matrices(a, rows, inner);
  const Tensor y = as_matrices(b, inner, columns);
  // A last product of halves rounds once by itself, and is faster in their own dtype.
  const DType common = result_type({x, y});
  const DType dtype = is_last ? common : partial_type(common);
  const Tensor z = inner.empty() ? x.astype(dtype) * y.astype(dtype) : matmul(x, y, {.dtype = dtype});
  Shape shape = z.shape();
  shape.resize(batch.size());
  for (const Dim& size : sizes_of(a, rows)) shape.push_back(size);
  for (const Dim& size : sizes_of(b, columns)) shape.push_back(size);
  return {reshape(z, shape), batch + rows + columns};
}

std::vector<Term> parse_terms(const std::string& text, const Tensors& operands) {
  const auto parts = static_cast<size_t>(std::count(text.begin(), text.end(), ',')) + 1;
  require(parts == operands.size(), "einsum got subscripts for {} operands, but {} were given", parts, operands.size());
  std::vector<Term> terms;
  size_t start = 0;
  for (const Tensor& operand : operands) {
    const std::string part = text.substr(start, text.find(',', start) - start);
    start += part.size() + 1;
    const Labels labels = parse_labels(part, [&](int letters) { return operand.rank() - letters; });
    require(static_cast<int>(labels.size()) == operand.rank(), R"(einsum got the subscripts "{}" for {})", part,
            describe(operand));
    terms.push_back({operand, labels});
  }
  return terms;
}

/// With no arrow, the result has the unnamed axes, and then in alphabetical order the labels that occur once.
Labels parse_result(const std::optional<std::string>& text, const std::vector<Term>& terms) {
  Labels all;
  for (const Term& term : terms) all += term.labels;
  int unnamed_axes = 0;
  for (const char label : all)
    if (label <= most_unnamed_axes) unnamed_axes = std::max<int>(unnamed_axes, label);
  if (!text) {
    Labels once =
        those_of(all, [&](char label) { return label > most_unnamed_axes && all.find(label) == all.rfind(label); });
    std::sort(once.begin(), once.end());
    return unnamed(unnamed_axes) + once;
  }
  Labels result = parse_labels(*text, [&](int) { return unnamed_axes; });
  for (const char label : result)
    require(has(all, label) && result.find(label) == result.rfind(label),
            "einsum's result has the label {}, which must occur there once, and in an operand", label);
  return result;
}

struct Equation {
  std::vector<Term> terms;
  Labels result;
};

Equation parse_equation(const std::string& subscripts, const Tensors& operands) {
  const std::string text = those_of(subscripts, [](char c) { return c != ' '; });
  const size_t arrow = text.find("->");
  const std::vector<Term> terms = parse_terms(text.substr(0, arrow), operands);
  const auto after_arrow = arrow == std::string::npos ? std::nullopt : std::optional(text.substr(arrow + 2));
  return {terms, parse_result(after_arrow, terms)};
}

int64_t size_for_ordering(const Tensor& x, int axis) {
  // A trace serves later calls too, and in deterministic mode their bits must not depend on which call came first.
  if (is_deterministic() && !x.size(axis).is_number()) return assumed_size;
  return example_size(x, axis).value_or(assumed_size);
}

std::vector<Contraction> cheapest_order(const std::string& subscripts, const Tensors& operands) {
  if (operands.size() < 2) return {};
  if (operands.size() == 2) return {{0, 1}};
  const Equation equation = parse_equation(subscripts, operands);
  std::vector<Labels> labels(operands.size());
  std::map<char, double> sizes;
  for (const char label : equation.result) sizes[label] = 1;
  for (size_t k = 0; k < operands.size(); ++k) {
    for (int axis = 0; axis < operands[k].rank(); ++axis) {
      // A size of 1 costs nothing. An empty axis may be longer in a later call, so it does not make its products free.
      const int64_t size = size_for_ordering(operands[k], axis);
      if (size <= 1) continue;
      const char label = equation.terms[k].labels[axis];
      labels[k] += label;
      sizes[label] = static_cast<double>(size);
    }
  }
  return contraction_order(labels, equation.result, sizes);
}

/// The product of all terms. Those that a contraction has used give up their labels, so the rest say what is needed.
Term contracted_in_order(std::vector<Term> terms, const std::vector<Contraction>& order, const Labels& result) {
  for (const Contraction& step : order) {
    const Term left = std::exchange(terms[step.left], {});
    const Term right = std::exchange(terms[step.right], {});
    Labels needed = result;
    for (const Term& term : terms) needed += term.labels;
    const bool is_last = &step == &order.back();
    terms.push_back(contracted(left, right, needed, is_last));
  }
  return terms.back();
}

}  // namespace

Tensor einsum(const std::string& subscripts, const Tensors& operands, Location where) {
  const CallSite site(where);
  // The order is part of the key, so that outside `jit` each call gets the one for its own sizes.
  const std::vector<Contraction> order = cheapest_order(subscripts, operands);
  Key key("einsum", subscripts);
  for (const Contraction& step : order) {
    key.add(step.left);
    key.add(step.right);
  }
  return fused(key, where, operands, [&](const Tensors& in) {
    auto [terms, result] = parse_equation(subscripts, in);
    // Partial sums and products must not saturate or wrap in a narrower operand's dtype.
    const DType dtype = result_type(in);
    for (Term& term : terms) term = diagonals({term.value.astype(dtype), term.labels});
    unify_sizes(terms, in);
    const Term total = contracted_in_order(terms, order, result);
    return arranged(summed(total, result), result).astype(dtype);
  });
}

}  // namespace tfc
