// Examples and routes that are written as maps.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/reading.h"
#include "data/value.h"

namespace turnout::data {

// A request and its other fields, without a route.
Example parse_example(const Value& row, std::string_view where, std::string_view text_key = "text",
                      std::string_view label_key = "label");

// Takes an entry such as `description` or `parent`. False if its key is none of those.
bool take_detail(const Value& entry, std::string_view where, RouteDetails& details);

// Each "name: description".
std::vector<std::string> parse_tools(const Value& tools, std::string_view where);

// Whether a map has a key for a text, and one for a label.
bool has_text_key(const Value& map, const ReadOptions& options);
bool has_label_key(const Value& map, const ReadOptions& options);

// Reads the rows of one file. The first to have a text or a label settles the key for it, so that a later
// row which lacks its label is an error, and is not filed under some other field.
class RowReader {
 public:
  explicit RowReader(FileReading& reading) : reading_(reading) {}

  void read(const Value& row);

 private:
  void find_keys(const Value& row, std::string_view where);
  std::optional<std::string> route_of(const Value& row, std::string_view where);
  bool describes_route(const Value& row) const;
  void read_details(const Value& row, std::string_view where);
  std::string_view text_key() const { return text_key_.empty() ? "text" : std::string_view(text_key_); }

  FileReading& reading_;
  std::string text_key_;
  std::string label_key_;
};

}  // namespace turnout::data
