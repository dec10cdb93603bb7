#pragma once

#include <mutex>

#include "frontend/script/binding/binding.h"

namespace tfc::script {

struct Source;

/// A main script, or the lines of a REPL, and the scripts that it imports. Its functions must not be called after it
/// ends.
class Session {
 public:
  explicit Session(Library library, const std::vector<std::string>& arguments = {});
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Runs it among the main names. Gives the value of a last statement that is an expression.
  Value run(const Source& source);
  /// Makes a script's function the warning handler, until its session ends. None restores the default.
  static void send_warnings_to(const Value& handler);
  /// Null unless a script's top level is running on this thread.
  static const Session* running();
  /// Runs a file among the main names, but for its functions: its `__name__` is the file's.
  void load(const std::string& path);
  /// A main name, or one of the library.
  Value get(std::string_view name) const;
  /// What the main script has defined, in alphabetical order.
  std::vector<std::string> own_names() const;
  /// The scripts that have been imported so far, directly or through others.
  std::vector<std::string> imported_paths() const;

  /// Whether its code comes from a Python program, where `x.max(0)` reduces as NumPy's does.
  bool is_python = false;

  const Library& library() const { return library_; }
  Scope& main_scope() const { return *main_; }
  /// Runs `name`.tfc from the folder of `importer`, unless it has run already.
  Value import(std::string_view name, const char* importer);
  /// For a scope that outlives its call. It may be part of a ring, which the session's end then breaks.
  void clear_at_end(const std::shared_ptr<Scope>& scope);

 private:
  Library library_;
  std::shared_ptr<Scope> main_;
  std::map<std::string, std::shared_ptr<Scope>> modules_;  ///< By path, and null while one runs.
  std::mutex mutex_;                                       ///< Guards the next.
  std::vector<std::weak_ptr<Scope>> survivors_;
};

}  // namespace tfc::script
