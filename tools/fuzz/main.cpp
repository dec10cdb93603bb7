// tfc-fuzz runs random programs on a device against the interpreter, and shrinks those that fail to small scripts.
// Programs run in child processes, so that a crash or a hang is a failure like any other.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <climits>
#include <cstring>
#include <fstream>

#include "tools/fuzz/program.h"

namespace tfc::fuzz {
namespace {

/// The text of every script stays in memory, so a child takes only this many.
constexpr uint64_t programs_per_child = 200;

struct Settings {
  std::string device = "cpu";
  uint64_t seed = 0;
  uint64_t count = 100;
  int seconds = INT_MAX;
  unsigned patience = 60;
  int most_failures = 10;
  std::string folder = ".";
  bool shrink = true;
  bool print = false;
  Options options;
};

/// What a child leaves for its parent, even if it crashes.
struct Report {
  uint64_t seed;
  char failure[4096];
};

class Fuzzer {
 public:
  explicit Fuzzer(Settings settings) : settings_(std::move(settings)) {
    void* shared = mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) fail("cannot map memory: {}", std::strerror(errno));
    report_ = static_cast<Report*>(shared);
  }

  int run() {
    const uint64_t end = settings_.seed + settings_.count;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(settings_.seconds);
    const auto is_due = [&](uint64_t stop) {
      return report_->seed < stop && std::chrono::steady_clock::now() < deadline;
    };
    int failures = 0;
    for (report_->seed = settings_.seed; is_due(end) && failures < settings_.most_failures;) {
      // A run that is cut short can go on from the last of these lines.
      if (report_->seed > settings_.seed) print_summary(failures);
      const uint64_t stop = std::min(end, report_->seed + programs_per_child);
      const auto failure = in_child([&] {
        while (is_due(stop) && passes_seed(report_->seed)) ++report_->seed;
      });
      if (failure) {
        ++failures;
        save_failure(report_->seed++, *failure);
      }
    }
    print_summary(failures);
    return failures == 0 ? 0 : 1;
  }

 private:
  void print_summary(int failures) const {
    fmt::print("{} programs on {}, {} failed; the next seed is {}\n", report_->seed - settings_.seed, settings_.device,
               failures, report_->seed);
  }

  bool passes_seed(uint64_t seed) const {
    alarm(settings_.patience);
    return passes_script(script_of(generate(seed, settings_.options)));
  }

  bool passes_edited(const Program& program) const {
    alarm(settings_.patience);
    const std::optional<std::string> script = script_of(program);
    return !script || passes_script(*script);
  }

  bool passes_script(const std::string& script) const {
    const std::optional<std::string> failure = run_script(script);
    if (failure) failure->copy(report_->failure, sizeof report_->failure - 1);
    return !failure;
  }

  std::optional<std::string> in_child(FunctionRef<void()> body) const {
    std::memset(report_->failure, 0, sizeof report_->failure);
    std::fflush(stdout);
    const pid_t child = fork();
    if (child < 0) fail("cannot start a process: {}", std::strerror(errno));
    if (child == 0) {
      try {
        set_default_device(Device(settings_.device));
        body();
      } catch (const std::exception& error) {
        std::strncpy(report_->failure, error.what(), sizeof report_->failure - 1);
      }
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status)) return WTERMSIG(status) == SIGALRM ? "no answer in time" : strsignal(WTERMSIG(status));
    if (WEXITSTATUS(status) != 0) return fmt::format("exited with status {}", WEXITSTATUS(status));
    return report_->failure[0] ? std::optional<std::string>(report_->failure) : std::nullopt;
  }

  void save_failure(uint64_t seed, std::string failure) const {
    fmt::print("seed {}: ", seed);
    std::fflush(stdout);
    // The generator runs the library too, so it may be what failed.
    const auto only_generate = [&] {
      alarm(settings_.patience);
      generate(seed, settings_.options);
    };
    if (const auto found = in_child(only_generate)) return fmt::print("while generating: {}\n\n", *found);
    const auto fails = [&](const Program& candidate) {
      const std::optional<std::string> found = in_child([&] { passes_edited(candidate); });
      failure = found.value_or(failure);
      return found.has_value();
    };
    Program program = generate(seed, settings_.options).program;
    if (settings_.shrink) program = shrink(program, fails);
    const std::string path = fmt::format("{}/fuzz-{}-{}.tfc", settings_.folder, settings_.device, seed);
    // The message goes with the script, for a failure that does not come again.
    std::string note = failure;
    std::ranges::replace(note, '\n', ' ');
    if (!(std::ofstream(path) << script_of(program).value_or("") << "# " << note << '\n' << std::flush))
      fail("cannot write {}", path);
    fmt::print("{}\n{}\n\n", path, failure);
    std::fflush(stdout);
  }

  Settings settings_;
  Report* report_;
};

int run(int argc, char** argv) {
  Settings settings;
  std::vector<std::string> group_names;
  for (const RuleGroup& group : rule_groups()) group_names.emplace_back(group.name);
  CLI::App app("Runs random programs against the interpreter. One that fails is shrunk to a script for `tfc run`.");
  app.option_defaults()->always_capture_default();
  app.add_option("--device", settings.device)->check(CLI::IsMember({"cpu", "cuda", "sim", "interp"}));
  app.add_option("--seed", settings.seed, "Of the first program");
  app.add_option("--count", settings.count, "How many programs");
  app.add_option("--seconds", settings.seconds, "Start no program after this long");
  CLI::Option* statements =
      app.add_option("--statements", settings.options.statements, "The most in a program")->check(CLI::Range(1, 1000));
  app.add_option("--elements", settings.options.elements, "The most in an input")->check(CLI::Range(1, 1 << 26));
  CLI::Option* groups =
      app.add_option("--groups", settings.options.groups, "Only these statements")->check(CLI::IsMember(group_names));
  CLI::Option* is_long =
      app.add_flag("--long", settings.options.is_long, "Programs of 10 to 40 statements, which also check invariants");
  is_long->excludes(statements, groups);
  app.add_flag("--gradients", settings.options.only_gradients, "Take the gradient of every long program")
      ->needs(is_long);
  app.add_option("--patience", settings.patience, "Seconds for one program");
  app.add_option("--failures", settings.most_failures, "Stop after this many");
  app.add_option("--out", settings.folder, "The folder for failing scripts")->check(CLI::ExistingDirectory);
  app.add_flag("!--no-shrink", settings.shrink, "Save a failing program as it is");
  app.add_flag("--print", settings.print, "Print the seed's script, and run nothing");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  // The parent only ever interprets, so it has no GPU for a child to inherit.
  set_default_device(Device::Kind::interp);
  if (!settings.print) return Fuzzer(settings).run();
  fmt::print("{}", script_of(generate(settings.seed, settings.options)));
  return 0;
}

}  // namespace
}  // namespace tfc::fuzz

int main(int argc, char** argv) {
  try {
    return tfc::fuzz::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
