// Where in a log's row the request is.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/syntax/value.h"

namespace turnout::data {

struct TextPlace {
  std::vector<std::string> keys;  // from the row inwards
  int rank = 0;                   // the lower, the likelier

  std::string name() const;  // such as "request.body.messages"
};

// Turns each string that is the JSON of a request, as a logged body often is, into that request.
void unpack_bodies(Value& row, std::string_view given);

// Every place that the row's names suggest.
std::vector<TextPlace> text_places(const Value& row);

// The place that the user named, by a key or by keys with dots between them. It has no keys if the row lacks
// it.
TextPlace named_place(const Value& row, std::string_view given);

// The list of rows that a document is, or has under one key, or has as columns. Nothing is left of `document`
// then. Returns false, and leaves it as it is, if it is one row or none.
bool take_rows(Value& document, std::string_view given, std::string_view where, std::vector<Value>& rows);

}  // namespace turnout::data
