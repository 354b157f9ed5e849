#include "data/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <cstdint>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::data {
namespace {

using namespace std::string_view_literals;

// Empty without a byte order mark.
std::string wide_encoding(std::string_view start) {
  if (start.starts_with("\xFF\xFE\0\0"sv) || start.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  return start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF") ? "UTF-16" : "";
}

std::string converted(std::string& bytes, const std::string& encoding, const FileReading& reading) {
  std::string text(3 * bytes.size(), '\0');
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    fail("{}: this system cannot read {}; save the file as UTF-8", reading.source.file, encoding);
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  if (in_left > 0)
    fail("{}: is neither UTF-8 nor {}; save the file as UTF-8",
         reading.where(1 + std::ranges::count(text, '\n')), encoding);
  return text;
}

bool is_all_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
}

}  // namespace

void refuse_binary(std::string_view start, std::string_view name) {
  if (start.starts_with("\x1F\x8B"))
    fail<NoRoutes>("{}: is compressed with gzip; unpack it, or pipe it from zcat", name);
  if (start.starts_with("PAR1\x15")) fail<NoRoutes>("{}: is a Parquet file; export JSON Lines or CSV", name);
  if (start.starts_with("\xD0\xCF\x11\xE0"))
    fail<NoRoutes>("{}: is an old or password-protected Office file; save it as xlsx with no password", name);
  if (wide_encoding(start).empty() && start.substr(0, 1024).find('\0') != std::string_view::npos)
    fail<NoRoutes>("{}: is not text, or is UTF-16 with no byte order mark; save it as UTF-8", name);
}

std::string convert_to_utf8(std::string& bytes, FileReading& reading) {
  if (std::string encoding = wide_encoding(bytes); !encoding.empty()) {
    bytes = converted(bytes, encoding, reading);
    return encoding;
  }
  const bool has_mark = bytes.starts_with("\uFEFF");
  if (has_mark) bytes.erase(0, 3);
  if (is_valid_utf8(bytes)) return "";

  const std::vector<std::string_view> lines = split(bytes, '\n');
  const std::size_t first = std::ranges::find_if_not(lines, is_valid_utf8) - lines.begin();
  if (has_mark || std::ranges::any_of(lines, [](std::string_view line) {
        return !is_all_ascii(line) && is_valid_utf8(line);
      }))
    fail("{}: is not valid UTF-8, though other lines are; save the file as UTF-8", reading.where(first + 1));
  bytes = converted(bytes, "Windows-1252", reading);
  // Other code pages cannot be told from this one, but their reader will see it at once.
  std::string_view line = split(bytes, '\n')[first];
  const std::size_t accent =
      std::ranges::find_if(line, [](char c) { return !is_all_ascii({&c, 1}); }) - line.begin();
  line.remove_prefix(accent - std::min<std::size_t>(accent, 15));
  reading.note(fmt::format("is not UTF-8, and was read as Windows-1252; check that '{}' looks right",
                           excerpt(line.substr(0, line.find('\r')), 40)),
               first + 1);
  return "Windows-1252";
}

std::string with_line_feeds(std::string_view text) {
  std::string fed;
  fed.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") fed += text[i] == '\r' ? '\n' : text[i];
  }
  return fed;
}

}  // namespace turnout::data
