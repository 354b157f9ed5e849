#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/phrases.h"

namespace turnout::cli {

// Writes results to standard output, unbuffered. Throws if they cannot be written. A terminal gets control
// characters as JSON's escapes, so that no name or text can command it. A file or a pipe gets the bytes
// unchanged.
void write_output(std::string_view text);

// Writes "turnout: MESSAGE" as one line of standard error.
void write_message(std::string_view message);

// Gives "97.5%" for 0.975.
std::string percent(double share);

// The lines of `text` as part of a command's summary, with the heading in the margin of the first.
std::string under_heading(std::string_view heading, std::string_view text);

// Pads printable text to at least `columns` of a terminal.
std::string padded(std::string_view text, std::size_t columns);

}  // namespace turnout::cli
