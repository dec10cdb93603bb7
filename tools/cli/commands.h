#pragma once

// What `tfc` can do. Each throws an Error for a fault in the program or its data.

#include <optional>
#include <string>
#include <vector>

namespace tfc::cli {

struct RunOptions {
  std::string file;
  std::optional<std::string> code;
  std::vector<std::string> arguments;
  bool profile = false;
  std::string trace_file;
};
void run_script(const RunOptions& options);

/// False if piped input had an error.
bool run_repl();

void list_devices();
void show_cache();

/// Writes the exception that is being handled to the standard error.
void report_exception();

}  // namespace tfc::cli
