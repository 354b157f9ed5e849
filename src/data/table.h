// Rows of cells, from CSV or a sheet, and the layouts that people give them.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/names.h"
#include "data/reading.h"

namespace turnout::data {

struct DataTable {
  struct Row {
    std::size_t line = 0;
    std::vector<std::string> cells{};  // trimmed

    std::string_view operator[](std::size_t column) const {
      return column < cells.size() ? std::string_view(cells[column]) : "";
    }
    std::size_t filled() const;
  };

  std::vector<Row> rows{};  // none is empty
  std::string sheet{};      // empty for CSV
  bool is_hidden = false;
  std::vector<std::size_t> valueless{};  // the line of each cell with an error, or a formula never worked out
};

struct Layout {
  enum class Kind { kLabelledRows, kColumnForEachRoute };

  Kind kind = Kind::kLabelledRows;
  std::optional<std::size_t> header{};  // among the table's rows
  bool is_guessed = false;              // from the cells, for want of names
  std::vector<std::size_t> texts{};     // columns
  std::size_t label = 0;
  std::map<Role, std::size_t> others{};
};

// The first of the top rows that names a label's column, and one for texts or descriptions.
std::optional<std::size_t> find_header(const DataTable& table, const ReadOptions& options);

// Throws NoRoutes if it has no header and no shape to go by, and Error if the header is ambiguous.
Layout find_layout(const DataTable& table, const FileReading& reading);

void read_table(const DataTable& table, const Layout& layout, FileReading& reading);

// The sheets of an xlsx file, in order. Throws NoRoutes for another kind of zip archive.
std::vector<DataTable> parse_workbook(std::string_view bytes, const std::string& name);

// Before the header of a column that is an example's field, whatever its name would mean otherwise.
inline constexpr std::string_view kFieldPrefix = "field:";

}  // namespace turnout::data
