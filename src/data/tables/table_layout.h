// The layouts that people give their tables.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "data/syntax/table.h"
#include "data/tables/names.h"
#include "data/tables/reading.h"

namespace turnout::data {

inline constexpr std::size_t kHeaderRows = 30;  // how far down a header is looked for

struct Layout {
  enum class Kind { kLabelledRows, kColumnForEachRoute };

  Kind kind = Kind::kLabelledRows;
  std::optional<std::size_t> header{};  // among the table's rows
  bool is_guessed = false;              // from the cells, since no header names the columns
  std::vector<std::size_t> texts{};     // columns
  std::size_t label = 0;
  std::map<Role, std::size_t> others{};
};

// The first of the top rows that names a label's column, and one for texts or descriptions.
std::optional<std::size_t> find_header(const DataTable& table, const ReadOptions& options);

// The first of the top rows that is more than a title, which a merged cell may repeat across the table.
std::optional<std::size_t> find_top(const DataTable& table);

// The column, from 0, that an option such as "2" names.
std::optional<std::size_t> column_numbered(std::string_view given);

bool is_comment(const DataTable::Row& row);

// Throws NotData if it has no header and no shape to go by, and Error if the header is ambiguous.
Layout find_layout(const DataTable& table, const FileReading& reading);

void read_table(const DataTable& table, const Layout& layout, FileReading& reading);

inline constexpr std::string_view kCellErrorNote =
    "took a cell with an error, or a formula with no saved value, as blank";

// This goes before the header of a column that is an example's field, whatever its name would mean otherwise.
inline constexpr std::string_view kFieldPrefix = "field:";

}  // namespace turnout::data
