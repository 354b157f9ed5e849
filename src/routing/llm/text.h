// Putting text into prompts, and getting it out of answers.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::routing {

// A JSON string, in which the markers of chat templates are escaped too: many servers would read them as
// the end of the user's turn.
std::string quoted_text(std::string_view text);

// With each run of white space made one space.
std::string on_one_line(std::string_view text);

// `text`, or its start and its end if it is longer than `bytes`.
std::string shortened(std::string_view text, std::size_t bytes);

// Trimmed, and without those that are blank or fence a block of code.
std::vector<std::string_view> lines_in(std::string_view answer);

// Without a leading "1.", "2)", "-" or the like.
std::string_view without_list_mark(std::string_view line);

// Equal for texts that differ only in case, spacing and punctuation.
std::string text_key(std::string_view text);

// The same for names, but it keeps the signs that tell "c", "c++" and "c#" apart.
std::string name_key(std::string_view name);

}  // namespace turnout::routing
