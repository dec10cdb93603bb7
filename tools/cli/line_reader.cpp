#include "tools/cli/line_reader.h"

#include <fmt/core.h>
#include <histedit.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <iostream>

namespace tfc::cli {
namespace {

constexpr int remembered_lines = 2000;

}  // namespace

LineReader::LineReader(Completer complete) : complete_(std::move(complete)) {
  if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) return;
  std::setlocale(LC_CTYPE, "");
  editor_ = el_init("tfc", stdin, stdout, stderr);
  history_ = history_init();
  HistEvent event;
  ::history(history_, &event, H_SETSIZE, remembered_lines);
  ::history(history_, &event, H_SETUNIQUE, 1);
  if (const char* home = std::getenv("HOME")) history_path_ = std::string(home) + "/.tfc_history";
  ::history(history_, &event, H_LOAD, history_path_.c_str());

  el_set(editor_, EL_CLIENTDATA, this);
  el_set(editor_, EL_EDITOR, "emacs");
  el_set(editor_, EL_SIGNAL, 1);
  el_set(editor_, EL_HIST, ::history, history_);
  el_set(editor_, EL_PROMPT, +[](EditLine* editor) { return owner_of(editor).prompt_; });
  el_set(
      editor_, EL_ADDFN, "complete", "Complete a name",
      +[](EditLine* editor, int) { return owner_of(editor).complete_word(); });
  el_set(editor_, EL_BIND, "^I", "complete", nullptr);
  el_set(editor_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_set(editor_, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
}

LineReader::~LineReader() {
  if (!editor_) return;
  HistEvent event;
  ::history(history_, &event, H_SAVE, history_path_.c_str());
  el_end(editor_);
  history_end(history_);
}

LineReader& LineReader::owner_of(editline* editor) {
  void* owner = nullptr;
  el_get(editor, EL_CLIENTDATA, &owner);
  return *static_cast<LineReader*>(owner);
}

LineReader::Outcome LineReader::read(const char* prompt, std::string& line) {
  if (editor_) {
    prompt_ = prompt;
    int count = 0;
    const char* typed = el_gets(editor_, &count);
    if (!typed) return count < 0 && errno == EINTR ? Outcome::interrupted : Outcome::end;
    line = typed;
  } else if (!std::getline(std::cin, line)) {
    return Outcome::end;
  }
  line.erase(line.find_last_not_of("\r\n") + 1);
  if (HistEvent event; editor_ && !line.empty()) ::history(history_, &event, H_ENTER, line.c_str());
  return Outcome::line;
}

unsigned char LineReader::complete_word() {
  const LineInfo* info = el_line(editor_);
  const char* start = info->cursor;
  while (start > info->buffer &&
         (std::isalnum(static_cast<unsigned char>(start[-1])) || start[-1] == '_' || start[-1] == '.'))
    --start;
  const std::string word(start, info->cursor);
  const std::vector<std::string> matches = word.empty() ? std::vector<std::string>{"    "} : complete_(word);
  if (matches.empty()) return CC_ERROR;

  std::string common = matches[0];
  for (const std::string& match : matches) common.erase(std::ranges::mismatch(common, match).in1, common.end());
  if (common.size() > word.size())
    return el_insertstr(editor_, common.c_str() + word.size()) == 0 ? CC_REFRESH : CC_ERROR;
  fmt::print("\n");
  for (const std::string& match : matches) fmt::print("{}  ", match);
  fmt::print("\n");
  return CC_REDISPLAY;
}

}  // namespace tfc::cli
