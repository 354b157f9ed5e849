// Turns bytes into text, and refuses files that are not text.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "turnout/error.h"

namespace turnout::data {

// The file is about something else. In a folder, such a file is passed over.
class NotData : public Error {
 public:
  using Error::Error;
};

bool is_zip(std::string_view start);
// Whether it starts with the byte order mark of UTF-16 or UTF-32.
bool has_wide_mark(std::string_view start);

// Throws NotData, naming the kind of file if it can, unless `start` could be the start of a text.
void refuse_binary(std::string_view start, std::string_view name);
// Throws if a stream that must be UTF-8 starts as an archive or as UTF-16 does. Any other bytes may be a
// request.
void refuse_unless_utf8(std::string_view start, std::string_view name);

struct Conversion {
  std::string encoding{};  // empty for UTF-8
  // If the encoding was guessed, these show the user its first effect, to check.
  std::string sample{};
  std::size_t line = 0;
};

// Makes `bytes` UTF-8 without a byte order mark. Throws for a file that is UTF-8 only in part.
Conversion convert_to_utf8(std::string& bytes, std::string_view name);

}  // namespace turnout::data
