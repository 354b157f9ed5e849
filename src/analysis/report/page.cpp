#include "analysis/report/page.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/report/canvas.h"
#include "base/utf8.h"

namespace turnout::analysis {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark;
  --page: #fff; --text: #1f2328; --quiet: #59636e; --panel: #f3f5f7; --rule: #d8dee4 }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #14171c; --text: #e6eaef; --quiet: #9da7b3; --panel: #1f242b; --rule: #363d47 }
}
body { max-width: 62rem; margin: 0 auto; padding: 1rem 1rem 3rem; background: var(--page); color: var(--text);
  font: 1rem/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; line-height: 1.25 }
h2 { font-size: 1.2rem; margin: 2.2rem 0 .6rem; padding-bottom: .2rem; border-bottom: 1px solid var(--rule) }
p { max-width: 48rem }
.warning { padding: .5rem .8rem; border-left: 4px solid #e69f00; background: var(--panel) }
.headlines { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(11.5rem, 45%), 1fr));
  gap: .6rem }
.headlines div { padding: .6rem .8rem; border-radius: 6px; background: var(--panel) }
dt, dd { margin: 0; font-size: .85rem; color: var(--quiet) }
dt + dd { font-size: 1.5rem; font-weight: 600; color: var(--text) }
.table { max-height: 34rem; margin: 1rem 0; overflow: auto }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .55rem; border-bottom: 1px solid var(--rule); text-align: left;
  vertical-align: top; white-space: nowrap; overflow: hidden }
th { position: sticky; top: 0; background: var(--panel); white-space: normal; overflow-wrap: normal }
.count { margin-top: -.6rem; font-size: .85rem; color: var(--quiet) }
.number { text-align: right }
.long { min-width: 11rem; white-space: normal }
figure { display: inline-block; width: 100%; max-width: 31rem; margin: .6rem 0; vertical-align: top }
figure svg { display: block; width: 100%; height: auto; color: var(--text) }
svg .background { fill: var(--page) }
@media (max-width: 30rem) { table { font-size: .8rem } }
@media print { .table { max-height: none } }
</style>
)";

std::string_view column_class(const Table& table, std::size_t column) {
  constexpr std::size_t kLongestUnwrapped = 32;
  for (const std::vector<std::string>& row : table.rows) {
    if (column < row.size() && row[column].size() > kLongestUnwrapped) return R"( class="long")";
  }
  return holds_numbers(table, column) ? R"( class="number")" : "";
}

}  // namespace

bool holds_numbers(const Table& table, std::size_t column) {
  return std::ranges::all_of(table.rows, [column](const std::vector<std::string>& row) {
    if (column >= row.size()) return true;
    const std::size_t first = row[column].find_first_not_of("+-<>$. ");
    return first == std::string::npos || is_ascii_digit(row[column][first]);
  });
}

std::string percent_cell(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "-";
}

std::string decimal_cell(std::optional<double> value, int places) {
  if (!value) return "-";
  const bool rounds_to_zero = std::abs(*value) * std::pow(10, places) < 0.5;  // and needs no sign
  return fmt::format("{:.{}f}", rounds_to_zero ? 0 : *value, places);
}

Page::Page(std::string_view title) : title_(escape_markup(title)) {}

void Page::heading(std::string_view text) {
  body_ += fmt::format("<h2>{}</h2>\n", escape_markup(text));
}

void Page::paragraph(std::string_view text) {
  body_ += fmt::format("<p>{}</p>\n", escape_markup(text));
}

void Page::warning(std::string_view text) {
  body_ += fmt::format("<p class=\"warning\">{}</p>\n", escape_markup(text));
}

void Page::headlines(const std::vector<Headline>& figures) {
  body_ += "<dl class=\"headlines\">\n";
  for (const auto& [name, value, note] : figures) {
    body_ += fmt::format("<div><dt>{}</dt><dd>{}</dd><dd>{}</dd></div>\n", escape_markup(name),
                         escape_markup(value), escape_markup(note));
  }
  body_ += "</dl>\n";
}

void Page::table(const Table& table) {
  std::vector<std::string_view> classes;
  const auto add_row = [&](const std::vector<std::string>& cells, std::string_view tag) {
    while (classes.size() < cells.size()) classes.push_back(column_class(table, classes.size()));
    body_ += "<tr>";
    for (std::size_t i = 0; i < cells.size(); ++i) {
      body_ += fmt::format("<{0}{1}>{2}</{0}>", tag, classes[i], escape_markup(cells[i]));
    }
    body_ += "</tr>\n";
  };
  body_ += "<div class=\"table\" tabindex=\"0\"><table>\n";
  if (!table.header.empty()) add_row(table.header, "th");
  for (const std::vector<std::string>& row : table.rows) add_row(row, "td");
  body_ += "</table></div>\n";
  // Some browsers hide their scroll bars.
  constexpr std::size_t kRowsInView = 16;
  if (table.rows.size() > kRowsInView)
    body_ += fmt::format("<p class=\"count\">{} rows</p>\n", table.rows.size());
}

// Nothing may follow the tag: white space between two figures would push the second to the next line.
void Page::plot(std::string_view svg) {
  body_ += fmt::format("<figure>{}</figure>", svg);
}

std::string Page::html() const {
  return fmt::format("{0}<title>{1}</title>\n</head>\n<body>\n<h1>{1}</h1>\n{2}</body>\n</html>\n", kHead,
                     title_, body_);
}

}  // namespace turnout::analysis
