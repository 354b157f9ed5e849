#include "data/syntax/encoding.h"

#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/unistr.h>
#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/syntax/gzip.h"
#include "data/syntax/limits.h"

namespace turnout::data {
namespace {

// Gives the encoding that a byte order mark names, or an empty string.
std::string marked_encoding(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, 8);
  UErrorCode status = U_ZERO_ERROR;
  const char* name =
      ucnv_detectUnicodeSignature(start.data(), static_cast<int>(start.size()), nullptr, &status);
  return name == nullptr ? "" : name;
}

bool is_wide(std::string_view encoding) {
  return encoding.starts_with("UTF-16") || encoding.starts_with("UTF-32");
}

// Gives an empty string if no encoding fits.
std::string guessed_encoding(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, kMaxFileBytes);
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), start.data(), static_cast<int>(start.size()), &status);
  const UCharsetMatch* match = ucsdet_detect(detector.getAlias(), &status);
  std::string name = match == nullptr ? "" : ucsdet_getName(match, &status);
  if (name.starts_with("windows")) name[0] = 'W';
  // Windows-1252 extends Latin-1, and ICU looks for its extra characters only in the first 8,000 bytes.
  return name == "ISO-8859-1" ? "Windows-1252" : name;
}

std::string converted(std::string_view bytes, const std::string& encoding, std::string_view name) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer converter(ucnv_open(encoding.c_str(), &status));
  ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  std::u16string units(bytes.size(), u'\0');
  const char* in = bytes.data();
  char16_t* out = units.data();
  ucnv_toUnicode(converter.getAlias(), &out, out + units.size(), &in, in + bytes.size(), nullptr, /*flush=*/1,
                 &status);
  if (status > U_ZERO_ERROR)
    fail("{}:{}: is neither UTF-8 nor {}; save the file as UTF-8", name,
         1 + std::count(units.data(), out, u'\n'), encoding);
  std::string text;
  icu::UnicodeString(units.data(), static_cast<int>(out - units.data())).toUTF8String(text);
  return text;
}

// Shows the line from a little before the first character that is not ASCII.
std::string sample_of_guess(std::string_view line) {
  const std::size_t first = std::ranges::find_if_not(line, is_ascii) - line.begin();
  line.remove_prefix(first - std::min<std::size_t>(first, 15));
  return excerpt(line.substr(0, line.find('\r')), 40);
}

void refuse_archive(std::string_view start, std::string_view name) {
  if (is_gzip(start)) fail<NotData>("{}: is compressed with gzip inside; unpack it", name);
  if (start.starts_with("\x28\xB5\x2F\xFD") ||
      start.starts_with("\xFD"
                        "7zXZ") ||
      (start.starts_with("BZh") && start.substr(3).find("1AY&SY") == 1))
    fail<NotData>("{}: is compressed with zstd, xz or bzip2; unpack it, or use gzip", name);
  if (start.starts_with("\xD0\xCF\x11\xE0"))
    fail<NotData>("{}: is an old or password-protected Office file; save it as xlsx with no password", name);
  if (start.starts_with("PAR1\x15")) fail<NotData>("{}: is a Parquet file; export JSON Lines", name);
}

}  // namespace

bool is_zip(std::string_view start) {
  return start.starts_with("PK\x03\x04");
}

bool has_wide_mark(std::string_view start) {
  // A zero is in every line ending, and FF FE by itself is the commonest example of invalid UTF-8.
  return is_wide(marked_encoding(start)) && start.find('\0') != std::string_view::npos;
}

void refuse_binary(std::string_view start, std::string_view name) {
  refuse_archive(start, name);
  if (start.substr(0, 1024).find('\0') != std::string_view::npos && !is_wide(marked_encoding(start)))
    fail<NotData>("{}: is not text, or is UTF-16 with no byte order mark; save it as UTF-8", name);
}

void refuse_unless_utf8(std::string_view start, std::string_view name) {
  refuse_archive(start, name);
  if (is_zip(start)) fail("{}: is a zip archive or a spreadsheet; export JSON Lines", name);
  // The mark alone proves little, since FF FE is also the commonest example of invalid UTF-8.
  if (start.find('\0') != std::string_view::npos && is_wide(guessed_encoding(start)))
    fail("{}: is UTF-16 or UTF-32; save it as UTF-8", name);
}

Conversion convert_to_utf8(std::string& bytes, std::string_view name) {
  const std::string marked = marked_encoding(bytes);
  if (is_wide(marked)) {
    // Without "LE" or "BE" in its name, the converter reads the mark and drops it.
    const std::string encoding = marked.substr(0, marked.size() - 2);
    bytes = converted(bytes, encoding, name);
    return {encoding};
  }
  if (marked == "UTF-8") bytes.erase(0, 3);
  if (is_valid_utf8(bytes)) return {};

  const std::vector<std::string_view> lines = split(bytes, '\n');
  const std::size_t first = std::ranges::find_if_not(lines, is_valid_utf8) - lines.begin();
  const auto shows_utf8 = [](std::string_view line) {
    return !std::ranges::all_of(line, is_ascii) && is_valid_utf8(line);
  };
  if (marked == "UTF-8" || std::ranges::any_of(lines, shows_utf8))
    fail("{}:{}: is not valid UTF-8, though other lines are; save the file as UTF-8", name, first + 1);
  const std::string encoding = guessed_encoding(bytes);
  if (encoding.empty() || encoding.starts_with("UTF"))
    fail("{}:{}: is not valid UTF-8; save the file as UTF-8", name, first + 1);
  bytes = converted(bytes, encoding, name);
  return {encoding, sample_of_guess(split(bytes, '\n').at(first)), first + 1};
}

}  // namespace turnout::data
