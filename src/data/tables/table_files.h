// Reads CSV files and workbooks. The lines of a text must end in LF.
#pragma once

#include <string_view>

#include "data/tables/reading.h"

namespace turnout::data {

// Gives the separator under which the text has a header, or else the one that gives the most even rows.
char find_separator(std::string_view text, const ReadOptions& options);

// Without `may_guess`, a table that has no header is NotData.
void read_csv(std::string_view text, char separator, bool may_guess, FileReading& reading);
void read_workbook(std::string_view bytes, FileReading& reading);

}  // namespace turnout::data
