#pragma once

// The script language, a subset of Python that runs on the C++ DSL. docs/scripts.md describes it.
//
//   syntax/    Turns text into a syntax tree.
//   values/    What scripts compute with, and their operators.
//   eval/      Runs the tree, on the host or into a trace.
//   aliases/   Finds the items of lists and dicts that traced control flow has left stale.
//   binding/   Lets scripts call C++ functions. The functions themselves are listed in the top-level bindings/.
//   builtins/  Python's own functions and methods.
//
// These folders may use each other, the rest of frontend/, compiler/ and runtime/, but not stdlib/ or bindings/.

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

  /// Runs the source in the main scope. Gives the value of a last statement that is an expression.
  Value run(const Source& source);
  /// Makes a script's function the warning handler, until its session ends. None restores the default.
  static void send_warnings_to(const Value& handler);
  /// Null unless a script's top level is running on this thread.
  static const Session* running();
  /// Runs a file in the main scope, to get at its functions. `__name__` is the file's stem, and not "__main__".
  void load(const std::string& path);
  /// The value of a name in the main scope, or else in the library.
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
  /// For a scope that outlives its call. It may be part of a reference cycle, which the session's end then breaks.
  void clear_at_end(const std::shared_ptr<Scope>& scope);

 private:
  Library library_;
  std::shared_ptr<Scope> main_;
  std::map<std::string, std::shared_ptr<Scope>> modules_;  ///< By path, and null while one runs.
  std::mutex mutex_;                                       ///< Guards `escaped_scopes_`.
  std::vector<std::weak_ptr<Scope>> escaped_scopes_;
};

}  // namespace tfc::script
