#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

struct editline;
struct history;

namespace tfc::cli {

/// Lines from the standard input. On a terminal they can be edited, recalled and completed.
class LineReader {
 public:
  /// Gives every word that begins with this one, which may hold dots.
  using Completer = std::function<std::vector<std::string>(const std::string& word)>;

  enum class Outcome : uint8_t { line, interrupted, end };

  explicit LineReader(Completer complete);
  ~LineReader();
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;

  bool is_interactive() const { return editor_ != nullptr; }
  /// The line has no line ending.
  Outcome read(const char* prompt, std::string& line);

 private:
  static LineReader& owner_of(editline* editor);
  unsigned char complete_word();

  Completer complete_;
  editline* editor_ = nullptr;
  struct history* history_ = nullptr;
  std::string history_path_;
  const char* prompt_ = "";
};

}  // namespace tfc::cli
