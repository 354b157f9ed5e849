#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "data/logs/log_rows.h"
#include "turnout/examples.h"

namespace turnout::data {

// Streams the requests of a log in any form of docs/data.md#requests, or of a folder of logs, with a row for
// each of theirs. "-" is standard input.
class RequestReader {
 public:
  explicit RequestReader(const std::filesystem::path& path, LogOptions options = {});
  RequestReader(const RequestReader&) = delete;
  RequestReader& operator=(const RequestReader&) = delete;
  ~RequestReader();

  // Gives nothing at the end. Throws only for a fault of the whole input.
  std::optional<RequestRow> next();

  // Whether next() can answer without waiting for the writer.
  bool ready();

  // How what has been read so far was understood. Our own plain lines and JSON Lines have no layout.
  Source source() const;

  std::uint64_t size() const;  // of a regular file; otherwise 0
  std::uint64_t position() const;

 private:
  class File;

  bool fill(bool may_wait);
  void open_next();

  LogOptions options_;
  bool is_folder_;
  std::deque<std::filesystem::path> unread_;
  std::unique_ptr<File> file_;
  bool has_ended_ = false;
  Source earlier_;  // the folder's files before this one
  std::deque<RequestRow> rows_;
};

}  // namespace turnout::data
