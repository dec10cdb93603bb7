#include <algorithm>
#include <set>

#include "tools/fuzz/program.h"

namespace tfc::fuzz {
namespace {

/// Without the statements that no output needs.
Program pruned(const Program& program) {
  std::vector<bool> needed(program.statements.size());
  for (const int v : program.outputs) needed[v] = true;
  for (size_t v = needed.size(); v-- > 0;)
    for (const int operand : program.statements[v].operands) needed[operand] = needed[operand] || needed[v];

  Program kept{.use = program.use, .is_long = program.is_long, .calls = program.calls};
  std::vector<int> renumbered(needed.size());
  for (size_t v = 0; v < needed.size(); ++v) {
    if (!needed[v]) continue;
    renumbered[v] = static_cast<int>(kept.statements.size());
    for (int& operand : kept.statements.emplace_back(program.statements[v]).operands) operand = renumbered[operand];
  }
  for (const int v : program.outputs) kept.outputs.push_back(renumbered[v]);
  return kept;
}

using Edit = FunctionRef<void(Program&)>;
/// Whether the edited program still fails, and has been taken.
using Attempt = FunctionRef<bool(Edit)>;

bool fewer_outputs(const Program& program, Attempt attempt) {
  for (int v = 0; v < std::ssize(program.statements); ++v) {
    const bool is_all = program.outputs == std::vector{v};
    if (program.statements[v].rule && !is_all && attempt([&](Program& p) { p.outputs = {v}; })) return true;
  }
  for (int k = 0; program.outputs.size() > 2 && k < std::ssize(program.outputs); ++k)
    if (attempt([&](Program& p) { p.outputs.erase(p.outputs.begin() + k); })) return true;
  return false;
}

bool simpler_statements(const Program& program, Attempt attempt) {
  Reference reference(program, INT64_MAX);
  for (int v = 0; v < std::ssize(program.statements) && reference.add(program.statements[v]); ++v) {
    if (std::ranges::count(program.outputs, v) > 0) continue;
    const Statement input = simple_input(reference.facts()[v], program, 0);
    if (input.text != program.statements[v].text && attempt([&](Program& p) { p.statements[v] = input; })) return true;
    for (const int operand : program.statements[v].operands) {
      const auto bypass = [&](Program& p) {
        for (Statement& user : p.statements) std::ranges::replace(user.operands, v, operand);
      };
      if (attempt(bypass)) return true;
    }
  }
  return false;
}

bool smaller_sizes(const Program& program, Attempt attempt) {
  for (int call = 0; call < program.calls; ++call) {
    std::set<int64_t, std::greater<>> sizes;
    for (const Statement& input : program.statements)
      sizes.insert(input.shapes[call].begin(), input.shapes[call].end());
    for (const int64_t size : sizes) {
      for (const int64_t smaller : {int64_t{2}, int64_t{5}, size / 2 + 1}) {
        const auto resize = [&](Program& p) {
          for (Statement& input : p.statements) std::ranges::replace(input.shapes[call], size, smaller);
        };
        if (smaller < size && attempt(resize)) return true;
      }
    }
  }
  return false;
}

}  // namespace

Program shrink(Program program, FunctionRef<bool(const Program&)> fails) {
  const auto attempt = [&](Edit edit) {
    Program edited = program;
    edit(edited);
    edited = pruned(edited);
    if (!fails(edited)) return false;
    program = std::move(edited);
    return true;
  };
  // First try without the transform around the statements, or at least with a first gradient in place of a harder one.
  const bool is_plain = program.use == Use::plain || attempt([](Program& p) { p.use = Use::plain; });
  if (!is_plain && program.use > Use::gradient) attempt([](Program& p) { p.use = Use::gradient; });
  for (const auto step : {fewer_outputs, simpler_statements, smaller_sizes})
    while (step(Program(program), attempt)) continue;
  return program;
}

}  // namespace tfc::fuzz
