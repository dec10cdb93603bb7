// The command line: this file only turns words into options.

#include <CLI/CLI.hpp>

#include "tfc/jit.h"
#include "tools/cli/commands.h"

namespace tfc::cli {
namespace {

enum ExitStatus : uint8_t { success, failure, wrong_usage };

/// What running a script and the REPL share.
struct Settings {
  std::string device;
  int threads = 0;
  bool deterministic = false;

  void add_to(CLI::App& app) {
    const auto is_device = [](const std::string& name) -> std::string {
      try {
        static_cast<void>(Device(name));
        return "";
      } catch (const Error& error) {
        return error.message();
      }
    };
    app.add_option("--device", device, "auto, cpu, cuda[:N], interp or sim; by default TFC_DEVICE, or cpu")
        ->check(is_device);
    app.add_option("--threads", threads, "Threads for CPU kernels; by default TFC_THREADS, or all")
        ->check(CLI::Range(1, 4096));
    app.add_flag("--deterministic", deterministic, "Make float scans and scatters on a GPU repeatable");
  }

  void apply() const {
    if (!device.empty()) set_default_device(Device(device));
    if (threads > 0) set_thread_count(threads);
    if (deterministic) set_deterministic(true);
  }
};

CLI::App* add_run(CLI::App& app, RunOptions& options) {
  CLI::App* run = app.add_subcommand("run", "Run a script");
  run->add_option("FILE", options.arguments,
                  "The script, then its arguments; put -- before any that start with a dash");
  run->add_option_function<std::string>(
      "-e", [&](const std::string& code) { options.code = code; }, "Run this code, and no file");
  run->callback([&] {
    if (options.code) return;
    if (options.arguments.empty()) throw CLI::RequiredError("FILE or -e CODE");
    options.file = options.arguments.front();
    options.arguments.erase(options.arguments.begin());
  });
  return run;
}

int run_command(int count, char** words) {
  CLI::App app("A tracing JIT tensor compiler. With no command, it starts the REPL.", "tfc");
  app.set_version_flag("--version", "tfc " TFC_VERSION);
  app.require_subcommand(0, 1);
  Settings settings;
  RunOptions run_options;
  CLI::App* run = add_run(app, run_options);
  const CLI::App* devices = app.add_subcommand("devices", "List the devices");
  settings.add_to(app);
  settings.add_to(*run);
  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? success : wrong_usage;
  }

  settings.apply();
  if (*run) {
    run_script(run_options);
  } else if (*devices) {
    list_devices();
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
