// Examples and routes that are written as maps.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "data/syntax/value.h"
#include "data/tables/reading.h"

namespace turnout::data {

// Reads a row's request and its other fields, but not its route.
Example parse_example(const Value& row, std::string_view where, std::string_view text_key = "text",
                      std::string_view label_key = "label");

// Takes an entry such as `description` or `parent`. Returns false for any other key.
bool take_detail(const Value& entry, std::string_view where, RouteDetails& details);

// Gives "name: description" for each tool.
std::vector<std::string> parse_tools(const Value& tools, std::string_view where);

// Whether a map has a key for a text, and one for a label or for outcomes.
bool has_text_key(const Value& map, const ReadOptions& options);
bool has_label_key(const Value& map, const ReadOptions& options);

// Reads one row by itself, which is an example or describes a route.
std::variant<Example, RouteDetails> parse_labelled_row(std::string_view line, std::string_view where);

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
  void read_outcomes(const Value& row, std::string_view where);
  void read_details(const Value& row, std::string_view where);
  std::string_view text_key() const { return text_key_.empty() ? "text" : std::string_view(text_key_); }

  FileReading& reading_;
  std::string text_key_;
  std::string label_key_;
  bool has_outcomes_ = false;
};

}  // namespace turnout::data
