#pragma once

#include <string>

#include "base/fail.h"
#include "data/syntax/encoding.h"
#include "data/syntax/line_reader.h"

namespace turnout::cli {

// All of a file, or of standard input for "-", as UTF-8.
inline std::string text_in(const std::string& file) {
  constexpr std::size_t kMaxBytes = 64 << 20;
  data::LineReader reader(file);
  std::string bytes;
  while (reader.append_to(bytes)) {
    if (bytes.size() > kMaxBytes)
      fail("{}: is over {} MiB; give a smaller file", reader.name(), kMaxBytes >> 20);
  }
  data::convert_to_utf8(bytes, reader.name());
  return bytes;
}

}  // namespace turnout::cli
