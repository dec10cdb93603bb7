#include "bindings/plot.h"

#include <fmt/core.h>

#include <cmath>

namespace tfc::script {
namespace {

constexpr double width = 720, height = 440, left = 76, right = width - 24, top = 40, bottom = height - 52;
constexpr const char* colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};

/// The least of 1, 2, 5 and 10 times a power of ten that is at least `rough`.
double round_step(double rough) {
  const double power = std::pow(10, std::floor(std::log10(rough)));
  if (rough > 5 * power) return 10 * power;
  if (rough > 2 * power) return 5 * power;
  return rough > power ? 2 * power : power;
}

/// Maps the range of some values to a range of pixels. It works with halves, so that no difference overflows.
struct Axis {
  double first_pixel, last_pixel;
  double low = INFINITY, high = -INFINITY;

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }

  /// Widens a range that is empty, or too narrow for its ticks to differ.
  void widen() {
    if (low > high) include(0);
    const double middle = low / 2 + high / 2;
    const double margin = std::max(std::abs(middle) * 0.05, 0.5);
    if (half_span() > std::abs(middle) * 1e-12 && half_span() > 1e-300) return;
    include(middle - margin);
    include(middle + margin);
  }

  double half_span() const { return high / 2 - low / 2; }
  double pixel(double value) const {
    return first_pixel + (last_pixel - first_pixel) * ((value / 2 - low / 2) / half_span());
  }

  /// A handful of multiples of 1, 2 or 5 times a power of ten.
  std::vector<double> ticks() const {
    constexpr int most_ticks = 10;
    const double step = round_step(half_span() / 4);
    std::vector<double> values;
    for (int i = 0; i < most_ticks; ++i) {
      const double value = (std::ceil(low / step) + i) * step;
      if (value <= high) values.push_back(value);
    }
    return values;
  }
};

/// Control characters, which XML does not allow, become spaces.
std::string xml_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    switch (c) {
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '&': escaped += "&amp;"; break;
      default: escaped += c >= 0 && c < ' ' ? ' ' : c;
    }
  }
  return escaped;
}

/// `more` holds further attributes of the element.
std::string text_at(double x, double y, std::string_view anchor, std::string_view text, std::string_view more = "") {
  const std::string escaped = xml_escaped(text);
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\" {}>{}</text>\n", x, y, anchor, more, escaped);
}

std::string stroke(std::string_view path, std::string_view colour, double thickness) {
  return fmt::format("<path d=\"{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"{}\" stroke-linecap=\"round\"/>\n",
                     path, colour, thickness);
}

std::string path_of(const Plot::Line& line, const Axis& across, const Axis& up) {
  std::string path;
  bool pen_down = false;
  for (size_t i = 0; i < line.y.size(); ++i) {
    const bool is_finite = std::isfinite(line.x[i]) && std::isfinite(line.y[i]);
    const std::string point = fmt::format("{:.1f} {:.1f}", across.pixel(line.x[i]), up.pixel(line.y[i]));
    // A stroke of no length shows a point that has no neighbour.
    if (is_finite) path += pen_down ? "L" + point : "M" + point + "h0";
    pen_down = is_finite;
  }
  return path;
}

}  // namespace

std::string to_svg(const Plot& plot) {
  std::vector<Plot::Line> lines = plot.lines;
  Axis across{left, right}, up{bottom, top};
  for (Plot::Line& line : lines) {
    for (size_t i = 0; i < line.y.size(); ++i) {
      if (plot.log_y) line.y[i] = std::log10(line.y[i]);
      if (!std::isfinite(line.x[i]) || !std::isfinite(line.y[i])) continue;
      across.include(line.x[i]);
      up.include(line.y[i]);
    }
  }
  across.widen();
  up.widen();

  std::string svg = fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" font-family=\"sans-serif\" "
      "font-size=\"13\">\n"
      "<rect width=\"{0}\" height=\"{1}\" fill=\"white\"/>\n",
      width, height);
  for (const double x : across.ticks()) {
    svg += stroke(fmt::format("M{:.1f} {}V{}", across.pixel(x), top, bottom), "#e4e4e4", 1);
    svg += text_at(across.pixel(x), bottom + 18, "middle", fmt::format("{:.8g}", x));
  }
  for (const double y : up.ticks()) {
    svg += stroke(fmt::format("M{} {:.1f}H{}", left, up.pixel(y), right), "#e4e4e4", 1);
    svg += text_at(left - 6, up.pixel(y) + 4, "end",
                   plot.log_y ? fmt::format("{:.3g}", std::pow(10, y)) : fmt::format("{:.8g}", y));
  }
  svg += stroke(fmt::format("M{} {}V{}H{}", left, top, bottom, right), "#444444", 1);
  for (size_t i = 0; i < lines.size(); ++i) {
    const char* colour = colours[i % std::size(colours)];
    svg += stroke(path_of(lines[i], across, up), colour, 1.8);
    svg += text_at(right - 8, top + 18.0 * static_cast<double>(i + 1), "end", lines[i].label,
                   fmt::format("fill=\"{}\"", colour));
  }
  svg += text_at(width / 2, 24, "middle", plot.title, "font-size=\"16\"");
  svg += text_at(width / 2, height - 12, "middle", plot.x_label);
  svg += text_at(-height / 2, 18, "middle", plot.y_label, "transform=\"rotate(-90)\"");
  return svg + "</svg>\n";
}

}  // namespace tfc::script
