#pragma once

#include <string_view>
#include <vector>

namespace turnout::server::gateway {

// Two or more, of at most `bytes` each, cut at lines, sentences or words where they can be. A text of a
// few bytes has none.
std::vector<std::string_view> pieces_of(std::string_view text, std::size_t bytes);

// Its sentences, lines and JSON strings, less those too short to have a subject; none if it is all one.
std::vector<std::string_view> sentences_of(std::string_view text);

}  // namespace turnout::server::gateway
