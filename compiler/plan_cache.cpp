#include "compiler/plan_cache.h"

#include <unordered_map>

#include "compiler/cache.h"
#include "compiler/ir/text.h"
#include "compiler/kernel_cache.h"
#include "runtime/support/fail.h"

namespace tfc::compiler {
namespace {

/// A Plan names source lines in its errors, so they are part of its key. The key of machine code has none.
std::string key_of(const Program& program, const Facts& facts, const TargetInfo& target) {
  const char* tuning = std::getenv("TFC_TUNE");
  std::string key =
      fmt::format("plan {} {} {} {} {} {} {} {} {}\n{}\n", static_cast<int>(target.backend), target.architecture,
                  target.subgroup_size, target.processors, target.cores, target.group_memory, program.deterministic,
                  tuning ? tuning : "", schedule_rule(), to_string(facts));
  // Machines with one name for their processors may still differ in these.
  for (const DType fields : target.dot_fields) key += fmt::format("dot {} ", name_of(fields));
  for (const Input& input : program.inputs) {
    key += fmt::format("input {} {} {}", input.is_number, input.new_value, input.is_constant);
    for (const int symbol : input.symbols) key += fmt::format(" {}", symbol);
  }
  for (const Guard& guard : program.guards)
    key += fmt::format("guard {} {} {} {}", to_string(guard.a), static_cast<int>(guard.relation), to_string(guard.b),
                       guard.holds);
  for (const ir::Symbol& symbol : program.graph.symbols) key += fmt::format(" {}", symbol.typical);
  return key + to_string(program.graph);
}

/// The Plan and each kernel, each followed by a zero byte, which no text form holds. A kernel that comes again is
/// "=" and its first place.
std::string to_text(const Compiled& compiled) {
  std::string text = to_string(compiled.plan) + '\0';
  std::unordered_map<const ir::Kernel*, size_t> first_places;
  for (size_t i = 0; i < compiled.kernels.size(); ++i) {
    const auto [first, is_first] = first_places.try_emplace(compiled.kernels[i].get(), i);
    text += (is_first ? to_string(*compiled.kernels[i]) : fmt::format("={}", first->second)) + '\0';
  }
  return text;
}

Compiled from_text(std::string_view text) {
  const auto next = [&] {
    const std::string_view part = text.substr(0, text.find('\0'));
    text.remove_prefix(part.size() + 1);
    return part;
  };
  Compiled compiled{rt::parse_plan(next())};
  while (!text.empty()) {
    const std::string_view part = next();
    compiled.kernels.push_back(part.starts_with('=') ? compiled.kernels.at(std::stoul(std::string(part.substr(1))))
                                                     : std::make_shared<ir::Kernel>(ir::parse_kernel(part)));
  }
  return compiled;
}

}  // namespace

Compiled compile_or_recall(const Program& program, const Facts& facts, Device device) {
  const TargetInfo& target = target_for(device);
  const auto compile_anew = [&] {
    return compile_around_flaws(program, facts, target, {},
                                [&](const ir::SharedKernels& kernels) { return find_flaws(kernels, device); });
  };
  // Only compiling prints these.
  const bool is_watched = dumps("fused") || dumps("plan") || dumps("kernel") || dumps("candidates");
  if (!has_cache() || is_watched || target.backend == TargetInfo::Backend::sim) return compile_anew();
  std::optional<Compiled> fresh;
  const std::string text = cached(key_of(program, facts, target), [&] {
    fresh = compile_anew();
    return to_text(*fresh);
  });
  return fresh ? std::move(*fresh) : from_text(text);
}

}  // namespace tfc::compiler
