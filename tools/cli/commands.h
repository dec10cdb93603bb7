#pragma once

// tools/cli/ is the `tfc` command, and may use all of tfc. main.cpp parses the arguments and calls one of the commands
// below. Each throws an Error for a fault in the program or its data.

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tfc::script {
class Value;
}

namespace tfc::cli {

struct RunOptions {
  std::string file;
  std::optional<std::string> code;
  std::vector<std::string> arguments;
  bool profile = false;
  std::string trace_file;
};
void run_script(const RunOptions& options);

struct CompileRequest {
  std::string file;
  std::vector<std::string> entries;
  std::string target;
  std::string form = "object";  ///< Or one that `emit` takes, or "explain".
  std::string output;
  std::string depfile;  ///< Where to list the scripts that `output` depends on, if anywhere.
  std::string weights;
  int ranks = 1;
  std::map<std::string, int64_t> sizes;
  std::map<std::string, std::pair<int64_t, int64_t>> ranges;
};
void compile_script(const CompileRequest& request);

/// What a script's function of no arguments compiles to, in a form of text.
std::string inspect_call(const script::Value& function, const std::string& form);

/// False if piped input had an error.
bool run_repl();

void list_devices();
void show_cache();

/// Writes the exception that is being handled to the standard error.
void report_exception();

}  // namespace tfc::cli
