#pragma once

#include <string_view>

namespace turnout::routing {

// Routers record this, since they must go on reading text as they did in training.
inline constexpr int kCourtesiesVersion = 1;

// The text without an English greeting before it or a signature after it. A mean over tokens gives these as
// much weight as the request. A text that is nothing else stays as it is.
std::string_view without_courtesies(std::string_view text);

}  // namespace turnout::routing
