#include "analysis/report/plots.h"

#include <algorithm>
#include <cmath>

#include "analysis/report/canvas.h"
#include "analysis/report/scale.h"

namespace turnout::analysis {
namespace {

constexpr double kPlotHeight = 210;
constexpr double kRight = Canvas::kWidth - 24;
constexpr double kGridOpacity = 0.13;
constexpr double kAxisOpacity = 0.55;
constexpr std::string_view kReferenceStroke = R"(stroke="#8c8c8c" stroke-dasharray="5 4")";

struct Box {
  double left, top, right, bottom;

  bool overlaps(const Box& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
};

// Returns the height of the whole plot.
double draw_x_axis(Canvas& canvas, const Box& box, const Scale& scale, std::string_view label) {
  double taken = 0;
  for (const double tick : scale.ticks()) {
    const double x = std::lerp(box.left, box.right, scale.position(tick));
    canvas.rule(x, box.top, x, box.bottom, kGridOpacity);
    const std::string text = scale.tick_label(tick);
    if (x - text_width(text) / 2 < taken) continue;
    canvas.text(x, box.bottom + 12, "middle", text);
    taken = x + text_width(text) / 2 + 4;
  }
  canvas.rule(box.left, box.bottom, box.right, box.bottom, kAxisOpacity);
  canvas.text((box.left + box.right) / 2, box.bottom + 30, "middle", fit_text(label, box.right - box.left));
  return box.bottom + (label.empty() ? 28 : 46);
}

// Two axes, drawn below what the canvas holds so far.
class Frame {
 public:
  Frame(Canvas& canvas, const Axis& x, const std::vector<double>& xs, const Axis& y,
        const std::vector<double>& ys)
      : x_(x, xs), y_(y, ys) {
    double widest = 0;
    for (const double tick : y_.ticks()) widest = std::max(widest, text_width(y_.tick_label(tick)));
    box_ = {widest + 36, canvas.top() + 12, kRight, canvas.top() + 12 + kPlotHeight};
    for (const double tick : y_.ticks()) {
      canvas.rule(box_.left, y_of(tick), box_.right, y_of(tick), kGridOpacity);
      canvas.text(box_.left - 6, y_of(tick), "end", y_.tick_label(tick));
    }
    canvas.text(Canvas::kMargin + 6, box_.top + kPlotHeight / 2, "middle",
                fit_text(y.label, kPlotHeight + 20), true);
    height_ = draw_x_axis(canvas, box_, x_, x.label);
  }

  double x_of(double value) const { return std::lerp(box_.left, box_.right, x_.position(value)); }
  double y_of(double value) const { return std::lerp(box_.bottom, box_.top, y_.position(value)); }
  bool can_show(const Point& point) const { return x_.can_show(point.x) && y_.can_show(point.y); }
  std::string describe(const Point& point) const {
    return fmt::format("{}{}{}, {}", point.label, point.label.empty() ? "" : ": ", x_.value_label(point.x),
                       y_.value_label(point.y));
  }
  const Box& box() const { return box_; }
  double height() const { return height_; }

 private:
  Scale x_;
  Scale y_;
  Box box_{};
  double height_ = 0;
};

double error_of(double error) {
  return std::isfinite(error) ? std::abs(error) : 0;
}

void add_swatch(Canvas& canvas, std::string_view name, std::size_t series) {
  if (name.empty()) return;
  const double x = canvas.legend_entry(name);
  canvas.add(R"(<path d="M{:.1f} {:.1f}h12" stroke="{}" stroke-width="10"/>)", x - 4,
             canvas.top() - Canvas::kLine / 2, series_colour(series));
}

void add_reference_entry(Canvas& canvas, std::string_view name) {
  if (name.empty()) return;
  const double x = canvas.legend_entry(name);
  canvas.add(R"(<path d="M{:.1f} {:.1f}h16" {}/>)", x - 7, canvas.top() - Canvas::kLine / 2,
             kReferenceStroke);
}

// Each label takes the first free place around its point.
void label_points(Canvas& canvas, const Frame& frame, const std::vector<const Point*>& points) {
  std::vector<Box> taken;
  for (const Point* point : points) {
    const double x = frame.x_of(point->x);
    const double y = frame.y_of(point->y);
    taken.push_back({x - 4, y - 4, x + 4, y + 4});
  }
  for (const Point* point : points) {
    if (point->label.empty()) continue;
    const std::string text = fit_text(point->label, 260);
    const double width = text_width(text);
    for (const auto& [dx, dy] : {std::pair(7., 0.),
                                 {-7 - width, 0},
                                 {-width / 2, -12},
                                 {-width / 2, 12},
                                 {4, -12},
                                 {4, 12},
                                 {-4 - width, -12},
                                 {-4 - width, 12}}) {
      const double x = frame.x_of(point->x) + dx;
      const double y = frame.y_of(point->y) + dy;
      const Box box{x, y - 7, x + width, y + 7};
      if (box.left < frame.box().left || box.right > Canvas::kWidth || box.top < canvas.top() ||
          box.bottom > frame.box().bottom ||
          std::ranges::any_of(taken, [&](const Box& other) { return box.overlaps(other); })) {
        continue;
      }
      canvas.text(dx < -width ? box.right : x, y, dx < -width ? "end" : "start", text);
      taken.push_back(box);
      break;
    }
  }
}

void draw_line(Canvas& canvas, const Frame& frame, const std::vector<Point>& points,
               std::string_view stroke) {
  std::string path;
  bool joined = false;
  for (const Point& point : points) {
    if (frame.can_show(point)) {
      path += fmt::format("{}{:.1f} {:.1f}", joined ? 'L' : 'M', frame.x_of(point.x), frame.y_of(point.y));
    }
    joined = frame.can_show(point);
  }
  canvas.add(R"(<path d="{}" fill="none" stroke-linejoin="round" {}/>)", path, stroke);
}

std::string plot_points(std::string_view title, const Axis& x, const Axis& y, const std::vector<Series>& all,
                        bool joined) {
  constexpr std::size_t kMaxMarkersOnALine = 40;
  const bool is_dense = joined && std::ranges::any_of(all, [](const Series& series) {
                          return !series.reference && series.points.size() > kMaxMarkersOnALine;
                        });
  Canvas canvas(title);
  std::vector<double> xs;
  std::vector<double> ys;
  std::size_t colour = 0;
  for (const Series& series : all) {
    for (const Point& point : series.points) {
      xs.push_back(point.x);
      // A share's error bar may reach past 0 or 1, and is cut there.
      for (const double end : {point.y - error_of(point.error), point.y + error_of(point.error)})
        ys.push_back(y.percent ? std::clamp(end, 0.0, 1.0) : end);
      ys.push_back(point.y);
    }
    if (series.reference) {
      add_reference_entry(canvas, series.name);
    } else if (!series.name.empty()) {
      const double left = canvas.legend_entry(series.name);
      canvas.marker(left + 3, canvas.top() - Canvas::kLine / 2, colour);
    }
    if (!series.reference) ++colour;
  }

  const Frame frame(canvas, x, xs, y, ys);
  std::vector<const Point*> marked;
  colour = 0;
  for (const Series& series : all) {
    if (series.reference) {
      draw_line(canvas, frame, series.points, kReferenceStroke);
      continue;
    }
    if (joined)
      draw_line(canvas, frame, series.points,
                fmt::format(R"(stroke="{}" stroke-width="2")", series_colour(colour)));
    for (const Point& point : series.points) {
      if (!frame.can_show(point)) continue;
      if (const double error = error_of(point.error); error > 0) {
        canvas.add(R"(<path d="M{:.1f} {:.1f}h6m-3 0V{:.1f}m-3 0h6" fill="none" stroke="{}"/>)",
                   frame.x_of(point.x) - 3, frame.y_of(point.y - error), frame.y_of(point.y + error),
                   series_colour(colour));
      }
      if (is_dense && series.points.size() > 1) continue;
      canvas.marker(frame.x_of(point.x), frame.y_of(point.y), colour, frame.describe(point));
      marked.push_back(&point);
    }
    ++colour;
  }
  label_points(canvas, frame, marked);
  return canvas.finish(frame.height());
}

}  // namespace

std::string line_plot(std::string_view title, const Axis& x, const Axis& y,
                      const std::vector<Series>& series) {
  return plot_points(title, x, y, series, true);
}

std::string scatter_plot(std::string_view title, const Axis& x, const Axis& y,
                         const std::vector<Series>& series) {
  return plot_points(title, x, y, series, false);
}

std::string bar_plot(std::string_view title, const std::vector<std::string>& categories, const Axis& value,
                     const std::vector<Bars>& series) {
  constexpr double kBar = 14;
  constexpr double kGap = 8;
  constexpr double kWidestName = 260;
  const auto error_at = [](const Bars& bars, std::size_t i) {
    return i < bars.errors.size() ? error_of(bars.errors[i]) : 0;
  };
  Canvas canvas(title);
  std::vector<double> values = {0};
  for (std::size_t s = 0; s < series.size(); ++s) {
    add_swatch(canvas, series[s].name, s);
    for (std::size_t i = 0; i < series[s].values.size(); ++i) {
      values.insert(values.end(), {series[s].values[i], series[s].values[i] + error_at(series[s], i)});
    }
  }
  Axis axis = value;
  // The shortest bar needs a length too.
  if (axis.log && !axis.low) {
    std::erase_if(values, [](double v) { return !(v > 0); });
    if (!values.empty()) axis.low = std::ranges::min(values) / 2;
  }
  const Scale scale(axis, values);
  double widest = 0;
  for (const std::string& name : categories)
    widest = std::max(widest, text_width(fit_text(name, kWidestName)));
  const double group = kBar * static_cast<double>(series.size()) + kGap;
  const Box box{widest + 18, canvas.top() + 8, kRight - 28,
                canvas.top() + 8 + group * static_cast<double>(categories.size())};
  const double height = draw_x_axis(canvas, box, scale, value.label);
  const auto x_of = [&](double v) { return std::lerp(box.left, box.right, scale.position(v)); };

  for (std::size_t i = 0; i < categories.size(); ++i) {
    const double top = box.top + group * static_cast<double>(i);
    canvas.text(box.left - 6, top + group / 2, "end", fit_text(categories[i], kWidestName));
    for (std::size_t s = 0; s < series.size(); ++s) {
      if (i >= series[s].values.size() || !scale.can_show(series[s].values[i])) continue;
      const double v = series[s].values[i];
      const double error = error_at(series[s], i);
      const double y = top + kGap / 2 + kBar * (static_cast<double>(s) + 0.5);
      canvas.add(R"(<path d="M{:.1f} {:.1f}H{:.1f}" stroke="{}" stroke-width="{}"/>)", x_of(0), y, x_of(v),
                 series_colour(s), kBar - 2);
      if (error > 0) {
        canvas.add(R"(<path d="M{:.1f} {:.1f}v6m0-3H{:.1f}m0-3v6" fill="none" stroke="currentColor"/>)",
                   x_of(v - error), y - 3, x_of(v + error));
      }
      canvas.text(std::max(x_of(v + error), x_of(0)) + 4, y, "start", scale.value_label(v));
    }
  }
  return canvas.finish(height);
}

std::string histogram_plot(std::string_view title, const Axis& x, const Axis& y,
                           const std::vector<Histogram>& histograms, const Series& curve) {
  Canvas canvas(title);
  std::vector<double> xs;
  std::vector<double> ys = {0};
  for (std::size_t s = 0; s < histograms.size(); ++s) {
    add_swatch(canvas, histograms[s].name, s);
    xs.insert(xs.end(), histograms[s].edges.begin(), histograms[s].edges.end());
    ys.insert(ys.end(), histograms[s].heights.begin(), histograms[s].heights.end());
  }
  add_reference_entry(canvas, curve.name);
  for (const Point& point : curve.points) ys.push_back(point.y);
  const Frame frame(canvas, x, xs, y, ys);
  for (std::size_t s = 0; s < histograms.size(); ++s) {
    const auto& [name, edges, heights] = histograms[s];
    if (edges.empty()) continue;
    std::string path = fmt::format("M{:.1f} {:.1f}", frame.x_of(edges[0]), frame.y_of(0));
    for (std::size_t i = 0; i < std::min(heights.size(), edges.size() - 1); ++i) {
      path += fmt::format("V{:.1f}H{:.1f}", frame.y_of(std::isfinite(heights[i]) ? heights[i] : 0),
                          frame.x_of(edges[i + 1]));
    }
    canvas.add(R"(<path d="{0}V{1:.1f}" fill="{2}" fill-opacity=".25" stroke="{2}" stroke-width="1.5"/>)",
               path, frame.y_of(0), series_colour(s));
  }
  if (!curve.points.empty()) draw_line(canvas, frame, curve.points, kReferenceStroke);
  return canvas.finish(frame.height());
}

}  // namespace turnout::analysis
