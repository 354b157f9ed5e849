#pragma once

#include <string>
#include <string_view>

namespace turnout::serving {

// A text as it reads once the escapes of JSON, at any depth, and of URLs are undone. What is no escape stays.
std::string unescaped(std::string_view text);

}  // namespace turnout::serving
