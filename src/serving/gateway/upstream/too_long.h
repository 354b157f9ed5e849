#pragma once

#include <string_view>

namespace turnout::serving::gateway {

// Whether an upstream's error says that the prompt does not fit its model.
bool says_too_long(int status, std::string_view body);
// The same of the first events of a stream that began well.
bool stream_says_too_long(std::string_view events);

}  // namespace turnout::serving::gateway
