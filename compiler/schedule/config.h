#pragma once

// A schedule as data. A family is one way to run a kind of cluster, and a Config is a family with a value for each of
// its knobs:
//
//   rows threads=256 threads_per_row=32 vector=4 unroll=2 ...

#include <array>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "compiler/cluster/access_pattern.h"
#include "compiler/emit/launch.h"
#include "compiler/schedule/chain/chain_layout.h"
#include "compiler/schedule/estimate.h"
#include "compiler/schedule/product/operand_layout.h"

namespace tfc::compiler {

/// What a family is asked about.
struct Problem {
  Problem(const Context& shared, const Cluster& scheduled, const TargetInfo& device);

  const Context& context;
  const ir::Graph& graph;
  const TargetInfo& target;
  const Cluster& cluster;
  AccessPattern pattern;
  std::vector<OperandLayout> operands;  ///< A product's left one, and the right one of each product.
  std::optional<ChainLayout> chain;
};

struct Family;

struct Config {
  const Family* family = nullptr;
  std::array<int, 12> values{};

  /// A family keeps its knobs in a struct of ints, in the order of their names.
  template <class Knobs>
  static Config of(const Family& family, const Knobs& knobs) {
    static_assert(sizeof(Knobs) <= sizeof(values));
    Config config{&family};
    std::memcpy(config.values.data(), &knobs, sizeof knobs);
    return config;
  }
  template <class Knobs>
  Knobs as() const {
    Knobs knobs;
    std::memcpy(static_cast<void*>(&knobs), values.data(), sizeof knobs);
    return knobs;
  }
  bool operator==(const Config&) const = default;
};

using Configs = std::vector<Config>;
using Launches = std::vector<Launch>;
using Usages = std::vector<Usage>;

struct Family {
  const char* name;
  std::span<const char* const> knobs;
  /// Lists the Configs that are worth estimating, if any. Each must give right results. Those that do not fit the
  /// device are dropped afterwards.
  Configs (*candidates)(const Problem&);
  /// Counts what each of a Config's launches would use.
  Usages (*usage)(const Problem&, const Config&);
  /// Writes the kernels. Null for a family that calls a library.
  Launches (*emit)(const Problem&, const Config&);
};

std::string to_string(const Config& config);
/// Whether each word of `pattern` is a word of the Config's text, as "rows vector=4" is in the example above.
bool matches(const Config& config, std::string_view pattern);

/// The powers of two from `least` to `most`.
std::vector<int> powers_of_two(int least, double most);
Launches one_launch(Launch launch);

}  // namespace tfc::compiler
