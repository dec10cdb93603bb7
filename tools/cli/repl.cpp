#include <algorithm>
#include <csignal>

#include "frontend/report/report_text.h"
#include "frontend/script/binding/binding.h"
#include "frontend/script/eval/scope.h"
#include "frontend/script/session.h"
#include "frontend/script/syntax/lexer.h"
#include "frontend/script/syntax/source.h"
#include "runtime/support/interrupt.h"
#include "tfc/diagnose.h"
#include "tools/cli/commands.h"
#include "tools/cli/line_reader.h"

namespace tfc::cli {
namespace {

using namespace script;

constexpr const char* command_help = R"(:time EXPRESSION      the median time that it takes
:profile EXPRESSION   the time, GB/s and GFLOP/s of each kernel that it launches
:explain EXPRESSION   its kernels as one compiled function, and why values are not fused
:graph EXPRESSION     its IR; also :fused, :plan and :kernel
:asm EXPRESSION       its code; also :llvm, :cuda and :ptx
:help                 this list; help() lists the library's names
:quit                 leaves, as Ctrl-D does)";

constexpr std::string_view text_forms[] = {"explain", "graph", "fused", "plan", "kernel", "llvm", "asm", "cuda", "ptx"};

/// Ctrl-C stops a script, or a compiled loop over tensors, at its next round. It cannot stop a single kernel.
void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { rt::set_interrupted(true); };
  sigaction(SIGINT, &action, nullptr);
}

bool is_blank(std::string_view line) { return line.find_first_not_of(" \t") == std::string::npos; }

bool starts_with_word(std::string_view line, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, line.substr(0, line.find_first_of(" :(["))) > 0;
}

/// The brackets, string or backslash that the text leaves open. Its errors are left for running it to report.
std::string left_open(const std::string& text) {
  try {
    tokenize("", text);
    return "";
  } catch (const Error& error) {
    const auto* unfinished = dynamic_cast<const UnfinishedInput*>(&error);
    return unfinished ? unfinished->open : "";
  }
}

class Repl {
 public:
  bool run() {
    if (reader_.is_interactive()) {
      fmt::print("tfc " TFC_VERSION " on {}. Try help() or :help; Ctrl-D leaves.\n", default_device().name());
      catch_interrupts();
    }
    for (std::string line; !done_;) {
      const LineReader::Outcome outcome = reader_.read(pending_.empty() ? ">>> " : "... ", line);
      rt::set_interrupted(false);
      if (outcome == LineReader::Outcome::line) {
        take_line(line);
        continue;
      }
      if (reader_.is_interactive()) fmt::print("\n");
      if (outcome == LineReader::Outcome::interrupted) {
        pending_.clear();
        still_open_.clear();
      }
      done_ = outcome == LineReader::Outcome::end;
    }
    submit();
    return reader_.is_interactive() || !failed_;
  }

 private:
  /// A block ends at a line that cannot be part of it, and on a terminal also at an empty one.
  void take_line(const std::string& line) {
    const bool was_open = !still_open_.empty();
    if (!was_open && !is_blank(line) && !continues_block(line)) submit();
    if (pending_.empty() && is_blank(line)) return;
    pending_ += line + "\n";
    const bool starts_statement = !was_open && line.find_first_of(" \t#") != 0 && !is_blank(line);
    if (starts_statement) after_decorator_ = line.starts_with('@');
    still_open_ = left_open(still_open_ + line + "\n");
    if (!still_open_.empty()) return;
    const bool is_block =
        pending_.starts_with('@') || starts_with_word(pending_, {"def", "if", "for", "while", "with"});
    if (!is_block || (is_blank(line) && reader_.is_interactive())) submit();
  }

  bool continues_block(std::string_view line) const {
    return after_decorator_ || line.find_first_of(" \t#") == 0 || starts_with_word(line, {"elif", "else"});
  }

  void submit() {
    const std::string text = std::exchange(pending_, "");
    after_decorator_ = false;
    try {
      if (text == "exit()\n" || text == "quit()\n") return run_command(":quit\n");
      if (text.starts_with(':')) return run_command(text);
      const Value value = text.empty() ? Value() : evaluate(text);
      if (value.is_none()) return;
      fmt::print("{}\n", value.repr());
      std::fflush(stdout);
      session_.main_scope().declare(intern("_")).set(value);
    } catch (const std::exception&) {
      report_exception();
      failed_ = true;
    }
  }

  Value evaluate(const std::string& text) {
    Value value = session_.run(add_source(fmt::format("<input {}>", ++input_count_), text));
    synchronize();
    return value;
  }

  void run_command(const std::string& text) {
    const size_t end = text.find_first_of(" \n");
    const std::string name = text.substr(1, end - 1), rest = text.substr(end + 1);
    const auto function = [&] {
      if (rest.find_first_not_of(" \t\n") == std::string::npos) fail("':{}' needs an expression after it", name);
      return evaluate("lambda: " + rest);
    };
    if (name == "quit" || name == "q") {
      done_ = true;
    } else if (name == "help") {
      fmt::print("{}\n", command_help);
    } else if (name == "time") {
      fmt::print("{}\n", detail::quantity_text((*standard_library().find("timeit"))({function()}).real(), "s"));
    } else if (name == "profile") {
      const Value call = function();
      const Profile profile{Location()};
      call(Values());
      fmt::print("{}", profile.report());
    } else if (std::ranges::count(text_forms, name) > 0) {
      fmt::print("{}", inspect_call(function(), name));
    } else {
      fail("unknown command ':{}'; :help lists them", name);
    }
  }

  std::vector<std::string> complete(const std::string& word) {
    const size_t dot = word.rfind('.');
    std::vector<std::string> names;
    if (dot == std::string::npos) {
      names = session_.main_scope().visible_names();
      for (const std::string_view keyword : keywords()) names.emplace_back(keyword);
    } else if (const Value* owner = session_.main_scope().try_read(intern(word.substr(0, dot)))) {
      for (const std::string& name : attribute_names(*owner)) names.push_back(word.substr(0, dot + 1) + name);
    }
    std::erase_if(names, [&](const std::string& name) { return !name.starts_with(word); });
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
  }

  Session session_{standard_library()};
  LineReader reader_{[this](const std::string& word) { return complete(word); }};
  std::string pending_;     ///< The lines that have been read and not yet run.
  std::string still_open_;  ///< What `pending_` leaves open.
  int input_count_ = 0;
  bool after_decorator_ = false, failed_ = false, done_ = false;
};

}  // namespace

bool run_repl() { return Repl().run(); }

}  // namespace tfc::cli
