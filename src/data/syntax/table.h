// Rows of cells, from CSV or from a sheet of a workbook.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::data {

struct DataTable {
  struct Row {
    std::size_t line = 0;
    std::vector<std::string> cells{};  // trimmed

    std::string_view operator[](std::size_t column) const {
      return column < cells.size() ? std::string_view(cells[column]) : "";
    }
    std::size_t filled() const { return cells.size() - std::ranges::count_if(cells, &std::string::empty); }
  };

  std::vector<Row> rows{};  // none is empty
  std::string sheet{};      // empty for CSV
  bool is_hidden = false;
  std::vector<std::size_t> error_lines{};  // of each cell with an error, or a formula with no saved value
};

// `separator` parts the cells, and lines end in '\n'. Errors start with `name`.
DataTable parse_csv(std::string_view text, char separator, std::string_view name);
// Takes one row, which starts on that line, off the text. It may be empty.
DataTable::Row parse_csv_row(std::string_view& text, char separator, std::string_view name, std::size_t line);
// Parses only the first rows, and never throws.
DataTable sample_csv(std::string_view text, char separator);
// The separator that Excel declares in a first line such as "sep=;".
std::optional<char> declared_separator(std::string_view text);

// Gives the sheets of an xlsx file, in order. Throws NotData for another kind of zip archive.
std::vector<DataTable> parse_workbook(std::string_view bytes, const std::string& name);

}  // namespace turnout::data
