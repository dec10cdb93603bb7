#pragma once

// The order in which `einsum` multiplies its operands. For "ij,jk,k->i" with sizes of n:
//
//   as written    (ij, jk) -> ik, (ik, k) -> i     n^3 + n^2 multiply-adds
//   cheapest      (jk, k) -> j, (ij, j) -> i       2 n^2

#include <map>
#include <string>
#include <vector>

namespace tfc::lib {

/// One product of two terms. The operands are the first terms, and each product's result takes the next number.
struct Contraction {
  int left;
  int right;
};

/// The order with the fewest multiply-adds for up to eight operands. More are first brought down to eight greedily, so
/// the search takes cubic time. The written order stays unless another is cheaper. Each character of `operands` and
/// `result` labels an axis, and has an entry in `sizes`.
std::vector<Contraction> contraction_order(const std::vector<std::string>& operands, const std::string& result,
                                           const std::map<char, double>& sizes);

}  // namespace tfc::lib
