#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace turnout {

struct Table {
  std::vector<std::string> header{};  // may be empty
  std::vector<std::vector<std::string>> rows{};
};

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

}  // namespace turnout
