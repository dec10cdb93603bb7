#include "runtime/model/image.h"

#include <climits>

#include "runtime/support/fail.h"
#include "runtime/support/text_reader.h"

namespace tfc::rt {
namespace {

void print_function(std::string& out, const Manifest::Function& function) {
  out += fmt::format("function {} results {}\n", quote(function.name), function.results);
  for (const Manifest::Parameter& parameter : function.parameters) {
    out += fmt::format("parameter {} {}", quote(parameter.name), name_of(parameter.dtype));
    for (const auto& [name, size] : parameter.axes) out += fmt::format(" axis {} {}", quote(name), size);
    out += '\n';
  }
  for (const auto& [stored, new_value] : function.captures) out += fmt::format("capture {} {}\n", stored, new_value);
  out += fmt::format("chooser {}\n", quote(to_string(function.chooser)));
  for (const Manifest::Variant& variant : function.variants) {
    out += fmt::format("variant {}", variant.alignment);
    for (const int kernel : variant.kernels) out += fmt::format(" {}", kernel);
    out += fmt::format(" {}\n", quote(to_string(variant.plan)));
  }
}

int index_into(TextReader& in, size_t count) { return in.count(static_cast<int>(count) - 1); }

Manifest::Function read_function(TextReader& in, const Manifest& manifest) {
  Manifest::Function function{in.quoted()};
  in.expect("results");
  function.results = in.count(INT_MAX);
  while (in.accept("parameter")) {
    function.parameters.push_back({in.quoted(), in.dtype()});
    while (in.accept("axis")) function.parameters.back().axes.push_back({in.quoted(), in.integer()});
  }
  while (in.accept("capture"))
    function.captures.push_back({index_into(in, manifest.stored.size()), static_cast<int>(in.integer())});
  in.expect("chooser");
  function.chooser = parse_plan(in.quoted());
  while (in.accept("variant")) {
    Manifest::Variant& variant = function.variants.emplace_back();
    variant.alignment = in.count(data_alignment);
    while (in.at_integer()) variant.kernels.push_back(index_into(in, manifest.kernels.size()));
    variant.plan = parse_plan(in.quoted());
  }
  return function;
}

}  // namespace

std::string to_string(const Manifest& manifest) {
  std::string out = fmt::format("processor {} {}\n", quote(manifest.processor), manifest.gpu_architecture);
  for (const std::string& feature : manifest.features) out += fmt::format("needs {}\n", quote(feature));
  if (!manifest.weights.empty()) out += fmt::format("weights {}\n", quote(manifest.weights));
  if (manifest.ranks > 0) out += fmt::format("ranks {}\n", manifest.ranks);
  for (const Manifest::Kernel& kernel : manifest.kernels)
    out += fmt::format("kernel {} {} {} {}\n", kernel.offset, kernel.bytes, kernel.group_size, kernel.group_bytes);
  for (const Manifest::Stored& stored : manifest.stored) {
    out += fmt::format("stored {} {}", quote(stored.name), name_of(stored.dtype));
    for (const int64_t size : stored.shape) out += fmt::format(" {}", size);
    out += stored.key.empty() ? fmt::format(" at {}", stored.offset) : fmt::format(" as {}", quote(stored.key));
    out += stored.is_resizable ? " resizable\n" : "\n";
  }
  for (const Manifest::Function& function : manifest.functions) print_function(out, function);
  return out;
}

Manifest parse_manifest(std::string_view text) {
  TextReader in(text, "manifest");
  Manifest manifest;
  in.expect("processor");
  manifest.processor = in.quoted();
  manifest.gpu_architecture = in.count(INT_MAX);
  while (in.accept("needs")) manifest.features.push_back(in.quoted());
  if (in.accept("weights")) manifest.weights = in.quoted();
  if (in.accept("ranks")) manifest.ranks = in.count(INT_MAX);
  while (in.accept("kernel")) manifest.kernels.push_back({in.integer(), in.integer(), in.count(INT_MAX), in.integer()});
  while (in.accept("stored")) {
    Manifest::Stored& stored = manifest.stored.emplace_back(Manifest::Stored{in.quoted(), in.dtype()});
    while (in.at_integer()) stored.shape.push_back(in.integer());
    if (manifest.weights.empty()) {
      in.expect("at");
      stored.offset = in.integer();
    } else {
      in.expect("as");
      stored.key = in.quoted();
    }
    stored.is_resizable = in.accept("resizable");
  }
  while (in.accept("function")) manifest.functions.push_back(read_function(in, manifest));
  in.expect_end();
  return manifest;
}

std::string describe(const Manifest::Parameter& parameter) {
  std::string sizes;
  for (const auto& [name, size] : parameter.axes)
    sizes += (sizes.empty() ? "" : ", ") + (name.empty() ? std::to_string(size) : name);
  return std::string(name_of(parameter.dtype)) + (sizes.empty() ? "" : "[" + sizes + "]");
}

}  // namespace tfc::rt
