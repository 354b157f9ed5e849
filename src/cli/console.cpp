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
namespace {

// Escapes control characters, but for tabs and line endings.
std::string for_terminal(std::string_view given) {
  const std::string text = repair_utf8(given);
  std::string safe;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_c1 = text[at] == '\xc2' && static_cast<unsigned char>(text[at + 1]) < 0xA0;
    const auto code = static_cast<unsigned char>(text[is_c1 ? ++at : at]);
    const bool is_layout = code == '\t' || code == '\n' || (code == '\r' && text[at + 1] == '\n');
    if (is_c1 || code == 0x7F || (code < ' ' && !is_layout)) {
      safe += fmt::format("\\u{:04x}", code);
    } else {
      safe += text[at];
    }
  }
  return safe;
}

}  // namespace

void write_output(std::string_view text) {
  static const bool is_terminal = isatty(STDOUT_FILENO) == 1;
  std::string safe;
  if (is_terminal) text = safe = for_terminal(text);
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

std::string percent(double share) {
  return fmt::format("{:.1f}%", 100 * share);
}

std::string under_heading(std::string_view heading, std::string_view text) {
  std::string lines;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty()) lines += fmt::format("{:<9} {}\n", lines.empty() ? heading : "", line);
  }
  return lines;
}

std::string padded(std::string_view text, std::size_t columns) {
  return std::string(text).append(columns - std::min(columns, display_width(text)), ' ');
}

}  // namespace turnout::cli
