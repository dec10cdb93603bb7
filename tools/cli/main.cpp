// The command line: this file only turns words into options.

#include <CLI/CLI.hpp>
#include <charconv>
#include <span>

#include "compiler/cache.h"
#include "compiler/target.h"
#include "tfc/diagnose.h"
#include "tfc/jit.h"
#include "tfc/strict.h"
#include "tools/cli/commands.h"

namespace tfc::cli {
namespace {

enum ExitStatus : uint8_t { success, failure, wrong_usage };

/// A validator for CLI11, which reports an Error from `parse` as wrong usage.
std::function<std::string(const std::string&)> accepted_by(void (*parse)(const std::string&)) {
  return [parse](const std::string& word) -> std::string {
    try {
      parse(word);
      return "";
    } catch (const Error& error) {
      return error.message();
    }
  };
}

/// What running a script and the REPL share.
struct Settings {
  std::string device;
  int threads = 0;
  bool deterministic = false;
  bool check_nan = false;
  bool strict = false;
  bool tune = false;

  void add_strict_to(CLI::App& app) { app.add_flag("--strict", strict, "Make warnings errors, as TFC_STRICT=1 does"); }

  void add_to(CLI::App& app) {
    app.add_option("--device", device, "auto, cpu, cuda[:N], interp or sim; by default TFC_DEVICE, or cpu")
        ->check(accepted_by([](const std::string& name) { static_cast<void>(Device(name)); }));
    app.add_option("--threads", threads, "Threads for CPU kernels; by default TFC_THREADS, or all")
        ->check(CLI::Range(1, 1024));
    app.add_flag("--deterministic", deterministic, "Make float scans and scatters on a GPU repeatable");
    app.add_flag("--check-nan", check_nan, "Stop at the first line that makes a NaN");
    app.add_flag("--tune", tune, "Time a few schedules for each kernel on first use, and keep the fastest on disk");
    add_strict_to(app);
  }

  void apply() const {
    if (!device.empty()) set_default_device(Device(device));
    if (threads > 0) set_thread_count(threads);
    set_deterministic(deterministic);
    set_check_nan(check_nan);
    set_tuning(tune);
    if (strict) set_strict(true);
  }
};

/// The words after a script's name, which must not look like options. They are not a list option of CLI11's, which
/// would read "[1,2]" as two words.
std::vector<std::string> script_arguments(std::vector<std::string> words) {
  for (const std::string& word : words)
    if (word.size() > 1 && word[0] == '-' && !std::isdigit(static_cast<unsigned char>(word[1])))
      throw CLI::ExtrasError({word});

  return words;
}

CLI::App* add_run(CLI::App& app, RunOptions& options) {
  CLI::App* run = app.add_subcommand("run", "Run a script");
  run->add_option("FILE", options.file, "The script, then its arguments; put -- before any that start with a dash");
  run->allow_extras();
  run->add_option_function<std::string>(
      "-e", [&](const std::string& code) { options.code = code; }, "Run this code, and no file");
  const CLI::Option* profile = run->add_flag("--profile", options.trace_file,
                                             "Time each kernel; --profile=FILE also writes a trace for Perfetto");
  run->callback([&options, run, profile] {
    options.profile = profile->count() > 0;
    if (options.trace_file == "true") options.trace_file.clear();
    options.arguments = script_arguments(run->remaining());
    const bool has_file = run->count("FILE") > 0;
    if (!options.code && !has_file) throw CLI::RequiredError("FILE or -e CODE");
    if (options.code && has_file) options.arguments.insert(options.arguments.begin(), options.file);
  });
  return run;
}

std::optional<int64_t> integer_in(std::string_view text) {
  int64_t value = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && rest == text.end() ? std::optional(value) : std::nullopt;
}

/// "n=128" or "n=1..64"
void read_size(const std::string& word, CompileRequest& request) {
  const size_t equals = word.find('=');
  const std::string name = word.substr(0, equals), value = word.substr(equals + 1);
  const size_t dots = value.find("..");
  const std::optional<int64_t> least = integer_in(value.substr(0, dots));
  const std::optional<int64_t> most = dots == std::string::npos ? least : integer_in(value.substr(dots + 2));
  if (equals == std::string::npos || !least || !most)
    throw CLI::ValidationError("a size is written as in n=128 or n=1..64, but got '" + word + "'");
  if (dots == std::string::npos) {
    request.sizes[name] = *least;
  } else {
    request.ranges[name] = {*least, *most};
  }
}

/// What `compile` and `explain` share.
CLI::App* add_compiling(CLI::App& app, const std::string& name, const std::string& help, CompileRequest& request) {
  CLI::App* command = app.add_subcommand(name, help);
  command->add_option("FILE", request.file, "A script whose functions have annotations")->required();
  command->add_option_function<std::vector<std::string>>(
      "SIZE",
      [&](const std::vector<std::string>& words) {
        for (const std::string& word : words) read_size(word, request);
      },
      "Likely values or ranges of named sizes and integer arguments, as in n=128 or n=1..64");
  command->add_option("--entry", request.entries, "A function; by default each annotated @jit one")
      ->allow_extra_args(false);
  command->add_option("--ranks", request.ranks, "How many processes will run it together")->check(CLI::PositiveNumber);
  command->add_option("--target", request.target, "cpu[:ARCH] or cuda[:sm_NN]; by default this machine's CPU")
      ->check(accepted_by([](const std::string& target) { compiler::parse_target(target); }));
  return command;
}

int run_command(int count, char** words) {
  CLI::App app("A tracing JIT tensor compiler. With no command, it starts the REPL.", "tfc");
  app.set_version_flag("--version", "tfc " TFC_VERSION);
  app.require_subcommand(0, 1);
  Settings settings;
  RunOptions run_options;
  CLI::App* run = add_run(app, run_options);
  CompileRequest request;
  CLI::App* compile =
      add_compiling(app, "compile", "Compile a script's functions to an object file and a C header", request);
  CLI::Option* output = compile->add_option("-o", request.output,
                                            "Where to write; by default FILE's name with .o, or for text the output");
  compile->add_option("--depfile", request.depfile, "Also write a rule for Make or Ninja that lists the scripts read")
      ->needs(output);
  compile->add_option("--weights", request.weights,
                      "Keep constants and state in this .safetensors file, not in the object");
  compile->add_option("--emit", request.form, "What to write")
      ->check(CLI::IsMember({"object", "graph", "fused", "kernel", "plan", "llvm", "asm", "cuda", "ptx", "dot"}));
  CLI::App* explain =
      add_compiling(app, "explain", "Show a function's kernels, and why values were not fused", request);
  explain->callback([&] { request.form = "explain"; });
  const CLI::App* devices = app.add_subcommand("devices", "List the devices");
  CLI::App* cache = app.add_subcommand("cache", "Show the cache of compiled code");
  const CLI::App* clear = cache->add_subcommand("clear", "Empty it");
  settings.add_to(app);
  settings.add_to(*run);
  for (CLI::App* command : {compile, explain}) {
    settings.add_strict_to(*command);
    command->add_flag("--tuned", settings.tune, "Use the schedules that `run --tune` has found fastest");
  }
  char** const mark = std::find(words, words + count, std::string_view("--"));
  try {
    app.parse(static_cast<int>(mark - words), words);
    if (mark != words + count) {
      // All that follows "--" goes to the script as it is.
      if (!*run) throw CLI::ExtrasError({"--"});
      run_options.arguments.insert(run_options.arguments.end(), mark + 1, words + count);
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? success : wrong_usage;
  }

  settings.apply();
  if (*run) {
    run_script(run_options);
  } else if (*compile || *explain) {
    compile_script(request);
  } else if (*devices) {
    list_devices();
  } else if (*cache) {
    if (*clear) compiler::clear_cache();
    show_cache();
  } else if (!run_repl()) {
    return failure;
  }
  return success;
}

}  // namespace
}  // namespace tfc::cli

int main(int count, char** words) {
  try {
    return tfc::cli::run_command(count, words);
  } catch (...) {
    tfc::cli::report_exception();
    return tfc::cli::failure;
  }
}
