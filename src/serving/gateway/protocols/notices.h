#pragma once

#include <string_view>

namespace turnout::serving::gateway {

// What the user wrote of this part of a user's message: nothing, if it is a coding agent's notice. The blocks
// that agents mark with tags are left for the router to cut.
std::string_view users_words(std::string_view part);

}  // namespace turnout::serving::gateway
