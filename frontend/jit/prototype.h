#pragma once

// Tracing a function without a call, at sizes of our own choice. `prepare` and ahead-of-time compiling both do that.

#include <map>
#include <set>
#include <string>

#include "frontend/dsl/trace/trace.h"

namespace tfc::detail {

/// A value for each named size, integer argument and growing axis.
using NamedSizes = std::map<std::string, int64_t>;

/// What the user calls the axes along which a function resizes its variables, such as a cache of keys.
inline constexpr const char* growing_name = "growing";

/// A program, with the sizes that it was traced at.
struct SizedTrace {
  SizedTrace(compiler::Program program, const Trace& trace);

  /// Whether the function may leave the variable with other sizes.
  bool resizes(const Cell& variable) const;
  /// For each symbol, whether it is *invariant*, that is, has its traced value in every call. That holds for the
  /// unnamed sizes of variables that are not `resizable`, and for symbols that a guard equates with invariant sizes or
  /// constants.
  std::vector<bool> invariant_symbols(FunctionRef<bool(const Cell&)> resizable) const;

  /// With the symbols' names: "n*2 + 1".
  std::string text(const Size& size) const;
  /// "1 <= n"
  std::string text(const compiler::Guard& guard) const;

  compiler::Program program;
  std::vector<Trace::Source> sources;  ///< For each input. The arguments come first.
  std::vector<int64_t> symbols;        ///< Each symbol's value during the trace, if an input gives it.
  bool uses_world;                     ///< As in Trace.
  std::map<int, std::string> names;    ///< Of the symbols that stand for NamedSizes.
};

/// The form of a function's calls: each argument's dtype and rank, and the names of its sizes.
class Prototype {
 public:
  /// Each argument has an example, a spec or both. One with neither stays undefined.
  Prototype(Tensors examples, std::vector<std::optional<Spec>> specs);

  /// The values that the examples give to names.
  NamedSizes sizes_of_examples() const;
  /// Names that `given` lacks get values that make the largest argument about a million elements.
  NamedSizes likely_sizes(NamedSizes given) const;

  /// Names the axes of variables that are empty or that the trace resizes, so that later traces can vary them. Axes of
  /// equal length are taken to grow together. Gives the new names with their present lengths.
  NamedSizes name_growing_axes(const SizedTrace& traced);
  /// Gives the other axes of those variables the names of the sizes that they must equal, as a cache's batch must equal
  /// an argument's. Returns whether there were any.
  bool name_tied_axes(const SizedTrace& traced);

  /// Makes the trace's parameters. Only a spec fixes an axis at 1, so the trace serves that size and all others.
  Tensors arguments_in(Trace& trace, const NamedSizes& sizes) const;

 private:
  bool names_axis(const std::string& name) const;
  /// Empty unless the argument is an integer that has a spec.
  std::string name_of_integer(size_t index) const;
  Tensor number_in(Trace& trace, size_t index, const NamedSizes& sizes) const;
  Tensor tensor_in(Trace& trace, size_t index, const NamedSizes& sizes) const;

  Tensors examples_;
  std::vector<std::optional<Spec>> specs_;
  /// For each axis of a variable its present length, and a name if it grows.
  std::map<std::shared_ptr<Cell>, std::vector<Trace::Axis>> growing_;
};

/// The Spec's, or "argument1" for the first.
std::string argument_name(const Spec& spec, size_t index);

/// "h = 1025, w = 1027"
std::string sizes_text(const NamedSizes& sizes);

/// Calls `trace`, and adds to an error in it the sizes that were being tried.
void with_sizes_in_errors(const std::string& function, const NamedSizes& sizes, FunctionRef<void()> trace);

/// Fails, and lists the known names, unless `name` is among them.
void check_size_name(const std::string& name, const NamedSizes& known);

}  // namespace tfc::detail
