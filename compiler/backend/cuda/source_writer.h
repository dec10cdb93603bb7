#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "compiler/backend/cuda/expressions.h"
#include "compiler/ir/graph.h"

namespace tfc::cuda {

/// Lines of CUDA C, and what each value is called in them.
class SourceWriter {
 public:
  explicit SourceWriter(const ir::Graph& graph) : graph_(graph), names_(graph.size()) {}

  const ir::Graph& graph() const { return graph_; }
  const std::string& text() const { return text_; }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    append(fmt::vformat(format, fmt::make_format_args(args...)));
  }

  const std::string& operator[](ir::Value v) const { return names_[v]; }
  void alias(ir::Value v, std::string name) { names_[v] = std::move(name); }
  /// Names count up in order of appearance, so that equal kernels give equal text.
  std::string fresh_name(char letter) { return letter + std::to_string(next_name_++); }
  /// Gives the value a new name, for its declaration.
  const std::string& name(ir::Value v) { return names_[v] = fresh_name(is_buffer(v) ? 'p' : 'v'); }

  bool is_buffer(ir::Value v) const { return graph_.type(v).kind == ir::Type::Kind::buffer; }
  /// A bool in memory is a byte that may hold anything.
  static std::string_view element_type(DType dtype) { return name_of(dtype == bool_ ? u8 : dtype); }
  std::string type_of(ir::Value v) const {
    return is_buffer(v) ? std::string(element_type(graph_.dtype(v))) + '*' : std::string(name_of(graph_.dtype(v)));
  }

  void define(ir::Value v, const std::string& expression) {
    line("{}{} {} = {};", is_buffer(v) ? "" : "const ", type_of(v), name(v), expression);
  }
  bool always_holds(ir::Value condition) const { return graph_.constant(condition) == Bits{1}; }

 private:
  /// Indents by the braces at the ends of lines.
  void append(const std::string& line) {
    if (line.starts_with('}')) --depth_;
    text_.append(2 * depth_, ' ');
    text_ += line;
    text_ += '\n';
    if (line.ends_with('{')) ++depth_;
  }

  const ir::Graph& graph_;
  std::vector<std::string> names_;
  std::string text_;
  size_t depth_ = 0;
  int next_name_ = 0;
};

/// NVRTC moves each load down to its first use. If that takes it past an op with a branch inside, such as a division,
/// the load can no longer start early. This pins the loads here with an empty `asm` that uses them.
void keep_loads_here(SourceWriter& out, const ir::Values& loads);

/// Writes a load, load_wide, store, atomic or prefetch.
void emit_access(SourceWriter& out, ir::Value v);
/// If the nodes start with wide stores to neighbouring addresses, makes NVRTC compute all their values first. It would
/// otherwise put each computation just before its store, and a sector whose halves arrive apart is slow to write.
void keep_stores_together(SourceWriter& out, std::span<const ir::Value> nodes);
inline constexpr int wide_atomic_count = 4;
/// Writes the first `wide_atomic_count` nodes as one if they are atomic sums that fill an aligned vector, and tells
/// whether they were.
bool emit_wide_atomic(SourceWriter& out, std::span<const ir::Value> nodes);

/// Writes one of the ops in ir/tile_ops.h.
void emit_tile_op(SourceWriter& out, ir::Value v);

}  // namespace tfc::cuda
