#include "frontend/export/c_header.h"

#include <algorithm>
#include <set>

#include "runtime/support/text_reader.h"

namespace tfc::detail {
namespace {

using rt::Manifest;

/// The keywords of C and C++, macros that look like plain words, and what the wrappers use themselves.
constexpr std::string_view reserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class "
    "co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit continue "
    "decltype default delete do double dynamic_cast else enum errno explicit export extern false float for friend "
    "goto I i386 if imaginary inline int linux long mutable namespace new noexcept noreturn not not_eq NULL nullptr "
    "operator or or_eq private protected public register reinterpret_cast requires restrict return short signed "
    "sizeof static static_assert static_cast stderr stdin stdout struct switch template this thread_local throw true "
    "try typedef typeid typename typeof union unix unsigned using virtual void volatile wchar_t while xor xor_eq "
    "arguments model results status ";

/// Gives out C names that are near the users' own, and all different.
class Names {
 public:
  std::string take(std::string_view wanted) {
    std::string name = c_name(wanted);
    if (name.starts_with("tfc_") || name.starts_with("TFC_") || name.ends_with("_t")) name += '_';
    return unique(std::move(name));
  }

  /// The header may follow any other, so a parameter must not have the name of a macro, such as EOF, M_PI or st_mtime.
  /// There is no list of those. But all except the few in `reserved` have a capital or an underscore in them, and only
  /// the compiler's own, which start with an underscore, end in one.
  std::string take_parameter(std::string_view wanted) {
    std::string name = c_name(wanted);
    if (name.starts_with('_')) name.insert(0, "arg");
    const bool is_plain_word = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") == std::string::npos;
    if (!is_plain_word) name += '_';
    return unique(std::move(name));
  }

 private:
  std::string unique(std::string name) {
    while (reserved.find(" " + name + " ") != std::string::npos || !taken_.insert(name).second) name += '_';
    return name;
  }

  std::set<std::string> taken_;
};

std::string upper_case(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) c = static_cast<char>(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
  return upper;
}

/// C and C++ spell complex types differently, and both lay them out as pairs of their parts.
std::string c_type(DType dtype) {
  dtype = real_of(dtype);
  if (dtype == bool_) return "bool";
  if (dtype == f32) return "float";
  if (dtype == f64) return "double";
  return fmt::format("{}int{}_t", is_signed(dtype) ? "" : "u", 8 * size_of(dtype));
}

std::string joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "" : ", ") + part;
  return text;
}

std::string tensor_line(const std::string& data, DType dtype, const std::vector<std::string>& sizes) {
  return fmt::format("      {{{}, TFC_{}, {}, {{{}}}, NULL}},\n", data, upper_case(name_of(dtype)), sizes.size(),
                     sizes.empty() ? "0" : joined(sizes));
}

std::string array_of_tensors(std::string_view declaration, const std::string& lines) {
  return lines.empty() ? "" : fmt::format("  {}[] = {{\n{}  }};\n", declaration, lines);
}

/// The C function for one Entry. It takes the model, the named sizes, the arguments, and a pointer for each result.
class Wrapper {
 public:
  Wrapper(const Manifest& manifest, const Manifest::Function& function, const TracedEntry& entry)
      : manifest_(manifest), function_(function), entry_(entry), traced_(entry.parts.front().trace) {
    for (const Manifest::Parameter& parameter : function.parameters) {
      for (const auto& [name, size] : parameter.axes) {
        if (name.empty() || sizes_.contains(name)) continue;
        sizes_[name] = names_.take_parameter(name);
        parameters_.push_back("int64_t " + sizes_[name]);
      }
    }
    for (const Manifest::Parameter& parameter : function.parameters) add_argument(parameter);
    for (int i = 0; i < function.results; ++i) add_result(i);
    for (const compiler::Guard& guard : traced_.program.guards) add_condition(guard);
  }

  std::string text(const std::string& name) const {
    const std::string call = fmt::format("tfc_call(model, \"{}\", {}, {}, {}, {})", function_.name,
                                         argument_lines_.empty() ? "NULL" : "arguments", function_.parameters.size(),
                                         result_lines_.empty() ? "NULL" : "results", function_.results);
    const std::string ending =
        copies_.empty() ? fmt::format("  return {};\n", call)
                        : fmt::format("  const tfc_status status = {};\n{}  return status;\n", call, copies_);
    return fmt::format("{}{}static inline tfc_status {}({}) {{\n{}{}{}}}\n", comment_, state_comment(), name,
                       joined(parameters_), array_of_tensors("const tfc_tensor arguments", argument_lines_),
                       array_of_tensors("tfc_tensor results", result_lines_), ending);
  }

 private:
  void add_argument(const Manifest::Parameter& parameter) {
    const std::string name = names_.take_parameter(parameter.name);
    std::vector<std::string> sizes;
    for (const auto& [size_name, size] : parameter.axes)
      sizes.push_back(size_name.empty() ? std::to_string(size) : sizes_.at(size_name));
    if (sizes.empty()) {
      // A number may be a size too. If an axis has the same name, the number's gets a prime, as in SizedTrace::names.
      sizes_[parameter.name + (sizes_.contains(parameter.name) ? "'" : "")] = "(int64_t)" + name;
      parameters_.push_back(fmt::format("{} {}", c_type(parameter.dtype), name));
    } else {
      parameters_.push_back(fmt::format("const {}* {}", c_type(parameter.dtype), name));
      comment_ += fmt::format("// Reads {}: {}[{}]\n", name, name_of(parameter.dtype), joined(sizes));
    }
    argument_lines_ += tensor_line((sizes.empty() ? "&" : "(void*)") + name, parameter.dtype, sizes);
  }

  /// If the caller can compute the result's sizes, it passes the memory. Otherwise the call allocates it.
  void add_result(int index) {
    const ir::Graph& graph = traced_.program.graph;
    ir::Type type = graph.type(graph.root().results[index]);
    for (const auto& [place, dtype] : traced_.program.complex_results) {
      if (place != index) continue;
      type.dtype = dtype;
      if (dtype == c128) type.shape.pop_back();
    }
    const std::string name =
        names_.take_parameter(function_.results == 1 ? "result" : fmt::format("result{}", index + 1));
    std::vector<std::string> sizes;
    for (int axis = 0; axis < std::ssize(type.shape); ++axis)
      sizes.push_back(all_traces_agree(index, axis) ? expression(type.shape[axis]).value_or("?") : "?");
    if (std::ranges::count(sizes, "?") == 0) {
      parameters_.push_back(fmt::format("{}* {}", c_type(type.dtype), name));
      comment_ += fmt::format("// Writes {}: {}[{}]\n", name, name_of(type.dtype), joined(sizes));
      result_lines_ += tensor_line(name, type.dtype, sizes);
      return;
    }
    parameters_.push_back("tfc_tensor* " + name);
    comment_ += fmt::format("// Allocates {}: {}[{}], for tfc_release\n", name, name_of(type.dtype), joined(sizes));
    result_lines_ += "      {NULL, TFC_NO_DTYPE, 0, {0}, NULL},\n";
    copies_ += fmt::format("  *{} = results[{}];\n", name, index);
  }

  /// Whether the first trace's formula for a result's length holds for the others too, around where they were traced.
  bool all_traces_agree(int result, int axis) const {
    const auto length = [&](const SizedTrace& trace, const NamedSizes& sizes) {
      const ir::Graph& graph = trace.program.graph;
      return value_at(trace, graph.shape(graph.root().results[result])[axis], sizes);
    };
    for (const Coverage::Part& part : entry_.parts) {
      for (const auto& [name, value] : part.traced_at) {
        for (const int64_t nearby : {value - 1, value, value + 1}) {
          NamedSizes sizes = part.traced_at;
          sizes[name] = std::max<int64_t>(nearby, 0);
          if (serves(part.trace, sizes) && length(part.trace, sizes) != length(traced_, sizes)) return false;
        }
      }
    }
    return true;
  }

  /// Lists a guard in the wrapper's comment, unless it only repeats the annotations, concerns the state, or leads to
  /// another trace when it fails.
  void add_condition(compiler::Guard guard) {
    for (const Coverage::Part& part : entry_.parts)
      if (!holds_at(traced_, guard, part.traced_at)) return;
    guard.a = with_state_sizes(guard.a);
    guard.b = with_state_sizes(guard.b);
    const std::string text = traced_.text(guard);
    const bool is_trivial = (guard.a - guard.b).is_constant() || traced_.text(guard.a) == traced_.text(guard.b);
    const bool has_unnamed_size = text.find('?') != std::string::npos;
    if (!is_trivial && !has_unnamed_size) comment_ += fmt::format("// Needs {}\n", text);
  }

  /// The size as a C expression, if it is a sum of products of the sizes that the caller passes.
  std::optional<std::string> expression(const Size& given) const {
    const Size size = with_state_sizes(given);
    std::string text;
    for (const auto& [coefficient, atoms] : size.products()) {
      text += (text.empty() ? "" : " + ") + (coefficient == 1 ? "" : fmt::format("{} * ", coefficient));
      for (const ir::AtomRef& atom : atoms) {
        if (atom->kind != ir::Atom::Kind::symbol || !traced_.names.contains(atom->id)) return std::nullopt;
        const auto spelled = sizes_.find(traced_.names.at(atom->id));
        if (spelled == sizes_.end()) return std::nullopt;
        text += (&atom == atoms.data() ? "" : " * ") + spelled->second;
      }
    }
    if (text.empty()) return std::to_string(size.constant());
    return size.constant() == 0 ? text : fmt::format("{} + {}", text, size.constant());
  }

  /// With numbers in the place of the sizes of state that cannot be resized.
  Size with_state_sizes(const Size& size) const {
    return size.substitute([&](const ir::Atom& symbol) -> std::optional<Size> {
      for (size_t i = 0; i < function_.captures.size(); ++i) {
        const std::vector<int>& symbols = traced_.program.inputs[function_.parameters.size() + i].symbols;
        if (!manifest_.stored[function_.captures[i].stored].is_resizable && std::ranges::count(symbols, symbol.id) > 0)
          return traced_.symbols[symbol.id];
      }
      return std::nullopt;
    });
  }

  std::string state_comment() const {
    const bool assigns =
        std::ranges::any_of(function_.captures, [](const auto& capture) { return capture.new_value >= 0; });
    return assigns ? "// Changes the model's state.\n" : "";
  }

  const Manifest& manifest_;
  const Manifest::Function& function_;
  const TracedEntry& entry_;
  const SizedTrace& traced_;  ///< The entry's first trace.
  Names names_;
  std::map<std::string, std::string> sizes_;  ///< The C expression for each named size.
  std::vector<std::string> parameters_{"tfc_model* model"};
  std::string comment_, argument_lines_, result_lines_, copies_;
};

constexpr const char* layout = R"(// Written by tfc, for {processor}. Link with the object file and tfc::runtime.
{state}
#ifndef TFC_MODEL_{prefix}_H
#define TFC_MODEL_{prefix}_H

#include <tfc/runtime.h>

/* NOLINTBEGIN(modernize-*): this is C. */
#ifdef __cplusplus
extern "C" {{
#endif

extern const tfc_image {prefix}_image;

// Makes a model with a state of its own, for tfc_close to free. `options` may be NULL.
static inline tfc_status {prefix}_open(const tfc_options* options, tfc_model** model) {{
  return tfc_open(&{prefix}_image, options, model);
}}
{wrappers}
#ifdef __cplusplus
}}
#endif
/* NOLINTEND(modernize-*) */

#endif
)";

constexpr const char* weights_layout = R"(
// The same with the weights from this file, in place of {path}.
static inline tfc_status {prefix}_open_with_weights(const char* weights, const tfc_options* options, tfc_model** model) {{
  return tfc_open_with_weights(&{prefix}_image, weights, options, model);
}}
)";

}  // namespace

std::string c_name(std::string_view text) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  std::string name = text.empty() || is_digit(text[0]) ? "_" : "";
  for (const char c : text) name += is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ? c : '_';
  return name;
}

std::string c_header(const std::string& prefix, const Manifest& manifest, const std::vector<TracedEntry>& traces) {
  std::string state, wrappers;
  for (const Manifest::Stored& stored : manifest.stored) {
    if (stored.name.empty()) continue;
    if (state.empty()) state = "//\n// The state, for tfc_get_state and tfc_set_state:\n";
    state += fmt::format("//   {}: {}{}\n", quote(stored.name), rt::describe(stored.dtype, stored.shape),
                         stored.is_resizable ? " at first" : "");
  }
  Names names;
  for (const char* own : {"_image", "_open"}) names.take(prefix + own);
  if (!manifest.weights.empty()) {
    wrappers = fmt::format(fmt::runtime(weights_layout), fmt::arg("prefix", prefix),
                           fmt::arg("path", quote(manifest.weights)));
    names.take(prefix + "_open_with_weights");
  }
  size_t first = 0;
  for (const TracedEntry& entry : traces) {
    const Manifest::Function& function = manifest.functions[first];
    wrappers += "\n" + Wrapper(manifest, function, entry).text(names.take(prefix + "_" + function.name));
    first += entry.parts.size();
  }
  return fmt::format(fmt::runtime(layout), fmt::arg("processor", manifest.processor), fmt::arg("state", state),
                     fmt::arg("prefix", prefix), fmt::arg("wrappers", wrappers));
}

}  // namespace tfc::detail
