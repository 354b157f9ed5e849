// The rows of a log that is a table, each as a map from the header's names to its cells.
#pragma once

#include <memory>
#include <string_view>

#include "data/logs/records.h"

namespace turnout::data {

// Gives null, having read nothing, if the input is plain lines.
std::unique_ptr<Records> open_csv(LineReader& lines, const LogOptions& options, FileReading& reading);

std::unique_ptr<Records> open_sheet(std::string_view workbook, const LogOptions& options,
                                    FileReading& reading);

}  // namespace turnout::data
