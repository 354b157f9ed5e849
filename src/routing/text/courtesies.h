#pragma once

#include <string_view>

namespace turnout::routing {

// Routers record this, so that a release can refuse one that was trained by later rules.
inline constexpr int kCourtesiesVersion = 2;

// The text without an English greeting before it or a signature after it. A mean over tokens gives these as
// much weight as the request. A text that is nothing else stays as it is.
std::string_view without_courtesies(std::string_view text);

}  // namespace turnout::routing
