// What an upstream's error says. Few servers have codes for these, so this looks for the words of each, which
// proxies pass on.
#pragma once

#include <string_view>

namespace turnout::serving::gateway {

// Whether the prompt does not fit its model.
bool says_too_long(int status, std::string_view body);
// The same of the first events of a stream that began well.
bool stream_says_too_long(std::string_view events);

// Whether it cannot read, or find, some thinking that was sent back to it.
bool says_unreadable(int status, std::string_view body);

}  // namespace turnout::serving::gateway
