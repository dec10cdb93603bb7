#pragma once

// Writes facts into the graph, so that every later pass finds them in its sizes and needs no table of its own.
//
//   |x: f32[n, m]|     ->     |x: f32[n, 64]|, with n from 4097 to 65536
//   y = x / m                 y = x / 64

#include <map>
#include <string>

#include "compiler/facts.h"

namespace tfc::compiler {

/// How an argument reaches the graph.
struct Parameter {
  /// For each axis, or for an integer number its value: a constant, or a multiple of the symbol that it gives.
  ir::Sizes sizes{};
  /// Likewise, and empty if it is dense.
  ir::Sizes strides{};
  bool is_number = false;
  bool is_plain = true;  ///< Dense and aligned. Otherwise the graph reads it through a `strided` view.
  bool is_aligned = true;
  int new_value = -1;        ///< As in Input.
  bool is_constant = false;  ///< Likewise.
};

struct Specialised {
  ir::Graph graph;
  std::vector<Parameter> parameters;
  /// For `explain`: why a product is no part of a chain, by its node's origin.
  std::map<int, std::string> unchained{};
};

Specialised specialise(const Program& program, const Facts& facts);

}  // namespace tfc::compiler
