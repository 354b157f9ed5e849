#include "cli/console.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/fail.h"
#include "base/file.h"
#include "base/utf8.h"

namespace turnout::cli {

void write_output(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd output{STDOUT_FILENO, POLLOUT, 0};
      poll(&output, 1, -1);
    } else if (errno != EINTR) {
      fail("stdout: cannot write: {}; the output is incomplete", system_error_text());
    }
  }
}

void write_message(std::string_view message) {
  std::fputs(fmt::format("turnout: {}\n", printable(message)).c_str(), stderr);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string percent(double share) {
  return fmt::format("{:.1f}%", 100 * share);
}

std::string padded(std::string_view text, std::size_t columns) {
  return std::string(text).append(columns - std::min(columns, display_width(text)), ' ');
}

}  // namespace turnout::cli
