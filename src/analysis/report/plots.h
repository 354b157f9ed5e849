// Plots as SVG. Each is a whole document with a light background, and takes the colours of a Page that it is
// put in. All text is escaped. A value that is not finite, or not positive on a log axis, is left out.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::analysis {

struct Axis {
  std::string label{};
  bool log = false;
  bool percent = false;         // 0.5 reads "50%"
  std::optional<double> low{};  // an end that is not given is fitted to the values
  std::optional<double> high{};
};

struct Point {
  double x = 0;
  double y = 0;
  double error = 0;     // a bar from y - error to y + error
  std::string label{};  // written beside it where there is room, and shown on hovering
};

struct Series {
  std::string name;  // empty keeps it out of the legend
  std::vector<Point> points{};
  bool reference = false;  // a dashed grey line to compare the others with
};

// Points are joined in the order given.
std::string line_plot(std::string_view title, const Axis& x, const Axis& y,
                      const std::vector<Series>& series);
std::string scatter_plot(std::string_view title, const Axis& x, const Axis& y,
                         const std::vector<Series>& series);

struct Bars {
  std::string name;
  std::vector<double> values{};  // one for each category
  std::vector<double> errors{};  // likewise, or empty
};

// Horizontal, so that long names fit: a group for each category, with a bar from each series.
std::string bar_plot(std::string_view title, const std::vector<std::string>& categories, const Axis& value,
                     const std::vector<Bars>& series);

struct Histogram {
  std::string name;
  std::vector<double> edges{};  // rising; one more than the heights
  std::vector<double> heights{};
};

// Drawn over one another, and under a curve to compare them with if it has points.
std::string histogram_plot(std::string_view title, const Axis& x, const Axis& y,
                           const std::vector<Histogram>& histograms, const Series& curve = {});

// `values` is [rows][columns]. Cells are named while there is room for that, up to about 30 a side.
std::string heat_map(std::string_view title, const std::vector<std::string>& rows,
                     const std::vector<std::string>& columns, const std::vector<double>& values,
                     const Axis& colour);

}  // namespace turnout::analysis
