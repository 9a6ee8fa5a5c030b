#include "train/src/report/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace mri {
namespace {

// The frame of plot.svg.
constexpr double left = 56, right = 344, top = 34, bottom = 282;
constexpr int legend_top = 338, legend_step = 17;
// Okabe and Ito's, which people with any common colour blindness tell apart.
constexpr std::array colours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"};

struct Axis {
  double low = 0, high = 1, step = 0.2;

  [[nodiscard]] double place(double value, double from, double to) const {
    return std::round(10 * std::lerp(from, to, (value - low) / (high - low))) / 10;
  }

  [[nodiscard]] nlohmann::json ticks(double from, double to) const {
    nlohmann::json result;
    for (int64_t i = std::llround(low / step); i <= std::llround(high / step); ++i) {
      const double value = static_cast<double>(i) * step;
      result.push_back({{"at", place(value, from, to)}, {"text", fmt::format("{:.5g}", value)}});
    }
    return result;
  }
};

Axis axis_around(const Plot& plot, size_t coordinate, bool counts) {
  double low = plot.from_zero && coordinate == 1 ? 0 : INFINITY;
  double high = -INFINITY;
  for (const Curve& curve : plot.curves) {
    for (const auto& point : curve.points) {
      low = std::min(low, point.at(coordinate));
      high = std::max(high, point.at(coordinate));
    }
  }
  if (plot.unit || low > high) return {};
  const double size = std::max(std::abs(low), std::abs(high));
  const double least_step = counts ? 1 : size > 0 ? size / 200 : 0.01;
  const double rough = std::max((high - low) / 6, least_step);
  double step = std::pow(10, std::floor(std::log10(rough)));
  step *= step >= rough ? 1 : 2 * step >= rough ? 2 : 5 * step >= rough ? 5 : 10;
  const double last = std::ceil(high / step - 1e-9) * step;
  return {std::min(std::floor(low / step + 1e-9) * step, last - step), last, step};
}

}  // namespace

nlohmann::json lay_out(const Plot& plot) {
  const Axis x = axis_around(plot, 0, plot.counts);
  const Axis y = axis_around(plot, 1, false);
  nlohmann::json curves = nlohmann::json::array();
  int legend = legend_top;
  const auto in_pixels = [&](const std::vector<std::array<double, 2>>& given) {
    std::vector<std::array<double, 2>> points;
    for (const auto& [across, up] : given) {
      const std::array point = {x.place(across, left, right), y.place(up, bottom, top)};
      if (points.empty() || point != points.back()) points.push_back(point);
    }
    return points;
  };
  for (const Curve& curve : plot.curves) {
    const auto points = in_pixels(curve.points);
    curves.push_back({{"name", curve.name},
                      {"points", points},
                      {"band", in_pixels(curve.band)},
                      {"colour", colours.at(curve.colour % colours.size())},
                      {"dashes", curve.dashed ? "5 4" : "none"},
                      {"marked", curve.marked || points.size() == 1},
                      {"joined", curve.joined},
                      {"legend", legend}});
    if (!curve.name.empty()) legend += legend_step;
  }
  return {{"file", plot.file},
          {"title", plot.title},
          {"x_label", plot.x_label},
          {"y_label", plot.y_label},
          {"curves", curves},
          {"diagonal", plot.diagonal},
          {"height", legend},
          {"x_ticks", x.ticks(left, right)},
          {"y_ticks", y.ticks(bottom, top)}};
}

}  // namespace mri
