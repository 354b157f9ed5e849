// Decodes the escapes of URLs and JSON, and base64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/utf8.h"

namespace turnout::inline base {

// The value of the escape that `text` starts with: `mark`, and then that many hexadecimal digits, as in
// "%2F" and "\u00e9". Gives nothing if it starts otherwise.
std::optional<std::uint32_t> hex_escape(std::string_view text, std::string_view mark, std::size_t digits);

// Decodes each %XX, and makes each '+' into `plus`. Any other '%' stays, and sets `*has_bad_escape`.
std::string percent_decoded(std::string_view text, char plus = '+', bool* has_bad_escape = nullptr);

// A JavaScript or Python string that was cut may hold half a surrogate pair, which JSON's grammar allows and
// its parsers refuse. This makes each such escape into "\ufffd", so every byte keeps its place.
void mend_lone_surrogates(char* json, std::size_t size);
// The same for a text that cannot be changed. It returns `json` if that needs no mending, or else `copy`.
std::string_view without_lone_surrogates(std::string_view json, std::string& copy);

constexpr bool is_base64_digit(char c) {
  return is_ascii_alphanumeric(c) || c == '+' || c == '/';
}

// Decodes each run of base64 digits in `text`, and skips what lies between the runs. OpenSSL's decoder takes
// only one run, with its padding.
std::string base64_decoded(std::string_view text);

}  // namespace turnout::inline base
