#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/report/canvas.h"
#include "analysis/report/page.h"
#include "analysis/report/plots.h"
#include "analysis/report/scale.h"
#include "base/fail.h"

namespace turnout::analysis {
namespace {

constexpr std::size_t kShades = 48;
constexpr double kWidestRowName = 120;
constexpr double kMinNamedCell = 10;
constexpr double kMinNumberedCell = 38;
constexpr double kLargestCell = 56;

std::size_t shade_of(double position) {
  return std::min(static_cast<std::size_t>(position * kShades), kShades - 1);
}

// From deep blue through teal to yellow. Lightness rises all the way, so it reads without colour too.
std::string colour_of(std::size_t shade) {
  constexpr std::array<std::array<double, 3>, 5> kStops = {
      {{40, 24, 90}, {52, 84, 144}, {36, 144, 144}, {110, 200, 100}, {250, 232, 70}}};
  const double along = static_cast<double>(shade * (kStops.size() - 1)) / (kShades - 1);
  const std::size_t stop = std::min(static_cast<std::size_t>(along), kStops.size() - 2);
  std::string colour = "#";
  for (std::size_t channel = 0; channel < 3; ++channel) {
    colour += fmt::format("{:02x}", std::lround(std::lerp(kStops[stop][channel], kStops[stop + 1][channel],
                                                          along - static_cast<double>(stop))));
  }
  return colour;
}

double widest_name(const std::vector<std::string>& names) {
  double widest = 0;
  for (const std::string& name : names) widest = std::max(widest, text_width(fit_text(name, kWidestRowName)));
  return widest;
}

// One path a shade, in units of a cell, is a tenth the size of a rectangle a cell.
std::string draw_cells(const std::vector<double>& values, std::size_t columns, const Scale& scale) {
  std::array<std::string, kShades> paths;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!scale.can_show(values[i])) continue;
    paths[shade_of(scale.position(values[i]))] += fmt::format("M{} {}h1", i % columns, i / columns);
  }
  std::string markup;
  for (std::size_t shade = 0; shade < kShades; ++shade) {
    if (paths[shade].empty()) continue;
    markup += fmt::format(R"(<path d="{}" stroke="{}"/>)", paths[shade], colour_of(shade));
  }
  return markup;
}

// Returns the height of the whole plot.
double draw_key(Canvas& canvas, double top, const Scale& scale, std::string_view label) {
  constexpr double kLeft = 86;
  constexpr double kStep = 6;
  for (std::size_t shade = 0; shade < kShades; ++shade) {
    canvas.add(R"(<path d="M{} {:.1f}h{}" stroke="{}" stroke-width="10"/>)",
               kLeft + kStep * static_cast<double>(shade), top + 5, kStep + 0.5, colour_of(shade));
  }
  for (const double tick : scale.ticks()) {
    const double x = kLeft + kStep * kShades * scale.position(tick);
    canvas.rule(x, top + 10, x, top + 14, 1);
    canvas.text(x, top + 23, "middle", scale.tick_label(tick));
  }
  canvas.text(Canvas::kWidth / 2, top + 41, "middle", fit_text(label, Canvas::kWidth - 2 * Canvas::kMargin));
  return top + 56;
}

}  // namespace

std::string heat_map(std::string_view title, const std::vector<std::string>& rows,
                     const std::vector<std::string>& columns, const std::vector<double>& values,
                     const Axis& colour) {
  if (values.size() != rows.size() * columns.size()) {
    fail("a heat map of {} by {} cannot show {} values", rows.size(), columns.size(), values.size());
  }
  Canvas canvas(title);
  const Scale scale(colour, values);
  const auto cell_from = [&](double left) {
    const auto count = static_cast<double>(std::max<std::size_t>(columns.size(), 1));
    return std::min((Canvas::kWidth - Canvas::kMargin - left) / count, kLargestCell);
  };
  const bool named = cell_from(widest_name(rows) + 16) >= kMinNamedCell;
  const double left = named ? widest_name(rows) + 16 : Canvas::kMargin;
  const double top = canvas.top() + 6;
  const double cell = cell_from(left);
  const auto middle = [cell](std::size_t index) { return cell * (static_cast<double>(index) + 0.5); };
  canvas.add(
      R"svg(<g transform="translate({:.1f} {:.2f}) scale({:.4f})" shape-rendering="crispEdges">{}</g>)svg",
      left, top + cell / 2, cell, draw_cells(values, columns.size(), scale));

  double bottom = top + cell * static_cast<double>(rows.size());
  if (named) {
    canvas.add(R"(<g font-size="{:.1f}">)", std::min(cell, 12.5));
    for (std::size_t i = 0; i < rows.size(); ++i) {
      canvas.text(left - 6, top + middle(i), "end", fit_text(rows[i], kWidestRowName));
    }
    const bool upright = widest_name(columns) > cell - 4;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      canvas.text(left + middle(i), bottom + (upright ? 6 : 12), upright ? "end" : "middle",
                  fit_text(columns[i], kWidestRowName), upright);
    }
    canvas.add("</g>");
    bottom += upright ? widest_name(columns) + 6 : Canvas::kLine;
  }
  for (std::size_t i = 0; cell >= kMinNumberedCell && i < values.size(); ++i) {
    if (!scale.can_show(values[i])) continue;
    const bool is_small = !colour.percent && std::abs(values[i]) < 10;
    canvas.add(R"(<g fill="{}">)", scale.position(values[i]) < 0.5 ? "#fff" : "#000");
    canvas.text(left + middle(i % columns.size()), top + middle(i / columns.size()), "middle",
                is_small ? decimal_cell(values[i], 2) : scale.value_label(values[i]));
    canvas.add("</g>");
  }
  return canvas.finish(draw_key(canvas, bottom + 12, scale, colour.label));
}

}  // namespace turnout::analysis
