// Reads CSV files and workbooks. The lines of a text must end in LF.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "data/syntax/table.h"
#include "data/tables/reading.h"

namespace turnout::data {

// Gives the separator under which the text has a header, or else the one that gives the most even rows.
char find_separator(std::string_view text, const std::function<bool(const DataTable&)>& has_header);

// Such as "CSV (semicolons)".
std::string csv_format(char separator);

// The index of the sheet that the options name. Throws if there is none.
std::size_t find_sheet(const std::vector<DataTable>& sheets, FileReading& reading);

// Without `may_guess`, a table that has no header is NotData.
void read_csv(std::string_view text, char separator, bool may_guess, FileReading& reading);
void read_workbook(std::string_view bytes, FileReading& reading);

}  // namespace turnout::data
