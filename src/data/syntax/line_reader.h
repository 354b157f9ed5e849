#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/file.h"
#include "data/syntax/encoding.h"
#include "data/syntax/gzip.h"
#include "data/syntax/limits.h"

namespace turnout::data {

struct Line {
  std::string_view text;   // without its ending or a byte order mark; valid until the reader's next call
  std::size_t number = 0;  // from 1
  bool too_long = false;   // over kMaxLineBytes; a LineReader then leaves `text` empty
};

// Throws if the line is over the limit.
void check_length(const Line& line, std::string_view where);

// Gives the lines of a text in memory that are not blank, numbered and cut as a LineReader would.
class NonBlankLines {
 public:
  explicit NonBlankLines(std::string_view text)
      : rest_(text), ending_(text.find('\n') == std::string_view::npos ? '\r' : '\n') {}

  std::optional<Line> next();

 private:
  std::string_view rest_;
  char ending_;
  std::size_t number_ = 0;
};

// Reads a file, a pipe or a terminal, holding about one line at a time, and unpacks gzip. "-" is standard
// input.
class LineReader {
 public:
  explicit LineReader(const std::filesystem::path& path);

  // Gives nothing at the end. Throws if reading fails, or if the input starts as UTF-16 or an archive does.
  std::optional<Line> next();

  // Whether next() can answer without waiting for the writer.
  bool ready();

  // Reads without regard to lines: appends the next bytes to `bytes`, and returns false at the end.
  bool append_to(std::string& bytes);

  // The whole lines that come next, without a byte order mark, and without taking them. It waits for the
  // first, and adds those that have come, up to about 256 kB. Valid until the reader's next call.
  std::string_view peek();
  // Waits until peek() may have more. Returns false at the end.
  bool wait_for_more();

  // These read all that is left into memory, where next() still finds it. They throw if it is over the limit
  // for a file. The second also makes it UTF-8.
  std::string_view read_rest();
  Conversion convert_rest();

  const std::string& name() const { return name_; }  // for messages
  bool is_gzip() const { return gunzip_ != nullptr; }
  std::uint64_t size() const { return size_; }  // of a regular file; otherwise 0
  std::uint64_t position() const {
    return gunzip_ ? bytes_read_ : std::min(bytes_taken(), bytes_read_);
  }  // in that file
  std::uint64_t bytes_taken() const { return bytes_dropped_ + start_; }  // unpacked

 private:
  std::string_view pending() const { return std::string_view(buffer_).substr(start_); }
  bool can_read() const;
  std::size_t read_some(std::span<char> bytes);
  bool holds_line();
  void read_more();
  void skip_rest_of_line();

  std::string name_;
  FileDescriptor descriptor_;
  std::uint64_t size_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t bytes_dropped_ = 0;
  std::unique_ptr<Gunzip> gunzip_;
  std::string buffer_;
  std::size_t start_ = 0;   // of the next line in buffer_
  std::size_t length_ = 0;  // of that line, as far as it has been searched for its ending
  std::size_t lines_ = 0;
  char ending_ = '\n';
  bool at_end_ = false;
  bool inside_long_line_ = false;
};

}  // namespace turnout::data
