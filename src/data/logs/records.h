// A log's rows as values, whatever its format, before anything is known of what they mean.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <string>

#include "data/syntax/line_reader.h"
#include "data/syntax/value.h"
#include "data/tables/reading.h"

namespace turnout::data {

struct Record {
  Value value{};  // a map, or the text of a plain line
  std::size_t line = 0;
  std::size_t item = 0;  // from 1, if the line has many rows
  std::string error{};
};

class Records {
 public:
  virtual ~Records() = default;

  // Appends the next rows, and returns false at the end. It may append none, but if told not to wait, only
  // when the writer has to send more.
  virtual bool read(bool may_wait, std::deque<Record>& records) = 0;

  virtual bool is_table() const { return false; }
};

// How a log is read.
struct LogOptions {
  ReadOptions names{};
  // The names may be meant for DATA beside the log. A log that lacks them is read if it leaves no doubt.
  bool may_lack_names = false;
  // An exported conversation gives a request for each of the customer's turns, and not only for the last.
  bool takes_each_turn = false;
};

// Tells the format from the start of the input, and names it in `reading`. Gives null while only blank lines
// have come. Throws NotData for a file that is no log. Both references must outlive the result.
std::unique_ptr<Records> open_records(LineReader& lines, const LogOptions& options, bool is_in_folder,
                                      FileReading& reading);

}  // namespace turnout::data
