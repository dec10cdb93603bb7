// The ops of ir/tile_ops.h, which CUDA C has only as inline PTX.

#include <fmt/ranges.h>

#include "compiler/backend/cuda/source_writer.h"
#include "compiler/ir/tile_ops.h"

namespace tfc::cuda {
namespace {

using ir::Op;
using ir::Value;

std::string_view ptx_type(DType fields) {
  if (fields == f32) return "tf32";
  return fields == i8 ? "s8" : name_of(fields);
}

/// "%4, %5, %6"
std::string placeholders(int64_t first, int64_t count) {
  std::vector<std::string> all;
  for (int64_t i = first; i < first + count; ++i) all.push_back(fmt::format("%{}", i));
  return fmt::to_string(fmt::join(all, ", "));
}

class TileOpWriter {
 public:
  TileOpWriter(SourceWriter& out, Value v) : out_(out), v_(v), node_(out.graph()[v]) {}

  void write() {
    switch (node_.op) {
      case Op::copy_async: return copy_async();
      case Op::commit_copies: return statement("cp.async.commit_group;");
      case Op::wait_copies: return statement(fmt::format("cp.async.wait_group {};", node_.ints[0]));
      case Op::tensor_copy: return tensor_copy();
      case Op::mbarrier_init: return on_mbarrier(fmt::format("mbarrier.init.shared.b64 [%0], {};", node_.ints[0]));
      case Op::mbarrier_arrive: return on_mbarrier("mbarrier.arrive.shared.b64 _, [%0];");
      case Op::mbarrier_track: return on_mbarrier("cp.async.mbarrier.arrive.shared.b64 [%0];");
      case Op::mbarrier_wait:
        return statement("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }",
                         {word(own_address()), word(fmt::format("u32({})", out_[node_.args[2]]))});
      case Op::elect: return out_.define(v_, "is_elected()");
      case Op::proxy_fence: return statement("fence.proxy.async.shared::cta;");
      case Op::load_fragments: return load_fragments();
      case Op::mma: return mma();
      case Op::warpgroup_mma: return warpgroup_mma();
      case Op::warpgroup_dots: return warpgroup_dots();
      case Op::warpgroup_weigh: return warpgroup_weigh();
      default:  // set_registers
        return statement(
            fmt::format("setmaxnreg.{}.sync.aligned.u32 {};", node_.ints[1] != 0 ? "inc" : "dec", node_.ints[0]));
    }
  }

 private:
  using Operands = std::vector<std::string>;

  static std::string word(const std::string& x) { return fmt::format(R"("r"({}))", x); }
  static std::string long_word(const std::string& x) { return fmt::format(R"("l"({}))", x); }

  std::string group_address(Value buffer, Value index) const {
    return fmt::format("group_address({}) + {} * {}", out_[buffer], size_of(out_.graph().dtype(buffer)), out_[index]);
  }
  std::string own_address() const { return group_address(node_.args[0], node_.args[1]); }

  void statement(const std::string& ptx, const Operands& inputs = {}, const Operands& outputs = {},
                 Value mask = ir::no_value) {
    const std::string guard = mask == ir::no_value || out_.always_holds(mask) ? "" : "if (" + out_[mask] + ") ";
    out_.line(R"({}asm volatile("{}" : {} : {} : "memory");)", guard, ptx, fmt::join(outputs, ", "),
              fmt::join(inputs, ", "));
  }

  void on_mbarrier(const std::string& ptx) { statement(ptx, {word(own_address())}, {}, ir::TileOp(node_).mask()); }

  void copy_async() {
    const ir::AsyncCopyOp copy(node_);
    const std::string from =
        fmt::format("{} + {} + {}", out_[copy.source()], out_[copy.source_index()], copy.source_offset());
    statement("cp.async.cg.shared.global [%0], [%1], 16, %2;",
              {word(own_address()), long_word(from), word(out_[copy.mask()] + " ? 16 : 0")});
  }

  void tensor_copy() {
    const ir::TensorCopyOp copy(node_);
    Operands inputs{word(own_address()), long_word("&" + out_[copy.map()]),
                    word(group_address(copy.mbarriers(), copy.mbarrier_index()))};
    for (Value coordinate : copy.coordinates()) inputs.push_back(word(out_[coordinate]));
    const auto rank = std::ssize(copy.coordinates());
    statement(fmt::format("mbarrier.expect_tx.shared.b64 [%2], {}; "
                          "cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes "
                          "[%0], [%1, {{{}}}], [%2];",
                          copy.lines() * ir::line_words * 4, rank, placeholders(3, rank)),
              inputs, {}, copy.mask());
  }

  void load_fragments() {
    Operands outputs;
    for (Value result : out_.graph().results(v_)) {
      out_.line("u32 {};", out_.name(result));
      outputs.push_back(fmt::format(R"("=r"({}))", out_[result]));
    }
    statement(fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{{}}}, [%4];",
                          node_.ints[0] != 0 ? ".trans" : "", placeholders(0, 4)),
              {word(own_address())}, outputs);
  }

  /// Declares the results with the values of the old sums, since the instructions add in place.
  Operands sums_in_place() {
    const ir::MatrixOp product(node_);
    Operands outputs;
    for (int i = 0; i < node_.results; ++i) {
      const Value result = ir::Graph::result(v_, i);
      out_.line("{} {} = {};", out_.type_of(result), out_.name(result), out_[node_.args[product.first_sum() + i]]);
      outputs.push_back(fmt::format(R"("+{}"({}))", product.accumulator() == f32 ? 'f' : 'r', out_[result]));
    }
    return outputs;
  }

  int64_t slice_depth() const {
    return ir::line_words * 4 / ir::slices_per_line / size_of(ir::MatrixOp(node_).left_fields());
  }
  std::string_view sum_type() const { return ir::MatrixOp(node_).accumulator() == f32 ? "f32" : "s32"; }

  void mma() {
    const ir::MatrixOp product(node_);
    const Operands sums = sums_in_place();
    Operands fragments;
    for (Value x : ir::head(node_.args, product.first_sum())) fragments.push_back(word(out_[x]));
    statement(fmt::format("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{3}.{1} {{{4}}}, {{{5}}}, {{{6}}}, {{{4}}};",
                          slice_depth(), sum_type(), ptx_type(product.left_fields()), ptx_type(product.right_fields()),
                          placeholders(0, 4), placeholders(4, 4), placeholders(8, 2)),
              fragments, sums);
  }

  /// The operand that describes a tile to `wgmma`. The tile starts `words` after `index`, and its panels have `lines`
  /// lines.
  std::string tile_descriptor(Value index, int64_t words, int64_t lines) const {
    return long_word(fmt::format("tile_descriptor({}, {}, {})", group_address(node_.args[0], index),
                                 words / ir::chunk_words, lines * ir::line_words / ir::chunk_words));
  }

  /// One statement from the fence to the wait, so that no compiler can touch a sum while it is being added to.
  void run_on_tensor_cores(const std::string& products, const Operands& inputs, const Operands& sums) {
    statement("{ .reg .pred adds; setp.eq.u32 adds, 0, 0; wgmma.fence.sync.aligned; " + products +
                  "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; }",
              inputs, sums);
  }

  void warpgroup_mma() {
    const ir::WarpgroupMmaOp product(node_);
    const Operands sums = sums_in_place();
    Operands descriptors;
    // A descriptor counts in chunks. A slice is a quarter of each line, or of a panel's lines.
    const auto descriptor = [&](Value index, bool is_depth_major, int64_t panel, int64_t slice) {
      constexpr int64_t panel_words = ir::panel_lines * ir::line_words;
      const int64_t slice_words = (is_depth_major ? ir::line_words : panel_words) / ir::slices_per_line;
      descriptors.push_back(tile_descriptor(index, panel * panel_words + slice * slice_words, ir::panel_lines));
      return sums.size() + descriptors.size() - 1;
    };
    std::string options = product.accumulator() == f32 ? ", 1, 1" : "";
    if (is_half(product.left_fields()))
      options += fmt::format(", {:d}, {:d}", !product.is_left_depth_major(), !product.is_right_depth_major());

    std::string ptx;
    // ptxas fits each instruction into the registers that a thread starts with, even if `set_registers` later gives it
    // more. So a tile of 256 columns takes two instructions.
    const int64_t width = product.columns() == 256 ? 128 : product.columns();
    const int64_t sums_per_instruction = width / 2;
    for (int64_t slice = 0; slice < ir::slices_per_line; ++slice) {
      for (int64_t first = 0; first < node_.results; first += sums_per_instruction) {
        const int64_t panel = 2 * first / product.columns(), column = 2 * first % product.columns();
        const size_t left = descriptor(product.left_index(), product.is_left_depth_major(), panel, slice);
        const size_t right =
            descriptor(product.right_index(), product.is_right_depth_major(), column / ir::panel_lines, slice);
        ptx += fmt::format("wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {{{}}}, %{}, %{}, adds{}; ", width,
                           slice_depth(), sum_type(), ptx_type(product.left_fields()), ptx_type(product.right_fields()),
                           placeholders(first, sums_per_instruction), left, right, options);
      }
    }
    run_on_tensor_cores(ptx, descriptors, sums);
  }

  /// "m64n128k16.f32.bf16.bf16 {%0, ...}", for all the results.
  std::string shape_and_sums() const {
    return fmt::format("m64n{0}k16.f32.{1}.{1} {{{2}}}", 2 * node_.results, ptx_type(ir::MatrixOp(node_).left_fields()),
                       placeholders(0, node_.results));
  }

  void warpgroup_dots() {
    const ir::WarpgroupDotsOp dots(node_);
    Operands sums, descriptors;
    for (Value result : out_.graph().results(v_)) {
      out_.line("f32 {};", out_.name(result));
      sums.push_back(fmt::format(R"("=f"({}))", out_[result]));
    }
    std::string ptx;
    for (int64_t slice = 0; slice < dots.slices(); ++slice) {
      const int64_t panel = slice / ir::slices_per_line,
                    within = slice % ir::slices_per_line * (ir::line_words / ir::slices_per_line);
      const size_t left = sums.size() + descriptors.size();
      descriptors.push_back(tile_descriptor(node_.args[1], panel * dots.left_lines() * ir::line_words + within, 0));
      descriptors.push_back(tile_descriptor(node_.args[2], panel * dots.columns() * ir::line_words + within, 0));
      ptx += fmt::format("wgmma.mma_async.sync.aligned.{}, %{}, %{}, {}, 1, 1, 0, 0; ", shape_and_sums(), left,
                         left + 1, slice == 0 ? "0" : "adds");
    }
    run_on_tensor_cores(ptx, descriptors, sums);
  }

  void warpgroup_weigh() {
    const ir::WarpgroupWeighOp weigh(node_);
    const Operands sums = sums_in_place();
    const ir::Values words = weigh.words();
    Operands inputs;
    std::string ptx;
    for (int64_t line = 0; line < weigh.depth(); line += ir::halves_per_slice) {
      const auto first = static_cast<int64_t>(sums.size() + inputs.size());
      for (Value x : ir::part(words, line / 4, 4)) inputs.push_back(word(out_[x]));
      inputs.push_back(tile_descriptor(node_.args[1], line * ir::line_words, weigh.depth()));
      ptx += fmt::format("wgmma.mma_async.sync.aligned.{}, {{{}}}, %{}, adds, 1, 1, 1; ", shape_and_sums(),
                         placeholders(first, 4), first + 4);
    }
    run_on_tensor_cores(ptx, inputs, sums);
  }

  SourceWriter& out_;
  Value v_;
  const ir::Node& node_;
};

}  // namespace

void emit_tile_op(SourceWriter& out, Value v) { TileOpWriter(out, v).write(); }

}  // namespace tfc::cuda
