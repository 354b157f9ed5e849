#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "data/syntax/line_reader.h"
#include "data/syntax/table.h"

namespace turnout::data {

// Reads CSV as parse_csv() does, but holds one row at a time, and goes on after a bad one.
class CsvRows {
 public:
  // For a table of one column, whose texts need no quotes.
  static constexpr char kNoSeparator = '\n';

  struct Result {
    DataTable::Row row;  // may be empty
    std::string error{};
  };

  CsvRows(LineReader& lines, char separator) : lines_(lines), separator_(separator) {}

  // Gives nothing at the end, or if it would have to wait for the writer and may not.
  std::optional<Result> next(bool may_wait);
  bool has_ended() const { return has_ended_; }

 private:
  bool holds_row();
  Result take_row();

  LineReader& lines_;
  char separator_;
  std::string text_;         // whole lines, each with its line feed
  std::size_t start_ = 0;    // of the next row in text_
  std::size_t scanned_ = 0;  // how far the end of that row has been looked for
  bool is_in_quotes_ = false;
  std::size_t line_ = 1;
  // A stray quote makes the lines after it be scanned again. This keeps the time linear.
  std::size_t rescan_budget_ = kMaxLineBytes;
  bool has_ended_ = false;
};

}  // namespace turnout::data
