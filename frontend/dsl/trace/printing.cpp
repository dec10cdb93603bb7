// Tensors as text, laid out as NumPy does it.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ostream>

#include "frontend/dsl/trace/sizes.h"

namespace tfc {
namespace {

using namespace detail;

/// Unlike strtod, this ignores the locale.
double number_in(const std::string& text) {
  double number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

constexpr int64_t most_elements = 1000;  ///< Past this, only the edges of each axis are shown.
constexpr int64_t edge = 3;
constexpr int most_decimals = 8;
constexpr size_t line_width = 75;

/// "1.5-2.j". Blanks after the imaginary part, which line the cells up, stay last.
std::string complex_text(const std::string& real, std::string imaginary) {
  imaginary.insert(imaginary.find_last_not_of(' ') + 1, "j");
  return real + (imaginary.starts_with('-') ? "" : "+") + imaginary;
}

class Printer {
 public:
  explicit Printer(const rt::Array& array)
      : array_(array), bytes_(array.bytes()), strides_(rt::contiguous_strides(array.shape)) {
    array.download(bytes_.data());
    collect(0, 0);
    format_cells();
  }

  std::string run() {
    print(0);
    return text_;
  }

 private:
  bool is_cut(int axis) const { return array_.numel() > most_elements && array_.shape[axis] > 2 * edge; }
  /// The next index that is shown after i.
  int64_t after(int axis, int64_t i) const { return is_cut(axis) && i == edge - 1 ? array_.shape[axis] - edge : i + 1; }

  void collect(int axis, int64_t offset) {
    if (axis == array_.rank()) {
      const int parts = is_complex(array_.dtype) ? 2 : 1;
      for (int k = 0; k < parts; ++k)
        shown_.push_back(read_element(real_of(array_.dtype), bytes_.data(), parts * offset + k));
      return;
    }
    for (int64_t i = 0; i < array_.shape[axis]; i = after(axis, i)) collect(axis + 1, offset + i * strides_[axis]);
  }

  void format_cells() {
    if (is_inexact(array_.dtype)) {
      format_floats();
      if (is_complex(array_.dtype)) join_parts();
    } else if (array_.dtype == bool_) {
      for (Bits bits : shown_) cells_.emplace_back(bits ? " True" : "False");
    } else {
      for (Bits bits : shown_) cells_.push_back(element_to_string(array_.dtype, bits));
    }
    const size_t width = std::ranges::max(cells_, {}, &std::string::size).size();
    for (std::string& cell : cells_) cell.insert(0, width - cell.size(), ' ');
  }

  void join_parts() {
    for (size_t i = 0; i < cells_.size() / 2; ++i) cells_[i] = complex_text(cells_[2 * i], cells_[2 * i + 1]);
    cells_.resize(cells_.size() / 2);
  }

  /// All cells get one notation, and as many decimals as the one that needs most.
  void format_floats() {
    std::vector<double> values;
    double least = INFINITY, most = 0;
    for (Bits bits : shown_) {
      const double value = values.emplace_back(to_double(array_.dtype, bits));
      if (!std::isfinite(value) || value == 0) continue;
      least = std::min(least, std::abs(value));
      most = std::max(most, std::abs(value));
    }
    // These thresholds are NumPy's.
    const bool scientific = most >= 1e8 || least < 1e-4 || most / least > 1e3;
    const auto with = [&](double value, int decimals) {
      return scientific ? fmt::format("{:#.{}e}", value, decimals) : fmt::format("{:#.{}f}", value, decimals);
    };
    // Decimals suffice once they give back the element, or say all that the most decimals would.
    const auto suffice = [&](size_t i, int decimals) {
      const double rounded = number_in(with(values[i], decimals));
      return from_double(array_.dtype, rounded) == shown_[i] || rounded == number_in(with(values[i], most_decimals));
    };
    std::vector<int> needed(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      while (std::isfinite(values[i]) && !suffice(i, needed[i])) ++needed[i];
    const int decimals = std::ranges::max(needed);
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::isnan(values[i])) {
        cells_.emplace_back("nan");
      } else if (std::isinf(values[i])) {
        cells_.emplace_back(values[i] > 0 ? "inf" : "-inf");
      } else if (scientific) {
        cells_.push_back(with(values[i], decimals));
      } else {
        cells_.push_back(with(values[i], needed[i]) + std::string(decimals - needed[i], ' '));
      }
    }
  }

  void separate(int axis, size_t next_width) {
    const bool innermost = axis + 1 == array_.rank();
    const size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (innermost && column + 1 + next_width + array_.rank() <= line_width) {
      text_ += ' ';
    } else {
      text_ += std::string(innermost ? 1 : array_.rank() - axis - 1, '\n') + std::string(axis + 1, ' ');
    }
  }

  void print(int axis) {
    if (axis == array_.rank()) {
      text_ += cells_[next_cell_++];
      return;
    }
    text_ += '[';
    for (int64_t i = 0; i < array_.shape[axis]; i = after(axis, i)) {
      if (i > 0) separate(axis, cells_[0].size());
      print(axis + 1);
      if (after(axis, i) == i + 1) continue;
      separate(axis, 3);
      text_ += "...";
    }
    text_ += ']';
  }

  const rt::Array& array_;
  std::vector<std::byte> bytes_;
  std::vector<int64_t> strides_;
  std::vector<Bits> shown_;
  std::vector<std::string> cells_;
  size_t next_cell_ = 0;
  std::string text_;
};

std::string scalar_text(const Tensor& x) {
  if (is_complex(x.dtype())) {
    Bits parts[2] = {};
    x.read(x.dtype(), parts, 1);
    const auto part = [&](int k) {
      return element_to_string(real_of(x.dtype()), read_element(real_of(x.dtype()), parts, k));
    };
    return "(" + complex_text(part(0), part(1)) + ")";
  }
  Bits element = 0;
  x.read(x.dtype(), &element, 1);
  if (x.dtype() == bool_) return element ? "True" : "False";
  const std::string text = element_to_string(x.dtype(), read_element(x.dtype(), &element));
  return is_float(x.dtype()) && text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::string to_string(const Tensor& x) {
  const detail::StandardFloatMode mode;
  if (!x.defined()) return "None";
  if (x.is_traced()) return x.is_weak() ? "<" + describe(x) + ", traced>" : "<traced " + describe(x) + ">";
  if (x.rank() == 0) return scalar_text(x);
  return array_of(x).numel() == 0 ? "[]" : Printer(array_of(x)).run();
}

std::ostream& operator<<(std::ostream& stream, const Tensor& x) { return stream << to_string(x); }

}  // namespace tfc
