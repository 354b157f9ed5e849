#pragma once

#include <string>
#include <string_view>

#include "data/reading.h"

namespace turnout::data {

// Throws NoRoutes, naming the kind of file if it can, unless `start` could be the start of a text.
void refuse_binary(std::string_view start, std::string_view name);

// Makes `bytes` UTF-8 without a byte order mark. Gives the name of their encoding, if it was another.
std::string convert_to_utf8(std::string& bytes, FileReading& reading);

// With CRLF and CR made LF.
std::string with_line_feeds(std::string_view text);

}  // namespace turnout::data
