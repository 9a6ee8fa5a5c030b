#pragma once

#include <array>
#include <string>
#include <vector>

namespace mri {

struct Curve {
  std::string name;  ///< empty: not in the legend
  std::vector<std::array<double, 2>> points;
  size_t colour = 0;
  bool dashed = false;
  bool marked = false;
  std::vector<std::array<double, 2>> band = {};  ///< the outline of an area to shade
  bool joined = true;                            ///< by a line
  std::vector<std::array<double, 3>> bars = {};  ///< intervals, each as x, lowest y and highest y
};

struct Plot {
  std::string file;  ///< its name in plots/, without .svg
  std::string title, x_label, y_label;
  std::vector<Curve> curves = {};
  /// Both axes run from 0 to 1. Otherwise they fit the points.
  bool unit = false;
  bool diagonal = false;
  bool counts = false;     ///< x is a whole number
  bool from_zero = false;  ///< y reaches down to 0
};

}  // namespace mri
