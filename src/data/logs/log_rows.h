// Makes a log's records into requests.
#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>

#include "data/logs/chat_rows.h"
#include "data/logs/records.h"
#include "data/logs/text_place.h"
#include "turnout/request.h"

namespace turnout::data {

// What one row of input held: a request, or the reason why not.
struct RequestRow {
  Request request;
  std::string where;  // "file:line"
  std::size_t line = 0;
  std::string error{};         // starts with `where`; empty for a good row
  std::string_view skipped{};  // why a good row is no request, such as "not the customer's"
  Value record{};              // all of the row, if it has keys or columns
};

// The first rows settle where the text is, so that a later row which lacks it is an error, and is not routed
// by some other field.
class LogRows {
 public:
  // The entry that has a row's request, and the object that it is in.
  struct Found {
    const Value* holder = nullptr;
    const Value* entry = nullptr;
  };

  LogRows(const LogOptions& options, FileReading& reading) : options_(options), reading_(reading) {}

  bool is_settled() const { return !place_.keys.empty() || !doubt_.empty(); }
  // Throws if a table's columns leave a doubt. In JSON, each row that is in doubt fails instead.
  void settle(std::deque<Record>& sample, bool is_table);

  void read(Record record, std::deque<RequestRow>& rows);

 private:
  void choose_place(const std::deque<Record>& sample);
  Found find_text(const Value& record, std::string_view where) const;
  std::vector<Request> requests_in(Value& record, RequestRow& row);
  std::vector<Request> conversation_in(const Value& turns, const Value& holder, std::string_view where) const;

  const LogOptions& options_;
  FileReading& reading_;
  TextPlace place_;
  bool is_named_ = false;  // by the user
  std::string doubt_;      // why there is no place, if there are several
  ChatRows chat_;
};

}  // namespace turnout::data
