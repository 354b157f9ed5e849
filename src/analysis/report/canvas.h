// What all plots are drawn with. Lengths are in the units of the SVG, with y running down.
#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <iterator>
#include <string>
#include <string_view>

namespace turnout::analysis {

// printable(), and safe in HTML or XML as content or as an attribute in double quotes.
std::string escape_markup(std::string_view text);

// This is an estimate, since the reader's fonts are not known.
double text_width(std::string_view text);
// Cuts the text with an ellipsis if it is wider.
std::string fit_text(std::string_view text, double width);

// Colours that colour-blind readers can tell apart, on light and on dark.
std::string_view series_colour(std::size_t series);

class Canvas {
 public:
  static constexpr double kWidth = 460;
  static constexpr double kMargin = 10;
  static constexpr double kLine = 17;  // of text

  explicit Canvas(std::string_view title);

  // Where the room below the title and the legend starts.
  double top() const { return top_; }

  // Adds to the legend, and returns the x of the entry's symbol, whose y is top() - kLine / 2.
  double legend_entry(std::string_view name);

  // Adds markup without escaping it.
  template <typename... Args>
  void add(fmt::format_string<Args...> markup, Args&&... args) {
    fmt::format_to(std::back_inserter(body_), markup, std::forward<Args>(args)...);
  }
  // Centred on y, and reading upwards if `upright`. The anchor is "start", "middle" or "end".
  void text(double x, double y, std::string_view anchor, std::string_view text, bool upright = false);
  void rule(double x1, double y1, double x2, double y2, double opacity);
  // Each series has a shape as well as a colour.
  void marker(double x, double y, std::size_t series, std::string_view hover = {});

  std::string finish(double height) const;

 private:
  std::string title_;
  std::string body_;
  double top_ = kMargin;
  double legend_end_ = kWidth;
};

}  // namespace turnout::analysis
