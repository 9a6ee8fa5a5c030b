#include "train/src/pages/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "train/src/pages/tables.h"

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

Axis axis_around(const Plot& plot, size_t coordinate, bool counts, int steps = 6) {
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
  const double rough = std::max((high - low) / steps, least_step);
  double step = std::pow(10, std::floor(std::log10(rough)));
  step *= step >= rough ? 1 : 2 * step >= rough ? 2 : 5 * step >= rough ? 5 : 10;
  const double last = std::ceil(high / step - 1e-9) * step;
  return {std::min(std::floor(low / step + 1e-9) * step, last - step), last, step};
}

// Of dots that would cover each other, one is drawn, so that a page stays small and keeps its outliers.
std::vector<std::array<double, 2>> thinned(std::vector<std::array<double, 2>> dots, size_t most) {
  for (int cell = 1; dots.size() > most; ++cell) {
    std::set<std::array<int, 2>> taken;
    std::erase_if(dots, [&](const auto& dot) {
      return !taken.insert({static_cast<int>(dot[0]) / cell, static_cast<int>(dot[1]) / cell}).second;
    });
  }
  return dots;
}

// By its end, where paths differ.
std::string shortened(std::string name, size_t most) {
  if (name.size() <= most) return name;
  name.erase(0, name.size() - most);
  while (!name.empty() && (static_cast<unsigned char>(name.front()) & 0xC0) == 0x80) name.erase(0, 1);
  return "\u2026" + name;
}

}  // namespace

nlohmann::json lay_out(const Forest& forest) {
  constexpr double first = 190, last = 400;
  constexpr int step = 22;
  Plot ends{"", "", "", "", {Curve{}}};
  for (const Forest::Line& line : forest.lines) {
    for (const std::optional<double> end : {line.estimate.value, line.estimate.low, line.estimate.high}) {
      if (end) ends.curves[0].points.push_back({*end, 0});
    }
  }
  const Axis x = axis_around(ends, 0, false, 4);
  nlohmann::json lines = nlohmann::json::array();
  int y = 46;
  for (const auto& [name, estimate, is_reference] : forest.lines) {
    const double value = estimate.value.value_or(0);
    lines.push_back({{"name", shortened(name, 28)},
                     {"y", std::exchange(y, y + step)},
                     {"text", rounded(estimate)},
                     {"defined", estimate.value.has_value()},
                     {"is_reference", is_reference},
                     {"at", x.place(value, first, last)},
                     {"from", x.place(estimate.low.value_or(value), first, last)},
                     {"to", x.place(estimate.high.value_or(value), first, last)}});
  }
  return {{"file", forest.file}, {"title", forest.title}, {"x_label", forest.x_label},
          {"lines", lines},      {"bottom", y - 8},       {"x_ticks", x.ticks(first, last)}};
}

nlohmann::json lay_out(const Plot& plot) {
  constexpr size_t most_dots = 4000;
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
    auto points = in_pixels(curve.points);
    if (!curve.joined) points = thinned(points, std::max<size_t>(100, most_dots / plot.curves.size()));
    std::vector<std::array<double, 3>> bars;
    bars.reserve(curve.bars.size());
    for (const auto& [at, low, high] : curve.bars)
      bars.push_back({x.place(at, left, right), y.place(low, bottom, top), y.place(high, bottom, top)});
    curves.push_back({{"name", shortened(curve.name, 48)},
                      {"points", points},
                      {"bars", bars},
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
