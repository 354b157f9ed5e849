#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace turnout::routing {

// The text amid words that say nothing of its route, different ones for each `variant`. Seeing what they do
// to the features teaches a router to ignore filler, and length.
std::string augment(std::string_view text, std::size_t variant);

// One to three words of random letters, different ones for each `variant`.
std::string gibberish(std::size_t variant);

}  // namespace turnout::routing
