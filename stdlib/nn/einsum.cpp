// Each pair of operands becomes one batched matrix product, so that the compiler's contraction schedules apply.

#include <algorithm>
#include <cctype>

#include "stdlib/support.h"
#include "tfc/nn.h"

namespace tfc {
namespace {

using namespace lib;

/// A letter for each axis. Those that "..." stands for get the characters 1, 2, 3..., counted from the right.
using Labels = std::string;
constexpr int most_unnamed_axes = 31;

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

/// Sums over the labels that are not `needed`.
Term summed(const Term& term, const Labels& needed) {
  std::vector<int> axes;
  for (size_t axis = 0; axis < term.labels.size(); ++axis)
    if (!has(needed, term.labels[axis])) axes.push_back(static_cast<int>(axis));
  if (axes.empty()) return term;
  const Tensor total = sum(term.value, {.axis = axes}).astype(term.value.dtype());
  return {total, those_of(term.labels, [&](char label) { return has(needed, label); })};
}

Term contracted(const Term& left, const Term& right, const Labels& needed) {
  const Term a = summed(left, needed + right.labels);
  const Term b = summed(right, needed + left.labels);
  const Labels batch = those_of(a.labels, [&](char label) { return has(b.labels, label) && has(needed, label); });
  const Labels inner = those_of(a.labels, [&](char label) { return !has(needed, label); });
  const Labels rows = those_of(a.labels, [&](char label) { return !has(b.labels, label); });
  const Labels columns = those_of(b.labels, [&](char label) { return !has(a.labels, label); });
  for (const char label : inner) {
    const Tensors both{sizes_of(a, {label})[0], sizes_of(b, {label})[0]};
    check(both[0] == both[1], "einsum got the sizes {} and {} for one label", both);
  }

  const auto as_matrices = [&](const Term& term, const Labels& down, const Labels& across) {
    Shape shape = sizes_of(term, batch);
    shape.emplace_back(product(sizes_of(term, down)));
    shape.emplace_back(product(sizes_of(term, across)));
    return reshape(arranged(term, batch + down + across), shape);
  };
  const Tensor x = as_matrices(a, rows, inner);
  const Tensor y = as_matrices(b, inner, columns);
  const Tensor z = inner.empty() ? x * y : matmul(x, y);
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

}  // namespace

Tensor einsum(const std::string& subscripts, const Tensors& operands, Location where) {
  return fused(Key("einsum", subscripts), where, operands, [&](const Tensors& in) {
    const std::string text = those_of(subscripts, [](char c) { return c != ' '; });
    const size_t arrow = text.find("->");
    std::vector<Term> terms = parse_terms(text.substr(0, arrow), in);
    const Labels result =
        parse_result(arrow == std::string::npos ? std::nullopt : std::optional(text.substr(arrow + 2)), terms);

    // Partial sums and products must not saturate or wrap in a narrower operand's dtype.
    const DType dtype = result_type(in);
    for (Term& term : terms) term.value = term.value.astype(dtype);

    Term total = diagonals(terms[0]);
    for (size_t i = 1; i < terms.size(); ++i) {
      Labels needed = result;
      for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
      total = contracted(total, diagonals(terms[i]), needed);
    }
    return arranged(summed(total, result), result);
  });
}

}  // namespace tfc
