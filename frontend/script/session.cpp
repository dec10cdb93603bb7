#include "frontend/script/session.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "frontend/script/eval/evaluator.h"
#include "frontend/script/syntax/source.h"
#include "runtime/support/scoped_change.h"
#include "tfc/strict.h"

namespace tfc::script {
namespace {

std::vector<std::string> names_in(const Scope& scope) {
  std::vector<std::string> names;
  for (const auto& [name, slot] : scope.slots())
    if (slot.value) names.emplace_back(name);
  std::ranges::sort(names);
  return names;
}

class ImportedScript final : public Object {
 public:
  explicit ImportedScript(std::shared_ptr<Scope> scope) : scope_(std::move(scope)) {}

  std::string type_name() const override { return "module"; }
  std::vector<std::string> attribute_names() const override { return names_in(*scope_); }
  void set_attribute(std::string_view name, const Value& value) override { scope_->declare(intern(name)).set(value); }

  std::optional<Value> attribute(std::string_view name) const override {
    const Slot* slot = scope_->find(intern(name));
    if (!slot || !slot->value) return {};
    return scope_->read(intern(name));
  }

 private:
  std::shared_ptr<Scope> scope_;
};

/// The session whose script this thread is running, and the one whose function takes the warnings.
thread_local const Session* running_session = nullptr;
std::atomic<const Session*> handling_session{nullptr};

}  // namespace

const Session* Session::running() { return running_session; }

void Session::send_warnings_to(const Value& handler) {
  if (!running_session) fail("a script can set a warning handler only while its top level runs");
  handling_session = handler.is_none() ? nullptr : running_session;
  if (handler.is_none()) return set_warning_handler({});
  set_warning_handler([handler](const std::string& text) { handler({text}); });
}

Session::Session(Library library, const std::vector<std::string>& arguments)
    : library_(std::move(library)), main_(std::make_shared<Scope>(*this)) {
  library_.add_constant("args", list_of({arguments.begin(), arguments.end()}));
  library_.add_constant("__name__", "__main__");
}

Session::~Session() {
  const Session* self = this;
  const bool handled_warnings = handling_session.compare_exchange_strong(self, nullptr);
  if (handled_warnings) set_warning_handler({});
  main_->clear();
  for (const auto& [path, scope] : modules_)
    if (scope) scope->clear();
  for (const std::weak_ptr<Scope>& escaped : escaped_scopes_)
    if (const std::shared_ptr<Scope> scope = escaped.lock()) scope->clear();
}

void Session::clear_at_end(const std::shared_ptr<Scope>& scope) {
  const std::lock_guard lock(mutex_);
  // Dropping the dead ones only when the vector is full keeps this at amortized constant time.
  if (escaped_scopes_.size() == escaped_scopes_.capacity()) {
    std::erase_if(escaped_scopes_, [](const std::weak_ptr<Scope>& escaped) { return escaped.expired(); });
    escaped_scopes_.reserve(2 * escaped_scopes_.size());
  }
  escaped_scopes_.push_back(scope);
}

Value Session::run(const Source& source) {
  const ScopedChange<const Session*> is_this(running_session, this);
  return Evaluator(parse(source), main_, nullptr).run_script();
}

void Session::load(const std::string& path) {
  const std::string file = path.substr(path.rfind('/') + 1);
  library_.add_constant("__name__", file.substr(0, file.rfind('.')));
  run(read_source(path));
}

Value Session::get(std::string_view name) const { return main_->read(intern(name)); }

std::vector<std::string> Session::own_names() const { return names_in(*main_); }

std::vector<std::string> Session::imported_paths() const {
  std::vector<std::string> paths;
  for (const auto& [path, scope] : modules_) paths.push_back(path);
  return paths;
}

Value Session::import(std::string_view name, const char* importer) {
  const std::string_view from = importer;
  const std::string path = fmt::format("{}{}.tfc", from.substr(0, from.rfind('/') + 1), name);
  if (access(path.c_str(), F_OK) != 0)
    fail("there is no script '{}' to import; library names such as sqrt and zeros need no import", path);
  const auto [entry, is_new] = modules_.try_emplace(path);
  if (!is_new && !entry->second) fail("'{}' imports itself, directly or through other scripts", path);
  if (is_new) {
    try {
      auto scope = std::make_shared<Scope>(*this);
      scope->declare(intern("__name__")).set(std::string(name));
      Evaluator(parse(read_source(path)), scope, nullptr).run_script();
      entry->second = scope;
    } catch (...) {
      modules_.erase(entry);
      throw;
    }
  }
  return make<ImportedScript>(entry->second);
}

}  // namespace tfc::script
