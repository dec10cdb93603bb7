// Loads, stores and atomics as CUDA C.

#include "compiler/backend/cuda/source_writer.h"
#include "compiler/ir/kernel_access.h"

namespace tfc::cuda {
namespace {

using ir::Atomic;
using ir::Op;
using ir::Order;
using ir::Value;

class AccessWriter {
 public:
  AccessWriter(SourceWriter& out, Value v)
      : out_(out),
        node_(out.graph()[v]),
        v_(v),
        access_(out.graph(), v),
        dtype_(access_.dtype),
        bytes_(size_of(dtype_)),
        memory_(out.graph()[access_.buffer].op),
        is_ordered_(access_.order != Order::plain && memory_ != Op::local_buffer),
        guard_(out.always_holds(access_.mask) ? "" : "if (" + out[access_.mask] + ") ") {}

  void write() {
    switch (node_.op) {
      case Op::load: return load_one(v_, 0);
      case Op::load_wide: return load_wide();
      case Op::store: return store();
      case Op::atomic: return atomic();
      default:
        // A prefetch.
        if (memory_ != Op::group_buffer && memory_ != Op::local_buffer)
          out_.line("{}prefetch({}, {});", guard_, address(), access_.count * bytes_);
    }
  }

 private:
  // The offset is added to the pointer, where it becomes part of the instruction, and not to a 32-bit index.
  std::string address(int64_t element = 0) const {
    const std::string start = out_[access_.buffer] + " + " + out_[access_.index];
    return access_.offset + element == 0 ? start : fmt::format("{} + {}", start, access_.offset + element);
  }
  std::string place(int64_t element = 0) const {
    return access_.offset + element == 0 ? fmt::format("{}[{}]", out_[access_.buffer], out_[access_.index])
                                         : fmt::format("*({})", address(element));
  }
  std::string masked(const std::string& value, const std::string& otherwise) const {
    return guard_.empty() ? value : fmt::format("{} ? {} : {}", out_[access_.mask], value, otherwise);
  }
  bool acquires() const { return access_.order == Order::acquire || access_.order == Order::acquire_release; }
  bool releases() const { return access_.order == Order::release || access_.order == Order::acquire_release; }

  // A wide access is written as a vector of words, since NVRTC would split a struct of narrow elements into several
  // accesses.
  bool is_vector() const { return access_.count > 1 && words() > 0 && !is_ordered_ && memory_ != Op::local_buffer; }
  int word_bytes() const { return bytes_ == 8 ? 8 : 4; }
  /// The bit at which an element starts within its word.
  int shift_of(int element) const { return 8 * (element * bytes_ % word_bytes()); }
  int64_t words() const { return access_.count * bytes_ / word_bytes(); }
  std::string vector_type() const { return (bytes_ == 8 ? "ulonglong" : "uint") + std::to_string(words()); }

  void load_one(Value result, int element) {
    const std::string value = is_ordered_
                                  ? from_bits(dtype_, fmt::format("load_{}_{}({})", acquires() ? "acquire" : "relaxed",
                                                                  8 * bytes_, address(element)))
                                  : place(element);
    out_.define(result, masked(value, literal(dtype_, 0)));
  }

  void load_wide() {
    const std::string vector = is_vector() ? out_.fresh_name('w') : "";
    if (is_vector())
      out_.line("const {} {} = {};", vector_type(), vector,
                masked(fmt::format("*(const {}*)({})", vector_type(), address()), vector_type() + "{}"));
    for (int i = 0; i < access_.count; ++i) {
      if (!is_vector()) {
        load_one(ir::Graph::result(v_, i), i);
        continue;
      }
      std::string bits = vector + '.' + "xyzw"[i * bytes_ / word_bytes()];
      if (shift_of(i) != 0) bits += " >> " + std::to_string(shift_of(i));
      out_.define(ir::Graph::result(v_, i), from_bits(dtype_, bits));
    }
  }

  void store() {
    std::string packed;
    for (int i = 0; i < access_.count; ++i) {
      const std::string& value = out_[node_.args[3 + i]];
      const std::string bits = to_bits(dtype_, value);
      if (is_ordered_) {
        out_.line("{}store_{}_{}({}, {});", guard_, releases() ? "release" : "relaxed", 8 * bytes_, address(i), bits);
      } else if (!is_vector()) {
        out_.line("{}{} = {};", guard_, place(i), value);
      } else if (shift_of(i) != 0) {
        packed += fmt::format(" | u32({}) << {}", bits, shift_of(i));
      } else {
        packed += (i > 0 ? ", " : "") + bits;
      }
    }
    if (is_vector()) out_.line("{0}*({1}*)({2}) = make_{1}({3});", guard_, vector_type(), address(), packed);
  }

  /// The bits that replace the bits `old`.
  std::string updated(const std::string& old) const {
    const std::string& value = out_[access_.value];
    if (access_.atomic == Atomic::exchange) return to_bits(dtype_, value);
    if (access_.atomic == Atomic::compare_exchange)
      return fmt::format("{0} == {1} ? {2} : {0}", old, to_bits(dtype_, out_[access_.expected]),
                         to_bits(dtype_, value));
    return to_bits(dtype_, elementwise(op_of(access_.atomic), dtype_, dtype_, {from_bits(dtype_, old), value}));
  }

  /// An expression that does the update and gives the old value.
  std::string atomic_call() const {
    const std::string& value = out_[access_.value];
    const std::string_view bits_type = name_of(unsigned_of_size(bytes_));
    const bool compares = access_.atomic == Atomic::min || access_.atomic == Atomic::max;
    if (bytes_ < 4 || (is_float(dtype_) && compares))
      return from_bits(dtype_, fmt::format("update_atomically<{0}, u{1}>({2}, [=]({0} old) -> {0} {{ return {3}; }})",
                                           bits_type, 8 * word_bytes(), address(), updated("old")));

    // In the order of ir::Atomic.
    constexpr const char* names[] = {"Exch", "Add", "Min", "Max", "And", "Or", "Xor", "CAS"};
    const char* name = names[static_cast<int>(access_.atomic)];
    if (compares || (is_float(dtype_) && access_.atomic == Atomic::add))
      return fmt::format("atomic{}({}, {})", name, address(), value);
    const std::string expected =
        access_.atomic == Atomic::compare_exchange ? to_bits(dtype_, out_[access_.expected]) + ", " : "";
    return from_bits(
        dtype_, fmt::format("atomic{}(({}*)({}), {}{})", name, bits_type, address(), expected, to_bits(dtype_, value)));
  }

  void atomic() {
    if (memory_ == Op::local_buffer) {
      load_one(v_, 0);
      return out_.line("{}{} = {};", guard_, place(), from_bits(dtype_, updated(to_bits(dtype_, out_[v_]))));
    }
    if (releases()) out_.line("{}fence();", guard_);
    out_.define(v_, masked(atomic_call(), literal(dtype_, 0)));
    if (acquires()) out_.line("{}fence();", guard_);
  }

  SourceWriter& out_;
  const ir::Node& node_;
  Value v_;
  ir::Access access_;
  DType dtype_;
  int bytes_;
  Op memory_;
  bool is_ordered_;
  std::string guard_;
};

/// Writes an empty `asm` that takes the value, so that NVRTC must have computed it by this point.
void use_here(SourceWriter& out, Value x) {
  const DType dtype = out.graph().dtype(x);
  const bool is_long = size_of(dtype) == 8;
  out.line(R"(asm volatile("" : : "{}"({}({})));)", is_long ? 'l' : 'r', is_long ? "u64" : "u32",
           to_bits(dtype, out[x]));
}

}  // namespace

void emit_access(SourceWriter& out, Value v) { AccessWriter(out, v).write(); }

void keep_loads_here(SourceWriter& out, const ir::Values& loads) {
  for (Value v : loads) use_here(out, out.graph().outputs(v)[0]);
}

void keep_stores_together(SourceWriter& out, std::span<const Value> nodes) {
  const ir::Graph& graph = out.graph();
  const auto is_wide_store = [&](Value v) { return graph[v].op == Op::store && ir::Access(graph, v).count > 1; };
  if (!is_wide_store(nodes[0])) return;
  const ir::Access first(graph, nodes[0]);
  if (graph[first.buffer].op != Op::param) return;
  for (Value v : nodes.subspan(1)) {
    if (!is_wide_store(v)) return;
    const ir::Access next(graph, v);
    if (next.buffer != first.buffer || next.index != first.index) return;
    for (Value x : std::span(graph[v].args).last(next.count)) use_here(out, x);
  }
}

bool emit_wide_atomic(SourceWriter& out, std::span<const Value> nodes) {
  const ir::Graph& graph = out.graph();
  constexpr int count = wide_atomic_count;
  if (nodes.size() < count || graph[nodes[0]].op != Op::atomic) return false;
  const ir::Access first(graph, nodes[0]);
  const bool is_aligned = first.alignment % count == 0 && first.offset % count == 0;
  if (first.dtype != f32 || graph[first.buffer].op != Op::param || !is_aligned) return false;
  std::string terms;
  for (int i = 0; i < count; ++i) {
    if (graph[nodes[i]].op != Op::atomic) return false;
    const ir::Access next(graph, nodes[i]);
    const bool is_relaxed_sum = next.atomic == Atomic::add && next.order == Order::relaxed;
    const bool is_neighbour =
        next.buffer == first.buffer && next.index == first.index && next.offset == first.offset + i;
    const bool is_term_ready = next.value < nodes[0];
    if (!is_relaxed_sum || !is_neighbour || next.mask != first.mask || !is_term_ready) return false;
    terms += ", " + out[next.value];
  }
  const std::string old = out.fresh_name('w');
  out.line("const float4 {} = {} ? add_four_atomically({} + {} + {}{}) : float4{{}};", old, out[first.mask],
           out[first.buffer], out[first.index], first.offset, terms);
  for (int i = 0; i < count; ++i) out.define(nodes[i], old + '.' + "xyzw"[i]);
  return true;
}

}  // namespace tfc::cuda
