#include "analysis/report/canvas.h"

#include <array>

#include "base/utf8.h"

namespace turnout::analysis {
namespace {

constexpr double kFontSize = 12.5;

// All of a character's width goes to its first byte.
double byte_width(char c) {
  const auto byte = static_cast<unsigned char>(c);
  if (byte >= 0xE3) return 1.1 * kFontSize;  // East Asian scripts and emoji
  if (byte >= 0x80) return byte >= 0xC0 ? 0.7 * kFontSize : 0;
  if (std::string_view(" .,:;'|!()[]/-fijlrt").find(c) != std::string_view::npos) return 0.35 * kFontSize;
  if (std::string_view("mwMW%@").find(c) != std::string_view::npos) return 0.95 * kFontSize;
  return (is_ascii_upper(c) ? 0.72 : 0.58) * kFontSize;
}

// The bytes that fit, which end at a character's end.
std::size_t bytes_within(std::string_view text, double width) {
  std::size_t bytes = 0;
  while (bytes < text.size() && (width -= byte_width(text[bytes])) >= 0) ++bytes;
  return bytes;
}

// XML forbids U+FFFE and U+FFFF. U+202A to U+202E and U+2066 to U+2069 would reorder the text after a name.
bool ends_in_unsafe_character(std::string_view text) {
  if (text.size() < 3) return false;
  const std::string_view lead = text.substr(text.size() - 3, 2);
  const auto last = static_cast<unsigned char>(text.back());
  return (lead == "\xEF\xBF" && last >= 0xBE) || (lead == "\xE2\x80" && last >= 0xAA && last <= 0xAE) ||
         (lead == "\xE2\x81" && last >= 0xA6 && last <= 0xA9);
}

}  // namespace

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (c == '<' || c == '>' || c == '&' || c == '"') {
      escaped += fmt::format("&#{};", static_cast<int>(c));
      continue;
    }
    escaped += c;
    if (ends_in_unsafe_character(escaped)) escaped.replace(escaped.size() - 3, 3, "\uFFFD");
  }
  return escaped;
}

double text_width(std::string_view text) {
  double width = 0;
  for (const char c : text) width += byte_width(c);
  return width;
}

std::string fit_text(std::string_view text, double width) {
  std::string shown = excerpt(text, 400);
  if (text_width(shown) <= width) return shown;
  return shown.substr(0, bytes_within(shown, width - kFontSize)) + "\u2026";
}

// Okabe and Ito's, with a grey and a violet for their black and yellow.
std::string_view series_colour(std::size_t series) {
  constexpr std::array<std::string_view, 8> kColours = {"#1a80c4", "#d55e00", "#009e73", "#cc79a7",
                                                        "#e69f00", "#56b4e9", "#8c8c8c", "#8a63d2"};
  return kColours[series % kColours.size()];
}

Canvas::Canvas(std::string_view title) : title_(escape_markup(title)) {
  constexpr double kBolder = 1.2;
  const std::string whole = excerpt(title, 200);
  add(R"(<g font-size="14" font-weight="600">)");
  for (std::string_view rest = whole; !rest.empty(); top_ += kLine + 2) {
    std::size_t end = bytes_within(rest, (kWidth - 2 * kMargin) / kBolder);
    if (const std::size_t space = rest.rfind(' ', end); end < rest.size() && space < end) end = space + 1;
    text(kMargin, top_ + kLine / 2, "start", rest.substr(0, end));
    rest.remove_prefix(end);
  }
  add("</g>");
}

double Canvas::legend_entry(std::string_view name) {
  constexpr double kSymbol = 22;
  const std::string shown = fit_text(name, kWidth - 2 * kMargin - kSymbol);
  const double width = kSymbol + text_width(shown);
  if (legend_end_ + width > kWidth - kMargin) {
    legend_end_ = kMargin;
    top_ += kLine;
  }
  const double start = legend_end_;
  text(start + kSymbol, top_ - kLine / 2, "start", shown);
  legend_end_ += width + 12;
  return start + 9;
}

void Canvas::text(double x, double y, std::string_view anchor, std::string_view text, bool upright) {
  if (text.empty()) return;
  add(R"svg(<text transform="translate({:.1f} {:.1f}){}" dy=".35em" text-anchor="{}">{}</text>)svg", x, y,
      upright ? " rotate(-90)" : "", anchor, escape_markup(text));
}

void Canvas::rule(double x1, double y1, double x2, double y2, double opacity) {
  add(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="currentColor" opacity="{}"/>)", x1, y1, x2, y2,
      opacity);
}

void Canvas::marker(double x, double y, std::size_t series, std::string_view hover) {
  // Five, so that a shape and a colour do not meet again for forty series.
  constexpr std::array<std::string_view, 5> kShapes = {
      "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0", "m-3.2-3.2h6.4v6.4h-6.4z", "m0-4.5l4.3 7.5h-8.6z",
      "m0-4.5l4.5 4.5-4.5 4.5-4.5-4.5z", "m0 4.5l4.3-7.5h-8.6z"};
  add(R"(<path d="M{:.1f} {:.1f}{}" fill="{}">)", x, y, kShapes[series % kShapes.size()],
      series_colour(series));
  if (!hover.empty()) add("<title>{}</title>", escape_markup(hover));
  add("</path>");
}

std::string Canvas::finish(double height) const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1:.0f}" viewBox="0 0 {0} {1:.0f}" )"
      R"(role="img" color="#1f2328" fill="currentColor" font-family="Helvetica, Arial, sans-serif" )"
      R"(font-size="{2}"><title>{3}</title><rect class="background" width="100%" height="100%" fill="#fff"/>)"
      "{4}</svg>\n",
      kWidth, height, kFontSize, title_, body_);
}

}  // namespace turnout::analysis
