#pragma once

#include <fmt/core.h>

#include <utility>

#include "turnout/error.h"

namespace turnout::inline base {

// Messages read "where: what is wrong; what to do", in lower case and on one line.
template <typename Exception = Error, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Exception(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace turnout::inline base
