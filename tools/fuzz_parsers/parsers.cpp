// libFuzzer's entry, for the parser that TFC_PARSER names. Any input may end in an Error, and in nothing worse.

#include <sys/time.h>

#include <csignal>

#include "compiler/ir/text.h"
#include "frontend/script/binding/binding.h"
#include "frontend/script/session.h"
#include "frontend/script/syntax/source.h"
#include "frontend/script/syntax/tree.h"
#include "runtime/files/formats.h"
#include "runtime/support/interrupt.h"

namespace {

using namespace tfc;

/// What was read must print, and read back the same.
template <auto parse>
void round_trip(const std::string& text) {
  const std::string printed = to_string(parse(text));
  try {
    if (to_string(parse(printed)) == printed) return;
  } catch (const Error& error) {
    std::fputs(error.what(), stderr);
  }
  std::abort();
}

/// Runs a script that can reach no file, and has little time.
void evaluate(const std::string& text) {
  static const script::Binding nothing[] = {
      {"nothing(*rest, **named)", "", [](script::Args) -> script::Value { return {}; }}};
  script::Library library = script::standard_library();
  for (const char* name :
       {"print", "help", "load", "load_table", "load_sound", "save", "plot", "save_checkpoint", "load_checkpoint",
        "load_weights", "read_text", "read_bytes", "read_json", "set_default_device", "set_thread_count"})
    library.add_constant(name, script::make<script::Builtin>(nothing[0], "system"));
  std::signal(SIGVTALRM, [](int) { rt::set_interrupted(true); });
  const itimerval time_limit{.it_value = {.tv_usec = 300'000}};
  setitimer(ITIMER_VIRTUAL, &time_limit, nullptr);
  rt::set_interrupted(false);
  set_default_device("interp");
  script::Session(library).run(script::add_source("input", text));
}

files::Input input_of(const std::string& bytes) { return files::Bytes(bytes); }
rt::Driver& host() { return rt::driver_for(Device::Kind::cpu); }
constexpr auto drop = [](const files::Entry&) {};

const std::map<std::string, void (*)(const std::string&)> parsers = {
    {"script", [](const std::string& text) { script::parse(script::add_source("input", text)); }},
    {"evaluate", evaluate},
    {"graph", round_trip<ir::parse_graph>},
    {"kernel", round_trip<ir::parse_kernel>},
    {"plan", round_trip<rt::parse_plan>},
    {"npy", [](const std::string& bytes) { files::read_npy(input_of(bytes), host()); }},
    {"npz", [](const std::string& bytes) { files::read_npz(input_of(bytes), host(), drop); }},
    {"safetensors", [](const std::string& bytes) { files::read_safetensors(input_of(bytes), host(), drop); }},
    {"shards", [](const std::string& bytes) { files::read_shard_index(input_of(bytes)); }},
    {"png", [](const std::string& bytes) { files::read_png(bytes); }},
    {"csv", [](const std::string& bytes) { files::read_table(input_of(bytes)); }},
    {"columns", [](const std::string& bytes) { files::read_columns(input_of(bytes)); }},
    {"jpeg", [](const std::string& bytes) { files::read_jpeg(bytes); }},
    {"wav", [](const std::string& bytes) { files::read_wav(input_of(bytes), f32); }},
    {"mtx", [](const std::string& bytes) { files::read_matrix_market(bytes); }},
    {"idx",
     [](const std::string& bytes) {
       const files::Input file = files::is_gzipped(input_of(bytes)) ? files::gunzip(bytes) : bytes;
       if (files::is_idx(file)) files::read_idx(file, host());
     }},
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto parser = parsers.at(std::getenv("TFC_PARSER"));
  try {
    parser({data, size});
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
