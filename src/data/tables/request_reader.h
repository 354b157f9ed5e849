#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "data/syntax/line_reader.h"
#include "turnout/request.h"

namespace turnout::data {

// What one line of input held: a request, or the reason why not.
struct RequestRow {
  Request request;
  std::string where;  // "file:line"
  std::size_t line = 0;
  std::string error{};  // starts with `where`; empty for a good row
};

// Streams JSON Lines or plain lines, one row for every line; a blank line is an empty text.
// docs/data.md has the rules that tell the two apart. They prefer an error to reading broken JSON as text.
class RequestReader {
 public:
  explicit RequestReader(const std::filesystem::path& path);

  // Gives nothing at the end. Throws only for a fault of the whole input.
  std::optional<RequestRow> next();

  // Whether next() can answer without waiting for the writer.
  bool ready() { return lines_.ready(); }

  std::uint64_t size() const { return lines_.size(); }  // of a regular file; otherwise 0
  std::uint64_t position() const { return lines_.position(); }

 private:
  enum class Format { kUnknown, kJsonLines, kPlain };

  LineReader lines_;
  Format format_ = Format::kUnknown;
};

}  // namespace turnout::data
