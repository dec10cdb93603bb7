#pragma once

#include <string>
#include <vector>

namespace tfc::script {

struct Plot {
  struct Line {
    std::string label;
    std::vector<double> x, y;
  };

  std::vector<Line> lines;
  std::string title, x_label, y_label;
  bool log_y = false;
};

/// Points that are not finite leave gaps.
std::string to_svg(const Plot& plot);

}  // namespace tfc::script
