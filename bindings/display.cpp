// help, progress and plot.

#include <unistd.h>

#include <chrono>
#include <numeric>

#include "bindings/groups.h"
#include "bindings/plot.h"
#include "frontend/script/syntax/source.h"
#include "frontend/script/values/bounds.h"
#include "frontend/script/values/dict.h"
#include "runtime/files/disk.h"

namespace tfc::script {
namespace {

class Progress final : public Object {
 public:
  Progress(Value source, std::string label) : source_(std::move(source)), label_(std::move(label)) {}

  std::string type_name() const override { return "progress"; }

  Value length() const override {
    check_stack();
    return source_.expect<Object>("something with a length").length();
  }

  void each(FunctionRef<bool(const Value&)> visit) const override {
    check_stack();
    if (!isatty(STDERR_FILENO)) return source_.each(visit);
    struct Eraser {
      ~Eraser() { std::fputs("\033[K", stderr); }
    } const eraser;
    constexpr double seconds_between_draws = 0.1;
    const int64_t total = length().integer();
    const auto start = std::chrono::steady_clock::now();
    double next_draw = 0;
    int64_t done = 0;
    source_.each([&](const Value& item) {
      const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      if (seconds >= next_draw) {
        draw(done, std::max(total, done + 1), seconds);
        next_draw = seconds + seconds_between_draws;
      }
      ++done;
      return visit(item);
    });
  }

 private:
  void draw(int64_t done, int64_t total, double seconds) const {
    constexpr int width = 30;
    const double part = static_cast<double>(done) / static_cast<double>(total);
    const std::string left = done == 0 ? "" : fmt::format(", {:.0f} s left", seconds / part - seconds);
    // The cursor goes back to the line's start, so that what the script prints replaces the bar.
    fmt::print(stderr, "{}{}[{:<{}}] {}/{}{}\033[K\r", label_, label_.empty() ? "" : " ",
               std::string(static_cast<size_t>(part * width), '#'), width, done, total, left);
  }

  Value source_;
  std::string label_;
};

std::vector<double> numbers_of(const Value& series) {
  if (series.is_tensor()) return series.tensor().to_vector<double>();
  std::vector<double> numbers;
  for (const Value& item : series.items()) numbers.push_back(item.real());
  return numbers;
}

/// Whether it is a matrix, or a list of vectors.
bool has_several_series(const Value& y) {
  if (y.is_tensor()) return y.tensor().rank() > 1;
  if (!y.truth()) return false;
  const Value first = y.items()[0];
  return first.is_tensor() ? first.tensor().rank() > 0 : first.object() != nullptr;
}

/// A vector is one line, a dict names its lines, and a matrix or a list of vectors has one in each row.
std::vector<Plot::Line> lines_of(const Value& y) {
  std::vector<Plot::Line> lines;
  if (const Dict* named = y.as<Dict>()) {
    for (const auto& [label, series] : named->entries()) lines.push_back({label.str(), {}, numbers_of(series)});
  } else if (has_several_series(y)) {
    for (const Value& series : y.items()) lines.push_back({"", {}, numbers_of(series)});
  } else {
    lines.push_back({"", {}, numbers_of(y)});
  }
  return lines;
}

void call_plot(const std::string& path, const Value& y, const Value& x, const std::string& title,
               const std::string& x_label, const std::string& y_label, bool log_y) {
  if (!path.ends_with(".svg") && !path.ends_with(".SVG")) fail("plot writes an .svg file, but got '{}'", path);
  Plot plot{lines_of(y), title, x_label, y_label, log_y};
  for (Plot::Line& line : plot.lines) {
    line.x = x.is_none() ? std::vector<double>(line.y.size()) : numbers_of(x);
    if (x.is_none()) std::iota(line.x.begin(), line.x.end(), 0);
    if (line.x.size() != line.y.size()) fail("plot got {} values of x, but {} of y", line.x.size(), line.y.size());
  }
  files::save_file(path, to_svg(plot));
}

std::string_view help_group_of(const Value& value) {
  if (const Builtin* function = value.as<Builtin>()) return function->group();
  return value.as<Namespace>() ? "namespaces" : "constants";
}

/// What `help()` prints: all names of the library, by group.
std::string list_of_names() {
  constexpr size_t line_width = 100;
  std::map<std::string_view, std::vector<std::string>> groups;
  for (const std::string& name : standard_library().names())
    groups[help_group_of(*standard_library().find(name))].push_back(name);
  std::string text;
  for (const auto& [group, names] : groups) {
    text += fmt::format("{}\n ", group);
    for (const std::string& name : names) {
      const size_t column = text.size() - text.rfind('\n');
      if (column + name.size() > line_width) text += "\n ";
      text += " " + name;
    }
    text += '\n';
  }
  return text + "help(name) explains one.";
}

std::string help_for(const Value& subject) {
  if (subject.kind() == Value::Kind::dtype)
    return fmt::format("{0}: a dtype of {1} bits. {0}(x) converts x.", subject.repr(), 8 * size_of(subject.dtype()));
  if (!subject.object()) return fmt::format("{}: {}", subject.type_name(), subject.repr());
  if (!subject.is_text() || subject.text().empty()) return subject.object()->help();
  if (const Value* named = standard_library().find(subject.text())) return help_for(*named);
  fail("unknown name '{}'{}", subject.text(), suggestion(subject.text(), standard_library().names()));
}

const Binding display_functions[] = {
    {"help(*subjects)", "Explains a function or a value, or lists all names.",
     [](const Value& subjects) {
       if (!subjects.truth()) fmt::print("{}\n", list_of_names());
       for (const Value& subject : subjects.items()) fmt::print("{}\n", help_for(subject));
     }},
    {"progress(items: Iterable[Any], label=\"\") -> Iterable[Any]",
     "The same items, with a bar on a terminal while a loop goes through them.",
     [](const Value& items, const std::string& label) { return make<Progress>(items, label); }},
    {"plot(path, y, x=None, *, title=\"\", x_label=\"\", y_label=\"\", log_y=False)",
     "Draws lines to an SVG file. y is a vector, a list of vectors, or a dict that names them.", call_plot},
};

}  // namespace

void add_display(Library& library) { library.add("display", display_functions); }

}  // namespace tfc::script
