#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::analysis {

struct Table {
  std::vector<std::string> header{};  // may be empty
  std::vector<std::vector<std::string>> rows{};
};

// Whether every cell of the column is blank, a dash, or like "-1.5 ms" or "$0.20".
bool holds_numbers(const Table& table, std::size_t column);

// "97.5%" and "0.975", or a dash for none.
std::string percent_cell(std::optional<double> share);
std::string decimal_cell(std::optional<double> value, int places = 3);

struct Headline {
  std::string name;
  std::string value;
  std::string note{};
};

// One HTML page that needs no script and no other file, and follows the reader's light or dark theme.
// All text is escaped.
class Page {
 public:
  explicit Page(std::string_view title);

  void heading(std::string_view text);
  void paragraph(std::string_view text);
  void warning(std::string_view text);
  void headlines(const std::vector<Headline>& figures);
  // Columns of numbers are aligned to the right. A long table scrolls under its header.
  void table(const Table& table);
  // Takes what plots.h returns. Plots that follow one another stand side by side where there is room.
  void plot(std::string_view svg);

  std::string html() const;

 private:
  std::string title_;
  std::string body_;
};

}  // namespace turnout::analysis
