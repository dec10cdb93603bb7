#include "stdlib/nn/contraction_order.h"

#include <algorithm>
#include <bit>
#include <bitset>
#include <tuple>

namespace tfc::lib {
namespace {

/// The exact search takes 3^n steps, and outside `jit` it runs at each call.
constexpr size_t most_terms_searched = 8;

/// A bit for each label, in the order of the map of sizes.
using LabelSet = std::bitset<128>;

/// The terms that are still to be multiplied, and the products that led to them.
class Network {
 public:
  Network(const std::vector<std::string>& operands, const std::string& result, const std::map<char, double>& sizes) {
    std::string alphabet;
    for (const auto& [label, size] : sizes) {
      alphabet += label;
      sizes_.push_back(size);
    }
    const auto set_of = [&](const std::string& labels) {
      LabelSet set;
      for (const char label : labels) set.set(alphabet.find(label));
      return set;
    };
    result_ = set_of(result);
    for (const std::string& operand : operands) {
      open_.push_back(static_cast<int>(labels_.size()));
      labels_.push_back(set_of(operand));
    }
    count_uses();
    // A label that only one operand has is summed over before any product.
    for (LabelSet& labels : labels_) labels &= result_ | used_twice_;
  }

  const std::vector<int>& open_terms() const { return open_; }
  const std::vector<Contraction>& order() const { return order_; }
  double multiply_adds() const { return multiply_adds_; }
  const LabelSet& labels(int term) const { return labels_[term]; }
  const LabelSet& result() const { return result_; }

  double elements(const LabelSet& labels) const {
    double count = 1;
    for (size_t label = 0; label < sizes_.size(); ++label)
      if (labels[label]) count *= sizes_[label];
    return count;
  }

  /// Those of either term that the result or a third term needs.
  LabelSet labels_of_product(int left, int right) const {
    const LabelSet shared = labels_[left] & labels_[right];
    const LabelSet summed = shared & ~(result_ | used_thrice_);
    return (labels_[left] | labels_[right]) & ~summed;
  }

  /// Gives the number of the new term.
  int contract(int left, int right) {
    multiply_adds_ += elements(labels_[left] | labels_[right]);
    order_.push_back({left, right});
    std::erase(open_, left);
    std::erase(open_, right);
    open_.push_back(static_cast<int>(labels_.size()));
    labels_.push_back(labels_of_product(left, right));
    count_uses();
    return open_.back();
  }

 private:
  void count_uses() {
    LabelSet used_once;
    used_twice_.reset();
    used_thrice_.reset();
    for (const int term : open_) {
      used_thrice_ |= used_twice_ & labels_[term];
      used_twice_ |= used_once & labels_[term];
      used_once |= labels_[term];
    }
  }

  std::vector<double> sizes_;
  LabelSet result_;
  std::vector<LabelSet> labels_;  ///< Of every term so far.
  std::vector<int> open_;
  LabelSet used_twice_;  ///< By at least that many open terms.
  LabelSet used_thrice_;
  std::vector<Contraction> order_;
  double multiply_adds_ = 0;
};

void contract_as_written(Network& network) {
  const std::vector<int> terms = network.open_terms();
  int total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) total = network.contract(total, terms[i]);
}

/// Takes the product that frees the most memory, and among equals the cheapest. Outer products come last: a small one
/// looks harmless, but makes every later product larger.
void contract_best_pair(Network& network) {
  const auto badness = [&](const Contraction& pair) {
    const LabelSet& left = network.labels(pair.left);
    const LabelSet& right = network.labels(pair.right);
    const bool is_outer = (left & right).none();
    const double made = network.elements(network.labels_of_product(pair.left, pair.right));
    const double freed = network.elements(left) + network.elements(right);
    return std::tuple{is_outer, made - freed, network.elements(left | right)};
  };
  const std::vector<int>& terms = network.open_terms();
  Contraction best{terms[0], terms[1]};
  auto least = badness(best);
  for (size_t i = 0; i < terms.size(); ++i) {
    for (size_t j = i + 1; j < terms.size(); ++j) {
      const Contraction pair{terms[i], terms[j]};
      const auto own = badness(pair);
      if (own < least) {
        best = pair;
        least = own;
      }
    }
  }
  network.contract(best.left, best.right);
}

/// Dynamic programming over the subsets of the open terms, each of which is a mask of bits.
class ExactSearch {
 public:
  explicit ExactSearch(Network& network)
      : network_(network), terms_(network.open_terms()), all_((1U << terms_.size()) - 1), subsets_(all_ + 1) {}

  void run() {
    for (unsigned subset = 1; subset <= all_; ++subset) {
      subsets_[subset].labels = labels_in(subset) & (network_.result() | labels_in(all_ ^ subset));
      if (!std::has_single_bit(subset)) choose_split(subset);
    }
    contract(all_);
  }

 private:
  struct Subset {
    LabelSet labels;  ///< Of the product of its terms.
    double multiply_adds = 0;
    unsigned left = 0;  ///< One side of its last product.
  };

  LabelSet labels_in(unsigned subset) const {
    LabelSet labels;
    for (size_t i = 0; i < terms_.size(); ++i)
      if ((subset >> i & 1U) != 0) labels |= network_.labels(terms_[i]);
    return labels;
  }

  void choose_split(unsigned subset) {
    Subset& best = subsets_[subset];
    for (unsigned left = (subset - 1) & subset; left != 0; left = (left - 1) & subset) {
      const unsigned right = subset ^ left;
      if (left > right) continue;  // Each split comes up twice.
      const double of_sides = subsets_[left].multiply_adds + subsets_[right].multiply_adds;
      const double total = of_sides + network_.elements(subsets_[left].labels | subsets_[right].labels);
      if (best.left != 0 && total >= best.multiply_adds) continue;
      best.multiply_adds = total;
      best.left = left;
    }
  }

  int contract(unsigned subset) {
    if (std::has_single_bit(subset)) return terms_[std::countr_zero(subset)];
    const int left = contract(subsets_[subset].left);
    const int right = contract(subset ^ subsets_[subset].left);
    return network_.contract(left, right);
  }

  Network& network_;
  std::vector<int> terms_;
  unsigned all_;
  std::vector<Subset> subsets_;
};

}  // namespace

std::vector<Contraction> contraction_order(const std::vector<std::string>& operands, const std::string& result,
                                           const std::map<char, double>& sizes) {
  Network written(operands, result, sizes);
  Network searched = written;
  contract_as_written(written);
  while (searched.open_terms().size() > most_terms_searched) contract_best_pair(searched);
  ExactSearch(searched).run();
  return searched.multiply_adds() < written.multiply_adds() ? searched.order() : written.order();
}

}  // namespace tfc::lib
